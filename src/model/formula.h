/* Arithmetic that predicts one column from others. Numbers count the steps of their own types. */
#pragma once

#include <math.h>

#include "model/calendar.h"
#include "model/schema.h"

#define MAX_TERMS 8

/* A sum of weight * term, or `scale` times a product of terms to the powers of weights 1 and -1. */
typedef struct Formula {
    bool is_product;
    bool rounds_down;  /* as a timestamp's date does; otherwise to the nearest */
    bool keeps_ratios; /* the column is a product times some short decimal, such as a tax rate */
    double scale;
    double grid; /* the column's values are multiples of this; or 0 */
    int term_count;
    double weights[MAX_TERMS];
    bool is_rate[MAX_TERMS]; /* the factor is 1 + weight * term, as for a discount */
    DatePart part; /* that a sum takes of its one term, whose steps are `scale` microseconds */
} Formula;

/* The prediction; not finite where there is none. */
double formula_predict(const Formula *formula, const double *terms);
/* The value less a sum, or over a product. */
double formula_residual(const Formula *formula, double prediction, double value);
double formula_apply(const Formula *formula, double prediction, double residual);

/* As the numbers of a column that has none yet, and whose inputs are the terms. */
void store_formula(const Formula *formula, Column *column);
/* The column is untrusted. */
Formula stored_formula(const Column *column);

/* The nearest multiple, with halves away from zero as PostgreSQL rounds a numeric. */
double round_to_grid(double number, double grid);

/* Drops the error of binary fractions, so that 0.3 - 0.1 is 0.2. */
static inline double tidy_decimal(double result, double operand)
{
    double nearest = rint(result * 1e6) / 1e6;
    return fabs(nearest - result) <= 0x1p-51 * fmax(fabs(result), fabs(operand)) ? nearest : result;
}

/* Single precision is this near. */
#define FLOAT_TOLERANCE 3e-7
