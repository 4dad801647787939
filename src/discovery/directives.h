/* What the options say about discovery. */
#pragma once

#include <stdbool.h>

/* The kinds of finding: the name of each one's option, and the most other columns that it names. */
#define FINDINGS(X)                                                                                \
    X(STAND_INS, "stand_ins", 0)                                                                   \
    X(RESIDUAL, "residual", 8)                                                                     \
    X(LOOKUP, "lookup", 2)                                                                         \
    X(NULL_WITH, "null_with", 1)                                                                   \
    X(AT_LEAST, "at_least", 1)                                                                     \
    X(CALENDAR, "calendar", 0)

#define FINDING_CONSTANT(kind, ...) FINDING_##kind,
typedef enum Finding {
    FINDINGS(FINDING_CONSTANT) FINDING_COUNT
} Finding;

#define FINDING_NAME(kind, name, ...) name,
extern const char *const FINDING_NAMES[FINDING_COUNT];
extern const int MOST_NAMED_COLUMNS[FINDING_COUNT];

/* About one kind of finding, for one column. With neither flag, discovery decides. */
typedef struct Directive {
    bool is_forbidden, is_stated;
    char **columns; /* the others that a stated finding is about */
    int column_count;
} Directive;
