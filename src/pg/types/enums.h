/* Enum labels, which a model stores as text and which can be renamed after its training. */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* The enum under the type's domains and arrays, or InvalidOid. */
Oid enum_inside(Oid type);

/* In the enum's own order: C strings. */
List *enum_labels(Oid type);

/*
 * What became of `labels`, the enum's labels at an earlier time and in its order: a List for
 * current_enum_label, which leaves out any label whose fate is not certain.
 */
List *find_enum_renames(Oid type, char *const *labels, int count);

/* The same where their order is not known, as in models of format 1. */
List *find_lone_rename(Oid type, char *const *labels, int count);

const char *current_enum_label(const List *renames, Oid type, const char *label);
