#include "pg/generate/keys.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"

#include "base/common.h"

#define MAX_KEYS_PASSED_OVER 1000000
/* A column with this many values that is in several keys serves each of them alone. */
#define SHARED_KEY_CAPACITY 1000000

/* The fields of one reference move together. */
static void set_divisor(Decoder *decoder, ColumnDecoder *column, uint64 divisor)
{
    column->divisor = divisor;
    for (int i = 0; takes_parent_rows(column) && i < decoder->model->schema.column_count; i++)
        if (decoder->columns[i].column->parent == column->column->parent)
            decoder->columns[i].divisor = divisor;
}

/* Of the key's columns with this divisor, a parent's if it is still free, else the widest. */
static ColumnDecoder *next_digit(Decoder *decoder, const UniqueKey *key, uint64 divisor)
{
    ColumnDecoder *best = NULL;
    for (int i = 0; i < key->column_count; i++) {
        ColumnDecoder *column = &decoder->columns[key->columns[i]];
        if (column->divisor != divisor || (divisor > 0 && count_choices(column) < 2))
            continue;
        if (divisor == 0 && takes_parent_rows(column))
            return column;
        if (!best || count_choices(column) > count_choices(best))
            best = column;
    }
    return best;
}

/* Returns how many rows the key can tell apart. Digits that narrower keys have placed stay. */
static uint64 place_digits(Decoder *decoder, const UniqueKey *key)
{
    uint64 capacity = 1;
    ColumnDecoder *column;
    while (capacity > 0 && capacity < MAX_CAPACITY && (column = next_digit(decoder, key, capacity)))
        capacity = multiply_capacities(capacity, count_choices(column));
    while ((column = next_digit(decoder, key, 0))) {
        set_divisor(decoder, column, Max(capacity, 1));
        capacity = multiply_capacities(capacity, count_choices(column));
    }
    return capacity;
}

static void place_shared_columns(Decoder *decoder)
{
    const Schema *schema = &decoder->model->schema;
    Bitmapset *seen = NULL;
    for (const UniqueKey *key = schema->keys; key < schema->keys + schema->key_count; key++) {
        for (int i = 0; i < key->column_count; i++) {
            ColumnDecoder *column = &decoder->columns[key->columns[i]];
            if (bms_is_member(column->index, seen) && !takes_parent_rows(column) &&
                count_choices(column) >= SHARED_KEY_CAPACITY)
                column->divisor = 1;
            seen = bms_add_member(seen, column->index);
        }
    }
}

/* Redrawing cannot help such a check, unless it may be met by a NULL. */
static bool is_about_keys_alone(const Decoder *decoder, const Rule *rule)
{
    if (rule->kind != RULE_CHECK || rule->in_bounds || bms_is_empty(rule->columns))
        return false;
    for (int i = -1; (i = bms_next_member(rule->columns, i)) >= 0;) {
        const ColumnDecoder *column = &decoder->columns[i];
        bool is_key = column->column->transform == TRANSFORM_KEY ||
                      (takes_parent_rows(column) && column->divisor > 0);
        if (!is_key || count_choices(column) == 0 ||
            (column->column->bounds.nullable &&
             contain_nonstrict_functions(rule->expression->tree)))
            return false;
    }
    return true;
}

static void plan_cursor(KeyCursor *cursor)
{
    Decoder *decoder = cursor->rules->decoder;
    Bitmapset *columns = NULL, *done = NULL;
    ListCell *cell;
    foreach(cell, cursor->rules->list) {
        Rule *rule = lfirst(cell);
        if (!is_about_keys_alone(decoder, rule))
            continue;
        cursor->checks = lappend(cursor->checks, rule);
        columns = bms_add_members(columns, rule->columns);
        /* Keys that are compared with each other must not run in step. */
        for (int i = -1, place = 0; (i = bms_next_member(rule->columns, i)) >= 0; place++)
            if (!takes_parent_rows(&decoder->columns[i]))
                decoder->columns[i].shift = Max(decoder->columns[i].shift, (uint64)place);
    }
    cursor->order = prepare_columns(decoder, columns, &done);
}

KeyCursor plan_keys(Rules *rules)
{
    Decoder *decoder = rules->decoder;
    const Schema *schema = &decoder->model->schema;
    KeyCursor cursor = {rules, .row = PG_INT64_MAX, .limit = PG_UINT64_MAX};
    place_shared_columns(decoder);
    for (const UniqueKey *key = schema->keys; key < schema->keys + schema->key_count; key++) {
        uint64 capacity = place_digits(decoder, key);
        Expression *exemption =
            key->exemption ? compile_condition(decoder->row, key->exemption, key->name) : NULL;
        if (exemption) {
            if (capacity < MAX_CAPACITY)
                add_rule(rules, (Rule){RULE_EXEMPTION, key->name, .expression = exemption,
                                       .first_ordinal = capacity});
        } else if (capacity < cursor.limit) {
            cursor.limit = capacity;
            cursor.limiting_key = key->name;
        }
    }
    plan_cursor(&cursor);
    return cursor;
}

static const Rule *broken_key_check(const KeyCursor *cursor, uint64 ordinal)
{
    Decoder *decoder = cursor->rules->decoder;
    MemoryContextReset(cursor->rules->scratch);
    MemoryContext caller = MemoryContextSwitchTo(cursor->rules->scratch);
    decoder->ordinal = ordinal;
    for (int i = 0; i < cursor->order.count; i++) {
        ColumnDecoder *column = cursor->order.columns[i];
        decoder->row->nulls[column->index] =
            !column->transform->identify(column, &decoder->row->values[column->index]);
    }
    const Rule *broken = NULL;
    ListCell *cell;
    foreach(cell, cursor->checks)
        if (!broken && !rule_holds(decoder, lfirst(cell)))
            broken = lfirst(cell);
    MemoryContextSwitchTo(caller);
    return broken;
}

/* The first from `start` on whose keys pass their checks; or the limit. */
static uint64 next_valid_ordinal(const KeyCursor *cursor, uint64 start)
{
    for (uint64 ordinal = start; ordinal < cursor->limit; ordinal++) {
        CHECK_FOR_INTERRUPTS();
        const Rule *broken = broken_key_check(cursor, ordinal);
        if (!broken)
            return ordinal;
        if (ordinal - start == MAX_KEYS_PASSED_OVER)
            refuse_rule(broken);
    }
    return cursor->limit;
}

static uint64 seek_row(KeyCursor *cursor, int64 row)
{
    if (!cursor->checks)
        return row;
    if (row < cursor->row) {
        cursor->row = 0;
        cursor->ordinal = next_valid_ordinal(cursor, 0);
    }
    for (; cursor->row < row && cursor->ordinal < cursor->limit; cursor->row++)
        cursor->ordinal = next_valid_ordinal(cursor, cursor->ordinal + 1);
    return cursor->ordinal;
}

uint64 ordinal_of_row(KeyCursor *cursor, int64 row)
{
    uint64 ordinal = seek_row(cursor, row);
    if (unlikely(ordinal >= cursor->limit))
        ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                errmsg("constraint \"%s\" leaves room for only " UINT64_FORMAT " rows",
                       cursor->limiting_key, cursor->checks ? (uint64)cursor->row : cursor->limit),
                errhint("Ask for fewer rows."));
    return ordinal;
}

int64 rows_with_room(KeyCursor *cursor, int64 rows)
{
    if (!cursor->checks)
        return (int64)Min((uint64)rows, cursor->limit);
    bool runs_out =
        cursor->limit < LARGE_CAPACITY && rows > 0 && seek_row(cursor, rows - 1) >= cursor->limit;
    return runs_out ? cursor->row : rows;
}
