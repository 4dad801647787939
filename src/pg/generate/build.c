/* Columns' values from the draws. This is the hot path of sampling. */
#include "pg/generate/maker.h"

#include "executor/executor.h"
#include "utils/memutils.h"

/* Placeholders outside keys repeat, as the references that they mostly stand for do. */
#define PLACEHOLDER_POOL 1000

static uint64 row_bits(const RowMaker *maker, uint64 stream)
{
    return scramble(maker->row_key + stream * GOLDEN_RATIO_BITS);
}

static pg_noinline void cache_label(const RowMaker *maker, ColumnMaker *column, const Draw *draw)
{
    MemoryContext caller = MemoryContextSwitchTo(maker->memory);
    column->labels[draw->bin_index] =
        (CachedValue){parse_value(column->type, draw->bin->label), true};
    MemoryContextSwitchTo(caller);
}

static bool build_rare(const RowMaker *maker, const ColumnMaker *column, Datum *value)
{
    if (column->fresh.capacity == 0)
        return false;
    uint64 ordinal = column->rare_pool
                         ? scale_bits(row_bits(maker, column->index + 1), column->rare_pool)
                         : (uint64)maker->row_number;
    *value = fresh_value(&column->fresh, ordinal);
    return true;
}

/* This and the like return false for NULL. */
static inline bool build_drawn(const RowMaker *maker, ColumnMaker *column, int feature,
                               Datum *value)
{
    const Draw *draw = &maker->draws[feature];
    switch (draw->bin->kind) {
    case BIN_NUMBERS:
        column->number = draw->number;
        *value = number_to_datum(&column->type->number, draw->number);
        return true;
    case BIN_LABEL:
        if (unlikely(!column->labels[draw->bin_index].is_ready))
            cache_label(maker, column, draw);
        *value = column->labels[draw->bin_index].value;
        return true;
    case BIN_RARE:
        return build_rare(maker, column, value);
    default:
        return false;
    }
}

static bool is_in_bounds(const ColumnMaker *column, double number)
{
    const Feature *bounds = &column->column->bounds;
    return (number >= bounds->min && number <= bounds->max) ||
           (!isfinite(number) && (number < 0 ? bounds->min <= column->type->number.min
                                             : bounds->max >= column->type->number.max));
}

static bool build_gap(const RowMaker *maker, ColumnMaker *column, Datum *value)
{
    const Column *stored = column->column;
    double start = maker->row->nulls[stored->anchor] ? NAN : maker->columns[stored->anchor].number;
    if (!isfinite(start) && stored->lone_feature != NONE)
        return build_drawn(maker, column, stored->lone_feature, value);
    const Draw *draw = stored->feature == NONE ? NULL : &maker->draws[stored->feature];
    if (maker->row->nulls[stored->anchor] || (draw && draw->bin->kind != BIN_NUMBERS))
        return false;
    column->number = gap_apply(&column->gap, start, draw ? draw->number : stored->step);
    column->is_valid = is_in_bounds(column, column->number);
    *value = number_to_datum(&column->type->number, column->number);
    return true;
}

static bool build_computed(const RowMaker *maker, ColumnMaker *column, Datum *value)
{
    int feature = column->column->feature;
    if (feature != NONE && maker->draws[feature].bin->kind == BIN_NULL)
        return false;
    bool is_null = true;
    if (column->computed)
        column->is_valid = evaluate(maker->row, column->computed, value, &is_null);
    if (is_null)
        return feature != NONE && build_drawn(maker, column, feature, value);
    if (column->has_stated_range)
        column->is_valid = is_in_bounds(column, number_from_datum(&column->type->number, *value));
    return true;
}

Datum parent_key(const RowMaker *maker, const ColumnMaker *column, int64 parent_row)
{
    const Parent *parent = &maker->model->schema.parents[column->column->parent];
    if (parent->keys)
        return parse_value(
            column->type,
            parent->keys[parent_row * parent->field_count + column->column->parent_field]);
    return number_to_datum(&column->type->number, (double)(parent->first_key + parent_row) *
                                                      column->type->number.steps_per_unit);
}

static bool build_parent_reference(const RowMaker *maker, const ColumnMaker *column, Datum *value)
{
    int parent = column->column->parent;
    const ParentRows *rows = &maker->parents[parent];
    if (rows->count == 0)
        return false;
    uint64 pick =
        column->divisor > 0
            ? key_digit(maker, column, maker->ordinal) % rows->count
            : scale_bits(row_bits(maker, MAX_COLUMNS + 1 + parent + rows->salt), rows->count);
    *value = parent_key(maker, column, rows->listed ? rows->listed[pick] : (int64)pick);
    return true;
}

/* The first row has no earlier one, and refers to itself if it must refer to any. */
static bool build_self_reference(const RowMaker *maker, const ColumnMaker *column, Datum *value)
{
    const ColumnMaker *key = &maker->columns[column->column->anchor];
    if (key->fresh.capacity == 0 || (maker->ordinal == 0 && column->column->bounds.nullable))
        return false;
    uint64 earlier = scale_bits(row_bits(maker, column->index + 1), maker->ordinal);
    *value = fresh_value(&key->fresh, key_digit(maker, key, earlier));
    if (key->type->base != column->type->base ||
        key->type->base_typmod != column->type->base_typmod)
        *value = parse_value(column->type, print_value(key->type, *value));
    return true;
}

bool build_identifier(RowMaker *maker, ColumnMaker *column, Datum *value)
{
    const Column *stored = column->column;
    if (stored->treatment == TREATMENT_REFERENCE)
        return stored->parent != NONE ? build_parent_reference(maker, column, value)
                                      : build_self_reference(maker, column, value);
    if (column->fresh.capacity == 0)
        return false;
    *value = fresh_value(&column->fresh,
                         stored->treatment == TREATMENT_KEY
                             ? key_digit(maker, column, maker->ordinal)
                             : scale_bits(row_bits(maker, column->index + 1), PLACEHOLDER_POOL));
    return true;
}

static bool build_one_hot(const RowMaker *maker, const ColumnMaker *column, Datum *value)
{
    const Bin *bin = maker->draws[column->column->feature].bin;
    bool is_hot = bin->kind == BIN_LABEL && strcmp(bin->label, column->column->name) == 0;
    *value = is_hot ? column->one : column->zero;
    return true;
}

static bool build_overridden(RowMaker *maker, ColumnMaker *column, Datum *value)
{
    Treatment treatment = column->column->treatment;
    if (column->override.is_null)
        return false;
    if (treatment == TREATMENT_KEY || treatment == TREATMENT_REFERENCE)
        return build_identifier(maker, column, value);
    *value = column->override.value;
    return true;
}

static inline bool build_value(RowMaker *maker, ColumnMaker *column, Datum *value)
{
    const Column *stored = column->column;
    if (unlikely(column->override.is_set))
        return build_overridden(maker, column, value);
    switch (stored->treatment) {
    case TREATMENT_NUMBER:
    case TREATMENT_CATEGORY:
        return build_drawn(maker, column, stored->feature, value);
    case TREATMENT_GAP:
        return build_gap(maker, column, value);
    case TREATMENT_ONE_HOT:
        return build_one_hot(maker, column, value);
    case TREATMENT_COMPUTED:
        return build_computed(maker, column, value);
    case TREATMENT_NULL:
        return false;
    default:
        if (stored->feature != NONE && maker->draws[stored->feature].bin->kind == BIN_NULL)
            return false;
        return build_identifier(maker, column, value);
    }
}

void build_columns(RowMaker *maker, BuildOrder order)
{
    Row *row = maker->row;
    for (int i = 0; i < order.count; i++) {
        ColumnMaker *column = order.columns[i];
        Datum *value = &row->values[column->index];
        column->is_valid = true;
        column->number = NAN;
        bool is_null = row->nulls[column->index] = !build_value(maker, column, value);
        if (is_null)
            column->is_valid &= column->column->bounds.nullable;
        else if (unlikely(column->is_anchor) && isnan(column->number))
            column->number = number_from_datum(&column->type->number, *value);
    }
}

void build_outputs(RowMaker *maker, Datum *values, bool *nulls)
{
    const Row *row = maker->row;
    for (const Output *output = maker->outputs; output < maker->outputs + maker->output_count;
         output++) {
        int attribute = output->attribute;
        if (output->direct) {
            nulls[attribute] = !build_drawn(maker, output->direct, output->direct->column->feature,
                                            &values[attribute]);
        } else if (output->cast) {

            values[attribute] = ExecEvalExpr(output->cast, row->context, &nulls[attribute]);

        } else {
            values[attribute] = row->values[output->column];
            nulls[attribute] = row->nulls[output->column];
        }
    }
}
