#include "discovery/contents.h"

#include <math.h>

#include "base/common.h"

/* Of the curator's budget, the most that the first look at all candidates may take. */
#define FIRST_LOOK_SHARE 0.1
/* Of what a measurement may take, the least that it does. */
#define LEAST_SHARE 0.02
/* The noise that each look aims for, and that past which the first is not worth taking. */
#define FIRST_NOISE_PER_ROW (1.0 / 60)
#define ROUGH_NOISE_PER_ROW (1.0 / 40)
#define CLOSE_NOISE_PER_ROW (1.0 / 400)
#define USELESS_NOISE_PER_ROW (1.0 / 10)
/* The deviations by which a count must differ from zero. */
#define SURE 5
/* Of the values that have a digit, the share that may be in no format. */
#define MAX_STRAY_SHARE 0.2
/* Text with up to about 50 values, all of them frequent, is best left as categories. */
#define COMMON_VALUE_SHARE 0.015
#define MIN_RARE_SHARE 0.25
#define MAX_REPEAT_SHARE 0.01

/* What the first look showed of a candidate. */
typedef struct Sighting {
    double kinds[SHAPE_KIND_COUNT], values, noise;
    bool has_format, has_members, seldom_repeats;
} Sighting;

typedef struct Search {
    Curator *curator;
    double rows, label_threshold;
    double close_cost; /* the most for one measurement of the closer look */
} Search;

static int kind_of(const void *unused, Cell cell)
{
    return cell_is_null(cell) ? -1 : (int)(cell.key & 7);
}

/* The cost of this noise, within a limit. A large budget buys less noise than was asked for. */
static double limited_cost(const Curator *curator, double noise, double limit)
{
    double cost = pow(curator_noise(curator, 1) / GREATER(noise, 1), 2);
    return CLAMP(cost, LEAST_SHARE * limit, limit);
}

/* The rows that are among the first `rank` of their value, and the rest. */
static double *measure_repeats(const Search *search, int feature, double rank, double cost)
{
    return measure_ranks(search->curator, feature, EVERY_CELL, (double[]){0, rank}, 2, cost);
}

static bool needs_kinds(const Candidate *candidate)
{
    return candidate->may_have_format || candidate->may_be_document;
}

static bool needs_repeats(const Candidate *candidate)
{
    return candidate->may_be_key || candidate->type == PROBED_ARRAY;
}

static double formatted_rows(const Candidate *candidate, const Sighting *sighting)
{
    double times = sighting->kinds[SHAPE_TIME];
    return candidate->type == PROBED_INTEGER ? times : fmax(times, sighting->kinds[SHAPE_NUMBER]);
}

static void look_at_kinds(const Search *search, const Candidate *candidate, double cost,
                          Sighting *sighting)
{
    const double *kinds = measure_histogram(search->curator, candidate->features[PROBE_FINGERPRINT],
                                            (Binning){SHAPE_KIND_COUNT, kind_of}, cost);
    memcpy(sighting->kinds, kinds, sizeof sighting->kinds);
    for (int kind = 0; kind < SHAPE_KIND_COUNT; kind++)
        sighting->values += kinds[kind];
    double formatted = formatted_rows(candidate, sighting), noise = sighting->noise;
    double strays = sighting->values - kinds[SHAPE_BLANK] - formatted;
    sighting->has_format = candidate->may_have_format && formatted > SURE * noise &&
                           strays <= MAX_STRAY_SHARE * formatted + SURE * noise;
    sighting->has_members = candidate->may_be_document && kinds[SHAPE_DOCUMENT] > SURE * noise &&
                            kinds[SHAPE_DOCUMENT] > sighting->values / 2 - SURE * noise;
}

static void look_at_repeats(const Search *search, const Candidate *candidate, double cost,
                            Sighting *sighting)
{
    bool is_array = candidate->type == PROBED_ARRAY;
    const double *counts = measure_repeats(search, candidate->features[PROBE_FINGERPRINT],
                                           is_array ? search->label_threshold / 2 : 1, cost);
    sighting->values = counts[0] + counts[1];
    if (counts[0] <= SURE * sighting->noise)
        return;
    if (is_array)
        sighting->has_members = counts[0] > MIN_RARE_SHARE * sighting->values;
    else
        sighting->seldom_repeats = counts[1] <= MAX_REPEAT_SHARE * counts[0] + 4 * sighting->noise;
}

static double close_cost(const Search *search, double rows)
{
    return limited_cost(search->curator, CLOSE_NOISE_PER_ROW * rows, search->close_cost);
}

static ReleasedLabels frequent_labels(const Search *search, int feature, double cost)
{
    double nulls;
    return measure_labels(search->curator, feature, cost, &nulls);
}

static int is_of_other_kind(const void *kind, Cell cell)
{
    return kind_of(NULL, cell) != *(const int *)kind;
}

/* A value with twice the rows that make it common has as many in its second lot as in its first. */
static bool has_many_values(const Search *search, const Candidate *candidate, int kind, double rows)
{
    double common = fmax(search->label_threshold / 2, COMMON_VALUE_SHARE * rows) + 1;
    const double *counts = measure_ranks(
        search->curator, candidate->features[PROBE_FINGERPRINT],
        (Binning){1, is_of_other_kind, &kind}, (double[]){0, common, 2 * common}, 3,
        limited_cost(search->curator, ROUGH_NOISE_PER_ROW * rows, search->close_cost));
    return counts[0] - counts[1] > MIN_RARE_SHARE * rows;
}

static void find_format(const Search *search, Candidate *candidate, const Sighting *sighting)
{
    double rows = formatted_rows(candidate, sighting), cost = close_cost(search, rows);
    int main_kind = rows == sighting->kinds[SHAPE_TIME] ? SHAPE_TIME : SHAPE_NUMBER;
    if (candidate->type == PROBED_TEXT && !has_many_values(search, candidate, main_kind, rows))
        return;
    ReleasedLabels shapes = frequent_labels(search, candidate->features[PROBE_SHAPE], cost);
    FoundFormat found = merge_shapes(shapes.labels, shapes.count);
    bool is_identifier = found.is_code || (found.is_number && candidate->is_named_like_code);
    if (!found.pattern || found.rows < rows / 3 || is_identifier)
        return;
    candidate->format = found.pattern;
    const double *kinds = measure_histogram(search->curator, candidate->features[PROBE_FINGERPRINT],
                                            (Binning){SHAPE_KIND_COUNT, kind_of}, cost);
    double most_strays = 4 * curator_noise(search->curator, cost);
    candidate->has_only_format = true;
    for (int kind = 0; kind < SHAPE_KIND_COUNT; kind++)
        if (kind != main_kind && kinds[kind] > most_strays)
            candidate->has_only_format = false;
}

/* Members share the rows among them, so they get all the budget that there is for them. */
static void find_members(const Search *search, Candidate *candidate, const Sighting *sighting)
{
    double cost = close_cost(search, sighting->values / MAX_MEMBERS);
    ReleasedLabels singles = frequent_labels(search, candidate->features[PROBE_DETAIL], cost);
    if (candidate->type == PROBED_ARRAY) {
        candidate->members = merge_elements(singles);
        return;
    }
    ReleasedLabels lists = frequent_labels(search, candidate->features[PROBE_SHAPE],
                                           close_cost(search, sighting->values));
    candidate->members = merge_members(singles, lists, sighting->kinds[SHAPE_DOCUMENT]);
}

/*
 * Measurements can all differ too, but only if they are sparse. In a sample of the rows, a value
 * meets its repeats only at the sampling rate.
 */
static bool is_key(const Search *search, const Candidate *candidate, double rows)
{
    double allowed = MAX_REPEAT_SHARE * rows * curator_holding_rate(search->curator);
    double cost = limited_cost(search->curator, allowed / 4, search->close_cost);
    double noise = curator_noise(search->curator, cost);
    if (noise > (candidate->is_named_like_key ? 2 : 1) * allowed ||
        measure_repeats(search, candidate->features[PROBE_FINGERPRINT], 1, cost)[1] >
            allowed + 3 * noise)
        return false;
    return candidate->is_named_like_key ||
           measure_repeats(search, candidate->features[PROBE_DETAIL], 1, cost)[1] > rows / 2;
}

static void look_closer(Search *search, Candidate *candidates, const Sighting *sightings, int count)
{
    int measurements = 0, thresholded = 0;
    for (int i = 0; i < count; i++) {
        int label_lists = sightings[i].has_members && candidates[i].type != PROBED_TEXT ? 2 : 0;
        measurements += 3 * sightings[i].has_format + 2 * sightings[i].seldom_repeats + label_lists;
        thresholded += sightings[i].has_format + label_lists;
    }
    curator_calibrate(search->curator, (BudgetPlan){thresholded});
    search->close_cost = curator_remaining(search->curator) / GREATER(measurements, 1);
    for (int i = 0; i < count; i++) {
        Candidate *candidate = &candidates[i];
        if (sightings[i].has_members && candidate->type == PROBED_TEXT)
            candidate->is_document = true;
        else if (sightings[i].has_members)
            find_members(search, candidate, &sightings[i]);
        else if (sightings[i].has_format)
            find_format(search, candidate, &sightings[i]);
        if (sightings[i].seldom_repeats && !candidate->format && !candidate->is_document)
            candidate->is_key = is_key(search, candidate, sightings[i].values);
    }
}

void discover_contents(Curator *curator, Candidate *candidates, int count, double label_threshold)
{
    Search search = {curator, curator_held_rows(curator), label_threshold};
    int measurements = 0;
    for (int i = 0; i < count; i++)
        measurements += needs_kinds(&candidates[i]) + needs_repeats(&candidates[i]);
    double cost = limited_cost(curator, FIRST_NOISE_PER_ROW * search.rows,
                               FIRST_LOOK_SHARE * curator_remaining(curator) / measurements);
    double noise = curator_noise(curator, cost);
    if (noise > USELESS_NOISE_PER_ROW * search.rows)
        return;
    Sighting *sightings = ALLOCATE(Sighting, count);
    for (int i = 0; i < count; i++) {
        sightings[i].noise = noise;
        if (needs_kinds(&candidates[i]))
            look_at_kinds(&search, &candidates[i], cost, &sightings[i]);
        if (needs_repeats(&candidates[i]))
            look_at_repeats(&search, &candidates[i], cost, &sightings[i]);
    }
    look_closer(&search, candidates, sightings, count);
}
