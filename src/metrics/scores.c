#include "metrics/scores.h"

#include <math.h>

#include "base/common.h"

void add_score(Scores *scores, Score score)
{
    if (scores->count == scores->capacity) {
        scores->capacity = 2 * scores->capacity + 64;
        REALLOCATE(scores->items, scores->capacity);
    }
    if (score.reason)
        score.value = NAN;
    scores->items[scores->count++] = score;
}

const Score *find_score(const Scores *scores, const char *metric, const char *column)
{
    for (int i = 0; i < scores->count; i++) {
        const Score *score = &scores->items[i];
        if (strcmp(score->metric, metric) == 0 &&
            (!column || (score->column && strcmp(score->column, column) == 0)))
            return score;
    }
    return NULL;
}
