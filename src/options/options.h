/* The `options` argument of training, parsed. Nothing here has been checked against a table. */
#pragma once

#include "discovery/directives.h"
#include "methods/settings.h"
#include "model/member.h"

typedef struct TextList {
    char **items;
    int count;
} TextList;

/* What a column holds, whatever its type says. The user states it, or a probe finds it. */
typedef struct ContentOptions {
    char *format;
    Members members; /* the keys of a document, or the elements of a set */
    bool is_set, is_key;
    bool is_stated;
    bool forbids_format, forbids_members, forbids_key;
    /* Only ever found. */
    bool has_only_format; /* no notable share of its values is anything else */
    bool is_document;     /* it is JSON as text, whose keys are yet to be found */
} ContentOptions;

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
    Directive directives[FINDING_COUNT];
    char *time_zone;
    /* Not from users. Why the column gets its values from other tables' rows; or NULL. */
    char *supplied;
    bool unique; /* not from users: as if it had a unique index of its own */
    ContentOptions contents;
} ColumnOptions;

typedef struct PriorOption {
    char *name; /* of a model, or of a table or schema that is declared public; or NULL */
    bool is_public;
    bool is_forbidden; /* even to a retraining */
} PriorOption;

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
    bool caps_rows;        /* the user stated that cap */
    double expected_rows;  /* the user's own statement, for dpsynth_plan; 0 if not given */
    bool replace;
    PriorOption prior;
    bool forbids_discovery; /* of all that the columns' own options do not state */
    Settings settings;
} Options;

Options *parse_options(const char *json);
/* Empty ones, without a name, if the column has none. */
const ColumnOptions *column_options(const Options *options, const char *name);
struct Json;
Options *read_options(const struct Json *object);
PriorOption read_prior_option(const struct Json *option);
