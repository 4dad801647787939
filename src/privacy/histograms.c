/* A row is in at most one bin, so a unit moves a histogram by at most max_rows_per_unit in L2. */
#include "privacy/histograms.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/random.h"
#include "privacy/release.h"
#include "privacy/state.h"

#define KEYS_PER_BUCKET 8
#define MAX_BUCKETS 262144

double *measure_histogram(Curator *curator, int feature, Binning binning, double cost)
{
    const Cell *cells = curator->rows.cells[feature];
    double *counts = ALLOCATE(double, binning.size);
    for (size_t row = 0, end = curator->rows.row_count; row < end; row++) {
        if (row % ROWS_PER_CANCEL_CHECK == 0)
            check_cancel();
        int bin = binning.bin_of(binning.context, cells[row]);
        if (bin >= 0 && bin < binning.size)
            counts[bin]++;
    }
    release_gaussian(curator, "histogram", counts, binning.size, curator->max_rows_per_unit, cost);
    return counts;
}

double label_threshold(const Curator *curator, double cost)
{
    return release_threshold(curator, cost);
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Keys are uniform, so spreading them over buckets leaves little but repeats in each. */
static uint64_t *sorted_keys(const Cell *cells, size_t count)
{
    size_t bucket_count = LESSER(count / KEYS_PER_BUCKET + 1, MAX_BUCKETS);
    size_t *next = ALLOCATE(size_t, bucket_count + 1);
    for (size_t row = 0; row < count; row++)
        next[scale_bits(cells[row].key, bucket_count) + 1]++;
    for (size_t bucket = 1; bucket < bucket_count; bucket++)
        next[bucket] += next[bucket - 1];
    uint64_t *keys = ALLOCATE(uint64_t, count);
    for (size_t row = 0; row < count; row++)
        keys[next[scale_bits(cells[row].key, bucket_count)]++] = cells[row].key;

    for (size_t bucket = 0, first = 0; bucket < bucket_count; first = next[bucket++]) {
        check_cancel();
        size_t size = next[bucket] - first;
        if (size > 1 && memcmp(keys + first, keys + first + 1, (size - 1) * sizeof *keys) != 0)
            qsort(keys + first, size, sizeof *keys, compare_keys);
    }
    deallocate(next);
    return keys;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const ReleasedLabel *)a)->label, ((const ReleasedLabel *)b)->label);
}

ReleasedLabels measure_labels(Curator *curator, int feature, double cost, double *null_count)
{
    size_t key_count = curator->rows.row_count, nulls = 0;
    uint64_t *keys = sorted_keys(curator->rows.cells[feature], key_count);
    while (key_count > 0 && keys[key_count - 1] >= WITHHELD_KEY)
        nulls += keys[--key_count] == CELL_NULL.key;
    FrequentKeys frequent = release_frequent_keys(curator, keys, key_count, nulls, cost);
    deallocate(keys);

    ReleasedLabel *labels = ALLOCATE(ReleasedLabel, frequent.count);
    for (int i = 0; i < frequent.count; i++)
        labels[i] =
            (ReleasedLabel){.cell.key = frequent.passed[i].key, .count = frequent.passed[i].count};
    deallocate(frequent.passed);
    label_store_fetch(curator->labels, labels, frequent.count);
    qsort(labels, frequent.count, sizeof *labels, compare_labels);
    *null_count = frequent.null_count;
    return (ReleasedLabels){labels, frequent.count, release_threshold(curator, cost)};
}
