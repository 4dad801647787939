#include "discovery/lookups.h"

#include <stdlib.h>

#include "base/common.h"
#include "discovery/listings.h"
#include "privacy/histograms.h"

/* Mean terms below which a search ends. */
#define LEAST_AGREEMENT 0.15
#define LEAST_CLUSTERING 0.15
/* The mean terms at which a key gives a number narrow ranges, all of one width; or its scale. */
#define NARROW_RANGES 0.35
#define COMMON_WIDTH 0.3
#define OWN_SCALES 0.25
/* The share of rows beyond their keys' thresholds, from which each key can fill several ranges. */
#define AMPLE_FOR_RANGES 0.95
/* A key gives its column where two rows that share it disagree at most this often. */
#define MAX_DISAGREEMENT 0.06
/* Among fewer keys than this, the model itself learns which values go with which. */
#define MANY_KEYS 40
/* So it does where two rows agree by chance more often than this: there are few values. */
#define MAX_CHANCE_AGREEMENT 0.22
/* A key with fewer of its rows beyond the threshold waits, lest it block a better one. */
#define WELL_COVERED 0.7
/* The most rows, of those with a listed key, whose value may be missing from the list. */
#define MAX_UNLISTED 0.015
#define MAX_UNLISTED_RANGES 0.05
/* The share of rows that must be listed: for a lookup to be kept, and to replace the feature. */
#define LEAST_COVERAGE 0.3
#define FULL_COVERAGE 0.9
/* A combination is to be released if it has this share of an average key's rows. */
#define RELEASED_SHARE 0.05
/* What a release may cost. One of a function frees the features of its columns. */
#define TUPLE_STEPS 6
#define FUNCTION_STEPS 20
/* That may halve or double, by the share of rows that the threshold would hide. */
#define STEPS_PER_SHARE 250
/* On a wide table, it costs no more than its columns' share of this. */
#define STEPS_FOR_TABLE 400
#define MAX_MISSES 3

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
    const Dependency *gathering; /* while others with its key are sought */
} Dependencies;

/* NULLs that agree are left to the search for shared NULLs. */
static double agreement_term(const void *candidate, const Neighbours *rows)
{
    int feature = ((const Dependency *)candidate)->value->feature;
    uint64_t value = rows->row[feature].key;
    if (value == CELL_NULL.key)
        return 0;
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

static bool are_of_one_scale(double a, double b)
{
    return a / b > 1.0 / OCTAVE_MARGIN && a / b < OCTAVE_MARGIN;
}

static double scale_term(const void *candidate, const Neighbours *rows)
{
    int feature = ((const Dependency *)candidate)->value->feature;
    double value = rows->row[feature].number;
    return are_of_one_scale(value, rows->twin[feature].number) -
           are_of_one_scale(value, rows->other[feature].number);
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
    return fmax(label_threshold(discovery->curator, FUNCTION_STEPS * discovery->step_cost),
                LEAST_LISTED_ROWS);
}

static Scoring keyed_scoring(const Discovery *discovery, RowTerm term, const Dependency *first,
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
static void add_key(Dependencies *list, Dependency key, int reach, RowTerm term)
{
    Discovery *discovery = list->discovery;
    int first = list->count;
    bool is_usual = key.key[0]->scale == SCALE_LABEL ||
                    (key.key_count == 1 && (key.key[0]->scale == SCALE_DATE ||
                                            (is_count(key.key[0]) && key.key[0]->bounds.whole)));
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

static Dependencies open_dependencies(Discovery *discovery, RowTerm term)
{
    int count = discovery->probe_count;
    double each = affordable_candidates(discovery) / count;
    int reach = (int)CLAMP(each / 8, 1, count);
    int pair_reach = term == agreement_term ? (int)fmin(sqrt(each / 2), 2 * count) : 0;
    Dependencies list = {discovery, .search = open_search(discovery, (double)count * reach)};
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
static Dependency *next_dependency(Dependencies *list, double least, Estimate *score)
{
    int index = list->discovery->thresholds_left > 0 && list->count > 0
                    ? pick_candidate(&list->search, preference, list)
                    : NONE;
    if (index == NONE)
        return NULL;
    Dependency *dependency = &list->items[index];
    dependency->is_tried = true;
    *score = confirm_candidate(&list->search, index);
    return is_stated(dependency) || (surely_above(*score, 0) && score->value > least) ? dependency
                                                                                      : NULL;
}

static FeatureList reads_of(const Dependency *dependency)
{
    return (FeatureList){dependency->features, dependency->key_count + 1};
}

static Estimate estimate_term(Discovery *discovery, const Dependency *dependency, RowTerm term)
{
    return estimate_mean(discovery, reads_of(dependency),
                         keyed_scoring(discovery, term, dependency, 1));
}

static char *lookup_words(const Listing *listing, int field, bool is_single)
{
    const Probe *const *probes = listing->probes;
    const char *key = listing->key_count == 1
                          ? probes[0]->name
                          : format_text("%s and %s", probes[0]->name, probes[1]->name);
    const char *verb = listing->width > 0 ? "lies in a range given by"
                       : is_single        ? "is given by"
                                          : "takes only values that go with";
    return format_text("%s %s %s", probes[field]->name, verb, key);
}

static Listing listing_for(const Dependency *dependency)
{
    Listing listing = {{dependency->key[0], dependency->key[1]},
                       dependency->key_count,
                       dependency->key_count + 1,
                       dependency->width};
    listing.probes[listing.key_count] = dependency->value;
    return listing;
}

/* A key with enough rows loses the skipped ones, so what is left tells how many there are. */
static double count_keys(const Discovery *discovery, Estimate counted)
{
    double skipped = least_threshold(discovery) / 2;
    return fmax(fmax(1 - counted.value, counted.noise) * discovery->rows / skipped, 1);
}

/* Releases the combinations, and keeps them if they hold nearly all the rows of their keys. */
static bool adopt(Discovery *discovery, Dependency dependency, Listing *listing, Estimate counted,
                  bool is_single)
{
    double steps =
        CLAMP(STEPS_PER_SHARE * (1 - counted.value), FUNCTION_STEPS / 2.0, 2 * FUNCTION_STEPS);
    steps = fmin(is_single ? steps : TUPLE_STEPS,
                 (double)STEPS_FOR_TABLE * listing->field_count / discovery->probe_count);
    /* A key that has several values spreads its rows over them. */
    release_listing(discovery, listing,
                    RELEASED_SHARE * discovery->rows / count_keys(discovery, counted) /
                        (is_single ? 1 : 4),
                    steps);
    double listed = listing->listed.value,
           unlisted = listing->width > 0 ? MAX_UNLISTED_RANGES : MAX_UNLISTED;
    bool holds = listed > LEAST_COVERAGE &&
                 listing->other.value < unlisted * listed + 2 * listing->other.noise;
    if (listing->keys == 0 || !(holds || is_stated(&dependency)))
        return false;

    Schema *schema = discovery->schema;
    for (int field = listing->key_count; field < listing->field_count; field++) {
        dependency.value = listing->probes[field];
        if (!may_look_up(schema, &dependency))
            continue;
        Combinations combinations = project_listing(listing, field);
        combinations.replaces_feature = is_single && listed > FULL_COVERAGE;
        combinations.grid = listing->width > 0 ? measure_grid(discovery, dependency.value) : 0;
        Column *column = &schema->columns[dependency.value->modelled];
        set_transform(column, TRANSFORM_LOOKUP, lookup_words(listing, field, is_single));
        for (int i = 0; i < dependency.key_count; i++)
            add_input(column, dependency.key[i]->column);
        store_combinations(&combinations, column);
        schema->features[column->features[0]].nullable |= combinations.replaces_feature;
    }
    return true;
}

static bool is_function(Estimate disagreeing, Estimate counted)
{
    return disagreeing.value < MAX_DISAGREEMENT * counted.value + disagreeing.noise;
}

static double preference_for_key(const void *context, int index)
{
    const Dependencies *list = context;
    const Dependency *dependency = &list->items[index];
    bool has_key = memcmp(dependency->key, list->gathering->key, sizeof dependency->key) == 0;
    return has_key && !dependency->is_tried &&
                   !column_depends_on(list->discovery->schema, dependency->key[0]->column,
                                      dependency->value->column)
               ? 0
               : -INFINITY;
}

/* Adds the other columns that the key gives, since one release can pay for them all. */
static void gather(Dependencies *list, const Dependency *first, Estimate counted, Listing *listing)
{
    list->gathering = first;
    while (listing->field_count < MAX_TUPLE_FIELDS) {
        int index = pick_candidate(&list->search, preference_for_key, list);
        if (index == NONE || !surely_above(confirm_candidate(&list->search, index), 0) ||
            !is_function(estimate_term(list->discovery, &list->items[index], disagreement_term),
                         counted))
            return;
        list->items[index].is_tried = true;
        listing->probes[listing->field_count++] = list->items[index].value;
    }
}

static bool may_group(const Schema *schema, const Listing *listing)
{
    const Probe *key = listing->probes[0];
    return listing->key_count == 1 && listing->keys > MANY_KEYS && listing->listed.value > 0.5 &&
           is_underived(schema, key) && !key->is_target && !is_instant(key) &&
           !directive_of(key, FINDING_LOOKUP)->is_forbidden && !has_stated_derivation(key);
}

/* A dependency that has been picked, with the shares of rows that have a twin, and disagree with
 * it. */
typedef struct Prospect {
    Dependency *dependency;
    Estimate counted, disagreeing;
    Listing listing;
    bool is_adopted;
} Prospect;

static Prospect examine(Discovery *discovery, Dependency *dependency)
{
    Prospect prospect = {dependency, estimate_term(discovery, dependency, counting_term)};
    prospect.disagreeing = estimate_term(discovery, dependency, disagreement_term);
    return prospect;
}

/* A pair gives whatever one of its halves gives, and noise may have put it first. */
static Prospect shorten_key(Dependencies *list, Prospect pair)
{
    const Dependency *both = pair.dependency;
    for (Dependency *half = list->items; half < list->items + list->count && both->key_count > 1;
         half++) {
        if (half->key_count > 1 || half->value != both->value || half->is_tried ||
            (half->key[0] != both->key[0] && half->key[0] != both->key[1]))
            continue;
        half->is_tried = true;
        if (is_function(estimate_term(list->discovery, half, disagreement_term), pair.counted))
            return examine(list->discovery, half);
    }
    return pair;
}

static bool adopt_function(Dependencies *list, Prospect *prospect)
{
    Discovery *discovery = list->discovery;
    if (!may_look_up(discovery->schema, prospect->dependency) || discovery->thresholds_left == 0 ||
        !can_continue(discovery))
        return false;
    prospect->listing = listing_for(prospect->dependency);
    gather(list, prospect->dependency, prospect->counted, &prospect->listing);
    return prospect->is_adopted =
               adopt(discovery, *prospect->dependency, &prospect->listing, prospect->counted, true);
}

/* For a key that allows several values of a column, but only a few of many. */
static bool adopt_sparse(Discovery *discovery, const Prospect *prospect, Estimate score)
{
    const Dependency *dependency = prospect->dependency;
    double counted = prospect->counted.value, keys = count_keys(discovery, prospect->counted);
    double chance = counted - prospect->disagreeing.value - score.value;
    bool is_sparse = keys >= MANY_KEYS && counted > WELL_COVERED &&
                     chance < MAX_CHANCE_AGREEMENT * counted &&
                     dependency->value->scale == SCALE_LABEL;
    Listing listing = listing_for(dependency);
    return (is_sparse || is_stated(dependency)) &&
           adopt(discovery, *dependency, &listing, prospect->counted, false);
}

void find_lookups(Discovery *discovery)
{
    Dependencies list = open_dependencies(discovery, agreement_term);
    Prospect *functions = ALLOCATE(Prospect, MAX_THRESHOLDS), *end = functions;
    Dependency *dependency;
    Estimate score;
    for (int misses = 0; misses < MAX_MISSES && end < functions + MAX_THRESHOLDS &&
                         (dependency = next_dependency(&list, LEAST_AGREEMENT, &score));) {
        Prospect prospect = examine(discovery, dependency);
        if (!is_function(prospect.disagreeing, prospect.counted)) {
            misses += !adopt_sparse(discovery, &prospect, score);
            continue;
        }
        *end = shorten_key(&list, prospect);
        if (end->counted.value > WELL_COVERED || is_stated(dependency))
            misses += !adopt_function(&list, end);
        end++;
    }
    for (Prospect *function = functions; function < end; function++)
        if (function->listing.field_count == 0)
            adopt_function(&list, function);
    close_search(&list.search);
    for (const Prospect *function = functions; function < end; function++)
        if (function->is_adopted && may_group(discovery->schema, &function->listing))
            group_keys(discovery, &function->listing);
}

static double any_width(const void *context, int index)
{
    return 0;
}

/* The power of 2 within which most rows lie of others with the same key, or 0. */
static double choose_width(Discovery *discovery, const Dependency *dependency, bool *suits_all_keys)
{
    Dependency widths[OCTAVES];
    for (int i = 0; i < OCTAVES; i++) {
        widths[i] = *dependency;
        widths[i].width = ldexp(1, LEAST_OCTAVE + i);
    }
    Search search = open_search(discovery, OCTAVES);
    add_candidates(&search, keyed_scoring(discovery, width_term, widths, OCTAVES));
    int chosen = pick_candidate(&search, any_width, NULL);
    *suits_all_keys = chosen != NONE && confirm_candidate(&search, chosen).value > COMMON_WIDTH;
    close_search(&search);
    return chosen != NONE ? widths[chosen].width : 0;
}

static bool adopt_ranges(Discovery *discovery, Dependency *dependency, Estimate score)
{
    bool suits_all_keys = false;
    double width = score.value > NARROW_RANGES || is_stated(dependency)
                       ? choose_width(discovery, dependency, &suits_all_keys)
                       : 0;
    if (!suits_all_keys && estimate_term(discovery, dependency, scale_term).value > OWN_SCALES)
        dependency->width = OCTAVE_WIDTH;
    else if (suits_all_keys || is_stated(dependency))
        dependency->width = width;
    if (dependency->width <= dependency->value->bounds.whole)
        return false;
    Estimate counted = estimate_term(discovery, dependency, counting_term);
    /* Where keys have few rows each, only wider ranges hold enough to be released. */
    if (dependency->width != OCTAVE_WIDTH && counted.value < AMPLE_FOR_RANGES)
        dependency->width *= 4;
    Listing listing = listing_for(dependency);
    return adopt(discovery, *dependency, &listing, counted, false);
}

void find_clusters(Discovery *discovery)
{
    Dependencies list = open_dependencies(discovery, clustering_term);
    Dependency *dependency;
    Estimate score;
    for (int misses = 0;
         misses < MAX_MISSES && (dependency = next_dependency(&list, LEAST_CLUSTERING, &score));) {
        misses += !adopt_ranges(discovery, dependency, score);
    }
    close_search(&list.search);
}
