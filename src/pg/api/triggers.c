/* The triggers that are written in C. */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "pg/ledger/lineage.h"
#include "pg/ledger/publication.h"

PG_FUNCTION_INFO_V1(dpsynth_follow_ddl);
Datum dpsynth_follow_ddl(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        elog(ERROR, "not fired by the event trigger manager");
    follow_ddl(((EventTriggerData *)fcinfo->context)->parsetree);
    PG_RETURN_VOID();
}

/* On every private table. Privileges alone would let pg_write_all_data through. */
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

PG_FUNCTION_INFO_V1(dpsynth_refuse_if_published);
Datum dpsynth_refuse_if_published(PG_FUNCTION_ARGS)
{
    require_unpublished_catalog();
    PG_RETURN_POINTER(NULL);
}

PG_FUNCTION_INFO_V1(dpsynth_follow_publication);
Datum dpsynth_follow_publication(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        elog(ERROR, "not fired by the event trigger manager");
    if (!IsBinaryUpgrade)
        follow_publication(((EventTriggerData *)fcinfo->context)->parsetree);
    PG_RETURN_VOID();
}
