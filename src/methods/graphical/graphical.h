/*
 * A graphical model that grows to hold noisy marginals, and is fitted to them. It starts from the
 * domain stage's counts. A feature is modelled at the finest resolution that was measured; inside
 * those bins, its modes keep their one-way shares.
 */
#pragma once

#include "marginals/log.h"
#include "methods/graphical/field.h"
#include "methods/method.h"

/* In the cells of junction_size. It bounds a pass to about a millisecond, and weights to 2 MB. */
#define MAX_MODEL_SIZE 160000

typedef struct Graphical {
    const Training *training;
    MarginalLog *log;
    Resolutions *resolutions;
    Junction junction;
    /* Term f is the one-way marginal of feature f. Measured marginals follow. */
    Marginal *terms;
    float **potentials; /* [term], less the prior */
    int term_count;
    Field *field; /* as last fitted; NULL once a term is added */
} Graphical;

/* Resolutions so fine that a tree of pairs could pass MAX_MODEL_SIZE are left out. */
Graphical *graphical_new(const Training *training);

/* Makes room for a marginal, and returns its term. The size with it must be finite. */
int graphical_admit(Graphical *model, const Marginal *marginal);

/* Enough for a fit that starts from the one before and only guides the next choice. */
#define QUICK_PASSES 20
int final_passes(const Settings *settings);
/* Every term must have been measured into the log. */
void graphical_fit(Graphical *model, int passes);

/*
 * The counts that a fitted model gives `wanted`, from its probabilities for the same features at
 * other resolutions. Exact where `known` is no coarser than either `wanted` or the junction.
 */
float *graphical_rebin(const Graphical *model, const Marginal *known, const float *probabilities,
                       const Marginal *wanted);
