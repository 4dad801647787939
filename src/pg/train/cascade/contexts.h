/*
 * Chooses what a table's rows are drawn given, and how many rows of one person count in full. Both
 * come from rows that the parent's trained model makes, so they cost no privacy.
 */
#pragma once

#include "pg/train/cascade/tables.h"

typedef struct ContextChoice {
    int rows_per_unit;
    double persons;       /* who have any */
    double expected_rows; /* at scale 1 */
} ContextChoice;

/* Adds the contexts and their features. `cost` is what the table's training may spend. */
ContextChoice choose_contexts(const Tables *tables, const SourceTable *table, double cost);

/*
 * The share of a parent's children that training reads. Below the person's own children, large
 * parents would otherwise crowd the small ones out of the person's cap. The number of siblings is a
 * context, so this biases nothing.
 */
double reading_rate(const SourceTable *table, double siblings);
