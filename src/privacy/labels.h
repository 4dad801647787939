/*
 * Private labels are held in memory as keyed 64-bit hashes. Their text goes to a temporary file,
 * and comes back only for keys that were released. Only privacy/ may include this.
 */
#pragma once

#include "privacy/cell.h"
#include "privacy/secret.h"

/* Stands for any label that may never be released. Real keys are below it, CELL_NULL above. */
#define WITHHELD_KEY (UINT64_MAX - 1)

typedef struct LabelStore LabelStore;

LabelStore *label_store_open(Secret *secret);
void label_store_close(LabelStore *store);

/* Before any label is added. Both stores then give a label the same key. */
void label_store_share_key(LabelStore *store, const LabelStore *other);

/* A hash under the store's secret key. */
uint64_t label_store_hash(const LabelStore *store, const void *bytes, size_t length);

uint64_t label_store_add(LabelStore *store, const char *label, size_t length);

/* Fills in the text of labels that are in ascending order of key. No label may be added after. */
void label_store_fetch(LabelStore *store, ReleasedLabel *labels, int count);
