/* How a source's columns map to features and back. All of it is public, or paid for. */
#pragma once

#include "base/bytes.h"
#include "domain/feature.h"

#define MAX_COLUMNS 1600
/* Of visible and hidden columns together. */
#define MAX_SCHEMA_WIDTH (4 * MAX_COLUMNS)
#define MAX_FEATURES (2 * MAX_COLUMNS)
#define MAX_COLUMN_FEATURES 6
#define MAX_CONSTRAINTS 20000
#define MAX_PUBLIC_LABELS 100000
#define MAX_PARENT_KEYS 250000
#define NONE (-1)

/*
 * The transforms, each of which a file in pg/transforms defines. After the name: whether the
 * column's values, and not just its NULLs, are meant to resemble the source's; and the least
 * features, inputs, numbers and texts that it has. Models store a line's position, so add at the
 * end.
 */
#define TRANSFORMS(X)                                                                              \
    X(NUMBER, true, 1, 0, 0, 0)                                                                    \
    X(CATEGORY, true, 1, 0, 0, 0)                                                                  \
    X(GAP, true, 0, 1, 1, 0)                                                                       \
    X(ONE_HOT, true, 1, 0, 0, 0)                                                                   \
    X(COMPUTED, true, 0, 0, 0, 1)                                                                  \
    X(KEY, false, 0, 0, 0, 0)                                                                      \
    X(REFERENCE, false, 0, 0, 0, 0)                                                                \
    X(PLACEHOLDER, false, 0, 0, 0, 0)                                                              \
    X(NULL, false, 0, 0, 0, 0)                                                                     \
    X(SELF_REFERENCE, false, 0, 1, 0, 0)                                                           \
    X(PROBE, false, 1, 0, 1, 0)                                                                    \
    X(FORMATTED, true, 0, 1, 0, 1)                                                                 \
    X(DOCUMENT, true, 1, 1, 1, 1)                                                                  \
    X(SET, true, 1, 1, 0, 1)                                                                       \
    X(STAND_IN, true, 1, 1, 1, 0)                                                                  \
    X(NULL_WITH, true, 0, 2, 0, 0)                                                                 \
    X(ORDERED, true, 0, 2, 0, 0)                                                                   \
    X(RESIDUAL, true, 1, 1, 8, 0)                                                                  \
    X(LOOKUP, true, 1, 1, 3, 0)                                                                    \
    X(CLOCK, true, 1, 1, 0, 0)                                                                     \
    X(CALENDAR, true, 2, 0, 1, 0)                                                                  \
    X(LINKED, false, 0, 0, 0, 0)                                                                   \
    X(WEEKDAY, true, 1, 2, 0, 0)

#define TRANSFORM_CONSTANT(kind, ...) TRANSFORM_##kind,
typedef enum TransformKind {
    TRANSFORMS(TRANSFORM_CONSTANT) TRANSFORM_COUNT
} TransformKind;

typedef struct Column {
    char *name;
    char *type_name; /* schema-qualified, with its modifier; NULL for a part of its whole's type */
    char *collation; /* schema-qualified; NULL for the type's default */
    /* Of the enum in its type, in their order, so that one that is renamed can be told. */
    char **enum_labels;
    int enum_label_count;
    /* What the schema and options say about the values, whether or not they are learnt. */
    Feature bounds;
    bool assumed_public; /* the user declared its set of values to be no secret */
    double step;         /* between made-up numbers */
    char *placeholder;   /* a template for made-up text (see pg/types/template.h), or NULL */
    int parent;          /* that its foreign key takes its values from; or NONE */
    int parent_field;
    /* A part is a hidden column, whose real values the transform of an earlier one splits off. */
    bool is_part;
    int whole;

    TransformKind transform;
    char *reason; /* why, for people */
    char *advice; /* for dpsynth_plan; not stored */
    /* The transform's file says what these mean to it. */
    int features[MAX_COLUMN_FEATURES];
    int *inputs; /* the columns that it is decoded from */
    double *numbers;
    char **texts; /* any may be NULL, beyond the least that the transform has */
    int feature_count, input_count, number_count, text_count;
} Column;

typedef struct ColumnCheck {
    char *name;
    char *expression; /* SQL; a row is valid unless it is false */
    bool in_bounds;   /* the bounds or the template of its one column imply it */
} ColumnCheck;

/* Columns whose combination differs in every row. */
typedef struct UniqueKey {
    char *name;
    int *columns;
    int column_count;
    char *exemption; /* SQL that is true of rows the key does not cover, or NULL */
} UniqueKey;

/* The keys that a foreign key may take. */
typedef struct Parent {
    char *relation;    /* schema-qualified; read in training only */
    char *select_list; /* likewise */
    int field_count;
    int64_t key_count;
    /* [key][field] as text. NULL: the keys are the whole numbers from first_key on. */
    char **keys;
    int64_t first_key;
} Parent;

typedef struct Schema {
    char *encoding;  /* PostgreSQL's name for the encoding of every text in the model */
    char *time_zone; /* expressions are judged in it */
    Column *columns; /* the source's, and after them the parts */
    int column_count, part_count;
    Feature *features;
    int feature_count;  /* may be 0 */
    int target_feature; /* or NONE */
    ColumnCheck *checks;
    int check_count;
    UniqueKey *keys;
    int key_count;
    Parent *parents;
    int parent_count;
    char **omitted; /* a sentence for each constraint that synthetic rows need not meet */
    int omitted_count;
} Schema;

static inline int schema_width(const Schema *schema)
{
    return schema->column_count + schema->part_count;
}

/* The column's first feature, or NONE. */
static inline int column_feature(const Column *column)
{
    return column->feature_count > 0 ? column->features[0] : NONE;
}

/* Whether the column is learnt as it stands. */
static inline bool column_is_plain(const Column *column)
{
    return column->transform == TRANSFORM_NUMBER || column->transform == TRANSFORM_CATEGORY;
}

/* Whether the column's values, and not just its NULLs, are meant to resemble the source's. */
bool column_is_modelled(const Column *column);
/* Whether it has all that its transform needs. */
bool column_is_complete(const Column *column);
/* Whether the column is `other`, or is decoded from it by way of any inputs. */
bool column_depends_on(const Schema *schema, int column, int other);

/* Drops the inputs, numbers and texts of the transform that it had, but keeps the features. */
void set_transform(Column *column, TransformKind transform, const char *reason);
void add_input(Column *column, int input);
void add_number(Column *column, double number);
/* Accepts NULL. */
void add_text(Column *column, const char *text);

/* These two move the schema's arrays, and return the index of what they add. */

/* A new feature of the column. */
int add_feature(Schema *schema, int column, Feature feature);
/* A new part of `whole`, which becomes its next input. */
int add_part(Schema *schema, int whole, Column part);

/*
 * Hands the column's transform and features to a new part of the same type, and gives the column a
 * transform whose first input is that part. Returns the part.
 */
int wrap_column(Schema *schema, int column, TransformKind transform, const char *reason);

/*
 * For a part that is to have a value in every synthetic row, although it has none in some real
 * ones. Its features are NULL in those, and a NULL that is drawn from them is drawn again.
 */
void require_values(Schema *schema, int part);
