/* Materialized tables that are filled together: those of one schema, or one that was made alone. */
#pragma once

#include "postgres.h"

#include "pg/util/query.h"

typedef struct TableSet {
    int64 id;
    List *targets, *models; /* OIDs, in step; a model that was dropped is InvalidOid */
    Argument row_count;     /* for a table alone; NULL for as many as its model has */
    Argument scale;         /* NULL for a table alone */
    bool is_private;
    uint64 seed;
    bool seed_is_set; /* or else draw_samples picks one at random */
} TableSet;

/* SQL: the rows of dpsynth.materialization_store that belong to the set whose id is $1. */
#define IS_IN_SET "coalesce(first_of_set, id) = $1"

/* Enters the set in the catalog, and gives it its id. */
void record_table_set(TableSet *set);

/* The set of a table, for its owner. The locks hold back writers, and no reader. */
TableSet lock_table_set(Oid target);

/* Raises an error if one of its models was dropped. */
void require_models(const TableSet *set);

/*
 * Holds back any replacement of the models until the transaction ends, and returns for each table
 * the SQL of a call that gives its new rows: all of one model and one seed, so that they join.
 */
List *draw_samples(TableSet *set);

/* The INSERT that fills the table at that place in the set. */
char *insert_statement(const TableSet *set, const List *samples, int place);

/* What the model keeps of its source's definition, as jsonb. */
Argument definition_argument(Oid model);
