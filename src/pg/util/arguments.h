/* Checks on the arguments of SQL functions. */
#pragma once

#include "postgres.h"

#include "fmgr.h"

static inline void require_argument(FunctionCallInfo fcinfo, int index, const char *name)
{
    if (PG_ARGISNULL(index))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("argument \"%s\" must not be NULL", name),
                errhint("Pass a value, or leave out an argument that has a default."));
}
