#include "pg/evaluate/tables.h"

#include "utils/lsyscache.h"

#include "pg/util/query.h"

/* By child, and then by column. */
static List *foreign_keys_among(const Oid *relations, int count)
{
    List *keys = NIL;
    for (int child = 0; child < count; child++) {
        QueryResult rows =
            catalog_read("SELECT DISTINCT confrelid, conkey, confkey FROM pg_constraint "
                         "WHERE conrelid = $1 AND contype = 'f' ORDER BY conkey, confrelid",
                         ARGUMENTS(oid_argument(relations[child])));
        for (uint64 row = 0; row < rows.count; row++) {
            int parent = 0;
            while (parent < count && relations[parent] != result_value(&rows, row, 0, NULL))
                parent++;
            if (parent == count)
                continue;
            ForeignKey *key = palloc(sizeof(ForeignKey));
            *key = (ForeignKey){child, parent,
                                column_names(relations[child], result_value(&rows, row, 1, NULL)),
                                column_names(relations[parent], result_value(&rows, row, 2, NULL))};
            keys = lappend(keys, key);
        }
    }
    return keys;
}

static List *columns_of_either(Oid original, Oid synthetic)
{
    List *names = relation_columns(original);
    bool share_a_column = false;
    ListCell *cell;
    foreach(cell, relation_columns(synthetic)) {
        if (OidIsValid(named_column_type(original, lfirst(cell))))
            share_a_column = true;
        else
            names = lappend(names, lfirst(cell));
    }
    if (!share_a_column)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("\"%s\" and \"%s\" have no column in common", get_rel_name(original),
                       get_rel_name(synthetic)),
                errhint("Columns are matched by name; a view can rename them."));
    return names;
}

TableSet pair_relations(Oid original, Oid synthetic, const char *options)
{
    ComparisonRequest request = {
        {original, synthetic}, columns_of_either(original, synthetic), .options = options};
    ComparedTable *table = palloc(sizeof(ComparedTable));
    *table = (ComparedTable){get_rel_name(original), .plan = plan_comparison(request)};
    return (TableSet){table, 1};
}

/* A synthetic row has an identity of its own, so these cannot resemble the real ones. */
static List *identifying_columns(const TableSet *set, int table, Oid relation)
{
    List *names = NIL;
    ListCell *cell;
    foreach(cell, unique_keys(relation))
        if (list_length(lfirst(cell)) == 1)
            names = list_concat(names, lfirst(cell));
    foreach(cell, set->keys) {
        const ForeignKey *key = lfirst(cell);
        if (key->child == table && !set->tables[key->parent].is_public)
            names = list_concat(names, key->child_columns);
    }
    return names;
}

static void plan_table(TableSet *set, int table, Oid original, Oid synthetic, const char *options)
{
    ComparisonRequest request = {{original, synthetic}, .options = options};
    List *identifying = identifying_columns(set, table, original);
    ListCell *cell;
    foreach(cell, columns_of_either(original, synthetic))
        if (position_in(identifying, lfirst(cell)) < 0)
            request.columns = lappend(request.columns, lfirst(cell));
    request.categorical = keys_to_public_tables(set, table);
    set->tables[table].plan = plan_comparison(request);
}

List *keys_to_public_tables(const TableSet *set, int table)
{
    List *names = NIL;
    ListCell *cell;
    foreach(cell, set->keys) {
        const ForeignKey *key = lfirst(cell);
        if (key->child == table && key->parent != NO_TABLE && set->tables[key->parent].is_public &&
            list_length(key->child_columns) == 1)
            names = list_concat(names, key->child_columns);
    }
    return names;
}

TableSet pair_schemas(Oid original, Oid synthetic, const char *options)
{
    QueryResult rows = catalog_read("SELECT oid FROM pg_class WHERE relnamespace = $1 AND "
                                    "relkind IN ('r', 'p') AND NOT relispartition ORDER BY relname",
                                    ARGUMENTS(oid_argument(original)));
    TableSet set = {palloc0(rows.count * sizeof(ComparedTable)), (int)rows.count};
    Oid *originals = palloc(set.count * sizeof(Oid)), *twins = palloc(set.count * sizeof(Oid));
    bool share_a_table = false;
    for (int table = 0; table < set.count; table++) {
        originals[table] = DatumGetObjectId(result_value(&rows, table, 0, NULL));
        relation_columns(originals[table]);
        set.tables[table].name = get_rel_name(originals[table]);
        twins[table] = get_relname_relid(set.tables[table].name, synthetic);
        set.tables[table].is_public = !OidIsValid(twins[table]);
        share_a_table |= OidIsValid(twins[table]);
    }
    if (!share_a_table)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("the two schemas have no table in common"),
                errhint("Tables are matched by name."));
    set.keys = foreign_keys_among(originals, set.count);
    for (int table = 0; table < set.count; table++)
        plan_table(&set, table, originals[table],
                   OidIsValid(twins[table]) ? twins[table] : originals[table], options);
    return set;
}
