/*
 * Columns' values from a model's draws. This is the hot path of sampling.
 *
 * Stored models promise the same rows for the same seed: a change to what any transform decodes
 * needs a new transform or format version.
 */
#pragma once

#include "model/sampler.h"
#include "pg/expr/row.h"
#include "pg/transforms/transform.h"
#include "pg/types/fresh.h"

typedef struct Decoder Decoder;

typedef struct CachedValue {
    Datum value;
    bool is_ready;
} CachedValue;

/* What a repair has put in the place of a column's draw. */
typedef struct Override {
    bool is_set, is_null;
    Datum value;   /* keys and references ignore it */
    double number; /* its number, if that is known and not 0: reading a numeric back is slow */
} Override;

struct ColumnDecoder {
    Decoder *decoder;
    const Column *column;
    const Transform *transform;
    int index;
    ColumnType *type;
    FreshValues fresh;
    bool is_given;
    Bitmapset *sources;  /* the column itself, and all that it is worked out from */
    CachedValue *labels; /* by bin of its first feature */
    uint64 rare_pool;    /* how many placeholders the rare tail is spread over; 0 for one a row */
    /* A key's value is number (ordinal / divisor + shift) of its sequence. 0: not in a key. */
    uint64 divisor, shift;

    /* For the transform to set when it is opened. */
    void *state;
    Bitmapset *inputs; /* starts as the stored inputs */
    Expression *expression;
    bool may_fail;   /* whether it can be left not valid */
    bool is_operand; /* another column reads its `number` */

    /* In the row in hand. */
    double number;
    bool is_valid;
    Override override;
};

/* The rows of a parent that a reference may take. */
typedef struct ParentRows {
    uint64 count;
    int64 *listed; /* NULL: all */
    uint64 salt;   /* a repair changes it to take another row */
} ParentRows;

struct Decoder {
    const Model *model;
    Oid relation;
    Row *row;
    MemoryContext memory;
    ColumnDecoder *columns;
    ParentRows *parents;
    Condition *conditions;
    int condition_count;
    bool is_splitting; /* into cases, so a transform's `condition` may only add conditions */
    uint64 seed;
    Sampler *sampler;
    struct Resampler *resamplers; /* by feature */

    /* The row in hand. */
    int64 row_number;
    uint64 ordinal, row_key;
    uint32 attempt; /* of the latest draw, from 0 */
    Draw *draws;
};

/* Columns, each after those that it is worked out from. */
typedef struct DecodeOrder {
    ColumnDecoder **columns;
    int count;
} DecodeOrder;

/*
 * Checks every column's transform against its type. `relation` is any that serves the model, if it
 * is stored: names are looked up with the rights of its owner.
 */
Decoder *decoder_open(const Model *model, Oid relation);
/* The columns and all that they are worked out from. */
Bitmapset *trace_sources(Decoder *decoder, const Bitmapset *columns);
/* Prepares the columns, and all that they need, except those in `done`; and adds them to it. */
DecodeOrder prepare_columns(Decoder *decoder, const Bitmapset *columns, Bitmapset **done);
/* Opens the sampler for these columns' features. False if no row meets the conditions. */
bool decoder_start(Decoder *decoder, uint64 seed, const Bitmapset *columns);

void draw_features(Decoder *decoder, uint32 attempt, Draw *draws);
void decode_columns(Decoder *decoder, DecodeOrder order);

/* The rest is for transforms. */

static inline ColumnDecoder *decoder_input(const ColumnDecoder *column, int input)
{
    return &column->decoder->columns[column->column->inputs[input]];
}

static inline bool decoded_is_null(const ColumnDecoder *column)
{
    return column->decoder->row->nulls[column->index];
}

static inline Datum decoded_value(const ColumnDecoder *column)
{
    return column->decoder->row->values[column->index];
}

static inline const Domain *domain_of(const ColumnDecoder *column, int slot)
{
    return &column->decoder->model->domains[column->column->features[slot]];
}

static inline const Draw *draw_of(const ColumnDecoder *column, int slot)
{
    return &column->decoder->draws[column->column->features[slot]];
}

/*
 * A feature is NULL in the real rows to which it does not apply. Where the model draws NULL for a
 * row to which it does, this draws a value in its place, if the feature has any.
 */
const Draw *draw_present(ColumnDecoder *column, int slot);
/* The same for a feature in which NULL is a value, and NaN marks those rows. */
const Draw *draw_not_nan(ColumnDecoder *column, int slot);

/* For a feature that is NULL where the column is, which in a part that is NOT NULL does not count.
 */
static inline const Draw *draw_own(ColumnDecoder *column, int slot)
{
    const Draw *draw = draw_of(column, slot);
    bool is_missing =
        draw->bin->kind == BIN_NULL && column->column->is_part && !column->column->bounds.nullable;
    return unlikely(is_missing) ? draw_present(column, slot) : draw;
}

/* Uniform bits for the row in hand. Each stream is independent of the others. */
static inline uint64 row_bits(const Decoder *decoder, uint64 stream)
{
    return scramble(decoder->row_key + stream * GOLDEN_RATIO_BITS);
}

static inline uint64 column_bits(const ColumnDecoder *column)
{
    return row_bits(column->decoder, column->index + 1);
}

static inline bool decode_number(ColumnDecoder *column, double number, Datum *value)
{
    column->number = number;
    *value = number_to_datum(&column->type->number, number);
    return true;
}

bool decode_unusual_draw(ColumnDecoder *column, const Draw *draw, Datum *value);

/* From a feature that holds the column's own value. Only its first feature may hold labels. */
static inline bool decode_draw(ColumnDecoder *column, const Draw *draw, Datum *value)
{
    if (draw->bin->kind == BIN_NUMBERS)
        return decode_number(column, draw->number, value);
    if (draw->bin->kind != BIN_LABEL || unlikely(!column->labels[draw->bin_index].is_ready))
        return decode_unusual_draw(column, draw, value);
    *value = column->labels[draw->bin_index].value;
    return true;
}

/* Fails unless decode_draw can take this feature, if the column has it. */
void require_own_feature(const ColumnDecoder *column, int slot);
/* Fails unless the feature holds numbers, if the column has it. */
void require_number_feature(const ColumnDecoder *column, int slot);
/* Whether a row is not valid if the column is NULL. */
bool must_have_value(const ColumnDecoder *column);
/* Whether the draws of the first feature can leave a NOT NULL column without a value. */
bool may_lack_value(const ColumnDecoder *column);
/* Whether the schema or the options narrow the range of the column's type. */
bool has_stated_range(const ColumnDecoder *column);
bool is_in_bounds(const ColumnDecoder *column, double number);
/* A range that holds every number that the column can take. */
NumberRange column_extent(const ColumnDecoder *column);

static inline bool takes_parent_rows(const ColumnDecoder *column)
{
    return column->column->transform == TRANSFORM_REFERENCE;
}

/* How many values can be made up for the column, or taken from its parent. */
uint64 count_choices(const ColumnDecoder *column);
/* Which value of its sequence, or which row of its parent, a column in a key takes. */
uint64 key_digit(const ColumnDecoder *column, uint64 ordinal);
