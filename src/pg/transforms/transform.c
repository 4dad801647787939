#include "pg/transforms/transform.h"

#include "miscadmin.h"

#define DECLARE(kind, ...) extern const Transform kind##_TRANSFORM;
TRANSFORMS(DECLARE)

const Transform *transform_of(const Column *column)
{
#define ADDRESS(kind, ...) &kind##_TRANSFORM,
    static const Transform *const TABLE[] = {TRANSFORMS(ADDRESS)};
    return TABLE[column->transform];
}

ColumnSummary summarise_column(const Model *model, const Column *column, const double *rare_shares)
{
    check_stack_depth();
    const Transform *transform = transform_of(column);
    ColumnSummary summary = {transform->name, column->reason ? column->reason : "", NONE};
    if (transform->describe)
        transform->describe(model, column, rare_shares, &summary);
    return summary;
}
