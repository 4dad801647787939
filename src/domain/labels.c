/* The survey of a feature of labels, public or private. */
#include <stdlib.h>

#include "base/common.h"
#include "base/random.h"
#include "domain/survey.h"
#include "privacy/marginals.h"

#define MAX_LABEL_MODES 64
/* By this round the number features have shown how much they need. */
#define MAIN_ROUND 2
/* The first search takes this much of the allowance, to find labels with this share of rows. */
#define FIRST_SEARCH_LEAST 0.2
#define FIRST_SEARCH_MOST 0.3
#define COMMON_LABEL_SHARE 0.15
/* After each search, this share of its cost counts the rare tail. */
#define FIRST_RECOUNT 0.25
#define LAST_RECOUNT 0.05
/* See Survey.difficulty. */
#define FIRST_DIFFICULTY 4.5
#define DIFFICULTY_PER_LABEL 0.3
#define MAX_COUNTING_DIFFICULTY 6
#define MAX_TAIL_DIFFICULTY 60
/* Where no label is common, as with names, more budget seldom finds any. */
#define MAX_UNSEEN_DIFFICULTY 8

/* A histogram has these bins, and then one for each known label. */
enum {
    NULL_BIN,
    RARE_BIN,
    FIRST_LABEL_BIN,
};

typedef struct Category {
    Bin bin;
    Cell cell;
    NoisyCount rows;
    int mode;
} Category;

typedef struct Labels {
    Category *bins;
    int bin_count;
    int *slots; /* an open-addressed index of the labels' bins by cell; 0 is free */
    size_t slot_count;
} Labels;

static int *slot_for(const Labels *labels, Cell cell)
{
    size_t slot = scale_bits(scramble(cell.key), labels->slot_count);
    while (labels->slots[slot] && labels->bins[labels->slots[slot]].cell.key != cell.key)
        slot = (slot + 1) % labels->slot_count;
    return &labels->slots[slot];
}

static int bin_of(const void *labels, Cell cell)
{
    if (cell_is_null(cell))
        return NULL_BIN;
    int bin = *slot_for(labels, cell);
    return bin ? bin : RARE_BIN;
}

static int mode_of(const void *labels, Cell cell)
{
    return ((const Labels *)labels)->bins[bin_of(labels, cell)].mode;
}

static void make_room(Labels *labels, int more)
{
    REALLOCATE(labels->bins, labels->bin_count + more);
    deallocate(labels->slots);
    labels->slot_count = 4 * (size_t)(labels->bin_count + more);
    labels->slots = ALLOCATE(int, labels->slot_count);
    for (int bin = FIRST_LABEL_BIN; bin < labels->bin_count; bin++)
        *slot_for(labels, labels->bins[bin].cell) = bin;
}

static Category *find_or_add(Labels *labels, Cell cell, char *label)
{
    int *slot = slot_for(labels, cell);
    if (!*slot) {
        *slot = labels->bin_count++;
        labels->bins[*slot] = (Category){{BIN_LABEL, .label = label}, cell, UNMEASURED};
    }
    return &labels->bins[*slot];
}

static bool is_public(const Survey *survey)
{
    return survey->feature->kind == FEATURE_PUBLIC_LABELS;
}

static double counting_difficulty(const Labels *labels)
{
    return fmin(DIFFICULTY_PER_LABEL * GREATER(labels->bin_count - FIRST_LABEL_BIN, 1),
                MAX_COUNTING_DIFFICULTY);
}

static void open_labels(Survey *survey)
{
    const Feature *feature = survey->feature;
    Labels *labels = survey->state = ALLOCATE(Labels, 1);
    const Category first[] = {{{BIN_NULL}, .rows = UNMEASURED}, {{BIN_RARE}, .rows = UNMEASURED}};
    labels->bins = duplicate(first, COUNT_OF(first), sizeof(Category));
    labels->bin_count = FIRST_LABEL_BIN;
    make_room(labels, feature->label_count);
    for (int position = 0; is_public(survey) && position < feature->label_count; position++)
        find_or_add(labels, (Cell){.key = position}, feature->labels[position]);
    survey->difficulty = is_public(survey) ? counting_difficulty(labels) : FIRST_DIFFICULTY;
}

static NoisyCount sum_of_labels(const Labels *labels)
{
    NoisyCount sum = {0};
    for (int bin = FIRST_LABEL_BIN; bin < labels->bin_count; bin++)
        sum = noisy_sum(sum, labels->bins[bin].rows);
    return sum;
}

/* Those of the `rows` that hold neither NULL nor a known label. */
static NoisyCount rare_rows(const Survey *survey, NoisyCount rows)
{
    const Labels *labels = survey->state;
    NoisyCount known = sum_of_labels(labels);
    if (survey->feature->nullable)
        known = noisy_sum(known, labels->bins[NULL_BIN].rows);
    return noisy_pool(labels->bins[RARE_BIN].rows, noisy_difference(rows, known));
}

static void count_known_labels(Survey *survey, double cost)
{
    Labels *labels = survey->state;
    NoisyCount *counts = survey_measure(survey, (Binning){labels->bin_count, bin_of, labels}, cost);
    for (int bin = 0; bin < labels->bin_count; bin++)
        labels->bins[bin].rows = noisy_pool(labels->bins[bin].rows, counts[bin]);
    deallocate(counts);
}

static void discover_labels(Survey *survey, double cost)
{
    Labels *labels = survey->state;
    double variance = pow(survey_noise(survey, cost), 2);
    NoisyCount nulls = {0, variance};
    ReleasedLabels found = measure_labels(survey->curator, survey->index, cost, &nulls.count);
    survey_charge(survey, cost);
    labels->bins[NULL_BIN].rows = noisy_pool(labels->bins[NULL_BIN].rows, nulls);
    labels->bins[RARE_BIN].rows = UNMEASURED; /* it now stands for fewer labels */
    make_room(labels, found.count);
    for (const ReleasedLabel *label = found.labels; label < found.labels + found.count; label++) {
        Category *bin = find_or_add(labels, label->cell, label->label);
        bin->rows = noisy_pool(bin->rows, (NoisyCount){label->count, variance});
    }
}

/* A cheap search, if one is affordable, shows whether labels are hidden under the threshold. */
static void search_cheaply(Survey *survey)
{
    Labels *labels = survey->state;
    double cost = FIRST_SEARCH_LEAST * survey->allowance;
    double shortfall =
        label_threshold(survey->curator, cost) / (COMMON_LABEL_SHARE * survey->rows.count);
    cost *= fmax(shortfall * shortfall, 1);
    if (cost > FIRST_SEARCH_MOST * survey->allowance)
        return;
    discover_labels(survey, cost);
    count_known_labels(survey, cost * FIRST_RECOUNT);

    /* The share that is lost falls about as the threshold does. */
    NoisyCount rare = rare_rows(survey, survey->rows);
    double hidden = fmax(rare.count, 0) + sqrt(rare.variance) / 2;
    double limit =
        labels->bin_count > FIRST_LABEL_BIN ? MAX_TAIL_DIFFICULTY : MAX_UNSEEN_DIFFICULTY;
    survey->difficulty =
        counting_difficulty(labels) + fmin(hidden / survey_noise(survey, cost), limit);
}

static void run_label_round(Survey *survey, int round)
{
    if (round == 0 && !is_public(survey))
        search_cheaply(survey);
    if (round != MAIN_ROUND)
        return;
    /* A search no finer than the first would find nothing new. */
    if (!is_public(survey) && survey->allowance > survey->spent)
        discover_labels(survey, (1 - LAST_RECOUNT) * survey->allowance);
    count_known_labels(survey, survey->allowance);
    survey->is_finished = true;
}

static NoisyCount count_label_rows(const Survey *survey)
{
    const Labels *labels = survey->state;
    NoisyCount total = sum_of_labels(labels);
    if (survey->feature->nullable)
        total = noisy_sum(total, labels->bins[NULL_BIN].rows);
    return survey->feature->exhaustive ? total : noisy_sum(total, labels->bins[RARE_BIN].rows);
}

static int by_falling_count(const void *a, const void *b)
{
    const Category *first = *(Category *const *)a;
    const Category *second = *(Category *const *)b;
    int order = COMPARE(second->rows.count, first->rows.count);
    return order ? order : COMPARE(first, second);
}

static void add_mode(Domain *domain, Category **bins, int bin_count)
{
    DomainMode mode = {ALLOCATE(Bin, bin_count), bin_count};
    for (int i = 0; i < bin_count; i++) {
        mode.count += bins[i]->rows.count;
        mode.variance += bins[i]->rows.variance;
        bins[i]->mode = domain->mode_count;
    }
    for (int i = 0; i < bin_count; i++) {
        mode.bins[i] = bins[i]->bin;
        mode.bins[i].weight = bin_weight(bins[i]->rows.count, mode.count);
    }
    domain->modes[domain->mode_count++] = mode;
}

/* Common labels get a mode each. If there are too many, the rest share modes of equal mass. */
static void add_label_modes(Domain *domain, Category **bins, int bin_count, int mode_limit)
{
    double rows_left = 0;
    for (int i = 0; i < bin_count; i++)
        rows_left += bins[i]->rows.count;
    for (int first = 0, modes_left = mode_limit; first < bin_count; modes_left--) {
        int end = first + 1;
        double rows = bins[first]->rows.count;
        while (end < bin_count && bin_count - end >= modes_left &&
               (modes_left == 1 || rows + bins[end]->rows.count / 2 < rows_left / modes_left))
            rows += bins[end++]->rows.count;
        add_mode(domain, bins + first, end - first);
        rows_left -= rows;
        first = end;
    }
}

/* The bins that may be generated: the labels by falling count, then NULL and the rare tail. */
static int list_kept_bins(const Survey *survey, Category **kept)
{
    const Labels *labels = survey->state;
    const Feature *feature = survey->feature;
    int count = 0;
    for (int bin = FIRST_LABEL_BIN; bin < labels->bin_count; bin++)
        kept[count++] = &labels->bins[bin];
    qsort(kept, count, sizeof *kept, by_falling_count);
    if (feature->nullable && noisy_passes(labels->bins[NULL_BIN].rows, survey->risk / 2))
        kept[count++] = &labels->bins[NULL_BIN];
    /* The pooled rows hold the tail's own noise, which a test on them would count twice. */
    if (!feature->exhaustive && noisy_passes(rare_rows(survey, survey->counted), survey->risk / 2))
        kept[count++] = &labels->bins[RARE_BIN];
    if (count == 0)
        kept[count++] = &labels->bins[feature->nullable ? NULL_BIN : RARE_BIN];
    return count;
}

static Domain close_labels(Survey *survey)
{
    Labels *labels = survey->state;
    Category **kept = ALLOCATE(Category *, labels->bin_count);
    int kept_count = list_kept_bins(survey, kept);

    /* Rows in bins that are not kept are coded as the first mode, so they count towards it. */
    NoisyCount *counts = ALLOCATE(NoisyCount, kept_count);
    for (int i = 0; i < kept_count; i++)
        counts[i] = kept[i]->rows;
    if (!survey->feature->exhaustive && kept[kept_count - 1]->bin.kind != BIN_RARE) {
        NoisyCount rare = rare_rows(survey, survey->rows);
        if (noisy_deviations(rare) > 1)
            counts[0] = noisy_sum(counts[0], rare);
    }
    fit_to_total(counts, kept_count, survey->rows);
    for (int i = 0; i < kept_count; i++)
        kept[i]->rows = counts[i];

    Domain domain = {ALLOCATE(DomainMode, MAX_LABEL_MODES)};
    int label_count = labels->bin_count - FIRST_LABEL_BIN;
    add_label_modes(&domain, kept, label_count, MAX_LABEL_MODES - (kept_count - label_count));
    for (int i = label_count; i < kept_count; i++)
        add_mode(&domain, &kept[i], 1);
    curator_code_feature(survey->curator, survey->index,
                         (Binning){domain.mode_count, mode_of, labels});
    deallocate(counts);
    deallocate(kept);
    deallocate(labels->bins);
    deallocate(labels->slots);
    return domain;
}

const SurveyMethod LABEL_SURVEY = {open_labels, run_label_round, count_label_rows, close_labels};
