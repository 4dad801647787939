#include "model/lookup.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"

#define CODE_BITS 8
/* Tries for a row that is open at the time: first by its traits, and then among all. */
#define TRIES_BY_TRAITS 4
#define MAX_TRIES 100

/* Rows are sorted by their fixed fields, and then by the codes of their traits in turn. */
typedef struct Entry {
    uint64_t fixed;
    uint32_t codes;
    int row;
} Entry;

struct Lookup {
    const Link *link;
    const double *scalars;
    int column_count, time_column;
    bool is_fixed[MAX_LINK_COLUMNS];
    int fixed_columns[MAX_LINK_COLUMNS], fixed_parent_columns[MAX_LINK_COLUMNS], fixed_count;
    KeyTable keys;
    int *row_of_key;
    Entry *entries;
    int entry_count;
    KeyTable groups;       /* of the entries that sort alike */
    int *group_starts;     /* and one more */
    double *weight_before; /* by entry, and one more */
};

const double *lookup_scalars(const Lookup *lookup, int row)
{
    return lookup->scalars + (size_t)row * lookup->column_count;
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return COMPARE(a->fixed, b->fixed) ?: COMPARE(a->codes, b->codes) ?: COMPARE(a->row, b->row);
}

static int trait_shift(int trait)
{
    return (MAX_TRAITS - 1 - trait) * CODE_BITS;
}

static uint32_t packed_code(double code, int trait)
{
    return (code >= 0 ? 1 + (uint32_t)fmin(code, MAX_CODES) : 0) << trait_shift(trait);
}

static void add_entry(Lookup *lookup, int row)
{
    const Link *link = lookup->link;
    const double *scalars = lookup_scalars(lookup, row);
    uint64_t key;
    if (!hash_scalars(scalars, link->parent_columns, link->width, &key))
        return;
    lookup->row_of_key[key_table_add(&lookup->keys, key)] = row;
    Entry entry = {.row = row};
    hash_scalars(scalars, lookup->fixed_parent_columns, lookup->fixed_count, &entry.fixed);
    for (int i = 0; i < link->trait_count; i++)
        entry.codes |=
            packed_code(coding_code(&link->traits[i].coding, scalars[link->traits[i].column]), i);
    lookup->entries[lookup->entry_count++] = entry;
}

static void group_entries(Lookup *lookup)
{
    lookup->group_starts = ALLOCATE(int, lookup->entry_count + 1);
    for (int i = 0; i < lookup->entry_count; i++) {
        key_table_add(&lookup->groups,
                      scramble(lookup->entries[i].fixed) + lookup->entries[i].codes);
        lookup->group_starts[lookup->groups.size] = i + 1;
    }
}

Lookup *lookup_open(const Links *links, const Link *link, const double *scalars, int row_count,
                    int column_count)
{
    Lookup *lookup = ALLOCATE(Lookup, 1);
    *lookup = (Lookup){link,
                       scalars,
                       column_count,
                       links->timeline.column,
                       .row_of_key = ALLOCATE(int, row_count),
                       .entries = ALLOCATE(Entry, row_count),
                       .weight_before = ALLOCATE(double, row_count + 1)};
    for (int field = 0; field < link->width; field++) {
        lookup->is_fixed[field] = field_is_fixed(links, link, field);
        lookup->fixed_columns[lookup->fixed_count] = link->columns[field];
        lookup->fixed_parent_columns[lookup->fixed_count] = link->parent_columns[field];
        lookup->fixed_count += lookup->is_fixed[field];
    }
    for (int row = 0; row < row_count; row++)
        add_entry(lookup, row);
    qsort(lookup->entries, lookup->entry_count, sizeof(Entry), compare_entries);
    group_entries(lookup);
    for (int i = 0; i < lookup->entry_count; i++)
        lookup->weight_before[i + 1] =
            lookup->weight_before[i] +
            (link->popularity ? link->popularity[lookup->entries[i].row] : 1);
    return lookup;
}

/* Fields that are not fixed are taken from these columns of `other`. */
static int find_row(const Lookup *lookup, const double *referring, const double *other,
                    const int *columns)
{
    const Link *link = lookup->link;
    double fields[MAX_LINK_COLUMNS];
    int order[MAX_LINK_COLUMNS];
    for (int field = 0; field < link->width; field++) {
        fields[field] =
            lookup->is_fixed[field] ? referring[link->columns[field]] : other[columns[field]];
        order[field] = field;
    }
    uint64_t key;
    int found =
        hash_scalars(fields, order, link->width, &key) ? key_table_find(&lookup->keys, key) : NONE;
    return found == NONE ? NONE : lookup->row_of_key[found];
}

int lookup_find(const Lookup *lookup, const double *referring)
{
    return find_row(lookup, referring, referring, lookup->link->columns);
}

static bool is_open(const Lookup *lookup, int row, const double *referring)
{
    const Link *link = lookup->link;
    if (row == NONE || lookup->time_column == NONE)
        return true;
    const double *scalars = lookup_scalars(lookup, row);
    double day = floor(referring[lookup->time_column]);
    return !(link->opens != NONE && day < floor(scalars[link->opens])) &&
           !(link->closes != NONE && day > floor(scalars[link->closes]));
}

int lookup_repeat(const Lookup *lookup, const Record *record, double kinship)
{
    const Link *link = lookup->link;
    const Record *ancestor = record_in_table(record, link->ancestor);
    int row = NONE;
    if (kinship == KIN_ANCESTOR && ancestor && link->width == 1)
        row = find_row(lookup, record->scalars, ancestor->scalars, &link->ancestor_column);
    else if (kinship == KIN_NEAR && record->previous)
        row = find_row(lookup, record->scalars, record->previous->scalars, link->columns);
    return is_open(lookup, row, record->scalars) ? row : NONE;
}

/* The first entry in [low, high) that does not sort before these. */
static int first_from(const Lookup *lookup, int low, int high, uint64_t fixed, uint64_t codes)
{
    while (low < high) {
        int middle = low + (high - low) / 2;
        const Entry *entry = &lookup->entries[middle];
        if (entry->fixed < fixed || (entry->fixed == fixed && entry->codes < codes))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int pick_entry(const Lookup *lookup, int low, int high, Random *random)
{
    const double *before = lookup->weight_before;
    double target = before[low] + random_unit(random) * (before[high] - before[low]);
    for (int count = high - low, half; (half = count / 2) > 0; count -= half)
        low += before[low + half] <= target ? half : 0;
    return low;
}

static int pick_by_traits(const Lookup *lookup, int low, int high, const double *codes,
                          Random *random)
{
    uint64_t fixed = lookup->entries[low].fixed;
    uint32_t settled = 0, all = 0;
    for (int trait = 0; trait < lookup->link->trait_count; trait++)
        all |= packed_code(codes[trait], trait);
    int group = key_table_find(&lookup->groups, scramble(fixed) + all);
    if (group >= 0)
        return pick_entry(lookup, lookup->group_starts[group], lookup->group_starts[group + 1],
                          random);
    for (int trait = 0; trait < lookup->link->trait_count; trait++) {
        uint32_t step = 1U << trait_shift(trait);
        uint32_t wanted = settled | packed_code(codes[trait], trait);
        int at = LESSER(first_from(lookup, low, high, fixed, wanted), high - 1);
        /* Labels have no neighbours, so any of the rows will do in place of a missing one. */
        if ((lookup->entries[at].codes & -step) != wanted &&
            lookup->link->traits[trait].coding.is_labels)
            at = pick_entry(lookup, low, high, random);
        settled = lookup->entries[at].codes & -step;
        low = first_from(lookup, low, high, fixed, settled);
        high = first_from(lookup, low, high, fixed, (uint64_t)settled + step);
    }
    return pick_entry(lookup, low, high, random);
}

int lookup_choose(const Lookup *lookup, const double *referring, const double *codes,
                  Random *random)
{
    uint64_t fixed;
    hash_scalars(referring, lookup->fixed_columns, lookup->fixed_count, &fixed);
    int low = 0, high = lookup->entry_count;
    if (lookup->fixed_count > 0) {
        low = first_from(lookup, low, high, fixed, 0);
        high = first_from(lookup, low, high, fixed, UINT64_MAX);
    }
    if (low == high)
        return NONE;

    for (int tries = 1;; tries++) {
        int entry = tries <= TRIES_BY_TRAITS ? pick_by_traits(lookup, low, high, codes, random)
                                             : pick_entry(lookup, low, high, random);
        if (tries == MAX_TRIES || is_open(lookup, lookup->entries[entry].row, referring))
            return lookup->entries[entry].row;
    }
}
