#include "pg/evaluate/queries.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/typcache.h"

#include "base/common.h"
#include "pg/util/names.h"

/* So that a query stays far below PostgreSQL's 1,664 columns, and its sample is not too thin. */
#define MOST_OWN_COLUMNS 100
#define MOST_LINKED_COLUMNS 250
#define MOST_JOINS 12
#define ANCESTOR_HOPS 2

static const char *column_sql(const ComparedTable *table, Side side, const char *alias,
                              const char *column)
{
    const char *name = side == REAL ? column : synthetic_name(&table->plan.request, column);
    return quote_qualified_identifier(alias, name);
}

static const char *table_sql(const ComparedTable *table, Side side)
{
    return relation_sql_name(table->plan.request.relations[side]);
}

static const char *aliased_sql(const ComparedTable *table, Side side, const char *alias)
{
    return !alias || strcmp(alias, get_rel_name(table->plan.request.relations[side])) == 0
               ? table_sql(table, side)
               : psprintf("%s AS %s", table_sql(table, side), quote_identifier(alias));
}

static void add_column(ComparedQuery *query, Variable variable, ColumnReading reading,
                       const char *real, const char *synthetic)
{
    query->variables[query->columns] = variable;
    query->readings[query->columns++] = reading;
    query->expressions[REAL] = lappend(query->expressions[REAL], (char *)real);
    query->expressions[SYNTHETIC] = lappend(query->expressions[SYNTHETIC], (char *)synthetic);
}

static void add_number(ComparedQuery *query, Variable variable, const char *real,
                       const char *synthetic)
{
    add_column(query, variable, (ColumnReading){QUANTITY_NUMBER}, real, synthetic);
}

static void add_table_columns(ComparedQuery *query, const ComparedTable *table, const char *alias,
                              Origin origin, int limit)
{
    for (int column = 0; column < table->plan.settings.columns && query->columns < limit;
         column++) {
        Variable variable = table->plan.settings.variables[column];
        const char *name = variable.name;
        variable.origin = origin;
        if (origin != ORIGIN_OWN)
            variable.name = psprintf("%s.%s", alias, name);
        add_column(query, variable, table->plan.readings[column],
                   column_sql(table, REAL, alias, name), column_sql(table, SYNTHETIC, alias, name));
    }
}

/* `alias` is NULL for a query that joins nothing. */
static ComparedQuery *start_query(const ComparedTable *table, const char *alias, int own_limit)
{
    int capacity = own_limit + MOST_LINKED_COLUMNS;
    ComparedQuery *query = palloc(sizeof(ComparedQuery));
    *query = (ComparedQuery){table, .variables = palloc(capacity * sizeof(Variable)),
                             .readings = palloc(capacity * sizeof(ColumnReading)),
                             .from = {makeStringInfo(), makeStringInfo()}};
    add_table_columns(query, table, alias, ORIGIN_OWN, own_limit);
    for (Side side = REAL; side < SIDES; side++)
        appendStringInfoString(query->from[side], aliased_sql(table, side, alias));
    return query;
}

ComparedQuery *own_query(const ComparedTable *table)
{
    return start_query(table, NULL, table->plan.settings.columns);
}

static Oid type_on(const ComparedTable *table, Side side, const char *column)
{
    const ComparisonRequest *request = &table->plan.request;
    return named_column_type(request->relations[side],
                             side == REAL ? column : synthetic_name(request, column));
}

static bool has_columns(const ComparedTable *table, const List *names)
{
    ListCell *cell;
    foreach(cell, names)
        for (Side side = REAL; side < SIDES; side++)
            if (!OidIsValid(type_on(table, side, lfirst(cell))))
                return false;
    return true;
}

static bool can_follow(const TableSet *set, const ForeignKey *key)
{
    return has_columns(&set->tables[key->child], key->child_columns) &&
           (key->parent == NO_TABLE || has_columns(&set->tables[key->parent], key->parent_columns));
}

static const char *key_list(const ComparedTable *child, Side side, const ForeignKey *key)
{
    StringInfo list = makeStringInfo();
    ListCell *cell;
    foreach(cell, key->child_columns)
        appendStringInfo(list, "%s%s", list->len ? ", " : "",
                         column_sql(child, side, NULL, lfirst(cell)));
    return list->data;
}

/* A key of an extension's type, such as citext, has an equality that pg_catalog lacks. */
static const char *equality_sql(Oid type)
{
    Oid equality = lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR)->eq_opr;
    if (equality < FirstNormalObjectId)
        return "=";
    List *name, *arguments;
    format_operator_parts(equality, &name, &arguments, false);
    return psprintf("OPERATOR(%s.%s)", quote_identifier(linitial(name)), (char *)lsecond(name));
}

static void append_condition(StringInfo from, const TableSet *set, const ForeignKey *key, Side side,
                             const char *child_alias, const char *parent_alias)
{
    const ComparedTable *child = &set->tables[key->child], *parent = &set->tables[key->parent];
    for (int i = 0; i < list_length(key->child_columns); i++) {
        const char *referred = list_nth(key->parent_columns, i);
        appendStringInfo(from, "\n  %s %s %s %s", i ? "AND" : "ON",
                         column_sql(child, side, child_alias, list_nth(key->child_columns, i)),
                         equality_sql(type_on(parent, side, referred)),
                         column_sql(parent, side, parent_alias, referred));
    }
}

/* Whether the two tables' names alone would not say which key is meant. */
static bool is_ambiguous(const TableSet *set, const ForeignKey *key)
{
    ListCell *cell;
    foreach(cell, set->keys) {
        const ForeignKey *other = lfirst(cell);
        if (other != key && other->child == key->child && other->parent == key->parent)
            return true;
    }
    return key->child == key->parent;
}

static char *new_alias(List **aliases, const char *table, const char *column, bool needs_column)
{
    char *alias = pstrdup(table);
    if (needs_column || position_in(*aliases, alias) >= 0)
        alias = psprintf("%s_by_%s", table, column);
    for (int number = 2; strlen(alias) >= NAMEDATALEN || position_in(*aliases, alias) >= 0;
         number++)
        alias = psprintf("%s_%d", strlen(table) < NAMEDATALEN / 2 ? table : "parent", number);
    *aliases = lappend(*aliases, alias);
    return alias;
}

/* The FROM clause from `start` on is the path of the columns from `path.first_column` on. */
static const JoinPath *note_path(ComparedQuery *query, int start, JoinPath path)
{
    path.sql = pstrdup(query->from[REAL]->data + start);
    path.columns = query->columns - path.first_column;
    const JoinPath *noted = duplicate(&path, 1, sizeof path);
    for (int column = path.first_column; column < query->columns; column++)
        query->paths[column] = noted;
    return noted;
}

static void join_ancestors(ComparedQuery *query, const TableSet *set, int child,
                           const char *child_alias, const JoinPath *through, int hops,
                           List **aliases)
{
    ListCell *cell;
    foreach(cell, set->keys) {
        const ForeignKey *key = lfirst(cell);
        if (key->child != child || key->parent == NO_TABLE || !can_follow(set, key) ||
            list_length(*aliases) > MOST_JOINS)
            continue;
        const ComparedTable *parent = &set->tables[key->parent];
        const char *alias =
            new_alias(aliases, parent->name, llast(key->child_columns), is_ambiguous(set, key));
        int start = query->from[REAL]->len, first_column = query->columns;
        for (Side side = REAL; side < SIDES; side++) {
            appendStringInfo(query->from[side], "\nLEFT JOIN %s", aliased_sql(parent, side, alias));
            append_condition(query->from[side], set, key, side, child_alias, alias);
        }
        add_table_columns(query, parent, alias, ORIGIN_ANCESTOR, MOST_LINKED_COLUMNS);
        const JoinPath *path =
            note_path(query, start, (JoinPath){.through = through, parent, first_column});
        if (hops > 1)
            join_ancestors(query, set, key->parent, alias, path, hops - 1, aliases);
    }
}

/* NULL if they have no column to lend. */
static ComparedQuery *ancestors_query(const TableSet *set, int table)
{
    const char *alias = set->tables[table].name;
    ComparedQuery *query = start_query(&set->tables[table], alias, MOST_OWN_COLUMNS);
    int own = query->columns;
    query->paths = ALLOCATE(const JoinPath *, MOST_LINKED_COLUMNS);
    join_ancestors(query, set, table, alias, note_path(query, 0, (JoinPath){0}), ANCESTOR_HOPS,
                   &(List *){list_make1((char *)alias)});
    return query->columns > own ? query : NULL;
}

/* Floats are summed as numerics, which cannot overflow. */
static const char *sum_sql(const ComparedTable *table, Side side, const char *column)
{
    return psprintf("sum(%s::numeric)", column_sql(table, side, NULL, column));
}

static ComparedQuery *children_query(const TableSet *set, const ForeignKey *key)
{
    const ComparedTable *parent = &set->tables[key->parent], *child = &set->tables[key->child];
    ComparedQuery *query = start_query(parent, parent->name, MOST_OWN_COLUMNS);
    const char *alias = new_alias(&(List *){list_make1((char *)parent->name)}, child->name,
                                  llast(key->child_columns), is_ambiguous(set, key));
    const char *count = psprintf("coalesce(%s, 0)", quote_qualified_identifier(alias, "row count"));
    add_number(query,
               (Variable){psprintf("count(%s)", alias), true, QUANTITY_NUMBER, ORIGIN_CHILD_COUNT},
               count, count);
    for (Side side = REAL; side < SIDES; side++)
        appendStringInfo(query->from[side], "\nLEFT JOIN (SELECT %s, count(*) AS \"row count\"",
                         key_list(child, side, key));
    for (int column = 0; column < Min(child->plan.settings.columns, MOST_OWN_COLUMNS); column++) {
        Variable variable = child->plan.settings.variables[column];
        if (!is_amount(variable))
            continue;
        const char *name = psprintf("sum %d", column + 1);
        const char *sum = psprintf("coalesce(%s, 0)", quote_qualified_identifier(alias, name));
        for (Side side = REAL; side < SIDES; side++)
            appendStringInfo(query->from[side], ", %s AS %s", sum_sql(child, side, variable.name),
                             quote_identifier(name));
        add_number(query,
                   (Variable){psprintf("sum(%s.%s)", alias, variable.name), true, QUANTITY_NUMBER,
                              ORIGIN_CHILD_SUM},
                   sum, sum);
    }
    for (Side side = REAL; side < SIDES; side++) {
        appendStringInfo(query->from[side], "\n    FROM %s GROUP BY %s) AS %s",
                         table_sql(child, side), key_list(child, side, key),
                         quote_identifier(alias));
        append_condition(query->from[side], set, key, side, alias, parent->name);
    }
    return query;
}

/* A row for each value of a `unit` column. */
static ComparedQuery *units_query(const ComparedTable *table, const ForeignKey *key)
{
    ComparedQuery *query = start_query(table, NULL, 0);
    const char *name = psprintf("rows of one %s", (char *)linitial(key->child_columns));
    add_number(query, (Variable){name, true, QUANTITY_NUMBER, ORIGIN_CHILD_COUNT}, "row_count",
               "row_count");
    for (Side side = REAL; side < SIDES; side++) {
        const char *unit = key_list(table, side, key);
        resetStringInfo(query->from[side]);
        appendStringInfo(
            query->from[side],
            "(SELECT count(*) AS row_count FROM %s\n    WHERE %s IS NOT NULL GROUP BY %s) AS units",
            table_sql(table, side), unit, unit);
    }
    return query;
}

static bool is_integer(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* The first date or timestamp, or else a number that tells siblings apart; NULL if neither. */
static const char *order_column(const ComparedTable *child, const ForeignKey *key)
{
    const ComparisonPlan *plan = &child->plan;
    for (int column = 0; column < Min(plan->settings.columns, MOST_OWN_COLUMNS); column++)
        if (is_on_calendar(plan->readings[column].quantity))
            return plan->settings.variables[column].name;
    ListCell *unique, *cell;
    foreach(unique, unique_keys(plan->request.relations[REAL])) {
        if (position_in(lfirst(unique), linitial(key->child_columns)) < 0)
            continue;
        foreach(cell, (List *)lfirst(unique))
            if (position_in(key->child_columns, lfirst(cell)) < 0 &&
                has_columns(child, list_make1(lfirst(cell))) &&
                is_integer(getBaseType(type_on(child, REAL, lfirst(cell)))))
                return lfirst(cell);
    }
    return NULL;
}

/* NULL if the children have no order. */
static ComparedQuery *history_query(const ComparedTable *child, const ForeignKey *key)
{
    const char *order = order_column(child, key), *gaps[SIDES], *places[SIDES];
    if (!order)
        return NULL;
    bool is_time = !is_integer(getBaseType(type_on(child, REAL, order)));
    ComparedQuery *query = start_query(child, NULL, MOST_OWN_COLUMNS);
    if (position_in(child->plan.names, order) < 0)
        add_number(query, (Variable){order, true, QUANTITY_NUMBER},
                   column_sql(child, REAL, NULL, order), column_sql(child, SYNTHETIC, NULL, order));
    for (int column = 0, own = query->columns; column < own; column++) {
        Variable variable = query->variables[column];
        variable.name = psprintf("previous %s", variable.name);
        variable.origin = ORIGIN_PREVIOUS;
        add_column(
            query, variable, query->readings[column],
            psprintf("lag(%s) OVER siblings", (char *)list_nth(query->expressions[REAL], column)),
            psprintf("lag(%s) OVER siblings",
                     (char *)list_nth(query->expressions[SYNTHETIC], column)));
    }
    for (Side side = REAL; side < SIDES; side++) {
        const char *sorted = column_sql(child, side, NULL, order),
                   *parent = key_list(child, side, key);
        const char *number = is_time ? psprintf("extract(epoch FROM %s)::float8", sorted)
                                     : psprintf("%s::float8", sorted);
        gaps[side] = psprintf("%s - lag(%s) OVER siblings", number, number);
        places[side] =
            psprintf("CASE WHEN (%s) IS NOT NULL THEN row_number() OVER siblings END", parent);
        appendStringInfo(query->from[side], "\nWINDOW siblings AS (PARTITION BY %s ORDER BY %s)",
                         parent, sorted);
    }
    add_number(query,
               (Variable){psprintf("gap in %s", order), true,
                          is_time ? QUANTITY_INTERVAL : QUANTITY_NUMBER, ORIGIN_GAP},
               gaps[REAL], gaps[SYNTHETIC]);
    add_number(query, (Variable){"row_number()", true, QUANTITY_NUMBER, ORIGIN_POSITION},
               places[REAL], places[SYNTHETIC]);
    return query;
}

static List *with_query(List *queries, ComparedQuery *query)
{
    return query ? lappend(queries, query) : queries;
}

List *linked_queries(const TableSet *set, int table)
{
    const ComparedTable *compared = &set->tables[table];
    List *queries = with_query(NIL, ancestors_query(set, table));
    const ForeignKey *owner = NULL;
    ListCell *cell;
    foreach(cell, set->keys) {
        const ForeignKey *key = lfirst(cell);
        if (!can_follow(set, key) || set->tables[key->child].is_public)
            continue;
        if (key->parent == table)
            queries = lappend(queries, children_query(set, key));
        if (key->child == table && key->parent == NO_TABLE)
            queries = lappend(queries, units_query(compared, key));
        if (key->child == table && key->parent != table && !owner &&
            (key->parent == NO_TABLE || !set->tables[key->parent].is_public))
            owner = key;
    }
    return with_query(queries, owner ? history_query(compared, owner) : NULL);
}

char *query_sql(const ComparedQuery *query, Side side)
{
    StringInfo sql = makeStringInfo();
    appendStringInfoString(sql, "SELECT");
    for (int column = 0; column < query->columns; column++)
        appendStringInfo(sql, "%s %s", column ? "," : "",
                         (char *)list_nth(query->expressions[side], column));
    appendStringInfo(sql, " FROM %s", query->from[side]->data);
    return sql->data;
}

static void append_path(StringInfo from, const JoinPath *path, List **joined)
{
    if (!path || list_member_ptr(*joined, path))
        return;
    append_path(from, path->through, joined);
    appendStringInfoString(from, path->sql);
    *joined = lappend(*joined, (JoinPath *)path);
}

const char *from_sql_for(const ComparedQuery *query, const int *columns, int count)
{
    if (!query->paths)
        return query->from[REAL]->data;
    StringInfo from = makeStringInfo();
    List *joined = NIL;
    for (int i = 0; i < count; i++)
        append_path(from, query->paths[columns[i]], &joined);
    return from->data;
}
