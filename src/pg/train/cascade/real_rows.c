#include "pg/train/cascade/real_rows.h"

#include "lib/stringinfo.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "base/common.h"
#include "pg/types/scalars.h"
#include "pg/util/query.h"
#include "pg/util/scan.h"

/* For each sort or hash of a scan. */
#define SCAN_WORK_MEMORY "32MB"

/* The table that is read, at level 0, or one of its ancestors. Numbers count selected values. */
typedef struct Level {
    const SourceTable *table;
    char *alias;
    int *scalars; /* by column; or NONE */
    int key;      /* of an ancestor: the first column of the key that it is joined by */
    int siblings; /* their count, first and last; or NONE */
    /* That key in the last row, which is the same bytes exactly if the ancestor is the same row. */
    Datum last_key[MAX_LINK_COLUMNS];
    bool is_started, was_present;
    Record record;
} Level;

typedef struct RowReader {
    const RealScan *scan;
    Level *levels;
    int depth; /* the last level */
    StringInfo targets, joins, filter, order;
    int target_count, alias_count;
    int *children, *kinships; /* by table, and by link; or NONE */

    MemoryContext row_memory;
    RealRow row;
    Siblings *child_values;
    double *kinship_values;
    Record previous;
} RowReader;

RealScan real_scan(const Graph *graph, const SourceTable *table)
{
    RealScan scan = {graph, table, ALLOCATE(bool *, graph->count)};
    for (int i = 0; i < graph->count; i++) {
        scan.marks[i] = ALLOCATE(bool, graph->tables[i]->column_count);
        mark_scalars(table->links, table->position, i, scan.marks[i]);
    }
    return scan;
}

static void append_item(StringInfo list, const char *separator, const char *item)
{
    appendStringInfo(list, "%s%s", list->len ? separator : "", item);
}

static int select_value(RowReader *reader, const char *sql)
{
    append_item(reader->targets, ", ", sql);
    return reader->target_count++;
}

static char *new_alias(RowReader *reader)
{
    return psprintf("t%d", reader->alias_count++);
}

static char *column_sql(const char *alias, const SourceTable *table, int column)
{
    return psprintf("%s.%s", alias, quote_identifier(table->columns[column].name));
}

static char *columns_sql(const char *alias, const SourceTable *table, const int *columns, int count)
{
    StringInfo list = makeStringInfo();
    for (int i = 0; i < count; i++)
        append_item(list, ", ", column_sql(alias, table, columns[i]));
    return list->data;
}

/* As the foreign key compares: by its own operator, in the parent's collation. */
static void append_equality(StringInfo sql, const char *parent_value, const ColumnType *parent_type,
                            Oid operator, const char * value, const ColumnType *type)
{
    appendStringInfoString(sql, sql->len ? " AND " : "");
    if (OidIsValid(parent_type->collation) && parent_type->collation != type->collation)
        parent_value = psprintf("(%s COLLATE %s)", parent_value,
                                generate_collation_name(parent_type->collation));
    if (OidIsValid(operator))
        generate_operator_clause(sql, parent_value, parent_type->oid, operator, value, type->oid);
    else
        appendStringInfo(sql, "%s OPERATOR(pg_catalog.=) %s", parent_value, value);
}

static char *key_condition(const char *alias, const SourceTable *table, const SourceKey *key,
                           const char *parent_alias)
{
    StringInfo sql = makeStringInfo();
    for (int field = 0; field < key->width; field++) {
        int to = key->parent_columns[field], from = key->columns[field];
        append_equality(sql, column_sql(parent_alias, key->parent, to),
                        &key->parent->columns[to].type, key->operators[field],
                        column_sql(alias, table, from), &table->columns[from].type);
    }
    return sql->data;
}

/* Two copies of the key of one row are equal. */
static char *same_row_condition(const char *alias, const char *other_alias, const SourceKey *key,
                                const char *other_prefix)
{
    StringInfo sql = makeStringInfo();
    for (int field = 0; field < key->width; field++) {
        int column = key->parent_columns[field];
        ColumnType *type = &key->parent->columns[column].type;
        append_equality(sql, column_sql(alias, key->parent, column), type,
                        lookup_type_cache(type->base, TYPECACHE_EQ_OPR)->eq_opr,
                        psprintf("%s.%s%d", other_alias, other_prefix, field), type);
    }
    return sql->data;
}

static char *numbered_key_sql(const char *alias, const SourceKey *key, const char *prefix)
{
    StringInfo list = makeStringInfo();
    for (int field = 0; field < key->width; field++)
        append_item(list, ", ",
                    psprintf("%s AS %s%d",
                             column_sql(alias, key->parent, key->parent_columns[field]), prefix,
                             field));
    return list->data;
}

static char *null_test(const char *alias, const SourceTable *table, const SourceKey *key)
{
    return psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.>) 0",
                    columns_sql(alias, table, key->columns, key->width));
}

/* Groups by the parent's key, since the child's type might tell equal keys apart. */
static int join_siblings(RowReader *reader, const SourceTable *child, const char *parent_alias)
{
    const SourceKey *key = owner_key(child);
    const Timeline *timeline = &child->links->timeline;
    const char *ends = "NULL AS first, NULL AS last";
    if (timeline->column != NONE) {
        char *time = column_sql("child", child, timeline->column);
        char *filter = timeline->tick == TICK_INTEGER
                           ? ""
                           : psprintf(" FILTER (WHERE pg_catalog.isfinite(%s))", time);
        ends = psprintf("pg_catalog.min(%s)%s AS first, pg_catalog.max(%s)%s AS last", time, filter,
                        time, filter);
    }
    char *alias = new_alias(reader);
    appendStringInfo(reader->joins,
                     " LEFT JOIN (SELECT %s, pg_catalog.count(*) AS count, %s FROM %s AS child"
                     " JOIN %s AS parent ON %s GROUP BY %s) AS %s ON %s",
                     numbered_key_sql("parent", key, "key"), ends, child->rows_sql,
                     key->parent->rows_sql, key_condition("child", child, key, "parent"),
                     columns_sql("parent", key->parent, key->parent_columns, key->width), alias,
                     same_row_condition(parent_alias, alias, key, "key"));
    int first = select_value(reader, psprintf("%s.count", alias));
    select_value(reader, psprintf("%s.first", alias));
    select_value(reader, psprintf("%s.last", alias));
    return first;
}

/*
 * A row whose key names a parent that is not there is left out. Others may share that key, so it
 * could not count as a unit of its own, as a row with a NULL key does.
 */
static void join_parent(RowReader *reader, const Level *child, Level *level)
{
    const SourceKey *key = owner_key(child->table);
    char *present = psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0",
                             column_sql(level->alias, level->table, key->parent_columns[0]));
    bool is_outer = reader->filter->len > 0 || foreign_key_is_nullable(child->table, key) ||
                    level->table->is_hidden;
    appendStringInfo(reader->joins, " %s JOIN %s AS %s ON %s", is_outer ? "LEFT" : "INNER",
                     level->table->rows_sql, level->alias,
                     key_condition(child->alias, child->table, key, level->alias));
    /* In this form, the planner expects nearly all rows to pass. */
    if (is_outer)
        append_item(reader->filter, " AND ",
                    psprintf("pg_catalog.int4(%s OR %s) OPERATOR(pg_catalog.<>) 0", present,
                             null_test(child->alias, child->table, key)));
    level->key = reader->target_count;
    for (int field = 0; field < key->width; field++)
        select_value(reader, column_sql(level->alias, level->table, key->parent_columns[field]));
}

/* Whether the row that a reference leads to has the same person at the top as the row in hand. */
static char *join_same_person(RowReader *reader, const SourceKey *key)
{
    const Level *top = &reader->levels[reader->depth];
    const SourceKey *person = owner_key(key->parent);
    StringInfo chain = makeStringInfo(), condition = makeStringInfo();
    char *target = new_alias(reader), *alias = target;
    appendStringInfo(chain, "%s AS %s", key->parent->rows_sql, alias);
    for (const SourceTable *table = key->parent; owner_key(table);
         table = owner_key(table)->parent) {
        char *above = new_alias(reader);
        appendStringInfo(chain, " JOIN %s AS %s ON %s", owner_key(table)->parent->rows_sql, above,
                         key_condition(alias, table, owner_key(table), above));
        alias = above;
        person = owner_key(table);
    }
    char *owned = new_alias(reader);
    const Level *own = reader->levels;
    for (int field = 0; field < key->width; field++)
        append_equality(condition, psprintf("%s.key%d", owned, field),
                        &key->parent->columns[key->parent_columns[field]].type,
                        key->operators[field],
                        column_sql(own->alias, own->table, key->columns[field]),
                        &own->table->columns[key->columns[field]].type);
    appendStringInfo(
        reader->joins,
        " LEFT JOIN (SELECT DISTINCT true AS found, %s, %s FROM %s) AS %s ON %s AND %s",
        numbered_key_sql(target, key, "key"), numbered_key_sql(alias, person, "person"),
        chain->data, owned, condition->data,
        same_row_condition(top->alias, owned, person, "person"));
    return psprintf("%s.found", owned);
}

/* It never says more of another person's row than that it is not this person's. */
static int select_kinship(RowReader *reader, const SourceKey *key)
{
    const Level *own = reader->levels;
    StringInfo sql = makeStringInfo();
    appendStringInfo(sql, "CASE WHEN %s THEN NULL", null_test(own->alias, own->table, key));
    for (const Level *level = own; level <= own + reader->depth; level++)
        if (level->table == key->parent)
            appendStringInfo(sql, " WHEN %s THEN %d",
                             key_condition(own->alias, own->table, key, level->alias),
                             KIN_ANCESTOR);
    if (key->parent->role == ROLE_OWNED)
        appendStringInfo(sql, " WHEN %s THEN %d", join_same_person(reader, key), KIN_NEAR);
    appendStringInfo(sql, " ELSE %d END", KIN_NONE);
    return select_value(reader, sql->data);
}

static void select_relatives(RowReader *reader)
{
    const RealScan *scan = reader->scan;
    for (Level *level = reader->levels; level < reader->levels + reader->depth; level++)
        level->siblings = join_siblings(reader, level->table, level[1].alias);
    for (int i = 0; i < scan->graph->count; i++)
        if (owner_table(scan->graph->tables[i]->links) == scan->table->position)
            reader->children[i] =
                join_siblings(reader, scan->graph->tables[i], reader->levels->alias);
    for (int i = 0; i < scan->table->links->link_count; i++)
        if (scan->table->links->links[i].kind == LINK_REFERENCE)
            reader->kinships[i] = select_kinship(reader, list_nth(scan->table->foreign_keys, i));
}

/*
 * By ancestors from the top down; then by time, by number, and by the first unique key. Ties are
 * drawn by lot: a sort would leave them in an order that other persons' rows decide.
 */
static void order_rows(RowReader *reader)
{
    for (Level *level = reader->levels + reader->depth; level > reader->levels; level--) {
        const SourceKey *key = owner_key(level[-1].table);
        append_item(reader->order, ", ",
                    columns_sql(level->alias, level->table, key->parent_columns, key->width));
    }
    const Level *own = reader->levels;
    const Links *links = own->table->links;
    if (reader->depth == 0 || !reader->scan->marks)
        return;
    if (links->timeline.column != NONE)
        append_item(reader->order, ", ",
                    column_sql(own->alias, own->table, links->timeline.column));
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        if (rule->kind == CROSS_POSITION || rule->kind == CROSS_POSITION_IN_TIME)
            append_item(reader->order, ", ", column_sql(own->alias, own->table, rule->column));
    const LinkedKey *key = own->table->unique_keys ? linitial(own->table->unique_keys) : NULL;
    bool may_tie = !own->table->has_primary_key;
    for (int i = 0; key && i < key->width; i++) {
        if (columns_include(links->links->columns, links->links->width, key->columns[i]))
            continue;
        if (is_number(&own->table->columns[key->columns[i]].type.number))
            append_item(reader->order, ", ", column_sql(own->alias, own->table, key->columns[i]));
        else
            may_tie = true;
    }
    if (may_tie)
        append_item(reader->order, ", ", SECRET_LOT_SQL);
}

static int *new_positions(int count)
{
    int *positions = ALLOCATE(int, count);
    for (int i = 0; i < count; i++)
        positions[i] = NONE;
    return positions;
}

static void open_levels(RowReader *reader)
{
    const RealScan *scan = reader->scan;
    reader->levels = ALLOCATE(Level, scan->graph->count);
    for (const SourceTable *table = scan->table;; table = owner_key(table)->parent) {
        Level *level = &reader->levels[reader->depth];
        *level =
            (Level){table, new_alias(reader), new_positions(table->column_count), .siblings = NONE,
                    .record = {table->position, ALLOCATE(double, table->column_count)}};
        if (reader->depth > 0)
            join_parent(reader, level - 1, level);
        for (int column = 0; column < table->column_count; column++)
            if (scan->marks && scan->marks[table->position][column])
                level->scalars[column] =
                    select_value(reader, column_sql(level->alias, table, column));
        if (!owner_key(table))
            return;
        reader->depth++;
    }
}

static char *open_reader(RowReader *reader, const RealScan *scan)
{
    *reader = (RowReader){scan,
                          .targets = makeStringInfo(),
                          .joins = makeStringInfo(),
                          .filter = makeStringInfo(),
                          .order = makeStringInfo(),
                          .children = new_positions(scan->graph->count),
                          .kinships = new_positions(scan->table->links->link_count)};
    StringInfo inputs = makeStringInfo();
    ListCell *input;
    foreach(input, scan->inputs) {
        char *name = psprintf("\"dpsynth input %d\"", reader->target_count);
        appendStringInfo(inputs, ", %s AS %s", (char *)lfirst(input), name);
        select_value(reader, name);
    }
    open_levels(reader);
    if (scan->wants_relatives)
        select_relatives(reader);
    order_rows(reader);
    return psprintf("SELECT %s FROM (SELECT *%s FROM %s AS source) AS %s%s%s%s%s%s",
                    reader->targets->data, inputs->data, scan->table->rows_sql,
                    reader->levels->alias, reader->joins->data,
                    reader->filter->len ? " WHERE " : "", reader->filter->data,
                    reader->depth ? " ORDER BY " : "", reader->order->data);
}

static Siblings read_siblings(const SourceTable *child, const Datum *values, const bool *nulls)
{
    Siblings siblings = {nulls[0] ? 0 : (double)DatumGetInt64(values[0]), NAN, NAN};
    int column = child->links->timeline.column;
    if (column != NONE) {
        siblings.first = scalar_of(&child->columns[column].type, values[1], nulls[1]);
        siblings.last = scalar_of(&child->columns[column].type, values[2], nulls[2]);
    }
    return siblings;
}

static void read_level(Level *level, const Datum *values, const bool *nulls)
{
    for (int column = 0; column < level->table->column_count; column++) {
        int at = level->scalars[column];
        if (at != NONE)
            level->record.scalars[column] =
                scalar_of(&level->table->columns[column].type, values[at], nulls[at]);
    }
    level->record.siblings =
        level->siblings == NONE
            ? (Siblings){0, NAN, NAN}
            : read_siblings(level->table, values + level->siblings, nulls + level->siblings);
}

static bool is_new_ancestor(const RowReader *reader, Level *level, const Datum *values,
                            bool is_present)
{
    const SourceKey *key = owner_key(level[-1].table);
    bool is_same = level->is_started && is_present == level->was_present;
    for (int field = 0; is_same && is_present && field < key->width; field++) {
        const ColumnType *type = &level->table->columns[key->parent_columns[field]].type;
        is_same =
            datum_image_eq(values[field], level->last_key[field], type->by_value, type->length);
    }
    if (is_same)
        return false;
    MemoryContext row_memory = MemoryContextSwitchTo(MemoryContextGetParent(reader->row_memory));
    for (int field = 0; field < key->width; field++) {
        const ColumnType *type = &level->table->columns[key->parent_columns[field]].type;
        if (level->was_present && !type->by_value)
            pfree(DatumGetPointer(level->last_key[field]));
        if (is_present)
            level->last_key[field] = datumCopy(values[field], type->by_value, type->length);
    }
    MemoryContextSwitchTo(row_memory);
    level->is_started = true;
    level->was_present = is_present;
    return true;
}

/* The highest row that is there is the unit. */
static void read_ancestors(RowReader *reader, const Datum *values, const bool *nulls)
{
    RealRow *row = &reader->row;
    row->starts_unit = row->starts_siblings = true;
    int top = 0;
    for (Level *level = reader->levels + 1; level <= reader->levels + reader->depth; level++) {
        bool is_present = !nulls[level->key];
        bool is_new = is_new_ancestor(reader, level, values + level->key, is_present);
        level[-1].record.parent = is_present ? &level->record : NULL;
        /* Rows with a NULL in a unit column may all be one person's. */
        if (!is_present && !level->table->is_hidden)
            continue;
        if (is_new)
            read_level(level, values, nulls);
        if (++top == 1)
            row->starts_siblings = is_new || !is_present;
        row->starts_unit = is_new;
    }
    row->starts_siblings |= row->starts_unit;
}

static void read_row(void *context, const Datum *values, const bool *nulls)
{
    RowReader *reader = context;
    const RealScan *scan = reader->scan;
    MemoryContext caller = MemoryContextSwitchTo(reader->row_memory);
    Record *record = &reader->levels->record;
    double *spare = reader->previous.scalars;
    reader->previous.scalars = record->scalars;
    record->scalars = spare;

    read_ancestors(reader, values, nulls);
    read_level(reader->levels, values, nulls);
    record->previous = reader->row.starts_siblings ? NULL : &reader->previous;
    for (int i = 0; i < scan->graph->count; i++)
        if (reader->children[i] != NONE)
            reader->child_values[i] = read_siblings(
                scan->graph->tables[i], values + reader->children[i], nulls + reader->children[i]);
    for (int i = 0; i < scan->table->links->link_count; i++) {
        int at = reader->kinships[i];
        reader->kinship_values[i] =
            at == NONE || nulls[at] ? NAN : (double)DatumGetInt32(values[at]);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextReset(reader->row_memory);

    reader->row.inputs = values;
    reader->row.input_nulls = nulls;
    scan->consume(scan->context, &reader->row);
}

void scan_real_rows(const RealScan *scan)
{
    RowReader reader;
    char *sql = open_reader(&reader, scan);
    reader.row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth row", ALLOCSET_DEFAULT_SIZES);
    reader.previous = (Record){scan->table->position, ALLOCATE(double, scan->table->column_count)};
    reader.child_values = ALLOCATE(Siblings, scan->graph->count);
    reader.kinship_values = ALLOCATE(double, scan->table->links->link_count);
    reader.row = (RealRow){&reader.levels->record, .children = reader.child_values,
                           .kinships = reader.kinship_values};
    int level = NewGUCNestLevel();
    pin_setting("work_mem", SCAN_WORK_MEMORY);
    pin_setting("hash_mem_multiplier", "1");
    /* Every row is read, and a table that was just loaded has no statistics to say so. */
    pin_setting("enable_nestloop", "off");
    if (scan->stored)
        scan_public(sql, scan->stored, read_row, &reader);
    else
        scan_snapshot(sql, read_row, &reader);
    AtEOXact_GUC(false, level);
    MemoryContextDelete(reader.row_memory);
}

void check_real_rows(const RealScan *scan)
{
    RowReader reader;
    run_query(psprintf("%s LIMIT 0", open_reader(&reader, scan)), NULL);
}
