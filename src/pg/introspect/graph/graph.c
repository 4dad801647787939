#include "pg/introspect/graph/graph.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "lib/stringinfo.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/common.h"
#include "pg/util/query.h"

#define UNREACHED PG_INT32_MAX

static bool names_include(TextList names, const char *name)
{
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return true;
    return false;
}

static const TableOptions *options_of_table(const SchemaOptions *options, const char *name)
{
    for (int i = 0; i < options->table_count; i++)
        if (strcmp(options->tables[i].name, name) == 0)
            return &options->tables[i];
    return NULL;
}

/* Views, foreign tables and the tables of extensions take part only if the options name them. */
static List *open_tables(Oid namespace, const SchemaOptions *options)
{
    QueryResult found = catalog_read(
        "SELECT oid, relname, relkind IN ('r', 'p') AND NOT EXISTS (SELECT FROM pg_depend"
        "  WHERE classid = pg_class.tableoid AND objid = pg_class.oid AND deptype = 'e')"
        " FROM pg_class WHERE relnamespace = $1 AND relkind IN ('r', 'p', 'v', 'm', 'f')"
        " AND NOT relispartition ORDER BY relname",
        ARGUMENTS(oid_argument(namespace)));
    List *tables = NIL, *known = NIL;
    for (uint64 row = 0; row < found.count; row++) {
        char *name = result_text(&found, row, 1);
        known = lappend(known, duplicate(&(SourceTable){.name = name}, 1, sizeof(SourceTable)));
        bool is_named = options_of_table(options, name) ||
                        names_include(options->public_tables, name) ||
                        (options->unit && strcmp(options->unit, name) == 0);
        if (names_include(options->skipped_tables, name) ||
            !(is_named || DatumGetBool(result_value(&found, row, 2, NULL))))
            continue;
        if (list_length(tables) == MAX_SCHEMA_TABLES)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a schema can have at most %d tables", MAX_SCHEMA_TABLES),
                    errhint("List some in the option \"skip\"."));
        tables =
            lappend(tables, source_table_open(DatumGetObjectId(result_value(&found, row, 0, NULL)),
                                              options_of_table(options, name)));
    }
    for (int i = 0; i < options->skipped_tables.count; i++)
        find_source_table(known, options->skipped_tables.items[i]);
    for (int i = 0; i < options->table_count; i++)
        find_source_table(known, options->tables[i].name);
    if (!tables)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("schema \"%s\" has no tables to train on", get_namespace_name(namespace)));
    return tables;
}

/* Sets each table's position to the fewest keys that lead from it to the root. Returns how many do.
 */
static int measure_depths(List *tables, SourceTable *root)
{
    ListCell *cell, *key;
    foreach(cell, tables)
        ((SourceTable *)lfirst(cell))->position = lfirst(cell) == root ? 0 : UNREACHED;
    int reached = 0;
    for (int depth = 0; depth <= reached; depth++) {
        foreach(cell, tables) {
            SourceTable *table = lfirst(cell);
            foreach(key, table->foreign_keys) {
                if (table->position == UNREACHED && table->role != ROLE_PUBLIC &&
                    ((SourceKey *)lfirst(key))->parent->position == depth) {
                    table->position = depth + 1;
                    reached++;
                }
            }
        }
    }
    return reached;
}

static void refuse_missing_unit(List *tables)
{
    StringInfo candidates = makeStringInfo();
    int *owned = palloc(list_length(tables) * sizeof *owned), most = 0;
    for (int i = 0; i < list_length(tables); i++) {
        SourceTable *table = list_nth(tables, i);
        owned[i] = table->role == ROLE_PUBLIC ? -1 : measure_depths(tables, table);
        most = Max(most, owned[i]);
    }
    for (int count = most; count >= Min(most, 1); count--) {
        for (int i = 0; i < list_length(tables); i++) {
            if (owned[i] != count)
                continue;
            appendStringInfoString(candidates, candidates->len ? ", {\"unit\": " : "{\"unit\": ");
            escape_json(candidates, ((SourceTable *)list_nth(tables, i))->name);
            appendStringInfo(candidates, "} owns %d other table%s", count, count == 1 ? "" : "s");
        }
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("option \"unit\" must name the table that has one row for each person"),
            errhint("The candidates: %s.", candidates->data));
}

static bool holds_all_columns(const SourceKey *wide, const SourceKey *narrow)
{
    for (int field = 0; field < narrow->width; field++)
        if (!columns_include(wide->columns, wide->width, narrow->columns[field]))
            return false;
    return wide->width > narrow->width;
}

static bool is_named_owner(const SourceTable *table, const SourceKey *key)
{
    const char *name = table->options->owner;
    return strcmp(key->name, name) == 0 ||
           strcmp(table->columns[key->columns[key->width - 1]].name, name) == 0;
}

/* The shortest way to the person is most often the author's, as in a comment on another's post. */
static bool is_better_owner(const SourceTable *table, const SourceKey *key, const SourceKey *best)
{
    int order = COMPARE(key->parent->position, best->parent->position)
                    ?: COMPARE(foreign_key_is_nullable(table, key),
                               foreign_key_is_nullable(table, best))
                    ?: COMPARE(key->columns[key->width - 1], best->columns[best->width - 1]);
    return order < 0;
}

static SourceKey *choose_owner(const SourceTable *table)
{
    SourceKey *best = NULL;
    ListCell *cell;
    foreach(cell, table->foreign_keys) {
        SourceKey *key = lfirst(cell);
        if (key->parent != table && key->parent->position != UNREACHED &&
            (!table->options->owner || is_named_owner(table, key)) &&
            (!best || is_better_owner(table, key, best)))
            best = key;
    }
    if (!best)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("table \"%s\" has no foreign key \"%s\" that leads to the unit", table->name,
                       table->options->owner),
                errhint("Give the name of the key, or of its last column."));
    /* A key that repeats the owner's columns stays with the same person, and says more. */
    foreach(cell, table->options->owner ? NIL : table->foreign_keys) {
        SourceKey *key = lfirst(cell);
        if (key->parent != table && key->parent->position != UNREACHED &&
            !foreign_key_is_nullable(table, key) && holds_all_columns(key, best))
            best = key;
    }
    return best;
}

static void assign_owners(List *tables, SourceTable *unit)
{
    measure_depths(tables, unit);
    unit->role = ROLE_UNIT;
    ListCell *cell;
    foreach(cell, tables) {
        SourceTable *table = lfirst(cell);
        if ((table == unit || table->position == UNREACHED) && table->options->owner)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("table \"%s\" cannot have an \"owner\"", table->name),
                    errdetail("It is the unit, or none of its foreign keys leads to the unit."));
        if (table == unit || table->position == UNREACHED)
            continue;
        SourceKey *owner = choose_owner(table);
        table->role = ROLE_OWNED;
        table->foreign_keys = lcons(owner, list_delete_ptr(table->foreign_keys, owner));
    }
}

const SourceKey *owner_key(const SourceTable *table)
{
    return table->role == ROLE_OWNED ? linitial(table->foreign_keys) : NULL;
}

/* Its keys would be real keys of private rows. */
static void check_public_table(const SourceTable *table)
{
    ListCell *cell;
    foreach(cell, table->foreign_keys) {
        const SourceTable *parent = ((SourceKey *)lfirst(cell))->parent;
        if (parent->role != ROLE_PUBLIC)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("public table \"%s\" refers to \"%s\", which is private", table->name,
                           parent->name),
                    errhint("List both in \"public\", or neither."));
    }
}

static bool can_be_placed(const SourceTable *table, bool cuts_cycle)
{
    ListCell *cell;
    foreach(cell, table->role == ROLE_PUBLIC && cuts_cycle ? NIL : table->foreign_keys) {
        const SourceKey *key = lfirst(cell);
        bool is_cut = cuts_cycle && key != owner_key(table) && foreign_key_is_nullable(table, key);
        if (key->parent != table && key->parent->position == NONE && !is_cut)
            return false;
    }
    return true;
}

static SourceTable *next_to_place(List *waiting)
{
    ListCell *cell;
    for (int cuts_cycle = 0; cuts_cycle <= 1; cuts_cycle++)
        foreach(cell, waiting)
            if (can_be_placed(lfirst(cell), cuts_cycle))
                return lfirst(cell);
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("table \"%s\" depends on a cycle of foreign keys that cannot be cut",
                   ((SourceTable *)linitial(waiting))->name),
            errdetail("A cycle needs a key that may be NULL, and that is not a table's \"owner\"."),
            errhint("Skip one of its tables, or train on a view of it."));
}

static void place_tables(Graph *graph, List *tables)
{
    List *stages[3] = {0};
    ListCell *cell;
    foreach(cell, tables) {
        SourceTable *table = lfirst(cell);
        int stage = table->role == ROLE_PUBLIC ? 0 : table->role == ROLE_UNOWNED ? 1 : 2;
        stages[stage] = lappend(stages[stage], table);
        table->position = NONE;
    }
    graph->tables = ALLOCATE(SourceTable *, list_length(tables));
    for (int stage = 0; stage < COUNT_OF(stages); stage++) {
        while (stages[stage]) {
            SourceTable *table = next_to_place(stages[stage]);
            stages[stage] = list_delete_ptr(stages[stage], table);
            table->position = graph->count;
            graph->tables[graph->count++] = table;
        }
    }
}

/* A column in several keys gets its value from the first: the narrowest, and never a cut one. */
static int compare_keys(const ListCell *left, const ListCell *right)
{
    const SourceKey *a = lfirst(left), *b = lfirst(right);
    return COMPARE(a->width, b->width) ?: COMPARE(a->parent->position, b->parent->position)
                                       ?: COMPARE(a->columns[0], b->columns[0]);
}

/* A key that may be NULL, to a row that may not be there yet, cannot fill a NOT NULL column. */
static void find_learnt_fields(const SourceTable *table, const SourceKey *key, Link *link)
{
    if (link->parent < table->position || !foreign_key_is_nullable(table, key))
        return;
    for (int field = 0; field < link->width; field++)
        if (!table->columns[link->columns[field]].is_nullable &&
            !field_is_fixed(table->links, link, field))
            link->learnt_fields |= 1U << field;
}

static void make_links(SourceTable *table)
{
    Links *links = table->links = ALLOCATE(Links, 1);
    *links = (Links){table->role == ROLE_PUBLIC, .size_feature = NONE, .timeline.column = NONE,
                     .split = {NONE, NONE, NONE}};
    if (links->is_public)
        return;
    if (list_length(table->foreign_keys) > MAX_LINKS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("table \"%s\" has more than %d foreign keys", table->name, MAX_LINKS));
    int owners = table->role == ROLE_OWNED;
    List *others = list_copy_tail(table->foreign_keys, owners);
    list_sort(others, compare_keys);
    table->foreign_keys = list_concat(list_truncate(table->foreign_keys, owners), others);

    links->links = ALLOCATE(Link, list_length(table->foreign_keys));
    ListCell *cell;
    foreach(cell, table->foreign_keys) {
        const SourceKey *key = lfirst(cell);
        LinkKind kind = key->parent->role == ROLE_PUBLIC ? LINK_LOOKUP : LINK_REFERENCE;
        links->links[links->link_count++] = (Link){key == owner_key(table) ? LINK_OWNER : kind,
                                                   key->parent->position,
                                                   key->width,
                                                   key->columns,
                                                   key->parent_columns,
                                                   NONE};
        find_learnt_fields(table, key, &links->links[links->link_count - 1]);
    }
}

static Graph *arrange(List *tables, SourceTable *unit)
{
    Graph *graph = ALLOCATE(Graph, 1);
    graph->unit = unit;
    assign_owners(tables, unit);
    place_tables(graph, tables);
    for (int i = 0; i < graph->count; i++)
        make_links(graph->tables[i]);
    return graph;
}

Graph *schema_graph(Oid namespace, const SchemaOptions *options)
{
    List *tables = open_tables(namespace, options);
    for (int i = 0; i < options->public_tables.count; i++)
        find_source_table(tables, options->public_tables.items[i])->role = ROLE_PUBLIC;
    ListCell *cell;
    foreach(cell, tables) {
        SourceTable *table = lfirst(cell);
        table->foreign_keys = read_foreign_keys(table, tables);
    }
    if (!options->unit)
        refuse_missing_unit(tables);
    SourceTable *unit = find_source_table(tables, options->unit);
    if (unit->role == ROLE_PUBLIC)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("table \"%s\" cannot be both the unit and public", unit->name));
    foreach(cell, tables)
        if (((SourceTable *)lfirst(cell))->role == ROLE_PUBLIC)
            check_public_table(lfirst(cell));
    Graph *graph = arrange(tables, unit);
    /* A stated key may not be unique after all, and the rows that share it are then one person. */
    foreach(cell, tables)
        if (owner_key(lfirst(cell)) && owner_key(lfirst(cell))->parent == unit)
            keep_one_parent(owner_key(lfirst(cell)));
    return graph;
}

char *select_units(const char *rows_sql, const char *unit)
{
    const char *name = quote_identifier(unit);
    return psprintf("(SELECT DISTINCT %s FROM %s AS source WHERE %s IS DISTINCT FROM NULL)", name,
                    rows_sql, name);
}

Graph *unit_column_graph(Oid relation, Options *options)
{
    SourceTable *table = source_table_open(
        relation, duplicate(&(TableOptions){.options = options}, 1, sizeof(TableOptions)));
    table->rows_sql = select_rows(table, false);
    table->has_primary_key &=
        get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE || !has_subclass(relation);
    int column = source_column(table, options->unit);

    SourceTable *units = source_table_open(relation, NULL);
    units->is_hidden = true;
    units->columns += column;
    units->column_count = 1;
    units->unique_keys = NIL;
    units->rows_sql = select_units(table->rows_sql, options->unit);

    SourceKey *key = ALLOCATE(SourceKey, 1);
    Oid equality = lookup_type_cache(table->columns[column].type.base, TYPECACHE_EQ_OPR)->eq_opr;
    *key = (SourceKey){options->unit,
                       units,
                       1,
                       duplicate(&column, 1, sizeof column),
                       ALLOCATE(int, 1),
                       duplicate(&equality, 1, sizeof equality)};
    table->foreign_keys = list_make1(key);
    return arrange(list_make2(units, table), units);
}
