#include "discovery/lookups.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "model/combinations.h"
#include "privacy/histograms.h"

/* Mean terms below which a search ends. */
#define LEAST_AGREEMENT 0.15
#define LEAST_CLUSTERING 0.35
/* A key gives its column where two rows that share it disagree at most this often. */
#define MAX_DISAGREEMENT 0.06
/* Among fewer keys than this, the model itself learns which values go with which. */
#define MANY_KEYS 40
/* The most rows, of those with a listed key, whose value may be missing from the list. */
#define MAX_UNLISTED 0.02
#define MAX_UNLISTED_RANGES 0.1
/* The share of rows that must be listed: for a lookup to be kept, and to replace the feature. */
#define LEAST_COVERAGE 0.3
#define FULL_COVERAGE 0.9
/* A combination is to be released if it has this share of an average key's rows. */
#define RELEASED_SHARE 0.05
#define TUPLE_STEPS 6
#define COUNT_NOISE 0.002
/* Even without privacy, rarer combinations are no pattern. */
#define LEAST_ROWS 10
#define MAX_MISSES 2

/* A single label is the best key: the model is sure to draw it exactly. */
#define PAIR_PENALTY 0.05
#define NUMBER_PENALTY 0.15

/* The widths of ranges that are tried, as powers of 2. */
#define LEAST_OCTAVE (-24)
#define OCTAVES 80

typedef struct Dependency {
    const Probe *key[MAX_LOOKUP_FIELDS - 1], *value;
    int key_count;
    int features[MAX_LOOKUP_FIELDS]; /* the key's, then the value's */
    double width;
    bool is_tried;
} Dependency;

typedef struct Dependencies {
    Discovery *discovery;
    Dependency *items;
    int count;
    Search search;
} Dependencies;

typedef double (*Term)(const void *candidate, const Neighbours *rows);

static double agreement_term(const void *candidate, const Neighbours *rows)
{
    int feature = ((const Dependency *)candidate)->value->feature;
    uint64_t value = rows->row[feature].key;
    return (value == rows->twin[feature].key) - (value == rows->other[feature].key);
}

static double disagreement_term(const void *candidate, const Neighbours *rows)
{
    int feature = ((const Dependency *)candidate)->value->feature;
    return rows->row[feature].key != rows->twin[feature].key;
}

static double clustering_term(const void *candidate, const Neighbours *rows)
{
    const Probe *probe = ((const Dependency *)candidate)->value;
    double value = rows->row[probe->feature].number;
    double step = probe->bounds.whole ? 1 : 0x1p-20 * fabs(value);
    return shrinkage(fabs(value - rows->other[probe->feature].number) + step,
                     fabs(value - rows->twin[probe->feature].number) + step);
}

static double counting_term(const void *candidate, const Neighbours *rows)
{
    return 1;
}

static double width_term(const void *candidate, const Neighbours *rows)
{
    const Dependency *dependency = candidate;
    int feature = dependency->value->feature;
    double distance = fabs(rows->row[feature].number - rows->twin[feature].number);
    return distance > dependency->width / 4 && distance <= dependency->width;
}

/* The rows that a combination needs to be released, at the most that a lookup may cost. */
static double least_threshold(const Discovery *discovery)
{
    return fmax(label_threshold(discovery->curator, TUPLE_STEPS * discovery->step_cost),
                LEAST_ROWS);
}

static Scoring keyed_scoring(const Discovery *discovery, Term term, const Dependency *first,
                             int count)
{
    return (Scoring){term,
                     first,
                     sizeof *first,
                     count,
                     {first->features, first->key_count},
                     (int)fmin(least_threshold(discovery) / 2, discovery->rows)};
}

static bool may_look_up(const Schema *schema, const Dependency *dependency)
{
    const Directive *directive = directive_of(dependency->value, FINDING_LOOKUP);
    bool may = is_underived(schema, dependency->value) &&
               (!directive->is_stated || directive->column_count == dependency->key_count);
    for (int i = 0; i < dependency->key_count; i++)
        may = may && may_depend(schema, FINDING_LOOKUP, dependency->value, dependency->key[i]);
    return may;
}

static bool is_stated(const Dependency *dependency)
{
    return directive_of(dependency->value, FINDING_LOOKUP)->is_stated;
}

/* Scores the key against the columns within `reach` of it. */
static void add_key(Dependencies *list, Dependency key, int reach, Term term)
{
    Discovery *discovery = list->discovery;
    int first = list->count;
    bool is_usual = key.key[0]->scale == SCALE_LABEL ||
                    (key.key_count == 1 && key.key[0]->scale == SCALE_AMOUNT &&
                     key.key[0]->bounds.whole && key.key[0]->traits->unit == 1);
    for (int i = 0; i < key.key_count; i++) {
        key.features[i] = key.key[i]->feature;
        is_usual &= abs(key.features[i] - key.features[0]) <= reach / 2 &&
                    (i == 0 || key.key[i]->scale == SCALE_LABEL);
    }
    FOR_EACH_PROBE(value, discovery)
    {
        key.value = value;
        key.features[key.key_count] = value->feature;
        bool is_suited = term == agreement_term || value->scale == SCALE_AMOUNT;
        bool is_near = is_usual && abs(value->feature - key.features[0]) <= reach;
        if (!is_suited || !(is_near || is_stated(&key)) || !may_look_up(discovery->schema, &key))
            continue;
        if ((list->count & (list->count - 1)) == 0)
            REALLOCATE(list->items, GREATER(2 * (size_t)list->count, 1));
        list->items[list->count++] = key;
    }
    if (list->count > first)
        add_candidates(&list->search,
                       keyed_scoring(discovery, term, list->items + first, list->count - first));
}

static Dependencies open_dependencies(Discovery *discovery, Term term)
{
    int count = discovery->probe_count;
    double each = affordable_candidates(discovery) / count;
    int reach = (int)fmin(each / 8, count), pair_reach = (int)fmin(sqrt(each / 2), 2 * count);
    Dependencies list = {discovery, .search = open_search(discovery, (double)count * reach * 4)};
    FOR_EACH_PROBE(first, discovery)
    {
        add_key(&list, (Dependency){{first}, .key_count = 1}, reach, term);
        for (const Probe *second = first + 1; second < discovery->probes + count; second++)
            add_key(&list, (Dependency){{first, second}, .key_count = 2}, pair_reach, term);
    }
    return list;
}

static double preference(const void *context, int index)
{
    const Dependencies *list = context;
    const Dependency *dependency = &list->items[index];
    if (dependency->is_tried || !may_look_up(list->discovery->schema, dependency))
        return -INFINITY;
    return STATED * is_stated(dependency) - PAIR_PENALTY * (dependency->key_count > 1) -
           NUMBER_PENALTY * (dependency->key[0]->scale != SCALE_LABEL);
}

/* The best one left, or NULL if its score is too low and it is not stated. */
static Dependency *next_dependency(Dependencies *list, double least)
{
    int index = list->discovery->thresholds_left > 0 && list->count > 0
                    ? pick_candidate(&list->search, preference, list)
                    : NONE;
    if (index == NONE)
        return NULL;
    Dependency *dependency = &list->items[index];
    dependency->is_tried = true;
    if (is_stated(dependency))
        return dependency;
    Estimate score = confirm_candidate(&list->search, index);
    return surely_above(score, 0) && score.value > least ? dependency : NULL;
}

static FeatureList reads_of(const Dependency *dependency)
{
    return (FeatureList){dependency->features, dependency->key_count + 1};
}

static Estimate estimate_term(Discovery *discovery, const Dependency *dependency, Term term)
{
    return estimate_mean(discovery, reads_of(dependency),
                         keyed_scoring(discovery, term, dependency, 1));
}

/* The released combinations, by hashes of their cells. */
typedef struct Listing {
    TupleField fields[MAX_LOOKUP_FIELDS];
    int key_count;
    KeyTable keys, combinations;
} Listing;

static uint64_t hash_cells(const Cell *cells, int count)
{
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = scramble(hash + GOLDEN_RATIO_BITS) ^ cells[i].key;
    return hash;
}

enum {
    ROWS_LISTED,
    ROWS_WITH_OTHER_VALUE,
    ROWS_KIND_COUNT,
};

static int kind_of_row(const void *context, const Cell *row)
{
    const Listing *listing = context;
    Cell cells[MAX_LOOKUP_FIELDS];
    for (int i = 0; i <= listing->key_count; i++)
        cells[i] = tuple_cell(&listing->fields[i], row[listing->fields[i].feature]);
    if (key_table_find(&listing->keys, hash_cells(cells, listing->key_count)) < 0)
        return NONE;
    return key_table_find(&listing->combinations, hash_cells(cells, listing->key_count + 1)) < 0
               ? ROWS_WITH_OTHER_VALUE
               : ROWS_LISTED;
}

/* False for a value that no entry can hold: NaN, or a label that is not on its public list. */
static bool read_field(const Probe *probe, const ReleasedTuple *tuple, int index,
                       CombinationField *field)
{
    Cell cell = tuple->cells[index];
    *field = (CombinationField){tuple->labels[index], NAN};
    if (cell_is_null(cell))
        return probe->bounds.nullable;
    if (probe->bounds.kind == FEATURE_NUMBER)
        field->number = cell.number;
    else if (probe->bounds.kind == FEATURE_PUBLIC_LABELS &&
             cell.key < (uint64_t)probe->bounds.label_count)
        field->text = probe->bounds.labels[cell.key];
    return field->text || !isnan(field->number);
}

static Combinations release_lookup(Discovery *discovery, const Dependency *dependency, double keys,
                                   Listing *listing)
{
    int key_count = listing->key_count = dependency->key_count;
    const Probe *probes[MAX_LOOKUP_FIELDS];
    for (int i = 0; i <= key_count; i++) {
        probes[i] = i < key_count ? dependency->key[i] : dependency->value;
        listing->fields[i] =
            (TupleField){probes[i]->feature, probes[i]->bounds.kind == FEATURE_PRIVATE_LABELS,
                         i < key_count ? 0 : dependency->width};
    }
    Curator *curator = discovery->curator;
    double noise_per_row = curator_noise(curator, discovery->step_cost) /
                           label_threshold(curator, discovery->step_cost);
    double threshold = RELEASED_SHARE * discovery->rows / keys;
    discovery->thresholds_left--;
    ReleasedTuples released =
        measure_tuples(curator, listing->fields, key_count + 1,
                       histogram_cost(discovery, fmax(noise_per_row * threshold, 1), TUPLE_STEPS));

    Combinations lookup = {.width = dependency->width,
                           .key_count = key_count,
                           .entries = ALLOCATE(Combination, released.count)};
    for (const ReleasedTuple *tuple = released.tuples; tuple < released.tuples + released.count;
         tuple++) {
        Combination *entry = &lookup.entries[lookup.entry_count];
        bool is_kept = (entry->weight = tuple->count) >= LEAST_ROWS;
        for (int i = 0; i <= key_count; i++)
            is_kept &= read_field(probes[i], tuple, i, &entry->fields[i]);
        if (!is_kept)
            continue;
        key_table_add(&listing->keys, hash_cells(tuple->cells, key_count));
        key_table_add(&listing->combinations, hash_cells(tuple->cells, key_count + 1));
        lookup.entry_count++;
    }
    return lookup;
}

static char *lookup_words(const Dependency *dependency, bool is_function)
{
    const char *key =
        dependency->key_count == 1
            ? dependency->key[0]->name
            : format_text("%s and %s", dependency->key[0]->name, dependency->key[1]->name);
    const char *verb = dependency->width > 0 ? "lies in a range given by"
                       : is_function         ? "is given by"
                                             : "takes only values that go with";
    return format_text("%s %s %s", dependency->value->name, verb, key);
}

/* Releases the combinations, and keeps them if they hold nearly all the rows of their keys. */
static bool adopt(Discovery *discovery, const Dependency *dependency, double keys, bool is_function)
{
    Listing listing = {0};
    Combinations lookup = release_lookup(discovery, dependency, keys, &listing);
    Estimate *shares = estimate_shares(
        discovery, (RowBinning){ROWS_KIND_COUNT, kind_of_row, &listing, reads_of(dependency)},
        COUNT_NOISE, 1);
    key_table_free(&listing.keys);
    key_table_free(&listing.combinations);
    double listed = shares[ROWS_LISTED].value;
    double unlisted = dependency->width > 0 ? MAX_UNLISTED_RANGES : MAX_UNLISTED;
    bool holds = listed > LEAST_COVERAGE &&
                 shares[ROWS_WITH_OTHER_VALUE].value < unlisted * listed + 2 * shares->noise;
    if (lookup.entry_count == 0 || !(holds || is_stated(dependency)))
        return false;

    lookup.replaces_feature = is_function && listed > FULL_COVERAGE;
    lookup.grid = lookup.width > 0 ? measure_grid(discovery, dependency->value) : 0;
    Column *column = &discovery->schema->columns[dependency->value->modelled];
    set_transform(column, TRANSFORM_LOOKUP, lookup_words(dependency, is_function));
    for (int i = 0; i < dependency->key_count; i++)
        add_input(column, dependency->key[i]->column);
    store_combinations(&lookup, column);
    discovery->schema->features[column->features[0]].nullable |= lookup.replaces_feature;
    return true;
}

/* Each key that has enough rows loses the skipped ones, so what is left tells how many there are.
 */
static double count_keys(const Discovery *discovery, Estimate counted)
{
    double skipped = least_threshold(discovery) / 2;
    return fmax(fmax(1 - counted.value, counted.noise) * discovery->rows / skipped, 1);
}

void find_lookups(Discovery *discovery)
{
    Dependencies list = open_dependencies(discovery, agreement_term);
    const Dependency *dependency;
    for (int misses = 0;
         misses < MAX_MISSES && (dependency = next_dependency(&list, LEAST_AGREEMENT));) {
        Estimate counted = estimate_term(discovery, dependency, counting_term);
        Estimate disagreeing = estimate_term(discovery, dependency, disagreement_term);
        double keys = count_keys(discovery, counted);
        bool is_function = disagreeing.value < MAX_DISAGREEMENT * counted.value + disagreeing.noise;
        bool is_sparse = keys >= MANY_KEYS && surely_above(counted, 0.5) &&
                         dependency->value->scale == SCALE_LABEL;
        /* A key that has several values spreads its rows over them. */
        bool is_adopted = (is_function || is_sparse || is_stated(dependency)) &&
                          adopt(discovery, dependency, is_function ? keys : 4 * keys, is_function);
        misses += !is_adopted;
    }
    close_search(&list.search);
}

static double any_width(const void *context, int index)
{
    return 0;
}

/* A power of 2 within which most rows lie of others with the same key. */
static double choose_width(Discovery *discovery, const Dependency *dependency)
{
    Dependency widths[OCTAVES];
    for (int i = 0; i < OCTAVES; i++) {
        widths[i] = *dependency;
        widths[i].width = ldexp(1, LEAST_OCTAVE + i);
    }
    Search search = open_search(discovery, OCTAVES);
    add_candidates(&search, keyed_scoring(discovery, width_term, widths, OCTAVES));
    int chosen = pick_candidate(&search, any_width, NULL);
    close_search(&search);
    return chosen == NONE ? 0 : widths[chosen].width;
}

void find_clusters(Discovery *discovery)
{
    Dependencies list = open_dependencies(discovery, clustering_term);
    Dependency *dependency;
    for (int misses = 0;
         misses < MAX_MISSES && (dependency = next_dependency(&list, LEAST_CLUSTERING));) {
        double keys = count_keys(discovery, estimate_term(discovery, dependency, counting_term));
        dependency->width = choose_width(discovery, dependency);
        bool is_range = dependency->width > dependency->value->bounds.whole;
        misses += !(is_range && adopt(discovery, dependency, 4 * keys, false));
    }
    close_search(&list.search);
}
