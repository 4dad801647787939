/* The inside of a curator. Only privacy/ may include this. */
#pragma once

#include "privacy/labels.h"
#include "privacy/losses.h"
#include "privacy/record.h"
#include "privacy/rows.h"
#include "privacy/secret.h"

#define ROWS_PER_CANCEL_CHECK 65536

struct Curator {
    /* Public. */
    Guarantee guarantee;
    bool counted, calibrated;
    double source_rows, holding_rate;
    Composition composition;
    double remaining;
    int thresholds_left;
    double threshold_sigmas; /* how far a threshold lies above one unit's rows */
    int steps_taken;
    bool batch_is_drawn;
    size_t cached_cells;
    Record record;

    /* Secret. */
    Secret *secret;
    double count_noise;
    CodedRows rows;
    LabelStore *labels;
    size_t *batch, batch_capacity;
};

bool curator_is_private(const Curator *curator);

/* The scale of the discrete Laplace noise on the row count. */
double curator_count_scale(const Curator *curator);

/* Faults unless the condition, which must depend on public values only, holds. */
void require_proper_use(bool condition, const char *rule);
