/* What every row must meet: the source's checks, its columns' bounds, and the filters of `given`.
 */
#pragma once

#include "pg/transforms/filter.h"

typedef enum RuleKind {
    RULE_CHECK,
    RULE_EXEMPTION, /* a key has run out of values, so the row must be one that it exempts */
    RULE_COLUMN,    /* the column could be decoded, within its bounds */
    RULE_FILTER,
} RuleKind;

typedef struct Rule {
    RuleKind kind;
    const char *name;
    Bitmapset *columns;
    Expression *expression;
    uint64 first_ordinal; /* of an exemption */
    ColumnDecoder *column;
    const Filter *filter;
    bool in_bounds;
    /* Hints for repairs, found on first use. */
    bool has_hints;
    List *constants, *templates;
} Rule;

typedef struct Rules {
    Decoder *decoder;
    List *list;
    /*
     * The columns that any rule reads. They are always decoded, so that a row does not depend on
     * which columns a query asks for.
     */
    DecodeOrder judged;
    MemoryContext scratch; /* for the values of rows on trial */
} Rules;

/* The checks of the schema and of its columns' domains, and the columns that may fail. */
Rules *rules_open(Decoder *decoder);
void add_rule(Rules *rules, Rule rule);
/* The columns that any rule reads. */
Bitmapset *judged_columns(const Rules *rules);

bool rule_holds(Decoder *decoder, const Rule *rule);
_Noreturn void refuse_rule(const Rule *rule);
