/*
 * Inside a row maker. A row is drawn, built and judged by the rules. If it breaks one, it is drawn
 * again; if that keeps failing, it is repaired. The columns that any rule reads are always built,
 * so that a row does not depend on which columns a query asks for.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#pragma once

#include "pg/transforms/columns.h"

#include "base/random.h"
#include "model/sampler.h"
#include "pg/expr/row.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/gaps.h"
#include "pg/types/fresh.h"

typedef struct CachedValue {
    Datum value;
    bool is_ready;
} CachedValue;

/* What a repair has put in the place of a column's draw. */
typedef struct Override {
    bool is_set, is_null;
    Datum value; /* keys and references ignore it */
} Override;

typedef struct ColumnMaker {
    const Column *column;
    int index;
    ColumnType *type;
    Bitmapset *inputs; /* the column itself, and all that it is worked out from */
    bool is_anchor, is_given, has_stated_range;
    FreshValues fresh;
    CachedValue *labels; /* by bin */
    uint64 rare_pool;    /* how many placeholders the rare tail is spread over; 0 for one a row */
    /* A key's value is number (ordinal / divisor + shift) of its sequence. 0: not in a key. */
    uint64 divisor, shift;
    Expression *computed; /* NULL if a stored expression is not allowed */
    Gap gap;
    Datum zero, one;

    double number; /* the value just built, if the column is an anchor */
    bool is_valid;
    Override override;
} ColumnMaker;

/* The rows of a parent that a reference may take. */
typedef struct ParentRows {
    uint64 count;
    int64 *listed; /* NULL: all */
    uint64 salt;   /* a repair changes it to take another row */
} ParentRows;

/* What `given` asks of one column. */
typedef struct Wish Wish;

typedef enum RuleKind {
    RULE_CHECK,
    RULE_EXEMPTION, /* a key has run out of values, so the row must be one that it exempts */
    RULE_COLUMN,    /* the column could be built, within its bounds */
    RULE_WISH,
} RuleKind;

typedef struct Rule {
    RuleKind kind;
    const char *name;
    Bitmapset *columns;
    Expression *expression;
    uint64 first_ordinal; /* of an exemption */
    ColumnMaker *column;
    const Wish *wish;
    bool in_bounds;
    /* Hints for repairs, found on first use. */
    bool has_hints;
    List *constants, *templates;
} Rule;

/* Columns, each after those that it is worked out from. */
typedef struct BuildOrder {
    ColumnMaker **columns;
    int count;
} BuildOrder;

typedef struct Output {
    int attribute, column;
    ExprState *cast; /* or NULL */

    /* Set for a column that nothing else reads: it is built straight into the result. */
    ColumnMaker *direct;
} Output;

/* Rows take the ordinals in turn, passing over those whose keys break a check. */
typedef struct KeyCursor {
    List *checks; /* Rules about keys alone */
    BuildOrder order;
    int64 row;
    uint64 ordinal; /* of that row */
    uint64 limit;
    const char *limiting_key;
} KeyCursor;

struct RowMaker {
    const Model *model;
    Row *row;
    MemoryContext memory, scratch;
    ColumnMaker *columns;
    ParentRows *parents;
    List *rules;
    KeyCursor keys;
    BuildOrder judged, rest;
    Output *outputs;
    int output_count;
    Condition *conditions;
    int condition_count;
    bool has_made_row;
    uint64 seed;
    Sampler *sampler;
    Draw *draws, *spare_draws;

    /* The row in hand. */
    int64 row_number;
    uint64 ordinal, row_key;
};

static inline bool takes_parent_rows(const ColumnMaker *column)
{
    return column->column->treatment == TREATMENT_REFERENCE && column->column->parent != NONE;
}

/* How many values can be made up for the column, or taken from its parent. */
uint64 count_choices(const RowMaker *maker, const ColumnMaker *column);

/* A maker with every rule and key planned, and no sampler or outputs yet. */
RowMaker *plan_maker(const Model *model, Oid relation);
void add_rule(RowMaker *maker, Rule rule);
/* Prepares the columns, and all that they need, except those in `built`; and adds them to it. */
BuildOrder prepare_columns(RowMaker *maker, const Bitmapset *columns, Bitmapset **built);

void plan_keys(RowMaker *maker);
uint64 ordinal_of_row(RowMaker *maker, int64 row);
/* Which value of its sequence, or which row of its parent, a column in a key takes. */
uint64 key_digit(const RowMaker *maker, const ColumnMaker *column, uint64 ordinal);

void build_columns(RowMaker *maker, BuildOrder order);
void build_outputs(RowMaker *maker, Datum *values, bool *nulls);
/* A value of a key or reference for the row in hand; false if there is none to take. */
bool build_identifier(RowMaker *maker, ColumnMaker *column, Datum *value);
Datum parent_key(const RowMaker *maker, const ColumnMaker *column, int64 parent_row);

bool rule_holds(RowMaker *maker, const Rule *rule);
_Noreturn void refuse_rule(const Rule *rule);
/* Changes draws and sets overrides until every rule holds, or raises an error. */
void repair_row(RowMaker *maker, uint32 first_attempt);
void forget_repairs(RowMaker *maker);

void apply_given(RowMaker *maker, Jsonb *given);
bool wish_allows(const Wish *wish, Datum value, bool is_null);
_Noreturn void refuse_given(void);
