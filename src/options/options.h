/* The `options` argument of training, parsed. Nothing here has been checked against a table. */
#pragma once

#include "methods/settings.h"

typedef struct TextList {
    char **items;
    int count;
} TextList;

/* Values stay text, for PostgreSQL to parse as the column's type. */
typedef struct ColumnOptions {
    char *name;
    bool skip;
    char *min, *max;
    bool has_categories;
    TextList categories;
    bool public_categories;
    /* Where a foreign key gets its values: "public" for the real parent, else the parent's model.
     */
    char *parent;
    /* Not from users. Why the column gets its values from other tables' rows; or NULL. */
    char *supplied;
    bool unique; /* not from users: as if it had a unique index of its own */
} ColumnOptions;

typedef struct Options {
    ColumnOptions *columns;
    int column_count;
    TextList constraints;
    TextList *one_hot;
    int one_hot_count;
    char *target;
    char *unit;
    bool unit_is_stated;   /* also as null, which protects single rows */
    int max_rows_per_unit; /* 1 without a unit */
    double expected_rows;  /* the user's own statement, for dpsynth_plan; 0 if not given */
    bool replace;
    Settings settings;
} Options;

Options *parse_options(const char *json);
struct Json;
Options *read_options(const struct Json *object);
