/*
 * Every load reads the model's checksum from the catalog, and parsed models are kept by checksum.
 * So the cache needs no invalidation, and is right under any snapshot and after any rollback.
 */
#include "pg/serving/cache.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/catalog/query.h"
#include "pg/columns/columns.h"
#include "pg/serving/store.h"

/* Beside the models in use, and the latest one whatever its size. */
#define MAX_IDLE_BYTES ((Size)64 << 20)

typedef struct CachedModel {
    dlist_node link;
    MemoryContext memory; /* holds this struct too */
    Size bytes;
    Oid relation;
    bytea *checksum;
    const Model *model;
    int users;
} CachedModel;

/* The most recently used first. */
static dlist_head cache = DLIST_STATIC_INIT(cache);

typedef QueryResult (*CatalogReader)(const char *sql, const Argument *arguments);

static CachedModel *find_latest_of_relation(Oid relation)
{
    dlist_iter cursor;
    dlist_foreach(cursor, &cache)
    {
        CachedModel *entry = dlist_container(CachedModel, link, cursor.cur);
        if (entry->relation == relation)
            return entry;
    }
    return NULL;
}

static void evict_idle_models(void)
{
    Size idle_bytes = 0;
    dlist_mutable_iter cursor;
    dlist_foreach_modify(cursor, &cache)
    {
        CachedModel *entry = dlist_container(CachedModel, link, cursor.cur);
        if (entry->users > 0)
            continue;
        idle_bytes += entry->bytes;
        if (idle_bytes > MAX_IDLE_BYTES || entry != find_latest_of_relation(entry->relation)) {
            dlist_delete(&entry->link);
            MemoryContextDelete(entry->memory);
        }
    }
}

static CachedModel *add_to_cache(Oid relation, bytea *weights)
{
    /* Under the caller's context at first, so that a damaged model leaks nothing. */
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth model", ALLOCSET_DEFAULT_SIZES);
    MemoryContext previous = MemoryContextSwitchTo(memory);
    CachedModel *entry = palloc(sizeof *entry);
    size_t length = VARSIZE_ANY_EXHDR(weights);
    *entry = (CachedModel){.memory = memory, .relation = relation};
    Model *model = model_read((const uint8_t *)VARDATA_ANY(weights), length);
    convert_model_encoding(model);
    entry->model = model;
    entry->checksum = DatumGetByteaPSlice(PointerGetDatum(weights), length - MODEL_CHECKSUM_BYTES,
                                          MODEL_CHECKSUM_BYTES);
    entry->bytes = MemoryContextMemAllocated(memory, true);
    MemoryContextSwitchTo(previous);
    MemoryContextSetParent(memory, TopMemoryContext);
    dlist_push_head(&cache, &entry->link);
    return entry;
}

static void stop_using(void *entry)
{
    ((CachedModel *)entry)->users--;
}

static void use_until_context_is_reset(CachedModel *entry)
{
    MemoryContextCallback *callback = palloc(sizeof *callback);
    *callback = (MemoryContextCallback){.func = stop_using, .arg = entry};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
    entry->users++;
    dlist_move_head(&cache, &entry->link);
}

static void report_missing_weights(Oid relation)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("model \"%s\" has no weights", get_rel_name(relation)),
            IsolationUsesXactSnapshot()
                ? errdetail("It may also have been trained after this transaction began.")
                : 0,
            errhint("A dump of single tables or schemas leaves them out. Bring them over with "
                    "dpsynth_export and dpsynth_import(..., replace => true), or train the model "
                    "again with the option \"replace\"."));
}

/* The weights, or NULL if they end in `known_checksum`, which may be NULL. */
static bytea *fetch_weights(CatalogReader read, Oid relation, const bytea *known_checksum)
{
    QueryResult result =
        read("SELECT CASE WHEN substr(weights, length(weights) - length($2) + 1) = $2"
             " THEN NULL ELSE weights END FROM dpsynth.model_store WHERE model = $1",
             ARGUMENTS(oid_argument(relation),
                       {BYTEAOID, PointerGetDatum(known_checksum), !known_checksum}));
    if (result.count == 0)
        report_missing_weights(relation);
    return (bytea *)DatumGetPointer(result_value(&result, 0, 0, NULL));
}

static const Model *load(CatalogReader read, Oid relation)
{
    CachedModel *entry = find_latest_of_relation(relation);
    if (entry)
        use_until_context_is_reset(entry);

    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth weights", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    bytea *weights = fetch_weights(read, relation, entry ? entry->checksum : NULL);
    MemoryContextSwitchTo(caller);
    if (!entry || weights) {
        entry = add_to_cache(relation, weights);
        use_until_context_is_reset(entry);
        evict_idle_models();
    }
    MemoryContextDelete(scratch);
    return entry->model;
}

const Model *load_model(Oid relation)
{
    return load(IsInParallelMode() ? catalog_read : catalog_query, relation);
}

const Model *load_model_for_query(Oid relation)
{
    return load(catalog_read, relation);
}

bytea *load_weights(Oid relation)
{
    return fetch_weights(catalog_read, relation, NULL);
}
