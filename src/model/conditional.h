/*
 * Draws from a model given the values of some features, where those change from row to row. Unlike
 * a Sampler's conditions they cost little to change, and none is ever impossible.
 *
 * The features that are given hold scalars: their labels are numbers written out.
 */
#pragma once

#include "base/random.h"
#include "model/sampler.h"

typedef struct Conditional Conditional;

/* It starts with nothing given. */
Conditional *conditional_open(const Model *model);

void conditional_clear(Conditional *conditional);
/* NaN stands for NULL. A label that the model does not know is ignored. */
void conditional_give(Conditional *conditional, int feature, double value);
/* Gives the feature the mode of an earlier draw of it, or of the feature that it echoes. */
void conditional_give_draw(Conditional *conditional, int feature, const Draw *draw);
/* Notes what is given now, to go back to. */
void conditional_mark(Conditional *conditional);
void conditional_rewind(Conditional *conditional);

/* Spares conditional_draw a feature that is only ever given. */
void conditional_omit(Conditional *conditional, int feature);
/* Fills draws[feature] for every other feature. */
void conditional_draw(Conditional *conditional, Random *random, Draw *draws);
/* The value of one feature that is not given. */
double conditional_draw_one(Conditional *conditional, Random *random, int feature);

/* A draw of a feature that holds scalars; NaN for NULL. */
double drawn_scalar(const Draw *draw);
