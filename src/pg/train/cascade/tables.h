/* The tables of a training with links, and how each one's columns are treated. */
#pragma once

#include "model/model.h"
#include "pg/introspect/graph/graph.h"

/* Marks a rule that needs a feature, until its table has been described. */
#define FEATURE_TO_COME MAX_FEATURES

/* A source table and its model go by the same position. A model has no domains until trained. */
typedef struct Tables {
    Graph *graph;
    Model **models;
    struct Prior *prior; /* or NULL */
} Tables;

/* Describes every table from the catalog and the options. Reads no row. */
Tables describe_tables(Graph *graph);

/* The table's options, with an entry for every column that says what its links mean for it. */
Options options_by_column(const SourceTable *table);

/* Describes the table again, after its links have changed. */
void describe_table(const Tables *tables, SourceTable *table);

/* Whether the column's values are learnt as they stand, and no rule across tables gives them. */
bool column_is_free(const Model *model, int column);
bool column_is_integer(const SourceColumn *column);
/* A number that is no time. */
bool column_is_amount(const SourceColumn *column);
bool column_is_in_key(const SourceTable *table, int column);
void add_cross_rule(Links *links, CrossRule rule);
