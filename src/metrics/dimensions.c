#include "metrics/dimensions.h"

#include <time.h>

#include "base/common.h"
#include "metrics/scores.h"

#define COMMON_VALUES 50
/* A number with no more values than this has a group for each. */
#define FEW_VALUES 24
#define DECILES 10
#define MOST_OF_A_COLUMN 7
#define SIZE_DOUBLINGS 14
#define UNIX_TIME_OF_2000 946684800
#define DAYS_FROM_MONDAY_TO_2000 5

static const struct {
    const char *name;
    int count;
} PARTS[] = {[CUT_WEEKDAY] = {"weekday", 7},
             [CUT_HOUR] = {"hour", 24},
             [CUT_MINUTE] = {"minute", 60},
             [CUT_DAY] = {"day", 31},
             [CUT_MONTH] = {"month", 12}};

/* From 0, also for times before 2000. */
static int cycle_of(double seconds, double step, int count)
{
    int64_t place = (int64_t)floor(seconds / step) % count;
    return (int)(place < 0 ? place + count : place);
}

static int calendar_part(Cut cut, double seconds)
{
    if (cut == CUT_WEEKDAY)
        return cycle_of(seconds + DAYS_FROM_MONDAY_TO_2000 * SECONDS_IN_DAY, SECONDS_IN_DAY, 7);
    if (cut == CUT_HOUR || cut == CUT_MINUTE)
        return cycle_of(seconds, cut == CUT_HOUR ? 3600 : 60, PARTS[cut].count);
    struct tm date;
    gmtime_r(&(time_t){(time_t)floor(seconds) + UNIX_TIME_OF_2000}, &date);
    return cut == CUT_DAY ? date.tm_mday - 1 : date.tm_mon;
}

static inline int group_of(const Dimension *dimension, double cell, double unit)
{
    if (isnan(cell))
        return NULL_GROUP;
    if (dimension->cut == CUT_VALUES)
        return OTHERS_GROUP + 1 + key_table_find(&dimension->values, cell_bits(cell));
    if (dimension->cut != CUT_RANGES)
        return isinf(cell) ? NULL_GROUP : 1 + calendar_part(dimension->cut, cell * unit);
    int group = 1;
    for (int edge = 0; edge < dimension->edges.count; edge++)
        group += dimension->edges.values[edge] < cell;
    return group;
}

void group_rows(const Dimension *dimension, const Table *table, uint8_t *groups)
{
    double unit = seconds_in_unit(table->variables[dimension->column]);
    for (int row = 0; row < table->rows; row++)
        groups[row] = group_of(dimension, table_row(table, row)[dimension->column], unit);
    check_cancel();
}

static Dimension by_ranges(const char *name, int column, const double *edges, int count)
{
    return (Dimension){name, column, CUT_RANGES, count + 2,
                       .edges = {duplicate(edges, count, sizeof(double)), count}};
}

/* Sets `share` to that of the column's values that have a group of their own. */
static Dimension by_common_values(const Table *real, int column, double *share)
{
    Dimension dimension = {real->variables[column].name, column, CUT_VALUES};
    KeyTable tally = tally_column(real, column);
    int missing = key_table_find(&tally, cell_bits(NAN)), covered = 0;
    int *common = largest_counts(tally.counts, tally.size, COMMON_VALUES + 1);
    for (int rank = 0; rank < tally.size && dimension.values.size < COMMON_VALUES; rank++) {
        if (common[rank] != missing) {
            int number = key_table_add(&dimension.values, tally.keys[common[rank]]);
            dimension.values.counts[number] = tally.counts[common[rank]];
            covered += tally.counts[common[rank]];
        }
    }
    *share = (double)covered / GREATER(real->rows - key_table_count(&tally, cell_bits(NAN)), 1);
    dimension.size = OTHERS_GROUP + 1 + dimension.values.size;
    key_table_free(&tally);
    return dimension;
}

static Dimension by_deciles(const Table *real, int column)
{
    Numbers sorted = sorted_column(real, column);
    double edges[FEW_VALUES + 1];
    int count = 0;
    for (int i = 0; i < sorted.count && count <= FEW_VALUES; i++)
        if (count == 0 || sorted.values[i] != edges[count - 1])
            edges[count++] = sorted.values[i];
    if (count > FEW_VALUES) {
        count = 0;
        for (int64_t decile = 1; decile < DECILES; decile++) {
            double edge = sorted.values[decile * (sorted.count - 1) / DECILES];
            if (count == 0 || edge != edges[count - 1])
                edges[count++] = edge;
        }
    }
    deallocate(sorted.values);
    return by_ranges(real->variables[column].name, column, edges, count);
}

static bool hour_varies(const Table *real, int column)
{
    uint32_t hours = 0;
    for (int row = 0; row < real->rows && __builtin_popcount(hours) < 2; row++)
        if (isfinite(table_row(real, row)[column]))
            hours |= 1U << calendar_part(CUT_HOUR, table_row(real, row)[column]);
    return __builtin_popcount(hours) > 1;
}

static void add_calendar_parts(Dimensions *dimensions, const Table *real, int column)
{
    Variable variable = real->variables[column];
    for (Cut cut = CUT_WEEKDAY; cut <= CUT_MONTH; cut++) {
        bool of_clock = cut == CUT_HOUR || cut == CUT_MINUTE;
        if (variable.quantity != QUANTITY_TIMESTAMP &&
            variable.quantity != (of_clock ? QUANTITY_TIME : QUANTITY_DATE))
            continue;
        dimensions->items[dimensions->count++] = (Dimension){
            format_text("%s:%s", variable.name, PARTS[cut].name), column, cut, 1 + PARTS[cut].count,
            .counts_only = cut == CUT_HOUR ? !hour_varies(real, column) : cut != CUT_WEEKDAY};
    }
}

static void add_column_dimensions(Dimensions *dimensions, const Table *real, int column)
{
    Variable variable = real->variables[column];
    double common_share;
    if (!variable.is_number) {
        dimensions->items[dimensions->count++] = by_common_values(real, column, &common_share);
        return;
    }
    dimensions->items[dimensions->count++] = by_deciles(real, column);
    add_calendar_parts(dimensions, real, column);
    /* Codes and list prices are grouped by value, and ranges would hide made-up ones. */
    Dimension values = by_common_values(real, column, &common_share);
    values.name = format_text("%s:value", variable.name);
    values.counts_only = true;
    if (common_share >= 0.5 && real->rows >= DECILES * values.values.size)
        dimensions->items[dimensions->count++] = values;
}

static Dimension by_gaps(Variable variable, int column)
{
    const double day = SECONDS_IN_DAY, steps[] = {0, 1, 2, 3, 4};
    const double spans[] = {0,        60,       3600,      day,       3 * day,   7 * day,
                            30 * day, 90 * day, 366 * day, 732 * day, 1830 * day};
    return variable.quantity == QUANTITY_INTERVAL
               ? by_ranges(variable.name, column, spans, COUNT_OF(spans))
               : by_ranges(variable.name, column, steps, COUNT_OF(steps));
}

static Dimension by_doublings(Variable variable, int column)
{
    double edges[SIZE_DOUBLINGS];
    for (int power = 0; power < SIZE_DOUBLINGS; power++)
        edges[power] = (1 << power) - 1;
    return by_ranges(variable.name, column, edges, SIZE_DOUBLINGS);
}

Dimensions choose_dimensions(const Table *real, Dimensions given)
{
    Dimensions dimensions = {ALLOCATE(Dimension, (size_t)MOST_OF_A_COLUMN * real->columns)};
    for (int column = 0; column < real->columns; column++) {
        int first = dimensions.count;
        for (int i = 0; i < given.count; i++)
            if (given.items[i].column == column)
                dimensions.items[dimensions.count++] = given.items[i];
        if (dimensions.count > first)
            continue;
        Variable variable = real->variables[column];
        if (variable.origin == ORIGIN_OWN || variable.origin == ORIGIN_ANCESTOR)
            add_column_dimensions(&dimensions, real, column);
        else if (variable.origin == ORIGIN_CHILD_COUNT)
            dimensions.items[dimensions.count++] = by_doublings(variable, column);
        else if (variable.origin == ORIGIN_GAP)
            dimensions.items[dimensions.count++] = by_gaps(variable, column);
    }
    return dimensions;
}
