#include "base/key_table.h"

#include "base/common.h"

#define SLOTS_PER_KEY 4
#define FIRST_SLOT_COUNT 256

static void grow(KeyTable *table)
{
    check_cancel();
    table->slot_count = GREATER(2 * table->slot_count, FIRST_SLOT_COUNT);
    REALLOCATE(table->keys, table->slot_count / SLOTS_PER_KEY);
    REALLOCATE(table->counts, table->slot_count / SLOTS_PER_KEY);
    deallocate(table->slots);
    table->slots = ALLOCATE(int, table->slot_count);
    for (int number = 0; number < table->size; number++)
        *key_table_slot(table, table->keys[number]) = number + 1;
}

int key_table_add(KeyTable *table, uint64_t key)
{
    if ((size_t)table->size == table->slot_count / SLOTS_PER_KEY)
        grow(table);
    int *slot = key_table_slot(table, key);
    if (*slot == 0) {
        table->keys[table->size] = key;
        table->counts[table->size] = 0;
        *slot = ++table->size;
    }
    table->counts[*slot - 1]++;
    return *slot - 1;
}

int key_table_count(const KeyTable *table, uint64_t key)
{
    int number = key_table_find(table, key);
    return number < 0 ? 0 : table->counts[number];
}

void key_table_free(KeyTable *table)
{
    deallocate(table->keys);
    deallocate(table->counts);
    deallocate(table->slots);
    *table = (KeyTable){0};
}
