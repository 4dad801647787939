/*
 * A family is one synthetic person with all the rows that they own. It is made whole, a table at a
 * time, in memory that lasts until the next one.
 */
#pragma once

#include "model/conditional.h"
#include "model/lookup.h"
#include "model/records.h"
#include "pg/generate/keys.h"

typedef struct FamilyRow {
    Record record; /* first, so that its parent and previous lead to FamilyRows too */
    Datum *values;
    bool *nulls;
    uint64 key; /* behind all its randomness */
    int64 number;
    int position, position_in_time; /* among its siblings, from 1 */
    Draw *draws;
    /* To decode it again, with the values that come last. */
    Override *overrides;
    uint64 decoding_key;
    double total;
} FamilyRow;

typedef struct TableMaker TableMaker;

typedef struct LinkMaker {
    const Link *link;
    TableMaker *parent;
    bool is_fixed[MAX_LINK_COLUMNS];
    bool is_nullable, is_unique;
    Lookup *lookup;
    int chosen;           /* the lookup's row, for the row in hand; or NONE */
    Override **cells;     /* of a lookup: [column][row], each set when first needed */
    struct KeyPool *pool; /* of a reference: the keys of other persons' rows */
    DecodeOrder own_key;  /* of a reference to its own table */
} LinkMaker;

struct TableMaker {
    const Model *model;
    const Links *links;
    MemoryContext memory; /* outlives the families */
    Decoder *decoder;
    DecodeOrder columns;
    Rules *rules;
    Rules own_rules; /* those that read no linked column, which a repair may so meet */
    KeyCursor keys;
    List *linked_keys;
    Sampler *sampler; /* of a table without an owner */
    Conditional *conditional;
    LinkMaker *link_makers;
    int lever;   /* the column that a split part is in proportion to; or NONE */
    bool *marks; /* the columns whose scalars are needed */
    uint64 seed;
    bool is_in_family, is_finished; /* whether its rows are made, and get their late values */

    int64 next_number;
    List *rows; /* of the family in hand */
};

static inline const FamilyRow *family_row(const Record *record)
{
    return (const FamilyRow *)record;
}

static inline ColumnType *type_in(const TableMaker *table, int column)
{
    return &table->decoder->row->types[column];
}

static inline double drawn_or(const FamilyRow *row, int feature, double otherwise)
{
    return feature == NONE ? otherwise : drawn_scalar(&row->draws[feature]);
}
