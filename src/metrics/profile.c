#include "metrics/profile.h"

#include "base/common.h"

#define BINS 10
/* Its square is still a normal number. */
#define SMALLEST_SCALED 1e-150

typedef struct Range {
    double low, high;
} Range;

static Range finite_range(const double *values, int count)
{
    Range range = {INFINITY, -INFINITY};
    for (int row = 0; row < count; row++)
        if (isfinite(values[row]))
            range = (Range){LESSER(range.low, values[row]), GREATER(range.high, values[row])};
    return range.low <= range.high ? range : (Range){0, 0};
}

static void bin_numbers(int *levels, const double *values, int count, Range range)
{
    if (range.low == range.high)
        range = (Range){range.low - 0.5, range.high + 0.5};
    /* By halves, since the width may be past the largest double. */
    double half_step = (range.high / 2 - range.low / 2) / BINS, edges[BINS - 1];
    for (int bin = 1; bin < BINS; bin++)
        edges[bin - 1] = 2 * (bin * half_step + range.low / 2);
    for (int row = 0; row < count; row++) {
        int level = !isnan(values[row]);
        for (int edge = 0; edge < BINS - 1; edge++)
            level += values[row] >= edges[edge];
        levels[row] = level;
    }
}

/* By a power of two, which loses no digit. */
static void scale_numbers(double *values, int count)
{
    Range range = finite_range(values, count);
    int exponent;
    frexp(GREATER(-range.low, range.high), &exponent);
    double factor = ldexp(1, -GREATER(exponent, -1000));
    for (int row = 0; row < count; row++) {
        double scaled = values[row] * factor;
        values[row] = !isfinite(scaled) ? NAN : fabs(scaled) < SMALLEST_SCALED ? 0 : scaled;
    }
}

static void code_numbers(Profile *profile, const Table tables[SIDES], int column)
{
    Range real_range = {0};
    for (Side side = REAL; side < SIDES; side++) {
        int rows = tables[side].rows;
        double *values = profile->scaled[side] = ALLOCATE(double, rows);
        for (int row = 0; row < rows; row++)
            values[row] = table_row(&tables[side], row)[column];
        if (side == REAL || tables[REAL].rows == 0)
            real_range = finite_range(values, rows);
        bin_numbers(profile->levels[side], values, rows, real_range);
        scale_numbers(values, rows);
    }
    profile->level_count = BINS + 1;
}

static void code_categories(Profile *profile, const Table tables[SIDES], int column)
{
    key_table_add(&profile->categories, cell_bits(NAN));
    for (Side side = REAL; side < SIDES; side++)
        for (int row = 0; row < tables[side].rows; row++)
            profile->levels[side][row] = key_table_add(
                &profile->categories, cell_bits(table_row(&tables[side], row)[column]));
    profile->level_count = profile->categories.size;
}

Profile *profile_tables(const Table tables[SIDES])
{
    Profile *profiles = ALLOCATE(Profile, tables->columns);
    for (int column = 0; column < tables->columns; column++) {
        Profile *profile = &profiles[column];
        profile->variable = tables->variables[column];
        for (Side side = REAL; side < SIDES; side++) {
            profile->rows[side] = tables[side].rows;
            profile->levels[side] = ALLOCATE(int, tables[side].rows);
        }
        (profile->variable.is_number ? code_numbers : code_categories)(profile, tables, column);
        for (Side side = REAL; side < SIDES; side++) {
            profile->counts[side] = ALLOCATE(int, profile->level_count);
            for (int row = 0; row < tables[side].rows; row++)
                profile->counts[side][profile->levels[side][row]]++;
        }
        check_cancel();
    }
    return profiles;
}
