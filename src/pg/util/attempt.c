#include "pg/util/attempt.h"

#include "access/xact.h"
#include "utils/resowner.h"

static bool blames_input(int sqlstate)
{
    int category = ERRCODE_TO_CATEGORY(sqlstate);
    return category == ERRCODE_DATA_EXCEPTION ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
           category == ERRCODE_FEATURE_NOT_SUPPORTED;
}

bool can_attempt(void)
{
    return CAN_ATTEMPT_IN_PARALLEL || !IsInParallelMode();
}

bool attempt(void (*body)(void *), void *argument)
{
    if (!can_attempt()) {
        body(argument);
        return true;
    }
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(memory);
    PG_TRY();
    {
        body(argument);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    if (!error)
        return true;
    if (!blames_input(error->sqlerrcode))
        ReThrowError(error);
    FreeErrorData(error);
    return false;
}
