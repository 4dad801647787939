#include "privacy/scores.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "privacy/release.h"
#include "privacy/state.h"

struct RuleScores {
    /* Public. */
    Curator *curator;
    int width; /* of a row: one more than the last feature read */
    int candidate_count;
    double sensitivity;

    /* Secret. */
    Cell *rows;
    size_t row_count;
    double *sums;
};

#define LOTS (1 << 30)
/* Rows that each candidate is scored on in one go, while they are in the cache. */
#define BLOCK_ROWS 64

typedef struct DrawnRow {
    int lot;
    size_t row;
} DrawnRow;

/* Equal lots keep the order of their rows, which no other unit changes. */
static int compare_lots(const void *left, const void *right)
{
    const DrawnRow *a = left, *b = right;
    return a->lot != b->lot ? COMPARE(a->lot, b->lot) : COMPARE(a->row, b->row);
}

/* A row of each unit in the sample, in random order. */
static DrawnRow *draw_rows(Curator *curator, double rate, size_t *count)
{
    const CodedRows *rows = &curator->rows;
    int *lots = draw_parts(curator, LOTS);
    int *choices = curator->max_rows_per_unit > 1 ? draw_parts(curator, LOTS) : NULL;
    DrawnRow *drawn = ALLOCATE(DrawnRow, rows->unit_count);
    *count = 0;
    for (size_t unit = 0; unit < rows->unit_count; unit++) {
        size_t first = unit_start(rows, unit), size = unit_start(rows, unit + 1) - first;
        if (lots[unit] < rate * LOTS)
            drawn[(*count)++] =
                (DrawnRow){lots[unit], choices ? first + choices[unit] % size : first};
    }
    qsort(drawn, *count, sizeof *drawn, compare_lots);
    deallocate(lots);
    deallocate(choices);
    return drawn;
}

RuleScores *scores_open(Curator *curator, FeatureList reads, double rate)
{
    RuleScores *scores = ALLOCATE(RuleScores, 1);
    *scores = (RuleScores){curator, .sensitivity = PAIR_SENSITIVITY};
    for (int i = 0; i < reads.count; i++)
        scores->width = GREATER(scores->width, reads.features[i] + 1);
    DrawnRow *drawn = draw_rows(curator, rate, &scores->row_count);
    scores->rows = reallocate(NULL, scores->row_count * scores->width, sizeof(Cell));
    for (const int *feature = reads.features; feature < reads.features + reads.count; feature++) {
        check_cancel();
        for (size_t i = 0; i < scores->row_count; i++)
            scores->rows[i * scores->width + *feature] =
                curator->rows.cells[*feature][drawn[i].row];
    }
    deallocate(drawn);
    return scores;
}

/* Notes the row as the latest with its key, and returns the one before unless the row is skipped.
 */
static const Cell *find_twin(const Scoring *scoring, const Cell *row, KeyTable *keys,
                             const Cell **latest)
{
    uint64_t key = 0;
    for (int i = 0; i < scoring->key.count; i++)
        key = scramble(key + GOLDEN_RATIO_BITS) ^ row[scoring->key.features[i]].key;
    int number = key_table_add(keys, key);
    const Cell *twin = keys->counts[number] > scoring->skipped ? latest[number] : NULL;
    latest[number] = row;
    return twin;
}

static void add_terms(const Scoring *scoring, const Neighbours *block, int count, double *sums)
{
    const char *candidate = scoring->candidates;
    for (int i = 0; i < scoring->candidate_count; i++, candidate += scoring->candidate_size) {
        double sum = 0;
        for (const Neighbours *rows = block; rows < block + count; rows++) {
            double term = scoring->term(candidate, rows);
            sum += isnan(term) ? 0 : CLAMP(term, -1, 1);
        }
        sums[i] += sum;
    }
}

void scores_add(RuleScores *scores, Scoring scoring)
{
    bool has_key = scoring.key.count > 0;
    require_proper_use(!has_key || scoring.skipped >= 1, "the first row of a key has no twin");
    if (has_key)
        scores->sensitivity = TWIN_SENSITIVITY;
    REALLOCATE(scores->sums, scores->candidate_count + scoring.candidate_count);
    double *sums = scores->sums + scores->candidate_count;
    memset(sums, 0, scoring.candidate_count * sizeof *sums);
    scores->candidate_count += scoring.candidate_count;

    KeyTable keys = {0};
    const Cell **latest = ALLOCATE(const Cell *, has_key ? scores->row_count : 0);
    Neighbours block[BLOCK_ROWS];
    int count = 0;
    for (size_t i = 0; i < scores->row_count; i++) {
        const Cell *row = scores->rows + i * scores->width;
        const Cell *twin = has_key ? find_twin(&scoring, row, &keys, latest) : NULL;
        if (i > 0 && (twin || !has_key))
            block[count++] = (Neighbours){row, row - scores->width, twin};
        if (count == BLOCK_ROWS || i + 1 == scores->row_count) {
            check_cancel();
            add_terms(&scoring, block, count, sums);
            count = 0;
        }
    }
    deallocate(latest);
    key_table_free(&keys);
}

void scores_close(RuleScores *scores)
{
    deallocate(scores->rows);
    deallocate(scores->sums);
    deallocate(scores);
}

int choose_by_score(RuleScores *scores, const double *bonuses, double cost)
{
    double *totals = ALLOCATE(double, scores->candidate_count);
    int *candidates = ALLOCATE(int, scores->candidate_count), count = 0, chosen;
    for (int i = 0; i < scores->candidate_count; i++) {
        if (bonuses[i] == -INFINITY)
            continue;
        totals[count] = scores->sums[i] + bonuses[i];
        candidates[count++] = i;
    }
    release_choices(scores->curator, "rules", totals, count, scores->sensitivity, cost, 1, &chosen);
    chosen = candidates[chosen];
    deallocate(totals);
    deallocate(candidates);
    return chosen;
}

double measure_score(RuleScores *scores, int candidate, double cost)
{
    double sum = scores->sums[candidate];
    release_gaussian(scores->curator, "rule", &sum, 1, scores->sensitivity, cost);
    return sum;
}

double score_noise(const RuleScores *scores, double cost)
{
    return curator_is_private(scores->curator) ? scores->sensitivity / sqrt(cost) : 0;
}

double measure_units(Curator *curator, double cost)
{
    double units = (double)curator->rows.unit_count;
    release_gaussian(curator, "unit count", &units, 1, 1, cost);
    return units;
}
