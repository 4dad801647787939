/* Decides each column's treatment from the catalog and the options. */
#pragma once

#include "postgres.h"

#include "model/schema.h"
#include "options/options.h"

#define MAX_LEARNT_FEATURES 1000

/* Reads no row, and refuses all that can be refused for free. */
Schema *describe_source(Oid source, const Options *options);
