/*
 * Exact inference in a Markov random field, whose log-probability is a sum of terms, each a table
 * of potentials over some features. Flat vectors hold the terms' tables one after another.
 */
#pragma once

#include "methods/graphical/junction.h"

/* Ties a clique to a term, or to the parents of a child clique. */
typedef struct Link {
    struct Link *next;
    struct Clique *home, *child; /* no child for a term */
    Scope scope;
    int start, cells; /* in the field's flat vectors */
    /* Bin b of the clique's row r is in the link's cell cell_of[line_of[r] * size + b]. */
    int line_count;
    int *line_of, *cell_of;
} Link;

typedef struct Clique {
    Axis axis;
    int rows, width;
    float *table; /* [row][width]: probabilities, once the field is propagated */
    float *row_sums;
    Link *links;
    Link upward; /* its parents, among the links of the clique above */
} Clique;

typedef struct Field {
    const Junction *junction;
    Clique *cliques; /* by feature */
    Link *terms;
    int term_count, term_cells;
    /* The terms, then each clique's parents. */
    float *logs, *probabilities;
    float *scratch;
} Field;

/* Each term must have been added to the junction, which may not change while the field is used. */
Field *field_new(const Junction *junction, const Marginal *terms, int term_count);
void field_free(Field *field);

/* Sets all probabilities from these potentials. */
void field_propagate(Field *field, const float *potentials);

/*
 * For each feature, its joint distribution with `anchor`, which is a term's scope or a coarser one:
 * [feature][bin of the junction's axis][cell of the anchor]. Release the result and its item 0.
 */
float **field_joints(const Field *field, int term, const Scope *anchor);
