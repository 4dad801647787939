/* How far the synthetic answers to a dashboard's questions are from the real ones. */
#pragma once

#include "metrics/dimensions.h"
#include "metrics/rules.h"
#include "metrics/scores.h"

#define COUNT_ROWS (-1)
#define LARGEST_TOTAL_ERROR 2
/* A verdict on the worst excess. */
#define CLOSE_EXCESS 0.10
#define FAIR_EXCESS 0.25

typedef enum QuestionKind {
    QUESTION_TOTAL,   /* a count or a sum for each group of `by` */
    QUESTION_PAIR,    /* the share of rows in each group of `by` and `across` */
    QUESTION_JOIN,    /* the same, where `across` is an ancestor's or the number of children */
    QUESTION_FANOUT,  /* the share of parents with each number of children */
    QUESTION_HISTORY, /* as a pair, with `across` in the previous row; or the gap since that */
    QUESTION_RULE,    /* the share of rows that obey `rule` */
    QUESTION_KINDS,
} QuestionKind;

typedef struct Answer {
    QuestionKind kind;
    const Dimension *by, *across; /* either may be NULL */
    int measure;                  /* of a total: the summed column, or COUNT_ROWS */
    const Rule *rule;
    int size;
    double *figures[SIDES]; /* [size], with `across` varying fastest */
    double error;
    double chance; /* the error to expect of other real rows */
    double excess; /* the part of the error that chance does not excuse */
} Answer;

typedef struct ErrorSummary {
    int counts[QUESTION_KINDS];
    double sums[QUESTION_KINDS], worst_excesses[QUESTION_KINDS];
} ErrorSummary;

typedef struct Answers {
    const Variable *variables;
    Scores *scores; /* gets each question's error, unless NULL */
    ErrorSummary summary;
    /* For each column the worst count, sum, pair and rule. A slot that is unused has no size. */
    Answer *worst;
    int slots;
} Answers;

Answers answers_open(const Table *real, Scores *scores);

/* Copies the figures if it keeps the answer. */
void add_answer(Answers *answers, Answer answer);

/* Of the counts by the column and the sums of it; NULL if there was none. */
const Answer *worst_total(const Answers *answers, int column);

/* The columns that the question is about. Returns how many. */
int answer_columns(const Answer *answer, int columns[3]);

void merge_summaries(ErrorSummary *sum, const ErrorSummary *part);

/* NAN if nothing was asked. */
double worst_excess(const ErrorSummary *summary);

/* The mean error of each kind of question, and `worst_error`. */
void score_summary(Scores *scores, const ErrorSummary *summary);
