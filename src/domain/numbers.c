/* The survey of a number feature: a histogram that zooms in round by round and needs no bounds. */
#include "base/common.h"
#include "domain/masses.h"
#include "domain/number_modes.h"
#include "domain/step_mix.h"
#include "domain/support.h"

/* Each round's share of the allowance that is left. */
static const double ROUND_SHARES[ROUNDS] = {0.15, 0.25, 0.33, 0.6, 1};

#define MAX_ZOOMS 24
/* A zoom sees its lightest cluster at this many deviations, for at most this much allowance. */
#define ZOOM_DEVIATIONS 12
#define MAX_ZOOM_SHARE 0.1
#define LEAST_CLUSTER_SHARE 0.002
#define LEAST_ZOOM_PARTS 3
/* A new part should hold this many deviations of the noise, by the reason for splitting. */
#define CLUSTER_PART_DEVIATIONS 7
#define HEAVY_PART_DEVIATIONS 5
#define WIDE_PART_DEVIATIONS 4
#define CODE_PART_DEVIATIONS 2
/* The segments to aim for in the first split, their growth by round, and the most by width alone.
 */
#define FIRST_SEGMENTS 12
#define SEGMENT_GROWTH 3.5
#define MAX_SEGMENTS_BY_WIDTH 64
/* When a focus is chosen, and for how many missing rows. */
#define FOCUS_ROUND 3
#define FOCUS_LEAST_SHARE 0.4
#define FOCUS_MOST_DEVIATIONS 16
/* The most of the last round's allowance that goes to steps. */
#define WHOLE_STEP_SHARE 0.1
#define FLOAT_STEP_SHARE 0.3
/* See Survey.difficulty. */
#define FIRST_DIFFICULTY 3
#define LEAST_DIFFICULTY 0.15
#define DIFFICULTY_PER_POINT 0.22
#define RANGE_DIFFICULTY 2.8
#define MISSING_DIFFICULTY 8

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

/* The segments from `first` to before `end` share one bin. */
typedef struct Bins {
    const RangeTree *tree;
    int first, end;
} Bins;

static int bin_of(const void *context, Cell cell)
{
    const Bins *bins = context;
    int segment = segment_of(bins->tree, cell);
    return segment > bins->first && segment < bins->end ? bins->first : segment;
}

/* A focus is counted as a whole until something in it passes. */
static Bins choose_bins(const RangeTree *tree)
{
    Focus focus = tree->focus;
    for (int i = 0; i < focus.length; i++)
        if (focus.first[i].passed || focus.first[i].part_count > 0)
            return (Bins){tree};
    int first = focus.length > 0 ? segment_of(tree, (Cell){focus.first->low}) : 0;
    return (Bins){tree, first, first + focus.length};
}

static void measure_segments(Survey *survey, RangeTree *tree, double cost)
{
    Bins bins = choose_bins(tree);
    NoisyCount *counts =
        survey_measure(survey, (Binning){tree->segment_count, bin_of, &bins}, cost);
    for (int segment = 0; segment < tree->segment_count; segment++)
        if (segment < bins.first || segment >= bins.end)
            tree->segments[segment]->measured =
                noisy_pool(tree->segments[segment]->measured, counts[segment]);
    if (bins.end > 0)
        tree->focus.measured = noisy_pool(tree->focus.measured, counts[bins.first]);
    deallocate(counts);
    find_support(tree, survey->risk);
    estimate_masses(tree, survey->rows);
}

/* The rows whose exact values are not known. */
static double rows_in_ranges(const RangeTree *tree)
{
    double rows = 0;
    for (int segment = 0; segment < tree->finite_count; segment++)
        rows +=
            range_is_point(tree->segments[segment]) ? 0 : tree->segments[segment]->estimate.count;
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
        double noise = survey_noise(survey, survey->allowance);
        for (int segment = 0; segment < tree->finite_count; segment++)
            if (parts[segment] > 0)
                parts[segment] =
                    fmax(parts[segment] / (CLUSTER_PART_DEVIATIONS * noise), LEAST_ZOOM_PARTS);
        split_segments(tree, parts);
        measure_segments(survey, tree, survey_cost(survey, lightest / ZOOM_DEVIATIONS));
    }
    deallocate(parts);
    return isfinite(lightest);
}

/* Splits segments as finely as the noise still to come allows, and no faster than the round does.
 */
static void refine(const Survey *survey, RangeTree *tree, int round)
{
    double noise = survey_noise(survey, survey->allowance);
    double segments_wanted = FIRST_SEGMENTS * pow(SEGMENT_GROWTH, round - 1);
    double least_rows = fmax(HEAVY_PART_DEVIATIONS * noise, rows_in_ranges(tree) / segments_wanted);
    double least_width = kept_extent(tree) / fmin(segments_wanted, MAX_SEGMENTS_BY_WIDTH);
    double *parts = ALLOCATE(double, tree->finite_count);
    for (int segment = 0; segment < tree->finite_count; segment++) {
        const Range *range = tree->segments[segment];
        double rows = range->estimate.count;
        double by_width =
            fmin(range_width(tree, range) / least_width, rows / (WIDE_PART_DEVIATIONS * noise));
        parts[segment] = fmax(rows / least_rows, by_width);
        /* Small whole numbers are often codes, such as months, whose exact ends matter. */
        if (tree->feature->whole && range_width(tree, range) <= 10 && fabs(range->low) < 20)
            parts[segment] = fmax(parts[segment], rows / (CODE_PART_DEVIATIONS * noise));
    }
    split_segments(tree, parts);
    deallocate(parts);
}

/* Points are easy, ranges harder even if they hold few rows, and rows not yet found hardest. */
static double difficulty_of(const Survey *survey, const RangeTree *tree)
{
    double rows = survey->rows.count;
    int points = 0;
    for (int segment = 0; segment < tree->segment_count; segment++)
        points += tree->segments[segment]->kept && range_is_point(tree->segments[segment]);
    NoisyCount missing = noisy_difference(survey->rows, tree->root.pooled);
    double missing_share = fmax(missing.count - sqrt(missing.variance) / 2, 0) / rows;
    return LEAST_DIFFICULTY + DIFFICULTY_PER_POINT * LESSER(points, 8) +
           RANGE_DIFFICULTY * pow(rows_in_ranges(tree) / rows, 0.2) +
           MISSING_DIFFICULTY * sqrt(missing_share);
}

/* Looks for many missing rows in one wide bin, if the noise would hide them in narrow ones. */
static void focus_on_missing_rows(const Survey *survey, RangeTree *tree)
{
    double missing = survey->rows.count - tree->root.pooled.count;
    double noise = survey_noise(survey, survey->spent + survey->allowance);
    if (missing > FOCUS_LEAST_SHARE * survey->rows.count && missing < FOCUS_MOST_DEVIATIONS * noise)
        tree->focus = choose_focus(tree, missing);
}

static void run_number_round(Survey *survey, int round)
{
    Numbers *numbers = survey->state;
    RangeTree *tree = numbers->tree;
    if (round > 0) {
        while (numbers->zooms < MAX_ZOOMS && zoom(survey, tree))
            numbers->zooms++;
        double step_share = survey->feature->whole ? WHOLE_STEP_SHARE : FLOAT_STEP_SHARE;
        if (round == ROUNDS - 1)
            numbers->steps =
                measure_steps(survey, tree, rows_in_ranges(tree), step_share * survey->allowance);
        refine(survey, tree, round);
        if (round == FOCUS_ROUND)
            focus_on_missing_rows(survey, tree);
    }
    measure_segments(survey, tree, ROUND_SHARES[round] * survey->allowance);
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
    Domain domain = make_number_modes(survey, numbers->tree, &numbers->steps);
    range_tree_close(numbers->tree);
    return domain;
}

const SurveyMethod NUMBER_SURVEY = {open_numbers, run_number_round, count_number_rows,
                                    close_numbers};
