#include "privacy/labels.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/common.h"

/* Keys already written. One that is pushed out of here is merely written again. */
#define SEEN_SLOTS 32768

struct LabelStore {
    uint64_t hash_key[crypto_shorthash_KEYBYTES / sizeof(uint64_t)];
    uint64_t seen[SEEN_SLOTS];
    Spool *spool;
};

typedef struct LabelHeader {
    uint64_t key;
    size_t length;
} LabelHeader;

LabelStore *label_store_open(Secret *secret)
{
    LabelStore *store = ALLOCATE(LabelStore, 1);
    store->spool = spool_open();
    for (int word = 0; word < COUNT_OF(store->hash_key); word++)
        store->hash_key[word] = secret_bits(secret);
    return store;
}

void label_store_close(LabelStore *store)
{
    sodium_memzero(store->hash_key, sizeof store->hash_key);
    spool_close(store->spool);
    deallocate(store);
}

void label_store_share_key(LabelStore *store, const LabelStore *other)
{
    memcpy(store->hash_key, other->hash_key, sizeof store->hash_key);
}

uint64_t label_store_hash(const LabelStore *store, const void *bytes, size_t length)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, bytes, length, (const uint8_t *)store->hash_key);
    return hash;
}

uint64_t label_store_add(LabelStore *store, const char *label, size_t length)
{
    uint64_t key = label_store_hash(store, label, length);
    key = CLAMP(key, 1, WITHHELD_KEY - 1); /* 0 marks an empty slot */
    if (store->seen[key % SEEN_SLOTS] != key) {
        store->seen[key % SEEN_SLOTS] = key;
        spool_write(store->spool, &(LabelHeader){key, length}, sizeof(LabelHeader));
        spool_write(store->spool, label, length);
    }
    return key;
}

static int compare_key_to_label(const void *key, const void *label)
{
    return COMPARE(*(const uint64_t *)key, ((const ReleasedLabel *)label)->cell.key);
}

static void read_or_fail(Spool *spool, void *bytes, size_t length)
{
    if (!spool_read(spool, bytes, length))
        fail(FAULT_INTERNAL, NULL, "could not read categories back from a temporary file");
}

void label_store_fetch(LabelStore *store, ReleasedLabel *labels, int count)
{
    spool_rewind(store->spool);
    char *text = NULL;
    for (int missing = count; missing > 0;) {
        check_cancel();
        LabelHeader header;
        read_or_fail(store->spool, &header, sizeof header);
        REALLOCATE(text, header.length + 1);
        read_or_fail(store->spool, text, header.length);
        text[header.length] = 0;
        ReleasedLabel *label =
            bsearch(&header.key, labels, count, sizeof *labels, compare_key_to_label);
        if (label && !label->label) {
            label->label = duplicate_text(text);
            missing--;
        }
    }
    deallocate(text);
}
