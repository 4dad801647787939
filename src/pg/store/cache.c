/*
 * Every load reads the model's checksum from the catalog, and parsed models are kept by checksum.
 * So the cache needs no invalidation, and is right under any snapshot and after any rollback.
 */
#include "pg/store/cache.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/transforms/columns.h"

/* Beside the models in use, and the latest one whatever its size. */
#define MAX_IDLE_BYTES ((Size)64 << 20)

typedef struct CachedModel {
    dlist_node link;
    MemoryContext memory; /* holds this struct too */
    Size bytes;
    Oid relation;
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

Model *parse_model(const bytea *weights)
{
    Model *model = model_read((const uint8_t *)VARDATA_ANY(weights), VARSIZE_ANY_EXHDR(weights));
    convert_model_encoding(model);
    return model;
}

static CachedModel *add_to_cache(Oid relation, bytea *weights)
{
    /* Under the caller's context at first, so that a damaged model leaks nothing. */
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth model", ALLOCSET_DEFAULT_SIZES);
    MemoryContext previous = MemoryContextSwitchTo(memory);
    CachedModel *entry = palloc(sizeof *entry);
    *entry = (CachedModel){.memory = memory, .relation = relation, .model = parse_model(weights)};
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

/* SQL: the stored weights are those of the model passed as checksum_argument $2. */
#define IS_SAME_MODEL "substr(weights, length(weights) - length($2) + 1) = $2"

static Argument checksum_argument(const Model *model)
{
    if (!model)
        return (Argument){BYTEAOID, .is_null = true};
    text *checksum = cstring_to_text_with_len((const char *)model->checksum, MODEL_CHECKSUM_BYTES);
    return (Argument){BYTEAOID, PointerGetDatum(checksum)};
}

/* The weights, or NULL if they are those of `known`, which may be NULL. */
static bytea *fetch_weights(CatalogReader read, Oid relation, const Model *known)
{
    QueryResult result = read("SELECT CASE WHEN " IS_SAME_MODEL " THEN NULL ELSE weights END"
                              " FROM dpsynth.model_store WHERE model = $1"
                              " ORDER BY created_at DESC",
                              ARGUMENTS(oid_argument(relation), checksum_argument(known)));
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
    bytea *weights = fetch_weights(read, relation, entry ? entry->model : NULL);
    MemoryContextSwitchTo(caller);
    if (!entry || weights) {
        entry = add_to_cache(relation, weights);
        use_until_context_is_reset(entry);
        evict_idle_models();
    }
    MemoryContextDelete(scratch);
    return entry->model;
}

/* A parallel plan stores nothing, and can take no new snapshot. */
static QueryResult read_latest(const char *sql, const Argument *arguments)
{
    return IsInParallelMode() ? catalog_read(sql, arguments) : catalog_query(sql, arguments);
}

/* Relations are found by name as of now, so a snapshot may be older than the relation it reads. */
static QueryResult read_as_of_query(const char *sql, const Argument *arguments)
{
    QueryResult result = catalog_read(sql, arguments);
    return result.count > 0 ? result : read_latest(sql, arguments);
}

/* It sees two versions of a row that another transaction changed before this one did. */
static QueryResult read_with_own_changes(const char *sql, const Argument *arguments)
{
    if (IsInParallelMode())
        return catalog_read(sql, arguments);
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
    QueryResult result = read_as_of_query(sql, arguments);
    PopActiveSnapshot();
    return result;
}

const Model *load_model(Oid relation)
{
    return load(read_latest, relation);
}

const Model *load_model_for_query(Oid relation)
{
    return load(read_as_of_query, relation);
}

const Model *load_model_for_call(Oid relation)
{
    return load(read_with_own_changes, relation);
}

bytea *load_weights(Oid relation)
{
    return fetch_weights(read_latest, relation, NULL);
}

QueryResult find_model_origin(Oid relation, const Model *model)
{
    return read_as_of_query("SELECT coalesce(source::oid, 0), columns FROM dpsynth.model_store"
                            " WHERE model = $1 AND " IS_SAME_MODEL,
                            ARGUMENTS(oid_argument(relation), checksum_argument(model)));
}
