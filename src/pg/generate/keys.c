/*
 * Unique values. A row has an ordinal, and the columns of a key spell it as the digits of a number,
 * each in its own base: the count of values that the column can take.
 */
#include "pg/generate/maker.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"

#include "base/common.h"

#define MAX_KEYS_PASSED_OVER 1000000
/* A column with this many values that is in several keys serves each of them alone. */
#define SHARED_KEY_CAPACITY 1000000

uint64 count_choices(const RowMaker *maker, const ColumnMaker *column)
{
    return takes_parent_rows(column) ? maker->parents[column->column->parent].count
                                     : column->fresh.capacity;
}

uint64 key_digit(const RowMaker *maker, const ColumnMaker *column, uint64 ordinal)
{
    if (column->divisor <= 1)
        return ordinal + column->shift;
    uint64 digit = ordinal / column->divisor;
    /* A link table's first rows would otherwise all take the same row of its second parent. */
    if (takes_parent_rows(column))
        digit += scale_bits(scramble(ordinal % column->divisor + 1), count_choices(maker, column));
    return digit;
}

/* The fields of one reference move together. */
static void set_divisor(RowMaker *maker, ColumnMaker *column, uint64 divisor)
{
    column->divisor = divisor;
    for (int i = 0; takes_parent_rows(column) && i < maker->model->schema.column_count; i++)
        if (maker->columns[i].column->parent == column->column->parent)
            maker->columns[i].divisor = divisor;
}

/* Of the key's columns with this divisor, a parent's if it is still free, else the widest. */
static ColumnMaker *next_digit(RowMaker *maker, const UniqueKey *key, uint64 divisor)
{
    ColumnMaker *best = NULL;
    for (int i = 0; i < key->column_count; i++) {
        ColumnMaker *column = &maker->columns[key->columns[i]];
        if (column->divisor != divisor || (divisor > 0 && count_choices(maker, column) < 2))
            continue;
        if (divisor == 0 && takes_parent_rows(column))
            return column;
        if (!best || count_choices(maker, column) > count_choices(maker, best))
            best = column;
    }
    return best;
}

/* Returns how many rows the key can tell apart. Digits that narrower keys have placed stay. */
static uint64 place_digits(RowMaker *maker, const UniqueKey *key)
{
    uint64 capacity = 1;
    ColumnMaker *column;
    while (capacity > 0 && capacity < MAX_CAPACITY && (column = next_digit(maker, key, capacity)))
        capacity = multiply_capacities(capacity, count_choices(maker, column));
    while ((column = next_digit(maker, key, 0))) {
        set_divisor(maker, column, Max(capacity, 1));
        capacity = multiply_capacities(capacity, count_choices(maker, column));
    }
    return capacity;
}

static void place_shared_columns(RowMaker *maker)
{
    const Schema *schema = &maker->model->schema;
    Bitmapset *seen = NULL;
    for (const UniqueKey *key = schema->keys; key < schema->keys + schema->key_count; key++) {
        for (int i = 0; i < key->column_count; i++) {
            ColumnMaker *column = &maker->columns[key->columns[i]];
            if (bms_is_member(column->index, seen) && !takes_parent_rows(column) &&
                count_choices(maker, column) >= SHARED_KEY_CAPACITY)
                column->divisor = 1;
            seen = bms_add_member(seen, column->index);
        }
    }
}

/* Redrawing cannot help such a check, unless it may be met by a NULL. */
static bool is_about_keys_alone(const RowMaker *maker, const Rule *rule)
{
    if (rule->kind != RULE_CHECK || rule->in_bounds || bms_is_empty(rule->columns))
        return false;
    for (int i = -1; (i = bms_next_member(rule->columns, i)) >= 0;) {
        const ColumnMaker *column = &maker->columns[i];
        bool is_key = column->column->treatment == TREATMENT_KEY ||
                      (takes_parent_rows(column) && column->divisor > 0);
        if (!is_key || count_choices(maker, column) == 0 ||
            (column->column->bounds.nullable &&
             contain_nonstrict_functions(rule->expression->tree)))
            return false;
    }
    return true;
}

static void plan_cursor(RowMaker *maker)
{
    Bitmapset *columns = NULL, *built = NULL;
    ListCell *cell;
    foreach(cell, maker->rules) {
        Rule *rule = lfirst(cell);
        if (!is_about_keys_alone(maker, rule))
            continue;
        maker->keys.checks = lappend(maker->keys.checks, rule);
        columns = bms_add_members(columns, rule->columns);
        /* Keys that are compared with each other must not run in step. */
        for (int i = -1, place = 0; (i = bms_next_member(rule->columns, i)) >= 0; place++)
            if (!takes_parent_rows(&maker->columns[i]))
                maker->columns[i].shift = Max(maker->columns[i].shift, (uint64)place);
    }
    maker->keys.order = prepare_columns(maker, columns, &built);
}

void plan_keys(RowMaker *maker)
{
    const Schema *schema = &maker->model->schema;
    maker->keys = (KeyCursor){.row = PG_INT64_MAX, .limit = PG_UINT64_MAX};
    place_shared_columns(maker);
    for (const UniqueKey *key = schema->keys; key < schema->keys + schema->key_count; key++) {
        uint64 capacity = place_digits(maker, key);
        Expression *exemption =
            key->exemption ? compile_condition(maker->row, key->exemption, key->name) : NULL;
        if (exemption) {
            if (capacity < MAX_CAPACITY)
                add_rule(maker, (Rule){RULE_EXEMPTION, key->name, .expression = exemption,
                                       .first_ordinal = capacity});
        } else if (capacity < maker->keys.limit) {
            maker->keys.limit = capacity;
            maker->keys.limiting_key = key->name;
        }
    }
    plan_cursor(maker);
}

static const Rule *broken_key_check(RowMaker *maker, uint64 ordinal)
{
    MemoryContextReset(maker->scratch);
    MemoryContext caller = MemoryContextSwitchTo(maker->scratch);
    maker->ordinal = ordinal;
    for (int i = 0; i < maker->keys.order.count; i++) {
        ColumnMaker *column = maker->keys.order.columns[i];
        maker->row->nulls[column->index] =
            !build_identifier(maker, column, &maker->row->values[column->index]);
    }
    const Rule *broken = NULL;
    ListCell *cell;
    foreach(cell, maker->keys.checks)
        if (!broken && !rule_holds(maker, lfirst(cell)))
            broken = lfirst(cell);
    MemoryContextSwitchTo(caller);
    return broken;
}

/* The first from `start` on whose keys pass their checks; or the limit. */
static uint64 next_valid_ordinal(RowMaker *maker, uint64 start)
{
    for (uint64 ordinal = start; ordinal < maker->keys.limit; ordinal++) {
        CHECK_FOR_INTERRUPTS();
        const Rule *broken = broken_key_check(maker, ordinal);
        if (!broken)
            return ordinal;
        if (ordinal - start == MAX_KEYS_PASSED_OVER)
            refuse_rule(broken);
    }
    return maker->keys.limit;
}

static uint64 seek_row(RowMaker *maker, int64 row)
{
    KeyCursor *cursor = &maker->keys;
    if (!cursor->checks)
        return row;
    if (row < cursor->row) {
        cursor->row = 0;
        cursor->ordinal = next_valid_ordinal(maker, 0);
    }
    for (; cursor->row < row && cursor->ordinal < cursor->limit; cursor->row++)
        cursor->ordinal = next_valid_ordinal(maker, cursor->ordinal + 1);
    return cursor->ordinal;
}

uint64 ordinal_of_row(RowMaker *maker, int64 row)
{
    const KeyCursor *cursor = &maker->keys;
    uint64 ordinal = seek_row(maker, row);
    if (unlikely(ordinal >= cursor->limit))
        ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                errmsg("constraint \"%s\" leaves room for only " UINT64_FORMAT " rows",
                       cursor->limiting_key, cursor->checks ? (uint64)cursor->row : cursor->limit),
                errhint("Ask for fewer rows."));
    return ordinal;
}

void fit_row_count(Model *model)
{
    RowMaker *maker = plan_maker(model, InvalidOid);
    if (!maker->keys.checks)
        model->row_count = (int64)Min((uint64)model->row_count, maker->keys.limit);
    else if (maker->keys.limit < LARGE_CAPACITY && model->row_count > 0 &&
             seek_row(maker, model->row_count - 1) >= maker->keys.limit)
        model->row_count = maker->keys.row;
}
