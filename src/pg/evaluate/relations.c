#include "pg/evaluate/relations.h"

#include "access/relation.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/util/query.h"
#include "pg/util/scan.h"

typedef struct RelationSource {
    RowSource source;
    const char *sql;
    int columns;
    CellReader **readers;
    double *cells;
    MemoryContext row_memory;
    RowSink *sink;
} RelationSource;

List *relation_columns(Oid relation)
{
    Relation opened = try_relation_open(relation, AccessShareLock);
    if (!opened)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", relation));
    const char kinds[] = {RELKIND_RELATION, RELKIND_PARTITIONED_TABLE, RELKIND_VIEW,
                          RELKIND_MATVIEW,  RELKIND_FOREIGN_TABLE,     0};
    if (!strchr(kinds, opened->rd_rel->relkind))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" has no rows to compare", RelationGetRelationName(opened)),
                errhint("Name a table, a view or a model."));
    List *names = NIL;
    for (int index = 0; index < opened->rd_att->natts; index++) {
        Form_pg_attribute attribute = TupleDescAttr(opened->rd_att, index);
        if (!attribute->attisdropped)
            names = lappend(names, pstrdup(NameStr(attribute->attname)));
    }
    relation_close(opened, NoLock);
    return names;
}

int position_in(const List *names, const char *name)
{
    ListCell *cell;
    foreach(cell, names)
        if (strcmp(lfirst(cell), name) == 0)
            return foreach_current_index(cell);
    return -1;
}

Oid named_column_type(Oid relation, const char *name)
{
    AttrNumber number = get_attnum(relation, name);
    return number > 0 ? get_atttype(relation, number) : InvalidOid;
}

List *column_names(Oid relation, Datum numbers)
{
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(numbers), 0, NULL);
    List *names = NIL;
    Datum number;
    for (bool is_null; array_iterate(iterator, &number, &is_null);)
        names = lappend(names, get_attname(relation, DatumGetInt16(number), false));
    return names;
}

List *unique_keys(Oid relation)
{
    QueryResult rows = catalog_read("SELECT conkey FROM pg_constraint WHERE conrelid = $1 "
                                    "AND contype IN ('p', 'u') ORDER BY contype, conkey",
                                    ARGUMENTS(oid_argument(relation)));
    List *keys = NIL;
    for (uint64 row = 0; row < rows.count; row++)
        keys = lappend(keys, column_names(relation, result_value(&rows, row, 0, NULL)));
    return keys;
}

static void convert_row(void *context, const Datum *values, const bool *nulls)
{
    RelationSource *self = context;
    if (self->sink->wants_row && !self->sink->wants_row(self->sink))
        return;
    MemoryContext lasting = MemoryContextSwitchTo(self->row_memory);
    for (int column = 0; column < self->columns; column++)
        self->cells[column] =
            nulls[column] ? NAN : read_cell(self->readers[column], values[column]);
    MemoryContextSwitchTo(lasting);
    MemoryContextReset(self->row_memory);
    self->sink->take_row(self->sink, self->cells);
}

static void scan_relation(RowSource *source, RowSink *sink)
{
    RelationSource *self = (RelationSource *)source;
    self->sink = sink;
    scan_query(source->limit > 0 ? psprintf("%s LIMIT " INT64_FORMAT, self->sql, source->limit)
                                 : self->sql,
               convert_row, self);
}

RowSource *query_source(const char *sql, const ColumnReading *readings)
{
    /* No row is read, so its errors can be shown whole. */
    TupleDesc description = run_query(psprintf("%s LIMIT 0", sql), NULL).description;
    int columns = description->natts;
    RelationSource *self = palloc(sizeof(RelationSource));
    *self = (RelationSource){
        .source = {scan_relation},
        .sql = sql,
        .columns = columns,
        .readers = palloc(columns * sizeof(CellReader *)),
        .cells = palloc(columns * sizeof(double)),
        .row_memory =
            AllocSetContextCreate(CurrentMemoryContext, "dpsynth row", ALLOCSET_SMALL_SIZES),
    };
    for (int column = 0; column < columns; column++)
        self->readers[column] =
            cell_reader_open(TupleDescAttr(description, column)->atttypid, readings[column]);
    return &self->source;
}
