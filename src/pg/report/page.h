/* Measures what the caller may see, and lays out the report's sections. */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

/* On the whole model that the relation belongs to. `options` are those of a comparison. */
StringInfo write_report(Oid relation, const char *options);
