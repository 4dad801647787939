#include "metrics/pairs.h"

#include "base/common.h"
#include "base/simd.h"

/* Above these a pair counts as related, as in SDMetrics' quality report. */
#define RELATED_CORRELATION 0.5
#define RELATED_CRAMERS_V 0.3

/* Over the rows where both are known. Sums start from such a row, so a constant gives exactly 0. */
VECTORISED static double pearson(const double *x, const double *y, int rows)
{
    int first = 0;
    while (first < rows && isnan(x[first] + y[first]))
        first++;
    if (first == rows)
        return NAN;
    double x_origin = x[first], y_origin = y[first];
    double n = 0, sum_x = 0, sum_y = 0, xx = 0, yy = 0, xy = 0;
#pragma omp simd reduction(+ : n, sum_x, sum_y, xx, yy, xy)
    for (int row = first; row < rows; row++) {
        double dx = x[row] - x_origin, dy = y[row] - y_origin;
        bool known = !isunordered(dx, dy);
        dx = known ? dx : 0;
        dy = known ? dy : 0;
        n += known ? 1.0 : 0.0;
        sum_x += dx;
        sum_y += dy;
        xx += dx * dx;
        yy += dy * dy;
        xy += dx * dy;
    }
    double x_spread = xx - sum_x * sum_x / n, y_spread = yy - sum_y * sum_y / n;
    if (x_spread <= 0 || y_spread <= 0)
        return NAN;
    double r = (xy - sum_x * sum_y / n) / sqrt(x_spread) / sqrt(y_spread);
    return CLAMP(r, -1, 1);
}

/* The joint counts of two columns' levels. */
typedef struct Crosstab {
    int size;
    int *counts[SIDES];
    KeyTable occupied; /* numbers the cells when most would be empty; else every cell is there */
} Crosstab;

static Crosstab cross_tabulate(const Profile *first, const Profile *second, Side from, Side to)
{
    int64_t width = second->level_count, cells = first->level_count * width;
    int rows = first->rows[REAL] + first->rows[SYNTHETIC];
    bool sparse = cells > 4 * (int64_t)rows;
    Crosstab table = {.size = sparse ? rows : cells};
    for (Side side = from; side <= to; side++) {
        int *counts = table.counts[side] = ALLOCATE(int, table.size);
        const int *down = first->levels[side], *across = second->levels[side];
        for (int row = 0, end = first->rows[side]; row < end; row++) {
            int64_t cell = down[row] * width + across[row];
            counts[sparse ? key_table_add(&table.occupied, cell) : cell]++;
        }
    }
    if (sparse)
        table.size = table.occupied.size;
    return table;
}

static void crosstab_free(Crosstab *table)
{
    deallocate(table->counts[REAL]);
    deallocate(table->counts[SYNTHETIC]);
    key_table_free(&table->occupied);
}

static double contingency_similarity(const Profile *first, const Profile *second)
{
    Crosstab table = cross_tabulate(first, second, REAL, SYNTHETIC);
    int64_t real_rows = first->rows[REAL], synthetic_rows = first->rows[SYNTHETIC], shared = 0;
    for (int cell = 0; cell < table.size; cell++)
        shared += LESSER(table.counts[REAL][cell] * synthetic_rows,
                         table.counts[SYNTHETIC][cell] * real_rows);
    crosstab_free(&table);
    return (double)shared / (double)(real_rows * synthetic_rows);
}

static int occupied_levels(const Profile *profile, Side side)
{
    int occupied = 0;
    for (int level = 0; level < profile->level_count; level++)
        occupied += profile->counts[side][level] > 0;
    return occupied;
}

static double cramers_v(const Profile *first, const Profile *second, Side side)
{
    int freedom = LESSER(occupied_levels(first, side), occupied_levels(second, side)) - 1;
    if (freedom < 1)
        return NAN;
    Crosstab table = cross_tabulate(first, second, side, side);
    double dependence = -1;
    for (int cell = 0; cell < table.size; cell++) {
        double count = table.counts[side][cell];
        if (count == 0)
            continue;
        uint64_t place = table.occupied.size ? table.occupied.keys[cell] : (uint64_t)cell;
        int down = place / second->level_count, across = place % second->level_count;
        dependence += count * count / first->counts[side][down] / second->counts[side][across];
    }
    crosstab_free(&table);
    return sqrt(CLAMP(dependence / freedom, 0, 1));
}

static bool both_numbers(const Profile *first, const Profile *second)
{
    return first->variable.is_number && second->variable.is_number;
}

double association(const Profile *first, const Profile *second, Side side)
{
    return both_numbers(first, second)
               ? pearson(first->scaled[side], second->scaled[side], first->rows[side])
               : cramers_v(first, second, side);
}

static Score score_pair(const Profile *first, const Profile *second, double real)
{
    bool correlated = both_numbers(first, second);
    Score score = {correlated ? "correlation_similarity" : "contingency_similarity",
                   first->variable.name, second->variable.name,
                   .reason = empty_table_reason(first->rows[REAL], first->rows[SYNTHETIC])};
    if (score.reason)
        return score;
    if (!correlated) {
        score.value = contingency_similarity(first, second);
        return score;
    }
    score.value = 1 - fabs(real - association(first, second, SYNTHETIC)) / 2;
    if (isnan(score.value))
        score.reason = isnan(real) ? "one of the columns does not vary in the original"
                                   : "one of the columns does not vary in the synthetic rows";
    return score;
}

/* A relation that a constant synthetic column has lost counts as a correlation of 0. */
static double trend_of(Score pair, double real)
{
    return pair.reason ? 1 - fabs(real) / 2 : pair.value;
}

void score_pairs(Scores *scores, const Profile *profiles, int columns, bool detailed)
{
    double sum = 0, greatest_strength = -1, strongest_trend = 0;
    int related = 0;
    for (const Profile *first = profiles; first < profiles + columns; first++) {
        for (const Profile *second = first + 1; second < profiles + columns; second++) {
            double real = association(first, second, REAL);
            double strength = fabs(real) / (both_numbers(first, second) ? RELATED_CORRELATION
                                                                        : RELATED_CRAMERS_V);
            check_cancel();
            if (!detailed && !(strength > 1 || strength > greatest_strength))
                continue;
            Score score = score_pair(first, second, real);
            if (detailed)
                add_score(scores, score);
            if (strength > 1) {
                sum += trend_of(score, real);
                related++;
            }
            if (strength > greatest_strength) {
                greatest_strength = strength;
                strongest_trend = trend_of(score, real);
            }
        }
    }
    const char *reason = columns < 2
                             ? "there are fewer than two columns"
                             : empty_table_reason(profiles->rows[REAL], profiles->rows[SYNTHETIC]);
    if (!reason && greatest_strength < 0)
        reason = "fewer than two columns vary in the original";
    add_score(scores, (Score){"pair_trends", .value = related ? sum / related : strongest_trend,
                              .reason = reason});
}
