#include "pg/scan/sample_scan.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "pg/scan/sample.h"

#define NODE_NAME "dpsynth_sample"

typedef struct StreamingScan {
    CustomScanState node;
    SetExprState *call;
    Bitmapset *parameters; /* that the arguments use */
    List *numbers;         /* for each attribute of the scan, its number in `row`, or 0 for all */
    TupleTableSlot *row;   /* of the function's result type */
    MemoryContext memory;  /* of the streams */
    RowStream start, rest; /* they have no maker until a row is asked for */
    SampledModel model;
} StreamingScan;

static PGFunction sample_function;
static set_rel_pathlist_hook_type next_hook;

static TupleDesc describe_result(const FuncExpr *call, const RangeTblFunction *from_item)
{
    if (call->funcresulttype != RECORDOID)
        return lookup_rowtype_tupdesc_copy(call->funcresulttype, -1);
    return BlessTupleDesc(BuildDescFromLists(from_item->funccolnames, from_item->funccoltypes,
                                             from_item->funccoltypmods,
                                             from_item->funccolcollations));
}

/* A stored view or plan can outlive an ALTER of the model's columns. */
static void check_still_fits(const Var *column, TupleDesc description)
{
    if (column->varattno > description->natts ||
        TupleDescAttr(description, column->varattno - 1)->atttypid != column->vartype)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("column %d of the model has been dropped or changed", column->varattno),
                errhint("Create the view or prepare the statement again."));
}

static void begin_scan(CustomScanState *node, EState *executor, int flags)
{
    StreamingScan *scan = (StreamingScan *)node;
    CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
    FuncExpr *call = linitial_node(FuncExpr, plan->custom_exprs);
    /* This also checks the right to execute the function. */
    scan->call = ExecInitFunctionResultSet((Expr *)call, node->ss.ps.ps_ExprContext, &node->ss.ps);
    scan->parameters =
        contain_subplans((Node *)call) ? plan->scan.plan.allParam : pull_paramids((Expr *)call);

    TupleDesc description = describe_result(call, linitial(plan->custom_private));
    ListCell *cell;
    foreach(cell, plan->custom_scan_tlist) {
        Var *column = castNode(Var, lfirst_node(TargetEntry, cell)->expr);
        if (column->varattno > 0)
            check_still_fits(column, description);
        scan->numbers = lappend_int(scan->numbers, column->varattno);
    }
    scan->row = ExecInitExtraTupleSlot(executor, description, &TTSOpsVirtual);
    prepare_slot(scan->row);
    scan->memory = AllocSetContextCreate(CurrentMemoryContext, NODE_NAME, ALLOCSET_DEFAULT_SIZES);
    scan->model.memory =
        AllocSetContextCreate(CurrentMemoryContext, NODE_NAME, ALLOCSET_SMALL_SIZES);
}

static void open_stream(StreamingScan *scan)
{
    MemoryContextReset(scan->memory);
    MemoryContext previous = MemoryContextSwitchTo(scan->memory);
    ListCell *cell;
    foreach(cell, scan->call->args) {
        NullableDatum *argument = &scan->call->fcinfo->args[foreach_current_index(cell)];
        argument->value =
            ExecEvalExpr(lfirst(cell), scan->node.ss.ps.ps_ExprContext, &argument->isnull);
    }
    TupleDesc description = scan->row->tts_tupleDescriptor;
    scan->start = scan->rest =
        open_sample(scan->call->fcinfo, description, needed_attributes(scan->numbers, description),
                    &scan->model);
    MemoryContextSwitchTo(previous);
}

static bool fill_scan_slot(StreamingScan *scan, TupleTableSlot *slot)
{
    ExecClearTuple(slot);
    if (TTS_EMPTY(next_row(&scan->rest, scan->row)))
        return false;
    ListCell *cell;
    foreach(cell, scan->numbers) {
        int i = foreach_current_index(cell), number = lfirst_int(cell);
        slot->tts_values[i] =
            number ? scan->row->tts_values[number - 1] : ExecFetchSlotHeapTupleDatum(scan->row);
        slot->tts_isnull[i] = number && scan->row->tts_isnull[number - 1];
    }
    ExecStoreVirtualTuple(slot);
    return true;
}

/* Not ExecScan, which takes a node without a table for a join when it rechecks an updated row. */
static TupleTableSlot *run_scan(CustomScanState *node)
{
    StreamingScan *scan = (StreamingScan *)node;
    PlanState *state = &node->ss.ps;
    ExprContext *context = state->ps_ExprContext;
    if (!scan->start.maker)
        open_stream(scan);
    context->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        ResetExprContext(context);
        MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
        bool found = fill_scan_slot(scan, context->ecxt_scantuple);
        MemoryContextSwitchTo(previous);
        if (!found)
            return NULL;
        if (ExecQual(state->qual, context))
            return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : context->ecxt_scantuple;
        InstrCountFiltered1(node, 1);
    }
}

/* Like a Function Scan, it repeats its rows unless an argument has changed. */
static void restart_scan(CustomScanState *node)
{
    StreamingScan *scan = (StreamingScan *)node;
    if (bms_overlap(node->ss.ps.chgParam, scan->parameters))
        scan->start.maker = NULL;
    scan->rest = scan->start;
}

static void end_scan(CustomScanState *node)
{
}

static Node *create_state(CustomScan *plan)
{
    static const CustomExecMethods METHODS = {NODE_NAME, begin_scan, run_scan, end_scan,
                                              restart_scan};
    StreamingScan *scan = (StreamingScan *)newNode(sizeof *scan, T_CustomScanState);
    scan->node.methods = &METHODS;
    return (Node *)scan;
}

static const CustomScanMethods SCAN_METHODS = {NODE_NAME, create_state};

static Plan *make_plan(PlannerInfo *root, RelOptInfo *scanned, CustomPath *path, List *targets,
                       List *clauses, List *children)
{
    RangeTblFunction *from_item = linitial(path->custom_private);
    CustomScan *plan = makeNode(CustomScan);
    plan->methods = &SCAN_METHODS;
    plan->scan.plan.targetlist = targets;
    plan->scan.plan.qual = extract_actual_clauses(clauses, false);
    plan->custom_exprs = list_make1(from_item->funcexpr);
    plan->custom_private = path->custom_private;

    List *expressions = list_concat_copy(scanned->reltarget->exprs, plan->scan.plan.qual);
    ListCell *cell;
    foreach(cell, pull_var_clause((Node *)expressions, PVC_RECURSE_PLACEHOLDERS))
        if ((Index)lfirst_node(Var, cell)->varno == scanned->relid)
            plan->custom_scan_tlist =
                add_to_flat_tlist(plan->custom_scan_tlist, list_make1(lfirst(cell)));
    return &plan->scan.plan;
}

static bool is_sample_call(const RangeTblEntry *entry)
{
    if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
        list_length(entry->functions) != 1)
        return false;
    FuncExpr *call = (FuncExpr *)linitial_node(RangeTblFunction, entry->functions)->funcexpr;
    if (!IsA(call, FuncExpr) || !OidIsValid(get_func_support(call->funcid)))
        return false;
    FmgrInfo function;
    fmgr_info(call->funcid, &function);
    return function.fn_addr == sample_function &&
           (call->funcresulttype == RECORDOID || get_typ_typrelid(call->funcresulttype));
}

static void replace_function_scan(PlannerInfo *root, RelOptInfo *scanned, Index index,
                                  RangeTblEntry *entry)
{
    static const CustomPathMethods METHODS = {NODE_NAME, make_plan};
    if (next_hook)
        next_hook(root, scanned, index, entry);
    /* Rechecking a locked row needs the executor's own scan. */
    if (root->rowMarks || IS_DUMMY_REL(scanned) || !is_sample_call(entry))
        return;

    CustomPath *path = makeNode(CustomPath);
    path->path = *(Path *)linitial(scanned->pathlist);
    path->path.type = T_CustomPath;
    path->path.pathtype = T_CustomScan;
    path->path.total_cost =
        path->path.startup_cost +
        scanned->tuples * (row_making_cost(scanned) + scanned->baserestrictcost.per_tuple);
    path->methods = &METHODS;
    path->custom_private = entry->functions;
    scanned->pathlist = list_make1(path);
}

void install_sample_scan(PGFunction sample)
{
    sample_function = sample;
    RegisterCustomScanMethods(&SCAN_METHODS);
    next_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = replace_function_scan;
}
