#include "pg/scan/replicas.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "model/links.h"
#include "model/replica.h"
#include "pg/generate/rows.h"
#include "pg/util/query.h"

typedef struct ReplicaRun {
    int number;
    MemoryContext memory;
    List *relations;
} ReplicaRun;

/* Not a setting, which SQL could change or keep. */
static ReplicaRun *current_run;

const Model *model_to_serve(Oid relation, const Model *model)
{
    if (!current_run)
        return model;
    MemoryContext caller = MemoryContextSwitchTo(current_run->memory);
    current_run->relations = list_append_unique_oid(current_run->relations, relation);
    MemoryContextSwitchTo(caller);
    if (current_run->number == NO_REPLICA || !has_replicas(model))
        return model;
    Model *replica = make_replica(model, current_run->number);
    for (int i = 0; i < replica->table_count; i++) {
        const Links *links = replica->tables[i]->links;
        if (!links || !(links->is_public || owner_link(links)))
            replica->tables[i]->row_count = rows_that_fit(replica->tables[i], relation);
    }
    return replica;
}

static void name_replica(void *unused)
{
    if (current_run && current_run->number != NO_REPLICA)
        errcontext("replica %d of the models", current_run->number);
}

List *run_on_replica(int number, void (*body)(void *), void *argument)
{
    if (current_run)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("dpsynth_estimate cannot be called by a query that it runs"));
    ReplicaRun run = {number, CurrentMemoryContext};
    ResourceOwner owner = CurrentResourceOwner;
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(run.memory);
    PG_TRY();
    {
        current_run = &run;
        XactReadOnly = true; /* until the subtransaction ends */
        /* A worker would serve the model itself. */
        pin_setting("max_parallel_workers", "0");
        ErrorContextCallback naming = {error_context_stack, name_replica};
        error_context_stack = &naming; /* PG_END_TRY takes it off */
        body(argument);
    }
    PG_CATCH();
    {
        current_run = NULL;
        MemoryContextSwitchTo(run.memory);
        ErrorData *error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
        MemoryContextSwitchTo(run.memory);
        CurrentResourceOwner = owner;
        ReThrowError(error);
    }
    PG_END_TRY();
    current_run = NULL;
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(run.memory);
    CurrentResourceOwner = owner;
    return run.relations;
}
