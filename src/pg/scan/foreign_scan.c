#include "pg/scan/foreign_scan.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"

#include "pg/scan/replicas.h"
#include "pg/scan/stream.h"
#include "pg/store/access.h"
#include "pg/store/cache.h"

/* The processes of a parallel scan take rows in chunks of this many. */
#define CHUNK_ROWS 4096
/* For choosing the number of workers, which PostgreSQL does from a count of pages. */
#define ROWS_PER_PAGE 100

typedef struct RelationScan {
    RowRange range;
    RowStream stream;
    pg_atomic_uint64 *rows_taken; /* shared in a parallel scan, else NULL */
} RelationScan;

/* A plan outlives its snapshot, so it is made for the latest model. */
static void estimate_size(PlannerInfo *root, RelOptInfo *scanned, Oid relation)
{
    const Model *model = load_model(relation);
    /* Any role can have a plan printed before the executor checks its rights. */
    require_access_to_real_values(relation, model);
    scanned->tuples = (double)relation_row_range(relation, model).count;
    set_baserel_size_estimates(root, scanned);
}

/* Built by hand, because the arguments of create_foreignscan_path differ in every release. */
static Path *make_path(PlannerInfo *root, RelOptInfo *scanned, int workers)
{
    Path *path = &makeNode(ForeignPath)->path;
    path->pathtype = T_ForeignScan;
    path->parent = scanned;
    path->pathtarget = scanned->reltarget;
    path->param_info = get_baserel_parampathinfo(root, scanned, scanned->lateral_relids);
    path->parallel_aware = workers > 0;
    path->parallel_safe = scanned->consider_parallel;
    path->parallel_workers = workers;

    double processes = workers > 0 ? workers + parallel_leader_participation : 1;
    Cost row_cost = row_making_cost(scanned) + scanned->baserestrictcost.per_tuple;
    path->rows = clamp_row_est(scanned->rows / processes);
    path->startup_cost = scanned->baserestrictcost.startup;
    path->total_cost = path->startup_cost + row_cost * scanned->tuples / processes;
    return path;
}

static void add_paths(PlannerInfo *root, RelOptInfo *scanned, Oid relation)
{
    add_path(scanned, make_path(root, scanned, 0));
    if (!scanned->consider_parallel || !bms_is_empty(scanned->lateral_relids))
        return;
    int workers = compute_parallel_worker(scanned, scanned->tuples / ROWS_PER_PAGE, -1,
                                          max_parallel_workers_per_gather);
    if (workers > 0)
        add_partial_path(scanned, make_path(root, scanned, workers));
}

static ForeignScan *make_plan(PlannerInfo *root, RelOptInfo *scanned, Oid relation,
                              ForeignPath *path, List *targets, List *clauses, Plan *outer)
{
    return make_foreignscan(targets, extract_actual_clauses(clauses, false), scanned->relid, NIL,
                            attributes_in_use(scanned), NIL, NIL, outer);
}

/* The rows of a model with links can only be made in order. */
static bool is_parallel_safe(PlannerInfo *root, RelOptInfo *scanned, RangeTblEntry *entry)
{
    return !load_model(entry->relid)->links;
}

static void restart_scan(ForeignScanState *node)
{
    RelationScan *scan = node->fdw_state;
    scan->stream = whole_stream(scan->stream.maker, scan->range);
    if (scan->rows_taken)
        scan->stream.end = scan->stream.next;
}

/* Runs for a bare EXPLAIN too, since the row count of a model that is not private is secret. */
static void begin_scan(ForeignScanState *node, int flags)
{
    Oid relation = RelationGetRelid(node->ss.ss_currentRelation);
    TupleDesc description = RelationGetDescr(node->ss.ss_currentRelation);
    const Model *model = model_to_serve(relation, load_model_for_query(relation));
    List *numbers = castNode(ForeignScan, node->ss.ps.plan)->fdw_private;

    RelationScan *scan = node->fdw_state = palloc0(sizeof *scan);
    scan->range = relation_row_range(relation, model);
    scan->stream.maker =
        open_relation_maker(relation, model, description, needed_attributes(numbers, description),
                            scan->range.seed, NULL, false);
    /* The plan then runs in this process alone, as it does under a cursor. */
    if (!row_maker_allows_parallel(scan->stream.maker))
        node->ss.ps.state->es_plannedstmt->parallelModeNeeded = false;
    prepare_slot(node->ss.ss_ScanTupleSlot);
    restart_scan(node);
}

static void take_chunk(RelationScan *scan)
{
    uint64 taken = pg_atomic_fetch_add_u64(scan->rows_taken, CHUNK_ROWS);
    if (taken >= (uint64)scan->range.count)
        return;
    scan->stream.next = scan->range.first + (int64)taken;
    scan->stream.end = scan->stream.next + Min(CHUNK_ROWS, scan->range.count - (int64)taken);
}

static TupleTableSlot *iterate_scan(ForeignScanState *node)
{
    RelationScan *scan = node->fdw_state;
    if (scan->rows_taken && scan->stream.next == scan->stream.end)
        take_chunk(scan);
    return next_row(&scan->stream, node->ss.ss_ScanTupleSlot);
}

static void end_scan(ForeignScanState *node)
{
}

static Size shared_size(ForeignScanState *node, ParallelContext *context)
{
    return sizeof(pg_atomic_uint64);
}

static void join_parallel_scan(ForeignScanState *node, shm_toc *contents, void *shared)
{
    ((RelationScan *)node->fdw_state)->rows_taken = shared;
    restart_scan(node);
}

static void start_parallel_scan(ForeignScanState *node, ParallelContext *context, void *shared)
{
    pg_atomic_init_u64(shared, 0);
    join_parallel_scan(node, NULL, shared);
}

/* Any prefix of the rows is an even sample of the model. */
static int acquire_sample(Relation table, int log_level, HeapTuple *rows, int wanted_rows,
                          double *total_rows, double *dead_rows)
{
    Oid relation = RelationGetRelid(table);
    TupleDesc description = RelationGetDescr(table);
    const Model *model = load_model_for_query(relation);
    RowRange range = relation_row_range(relation, model);
    *total_rows = (double)range.count;
    *dead_rows = 0;
    range.count = range.scale > 0 ? wanted_rows : Min(range.count, wanted_rows);

    Bitmapset *needed = needed_attributes(list_make1_int(0), description);
    RowStream stream = whole_stream(
        open_relation_maker(relation, model, description, needed, range.seed, NULL, false), range);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
    prepare_slot(slot);
    int count = 0;
    while (count < range.count && !TTS_EMPTY(next_row(&stream, slot))) {
        CHECK_FOR_INTERRUPTS();
        rows[count++] = ExecCopySlotHeapTuple(slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    return count;
}

/* pg_stats would show the values of a model that is not private to anyone with SELECT. */
static bool can_analyze(Relation table, AcquireSampleRowsFunc *acquire, BlockNumber *pages)
{
    *acquire = acquire_sample;
    *pages = 1;
    return model_is_private(load_model_for_query(RelationGetRelid(table)));
}

FdwRoutine *model_scan_routine(void)
{
    FdwRoutine *routine = makeNode(FdwRoutine);
    routine->GetForeignRelSize = estimate_size;
    routine->GetForeignPaths = add_paths;
    routine->GetForeignPlan = make_plan;
    routine->BeginForeignScan = begin_scan;
    routine->IterateForeignScan = iterate_scan;
    routine->ReScanForeignScan = restart_scan;
    routine->EndForeignScan = end_scan;
    routine->IsForeignScanParallelSafe = is_parallel_safe;
    routine->EstimateDSMForeignScan = shared_size;
    routine->InitializeDSMForeignScan = start_parallel_scan;
    routine->ReInitializeDSMForeignScan = start_parallel_scan;
    routine->InitializeWorkerForeignScan = join_parallel_scan;
    routine->AnalyzeForeignTable = can_analyze;
    return routine;
}
