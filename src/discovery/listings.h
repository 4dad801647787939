/* The combinations of a key and the columns that go with it, released together. */
#pragma once

#include "discovery/search.h"
#include "model/combinations.h"

/* Even without privacy, rarer combinations are no pattern. */
#define LEAST_LISTED_ROWS 10

typedef struct Listing {
    const Probe *probes[MAX_TUPLE_FIELDS]; /* the key's, then the others */
    int key_count, field_count;
    double width; /* of the ranges that stand for the one other column's values; or 0 */

    ReleasedTuples released;
    int keys;               /* how many different ones are listed */
    Estimate listed, other; /* the shares of rows that are listed, and whose key alone is */
} Listing;

/* Buys a threshold of about this many rows, within the cost of so many ordinary steps. */
void release_listing(Discovery *discovery, Listing *listing, double threshold, double steps);

/* The key's combinations with one of the other fields. */
Combinations project_listing(const Listing *listing, int field);

/*
 * A model has fewer modes than a large key has values, and would put together keys that have
 * nothing in common. This models the key as a group of keys whose other fields are alike.
 */
void group_keys(Discovery *discovery, const Listing *listing);
