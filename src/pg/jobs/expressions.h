/* Holds the checks, defaults and indexes of a materialized table to the allow-list. */
#pragma once

#include "postgres.h"

/* See the SQL functions of these names. */
char *allowed_expression(Oid model, const char *sql, Oid type);
char *allowed_index_key(Oid model, const char *sql, const char *method, const char *class);
