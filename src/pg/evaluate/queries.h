/* The queries whose rows are compared: a table alone, and with what its foreign keys lead to. */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

#include "pg/evaluate/tables.h"

/* A join to a real ancestor, or at the root of all joins the table itself. */
typedef struct JoinPath {
    const char *sql;
    const struct JoinPath *through;
    const ComparedTable *table;
    int first_column, columns; /* its first columns, among the query's */
} JoinPath;

/*
 * SELECT expressions FROM from, for each side. Approvers read this SQL, so functions and operators
 * of pg_catalog are not qualified in it: run a linked query only with search_path pinned to that.
 */
typedef struct ComparedQuery {
    const ComparedTable *table; /* that has a row for each of the query's */
    int columns;
    Variable *variables;
    ColumnReading *readings;
    List *expressions[SIDES];
    StringInfo from[SIDES];
    const JoinPath **paths; /* [column], in a query that joins ancestors; else NULL */
} ComparedQuery;

ComparedQuery *own_query(const ComparedTable *table);

/*
 * Of ComparedQuery: the table with its ancestors, with its children in each table, and with the
 * previous row of the same parent. Keys whose columns the synthetic side lacks are passed over.
 */
List *linked_queries(const TableSet *set, int table);

char *query_sql(const ComparedQuery *query, Side side);

/* The real side's FROM clause, without the ancestors that these columns do not need. */
const char *from_sql_for(const ComparedQuery *query, const int *columns, int count);
