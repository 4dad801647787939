/* The tables of one comparison, and the foreign keys between them. */
#pragma once

#include "pg/evaluate/plan.h"

/* The parent of a key that is a `unit` column: the people whom its values stand for. */
#define NO_TABLE (-1)

typedef struct ComparedTable {
    const char *name;
    bool is_public; /* it lends its columns to its children, and is not judged itself */
    ComparisonPlan plan;
} ComparedTable;

typedef struct ForeignKey {
    int child, parent;
    List *child_columns, *parent_columns; /* names in the real tables */
} ForeignKey;

typedef struct TableSet {
    ComparedTable *tables;
    int count;
    List *keys; /* of ForeignKey */
} TableSet;

/* One relation and its stand-in. */
TableSet pair_relations(Oid original, Oid synthetic, const char *options);

/* Pairs tables by name. One that the synthetic schema lacks is public. */
TableSet pair_schemas(Oid original, Oid synthetic, const char *options);

/* The columns that each name a row of a public table, and so are categories whatever their type. */
List *keys_to_public_tables(const TableSet *set, int table);
