/* Both forms of dpsynth_sample. In FROM, sample_scan.c usually runs instead of the function. */
#include "pg/scan/sample.h"

#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/store/access.h"
#include "pg/store/store.h"
#include "pg/util/arguments.h"

enum {
    MODEL_ARGUMENT,
    COUNT_ARGUMENT,
    SEED_ARGUMENT,
    GIVEN_ARGUMENT,
    FIRST_ROW_ARGUMENT
};

typedef struct SampleCall {
    RowStream stream;
    TupleTableSlot *slot;
} SampleCall;

static uint64 random_seed(void)
{
    uint64 seed;
    strong_random(&seed, sizeof seed);
    return seed;
}

static Oid find_sampled_model(FunctionCallInfo fcinfo)
{
    Oid type = get_fn_expr_argtype(fcinfo->flinfo, MODEL_ARGUMENT);
    if (type == TEXTOID) {
        require_argument(fcinfo, MODEL_ARGUMENT, "model");
        return find_model(text_to_cstring(PG_GETARG_TEXT_PP(MODEL_ARGUMENT)));
    }
    Oid relation = get_typ_typrelid(type);
    if (!OidIsValid(relation))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("type %s is not the row type of a model", format_type_be(type)),
                errhint("Name the model as NULL::my_model, or as text with a column list."));
    LockRelationOid(relation, AccessShareLock);
    require_model_relation(relation);
    return relation;
}

RowStream open_sample(FunctionCallInfo fcinfo, TupleDesc description, const Bitmapset *needed)
{
    Oid relation = find_sampled_model(fcinfo);
    require_select_privilege(relation, NULL);
    require_argument(fcinfo, COUNT_ARGUMENT, "n");
    require_argument(fcinfo, FIRST_ROW_ARGUMENT, "first_row");
    RowRange range = {
        .seed =
            PG_ARGISNULL(SEED_ARGUMENT) ? random_seed() : (uint64)PG_GETARG_INT64(SEED_ARGUMENT),
        .first = PG_GETARG_INT64(FIRST_ROW_ARGUMENT),
        .count = PG_GETARG_INT64(COUNT_ARGUMENT),
    };
    check_row_range(range);
    Jsonb *given = PG_ARGISNULL(GIVEN_ARGUMENT) ? NULL : PG_GETARG_JSONB_P_COPY(GIVEN_ARGUMENT);
    return whole_stream(open_relation_maker(relation, load_model(relation), description, needed,
                                            range.seed, given, true),
                        range);
}

static SampleCall *start_call(FunctionCallInfo fcinfo)
{
    TupleDesc description;
    if (get_call_result_type(fcinfo, NULL, &description) != TYPEFUNC_COMPOSITE) {
        find_sampled_model(fcinfo);
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("dpsynth_sample needs a column list when the model is named as text"),
                errhint("Call it in FROM with AS t(name type, ...), or pass NULL::my_model."));
    }
    description = BlessTupleDesc(CreateTupleDescCopy(description));
    SampleCall *call = palloc(sizeof *call);
    call->stream =
        open_sample(fcinfo, description, needed_attributes(list_make1_int(0), description));
    call->slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
    prepare_slot(call->slot);
    return call;
}

PG_FUNCTION_INFO_V1(dpsynth_sample);
Datum dpsynth_sample(PG_FUNCTION_ARGS)
{
    if (SRF_IS_FIRSTCALL()) {
        FuncCallContext *first = SRF_FIRSTCALL_INIT();
        MemoryContext previous = MemoryContextSwitchTo(first->multi_call_memory_ctx);
        first->user_fctx = start_call(fcinfo);
        MemoryContextSwitchTo(previous);
    }
    FuncCallContext *context = SRF_PERCALL_SETUP();
    SampleCall *call = context->user_fctx;
    if (TTS_EMPTY(next_row(&call->stream, call->slot)))
        SRF_RETURN_DONE(context);
    SRF_RETURN_NEXT(context, ExecFetchSlotHeapTupleDatum(call->slot));
}

PG_FUNCTION_INFO_V1(dpsynth_sample_support);
Datum dpsynth_sample_support(PG_FUNCTION_ARGS)
{
    SupportRequestRows *request = (SupportRequestRows *)PG_GETARG_POINTER(0);
    if (!IsA(request, SupportRequestRows) || !request->root || !IsA(request->node, FuncExpr))
        PG_RETURN_POINTER(NULL);
    List *arguments = ((FuncExpr *)request->node)->args;
    Node *count = estimate_expression_value(request->root, list_nth(arguments, COUNT_ARGUMENT));
    if (!IsA(count, Const) || ((Const *)count)->constisnull)
        PG_RETURN_POINTER(NULL);
    request->rows = (double)DatumGetInt64(((Const *)count)->constvalue);
    PG_RETURN_POINTER(request);
}
