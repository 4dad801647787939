#include "pg/scan/sample.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/scan/replicas.h"
#include "pg/store/access.h"
#include "pg/store/store.h"
#include "pg/util/arguments.h"

static uint64 random_seed(void)
{
    uint64 seed;
    strong_random(&seed, sizeof seed);
    return seed;
}

Oid find_sampled_model(FunctionCallInfo fcinfo)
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

static const Model *load_sampled_model(Oid relation, SampledModel *last)
{
    if (!last)
        return model_to_serve(relation, load_model_for_call(relation));
    if (last->relation != relation) {
        MemoryContextReset(last->memory);
        MemoryContext previous = MemoryContextSwitchTo(last->memory);
        last->model = model_to_serve(relation, load_model_for_call(relation));
        last->relation = relation;
        MemoryContextSwitchTo(previous);
    }
    return last->model;
}

RowStream open_sample(FunctionCallInfo fcinfo, TupleDesc description, const Bitmapset *needed,
                      SampledModel *last)
{
    Oid relation = find_sampled_model(fcinfo);
    require_select_privilege(relation, NULL);
    require_argument(fcinfo, COUNT_ARGUMENT, "n");
    require_argument(fcinfo, FIRST_ROW_ARGUMENT, "first_row");
    RowRange range = {
        .seed =
            PG_ARGISNULL(SEED_ARGUMENT) ? random_seed() : (uint64)PG_GETARG_INT64(SEED_ARGUMENT),
        .first = PG_GETARG_INT64(FIRST_ROW_ARGUMENT),
    };
    Jsonb *given = PG_ARGISNULL(GIVEN_ARGUMENT) ? NULL : PG_GETARG_JSONB_P_COPY(GIVEN_ARGUMENT);
    const Model *model = load_sampled_model(relation, last);
    if (get_fn_expr_argtype(fcinfo->flinfo, COUNT_ARGUMENT) == FLOAT8OID) {
        check_scale(PG_GETARG_FLOAT8(COUNT_ARGUMENT));
        range = scale_row_range(range, model, PG_GETARG_FLOAT8(COUNT_ARGUMENT));
    } else {
        range.count = PG_GETARG_INT64(COUNT_ARGUMENT);
        check_row_range(range);
    }
    return whole_stream(
        open_relation_maker(relation, model, description, needed, range.seed, given, true), range);
}
