/* Opens a row maker for a query, and makes its rows. */
#include "pg/generate/maker.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/common.h"
#include "pg/expr/inline.h"
#include "pg/types/allowed.h"
#include "pg/util/attempt.h"

/* Draws that break a constraint before the row is repaired. */
#define MAX_REDRAWS 32
/* Draws that miss a condition on a worked-out column before it counts as impossible. */
#define MAX_GIVEN_DRAWS 1000000

/* The cast of an assignment where there is one, since the explicit one may cut text short. */
static Node *find_cast(const RowMaker *maker, int column, Form_pg_attribute attribute)
{
    const ColumnType *type = &maker->row->types[column];
    if (type->oid == attribute->atttypid &&
        (attribute->atttypmod < 0 || attribute->atttypmod == type->typmod))
        return NULL;
    Node *value = (Node *)column_variable(maker->row, column);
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
    Output output = {index, find_column(&maker->model->schema, NameStr(attribute->attname))};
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
        ColumnMaker *column = &maker->columns[output->column];
        if (output->cast || !column_is_plain(column->column))
            read = bms_add_members(read, column->inputs);
    }
    for (Output *output = maker->outputs; output < maker->outputs + maker->output_count; output++) {
        if (!bms_is_member(output->column, read)) {
            output->direct = &maker->columns[output->column];
            asked = bms_del_member(asked, output->column);
        }
    }
    return asked;
}

static bool *features_of(const Schema *schema, const Bitmapset *columns)
{
    bool *wanted = ALLOCATE(bool, schema->feature_count);
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;) {
        if (schema->columns[i].feature != NONE)
            wanted[schema->columns[i].feature] = true;
        if (schema->columns[i].lone_feature != NONE)
            wanted[schema->columns[i].lone_feature] = true;
    }
    return wanted;
}

RowMaker *row_maker_open(const Model *model, Oid relation, TupleDesc description,
                         const Bitmapset *needed, uint64 seed, Jsonb *given)
{
    RowMaker *maker = plan_maker(model, relation);
    Bitmapset *asked = open_outputs(maker, description, needed), *judged = NULL, *built = NULL;
    if (given)
        apply_given(maker, given);
    ListCell *rule;
    foreach(rule, maker->rules)
        judged = bms_add_members(judged, ((Rule *)lfirst(rule))->columns);
    maker->judged = prepare_columns(maker, judged, &built);
    maker->rest =
        prepare_columns(maker, choose_direct_outputs(maker, bms_copy(asked), judged), &built);
    prepare_columns(maker, asked, &built);

    maker->seed = scramble(seed) ^ model->salt;
    maker->draws = ALLOCATE(Draw, model->schema.feature_count);
    maker->spare_draws = ALLOCATE(Draw, model->schema.feature_count);
    maker->sampler = sampler_open(model, seed, features_of(&model->schema, built),
                                  maker->conditions, maker->condition_count);
    if (!maker->sampler)
        refuse_given();
    return maker;
}

/* Judging a row by an expression, or repairing it, can raise errors that must be caught. */
bool row_maker_allows_parallel(const RowMaker *maker)
{
    ListCell *cell;
    foreach(cell, maker->rules) {
        const Rule *rule = lfirst(cell);
        if (rule->expression || rule->column->computed)
            return CAN_ATTEMPT_IN_PARALLEL;
    }
    return true;
}

bool rule_holds(RowMaker *maker, const Rule *rule)
{
    const Row *row = maker->row;
    switch (rule->kind) {
    case RULE_COLUMN:
        return rule->column->is_valid;
    case RULE_WISH:
        return wish_allows(rule->wish, row->values[rule->column->index],
                           row->nulls[rule->column->index]);
    default:
        return maker->ordinal < rule->first_ordinal || check_holds(maker->row, rule->expression);
    }
}

/* Wishes come first, so that a draw that misses one does not count as breaking a constraint. */
static const Rule *try_attempt(RowMaker *maker, uint32 attempt)
{
    maker->row_key = scramble(scramble(maker->seed + maker->row_number) + attempt);
    sampler_draw(maker->sampler, maker->row_number, attempt, maker->draws);
    build_columns(maker, maker->judged);
    ListCell *rule;
    foreach(rule, maker->rules)
        if (!rule_holds(maker, lfirst(rule)))
            return lfirst(rule);
    return NULL;
}

/* Returns whether the row had to be repaired. */
static pg_noinline bool redraw(RowMaker *maker)
{
    MemoryContext caller = MemoryContextSwitchTo(maker->scratch);
    const Rule *broken;
    uint32 attempt = 1, failures = 1;
    for (;; attempt++) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextReset(maker->scratch);
        broken = try_attempt(maker, attempt);
        failures += broken && broken->kind != RULE_WISH;
        if (!broken || failures == MAX_REDRAWS)
            break;
        if (attempt == MAX_GIVEN_DRAWS)
            refuse_given();
    }
    MemoryContextSwitchTo(caller);
    if (broken)
        repair_row(maker, attempt + 1);
    build_columns(maker, maker->judged);
    return broken != NULL;
}

void row_maker_make(RowMaker *maker, int64 row, Datum *values, bool *nulls)
{
    /* A count of rows needs no values, once one row has shown that the rules can be met. */
    if (maker->output_count == 0 && maker->has_made_row && (uint64)row < maker->keys.limit &&
        (!maker->keys.checks || maker->keys.limit >= LARGE_CAPACITY))
        return;
    maker->has_made_row = true;
    maker->row_number = row;
    maker->ordinal = ordinal_of_row(maker, row);
    bool is_repaired = try_attempt(maker, 0) && redraw(maker);
    build_columns(maker, maker->rest);
    if (is_repaired)
        forget_repairs(maker);
    build_outputs(maker, values, nulls);
}
