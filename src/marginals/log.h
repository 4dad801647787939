/*
 * All that a method has measured of a table's marginals, and what follows from that alone. It holds
 * only noisy values.
 */
#pragma once

#include "base/key_table.h"
#include "marginals/resolutions.h"
#include "model/model.h"

typedef struct Measurement {
    Marginal marginal; /* its features ascend */
    int cells;
    float *counts; /* the mean of its repeats, each by its precision */
    double variance;
    float *independent; /* the counts that independent features would give */
    float *emptiness;   /* the probability that no real row can fall in each cell */
} Measurement;

typedef struct MarginalLog {
    int feature_count;
    double rows;
    Domain *domains; /* with counts that measurements of single features have improved */
    float **shares;  /* mode_shares of each */
    Measurement *measurements;
    int count;
    KeyTable keys;           /* numbers the measurements */
    int first_context;       /* see Settings */
    struct PriorRows *prior; /* or NULL */
} MarginalLog;

MarginalLog *log_new(const Domain *domains, int feature_count, double rows);

/* A marginal of one feature has a count for every mode. Measurements keep their numbers. */
void log_add(MarginalLog *log, const Marginal *marginal, const double *counts, double deviation);

/* The number of its measurement, or -1. */
int log_find(const MarginalLog *log, const Marginal *marginal);

/* The best estimate of a feature's shares, from its own counts and the margins of all others. */
float *log_pooled_shares(const MarginalLog *log, int feature);

/* Gives the model one marginal for each feature, and then all those of several features. */
void log_export(const MarginalLog *log, Model *model);
