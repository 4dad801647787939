/*
 * Every load reads the model's checksum from the catalog, and parsed models are kept by checksum.
 * So the cache needs no invalidation, and is right under any snapshot and after any rollback.
 */
#include "pg/store/cache.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/store/encoding.h"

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

/* What the catalog says that a relation serves, as of one snapshot. */
typedef struct Version {
    Oid relation;
    Snapshot snapshot;
    Argument checksum; /* NULL if the snapshot sees no row */
    bool is_in_schema;
} Version;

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
    for (int i = 0; i < model->table_count; i++)
        convert_model_encoding(model->tables[i]);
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

static QueryResult read_as_of(Snapshot snapshot, const char *sql, const Argument *arguments)
{
    PushActiveSnapshot(snapshot);
    QueryResult result = catalog_read(sql, arguments);
    PopActiveSnapshot();
    return result;
}

/* SQL: the row of the relation $1 whose weights end with the checksum $2. */
#define IS_THAT_VERSION "model = $1 AND substr(weights, length(weights) - length($2) + 1) = $2"

/* A snapshot that sees this transaction's change to a row can also see the row before another's. */
static Version find_version(Oid relation, Snapshot snapshot)
{
    Version version = {relation, RegisterSnapshot(snapshot), {BYTEAOID, .is_null = true}};
    QueryResult row =
        read_as_of(version.snapshot,
                   "SELECT substr(weights, length(weights) - $2::int + 1), length(weights) = $2"
                   " FROM dpsynth.model_store WHERE model = $1 ORDER BY created_at DESC",
                   ARGUMENTS(oid_argument(relation), bigint_argument(MODEL_CHECKSUM_BYTES)));
    if (row.count == 0) {
        UnregisterSnapshot(version.snapshot);
        return version;
    }
    version.checksum = (Argument){BYTEAOID, result_value(&row, 0, 0, NULL)};
    version.is_in_schema = DatumGetBool(result_value(&row, 0, 1, NULL));
    return version;
}

/* A parallel plan stores nothing, and can take no new snapshot. */
static Snapshot latest_snapshot(void)
{
    if (IsInParallelMode())
        return GetActiveSnapshot();
    CommandCounterIncrement();
    return GetTransactionSnapshot();
}

static Version latest_version(Oid relation)
{
    Version version = find_version(relation, latest_snapshot());
    if (version.checksum.is_null)
        report_missing_weights(relation);
    return version;
}

/* Relations are found by name as of now, so a snapshot may be older than the relation it reads. */
static Version active_version(Oid relation)
{
    Version version = find_version(relation, GetActiveSnapshot());
    return version.checksum.is_null ? latest_version(relation) : version;
}

static Datum read_value(const Version *version, const char *sql)
{
    QueryResult row = read_as_of(version->snapshot, sql,
                                 ARGUMENTS(oid_argument(version->relation), version->checksum));
    if (row.count == 0)
        report_missing_weights(version->relation);
    return result_value(&row, 0, 0, NULL);
}

static bytea *read_weights(const Version *version)
{
    return DatumGetByteaPP(read_value(
        version, version->is_in_schema
                     ? "SELECT weights FROM dpsynth.schema_store WHERE id IN"
                       " (SELECT schema_id FROM dpsynth.model_store WHERE " IS_THAT_VERSION ")"
                       " AND substr(weights, length(weights) - length($2) + 1) = $2"
                     : "SELECT weights FROM dpsynth.model_store WHERE " IS_THAT_VERSION));
}

static CachedModel *find_by_checksum(Argument checksum)
{
    dlist_iter cursor;
    dlist_foreach(cursor, &cache)
    {
        CachedModel *entry = dlist_container(CachedModel, link, cursor.cur);
        if (memcmp(entry->model->checksum, VARDATA_ANY(DatumGetPointer(checksum.value)),
                   MODEL_CHECKSUM_BYTES) == 0)
            return entry;
    }
    return NULL;
}

static CachedModel *read_into_cache(const Version *version)
{
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth weights", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    CachedModel *entry = add_to_cache(version->relation, read_weights(version));
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return entry;
}

static const Model *load(Version version)
{
    CachedModel *entry = find_by_checksum(version.checksum);
    if (!entry)
        entry = read_into_cache(&version);
    use_until_context_is_reset(entry);
    evict_idle_models();

    const Model *model = entry->model;
    if (version.is_in_schema)
        model = model_table(
            model,
            DatumGetInt32(read_value(
                &version, "SELECT position FROM dpsynth.model_store WHERE " IS_THAT_VERSION)));
    UnregisterSnapshot(version.snapshot);
    return model;
}

const Model *load_model(Oid relation)
{
    return load(latest_version(relation));
}

const Model *load_model_for_query(Oid relation)
{
    return load(active_version(relation));
}

const Model *load_model_for_call(Oid relation)
{
    if (IsInParallelMode())
        return load_model_for_query(relation);
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
    const Model *model = load_model_for_query(relation);
    PopActiveSnapshot();
    return model;
}

bytea *load_weights(Oid relation)
{
    Version version = latest_version(relation);
    bytea *weights = read_weights(&version);
    UnregisterSnapshot(version.snapshot);
    return weights;
}

QueryResult find_model_origin(Oid relation, const Model *model)
{
    const char *sql = "SELECT coalesce(source::oid, 0), columns FROM dpsynth.model_store"
                      " WHERE " IS_THAT_VERSION;
    const Argument *arguments =
        ARGUMENTS(oid_argument(relation), bytes_argument(model->checksum, MODEL_CHECKSUM_BYTES));
    QueryResult result = catalog_read(sql, arguments);
    return result.count > 0 ? result : read_as_of(latest_snapshot(), sql, arguments);
}
