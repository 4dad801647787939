/* The SQL functions that set, share and show budgets. */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/tuplestore.h"

#include "pg/ledger/access.h"
#include "pg/ledger/account.h"
#include "pg/ledger/caps.h"
#include "pg/util/arguments.h"
#include "privacy/budget.h"

PG_FUNCTION_INFO_V1(dpsynth_set_budget);
Datum dpsynth_set_budget(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "source");
    require_argument(fcinfo, 1, "epsilon");
    double epsilon = PG_GETARG_FLOAT8(1);
    Argument delta = double_argument(PG_ARGISNULL(2) ? 0 : PG_GETARG_FLOAT8(2));
    delta.is_null = PG_ARGISNULL(2);
    if (!(epsilon >= 0))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("epsilon must be zero or more, not %g", epsilon),
                errhint("The default cap is 10; a cap of 0 stops all private training."));
    if (!(DatumGetFloat8(delta.value) >= 0 && DatumGetFloat8(delta.value) <= 1))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("delta must be between 0 and 1, not %g", DatumGetFloat8(delta.value)),
                errhint("The default cap is 1e-4."));

    set_cap(PG_GETARG_OID(0), epsilon, delta);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_grant_budget);
Datum dpsynth_grant_budget(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "source");
    require_argument(fcinfo, 1, "spender");
    grant_spending(PG_GETARG_OID(0), PG_GETARG_OID(1));
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dpsynth_revoke_budget);
Datum dpsynth_revoke_budget(PG_FUNCTION_ARGS)
{
    require_argument(fcinfo, 0, "source");
    require_argument(fcinfo, 1, "spender");
    revoke_spending(PG_GETARG_OID(0), PG_GETARG_OID(1));
    PG_RETURN_VOID();
}

static Datum show_current_user(FunctionCallInfo fcinfo, const char *sql)
{
    InitMaterializedSRF(fcinfo, 0);
    QueryResult result = read_latest(sql, ARGUMENTS(oid_argument(GetUserId())));
    for (uint64 row = 0; row < result.count; row++)
        tuplestore_puttuple(((ReturnSetInfo *)fcinfo->resultinfo)->setResult, result.rows[row]);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(dpsynth_visible_budgets);
Datum dpsynth_visible_budgets(PG_FUNCTION_ARGS)
{
    return show_current_user(fcinfo, "SELECT * FROM dpsynth.budgets_for($1)");
}

PG_FUNCTION_INFO_V1(dpsynth_visible_ledger);
Datum dpsynth_visible_ledger(PG_FUNCTION_ARGS)
{
    return show_current_user(fcinfo, "SELECT * FROM dpsynth.ledger_for($1)");
}

PG_FUNCTION_INFO_V1(dpsynth_visible_people);
Datum dpsynth_visible_people(PG_FUNCTION_ARGS)
{
    return show_current_user(fcinfo, "SELECT * FROM dpsynth.people_for($1)");
}

PG_FUNCTION_INFO_V1(dpsynth_retrainings);
Datum dpsynth_retrainings(PG_FUNCTION_ARGS)
{
    QueryResult result =
        read_latest("SELECT fitting, dpsynth.nth_run($4, fitting + 1, statement_timestamp()) "
                    "FROM dpsynth.retrainings_for($1, $2, $3) AS fitting",
                    ARGUMENTS(oid_argument(GetUserId()), oid_argument(PG_GETARG_OID(0)),
                              double_argument(PG_GETARG_FLOAT8(1)), {TEXTOID, PG_GETARG_DATUM(2)}));
    PG_RETURN_DATUM(heap_copy_tuple_as_datum(result.rows[0], BlessTupleDesc(result.description)));
}

PG_FUNCTION_INFO_V1(dpsynth_gaussian_mu);
Datum dpsynth_gaussian_mu(PG_FUNCTION_ARGS)
{
    PG_RETURN_FLOAT8(gaussian_budget(PG_GETARG_FLOAT8(0), PG_GETARG_FLOAT8(1)).mu);
}

PG_FUNCTION_INFO_V1(dpsynth_gaussian_epsilon);
Datum dpsynth_gaussian_epsilon(PG_FUNCTION_ARGS)
{
    PG_RETURN_FLOAT8(gaussian_epsilon(PG_GETARG_FLOAT8(0), PG_GETARG_FLOAT8(1)));
}

PG_FUNCTION_INFO_V1(dpsynth_may_read_source);
Datum dpsynth_may_read_source(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
        PG_RETURN_BOOL(false);
    Oid source = PG_GETARG_OID(0);
    Oid role = get_role_oid(NameStr(*PG_GETARG_NAME(2)), false);
    if (PG_ARGISNULL(1))
        PG_RETURN_BOOL(may_read_source(source, NIL, role) && may_select_all(source, role));

    Datum *names;
    int count;
    deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &names,
                      NULL, &count);
    List *columns = NIL;
    for (int i = 0; i < count; i++)
        columns = lappend(columns, NameStr(*DatumGetName(names[i])));
    PG_RETURN_BOOL(may_read_source(source, columns, role));
}

PG_FUNCTION_INFO_V1(dpsynth_require_source_reader);
Datum dpsynth_require_source_reader(PG_FUNCTION_ARGS)
{
    require_source_reader(PG_GETARG_OID(0));
    PG_RETURN_BOOL(true);
}
