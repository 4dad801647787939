#include "metrics/answers.h"

#include "base/common.h"

enum {
    COUNT_SLOT,
    SUM_SLOT,
    PAIR_SLOT,
    RULE_SLOT,
    SLOTS_OF_A_COLUMN,
};

static const char *const METRICS[QUESTION_KINDS] = {"total_error",  "pair_error",    "join_error",
                                                    "fanout_error", "history_error", "rule_error"};

Answers answers_open(const Table *real, Scores *scores)
{
    int slots = SLOTS_OF_A_COLUMN * real->columns;
    return (Answers){real->variables, scores, .worst = ALLOCATE(Answer, slots), .slots = slots};
}

int answer_columns(const Answer *answer, int columns[3])
{
    if (answer->rule) {
        memcpy(columns, answer->rule->columns, sizeof answer->rule->columns);
        return answer->rule->column_count;
    }
    int count = 0;
    if (answer->kind == QUESTION_TOTAL && answer->measure != COUNT_ROWS)
        columns[count++] = answer->measure;
    if (count == 0 || answer->by->column != columns[0])
        columns[count++] = answer->by->column;
    if (answer->across && answer->across->column != columns[0])
        columns[count++] = answer->across->column;
    return count;
}

static Score score_of(const Answer *answer, const Variable *variables)
{
    Score score = {METRICS[answer->kind], .value = answer->error};
    if (answer->rule) {
        score.column = rule_name(answer->rule, variables);
    } else if (answer->kind == QUESTION_TOTAL) {
        score.column = answer->measure == COUNT_ROWS
                           ? "count(*)"
                           : format_text("sum(%s)", variables[answer->measure].name);
        score.other_column = answer->by->name;
    } else {
        score.column = answer->by->name;
        score.other_column = answer->across ? answer->across->name : NULL;
    }
    return score;
}

static Answer *slot_for(const Answers *answers, const Answer *answer)
{
    int columns[3];
    answer_columns(answer, columns);
    int slot = answer->rule     ? (answer->rule->form == RULE_KNOWN ? COUNT_SLOT : RULE_SLOT)
               : answer->across ? PAIR_SLOT
               : answer->kind == QUESTION_TOTAL && answer->measure != COUNT_ROWS ? SUM_SLOT
                                                                                 : COUNT_SLOT;
    return &answers->worst[SLOTS_OF_A_COLUMN * columns[0] + slot];
}

void add_answer(Answers *answers, Answer answer)
{
    ErrorSummary one = {0};
    one.counts[answer.kind] = 1;
    one.sums[answer.kind] = answer.error;
    one.worst_excesses[answer.kind] = answer.excess;
    merge_summaries(&answers->summary, &one);
    if (answers->scores)
        add_score(answers->scores, score_of(&answer, answers->variables));

    Answer *slot = slot_for(answers, &answer);
    if (slot->size > 0 && (slot->excess != answer.excess ? slot->excess > answer.excess
                                                         : slot->error >= answer.error))
        return;
    for (Side side = REAL; side < SIDES; side++) {
        deallocate(slot->figures[side]);
        answer.figures[side] = duplicate(answer.figures[side], answer.size, sizeof(double));
    }
    *slot = answer;
}

const Answer *worst_total(const Answers *answers, int column)
{
    const Answer *count = &answers->worst[SLOTS_OF_A_COLUMN * column + COUNT_SLOT];
    const Answer *sum = &answers->worst[SLOTS_OF_A_COLUMN * column + SUM_SLOT];
    return sum->size > 0 && sum->excess > count->excess ? sum : count->size > 0 ? count : NULL;
}

void merge_summaries(ErrorSummary *sum, const ErrorSummary *part)
{
    for (QuestionKind kind = 0; kind < QUESTION_KINDS; kind++) {
        sum->counts[kind] += part->counts[kind];
        sum->sums[kind] += part->sums[kind];
        sum->worst_excesses[kind] = fmax(sum->worst_excesses[kind], part->worst_excesses[kind]);
    }
}

double worst_excess(const ErrorSummary *summary)
{
    double worst = NAN;
    for (QuestionKind kind = 0; kind < QUESTION_KINDS; kind++)
        if (summary->counts[kind] > 0)
            worst = fmax(worst, summary->worst_excesses[kind]);
    return worst;
}

void score_summary(Scores *scores, const ErrorSummary *summary)
{
    for (QuestionKind kind = 0; kind < QUESTION_KINDS; kind++)
        if (summary->counts[kind] > 0)
            add_score(scores, (Score){format_text("%s_mean", METRICS[kind]),
                                      .value = summary->sums[kind] / summary->counts[kind]});
    double worst = worst_excess(summary);
    add_score(scores,
              (Score){"worst_error", .value = worst,
                      .reason = isnan(worst) ? "there are no real values to ask about" : NULL});
}
