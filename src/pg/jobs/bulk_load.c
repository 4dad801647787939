#include "pg/jobs/bulk_load.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/generate/cascade.h"
#include "pg/store/access.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"

#define BATCH_ROWS 128

typedef struct Loader {
    const Model *model;
    int *columns; /* the model's, by attribute */
    Relation table;
    ResultRelInfo *result;
    BulkInsertState bulk;
    TupleTableSlot *batch[BATCH_ROWS];
    int count;
} Loader;

/* NULL unless the model makes every column of the table as it stands. */
static int *match_columns(Relation table, Oid relation, const Model *model)
{
    const Schema *schema = &model->schema;
    const ColumnType *types = decoder_open(model, relation)->row->types;
    int *columns = palloc(RelationGetNumberOfAttributes(table) * sizeof *columns);
    for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);
        AttrNumber served = get_attnum(relation, NameStr(attribute->attname));
        const Column *column =
            served > 0 ? find_schema_column(schema, name_in_model(relation, served)) : NULL;
        if (!column)
            return NULL;
        columns[i] = (int)(column - schema->columns);
        if (types[columns[i]].oid != attribute->atttypid ||
            types[columns[i]].typmod != attribute->atttypmod)
            return NULL;
    }
    return columns;
}

bool can_bulk_load(const TableSet *set)
{
    bool can = !set->scale.is_null;
    ListCell *target, *relation;
    forboth(target, set->targets, relation, set->models) {
        const Model *model = load_model(lfirst_oid(relation));
        Relation table = table_open(lfirst_oid(target), RowExclusiveLock);
        can = can && model->links && model_is_private(model) && !table->rd_rel->relhasindex &&
              !table->trigdesc && match_columns(table, lfirst_oid(relation), model);
        table_close(table, NoLock);
    }
    return can;
}

static Loader *open_loader(Oid target, Oid relation, EState *executor)
{
    Loader *loader = palloc0(sizeof *loader);
    loader->model = load_model(relation);
    loader->table = table_open(target, RowExclusiveLock);
    loader->columns = match_columns(loader->table, relation, loader->model);
    Bitmapset *read = NULL;
    for (int i = 0; i < RelationGetNumberOfAttributes(loader->table); i++)
        read = bms_add_member(
            read, get_attnum(relation,
                             NameStr(TupleDescAttr(RelationGetDescr(loader->table), i)->attname)));
    require_select_privilege(relation, read);

    loader->result = makeNode(ResultRelInfo);
    InitResultRelInfo(loader->result, loader->table, 0, NULL, 0);
    loader->bulk = GetBulkInsertState();
    for (int i = 0; i < BATCH_ROWS; i++)
        loader->batch[i] = table_slot_create(loader->table, &executor->es_tupleTable);
    return loader;
}

static void write_batch(Loader *loader, EState *executor)
{
    MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(executor));
    table_multi_insert(loader->table, loader->batch, loader->count, GetCurrentCommandId(true),
                       TABLE_INSERT_SKIP_FSM, loader->bulk);
    MemoryContextSwitchTo(caller);
    loader->count = 0;
}

static void add_row(Loader *loader, const FamilyRow *row, EState *executor)
{
    TupleTableSlot *slot = ExecClearTuple(loader->batch[loader->count++]);
    for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++) {
        slot->tts_values[i] = row->values[loader->columns[i]];
        slot->tts_isnull[i] = row->nulls[loader->columns[i]];
    }
    ExecStoreVirtualTuple(slot);
    const TupleConstr *constraints = RelationGetDescr(loader->table)->constr;
    if (constraints && constraints->has_generated_stored)
        ExecComputeStoredGenerated(loader->result, executor, slot, CMD_INSERT);
    if (constraints)
        ExecConstraints(loader->result, slot, executor);
    ExecMaterializeSlot(slot);
    if (loader->count == BATCH_ROWS)
        write_batch(loader, executor);
    ResetPerTupleExprContext(executor);
}

/* Fills those of the tables that lie under one without an owner. */
static void load_families(const List *loaders, const Model *root, const TableSet *set,
                          EState *executor)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth cascade", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Cascade *cascade = cascade_open_families(root, linitial_oid(set->models), set->seed,
                                             DatumGetFloat8(set->scale.value));
    while (cascade_next_family(cascade)) {
        ListCell *cell, *row;
        foreach(cell, loaders) {
            Loader *loader = lfirst(cell);
            foreach(row, cascade_family_rows(cascade, loader->model->position))
                add_row(loader, lfirst(row), executor);
        }
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

void bulk_load(const TableSet *set)
{
    EState *executor = CreateExecutorState();
    MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
    List *loaders = NIL;
    ListCell *target, *relation, *cell;
    forboth(target, set->targets, relation, set->models) {
        loaders = lappend(loaders, open_loader(lfirst_oid(target), lfirst_oid(relation), executor));
    }
    const Model *model = load_model(linitial_oid(set->models));
    for (int i = 0; i < model->table_count; i++)
        if (!owner_link(model->tables[i]->links))
            load_families(loaders, model->tables[i], set, executor);
    foreach(cell, loaders) {
        Loader *loader = lfirst(cell);
        write_batch(loader, executor);
        FreeBulkInsertState(loader->bulk);
        table_finish_bulk_insert(loader->table, TABLE_INSERT_SKIP_FSM);
        table_close(loader->table, NoLock);
    }
    MemoryContextSwitchTo(caller);
    ExecResetTupleTable(executor->es_tupleTable, false);
    FreeExecutorState(executor);
    CommandCounterIncrement();
}
