#include "metrics/table.h"

#include "base/common.h"

#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)
#define SIGN_BIT (UINT64_C(1) << 63)

typedef struct Reservoir {
    RowSink sink;
    RowSink *observer;
    Table table;
    int limit, capacity;
    Random random;
    int64_t slot; /* where the current row goes, if that is below the limit */
} Reservoir;

int own_columns(const Table *table)
{
    int own = 0;
    while (own < table->columns && table->variables[own].origin == ORIGIN_OWN)
        own++;
    return own;
}

static bool reservoir_wants_row(RowSink *sink)
{
    Reservoir *reservoir = (Reservoir *)sink;
    int64_t seen = reservoir->table.total_rows++;
    reservoir->slot =
        seen < reservoir->limit ? seen : (int64_t)random_below(&reservoir->random, seen + 1);
    return reservoir->observer || reservoir->slot < reservoir->limit;
}

static void reservoir_take_row(RowSink *sink, const double *cells)
{
    Reservoir *reservoir = (Reservoir *)sink;
    Table *table = &reservoir->table;
    if (reservoir->observer)
        reservoir->observer->take_row(reservoir->observer, cells);
    if (reservoir->slot >= reservoir->limit)
        return;
    if (reservoir->slot == reservoir->capacity) {
        reservoir->capacity = LESSER(4 * (int64_t)reservoir->capacity, reservoir->limit);
        REALLOCATE(table->cells, (size_t)reservoir->capacity * table->columns);
    }
    table->rows += reservoir->slot == table->rows;
    memcpy(table_row(table, reservoir->slot), cells, table->columns * sizeof(double));
}

Table draw_sample(RowSource *source, const Variable *variables, int columns, int limit,
                  RowSink *observer)
{
    Reservoir reservoir = {
        .sink = {reservoir_wants_row, reservoir_take_row},
        .observer = observer,
        .table = {variables, columns, .cells = ALLOCATE(double, columns)},
        .limit = limit,
        .capacity = 1,
    };
    source->scan(source, &reservoir.sink);
    return reservoir.table;
}

void replay_rows(const Table *sample, RowSource *source, RowSink *sink)
{
    if (source && sample->rows < sample->total_rows) {
        source->scan(source, sink);
        return;
    }
    for (int row = 0; row < sample->rows; row++)
        sink->take_row(sink, table_row(sample, row));
}

Table shuffled_rows(const Table *table, int limit)
{
    Table shuffled = *table;
    shuffled.rows = LESSER(limit, table->rows);
    shuffled.cells = ALLOCATE(double, (size_t)shuffled.rows * table->columns);
    int *unused = ALLOCATE(int, table->rows);
    for (int row = 0; row < table->rows; row++)
        unused[row] = row;
    Random random = {1};
    for (int row = 0; row < shuffled.rows; row++) {
        int pick = row + random_below(&random, table->rows - row);
        memcpy(table_row(&shuffled, row), table_row(table, unused[pick]),
               table->columns * sizeof(double));
        unused[pick] = unused[row];
    }
    deallocate(unused);
    return shuffled;
}

Numbers sorted_column(const Table *table, int column)
{
    Numbers numbers = {ALLOCATE(double, table->rows)};
    for (int row = 0; row < table->rows; row++) {
        double cell = table_row(table, row)[column];
        if (!isnan(cell))
            numbers.values[numbers.count++] = cell;
    }
    sort_numbers(numbers.values, numbers.count);
    return numbers;
}

Numbers finite_numbers(Numbers sorted)
{
    for (; sorted.count > 0 && isinf(sorted.values[0]); sorted.count--)
        sorted.values++;
    while (sorted.count > 0 && isinf(sorted.values[sorted.count - 1]))
        sorted.count--;
    return sorted;
}

double quantile(Numbers sorted, double share)
{
    double position = share * (sorted.count - 1);
    int below = (int)position;
    double low = sorted.values[below], part = position - below;
    if (part == 0 || low == sorted.values[below + 1])
        return low;
    return low * (1 - part) + sorted.values[below + 1] * part;
}

static inline int digit_of(double value, int shift)
{
    uint64_t bits = cell_bits(value);
    return ((bits & SIGN_BIT ? ~bits : bits | SIGN_BIT) >> shift) % DIGITS;
}

/* A radix sort that skips the digits which all values share: most of them, for whole numbers. */
void sort_numbers(double *values, int count)
{
    uint64_t varying = 0;
    for (int i = 0; i < count; i++)
        varying |= cell_bits(values[i]) ^ cell_bits(values[0]);
    double *spare = ALLOCATE(double, count), *from = values, *to = spare;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        int starts[DIGITS + 1] = {0};
        for (int i = 0; i < count; i++)
            starts[digit_of(from[i], shift) + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (int i = 0; i < count; i++)
            to[starts[digit_of(from[i], shift)]++] = from[i];
        double *sorted = to;
        to = from;
        from = sorted;
        check_cancel();
    }
    if (from != values)
        memcpy(values, from, count * sizeof(double));
    deallocate(spare);
}

KeyTable tally_column(const Table *table, int column)
{
    KeyTable tally = {0};
    for (int row = 0; row < table->rows; row++)
        key_table_add(&tally, cell_bits(table_row(table, row)[column]));
    return tally;
}

int *largest_counts(const int *counts, int size, int limit)
{
    int *largest = ALLOCATE(int, limit + 1);
    for (int position = 0; position < size; position++) {
        int rank = LESSER(position, limit);
        for (; rank > 0 && counts[largest[rank - 1]] < counts[position]; rank--)
            largest[rank] = largest[rank - 1];
        largest[rank] = position;
    }
    return largest;
}

const char *empty_table_reason(int64_t real_rows, int64_t synthetic_rows)
{
    return real_rows == 0        ? "the original has no rows"
           : synthetic_rows == 0 ? "the synthetic relation has no rows"
                                 : NULL;
}
