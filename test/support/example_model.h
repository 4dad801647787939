/* Small models with random weights, for tests of the stored form and the sampler. */
#pragma once

#include "model/model.h"

/*
 * Feature 0 has the labels a and b in mode 0, c in mode 1, and rare labels in mode 2. Every other
 * feature has the whole numbers 0 to 9 in mode 0, 10 to 19 in mode 1, and NULL in mode 2.
 */
#define EXAMPLE_FEATURES 5
#define EXAMPLE_MODES 3

/* One hidden node above all the features. */
Model *example_mixture(int hidden_states);

/* A junction tree with no hidden node, whose node i is feature i. */
Model *example_tree(void);
