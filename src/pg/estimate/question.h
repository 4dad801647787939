/* A user's query, whose rows are told apart by keys, and whose other numbers are figures. */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

typedef struct Question {
    const Query *query;
    List *keys, *figures; /* its TargetEntries */
    const char *sql;      /* gives the keys as one jsonb, and then each figure as a float8 */
} Question;

/* Raises unless the text is one SELECT that has these columns, and a number beside them. */
Question parse_question(const char *text, const List *key_names);

typedef struct Answer {
    Jsonb *key;
    double *figures; /* NaN for NULL */
} Answer;

typedef struct Answers {
    Answer *rows;
    int count;
} Answers;

/* Runs it as the current user, on the active snapshot. */
Answers ask_question(const Question *question);
