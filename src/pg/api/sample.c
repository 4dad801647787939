/* Both forms of dpsynth_sample, and the foreign-data wrapper that serves models as relations. */
#include "pg/api/sample.h"

#include "access/reloptions.h"
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

#include "pg/scan/foreign_scan.h"
#include "pg/scan/sample.h"

typedef struct SampleCall {
    RowStream stream;
    TupleTableSlot *slot;
} SampleCall;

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
        open_sample(fcinfo, description, needed_attributes(list_make1_int(0), description), NULL);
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
    if (!IsA(count, Const) || ((Const *)count)->constisnull ||
        ((Const *)count)->consttype != INT8OID)
        PG_RETURN_POINTER(NULL);
    request->rows = (double)DatumGetInt64(((Const *)count)->constvalue);
    PG_RETURN_POINTER(request);
}

PG_FUNCTION_INFO_V1(dpsynth_relation_handler);
Datum dpsynth_relation_handler(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(model_scan_routine());
}

PG_FUNCTION_INFO_V1(dpsynth_relation_validator);
Datum dpsynth_relation_validator(PG_FUNCTION_ARGS)
{
    validate_relation_options(untransformRelOptions(PG_GETARG_DATUM(0)), PG_GETARG_OID(1));
    PG_RETURN_VOID();
}
