/* A run of a model's rows, under the column names of its relation. Every scan reads from one. */
#pragma once

#include "postgres.h"

#include "executor/tuptable.h"
#include "nodes/pathnodes.h"

#include "pg/generate/rows.h"
#include "pg/store/relation.h"

typedef struct RowStream {
    RowMaker *maker;
    int64 next, end;
} RowStream;

static inline RowStream whole_stream(RowMaker *maker, RowRange range)
{
    if (range.scale > 0) {
        row_maker_set_scale(maker, range.scale);
        return (RowStream){maker, range.first, PG_INT64_MAX};
    }
    return (RowStream){maker, range.first, range.first + range.count};
}

/*
 * Opens a maker for the `needed` attributes (counted from 0) of `description`. Their names, and the
 * keys of `given`, are columns of the relation. With `check_select`, SELECT on those is required.
 */
RowMaker *open_relation_maker(Oid relation, const Model *model, TupleDesc description,
                              const Bitmapset *needed, uint64 seed, Jsonb *given,
                              bool check_select);

/* Makes all of a slot's attributes NULL, as those that a stream does not build must be. */
void prepare_slot(TupleTableSlot *slot);

/* Puts the next row into a prepared slot, or empties the slot. */
TupleTableSlot *next_row(RowStream *stream, TupleTableSlot *slot);

/* For planning: the attribute numbers that a scan must build, with 0 for the whole row. */
List *attributes_in_use(const RelOptInfo *scanned);

/* Those numbers as the `needed` set of a maker. */
Bitmapset *needed_attributes(const List *numbers, TupleDesc description);

/* What the planner should charge for building one row. */
Cost row_making_cost(const RelOptInfo *scanned);
