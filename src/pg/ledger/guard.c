/* The trigger on every private table. Privileges alone would let pg_write_all_data through. */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(dpsynth_refuse_outside_writes);
Datum dpsynth_refuse_outside_writes(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_TRIGGER(fcinfo))
        elog(ERROR, "not fired by the trigger manager");
    Relation store = ((TriggerData *)fcinfo->context)->tg_relation;
    if (!has_privs_of_role(GetUserId(), store->rd_rel->relowner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for table %s", RelationGetRelationName(store)),
                errhint("Only a superuser may edit the catalog of dpsynth."));
    PG_RETURN_POINTER(NULL);
}
