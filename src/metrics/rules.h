/*
 * Rules that the real rows obey, found exactly and with no privacy: they only judge synthetic rows,
 * and never reach a model.
 */
#pragma once

#include "metrics/table.h"

/* Amounts that differ by less are equal: half a cent, and the rounding of a float. */
#define RULE_TOLERANCE 0.005
#define RULE_RELATIVE_TOLERANCE 1e-6

/* The columns are called a, b and c. */
typedef enum RuleForm {
    RULE_ORDER,   /* a <= b */
    RULE_EQUAL,   /* a = b */
    RULE_SUM,     /* a = b + c * factor */
    RULE_PRODUCT, /* a = b * c */
    RULE_LOOKUP,  /* b, or b and c, determine a */
    RULE_KNOWN,   /* a is a value that some real row has */
} RuleForm;

typedef struct Rule {
    RuleForm form;
    int column_count, columns[3];
    double factor;  /* the seconds in one of c, if that is a number added to a time; else 1 */
    double excused; /* the share of rows that may break it, since their values are rare */
} Rule;

typedef struct Rules {
    Rule *items;
    int count;
} Rules;

/*
 * Where the table has columns from elsewhere, only rules that tie them to its own. The search ends
 * when it has looked at `work` rows.
 */
Rules find_rules(const Table *real, double work);

/* The share of each table's rows that obey the rule, of those that it applies to; NAN if none. */
void obeying_shares(const Rule *rule, const Table tables[SIDES], double shares[SIDES]);

/* Such as "total = price * quantity". */
const char *rule_name(const Rule *rule, const Variable *variables);
