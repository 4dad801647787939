/* Reading a value of any type from its text form, without running code that a user wrote. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/*
 * As the type's input function does, except that domains whose checks are not allowed go unchecked,
 * and that enums are read under `renames`, a List of EnumRenames.
 */
Datum read_value(Oid type, int32 typmod, const char *source, const List *renames);
