#include "pg/introspect/graph/source_table.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "base/common.h"
#include "base/suggest.h"
#include "pg/introspect/unique.h"
#include "pg/util/pinned.h"

static int column_of_attribute(const SourceTable *table, AttrNumber attribute)
{
    for (int column = 0; column < table->column_count; column++)
        if (table->columns[column].attribute == attribute)
            return column;
    return NONE;
}

int source_column(const SourceTable *table, const char *name)
{
    const char **names = palloc(table->column_count * sizeof *names);
    for (int column = 0; column < table->column_count; column++) {
        names[column] = table->columns[column].name;
        if (strcmp(names[column], name) == 0)
            return column;
    }
    const char *hint = suggest_name(name, names, table->column_count);
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("table \"%s\" has no column \"%s\"", table->name, name),
            errhint("%s", hint
                              ? hint
                              : "Give the name of one of its tables, without a schema or quotes."));
}

SourceTable *find_source_table(List *tables, const char *name)
{
    const char **names = palloc(list_length(tables) * sizeof *names);
    ListCell *cell;
    foreach(cell, tables) {
        SourceTable *table = lfirst(cell);
        names[foreach_current_index(cell)] = table->name;
        if (strcmp(table->name, name) == 0)
            return table;
    }
    const char *hint = suggest_name(name, names, list_length(tables));
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("the source has no table \"%s\", or it is skipped", name),
            errhint("%s", hint
                              ? hint
                              : "Give the name of one of its tables, without a schema or quotes."));
}

static void read_columns(SourceTable *table, TupleDesc description)
{
    table->columns = ALLOCATE(SourceColumn, description->natts);
    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        if (!attribute->attisdropped)
            table->columns[table->column_count++] = (SourceColumn){
                pstrdup(NameStr(attribute->attname)), attribute->attnum,
                column_type(attribute->atttypid, attribute->atttypmod, attribute->attcollation),
                !attribute->attnotnull, attribute->attgenerated};
    }
}

static LinkedKey *read_unique_key(const SourceTable *table, Relation index)
{
    Form_pg_index form = index->rd_index;
    List *context = deparse_context_for(table->name, table->relation);
    List *expressions = RelationGetIndexExpressions(index);
    List *predicate = RelationGetIndexPredicate(index);
    LinkedKey *key = ALLOCATE(LinkedKey, 1);
    *key = (LinkedKey){.columns = ALLOCATE(int, table->column_count),
                       .elements = ALLOCATE(char *, form->indnkeyatts),
                       .nulls_are_equal = form->indnullsnotdistinct};
    if (predicate)
        key->predicate =
            deparse_expression((Node *)make_ands_explicit(predicate), context, false, false);
    for (int i = 0, next_expression = 0; i < form->indnkeyatts; i++) {
        Node *element = form->indkey.values[i]
                            ? (Node *)makeVar(1, form->indkey.values[i], InvalidOid, -1, 0, 0)
                            : list_nth(expressions, next_expression++);
        key->elements[key->element_count++] = deparse_expression(element, context, false, false);
        Bitmapset *read = NULL;
        pull_varattnos(element, 1, &read);
        for (int member = -1; (member = bms_next_member(read, member)) >= 0;) {
            int column = column_of_attribute(table, member + FirstLowInvalidHeapAttributeNumber);
            if (column != NONE && !columns_include(key->columns, key->width, column))
                key->columns[key->width++] = column;
        }
    }
    return key;
}

/* Otherwise the columns that are skipped read as NULL. */
static bool may_read_all_columns(const SourceTable *table)
{
    return pg_class_aclcheck(table->relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

static void read_unique_keys(SourceTable *table, Relation relation)
{
    int level = pin_settings_for_sql("UTC");
    ListCell *cell;
    foreach(cell, RelationGetIndexList(relation)) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        if (index->rd_index->indisexclusion) {
            const LinkedKey *key = read_unique_key(table, index);
            for (int i = 0; i < key->width; i++)
                table->columns[key->columns[i]].is_excluded = true;
        } else if (index->rd_index->indisunique) {
            table->has_primary_key |= index->rd_index->indisprimary &&
                                      index->rd_index->indisvalid && may_read_all_columns(table);
            table->unique_keys =
                list_insert_nth(table->unique_keys,
                                index->rd_index->indisprimary ? 0 : list_length(table->unique_keys),
                                read_unique_key(table, index));
        }
        index_close(index, NoLock);
    }
    unpin_settings(level);
}

/* OFFSET keeps sorting and grouping here: a foreign server that collates differently would split a
 * unit. */
char *select_rows(const SourceTable *table, bool is_only)
{
    StringInfo list = makeStringInfo();
    for (const SourceColumn *column = table->columns; column < table->columns + table->column_count;
         column++) {
        bool is_left_out = column_options(table->options->options, column->name)->skip &&
                           !may_read_all_columns(table);
        appendStringInfo(list, "%s%s%s", list->len ? ", " : "",
                         is_left_out
                             ? psprintf("NULL::%s AS ", format_type_be_qualified(column->type.base))
                             : "",
                         quote_identifier(column->name));
    }
    const char *name = quote_qualified_identifier(
        get_namespace_name(get_rel_namespace(table->relation)), table->name);
    return psprintf(is_only ? "(SELECT %s FROM ONLY %s)" : "(SELECT %s FROM %s OFFSET 0)",
                    list->data, name);
}

void keep_one_parent(const SourceKey *key)
{
    SourceTable *parent = key->parent;
    StringInfo names = makeStringInfo();
    AttrNumber attributes[MAX_LINK_COLUMNS];
    for (int field = 0; field < key->width; field++) {
        const SourceColumn *column = &parent->columns[key->parent_columns[field]];
        appendStringInfo(names, "%s%s", field ? ", " : "", quote_identifier(column->name));
        attributes[field] = column->attribute;
    }
    Relation relation = relation_open(parent->relation, NoLock);
    bool is_unique = is_unique_over(relation, attributes, key->width);
    relation_close(relation, NoLock);
    /* Rows whose key holds a NULL are different persons. */
    char *group = psprintf("%s, CASE WHEN pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.>) 0"
                           " THEN " SECRET_LOT_SQL " END",
                           names->data, names->data);
    if (!is_unique && !strstr(parent->rows_sql, group))
        parent->rows_sql = psprintf(
            "(SELECT DISTINCT ON (%s) * FROM %s AS source ORDER BY %s, " SECRET_LOT_SQL ")", group,
            parent->rows_sql, group);
}

SourceTable *source_table_open(Oid oid, const TableOptions *options)
{
    Relation relation = relation_open(oid, AccessShareLock);
    SourceTable *table = ALLOCATE(SourceTable, 1);
    *table = (SourceTable){oid, pstrdup(RelationGetRelationName(relation)), .options = options};
    if (!options)
        table->options =
            duplicate(&(TableOptions){.options = parse_options("{}")}, 1, sizeof(TableOptions));

    read_columns(table, RelationGetDescr(relation));
    /* A foreign key does not cover the tables that inherit from its own. */
    table->rows_sql = select_rows(table, relation->rd_rel->relkind == RELKIND_RELATION);
    read_unique_keys(table, relation);
    relation_close(relation, NoLock);
    return table;
}

static SourceKey *new_foreign_key(char *name, SourceTable *parent, int width)
{
    if (width > MAX_LINK_COLUMNS)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
                errmsg("a foreign key can have at most %d columns", MAX_LINK_COLUMNS));
    SourceKey *key = ALLOCATE(SourceKey, 1);
    *key = (SourceKey){
        name, parent, width, ALLOCATE(int, width), ALLOCATE(int, width), ALLOCATE(Oid, width)};
    return key;
}

static SourceKey *stated_foreign_key(const SourceTable *table, const StatedKey *stated,
                                     List *tables)
{
    SourceTable *parent = find_source_table(tables, stated->parent);
    const LinkedKey *primary =
        parent->unique_keys && !stated->parent_columns.count ? linitial(parent->unique_keys) : NULL;
    int parent_width = primary ? primary->width : stated->parent_columns.count;
    if (parent_width != stated->columns.count)
        ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
                errmsg("the foreign key from \"%s\" to \"%s\" has %d columns on one side and %d on "
                       "the other",
                       table->name, parent->name, stated->columns.count, parent_width),
                errhint("List the columns of \"%s\" in \"referenced_columns\".", parent->name));
    SourceKey *key = new_foreign_key(stated->columns.items[0], parent, parent_width);
    for (int field = 0; field < key->width; field++) {
        key->columns[field] = source_column(table, stated->columns.items[field]);
        key->parent_columns[field] =
            primary ? primary->columns[field]
                    : source_column(parent, stated->parent_columns.items[field]);
    }
    return key;
}

static SourceKey *declared_foreign_key(const SourceTable *table,
                                       const ForeignKeyCacheInfo *declared, SourceTable *parent)
{
    SourceKey *key =
        new_foreign_key(get_constraint_name(declared->conoid), parent, declared->nkeys);
    for (int field = 0; field < key->width; field++) {
        key->columns[field] = column_of_attribute(table, declared->conkey[field]);
        key->parent_columns[field] = column_of_attribute(parent, declared->confkey[field]);
        key->operators[field] = declared->conpfeqop[field];
        if (!get_mergejoin_opfamilies(key->operators[field]))
            ereport(
                ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("foreign key \"%s\" of \"%s\" is over a period", key->name, table->name),
                errdetail("One of its rows may belong to several rows of \"%s\".", parent->name),
                errhint("Skip the table, or train on a view of it."));
    }
    return key;
}

static List *add_foreign_key(List *keys, const SourceTable *table, SourceKey *key)
{
    for (int field = 0; field < key->width; field++)
        if (table->columns[key->columns[field]].is_generated)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("foreign key \"%s\" of \"%s\" is on a generated column", key->name,
                           table->name),
                    errhint("Skip the table, or train on a view of it."));
    ListCell *cell;
    foreach(cell, keys) {
        const SourceKey *other = lfirst(cell);
        if (other->parent == key->parent && other->width == key->width &&
            memcmp(other->columns, key->columns, key->width * sizeof(int)) == 0)
            return keys;
    }
    return lappend(keys, key);
}

List *read_foreign_keys(SourceTable *table, List *tables)
{
    Relation relation = relation_open(table->relation, NoLock);
    List *declared_keys = copyObjectImpl(RelationGetFKeyList(relation)), *keys = NIL;
    relation_close(relation, NoLock);
    ListCell *declared, *parent;
    foreach(declared, declared_keys)
        foreach(parent, tables)
            if (((ForeignKeyCacheInfo *)lfirst(declared))->confrelid ==
                ((SourceTable *)lfirst(parent))->relation)
                keys = add_foreign_key(
                    keys, table, declared_foreign_key(table, lfirst(declared), lfirst(parent)));
    for (int i = 0; i < table->options->foreign_key_count; i++)
        keys = add_foreign_key(keys, table,
                               stated_foreign_key(table, &table->options->foreign_keys[i], tables));
    return keys;
}

bool foreign_key_is_nullable(const SourceTable *table, const SourceKey *key)
{
    for (int field = 0; field < key->width; field++)
        if (table->columns[key->columns[field]].is_nullable)
            return true;
    return false;
}
