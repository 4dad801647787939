/* 95% intervals for a question's answers, from how far the replicas' answers lie from them. */
#pragma once

#include "pg/estimate/question.h"

typedef struct Estimates {
    Answers answers;     /* of the models themselves, in the query's order */
    double *half_widths; /* [row][figure]; NaN where there is no interval */
} Estimates;

Estimates estimate_answers(const Question *question);
