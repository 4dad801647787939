#include "domain/labels.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "privacy/prior.h"

#define USUAL_LABEL_MODES 64
/* The first search takes this much of the allowance, to find labels with this share of rows. */
#define FIRST_SEARCH_LEAST 0.2
#define FIRST_SEARCH_MOST 0.3
#define COMMON_LABEL_SHARE 0.15
/* After each search, this share of its cost counts the rare tail. */
#define FIRST_RECOUNT_SHARE 0.25
#define RECOUNT_SHARE 0.1
#define ONLY_COUNT_SHARE 0.5
#define MANY_ROWS_PER_UNIT 5
/* A rare tail of this many deviations and this share is counted again, with up to this claim. */
#define DOUBTFUL_DEVIATIONS 2.2
#define DOUBTFUL_SHARE 0.06
#define SETTLING_CLAIM 2
/* Features with up to this share of rows hidden search jointly, with at most so much allowance. */
#define MAX_JOINT_TAIL 0.15
#define MAX_JOINT_ALLOWANCE 0.85
/* Rows in no bin are reported at this many. */
#define UNFITTED_DEVIATIONS 3.5
/* A prior's labels are counted from this many deviations, and kept if they pass at this risk. */
#define PRIOR_LABEL_DEVIATIONS 1.0
#define MIN_PRIOR_LABEL_ROWS 10
#define PRIOR_LABEL_RISK 0.02
/* See Survey.difficulty. */
#define FIRST_DIFFICULTY 4.5
#define DIFFICULTY_PER_LABEL 0.3
#define MAX_COUNTING_DIFFICULTY 6
#define MAX_TAIL_DIFFICULTY 80
/* A prior raises it by this power of the noise that it takes away, up to this factor. */
#define TAIL_GAIN_POWER 8
#define MAX_TAIL_GAIN 6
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
    NoisyCount rows;
    int mode;          /* -1 if it is not kept */
    bool is_suggested; /* by the prior, and no search has found it */
} Category;

typedef struct Labels {
    KeyTable cells; /* of the known labels */
    Category *bins;
    int bin_count;
    bool has_searched_jointly;
} Labels;

static int bin_of(const void *context, Cell cell)
{
    const Labels *labels = context;
    if (cell_is_null(cell))
        return NULL_BIN;
    int number = key_table_find(&labels->cells, cell.key);
    return number < 0 ? RARE_BIN : FIRST_LABEL_BIN + number;
}

static int mode_of(const void *labels, Cell cell)
{
    return ((const Labels *)labels)->bins[bin_of(labels, cell)].mode;
}

static int is_known(const void *labels, Cell cell)
{
    return bin_of(labels, cell) != RARE_BIN;
}

/* There must be room for it. */
static Category *find_or_add(Labels *labels, Cell cell, char *label)
{
    int bin = FIRST_LABEL_BIN + key_table_add(&labels->cells, cell.key);
    if (bin == labels->bin_count)
        labels->bins[labels->bin_count++] = (Category){{BIN_LABEL, .label = label}, UNMEASURED};
    return &labels->bins[bin];
}

static bool is_public(const Survey *survey)
{
    return survey->feature->kind == FEATURE_PUBLIC_LABELS;
}

static double counting_difficulty(const Labels *labels)
{
    return fmin(DIFFICULTY_PER_LABEL * GREATER(labels->cells.size, 1), MAX_COUNTING_DIFFICULTY);
}

static void open_labels(Survey *survey)
{
    const Feature *feature = survey->feature;
    Labels *labels = survey->state = ALLOCATE(Labels, 1);
    labels->bins = ALLOCATE(Category, FIRST_LABEL_BIN + feature->label_count);
    labels->bins[labels->bin_count++] = (Category){{BIN_NULL}, UNMEASURED, -1};
    labels->bins[labels->bin_count++] = (Category){{BIN_RARE}, UNMEASURED, -1};
    for (int position = 0; is_public(survey) && position < feature->label_count; position++)
        find_or_add(labels, (Cell){.key = position}, feature->labels[position]);
    survey->difficulty = is_public(survey) ? counting_difficulty(labels) : FIRST_DIFFICULTY;
}

/* Labels that a prior has are no secret, and so need not pass the threshold of a search. */
static void suggest_labels(Survey *survey)
{
    const Curator *prior = curator_prior(survey->curator);
    if (!prior || is_public(survey))
        return;
    Labels *labels = survey->state;
    double least = PRIOR_LABEL_DEVIATIONS * survey_noise(survey, survey->allowance) /
                   survey->rows.count * (double)prior_row_count(prior);
    ReleasedLabels found = prior_labels(prior, survey->index, fmax(least, MIN_PRIOR_LABEL_ROWS));
    REALLOCATE(labels->bins, labels->bin_count + found.count);
    for (const ReleasedLabel *label = found.labels; label < found.labels + found.count; label++) {
        if (is_known(labels, label->cell))
            continue;
        Category *bin = find_or_add(labels, label->cell, label->label);
        bin->is_suggested = true;
        bin->mode = -1;
    }
}

static void count_known_labels(Survey *survey, double cost)
{
    Labels *labels = survey->state;
    NoisyCount *counts = survey_measure(survey, (Binning){labels->bin_count, bin_of, labels}, cost);
    for (int bin = 0; bin < labels->bin_count; bin++)
        labels->bins[bin].rows = noisy_pool(labels->bins[bin].rows, counts[bin]);
    deallocate(counts);
}

/* Where units have many rows, a search finds more if it does not count them. */
static bool search_counts_rows(const Survey *survey)
{
    return curator_noise(survey->curator, 1) < MANY_ROWS_PER_UNIT;
}

static double recount_share(const Survey *survey)
{
    return search_counts_rows(survey) ? RECOUNT_SHARE : ONLY_COUNT_SHARE;
}

static void take_labels(Survey *survey, ReleasedLabels found, double variance)
{
    Labels *labels = survey->state;
    int bins_before = labels->bin_count;
    REALLOCATE(labels->bins, labels->bin_count + found.count);
    for (const ReleasedLabel *label = found.labels; label < found.labels + found.count; label++) {
        Category *bin = find_or_add(labels, label->cell, label->label);
        bin->is_suggested = false;
        bin->rows = noisy_pool(bin->rows, (NoisyCount){label->count, variance});
    }
    if (labels->bin_count > bins_before) {
        /* It now stands for fewer labels. */
        labels->bins[RARE_BIN].rows = UNMEASURED;
        survey->unforeseen_bin = RARE_BIN;
    }
}

static void search(Survey *survey, double cost)
{
    Labels *labels = survey->state;
    double variance = search_counts_rows(survey) ? pow(survey_noise(survey, cost), 2) : INFINITY;
    NoisyCount nulls = {0, variance};
    ReleasedLabels found = measure_labels(survey->curator, survey->index, cost,
                                          search_counts_rows(survey) ? &nulls.count : NULL);
    survey_charge(survey, cost);
    labels->bins[NULL_BIN].rows = noisy_pool(labels->bins[NULL_BIN].rows, nulls);
    take_labels(survey, found, variance);
}

/* The rows that hold NULL or a known label. */
static NoisyCount known_rows(const Survey *survey)
{
    const Labels *labels = survey->state;
    NoisyCount sum = survey->feature->nullable ? labels->bins[NULL_BIN].rows : (NoisyCount){0};
    for (int bin = FIRST_LABEL_BIN; bin < labels->bin_count; bin++)
        sum = noisy_sum(sum, labels->bins[bin].rows);
    return sum;
}

/* Closer than the rare bin's own count, but no basis for a test: the rows share its noise. */
static NoisyCount hidden_rows(const Survey *survey)
{
    const Labels *labels = survey->state;
    return noisy_pool(labels->bins[RARE_BIN].rows,
                      noisy_difference(survey->rows, known_rows(survey)));
}

/* A cheap search, if one is affordable, shows whether labels are hidden under the threshold. */
static void search_cheaply(Survey *survey)
{
    double cost = FIRST_SEARCH_LEAST * survey->allowance;
    double shortfall =
        label_threshold(survey->curator, cost) / (COMMON_LABEL_SHARE * survey->rows.count);
    cost *= fmax(shortfall * shortfall, 1);
    if (cost > FIRST_SEARCH_MOST * survey->allowance)
        return;
    search(survey, cost);
    count_known_labels(survey, cost * FIRST_RECOUNT_SHARE);

    /* The share that is lost falls about as the threshold does. */
    NoisyCount rare = hidden_rows(survey);
    double hidden = fmax(rare.count, 0) + sqrt(rare.variance) / 2;
    const Labels *labels = survey->state;
    double limit = labels->cells.size > 0 ? MAX_TAIL_DIFFICULTY : MAX_UNSEEN_DIFFICULTY;
    double tail = fmin(hidden / survey_noise(survey, cost), limit);
    /* The search that a prior was made with would find nothing new, so this one must be finer. */
    survey->difficulty = counting_difficulty(labels) +
                         tail * fmin(pow(1 + survey->prior_gain, TAIL_GAIN_POWER), MAX_TAIL_GAIN);
}

/* Names stay hidden at any price, but a hundred towns of equal size all show at once. */
static void plan_main_search(Survey *survey)
{
    NoisyCount hidden = hidden_rows(survey);
    double rows = isinf(hidden.variance) ? survey->rows.count : hidden.count, squares;
    if (rows < 1)
        return;
    double cost = survey_plan_search(survey, (Binning){1, is_known, survey->state}, rows, &squares);
    survey->request = fmax(cost * (1 + recount_share(survey)) - survey->allowance, 0);
}

static double hidden_share(const Survey *survey)
{
    return fmax(hidden_rows(survey).count, 0) / survey->rows.count;
}

static bool has_small_tail(const Survey *survey)
{
    if (survey->method != &LABEL_SURVEY || is_public(survey) || !search_counts_rows(survey))
        return false;
    const Labels *labels = survey->state;
    return survey->allowance > 0 && isfinite(labels->bins[RARE_BIN].rows.variance) &&
           hidden_share(survey) < MAX_JOINT_TAIL;
}

/* A row counts for one of its hidden labels, so the other features' tails thin the counts. */
static void take_thinned_labels(Survey *survey, ReleasedLabels found, double other_tails,
                                double cost)
{
    double thinning = other_tails > 1e-6 ? other_tails / -expm1(-other_tails) : 1, mean = 0;
    for (int i = 0; i < found.count; i++) {
        found.labels[i].count *= thinning;
        mean += found.labels[i].count / found.count;
    }
    /* Rare labels may go together more or less often than by chance. */
    double doubt = mean * (thinning - 1) / 2;
    take_labels(survey, found, pow(thinning * survey_noise(survey, cost), 2) + doubt * doubt);
}

void search_small_tails(Survey *surveys, int survey_count)
{
    LabelSearch *searches = ALLOCATE(LabelSearch, survey_count);
    int count = 0;
    for (Survey *survey = surveys; survey < surveys + survey_count; survey++)
        if (has_small_tail(survey))
            searches[count++] = (LabelSearch){survey->index, {1, is_known, survey->state}};
    double cost = 0, tails = 0;
    for (int i = 0; i < count && count > 1; i++) {
        Survey *survey = &surveys[searches[i].feature];
        Labels *labels = survey->state;
        double part = MAX_JOINT_ALLOWANCE * survey->allowance *
                      (1 - counting_difficulty(labels) / survey->difficulty);
        survey_charge(survey, part);
        cost += part;
        tails += hidden_share(survey);
        labels->has_searched_jointly = true;
    }
    if (cost > 0)
        measure_labels_jointly(surveys->curator, searches, count, cost);
    for (int i = 0; i < count && cost > 0; i++) {
        Survey *survey = &surveys[searches[i].feature];
        take_thinned_labels(survey, searches[i].found, tails - hidden_share(survey), cost);
    }
    deallocate(searches);
}

static bool is_kept(const Survey *survey, int bin)
{
    const Labels *labels = survey->state;
    bool is_allowed = bin == NULL_BIN ? survey->feature->nullable : !survey->feature->exhaustive;
    return is_allowed && noisy_passes(labels->bins[bin].rows, survey->risk / 2);
}

/* Asks for another count where the rare tail looks real, but has not passed its test. */
static void settle_doubts(Survey *survey)
{
    NoisyCount hidden = hidden_rows(survey);
    if (!survey->feature->exhaustive && !is_kept(survey, RARE_BIN) &&
        noisy_deviations(hidden) > DOUBTFUL_DEVIATIONS &&
        hidden.count > DOUBTFUL_SHARE * survey->rows.count)
        survey->request = fmin(survey->claim_cost * SETTLING_CLAIM,
                               pow(6 * curator_noise(survey->curator, 1) / hidden.count, 2));
}

static void run_label_round(Survey *survey, int round)
{
    const Labels *labels = survey->state;
    if (round == 0)
        suggest_labels(survey);
    if (round == 0 && !is_public(survey) && survey->sampling_rate == 1)
        search_cheaply(survey);
    if (round == MAIN_ROUND - 1 && !is_public(survey))
        plan_main_search(survey);
    if (round < MAIN_ROUND)
        return;
    survey->sampling_rate = 1;
    /* A search no finer than the first would find nothing new. */
    if (round == MAIN_ROUND && !is_public(survey) && !labels->has_searched_jointly &&
        (survey->allowance > survey->spent || labels->cells.size == 0))
        search(survey, survey->allowance / (1 + recount_share(survey)));
    count_known_labels(survey, survey->allowance);
    survey->is_finished = true;
    settle_doubts(survey);
}

static NoisyCount count_label_rows(const Survey *survey)
{
    const Labels *labels = survey->state;
    NoisyCount rare = labels->bins[RARE_BIN].rows;
    bool is_empty = survey->feature->exhaustive && noisy_deviations(rare) < 3;
    return is_empty ? known_rows(survey) : noisy_sum(known_rows(survey), rare);
}

static int by_falling_count(const void *a, const void *b)
{
    const Category *first = *(Category *const *)a;
    const Category *second = *(Category *const *)b;
    int order = COMPARE(second->rows.count, first->rows.count);
    return order ? order : COMPARE(first, second);
}

static int by_text(const void *a, const void *b)
{
    return strcmp((*(Category *const *)a)->bin.label, (*(Category *const *)b)->bin.label);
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

/*
 * Common labels get a mode each. If there are too many, the rest share modes of equal mass in the
 * order of their text, since postcodes, product codes and paths that start alike behave alike.
 */
static void add_label_modes(Domain *domain, Category **bins, int count, int modes_left)
{
    double rows_left = 0;
    for (int i = 0; i < count; i++)
        rows_left += bins[i]->rows.count;
    qsort(bins, count, sizeof *bins, by_falling_count);
    while (count > 0 && (count <= modes_left ||
                         (modes_left > 1 && bins[0]->rows.count * modes_left > rows_left))) {
        rows_left -= bins[0]->rows.count;
        add_mode(domain, bins++, 1);
        count--;
        modes_left--;
    }
    qsort(bins, count, sizeof *bins, by_text);
    for (int first = 0, end = 1; first < count; first = end++, modes_left--) {
        double rows = bins[first]->rows.count;
        while (end < count && count - end >= modes_left &&
               (modes_left == 1 || rows + bins[end]->rows.count / 2 < rows_left / modes_left))
            rows += bins[end++]->rows.count;
        add_mode(domain, bins + first, end - first);
        rows_left -= rows;
    }
}

/* Rows in bins that are not kept are spread over the others, in proportion to their counts. */
static void fit_counts(const Survey *survey, Category **kept, int count)
{
    const Labels *labels = survey->state;
    NoisyCount total = survey->rows;
    for (int bin = 0; bin < FIRST_LABEL_BIN; bin++)
        if (!is_kept(survey, bin) && noisy_deviations(labels->bins[bin].rows) > 2)
            total = noisy_difference(total, labels->bins[bin].rows);
    total.count = fmax(total.count, 0);
    NoisyCount *counts = ALLOCATE(NoisyCount, count);
    for (int i = 0; i < count; i++)
        counts[i] = kept[i]->rows;
    fit_to_total(counts, count, total);
    double stray = survey->rows.count - total.count, fitted = total.count + count;
    for (int i = 0; i < count; i++) {
        kept[i]->rows = counts[i];
        kept[i]->rows.count += stray * (counts[i].count + 1) / fitted;
    }
    deallocate(counts);
}

static Domain close_labels(Survey *survey)
{
    Labels *labels = survey->state;
    Category **kept = ALLOCATE(Category *, labels->bin_count);
    int count = 0;
    for (Category *bin = labels->bins + FIRST_LABEL_BIN; bin < labels->bins + labels->bin_count;
         bin++)
        if (!bin->is_suggested || noisy_passes(bin->rows, PRIOR_LABEL_RISK))
            kept[count++] = bin;
    int label_count = count;
    for (int bin = 0; bin < FIRST_LABEL_BIN; bin++)
        if (is_kept(survey, bin))
            kept[count++] = &labels->bins[bin];
    if (count == 0)
        kept[count++] = &labels->bins[survey->feature->nullable ? NULL_BIN : RARE_BIN];
    fit_counts(survey, kept, count);

    int limit = survey_mode_limit(survey, USUAL_LABEL_MODES, MAX_MODES);
    Domain domain = {ALLOCATE(DomainMode, LESSER(count, limit))};
    NoisyCount rare = labels->bins[RARE_BIN].rows;
    if (kept[count - 1]->bin.kind != BIN_RARE && noisy_deviations(rare) > UNFITTED_DEVIATIONS)
        domain.unfitted_share = fmin(rare.count / survey->rows.count, 1);
    add_label_modes(&domain, kept, label_count, limit - (count - label_count));
    for (int i = label_count; i < count; i++)
        add_mode(&domain, &kept[i], 1);
    survey_code(survey, &domain, mode_of, labels);
    deallocate(kept);
    deallocate(labels->bins);
    key_table_free(&labels->cells);
    return domain;
}

const SurveyMethod LABEL_SURVEY = {open_labels, run_label_round, count_label_rows, close_labels};
