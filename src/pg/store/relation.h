/* The foreign table that stands for a model: its options, and the model's name for each column. */
#pragma once

#include "postgres.h"

#include "utils/rel.h"

#include "model/model.h"
#include "pg/util/names.h"

#define SERVER_NAME "dpsynth"

/* Which of a model's endless rows to make. */
typedef struct RowRange {
    uint64 seed;
    int64 first, count;
    /* If not 0, the rows end with this multiple of a model's persons, and `count` is a guess. */
    double scale;
} RowRange;

/* Whether the OID is a foreign table on our server, with or without weights. */
bool is_model_relation(Oid relation);
void require_model_relation(Oid relation);

/* Raises an error if the range runs backward or past the largest bigint. */
void check_row_range(RowRange range);

void check_scale(double scale);

/* Makes the range end at that multiple of the model's rows, or of its persons if it has any. */
RowRange scale_row_range(RowRange range, const Model *model, double scale);

/* The rows that the relation's options select. */
RowRange relation_row_range(Oid relation, const Model *model);

/* Raises an error unless the DefElems suit an object of that system catalog. */
void validate_relation_options(List *options, Oid catalog);

/* The name in the model of a column that may have been renamed since. */
char *name_in_model(Oid relation, AttrNumber column);

/* NULL if there is none of that name. */
const Column *find_schema_column(const Schema *schema, const char *name);

/* Raises an error unless the name is a type. */
void resolve_column_type(const Column *column, Oid *type, int32 *modifier);

/* Both run as the current user. */
Oid create_model_relation(Oid namespace, const char *name, const Schema *schema);
void add_relation_column(Oid relation, const Column *column);
