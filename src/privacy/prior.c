#include "privacy/prior.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "privacy/rows.h"
#include "privacy/state.h"

Curator *prior_open(Curator *curator)
{
    require_proper_use(!curator->prior, "a curator has one prior");
    curator->prior = curator_open(budget_open((Guarantee){INFINITY, 0}), 1,
                                  curator->max_rows_per_unit, curator->rows.feature_count);
    label_store_share_key(curator->prior->labels, curator->labels);
    return curator->prior;
}

Curator *curator_prior(const Curator *curator)
{
    return curator->prior && prior_row_count(curator->prior) > 0 ? curator->prior : NULL;
}

size_t prior_row_count(const Curator *prior)
{
    return curator_unprotected_rows(prior)->row_count;
}

double *prior_histogram(const Curator *prior, int feature, Binning binning)
{
    const CodedRows *rows = curator_unprotected_rows(prior);
    double *counts = ALLOCATE(double, binning.size);
    for (size_t row = 0; row < rows->row_count; row++) {
        int bin = binning.bin_of(binning.context, rows->cells[feature][row]);
        if (bin >= 0 && bin < binning.size)
            counts[bin]++;
    }
    return counts;
}

static int by_key(const void *a, const void *b)
{
    return COMPARE(((const ReleasedLabel *)a)->cell.key, ((const ReleasedLabel *)b)->cell.key);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(((const ReleasedLabel *)a)->label, ((const ReleasedLabel *)b)->label);
}

ReleasedLabels prior_labels(const Curator *prior, int feature, double least_rows)
{
    const CodedRows *rows = curator_unprotected_rows(prior);
    KeyTable keys = {0};
    double *counts = ALLOCATE(double, rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++)
        counts[key_table_add(&keys, rows->cells[feature][row].key)]++;
    ReleasedLabels found = {ALLOCATE(ReleasedLabel, keys.size), 0, least_rows};
    for (int i = 0; i < keys.size; i++)
        if (counts[i] >= least_rows && keys.keys[i] < WITHHELD_KEY)
            found.labels[found.count++] =
                (ReleasedLabel){.cell.key = keys.keys[i], .count = counts[i]};
    deallocate(counts);
    key_table_free(&keys);
    qsort(found.labels, found.count, sizeof *found.labels, by_key);
    label_store_fetch(prior->labels, found.labels, found.count);
    qsort(found.labels, found.count, sizeof *found.labels, by_text);
    return found;
}

const uint8_t *prior_modes(const Curator *prior, int feature)
{
    return curator_unprotected_rows(prior)->modes[feature];
}
