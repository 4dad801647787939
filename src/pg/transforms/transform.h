/*
 * A transform stands between one column and the model's features. Each is a file in this folder,
 * and a line of TRANSFORMS in model/schema.h, which also stores its parameters.
 *
 * Transforms compose in two ways. A column is decoded from its `inputs`, which are other columns.
 * An input may be a hidden part, whose real values the column's own transform splits off.
 */
#pragma once

#include "postgres.h"

#include "base/random.h"
#include "model/sampler.h"
#include "privacy/cell.h"

typedef struct ColumnEncoder ColumnEncoder;
typedef struct ColumnDecoder ColumnDecoder;
typedef struct Filter Filter;

/* For each of a schema's omissions. */
#define OMISSION_HINT                                                                              \
    "To keep a rule, state it with built-in functions in the option \"constraints\"."

/* What became of a column in training, for people. */
typedef struct ColumnSummary {
    const char *treatment, *reason;
    int categories; /* or NONE */
    double rare_share;
    const char *made_up; /* what it gets in place of learnt values, if that deserves a notice */
    bool has_only_placeholders;
} ColumnSummary;

/* Any function but `decode` may be NULL. */
typedef struct Transform {
    const char *name; /* the treatment in dpsynth_plan and dpsynth.columns */

    /* Amends the summary. `rare_shares` is by feature: the share of draws in the rare tail. */
    void (*describe)(const Model *model, const Column *column, const double *rare_shares,
                     ColumnSummary *summary);

    /* From real values. No value may make `split` or `encode` fail. */
    void (*open_encoder)(ColumnEncoder *column);
    /* Sets the values of the column's parts, which start as NULL. */
    void (*split)(ColumnEncoder *column);
    /* Fills the cells of the column's features. Every column has been split by then. */
    void (*encode)(ColumnEncoder *column, Cell *cells);

    /* To synthetic values. The column's parameters are untrusted: `open_decoder` checks them. */
    void (*open_decoder)(ColumnDecoder *column);
    /* The value for the row in hand, whose inputs are decoded. False for NULL. */
    bool (*decode)(ColumnDecoder *column, Datum *value);
    /* For keys and references: the value whatever was drawn, which no repair may make up. */
    bool (*identify)(ColumnDecoder *column, Datum *value);
    /* A repair's change to the draws, where a value made up for the column would not do. */
    void (*move)(ColumnDecoder *column, Random *random);

    /* A range that holds every number that it can decode. */
    NumberRange (*extent)(const ColumnDecoder *column);
    /*
     * Gives the sampler conditions that follow from the filter. True if they imply it; otherwise
     * rows that fail the filter are drawn again.
     */
    bool (*condition)(ColumnDecoder *column, const Filter *filter);
    /* The part at a path of keys, or NULL. It restricts the sample to values that have parts. */
    ColumnDecoder *(*find_part)(ColumnDecoder *column, const char *path);
} Transform;

const Transform *transform_of(const Column *column);

/* A column's summary, with the amendments of its transform. */
ColumnSummary summarise_column(const Model *model, const Column *column, const double *rare_shares);
