/* Between a table's columns and a model's features, in both directions. */
#pragma once

#include "postgres.h"

#include "access/tupdesc.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "utils/jsonb.h"

#include "model/model.h"
#include "options/options.h"
#include "pg/introspect/describe.h"
#include "pg/introspect/public_values.h"
#include "pg/util/pinned.h"
#include "privacy/intake.h"

typedef struct RowEncoder RowEncoder;

/* Use an encoder only between pin_settings and unpin_settings. */
RowEncoder *row_encoder_open(const Schema *schema, Oid source);
/* The expressions to select from the source: a List of quoted C strings, maybe empty. */
List *row_encoder_inputs(const RowEncoder *encoder);
/* Fills one cell per feature from the selected values. No value makes it fail. */
void row_encoder_encode(RowEncoder *encoder, const Datum *values, const bool *nulls, Intake *intake,
                        Cell *cells);

typedef struct RowMaker RowMaker;

/*
 * Makes rows of `description`, whose attributes are matched to the model's columns by name. Only
 * the attributes in `needed` (counted from 0) are built. `given` may be NULL. `relation` is the
 * model's own.
 */
RowMaker *row_maker_open(const Model *model, Oid relation, TupleDesc description,
                         const Bitmapset *needed, uint64 seed, Jsonb *given);
/*
 * A valid row that depends on (model, seed, given, row) only. It sets the needed attributes and no
 * others. Values lie in the current memory context, or in the one where the maker was opened.
 */
void row_maker_make(RowMaker *maker, int64 row, Datum *values, bool *nulls);

/* Whether its rows can be made while the query runs in parallel (see pg/util/attempt.h). */
bool row_maker_allows_parallel(const RowMaker *maker);

/* Lowers a trained model's row count to what its unique keys leave room for. */
void fit_row_count(Model *model);

/* Tells the user, by NOTICE, which columns got placeholders or were not learnt, and why. */
void explain_treatments(const Model *model);

/* Call it on every model just read: converts its texts, if it was trained in another encoding. */
void convert_model_encoding(Model *model);

/* Raises an error unless a model from elsewhere fits this database's types and is harmless. */
void check_imported_model(const Model *model);
