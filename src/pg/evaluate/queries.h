/* The queries whose rows are compared: a table alone, and with what its foreign keys lead to. */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

#include "pg/evaluate/tables.h"

/* SELECT expressions FROM from, for each side. */
typedef struct ComparedQuery {
    const ComparedTable *table; /* that has a row for each of the query's */
    int columns;
    Variable *variables;
    ColumnReading *readings;
    List *expressions[SIDES];
    StringInfo from[SIDES];
} ComparedQuery;

ComparedQuery *own_query(const ComparedTable *table);

/*
 * Of ComparedQuery: the table with its ancestors, with its children in each table, and with the
 * previous row of the same parent. Keys whose columns the synthetic side lacks are passed over.
 */
List *linked_queries(const TableSet *set, int table);

char *query_sql(const ComparedQuery *query, Side side);
