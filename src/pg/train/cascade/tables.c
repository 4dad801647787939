#include "pg/train/cascade/tables.h"

#include "base/common.h"
#include "pg/introspect/describe.h"

bool column_is_integer(const SourceColumn *column)
{
    Oid type = column->type.base;
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool column_is_amount(const SourceColumn *column)
{
    return is_number(&column->type.number) && column->type.number.step_microseconds == 0;
}

bool column_is_in_key(const SourceTable *table, int column)
{
    ListCell *cell;
    foreach(cell, table->unique_keys) {
        const LinkedKey *key = lfirst(cell);
        if (columns_include(key->columns, key->width, column))
            return true;
    }
    return false;
}

void add_cross_rule(Links *links, CrossRule rule)
{
    REALLOCATE(links->rules, links->rule_count + 1);
    links->rules[links->rule_count++] = rule;
}

bool column_is_free(const Model *model, int column)
{
    return column_is_plain(&model->schema.columns[column]) && !rule_of_column(model->links, column);
}

static const ColumnOptions *stated_options(const SourceTable *table, int column)
{
    const Options *options = table->options->options;
    for (int i = 0; i < options->column_count; i++)
        if (strcmp(options->columns[i].name, table->columns[column].name) == 0)
            return &options->columns[i];
    return NULL;
}

static bool is_in_key_of_siblings(const SourceTable *table, int column)
{
    ListCell *cell;
    foreach(cell, table->unique_keys) {
        const LinkedKey *key = lfirst(cell);
        if (key_covers_link(key, owner_link(table->links)) &&
            columns_include(key->columns, key->width, column))
            return true;
    }
    return false;
}

/* A time may be part of the key of a public table, such as a season's teams or a calendar. */
static bool may_be_time(const SourceTable *table, int column)
{
    const SourceColumn *source = &table->columns[column];
    const ColumnOptions *options = stated_options(table, column);
    if (source->is_generated || source->is_excluded ||
        (options && (options->skip || options->has_categories)))
        return false;
    bool is_date = is_calendar(&source->type.number);
    for (const Link *link = table->links->links;
         link < table->links->links + table->links->link_count; link++)
        if (columns_include(link->columns, link->width, column) &&
            (link->kind != LINK_LOOKUP || (!is_date && link->columns[link->width - 1] == column)))
            return false;
    return is_date || (column_is_integer(source) && is_in_key_of_siblings(table, column));
}

/* The survey drops an integer again, unless it behaves like a time. */
static void choose_time_column(SourceTable *table)
{
    int best_merit = -1;
    for (int column = 0; table->role == ROLE_OWNED && column < table->column_count; column++) {
        const SourceColumn *source = &table->columns[column];
        bool is_date = is_calendar(&source->type.number);
        int merit = 4 * is_date + 2 * is_in_key_of_siblings(table, column) + !source->is_nullable;
        if (!may_be_time(table, column) || merit <= best_merit)
            continue;
        best_merit = merit;
        Tick tick = !is_date                       ? TICK_INTEGER
                    : source->type.base == DATEOID ? TICK_DATE
                                                   : TICK_TIMESTAMP;
        table->links->timeline = (Timeline){column,
                                            tick,
                                            .lower = NONE,
                                            .upper = NONE,
                                            .start_feature = NONE,
                                            .span_feature = NONE,
                                            .gap_feature = NONE,
                                            .clock_feature = NONE};
    }
}

static char *link_reason(const SourceTable *table, int index)
{
    static const char *const FORMATS[] = {[LINK_OWNER] = "it leads to %s, which owns the row",
                                          [LINK_LOOKUP] = "it refers to %s, which is public",
                                          [LINK_REFERENCE] = "it refers to a synthetic row of %s"};
    const SourceTable *parent = ((SourceKey *)list_nth(table->foreign_keys, index))->parent;
    if (parent->is_hidden)
        return "it names the unit of privacy";
    return psprintf(FORMATS[table->links->links[index].kind], quote_identifier(parent->name));
}

/* Why the cascade gives the column all its values, or NULL if it does not. */
static char *reason_to_supply(const SourceTable *table, int column)
{
    const Links *links = table->links;
    if (links->is_public)
        return "its table is public";
    if (column == links->timeline.column)
        return "it is learnt as the time since the parent, or since the previous sibling";
    for (int i = 0; i < links->link_count; i++)
        for (int field = 0; field < links->links[i].width; field++)
            if (links->links[i].columns[field] == column)
                return links->links[i].learnt_fields >> field & 1 ? NULL : link_reason(table, i);
    const CrossRule *rule = rule_of_column(links, column);
    if (!rule || rule->feature != NONE || rule->factor != NONE || rule->kind == CROSS_PREVIOUS ||
        rule_is_late(rule))
        return NULL;
    return rule->kind == CROSS_ANCESTOR || rule->kind == CROSS_LOOKUP
               ? "it is a copy of a column of the row that it refers to"
               : "it numbers the rows of one parent";
}

static int supplied_count(const LinkedKey *key, const ColumnOptions *columns)
{
    int count = 0;
    for (int i = 0; i < key->width; i++)
        count += columns[key->columns[i]].supplied != NULL;
    return count;
}

/* Whether a key that the table enforces by itself makes this one unique too. */
static bool is_implied(const SourceTable *table, const LinkedKey *key, const ColumnOptions *columns)
{
    ListCell *cell;
    foreach(cell, table->unique_keys) {
        const LinkedKey *other = lfirst(cell);
        Link as_link = {.width = other->width, .columns = other->columns};
        if (supplied_count(other, columns) == 0 && !other->predicate &&
            key_covers_link(key, &as_link))
            return true;
    }
    return false;
}

/* Siblings can differ as they are drawn. Across all rows, a made-up column is the cheaper way. */
static void share_out_keys(SourceTable *table, ColumnOptions *columns)
{
    Links *links = table->links;
    links->keys = ALLOCATE(LinkedKey, list_length(table->unique_keys));
    links->key_count = 0;
    ListCell *cell;
    foreach(cell, links->is_public ? NIL : table->unique_keys) {
        const LinkedKey *key = lfirst(cell);
        if (supplied_count(key, columns) == 0 || is_implied(table, key, columns))
            continue;
        int made_up = NONE;
        for (int i = 0; i < key->width && !key->predicate; i++)
            if (!columns[key->columns[i]].supplied &&
                !table->columns[key->columns[i]].is_generated &&
                table->columns[key->columns[i]].type.base != BOOLOID)
                made_up = key->columns[i];
        if (made_up == NONE || (owner_link(links) && key_covers_link(key, owner_link(links))))
            links->keys[links->key_count++] = *key;
        else
            columns[made_up].unique = true;
    }
}

/* It has the unit column alone, as a key. */
static Schema *describe_hidden_table(const Tables *tables, const SourceTable *table)
{
    const SourceTable *child = tables->graph->tables[table->position + 1];
    Schema *schema = describe_source(child->relation, child->options->options);
    schema->columns += child->links->links->columns[0];
    schema->column_count = 1;
    schema->keys = duplicate(&(UniqueKey){"unit", ALLOCATE(int, 1), 1}, 1, sizeof(UniqueKey));
    schema->key_count = 1;
    schema->feature_count = schema->check_count = 0;
    schema->target_feature = NONE;
    return schema;
}

Options options_by_column(const SourceTable *table)
{
    Options options = *table->options->options;
    for (int i = 0; i < options.column_count; i++)
        source_column(table, options.columns[i].name);
    options.columns = ALLOCATE(ColumnOptions, table->column_count);
    options.column_count = table->column_count;
    for (int column = 0; column < table->column_count; column++) {
        const ColumnOptions *stated = stated_options(table, column);
        ColumnOptions *own = &options.columns[column];
        *own = stated ? *stated : (ColumnOptions){table->columns[column].name};
        own->supplied = reason_to_supply(table, column);
        /* A copied price must give the amount, and not be worked out from it. */
        const CrossRule *rule = rule_of_column(table->links, column);
        Directive *residual = &own->directives[FINDING_RESIDUAL];
        if (rule && (rule->kind == CROSS_ANCESTOR || rule->kind == CROSS_LOOKUP) &&
            rule->factor == NONE && !residual->is_stated)
            residual->is_forbidden = true;
    }
    return options;
}

void describe_table(const Tables *tables, SourceTable *table)
{
    Model *model = tables->models[table->position];
    if (table->is_hidden) {
        model->schema = *describe_hidden_table(tables, table);
        return;
    }
    Options options = options_by_column(table);
    share_out_keys(table, options.columns);
    /* A key that leads out of the graph may show that the rows of a table without owner have one.
     */
    options.unit_is_stated |= table->role != ROLE_UNOWNED;
    options.unit = NULL;
    model->schema = *describe_source(table->relation, &options);
}

Tables describe_tables(Graph *graph)
{
    Tables tables = {graph, ALLOCATE(Model *, graph->count)};
    for (int i = 0; i < graph->count; i++) {
        SourceTable *table = graph->tables[i];
        tables.models[i] = ALLOCATE(Model, 1);
        *tables.models[i] = (Model){.tables = tables.models,
                                    .table_count = graph->count,
                                    .position = i,
                                    .name = graph->unit->is_hidden ? NULL : table->name,
                                    .is_hidden = table->is_hidden,
                                    .links = table->links};
        for (int j = 0; j < table->links->link_count; j++) {
            Link *link = &table->links->links[j];
            link->ancestor = link->ancestor_column = link->opens = link->closes = NONE;
        }
        choose_time_column(table);
        describe_table(&tables, table);
    }
    return tables;
}
