/* The worst answers, each with its chart, its SQL and what would mend it. */
#pragma once

#include "pg/report/report.h"

typedef struct Finding {
    double error, excess;
    bool is_total;
    char *title;   /* markup */
    List *columns; /* names of columns and dimensions, with their table's */
    char *card;
} Finding;

/* Adds the query's worst answers to the report's findings, which are kept in `memory`. */
void note_worst_answers(Report *report, const ComparedQuery *query, const Answers *answers,
                        MemoryContext memory);

void put_worst_answers(const Report *report);
