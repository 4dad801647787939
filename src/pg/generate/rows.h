/*
 * A model's rows. A row is drawn, decoded and judged by the rules. If it breaks one, it is drawn
 * again; if that keeps failing, it is repaired.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#pragma once

#include "postgres.h"

#include "access/tupdesc.h"
#include "nodes/bitmapset.h"
#include "utils/jsonb.h"

#include "model/model.h"

typedef struct RowMaker RowMaker;

/*
 * Makes rows of `description`, whose attributes are matched to the model's columns by name. Only
 * the attributes in `needed` (counted from 0) are built. `given` may be NULL. `relation` is the
 * model's own.
 */
RowMaker *row_maker_open(const Model *model, Oid relation, TupleDesc description,
                         const Bitmapset *needed, uint64 seed, Jsonb *given);
/* For a model with links: how many persons there are, as a multiple. At first they never end. */
void row_maker_set_scale(RowMaker *maker, double scale);

/*
 * A valid row that depends on (model, seed, given, row) only. It sets the needed attributes and no
 * others. Values last until the next call, or until the current memory context is reset. False if
 * the table ends before this row, as one with links may; it is then cheapest to go in order.
 */
bool row_maker_make(RowMaker *maker, int64 row, Datum *values, bool *nulls);

/* Whether its rows can be made while the query runs in parallel (see pg/util/attempt.h). */
bool row_maker_allows_parallel(const RowMaker *maker);

/* Lowers a trained model's row count to what its unique keys leave room for. */
void fit_row_count(Model *model);
/* That count, for a model that is served by `relation`. */
int64 rows_that_fit(const Model *model, Oid relation);

/* Raises an error unless a model from elsewhere fits this database's types. */
void check_imported_model(const Model *model);
