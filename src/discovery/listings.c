#include "discovery/listings.h"

#include <limits.h>
#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "privacy/histograms.h"

#define COUNT_NOISE 0.002
#define GROUPS 96

static uint64_t hash_cells(const Cell *cells, int count)
{
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = scramble(hash + GOLDEN_RATIO_BITS) ^ cells[i].key;
    return hash;
}

/* False for a value that cannot be stored: NaN, or a label that is not on its public list. */
static bool read_field(const Listing *listing, const ReleasedTuple *tuple, int index,
                       CombinationField *field)
{
    const Feature *bounds = &listing->probes[index]->bounds;
    Cell cell = tuple->cells[index];
    *field = (CombinationField){tuple->labels[index], NAN};
    if (cell_is_null(cell))
        return bounds->nullable;
    if (bounds->kind == FEATURE_NUMBER)
        field->number = cell.number;
    else if (bounds->kind == FEATURE_PUBLIC_LABELS && cell.key < (uint64_t)bounds->label_count)
        field->text = bounds->labels[cell.key];
    return field->text || !isnan(field->number);
}

/* The listed keys and combinations, by the hashes of their cells. */
typedef struct Index {
    const Listing *listing;
    TupleField fields[MAX_TUPLE_FIELDS];
    KeyTable keys, combinations;
} Index;

/* A number just beside a listed range will be let stand, so it counts as listed. */
static bool is_near_listed(const Index *index, Cell *cells, double number)
{
    const Listing *listing = index->listing;
    double width = listing->width;
    for (int side = -1; side <= 1 && width > 0; side += 2) {
        Cell near = {width == OCTAVE_WIDTH ? ldexp(number, side)
                                           : number + side * RANGE_MARGIN * width};
        cells[listing->key_count] = tuple_cell(&index->fields[listing->key_count], near);
        if (key_table_find(&index->combinations, hash_cells(cells, listing->field_count)) >= 0)
            return true;
    }
    return false;
}

/* 0 for a row that is listed, and 1 for one whose key alone is. */
static int kind_of_row(const void *context, const Cell *row)
{
    const Index *index = context;
    const Listing *listing = index->listing;
    Cell cells[MAX_TUPLE_FIELDS] = {0};
    for (int i = 0; i < listing->field_count; i++)
        cells[i] = tuple_cell(&index->fields[i], row[index->fields[i].feature]);
    if (key_table_find(&index->keys, hash_cells(cells, listing->key_count)) < 0)
        return NONE;
    return key_table_find(&index->combinations, hash_cells(cells, listing->field_count)) < 0 &&
           !is_near_listed(index, cells, row[index->fields[listing->key_count].feature].number);
}

void release_listing(Discovery *discovery, Listing *listing, double threshold, double steps)
{
    Index index = {listing};
    int features[MAX_TUPLE_FIELDS];
    for (int i = 0; i < listing->field_count; i++) {
        const Probe *probe = listing->probes[i];
        features[i] = probe->feature;
        index.fields[i] = (TupleField){probe->feature, probe->bounds.kind == FEATURE_PRIVATE_LABELS,
                                       i < listing->key_count ? 0 : listing->width};
    }
    Curator *curator = discovery->curator;
    double noise = threshold * curator_noise(curator, discovery->step_cost) /
                   label_threshold(curator, discovery->step_cost);
    discovery->thresholds_left--;
    ReleasedTuples all = measure_tuples(curator, index.fields, listing->field_count,
                                        histogram_cost(discovery, fmax(noise, 1), steps));

    listing->released = (ReleasedTuples){all.tuples};
    for (const ReleasedTuple *tuple = all.tuples; tuple < all.tuples + all.count; tuple++) {
        bool is_kept = tuple->count >= LEAST_LISTED_ROWS;
        for (int i = 0; i < listing->field_count; i++)
            is_kept &= read_field(listing, tuple, i, &(CombinationField){0});
        if (!is_kept)
            continue;
        key_table_add(&index.keys, hash_cells(tuple->cells, listing->key_count));
        key_table_add(&index.combinations, hash_cells(tuple->cells, listing->field_count));
        listing->released.tuples[listing->released.count++] = *tuple;
    }
    const Estimate *shares = estimate_shares(
        discovery, (RowBinning){2, kind_of_row, &index, {features, listing->field_count}},
        COUNT_NOISE, 1);
    listing->keys = index.keys.size;
    listing->listed = shares[0];
    listing->other = shares[1];
    key_table_free(&index.keys);
    key_table_free(&index.combinations);
}

Combinations project_listing(const Listing *listing, int field)
{
    const ReleasedTuples *released = &listing->released;
    Combinations projected = {.width = listing->width,
                              .key_count = listing->key_count,
                              .entries = ALLOCATE(Combination, released->count)};
    KeyTable seen = {0};
    for (const ReleasedTuple *tuple = released->tuples; tuple < released->tuples + released->count;
         tuple++) {
        Cell both[] = {{.key = hash_cells(tuple->cells, listing->key_count)}, tuple->cells[field]};
        Combination *entry = &projected.entries[key_table_add(&seen, hash_cells(both, 2))];
        entry->weight += tuple->count;
        for (int i = 0; i <= listing->key_count; i++)
            read_field(listing, tuple, i < listing->key_count ? i : field, &entry->fields[i]);
    }
    projected.entry_count = seen.size;
    key_table_free(&seen);
    return projected;
}

/* A listed key, with its other fields from the coarsest to the finest, and then itself. */
typedef struct Member {
    CombinationField fields[MAX_TUPLE_FIELDS];
    int field_count;
    double weight;
} Member;

/* NULL comes last. */
static int compare_fields(const CombinationField *a, const CombinationField *b)
{
    if (a->text || b->text)
        return a->text && b->text ? strcmp(a->text, b->text) : a->text ? -1 : 1;
    return isnan(a->number) || isnan(b->number) ? !!isnan(a->number) - !!isnan(b->number)
                                                : COMPARE(a->number, b->number);
}

static int compare_members(const void *left, const void *right)
{
    const Member *a = left, *b = right;
    int order = 0;
    for (int i = 0; i < a->field_count && order == 0; i++)
        order = compare_fields(&a->fields[i], &b->fields[i]);
    return order;
}

static int count_values(const Listing *listing, int field)
{
    KeyTable values = {0};
    for (int i = 0; i < listing->released.count; i++)
        key_table_add(&values, listing->released.tuples[i].cells[field].key);
    int count = values.size;
    key_table_free(&values);
    return count;
}

/* Returns them in order. `coarsest` is how many values their first field has. */
static Member *list_members(const Listing *listing, int *coarsest)
{
    int count = listing->field_count, values[MAX_TUPLE_FIELDS];
    *coarsest = listing->released.count;
    for (int field = 0; field < count; field++) {
        values[field] = field == 0 ? listing->released.count : count_values(listing, field);
        *coarsest = LESSER(*coarsest, values[field]);
        /* Of fields with too many values to be groups, a latitude says more than a name. */
        const Feature *bounds = &listing->probes[field]->bounds;
        if (values[field] >= GROUPS)
            values[field] = GROUPS + (bounds->kind != FEATURE_NUMBER ? 2 : bounds->whole);
        if (field == 0)
            values[field] = INT_MAX;
    }
    Member *members = ALLOCATE(Member, listing->released.count);
    for (int field = 0; field < count; field++) {
        int place = 0;
        for (int other = 0; other < count; other++)
            place +=
                values[other] < values[field] || (values[other] == values[field] && other < field);
        for (int i = 0; i < listing->released.count; i++) {
            read_field(listing, &listing->released.tuples[i], field, &members[i].fields[place]);
            members[i].field_count = count;
            members[i].weight = listing->released.tuples[i].count;
        }
    }
    qsort(members, listing->released.count, sizeof *members, compare_members);
    return members;
}

void group_keys(Discovery *discovery, const Listing *listing)
{
    int count = listing->released.count, coarsest, group = 0;
    const Member *members = list_members(listing, &coarsest);
    Combinations groups = {true, .key_count = 1, .entries = ALLOCATE(Combination, count),
                           .entry_count = count};
    double filled = 0, full = listing->listed.value * discovery->rows / GROUPS;
    for (int i = 0; i < count; i++) {
        const Member *member = &members[i];
        if (i > 0 &&
            (filled + member->weight / 2 > full ||
             (coarsest < GROUPS && compare_fields(member[-1].fields, member->fields) != 0))) {
            group++;
            filled = 0;
        }
        filled += member->weight;
        groups.entries[i] =
            (Combination){{{NULL, group}, member->fields[member->field_count - 1]}, member->weight};
    }

    Schema *schema = discovery->schema;
    const Probe *key = listing->probes[0];
    Column *column = &schema->columns[key->modelled];
    schema->features[column->features[0]].nullable = true;
    set_transform(column, TRANSFORM_LOOKUP, "its values are grouped by what they give");
    store_combinations(&groups, column);
    /* The group after the last is that of the keys that are not listed. */
    Feature bounds = {FEATURE_NUMBER, false, true, 0, group + 1};
    int part = add_part(
        schema, key->modelled,
        (Column){column->name, "pg_catalog.int4", .bounds = bounds, .transform = TRANSFORM_NUMBER});
    add_feature(schema, part, bounds);
}
