/* Counts 64-bit keys, and numbers them from 0 in the order in which they first appear. */
#pragma once

#include "metrics/table.h"

/* Starts as all zeros. */
typedef struct Tally {
    int size;
    uint64_t *keys; /* [size] */
    int *counts;    /* [size] */
    int *slots;     /* one more than a key's number; 0 when free */
    size_t slot_count;
} Tally;

/* The key's number. */
int tally_add(Tally *tally, uint64_t key);
/* The key's number, or -1. */
int tally_find(const Tally *tally, uint64_t key);
int tally_count(const Tally *tally, uint64_t key);
void tally_release(Tally *tally);

/* Of cell_bits. Missing cells count as one more value. */
Tally tally_column(const Table *table, int column);

/* The positions of the `limit` largest of `size` counts, largest first. */
int *largest_counts(const int *counts, int size, int limit);
