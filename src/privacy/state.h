/* The inside of a budget and of its curators. Only privacy/ may include this. */
#pragma once

#include <math.h>

#include "privacy/coded_rows.h"
#include "privacy/guarantee.h"
#include "privacy/labels.h"
#include "privacy/losses.h"
#include "privacy/record.h"
#include "privacy/secret.h"

#define ROWS_PER_CANCEL_CHECK 65536

/* What may still be spent. */
typedef struct Allowance {
    double cost; /* mu squared */
    double delta;
    double lone_label_risk; /* the chance of releasing any label that a single unit holds */
} Allowance;

typedef struct Budget {
    Guarantee guarantee;
    Allowance left;
    Record record;
    Secret *secret;
} Budget;

typedef struct Curator {
    /* Public. */
    Budget *budget;
    int max_rows_per_unit;
    double granted; /* the cost that it took from the budget */
    Allowance left;
    bool counted, calibrated;
    double source_rows, holding_rate;
    SgdRun sgd;
    int thresholds_left;
    double threshold_sigmas; /* how far a threshold lies above one unit's rows */
    int steps_taken;
    bool batch_is_drawn;
    size_t cached_cells;
    struct Curator *prior; /* see prior.h; or NULL */

    /* Secret. */
    double count_noise;
    CodedRows rows;
    LabelStore *labels;
    int *lots; /* [unit]; they choose the sample, and a mode for cells that have none */
    size_t *sample, sample_size; /* the rows of the units whose lots are below `sample_rate` */
    double sample_rate;
    size_t *batch, batch_capacity;
} Curator;

/* The share of a curator's budget that pays for its row count. */
#define COUNT_SHARE 0.002

static inline bool budget_is_private(const Budget *budget)
{
    return isfinite(budget->guarantee.epsilon);
}

static inline bool curator_is_private(const Curator *curator)
{
    return budget_is_private(curator->budget);
}

/* Faults unless the condition, which must depend on public values only, holds. */
static inline void require_proper_use(bool condition, const char *rule)
{
    if (!condition)
        fail(FAULT_INTERNAL, NULL, "privacy rule broken: %s", rule);
}
