/* The formulas that may predict a column, and the terms that score them. */
#pragma once

#include "discovery/search.h"
#include "model/formula.h"

typedef struct Equation {
    const Probe *target;
    const Probe *terms[MAX_TERMS];
    Formula formula;
    double constant;              /* a factor that is part of the formula; or 0 */
    const struct Equation *rival; /* the one that it is to improve on; NULL for no formula at all */
} Equation;

typedef struct Equations {
    Equation *items;
    int count;
} Equations;

/*
 * Those of one or two terms: all that may hold exactly, or else those that may hold roughly. On a
 * wide table, only between columns that lie near each other.
 */
Equations list_equations(const Discovery *discovery, bool are_exact);
/* Those of one term more. Each has the equation as its rival. */
Equations list_extensions(const Discovery *discovery, const Equation *equation);

/* The column as a gap from the term, or as a multiple of it. */
Equation first_term(const Probe *target, bool is_product, const Probe *term);
/* A ratio to one term, as a gap from this multiple of that term. It has the ratio as its rival. */
Equation gap_from_multiple(const Equation *ratio, double slope);
/* The same sum of amounts, solved for one of its terms. */
Equation solve_sum(const Equation *equation, int term);

/* `features` needs room for MAX_TERMS + 1. */
FeatureList equation_reads(const Equation *equation, int *features);
/* Not finite where a term is not. */
double equation_predict(const Equation *equation, const Cell *row);
bool equation_holds(const Equation *equation, double prediction, double value);

/* 1 where it holds, and not just as 0 = 0 + 0 does; -1 where it fails. */
double exactness_term(const void *equation, const Neighbours *rows);
/* How much less the residual differs between two rows than the column does, or the rival's
 * residual. */
double tightness_term(const void *equation, const Neighbours *rows);

/* The same; or where the other row has no value, how much nearer the own prediction is than its. */
double nearness_term(const void *equation, const Neighbours *rows);
/* 1 where two rows have the same residual, but for rounding. */
double constancy_term(const void *equation, const Neighbours *rows);

/* As in "amount = quantity * unit_price". */
char *equation_words(const Equation *equation);
