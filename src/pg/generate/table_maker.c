#include "pg/generate/table_maker.h"

#include "base/common.h"
#include "pg/generate/linked_keys.h"

static void choose_own_rules(TableMaker *table)
{
    const Schema *schema = &table->model->schema;
    Bitmapset *linked = NULL;
    for (int column = 0; column < schema->column_count; column++)
        if (schema->columns[column].transform == TRANSFORM_LINKED)
            linked = bms_add_member(linked, column);
    table->own_rules = *table->rules;
    table->own_rules.list = NIL;
    ListCell *cell;
    foreach(cell, table->rules->list)
        if (!bms_overlap(((Rule *)lfirst(cell))->columns, linked))
            table->own_rules.list = lappend(table->own_rules.list, lfirst(cell));
}

static void check_number_column(const TableMaker *table, int column)
{
    require_intact(is_number(&type_in(table, column)->number), "a linked column is no number");
}

static bool may_be_lever(const TableMaker *table, int index)
{
    const Column *column = &table->model->schema.columns[index];
    return column->transform == TRANSFORM_NUMBER && !column->is_part &&
           is_number(&type_in(table, index)->number) && !rule_of_column(table->links, index);
}

/* The part itself if it is learnt as it stands, or else the quantity that it is worked out from. */
static int choose_lever(const TableMaker *table)
{
    const Split *split = &table->links->split;
    if (split->feature == NONE || may_be_lever(table, split->part))
        return split->feature == NONE ? NONE : split->part;
    const Column *part = &table->model->schema.columns[split->part];
    for (int i = 0; i < part->input_count; i++)
        if (may_be_lever(table, part->inputs[i]) &&
            type_in(table, part->inputs[i])->number.steps_per_unit == 1)
            return part->inputs[i];
    return NONE;
}

TableMaker *table_maker_open(const Model *model, Oid relation, uint64 seed)
{
    const Schema *schema = &model->schema;
    const Links *links = model->links;
    TableMaker *table = ALLOCATE(TableMaker, 1);
    *table = (TableMaker){model, links, CurrentMemoryContext, decoder_open(model, relation),
                          .seed = scramble(seed) ^ model->salt};
    if (links->is_public)
        return table;
    if (links->timeline.column != NONE)
        check_number_column(table, links->timeline.column);
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        if (rule->kind >= CROSS_POSITION || rule->factor != NONE)
            check_number_column(table, rule->column);

    table->rules = rules_open(table->decoder);
    table->keys = plan_keys(table->rules);
    Bitmapset *done = NULL;
    table->rules->judged = table->columns =
        prepare_columns(table->decoder, bms_add_range(NULL, 0, schema->column_count - 1), &done);
    decoder_start(table->decoder, seed, done);
    choose_own_rules(table);
    table->lever = choose_lever(table);
    open_linked_keys(table);
    if (!owner_link(links))
        table->sampler = sampler_open(model, seed, NULL, NULL, 0);
    table->conditional = conditional_open(model);
    for (int i = 0; i < links->context_count; i++)
        conditional_omit(table->conditional, links->contexts[i].feature);
    table->marks = ALLOCATE(bool, schema->column_count);
    for (int i = 0; i < model->table_count; i++)
        mark_scalars(model->tables[i]->links, i, model->position, table->marks);
    return table;
}
