/* The survey of a number feature: a histogram that zooms in round by round and needs no bounds. */
#include "base/common.h"
#include "domain/grains.h"
#include "domain/masses.h"
#include "domain/number_modes.h"
#include "domain/support.h"

#define MAX_ZOOMS 24

typedef struct Numbers {
    RangeTree *tree;
    GrainMix grains;
    int zooms;
} Numbers;

static void open_numbers(Survey *survey)
{
    Numbers *numbers = survey->state = ALLOCATE(Numbers, 1);
    *numbers = (Numbers){range_tree_open(survey->feature), plain_grains(survey->feature)};
    survey->difficulty = 3;
}

static void measure_tips(Survey *survey, RangeTree *tree, double cost)
{
    NoisyCount *counts = survey_measure(survey, (Binning){tree->tip_count, tip_of, tree}, cost);
    for (int tip = 0; tip < tree->tip_count; tip++)
        tree->tips[tip]->measured = noisy_pool(tree->tips[tip]->measured, counts[tip]);
    release(counts);
    find_support(tree, survey->risk);
    estimate_masses(tree, survey->rows);
}

/* The rows whose exact values are not known. */
static double rows_in_ranges(const RangeTree *tree)
{
    double rows = 0;
    for (int tip = 0; tip < tree->finite_count; tip++)
        rows += range_is_point(tree->tips[tip]) ? 0 : tree->tips[tip]->estimate.count;
    return rows;
}

/*
 * Marks for splitting each tip of at least `least_rows` that holds far more of its parent than its
 * width explains: a cluster far from zero, or a point mass. Returns the rows of the lightest.
 */
static double mark_clusters(const RangeTree *tree, const Range *range, double least_rows,
                            double *parts)
{
    double lightest = INFINITY;
    for (const Range *part = range->parts; part < range->parts + range->part_count; part++) {
        if (part->estimate.count < least_rows || range_is_point(part))
            continue;
        if (part->part_count > 0) {
            lightest = fmin(lightest, mark_clusters(tree, part, least_rows, parts));
            continue;
        }
        double bar = range == &tree->root
                         ? 0.45
                         : CLAMP(3 * range_width(tree, part) / range_width(tree, range), 0.3, 0.9);
        if (part->estimate.count > bar * range->estimate.count) {
            parts[tip_of(tree, (Cell){part->low})] = part->estimate.count;
            lightest = fmin(lightest, part->estimate.count);
        }
    }
    return lightest;
}

/* An extra round that only follows clusters, which is cheap because their counts are large. */
static bool zoom(Survey *survey, RangeTree *tree)
{
    double clarity = 12;
    double least_rows =
        fmax(clarity * survey_noise(survey, 0.1 * survey->allowance), 0.002 * survey->rows.count);
    double *parts = ALLOCATE(double, tree->finite_count);
    double lightest = mark_clusters(tree, &tree->root, least_rows, parts);
    if (isfinite(lightest)) {
        double noise = survey_noise(survey, survey->allowance);
        for (int tip = 0; tip < tree->finite_count; tip++)
            parts[tip] = parts[tip] > 0 ? fmax(parts[tip] / (7 * noise), 3) : 0;
        split_tips(tree, parts);
        measure_tips(survey, tree, survey_cost(survey, lightest / clarity));
    }
    release(parts);
    return isfinite(lightest);
}

/* Splits tips as finely as the noise still to come allows, and no faster than the round does. */
static void refine(const Survey *survey, RangeTree *tree, int round)
{
    double noise = survey_noise(survey, survey->allowance);
    double tips_wanted = 12 * pow(3.5, round - 1);
    double least_rows = fmax(5 * noise, survey->rows.count / tips_wanted);
    double least_width = kept_extent(tree) / fmin(tips_wanted, 64);
    double *parts = ALLOCATE(double, tree->finite_count);
    for (int tip = 0; tip < tree->finite_count; tip++) {
        const Range *range = tree->tips[tip];
        double rows = range->estimate.count;
        double by_width = fmin(range_width(tree, range) / least_width, rows / (4 * noise));
        parts[tip] = fmax(rows / least_rows, by_width);
    }
    split_tips(tree, parts);
    release(parts);
}

static double difficulty_of(const Survey *survey, const RangeTree *tree)
{
    double rows = survey->rows.count;
    int points = 0;
    for (int tip = 0; tip < tree->tip_count; tip++)
        points += tree->tips[tip]->kept && range_is_point(tree->tips[tip]);
    NoisyCount missing = noisy_difference(survey->rows, tree->root.pooled);
    double missing_share = fmax(missing.count - 0.5 * sqrt(missing.variance), 0) / rows;
    return 0.15 + 0.2 * LESSER(points, 8) + 2.8 * sqrt(rows_in_ranges(tree) / rows) +
           7 * sqrt(missing_share);
}

static void run_number_round(Survey *survey, int round)
{
    Numbers *numbers = survey->state;
    RangeTree *tree = numbers->tree;
    if (round > 0) {
        while (numbers->zooms < MAX_ZOOMS && zoom(survey, tree))
            numbers->zooms++;
        if (round == ROUNDS - 1)
            numbers->grains =
                measure_grains(survey, tree, rows_in_ranges(tree),
                               (survey->feature->whole ? 0.1 : 0.3) * survey->allowance);
        refine(survey, tree, round);
    }
    double shares[ROUNDS] = {0.15, 0.25, 0.33, 0.6, 1};
    measure_tips(survey, tree, shares[round] * survey->allowance);
    survey->difficulty = difficulty_of(survey, tree);
}

static NoisyCount count_number_rows(const Survey *survey)
{
    const RangeTree *tree = ((const Numbers *)survey->state)->tree;
    /* Ranges lose their tails to the threshold, so their totals run low. */
    return tree->root.kept && rows_in_ranges(tree) == 0 ? tree->root.pooled : UNMEASURED;
}

static Domain close_numbers(Survey *survey)
{
    Numbers *numbers = survey->state;
    estimate_masses(numbers->tree, survey->rows);
    Domain domain = make_number_modes(survey, numbers->tree, &numbers->grains);
    range_tree_close(numbers->tree);
    return domain;
}

const SurveyMethod NUMBER_SURVEY = {open_numbers, run_number_round, count_number_rows,
                                    close_numbers};
