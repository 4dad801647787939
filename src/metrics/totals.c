#include "metrics/totals.h"

#include "base/common.h"

#define BLOCK_CELLS 65536
#define FEWEST_SUMS 500
#define MOST_SUMS 10000
/* However much a total depends on a few rows, chance excuses no more of its error than this. */
#define MOST_EXCUSED 0.05
/* Amounts that cancel out further than this, such as z-scores, have no meaningful total. */
#define LEAST_NET_SHARE 0.1

typedef struct GroupSums {
    double sum, squares;
} GroupSums;

typedef struct Total {
    const Dimension *by;
    int measure;
    GroupSums *groups[SIDES];
} Total;

typedef struct Totals {
    RowSink sink;
    Total *items; /* those of one dimension together */
    int count;
    Side side;
    Table block;
    int block_capacity;
    uint8_t *groups;
    double *amounts;    /* [column][row of the block]; 0 where missing */
    double *magnitudes; /* [column]: the sum of the real absolute values */
    int64_t rows[SIDES];
} Totals;

static bool is_summed(Variable variable)
{
    return is_amount(variable) && !variable.is_in_key;
}

static void add_block(Totals *totals)
{
    const Table *block = &totals->block;
    for (int column = 0; column < block->columns; column++) {
        double *amounts = totals->amounts + (size_t)column * totals->block_capacity;
        for (int row = 0; row < block->rows && is_summed(block->variables[column]); row++) {
            double cell = table_row(block, row)[column];
            amounts[row] = isfinite(cell) ? cell : 0;
            totals->magnitudes[column] += totals->side == REAL ? fabs(amounts[row]) : 0;
        }
    }
    for (const Total *total = totals->items; total < totals->items + totals->count; total++) {
        if (total == totals->items || total->by != total[-1].by)
            group_rows(total->by, block, totals->groups);
        const double *amounts =
            total->measure == COUNT_ROWS
                ? NULL
                : totals->amounts + (size_t)total->measure * totals->block_capacity;
        for (int row = 0; row < block->rows; row++) {
            GroupSums *group = &total->groups[totals->side][totals->groups[row]];
            double amount = amounts ? amounts[row] : 1;
            group->sum += amount;
            group->squares += amount * amount;
        }
    }
    totals->rows[totals->side] += block->rows;
    totals->block.rows = 0;
}

static void take_row(RowSink *sink, const double *cells)
{
    Totals *totals = (Totals *)sink;
    Table *block = &totals->block;
    memcpy(table_row(block, block->rows++), cells, block->columns * sizeof(double));
    if (block->rows == totals->block_capacity)
        add_block(totals);
}

static void add_total(Totals *totals, const Dimension *by, int measure)
{
    if (totals->count % FEWEST_SUMS == 0)
        REALLOCATE(totals->items, totals->count + FEWEST_SUMS);
    totals->items[totals->count++] =
        (Total){by, measure, {ALLOCATE(GroupSums, by->size), ALLOCATE(GroupSums, by->size)}};
}

static void choose_totals(Totals *totals, const Table *real, Dimensions dimensions, double sums)
{
    int own = own_columns(real), amounts = 0;
    for (int column = 0; column < own; column++)
        amounts += is_summed(real->variables[column]);
    double share = sums / GREATER(amounts * dimensions.count, 1);
    Random random = {0};
    for (const Dimension *by = dimensions.items; by < dimensions.items + dimensions.count; by++) {
        if (real->variables[by->column].origin !=
            (own < real->columns ? ORIGIN_ANCESTOR : ORIGIN_OWN))
            continue;
        if (by->column < own || !by->counts_only)
            add_total(totals, by, COUNT_ROWS);
        for (int column = 0; column < own && !by->counts_only; column++)
            if (is_summed(real->variables[column]) &&
                (random_unit(&random) < share || column == by->column))
                add_total(totals, by, column);
    }
}

/* `weights` scale each side's sums, and `unread` is the share of rows that a sample left out. */
static void answer_total(Answers *answers, const Totals *totals, const Total *total,
                         const double weights[SIDES], double unread)
{
    double figures[SIDES][UINT8_MAX], net = 0, error = 0, chance = 0;
    for (int group = 0; group < total->by->size; group++) {
        double variance = 0;
        for (Side side = REAL; side < SIDES; side++) {
            figures[side][group] = weights[side] * total->groups[side][group].sum;
            variance += weights[side] * weights[side] * total->groups[side][group].squares;
        }
        net += fabs(figures[REAL][group]);
        error += fabs(figures[SYNTHETIC][group] - figures[REAL][group]);
        chance += mean_deviation(variance);
    }
    double gross =
        total->measure == COUNT_ROWS ? net : weights[REAL] * totals->magnitudes[total->measure];
    if (!isfinite(gross * gross))
        return;
    if (net == 0 || net < LEAST_NET_SHARE * gross)
        return;
    double excused = fmin(chance, MOST_EXCUSED * gross + fmin(chance, gross) * sqrt(unread));
    add_answer(answers,
               (Answer){QUESTION_TOTAL, total->by, .measure = total->measure,
                        .size = total->by->size, .figures = {figures[REAL], figures[SYNTHETIC]},
                        .error = fmin(error / net, LARGEST_TOTAL_ERROR),
                        .chance = fmin(chance / net, LARGEST_TOTAL_ERROR),
                        .excess = fmax(fmin((error - excused) / net, LARGEST_TOTAL_ERROR), 0)});
}

void ask_totals(Answers *answers, const Table tables[SIDES], Dimensions dimensions,
                TotalSettings settings)
{
    int columns = tables->columns, capacity = GREATER(BLOCK_CELLS / columns, 256);
    Totals totals = {
        .sink = {.take_row = take_row},
        .block = {tables->variables, columns, .cells = ALLOCATE(double, (size_t)capacity *columns)},
        .block_capacity = capacity,
        .groups = ALLOCATE(uint8_t, capacity),
        .amounts = ALLOCATE(double, (size_t)capacity *columns),
        .magnitudes = ALLOCATE(double, columns),
    };
    double rows = 0, weights[SIDES], unread = 0;
    for (Side side = REAL; side < SIDES; side++)
        rows += settings.sources[side] ? (double)tables[side].total_rows : tables[side].rows;
    choose_totals(
        &totals, &tables[REAL], dimensions,
        fmin(fmax(settings.work / rows, settings.sources[REAL] ? FEWEST_SUMS : 0), MOST_SUMS));
    for (Side side = REAL; side < SIDES && totals.count > 0; side++) {
        totals.side = side;
        replay_rows(&tables[side], settings.sources[side], &totals.sink);
        add_block(&totals);
        double wanted = side == SYNTHETIC && settings.synthetic_rows > 0
                            ? settings.synthetic_rows
                            : (double)tables[side].total_rows;
        weights[side] = wanted / (double)GREATER(totals.rows[side], 1);
        if (side == REAL)
            unread = fmax(1 - 1 / weights[side], 0);
    }
    for (int i = 0; i < totals.count; i++)
        answer_total(answers, &totals, &totals.items[i], weights, unread);
    deallocate(totals.block.cells);
    deallocate(totals.amounts);
}
