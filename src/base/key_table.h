/*
 * A hash table that numbers 64-bit keys from 0, in the order in which they first appear, and counts
 * them. Whatever else belongs to a key goes in the caller's own array, under that number.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/random.h"

/* Starts as all zeros. */
typedef struct KeyTable {
    int size;
    uint64_t *keys; /* [size] */
    int *counts;    /* [size]: how often each was added */
    int *slots;     /* one more than a key's number; 0 when free */
    size_t slot_count;
} KeyTable;

static inline int *key_table_slot(const KeyTable *table, uint64_t key)
{
    for (size_t at = scramble(key);; at++) {
        int *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == 0 || table->keys[*slot - 1] == key)
            return slot;
    }
}

/* The key's number, or -1. Safe in a parallel task. */
static inline int key_table_find(const KeyTable *table, uint64_t key)
{
    return table->size == 0 ? -1 : *key_table_slot(table, key) - 1;
}

/* The key's number. A new key gets the number `size`. */
int key_table_add(KeyTable *table, uint64_t key);
int key_table_count(const KeyTable *table, uint64_t key);
/* Leaves it empty. */
void key_table_free(KeyTable *table);

/* A key for a text. It is inline, since a call of PostgreSQL's hash costs more than a short text.
 */
static inline uint64_t hash_text(const char *text, int length)
{
    uint64_t hash = length * GOLDEN_RATIO_BITS, word = 0;
    if (length < (int)sizeof word) {
        for (int i = 0; i < length; i++)
            word = word << 8 | (unsigned char)text[i];
        return scramble(hash + word);
    }
    for (int start = 0, last = length - (int)sizeof word; start < length; start += sizeof word) {
        memcpy(&word, text + (start < last ? start : last), sizeof word);
        hash = scramble(hash + word);
    }
    return hash;
}
