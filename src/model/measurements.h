/* The log of the noisy marginals that a training paid for. Using them again costs no privacy. */
#pragma once

#include "domain/domain.h"

#define MAX_MEASUREMENTS 100000
#define MAX_MEASURED_FEATURES 16

typedef struct NoisyMarginal {
    int feature_count;
    int *features;
    int *sizes;       /* how many groups each feature's modes fall into */
    uint8_t **groups; /* [position in features][mode] */
    double deviation; /* of the noise on each count */
    bool held_out;    /* the fit has not seen it */
    float *counts;    /* one per combination of groups, the last feature fastest */
} NoisyMarginal;

size_t measurement_cells(const NoisyMarginal *measurement);

/* The rows that the measurements counted: their totals, each by its precision. At least 1. */
double counted_rows(const NoisyMarginal *measurements, int count);

void measurement_write(Writer *writer, const NoisyMarginal *measurement, const Domain *domains);
/* The bytes are untrusted: every index in the result is in range. */
NoisyMarginal measurement_read(Reader *reader, const Domain *domains, int feature_count);
