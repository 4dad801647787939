#include "domain/numbers.h"

#include "base/common.h"
#include "domain/number_modes.h"
#include "domain/support.h"

/* Each round's share of the allowance that is left. */
static const double ROUND_SHARES[ROUNDS] = {0.15, 0.25, 0.33, 0.6, 1};

/* By the end of this round the ranges are fine enough to say how often values should repeat. */
#define PLANNING_ROUND 2

#define MAX_ZOOMS 24
/* A zoom sees its lightest cluster at this many deviations, for at most this much allowance. */
#define ZOOM_DEVIATIONS 12
#define MAX_ZOOM_SHARE 0.1
#define LEAST_CLUSTER_SHARE 1e-4
#define LEAST_ZOOM_PARTS 3
/* A new part should hold this many deviations of the noise: at least, and at an end at most. */
#define PART_DEVIATIONS 4.5
#define END_DEVIATIONS 8
/* The segments to aim for in the first split, and their growth by round. */
#define FIRST_SEGMENTS 12
#define SEGMENT_GROWTH 3.5
/* Values are worth finding if they repeat this many times as often as evenly spread ones. */
#define LUMPINESS 2
/* A round number at this many deviations is a point mass. Below the second, its count is noise. */
#define GUESS_DEVIATIONS 3.5
#define NOISE_DEVIATIONS 1.5
/* The most of the last round's allowance that goes to steps. */
#define WHOLE_STEP_SHARE 0.1
#define FLOAT_STEP_SHARE 0.3
/* See Survey.difficulty. */
#define FIRST_DIFFICULTY 3
#define LEAST_DIFFICULTY 0.15
#define DIFFICULTY_PER_POINT 0.22
#define RANGE_DIFFICULTY 2.8
#define RANGE_POWER 0.2
#define REACH_DIFFICULTY 0.25
#define USUAL_REACH 5
#define MAX_REACH 150
#define MISSING_DIFFICULTY 12

typedef struct Numbers {
    RangeTree *tree;
    StepMix steps;
    int zooms;
} Numbers;

static void open_numbers(Survey *survey)
{
    Numbers *numbers = survey->state = ALLOCATE(Numbers, 1);
    *numbers = (Numbers){range_tree_open(survey->feature), plain_steps(survey->feature)};
    survey->difficulty = FIRST_DIFFICULTY;
}

typedef struct Counting {
    const RangeTree *tree;
    KeyTable guesses; /* their bins follow the tree's */
} Counting;

static int bin_of(const void *context, Cell cell)
{
    const Counting *counting = context;
    int guess = key_table_find(&counting->guesses, cell.key);
    const RangeTree *tree = counting->tree;
    return guess < 0 ? item_of(tree, cell) : tree->segment_count + tree->values.size + guess;
}

/* The round number that a heavy segment starts at is counted apart, in case it is a point mass. */
static void split_and_measure(Survey *survey, RangeTree *tree, const double *parts, double cost,
                              bool with_tails)
{
    Counting counting = {tree};
    for (int segment = 0; segment < tree->finite_count; segment++) {
        const Range *range = tree->segments[segment];
        Cell start = {range->low};
        if (parts[segment] >= 1 &&
            range->high - range->low > 2 * MAX_PARTS * tree->feature->whole &&
            key_table_find(&tree->values, start.key) < 0)
            key_table_add(&counting.guesses, start.key);
    }
    split_segments(tree, parts);
    int segments = tree->segment_count, items = segments + tree->values.size;
    NoisyCount *counts =
        survey_measure(survey, (Binning){items + counting.guesses.size, bin_of, &counting}, cost);
    for (int value = 0; value < tree->values.size; value++)
        tree->value_rows[value] = noisy_pool(tree->value_rows[value], counts[segments + value]);
    for (int guess = 0; guess < counting.guesses.size; guess++) {
        Cell cell = {.key = counting.guesses.keys[guess]};
        NoisyCount rows = counts[items + guess], *around = &counts[segment_of(tree, cell)];
        if (noisy_deviations(rows) > GUESS_DEVIATIONS)
            add_exact_value(tree, cell, rows);
        else if (noisy_deviations(rows) > NOISE_DEVIATIONS)
            *around = noisy_sum(*around, rows);
    }
    for (int i = 0; i < segments; i++)
        tree->segments[i]->measured = noisy_pool(tree->segments[i]->measured, counts[i]);
    deallocate(counts);
    key_table_free(&counting.guesses);
    estimate_ranges(tree, survey->rows, survey->risk, with_tails);
}

/* The rows whose exact values are not known. */
static double rows_in_ranges(const RangeTree *tree)
{
    double rows = 0;
    for (int segment = 0; segment < tree->finite_count; segment++)
        if (!range_is_point(tree->segments[segment]))
            rows += tree->segments[segment]->estimate.count;
    return rows;
}

/*
 * Finds each segment of at least `least_rows` that holds far more of its parent than its width
 * explains: a cluster far from zero, or a point mass. Sets its rows, and returns the least of them.
 */
static double mark_clusters(const RangeTree *tree, const Range *range, double least_rows,
                            double *rows_of_segment)
{
    double lightest = INFINITY;
    for (const Range *part = range->parts; part < range->parts + range->part_count; part++) {
        if (part->estimate.count < least_rows || range_is_point(part))
            continue;
        if (part->part_count > 0) {
            lightest = fmin(lightest, mark_clusters(tree, part, least_rows, rows_of_segment));
            continue;
        }
        double even_share = range_width(tree, part) / range_width(tree, range);
        double bar = part->is_inner ? CLAMP(3 * even_share, 0.3, 0.9) : 0.45;
        if (part->estimate.count > bar * range->estimate.count) {
            rows_of_segment[segment_of(tree, (Cell){part->low})] = part->estimate.count;
            lightest = fmin(lightest, part->estimate.count);
        }
    }
    return lightest;
}

/* An extra round that only follows clusters, which is cheap because their counts are large. */
static bool zoom(Survey *survey, RangeTree *tree)
{
    double least_rows =
        fmax(ZOOM_DEVIATIONS * survey_noise(survey, MAX_ZOOM_SHARE * survey->allowance),
             LEAST_CLUSTER_SHARE * survey->rows.count);
    double *parts = ALLOCATE(double, tree->finite_count);
    double lightest = mark_clusters(tree, &tree->root, least_rows, parts);
    if (isfinite(lightest)) {
        double part_rows = PART_DEVIATIONS * survey_noise(survey, survey->allowance);
        for (int segment = 0; segment < tree->finite_count; segment++)
            if (parts[segment] > 0)
                parts[segment] = fmax(parts[segment] / part_rows, LEAST_ZOOM_PARTS);
        split_and_measure(survey, tree, parts, survey_cost(survey, lightest / ZOOM_DEVIATIONS),
                          false);
    }
    deallocate(parts);
    return isfinite(lightest);
}

/* Splits segments as finely as the noise still to come allows, and no faster than the round does.
 */
static void refine(Survey *survey, RangeTree *tree, int round)
{
    /* However faint the noise, no part is aimed at a single unit. */
    double noise = fmax(survey_noise(survey, survey->allowance) / (1 + survey->prior_gain),
                        curator_noise(survey->curator, 1));
    double segments_wanted = FIRST_SEGMENTS * pow(SEGMENT_GROWTH, round - 1);
    double usual_rows = rows_in_ranges(tree) / segments_wanted;
    double *parts = ALLOCATE(double, tree->finite_count);
    for (int i = 0; i < tree->finite_count; i++) {
        /* At the end of a run the rows may lie in a sliver of the segment, as a stand-in does. */
        bool is_end = (i > 0 && !tree->segments[i - 1]->passed) ||
                      (i + 1 < tree->finite_count && !tree->segments[i + 1]->passed);
        double part_rows = is_end ? fmin(usual_rows, END_DEVIATIONS * noise) : usual_rows;
        parts[i] = tree->segments[i]->estimate.count / fmax(part_rows, PART_DEVIATIONS * noise);
    }
    split_and_measure(survey, tree, parts, ROUND_SHARES[round] * survey->allowance, true);
    deallocate(parts);
}

/* How many average rows one in the furthest range weighs in the mean, beyond the usual. */
static double reach_of(const RangeTree *tree)
{
    double furthest = 0, mean = 0;
    for (int segment = 0; segment < tree->finite_count; segment++) {
        const Range *range = tree->segments[segment];
        double size = fabs(range->low / 2 + range->high / 2);
        mean += size * (range->estimate.count / tree->root.estimate.count);
        if (range->passed && !range_is_point(range))
            furthest = fmax(furthest, size);
    }
    return mean > 0 ? CLAMP(furthest / mean - USUAL_REACH, 0, MAX_REACH) : 0;
}

/* Points are easy, ranges harder, and long tails and rows not yet found hardest. */
static double difficulty_of(const Survey *survey, const RangeTree *tree)
{
    double rows = survey->rows.count;
    int points = tree->values.size;
    for (int segment = 0; segment < tree->segment_count; segment++)
        points += tree->segments[segment]->kept && range_is_point(tree->segments[segment]);
    NoisyCount missing =
        noisy_difference(survey->rows, noisy_sum(tree->root.pooled, exact_rows(tree)));
    double missing_share = fmax(missing.count - sqrt(missing.variance) / 2, 0) / rows;
    return LEAST_DIFFICULTY + DIFFICULTY_PER_POINT * LESSER(points, 8) +
           RANGE_DIFFICULTY * pow(rows_in_ranges(tree) / rows, RANGE_POWER) +
           REACH_DIFFICULTY * reach_of(tree) + MISSING_DIFFICULTY * sqrt(missing_share);
}

/* A Binning whose bin 0 has the numbers within the bounds whose exact values are not known. */
static int is_exact(const void *context, Cell cell)
{
    const RangeTree *tree = context;
    return !(cell.number >= tree->root.low && cell.number <= tree->root.high) ||
           range_is_point(tree->segments[segment_of(tree, cell)]) ||
           key_table_find(&tree->values, cell.key) >= 0;
}

/* Asks for a search if values repeat more than the ranges explain, as ages and dates do not. */
static void plan_search(Survey *survey, const RangeTree *tree)
{
    double rows = rows_in_ranges(tree), squares = 0, even_squares = 0;
    if (rows < 1)
        return;
    for (int segment = 0; segment < tree->finite_count && tree->feature->whole; segment++) {
        const Range *range = tree->segments[segment];
        if (!range_is_point(range))
            even_squares += pow(range->estimate.count, 2) / range_width(tree, range);
    }
    double cost = survey_plan_search(survey, (Binning){1, is_exact, tree}, rows, &squares);
    survey->request = squares > LUMPINESS * even_squares ? cost : 0;
}

static void search(Survey *survey, RangeTree *tree)
{
    ReleasedNumbers found = measure_numbers(survey->curator, survey->index,
                                            (Binning){1, is_exact, tree}, survey->grant);
    double variance = pow(survey_noise(survey, survey->grant) * survey->sampling_rate, 2);
    survey_charge(survey, survey->grant);
    for (int i = 0; i < found.count; i++) {
        const Range *range = tree->segments[segment_of(tree, found.cells[i])];
        double even = tree->feature->whole ? range->estimate.count / range_width(tree, range) : 0;
        if (found.counts[i] > fmax(LUMPINESS * even, LEAST_VALUE_SHARE * survey->rows.count))
            add_exact_value(tree, found.cells[i], (NoisyCount){found.counts[i], variance});
    }
    estimate_ranges(tree, survey->rows, survey->risk, true);
}

static void run_number_round(Survey *survey, int round)
{
    Numbers *numbers = survey->state;
    RangeTree *tree = numbers->tree;
    if (survey->grant > 0)
        search(survey, tree);
    if (!(survey->allowance > 0))
        return;
    if (round == ROUNDS - 1) {
        double share = survey->feature->whole ? WHOLE_STEP_SHARE : FLOAT_STEP_SHARE;
        numbers->steps = measure_steps(survey, (Binning){1, is_exact, tree}, rows_in_ranges(tree),
                                       share * survey->allowance);
        survey->sampling_rate = 1;
    }
    while (numbers->zooms < MAX_ZOOMS && zoom(survey, tree))
        numbers->zooms++;
    refine(survey, tree, round);
    survey->difficulty = difficulty_of(survey, tree);
    if (round == PLANNING_ROUND)
        plan_search(survey, tree);
}

static NoisyCount count_number_rows(const Survey *survey)
{
    const RangeTree *tree = ((const Numbers *)survey->state)->tree;
    /* Ranges lose their tails to the threshold, so their totals run low. */
    return tree->root.kept && rows_in_ranges(tree) == 0
               ? noisy_sum(tree->root.pooled, exact_rows(tree))
               : UNMEASURED;
}

static Domain close_numbers(Survey *survey)
{
    Numbers *numbers = survey->state;
    estimate_ranges(numbers->tree, survey->rows, survey->risk, true);
    Domain domain = make_number_modes(survey, numbers->tree, &numbers->steps);
    range_tree_close(numbers->tree);
    return domain;
}

const SurveyMethod NUMBER_SURVEY = {open_numbers, run_number_round, count_number_rows,
                                    close_numbers};
