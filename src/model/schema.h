/* How a source's columns map to features and back. All of it is public. */
#pragma once

#include "base/bytes.h"
#include "domain/feature.h"

#define MAX_COLUMNS 1600
#define MAX_FEATURES (2 * MAX_COLUMNS)
#define MAX_CONSTRAINTS 20000
#define MAX_PUBLIC_LABELS 100000
#define MAX_PARENT_KEYS 250000
#define NONE (-1)

/* Stored: never renumber. */
typedef enum Treatment {
    TREATMENT_NUMBER,   /* `feature` is the value */
    TREATMENT_CATEGORY, /* `feature` is the value's text */
    TREATMENT_GAP,      /* `feature` is the distance from the column `anchor` */
    TREATMENT_ONE_HOT,  /* `feature` is the name of the group's column that holds 1 */
    TREATMENT_COMPUTED, /* `expression`; a `feature` serves where either of them is NULL */
    /* For the rest, a `feature` tells only whether the value is NULL. */
    TREATMENT_KEY,         /* a function of the row number */
    TREATMENT_REFERENCE,   /* a row of `parent`, or else the key `anchor` of an earlier row */
    TREATMENT_PLACEHOLDER, /* made up */
    TREATMENT_NULL,
    TREATMENT_COUNT,
} Treatment;

typedef struct Column {
    char *name;
    char *type_name; /* schema-qualified, with its modifier */
    char *collation; /* schema-qualified; NULL for the type's default */
    Treatment treatment;
    char *reason; /* why, for people */
    /* What the schema and options say about the values, whether or not they are learnt. */
    Feature bounds;
    double step;      /* between made-up numbers; for a gap without a feature, its size */
    int feature;      /* or NONE */
    int anchor;       /* or NONE */
    bool precedes;    /* a gap counts down from its anchor */
    int lone_feature; /* a gap column's own value where its anchor is NULL; or NONE */
    int parent;       /* or NONE */
    int parent_field;
    bool assumed_public; /* the user declared its set of values to be no secret */
    char *expression;    /* SQL, or NULL */
    char *placeholder;   /* a template for made-up text (see pg/types/template.h), or NULL */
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
    Column *columns;
    int column_count;
    Feature *features;
    int feature_count;  /* may be 0 */
    int target_feature; /* or NONE */
    ColumnCheck *checks;
    int check_count;
    UniqueKey *keys;
    int key_count;
    Parent *parents;
    int parent_count;
} Schema;

/* Whether the column is learnt as it stands, so that its feature is its bounds. */
static inline bool column_is_plain(const Column *column)
{
    return column->treatment == TREATMENT_NUMBER || column->treatment == TREATMENT_CATEGORY;
}

/* Whether the column's values, and not just its NULLs, are meant to resemble the source's. */
static inline bool column_is_modelled(const Column *column)
{
    return column->treatment <= TREATMENT_COMPUTED;
}

/* Any text may be NULL in memory, except names, types and the expressions of checks. */
void schema_write(Writer *writer, const Schema *schema);
/* The bytes are untrusted: every index in the result is in range. */
Schema schema_read(Reader *reader);
