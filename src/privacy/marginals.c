/*
 * A row is in one cell of a marginal, so a unit moves its counts by at most max_rows_per_unit, in
 * both L1 and L2.
 */
#include "privacy/marginals.h"

#include <math.h>
#include <stdlib.h>

#include "base/common.h"
#include "base/parallel.h"
#include "base/simd.h"
#include "privacy/release.h"
#include "privacy/state.h"
#include "privacy/tally.h"

#define MAX_MARGINAL_CELLS 0x1p26
/* Counts are kept up to 64 MB in all. Those that come later are counted on every use. */
#define MAX_CACHED_CELLS (16 << 20)
/* The largest finest marginal through which coarser ones are counted. */
#define MAX_FINEST_CELLS 65536
/* A round of scoring ends after about this many rows or cells, to check for cancel. */
#define ROUND_ROWS 1e8
#define ROUND_CELLS 2e6

struct SealedCounts {
    Marginal marginal;
    uint32_t *counts;
    bool counted, cached;
};

/* marginal_cells, for a marginal that may be too large for it. */
static double cells_without_overflow(const Marginal *marginal)
{
    double cells = 1;
    for (int axis = 0; axis < marginal->axis_count; axis++)
        cells *= marginal->axes[axis].size;
    return cells;
}

SealedCounts *seal_marginal(Curator *curator, const Marginal *marginal)
{
    require_proper_use(marginal->axis_count >= 1 && marginal->axis_count <= MAX_AXES &&
                           cells_without_overflow(marginal) <= MAX_MARGINAL_CELLS,
                       "a marginal is of a valid size");
    SealedCounts *sealed = ALLOCATE(SealedCounts, 1);
    sealed->marginal = *marginal;
    for (int i = 0; i < marginal->axis_count; i++) {
        Axis *axis = &sealed->marginal.axes[i];
        int modes = curator->rows.mode_counts[axis->feature], last_bin = modes - 1;
        if (axis->bin_of_mode) {
            axis->bin_of_mode = duplicate(axis->bin_of_mode, modes, 1);
            last_bin = 0;
            for (int mode = 0; mode < modes; mode++)
                last_bin = GREATER(last_bin, axis->bin_of_mode[mode]);
        }
        require_proper_use(modes > 0 && last_bin < axis->size, "every mode has a bin");
    }
    return sealed;
}

static void make_room(Curator *curator, SealedCounts *sealed)
{
    if (sealed->counts)
        return;
    int cells = marginal_cells(&sealed->marginal);
    sealed->counts = ALLOCATE(uint32_t, cells);
    sealed->cached = curator->cached_cells + cells <= MAX_CACHED_CELLS;
    curator->cached_cells += sealed->cached ? cells : 0;
}

static void forget_unless_cached(SealedCounts *sealed)
{
    if (sealed->cached)
        return;
    deallocate(sealed->counts);
    sealed->counts = NULL;
    sealed->counted = false;
}

double *measure_marginal(Curator *curator, SealedCounts *sealed, double cost)
{
    make_room(curator, sealed);
    if (!sealed->counted)
        tally_rows(&curator->rows, &sealed->marginal, sealed->counts);
    sealed->counted = true;
    int cells = marginal_cells(&sealed->marginal);
    double *counts = ALLOCATE(double, cells);
    for (int cell = 0; cell < cells; cell++)
        counts[cell] = sealed->counts[cell];
    forget_unless_cached(sealed);
    release_gaussian(curator, "marginal", counts, cells, curator->max_rows_per_unit, cost);
    return counts;
}

/* Summed in doubles, from estimates in the range of a count, so that rounding hides no row. */
VECTORISED static double l1_distance(const uint32_t *counts, const float *estimate, int cells)
{
    double distance = 0;
#pragma omp simd reduction(+ : distance)
    for (int cell = 0; cell < cells; cell++) {
        float expected = LESSER(GREATER(estimate[cell], 0), 0x1p31F);
        distance += fabs((double)(int32_t)counts[cell] - expected);
    }
    return distance;
}

/* Candidates are scored in groups over the same features, which can share one pass over the rows.
 */
typedef struct Scoring {
    const CodedRows *rows;
    const Candidate *candidates;
    const Candidate **order;
    int *group_starts; /* positions in `order`, for the current round */
    uint32_t *finest_counts[MAX_THREADS];
    double *scores;
} Scoring;

static int compare_features(const void *first, const void *second)
{
    const Marginal *a = &(*(const Candidate *const *)first)->counts->marginal;
    const Marginal *b = &(*(const Candidate *const *)second)->counts->marginal;
    for (int axis = 0; axis < LESSER(a->axis_count, b->axis_count); axis++)
        if (a->axes[axis].feature != b->axes[axis].feature)
            return COMPARE(a->axes[axis].feature, b->axes[axis].feature);
    return COMPARE(a->axis_count, b->axis_count);
}

static void score_group(void *context, int group, int thread)
{
    const Scoring *scoring = context;
    uint32_t *finest_counts = scoring->finest_counts[thread];
    int first = scoring->group_starts[group], end = scoring->group_starts[group + 1];
    Marginal finest = finest_marginal(scoring->rows, &scoring->order[first]->counts->marginal);
    bool through_finest = cells_without_overflow(&finest) <=
                          (double)LESSER(scoring->rows->row_count / 2, MAX_FINEST_CELLS);
    bool finest_is_counted = false;

    for (int position = first; position < end; position++) {
        const Candidate *candidate = scoring->order[position];
        SealedCounts *sealed = candidate->counts;
        if (!sealed->counted && through_finest) {
            if (!finest_is_counted) {
                memset(finest_counts, 0, marginal_cells(&finest) * sizeof *finest_counts);
                tally_rows(scoring->rows, &finest, finest_counts);
                finest_is_counted = true;
            }
            tally_finest(&finest, finest_counts, &sealed->marginal, sealed->counts);
            sealed->counted = true;
        } else if (!sealed->counted) {
            tally_rows(scoring->rows, &sealed->marginal, sealed->counts);
            sealed->counted = true;
        }
        double distance =
            l1_distance(sealed->counts, candidate->estimate, marginal_cells(&sealed->marginal));
        scoring->scores[candidate - scoring->candidates] =
            candidate->weight * (distance - candidate->penalty);
    }
}

/* Scores some whole groups from position `first` on, and returns the position after them. */
static int score_round(Curator *curator, Scoring *scoring, int first, int candidate_count)
{
    int groups = 0, end = first;
    for (double work = 0; end < candidate_count; end++) {
        if (end == first || compare_features(&scoring->order[end - 1], &scoring->order[end]) != 0) {
            if (work >= 1 && groups >= parallel_threads())
                break;
            scoring->group_starts[groups++] = end;
        }
        SealedCounts *sealed = scoring->order[end]->counts;
        if (!sealed->counts)
            work += (double)curator->rows.row_count / ROUND_ROWS +
                    marginal_cells(&sealed->marginal) / ROUND_CELLS;
        make_room(curator, sealed);
    }
    scoring->group_starts[groups] = end;
    parallel_for(groups, score_group, scoring);
    for (int position = first; position < end; position++)
        forget_unless_cached(scoring->order[position]->counts);
    return end;
}

void select_marginals(Curator *curator, const Candidate *candidates, int candidate_count, int picks,
                      double cost, int *chosen)
{
    Scoring scoring = {
        .rows = &curator->rows,
        .candidates = candidates,
        .order = ALLOCATE(const Candidate *, candidate_count),
        .group_starts = ALLOCATE(int, candidate_count + 1),
        .scores = ALLOCATE(double, candidate_count),
    };
    for (int thread = 0; thread < parallel_threads(); thread++)
        REALLOCATE(scoring.finest_counts[thread], MAX_FINEST_CELLS);
    double heaviest = 0;
    int uncounted = 0, first_counted = candidate_count;
    for (int i = 0; i < candidate_count; i++) {
        scoring.order[candidates[i].counts->counted ? --first_counted : uncounted++] =
            &candidates[i];
        heaviest = fmax(heaviest, fabs(candidates[i].weight));
    }
    qsort(scoring.order, uncounted, sizeof *scoring.order, compare_features);
    for (int done = 0; done < candidate_count; check_cancel())
        done = score_round(curator, &scoring, done, candidate_count);

    release_choices(curator, "choice of marginal", scoring.scores, candidate_count,
                    heaviest * curator->max_rows_per_unit, cost, picks, chosen);
    for (int thread = 0; thread < parallel_threads(); thread++)
        deallocate(scoring.finest_counts[thread]);
    deallocate(scoring.order);
    deallocate(scoring.group_starts);
    deallocate(scoring.scores);
}
