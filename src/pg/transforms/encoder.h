/* Real rows into cells. Nothing here may raise an error that depends on a value. */
#pragma once

#include "pg/transforms/transform.h"
#include "pg/types/types.h"
#include "privacy/intake.h"

/* The type in which a column or part of the schema has its real values. */
ColumnType source_column_type(const Schema *schema, Oid source, int index);

typedef struct RowEncoder RowEncoder;

/* Use an encoder only between pin_settings and unpin_settings. */
RowEncoder *row_encoder_open(const Schema *schema, Oid source);
/* The expressions to select from the source: a List of quoted C strings, maybe empty. */
List *row_encoder_inputs(const RowEncoder *encoder);
/* Fills the cells of the columns' features from the selected values. No value makes it fail. */
void row_encoder_encode(RowEncoder *encoder, const Datum *values, const bool *nulls, Intake *intake,
                        Cell *cells);

/* The rest is for transforms. */

struct ColumnEncoder {
    RowEncoder *encoder;
    const Schema *schema;
    const Column *column;
    const Transform *transform;
    bool is_read;
    int position; /* among the selected values; NONE for a part */
    ColumnType type;
    void *state; /* the transform's */

    /* In the row in hand. */
    Datum value;
    bool is_null, has_number;
    double number;
};

/* Has the column's input read in every row. For open_encoder. */
ColumnEncoder *read_input(ColumnEncoder *column, int input);
/* An input that is read, or a part. */
ColumnEncoder *encoder_input(const ColumnEncoder *column, int input);

static inline const Feature *encoder_feature(const ColumnEncoder *column, int slot)
{
    return &column->schema->features[column->column->features[slot]];
}

static inline void set_part(ColumnEncoder *part, Datum value)
{
    part->value = value;
    part->is_null = false;
}

/* The value of a column whose type is a number; NaN for NULL. */
double real_number(ColumnEncoder *column);

typedef struct Label {
    const char *text; /* NULL if it is too long, or not valid in the server's encoding */
    size_t length;
} Label;

/* The text form of a value that is not NULL. */
Label real_label(ColumnEncoder *column);

Cell number_cell(const Feature *feature, double number);
Cell private_label_cell(const ColumnEncoder *column, Label label);
Cell null_cell(const ColumnEncoder *column, const Feature *feature);
