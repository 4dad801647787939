/* A row is in at most one bin, so a unit moves a histogram by at most max_rows_per_unit in L2. */
#include "privacy/histograms.h"

#include <limits.h>
#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "privacy/release.h"
#include "privacy/state.h"

/* A bucket's distinct keys fit in the CPU's cache. */
#define KEYS_PER_BUCKET 8192
#define CACHE_BITS 10
#define EVENED_LABELS_ROOT 4
#define MAX_EVENED_LABELS (EVENED_LABELS_ROOT * EVENED_LABELS_ROOT)

/* Most columns repeat a few values, whose bins need not be worked out again. */
typedef struct BinCache {
    Binning binning;
    uint64_t keys[1 << CACHE_BITS];
    int bins[1 << CACHE_BITS];
} BinCache;

static void bin_cache_open(BinCache *cache, Binning binning)
{
    cache->binning = binning;
    int null_bin = binning.bin_of(binning.context, CELL_NULL);
    for (int slot = 0; slot < 1 << CACHE_BITS; slot++) {
        cache->keys[slot] = CELL_NULL.key;
        cache->bins[slot] = null_bin;
    }
}

static inline int cached_bin(BinCache *cache, Cell cell)
{
    size_t slot = (cell.key ^ cell.key >> 32) * GOLDEN_RATIO_BITS >> (64 - CACHE_BITS);
    if (cache->keys[slot] != cell.key) {
        cache->keys[slot] = cell.key;
        cache->bins[slot] = cache->binning.bin_of(cache->binning.context, cell);
    }
    return cache->bins[slot];
}

/*
 * A unit's lot is drawn apart from all rows, and decides only what becomes of its own rows. So
 * neighbouring tables still differ by that one unit, in the sample and in the coded rows.
 */
static const int *lots_of(Curator *curator)
{
    if (!curator->lots)
        curator->lots = draw_parts(curator, INT_MAX);
    return curator->lots;
}

static void choose_sample(Curator *curator, double rate)
{
    const CodedRows *rows = &curator->rows;
    const int *lots = lots_of(curator);
    size_t size = 0, capacity = 0;
    for (size_t unit = 0; unit < rows->unit_count; unit++) {
        if (lots[unit] >= rate * INT_MAX)
            continue;
        for (size_t row = unit_start(rows, unit); row < unit_start(rows, unit + 1); row++) {
            if (size == capacity)
                REALLOCATE(curator->sample, capacity = 2 * capacity + 1024);
            curator->sample[size++] = row;
        }
    }
    curator->sample_size = size;
    curator->sample_rate = rate;
}

typedef struct Cells {
    const Cell *cells;
    size_t count;
    Cell *copy; /* to be freed */
} Cells;

static Cells cells_of(Curator *curator, int feature, double rate)
{
    const Cell *cells = curator->rows.cells[feature];
    if (!(rate > 0 && rate < 1))
        return (Cells){cells, curator->rows.row_count};
    if (rate != curator->sample_rate)
        choose_sample(curator, rate);
    Cell *copy = ALLOCATE(Cell, curator->sample_size);
    for (size_t i = 0; i < curator->sample_size; i++)
        copy[i] = cells[curator->sample[i]];
    return (Cells){copy, curator->sample_size, copy};
}

double *measure_histogram(Curator *curator, int feature, Binning binning, double cost)
{
    Cells seen = cells_of(curator, feature, binning.sampling_rate);
    double *counts = ALLOCATE(double, binning.size);
    BinCache cache;
    bin_cache_open(&cache, binning);
    for (size_t row = 0; row < seen.count; row++) {
        if (row % ROWS_PER_CANCEL_CHECK == 0)
            check_cancel();
        int bin = cached_bin(&cache, seen.cells[row]);
        if (bin >= 0 && bin < binning.size)
            counts[bin]++;
    }
    deallocate(seen.copy);
    release_gaussian(curator, "histogram", counts, binning.size, curator->max_rows_per_unit, cost);
    return counts;
}

double label_threshold(const Curator *curator, double cost)
{
    return release_threshold(curator, cost);
}

typedef struct Keys {
    uint64_t *keys; /* equal ones are adjacent */
    size_t count, null_count;
} Keys;

/* Writes the keys of a bucket that are in the filter's bin 0 after those already grouped. */
static void group_bucket(Keys *grouped, size_t first, size_t end, Binning filter)
{
    KeyTable table = {0};
    for (size_t i = first; i < end; i++)
        key_table_add(&table, grouped->keys[i]);
    for (int number = 0; number < table.size; number++) {
        Cell cell = {.key = table.keys[number]};
        if (cell_is_null(cell))
            grouped->null_count = table.counts[number];
        else if (cell.key != WITHHELD_KEY && filter.bin_of(filter.context, cell) == 0)
            for (int i = 0; i < table.counts[number]; i++)
                grouped->keys[grouped->count++] = cell.key;
    }
    key_table_free(&table);
}

static Keys group_keys(Cells seen, Binning filter)
{
    const Cell *cells = seen.cells;
    size_t count = seen.count, bucket_count = count / KEYS_PER_BUCKET + 1;
    size_t *next = ALLOCATE(size_t, bucket_count + 1);
    for (size_t row = 0; row < count; row++)
        next[scale_bits(scramble(cells[row].key), bucket_count) + 1]++;
    for (size_t bucket = 1; bucket < bucket_count; bucket++)
        next[bucket] += next[bucket - 1];
    Keys grouped = {ALLOCATE(uint64_t, count)};
    for (size_t row = 0; row < count; row++) {
        if (row % ROWS_PER_CANCEL_CHECK == 0)
            check_cancel();
        grouped.keys[next[scale_bits(scramble(cells[row].key), bucket_count)]++] = cells[row].key;
    }
    for (size_t bucket = 0, first = 0; bucket < bucket_count; first = next[bucket++])
        group_bucket(&grouped, first, next[bucket], filter);
    deallocate(next);
    deallocate(seen.copy);
    return grouped;
}

static Keys grouped_keys(Curator *curator, int feature, Binning filter)
{
    return group_keys(cells_of(curator, feature, filter.sampling_rate), filter);
}

/* A further row of some value takes that value's next rank, and leaves all other ranks taken. */
double *measure_ranks(Curator *curator, int feature, Binning filter, const double *edges, int size,
                      double cost)
{
    Keys grouped = grouped_keys(curator, feature, filter);
    double *counts = ALLOCATE(double, size);
    for (size_t first = 0, end = 0; first < grouped.count; first = end) {
        while (end < grouped.count && grouped.keys[end] == grouped.keys[first])
            end++;
        double repeats = (double)(end - first);
        for (int bin = 0; bin < size && repeats > edges[bin]; bin++)
            counts[bin] += (bin + 1 < size ? fmin(repeats, edges[bin + 1]) : repeats) - edges[bin];
    }
    deallocate(grouped.keys);
    release_gaussian(curator, "repeats", counts, size, curator->max_rows_per_unit, cost);
    return counts;
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(((const KeyCount *)a)->key, ((const KeyCount *)b)->key);
}

/* In order of key, for the order in which they came would tell of the rows. */
static FrequentKeys frequent_keys(Curator *curator, Keys grouped, double cost)
{
    FrequentKeys frequent =
        release_frequent_keys(curator, grouped.keys, grouped.count, grouped.null_count, cost);
    deallocate(grouped.keys);
    if (frequent.count > 1)
        qsort(frequent.passed, frequent.count, sizeof *frequent.passed, compare_keys);
    return frequent;
}

ReleasedNumbers measure_numbers(Curator *curator, int feature, Binning filter, double cost)
{
    FrequentKeys frequent = frequent_keys(curator, grouped_keys(curator, feature, filter), cost);
    ReleasedNumbers released = {ALLOCATE(Cell, frequent.count), ALLOCATE(double, frequent.count),
                                frequent.count};
    for (int i = 0; i < frequent.count; i++) {
        released.cells[i].key = frequent.passed[i].key;
        released.counts[i] = frequent.passed[i].count;
    }
    deallocate(frequent.passed);
    return released;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const ReleasedLabel *)a)->label, ((const ReleasedLabel *)b)->label);
}

static int only_bin(const void *context, Cell cell)
{
    return 0;
}

const Binning EVERY_CELL = {1, only_bin};

/* Where there are too many, the lot chooses: other units can change the order of these cells. */
static int distinct_labels(const Cell *cells, size_t cell_count, int lot, Cell *labels)
{
    uint64_t ranks[MAX_EVENED_LABELS];
    int count = 0;
    for (const Cell *cell = cells; cell < cells + cell_count; cell++) {
        uint64_t rank = scramble(cell->key + lot);
        int at = 0, last = 0;
        for (; at < count && ranks[at] != rank; at++)
            last = ranks[at] > ranks[last] ? at : last;
        bool is_full = count == MAX_EVENED_LABELS;
        if (at < count || cell_is_null(*cell) || (is_full && rank > ranks[last]))
            continue;
        at = is_full ? last : count++;
        ranks[at] = rank;
        labels[at] = *cell;
    }
    return count;
}

/* A unit of n rows has each of its d labels n / sqrt(d) times, which is a length of at most n. */
static Cells evened_labels(Curator *curator, int feature)
{
    const CodedRows *rows = &curator->rows;
    const int *lots = lots_of(curator);
    Cells evened = {.copy = ALLOCATE(Cell, EVENED_LABELS_ROOT * rows->row_count)};
    for (size_t unit = 0; unit < rows->unit_count; unit++) {
        Cell labels[MAX_EVENED_LABELS];
        size_t first = unit_start(rows, unit), size = unit_start(rows, unit + 1) - first;
        int count = distinct_labels(rows->cells[feature] + first, size, lots[unit], labels);
        for (int i = 0; i < count; i++)
            for (size_t left = (size_t)((double)size / sqrt(count)); left > 0; left--)
                evened.copy[evened.count++] = labels[i];
    }
    evened.cells = evened.copy;
    return evened;
}

static ReleasedLabels fetch_labels(Curator *curator, KeyCount *keys, int count, double cost)
{
    ReleasedLabel *labels = ALLOCATE(ReleasedLabel, count);
    for (int i = 0; i < count; i++)
        labels[i] = (ReleasedLabel){.cell.key = keys[i].key, .count = keys[i].count};
    deallocate(keys);
    label_store_fetch(curator->labels, labels, count);
    qsort(labels, count, sizeof *labels, compare_labels);
    return (ReleasedLabels){labels, count, release_threshold(curator, cost)};
}

ReleasedLabels measure_labels(Curator *curator, int feature, double cost, double *null_count)
{
    Cells seen = null_count ? cells_of(curator, feature, 1) : evened_labels(curator, feature);
    FrequentKeys frequent = frequent_keys(curator, group_keys(seen, EVERY_CELL), cost);
    if (null_count)
        *null_count = frequent.null_count;
    return fetch_labels(curator, frequent.passed, frequent.count, cost);
}

/* Tells a label from the same one in another search. Doing it again undoes it. */
static uint64_t tag_key(uint64_t key, int search)
{
    return key ^ scramble(search + 1);
}

/* Sets each row's one tagged key, or NULL, and the search that it is from. */
static void offer_labels(Curator *curator, const LabelSearch *searches, int count, Cell *offers,
                         int *owners)
{
    const CodedRows *rows = &curator->rows;
    const int *lots = lots_of(curator);
    for (size_t row = 0; row < rows->row_count; row++)
        offers[row] = CELL_NULL;
    for (int search = 0; search < count; search++) {
        check_cancel();
        const Cell *cells = rows->cells[searches[search].feature];
        BinCache cache;
        bin_cache_open(&cache, searches[search].filter);
        for (size_t unit = 0, row = 0; unit < rows->unit_count; unit++) {
            uint64_t lot = ~((uint64_t)lots[unit] << 32);
            for (size_t end = unit_start(rows, unit + 1); row < end; row++) {
                if (cell_is_null(cells[row]) || cells[row].key == WITHHELD_KEY ||
                    cached_bin(&cache, cells[row]) != 0)
                    continue;
                if (cell_is_null(offers[row]) ||
                    scramble(lot ^ search) > scramble(lot ^ owners[row])) {
                    offers[row].key = tag_key(cells[row].key, search);
                    owners[row] = search;
                }
            }
        }
    }
}

void measure_labels_jointly(Curator *curator, LabelSearch *searches, int count, double cost)
{
    size_t rows = curator->rows.row_count;
    Cell *offers = ALLOCATE(Cell, rows);
    int *owners = ALLOCATE(int, rows);
    offer_labels(curator, searches, count, offers, owners);
    FrequentKeys frequent =
        frequent_keys(curator, group_keys((Cells){offers, rows}, EVERY_CELL), cost);

    int *owners_of_passed = ALLOCATE(int, frequent.count);
    for (size_t row = 0; row < rows && frequent.count > 0; row++) {
        const KeyCount *passed = bsearch(&(KeyCount){offers[row].key}, frequent.passed,
                                         frequent.count, sizeof *passed, compare_keys);
        if (passed)
            owners_of_passed[passed - frequent.passed] = owners[row];
    }
    for (int search = 0; search < count; search++) {
        KeyCount *keys = ALLOCATE(KeyCount, frequent.count);
        int found = 0;
        for (int i = 0; i < frequent.count; i++)
            if (owners_of_passed[i] == search)
                keys[found++] =
                    (KeyCount){tag_key(frequent.passed[i].key, search), frequent.passed[i].count};
        qsort(keys, found, sizeof *keys, compare_keys);
        searches[search].found = fetch_labels(curator, keys, found, cost);
    }
    deallocate(owners_of_passed);
    deallocate(frequent.passed);
    deallocate(owners);
    deallocate(offers);
}

static int stray_mode(const double *cumulative_shares, int size, int lot, int feature)
{
    double place =
        bits_to_unit(scramble((uint64_t)lot << 32 | feature)) * cumulative_shares[size - 1];
    int mode = 0;
    while (mode + 1 < size && cumulative_shares[mode] < place)
        mode++;
    return mode;
}

void curator_code_feature(Curator *curator, int feature, Binning modes)
{
    CodedRows *rows = &curator->rows;
    require_proper_use(!rows->modes[feature] && modes.size >= 1 && modes.size <= MAX_MODES,
                       "a feature is coded once, by a valid number of modes");
    const int *lots = lots_of(curator);
    double cumulative_shares[MAX_MODES], total = 0;
    for (int mode = 0; mode < modes.size; mode++)
        cumulative_shares[mode] = total += modes.shares ? modes.shares[mode] : 1;

    uint8_t *coded = ALLOCATE(uint8_t, rows->row_count);
    const Cell *cells = rows->cells[feature];
    BinCache cache;
    bin_cache_open(&cache, modes);
    for (size_t unit = 0, row = 0; unit < rows->unit_count; unit++) {
        if (unit % ROWS_PER_CANCEL_CHECK == 0)
            check_cancel();
        for (size_t end = unit_start(rows, unit + 1); row < end; row++) {
            int mode = cached_bin(&cache, cells[row]);
            if (mode < 0 || mode >= modes.size)
                mode = stray_mode(cumulative_shares, modes.size, lots[unit], feature);
            coded[row] = mode;
        }
    }
    rows->modes[feature] = coded;
    rows->mode_counts[feature] = modes.size;
}
