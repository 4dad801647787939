#include "metrics/tally.h"

#include "base/common.h"

#define SLOTS_PER_KEY 4
#define FIRST_SLOT_COUNT 256

static inline int *slot_of(const Tally *tally, uint64_t key)
{
    for (size_t at = scramble(key);; at++) {
        int *slot = &tally->slots[at & (tally->slot_count - 1)];
        if (*slot == 0 || tally->keys[*slot - 1] == key)
            return slot;
    }
}

static void grow(Tally *tally)
{
    check_cancel();
    tally->slot_count = GREATER(2 * tally->slot_count, FIRST_SLOT_COUNT);
    REALLOCATE(tally->keys, tally->slot_count / SLOTS_PER_KEY);
    REALLOCATE(tally->counts, tally->slot_count / SLOTS_PER_KEY);
    deallocate(tally->slots);
    tally->slots = ALLOCATE(int, tally->slot_count);
    for (int number = 0; number < tally->size; number++)
        *slot_of(tally, tally->keys[number]) = number + 1;
}

int tally_add(Tally *tally, uint64_t key)
{
    if ((size_t)tally->size == tally->slot_count / SLOTS_PER_KEY)
        grow(tally);
    int *slot = slot_of(tally, key);
    if (*slot == 0) {
        tally->keys[tally->size] = key;
        tally->counts[tally->size] = 0;
        *slot = ++tally->size;
    }
    tally->counts[*slot - 1]++;
    return *slot - 1;
}

int tally_find(const Tally *tally, uint64_t key)
{
    return tally->size == 0 ? -1 : *slot_of(tally, key) - 1;
}

int tally_count(const Tally *tally, uint64_t key)
{
    int number = tally_find(tally, key);
    return number < 0 ? 0 : tally->counts[number];
}

void tally_release(Tally *tally)
{
    deallocate(tally->keys);
    deallocate(tally->counts);
    deallocate(tally->slots);
    *tally = (Tally){0};
}

Tally tally_column(const Table *table, int column)
{
    Tally tally = {0};
    for (int row = 0; row < table->rows; row++)
        tally_add(&tally, cell_bits(table_row(table, row)[column]));
    return tally;
}

int *largest_counts(const int *counts, int size, int limit)
{
    int *largest = ALLOCATE(int, limit + 1);
    for (int position = 0; position < size; position++) {
        int rank = LESSER(position, limit);
        for (; rank > 0 && counts[largest[rank - 1]] < counts[position]; rank--)
            largest[rank] = largest[rank - 1];
        largest[rank] = position;
    }
    return largest;
}
