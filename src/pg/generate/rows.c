#include "pg/generate/rows.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/common.h"
#include "pg/expr/inline.h"
#include "pg/generate/cascade.h"
#include "pg/generate/cases.h"
#include "pg/generate/given.h"
#include "pg/generate/keys.h"
#include "pg/generate/repair.h"
#include "pg/transforms/bins.h"
#include "pg/types/allowed.h"
#include "pg/util/attempt.h"

/* Draws that break a constraint before the row is repaired. */
#define MAX_REDRAWS 32
/* Draws that miss a condition on a worked-out column before it counts as impossible. */
#define MAX_GIVEN_DRAWS 1000000
#define FEWEST_ROWS_AHEAD 8
#define MOST_ROWS_AHEAD 128

typedef struct Output {
    int attribute, column;
    ExprState *cast; /* or NULL */
    /* Set for a plain column that nothing else reads: it is decoded straight into the result. */
    ColumnDecoder *direct;
    const Draw *draw;
} Output;

/*
 * A subtransaction for each expression that may raise an error would cost more than the row. So
 * while rows are asked for in order, many are made in one subtransaction.
 */
typedef struct RowsAhead {
    MemoryContext memory; /* NULL if no expression may raise an error */
    int64 first, in_order_since, expected;
    int64 broken_row; /* its first draw is known to raise an error; or -1 */
    int count, wanted, width;
    Datum *values; /* [row][attribute] */
    bool *nulls;
} RowsAhead;

struct RowMaker {
    Decoder *decoder;
    Rules *rules;
    Cases *cases; /* or NULL */
    KeyCursor keys;
    DecodeOrder rest; /* what the outputs need besides the judged columns */
    Output *outputs;
    int output_count;
    uint64 seed;
    bool has_made_row, is_judging_first_draw;
    RowsAhead ahead;

    /* For a model with links, whose decoder here only holds the row for filters and casts. */
    Cascade *cascade;
    MemoryContext cascade_memory;
    double scale;
    int64 next_row;
};

/* With every rule and key planned, and no sampler or outputs yet. */
static RowMaker *plan_maker(const Model *model, Oid relation)
{
    RowMaker *maker = ALLOCATE(RowMaker, 1);
    maker->decoder = decoder_open(model, relation);
    maker->rules = rules_open(maker->decoder);
    maker->keys = plan_keys(maker->rules);
    return maker;
}

/* The cast of an assignment where there is one, since the explicit one may cut text short. */
static Node *find_cast(const RowMaker *maker, int column, Form_pg_attribute attribute)
{
    const ColumnType *type = &maker->decoder->row->types[column];
    if (type->oid == attribute->atttypid &&
        (attribute->atttypmod < 0 || attribute->atttypmod == type->typmod))
        return NULL;
    Node *value = (Node *)column_variable(maker->decoder->row, column);
    Node *cast = cast_expression(value, attribute->atttypid, attribute->atttypmod);
    if (!cast)
        cast =
            coerce_to_target_type(NULL, value, type->oid, attribute->atttypid, attribute->atttypmod,
                                  COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
    cast = inline_functions(cast);
    const char *forbidden = forbidden_part(cast);
    if (!cast || forbidden)
        ereport(ERROR, errcode(ERRCODE_CANNOT_COERCE),
                errmsg("cannot cast column \"%s\" from %s to %s", NameStr(attribute->attname),
                       format_type_be(type->oid), format_type_be(attribute->atttypid)),
                forbidden ? errdetail("The cast uses %s, which may not run while rows are made.",
                                      forbidden)
                          : 0,
                errhint("Declare it as %s.", format_type_with_typemod(type->oid, type->typmod)));
    assign_expr_collations(NULL, cast);
    return cast;
}

static Output open_output(RowMaker *maker, TupleDesc description, int index)
{
    Form_pg_attribute attribute = TupleDescAttr(description, index);
    Output output = {index,
                     find_column(&maker->decoder->model->schema, NameStr(attribute->attname))};
    Node *cast = find_cast(maker, output.column, attribute);
    if (cast)
        output.cast = ExecInitExpr(expression_planner((Expr *)cast), NULL);
    return output;
}

static Bitmapset *open_outputs(RowMaker *maker, TupleDesc description, const Bitmapset *needed)
{
    Bitmapset *columns = NULL;
    maker->outputs = ALLOCATE(Output, description->natts);
    for (int i = -1; (i = bms_next_member(needed, i)) >= 0;) {
        if (TupleDescAttr(description, i)->attisdropped)
            continue;
        Output output = open_output(maker, description, i);
        maker->outputs[maker->output_count++] = output;
        columns = bms_add_member(columns, output.column);
    }
    return columns;
}

/* Takes out of `asked` the plain columns that no rule, cast or other column reads. */
static Bitmapset *choose_direct_outputs(RowMaker *maker, Bitmapset *asked, const Bitmapset *judged)
{
    Bitmapset *read = bms_copy(judged);
    for (Output *output = maker->outputs; output < maker->outputs + maker->output_count; output++) {
        ColumnDecoder *column = &maker->decoder->columns[output->column];
        if (output->cast || !column_is_plain(column->column))
            read = bms_add_members(read, column->sources);
    }
    for (Output *output = maker->outputs; output < maker->outputs + maker->output_count; output++) {
        if (!bms_is_member(output->column, read)) {
            output->direct = &maker->decoder->columns[output->column];
            asked = bms_del_member(asked, output->column);
        }
    }
    return asked;
}

static bool may_raise_errors(const Rules *rules)
{
    ListCell *cell;
    foreach(cell, rules->list) {
        const Rule *rule = lfirst(cell);
        const Expression *expression = rule->column ? rule->column->expression : rule->expression;
        if (expression && expression->may_raise)
            return true;
    }
    return false;
}

static RowsAhead open_rows_ahead(int width)
{
    return (RowsAhead){
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth rows ahead", ALLOCSET_DEFAULT_SIZES),
        .broken_row = -1, .width = width,
        .values = reallocate(NULL, (size_t)MOST_ROWS_AHEAD * width, sizeof(Datum)),
        .nulls = reallocate(NULL, MOST_ROWS_AHEAD, width)};
}

RowMaker *row_maker_open(const Model *model, Oid relation, TupleDesc description,
                         const Bitmapset *needed, uint64 seed, Jsonb *given)
{
    RowMaker *maker = plan_maker(model, relation);
    Decoder *decoder = maker->decoder;
    Bitmapset *asked = open_outputs(maker, description, needed), *done = NULL;
    if (given)
        apply_given(maker->rules, given);
    if (model->links) {
        maker->cascade_memory =
            AllocSetContextCreate(CurrentMemoryContext, "dpsynth cascade", ALLOCSET_DEFAULT_SIZES);
        maker->seed = seed;
        maker->scale = INFINITY;
        return maker;
    }
    Bitmapset *judged = judged_columns(maker->rules);
    maker->rules->judged = prepare_columns(decoder, judged, &done);
    maker->rest =
        prepare_columns(decoder, choose_direct_outputs(maker, bms_copy(asked), judged), &done);
    prepare_columns(decoder, asked, &done);

    maker->seed = scramble(seed) ^ model->salt;
    if (!decoder_start(decoder, seed, done))
        refuse_given();
    maker->cases = open_cases(maker->rules, done);
    for (Output *output = maker->outputs; output < maker->outputs + maker->output_count; output++)
        output->draw = output->direct ? draw_of(output->direct, 0) : NULL;
    if (may_raise_errors(maker->rules))
        maker->ahead = open_rows_ahead(description->natts);
    return maker;
}

void row_maker_set_scale(RowMaker *maker, double scale)
{
    maker->scale = scale;
}

/* Judging a row by an expression, or repairing it, can raise errors that must be caught. */
bool row_maker_allows_parallel(const RowMaker *maker)
{
    if (maker->cascade_memory)
        return CAN_ATTEMPT_IN_PARALLEL;
    ListCell *cell;
    foreach(cell, maker->rules->list) {
        const Rule *rule = lfirst(cell);
        if (rule->expression || rule->column->expression)
            return CAN_ATTEMPT_IN_PARALLEL;
    }
    return true;
}

/* Returns the first rule that the row breaks, or NULL. */
static const Rule *try_attempt(RowMaker *maker, uint32 attempt)
{
    Decoder *decoder = maker->decoder;
    decoder->row_key = scramble(scramble(maker->seed + decoder->row_number) + attempt);
    if (maker->cases)
        decoder->sampler = pick_case(maker->cases, row_bits(decoder, 0));
    draw_features(decoder, attempt, decoder->draws);
    decode_columns(decoder, maker->rules->judged);
    ListCell *rule;
    foreach(rule, maker->rules->list)
        if (!rule_holds(decoder, lfirst(rule)))
            return lfirst(rule);
    return NULL;
}

/* Returns whether the row had to be repaired. */
static pg_noinline bool redraw(RowMaker *maker)
{
    MemoryContext caller = MemoryContextSwitchTo(maker->rules->scratch);
    const Rule *broken;
    uint32 attempt = 1, failures = 1;
    for (;; attempt++) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextReset(maker->rules->scratch);
        broken = try_attempt(maker, attempt);
        failures += broken && broken->kind != RULE_FILTER;
        if (!broken || failures == MAX_REDRAWS)
            break;
        if (attempt == MAX_GIVEN_DRAWS)
            refuse_given();
    }
    MemoryContextSwitchTo(caller);
    if (broken)
        repair_row(maker->rules, attempt + 1);
    decode_columns(maker->decoder, maker->rules->judged);
    return broken != NULL;
}

static void fill_outputs(const RowMaker *maker, Datum *values, bool *nulls)
{
    const Row *row = maker->decoder->row;
    const Output *end = maker->outputs + maker->output_count;
    for (const Output *output = maker->outputs; output < end; output++) {
        int attribute = output->attribute;
        if (output->direct) {
            nulls[attribute] = !decode_draw(output->direct, output->draw, &values[attribute]);
        } else if (output->cast) {
            values[attribute] = ExecEvalExpr(output->cast, row->context, &nulls[attribute]);
        } else {
            values[attribute] = row->values[output->column];
            nulls[attribute] = row->nulls[output->column];
        }
    }
}

static bool passes_filters(const RowMaker *maker)
{
    ListCell *rule;
    foreach(rule, maker->rules->list)
        if (((Rule *)lfirst(rule))->kind == RULE_FILTER &&
            !rule_holds(maker->decoder, lfirst(rule)))
            return false;
    return true;
}

/* Rows are numbered among those that pass the filters. */
static bool take_from_cascade(RowMaker *maker, int64 number)
{
    const Model *model = maker->decoder->model;
    if (!maker->cascade || number < maker->next_row) {
        MemoryContextReset(maker->cascade_memory);
        MemoryContext caller = MemoryContextSwitchTo(maker->cascade_memory);
        maker->cascade = cascade_open(model, maker->decoder->relation, maker->seed, maker->scale);
        maker->next_row = 0;
        MemoryContextSwitchTo(caller);
    }
    Row *row = maker->decoder->row;
    for (int misses = 0; maker->next_row <= number;) {
        const FamilyRow *made = cascade_next(maker->cascade);
        if (!made)
            return false;
        memcpy(row->values, made->values, schema_width(&model->schema) * sizeof(Datum));
        memcpy(row->nulls, made->nulls, schema_width(&model->schema) * sizeof(bool));
        misses = passes_filters(maker) ? 0 : misses + 1;
        maker->next_row += misses == 0;
        if (misses == MAX_GIVEN_DRAWS)
            refuse_given();
    }
    return true;
}

static void make_row(RowMaker *maker, int64 row, Datum *values, bool *nulls)
{
    maker->decoder->row_number = row;
    maker->decoder->ordinal = ordinal_of_row(&maker->keys, row);
    maker->is_judging_first_draw = true;
    bool is_broken =
        (maker->ahead.memory && row == maker->ahead.broken_row) || try_attempt(maker, 0);
    maker->is_judging_first_draw = false;
    bool is_repaired = is_broken && redraw(maker);
    decode_columns(maker->decoder, maker->rest);
    if (is_repaired)
        forget_repairs(maker->rules);
    fill_outputs(maker, values, nulls);
}

static void fill_rows_ahead(void *argument)
{
    RowMaker *maker = argument;
    for (RowsAhead *ahead = &maker->ahead; ahead->count < ahead->wanted; ahead->count++) {
        int start = ahead->count * ahead->width;
        make_row(maker, ahead->first + ahead->count, ahead->values + start, ahead->nulls + start);
    }
}

/* They end before a row that raises an error, since that may never be asked for. */
static pg_noinline void make_rows_ahead(RowMaker *maker, int64 first, int wanted)
{
    RowsAhead *ahead = &maker->ahead;
    MemoryContextReset(ahead->memory);
    MemoryContext caller = MemoryContextSwitchTo(ahead->memory);
    ahead->first = first;
    ahead->count = 0;
    ahead->wanted = (int)Min(wanted, PG_INT64_MAX - first);
    Row *row = maker->decoder->row;
    row->passes_errors_on = true;
    if (!attempt(fill_rows_ahead, maker)) {
        forget_repairs(maker->rules);
        if (maker->is_judging_first_draw && row->is_evaluating)
            ahead->broken_row = first + ahead->count;
    }
    row->passes_errors_on = row->is_evaluating = maker->is_judging_first_draw = false;
    MemoryContextSwitchTo(caller);
}

static void take_from_rows_ahead(RowMaker *maker, int64 row, Datum *values, bool *nulls)
{
    RowsAhead *ahead = &maker->ahead;
    if (row != ahead->expected)
        ahead->in_order_since = row;
    ahead->expected = row + 1;
    if ((uint64)(row - ahead->first) >= (uint64)ahead->count &&
        row - ahead->in_order_since >= FEWEST_ROWS_AHEAD && can_attempt())
        make_rows_ahead(maker, row, (int)Min(row - ahead->in_order_since, MOST_ROWS_AHEAD));
    if ((uint64)(row - ahead->first) >= (uint64)ahead->count) {
        make_row(maker, row, values, nulls);
        return;
    }
    int64 start = (row - ahead->first) * ahead->width;
    for (int i = 0; i < maker->output_count; i++) {
        int attribute = maker->outputs[i].attribute;
        values[attribute] = ahead->values[start + attribute];
        nulls[attribute] = ahead->nulls[start + attribute];
    }
}

bool row_maker_make(RowMaker *maker, int64 row, Datum *values, bool *nulls)
{
    if (maker->cascade_memory) {
        if (!take_from_cascade(maker, row))
            return false;
        fill_outputs(maker, values, nulls);
        return true;
    }
    /* A count of rows needs no values, once one row has shown that the rules can be met. */
    if (maker->output_count == 0 && maker->has_made_row && (uint64)row < maker->keys.limit &&
        (!maker->keys.checks || maker->keys.limit >= LARGE_CAPACITY))
        return true;
    maker->has_made_row = true;
    if (maker->ahead.memory)
        take_from_rows_ahead(maker, row, values, nulls);
    else
        make_row(maker, row, values, nulls);
    return true;
}

int64 rows_that_fit(const Model *model, Oid relation)
{
    return rows_with_room(&plan_maker(model, relation)->keys, model->row_count);
}

void fit_row_count(Model *model)
{
    model->row_count = rows_that_fit(model, InvalidOid);
}

static void check_values_parse(ColumnDecoder *column)
{
    if (column->fresh.capacity > 0)
        fresh_value(&column->fresh, 0);
    if (!column_is_plain(column->column))
        return;
    FOR_EACH_BIN(bin, domain_of(column, 0)) {
        check_cancel();
        if (bin->kind == BIN_LABEL)
            parse_value(column->type, bin->label);
    }
}

void check_imported_model(const Model *model)
{
    Decoder *decoder = plan_maker(model, InvalidOid)->decoder;
    for (int i = 0; i < schema_width(&model->schema); i++)
        check_values_parse(&decoder->columns[i]);
}
