/* Chooses and measures, round by round, the marginals that the mixture fits worst. */
#pragma once

#include "methods/gan/tables.h"

typedef struct Selection Selection;

/* Will spend all that the curator has left on this many tables. */
Selection *selection_new(const Training *training, const Resolutions *resolutions, int table_count);

/* Adds measurements to the term until it has had `due` of them. The mixture must be evaluated. */
void measure_worst_tables(Selection *selection, TablesTerm *term, int due, Random *random);
