#include "pg/transforms/summary.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "model/sampler.h"
#include "pg/transforms/bins.h"

#define SHARE_DRAWS 4096

/* By feature, the share of draws that fall in the rare tail. */
static double *rare_shares(const Model *model)
{
    int count = model->schema.feature_count;
    double *shares = ALLOCATE(double, count);
    bool *wanted = ALLOCATE(bool, count);
    for (int feature = 0; feature < count; feature++)
        wanted[feature] = count_bins(&model->domains[feature], BIN_RARE) > 0;
    Sampler *sampler = sampler_open(model, 0, wanted, NULL, 0);
    Draw *draws = ALLOCATE(Draw, count);
    for (int row = 0; row < SHARE_DRAWS; row++) {
        check_cancel();
        sampler_draw(sampler, row, 0, draws);
        for (int feature = 0; feature < count; feature++)
            if (wanted[feature] && draws[feature].bin->kind == BIN_RARE)
                shares[feature] += 1.0 / SHARE_DRAWS;
    }
    return shares;
}

ColumnSummary *summarise_columns(const Model *model)
{
    const double *shares = rare_shares(model);
    ColumnSummary *summaries = ALLOCATE(ColumnSummary, model->schema.column_count);
    for (int i = 0; i < model->schema.column_count; i++)
        summaries[i] = summarise_column(model, &model->schema.columns[i], shares);
    return summaries;
}

bool has_only_placeholders(const Model *model, const Column *column)
{
    double *no_shares = ALLOCATE(double, model->schema.feature_count);
    bool has_only = summarise_column(model, column, no_shares).has_only_placeholders;
    deallocate(no_shares);
    return has_only;
}

void explain_treatments(const Model *model)
{
    const ColumnSummary *summaries = summarise_columns(model);
    StringInfo detail = makeStringInfo();
    for (int i = 0; i < model->schema.column_count; i++)
        if (summaries[i].made_up)
            appendStringInfo(detail, "%s%s gets %s: %s.", detail->len ? "\n" : "",
                             quote_identifier(model->schema.columns[i].name), summaries[i].made_up,
                             summaries[i].reason);
    if (detail->len > 0)
        ereport(NOTICE, errmsg("some columns get made-up values"), errdetail("%s", detail->data),
                errhint("dpsynth.columns shows how each column is treated."));

    resetStringInfo(detail);
    for (int i = 0; i < model->schema.omitted_count; i++)
        appendStringInfo(detail, "%sThe %s.", i ? "\n" : "", model->schema.omitted[i]);
    if (detail->len > 0)
        ereport(
            NOTICE,
            errmsg(
                "some rules are left out, as they run code that may not run while rows are made"),
            errdetail("%s", detail->data), errhint(OMISSION_HINT));
}
