/* Real values as JSON documents. No value makes any of this fail. */
#pragma once

#include "pg/types/types.h"

#include "utils/jsonb.h"

/* The object that a value of type jsonb, json or text is; NULL if it is none, or is huge. */
JsonbContainer *read_document(const ColumnType *type, Datum value);

/* What lies at a path (see model/member.h); NULL if nothing does. */
JsonbValue *find_member(JsonbContainer *document, const char *path);
