#include "metrics/space.h"

#include <float.h>

#include "base/common.h"
#include "base/simd.h"
#include "metrics/table.h"

#define MAX_CORNERS 8
#define WIDEST_RANGE 100
#define MULTIPLIER_TRIES 64
#define WEIGHED_CATEGORIES 32

typedef struct NumberAxis {
    int column;
    double weight;
    double half_median, per_half; /* differences are taken between halves, which cannot overflow */
    bool has_gaps;
} NumberAxis;

typedef struct CategoryAxis {
    int column;
    double weight;
    int corner_bits;
    uint64_t multiplier; /* hashes a category to its corner */
    float corners[MAX_CORNERS][MAX_CORNERS];
} CategoryAxis;

struct Space {
    NumberAxis *numbers;
    CategoryAxis *categories;
    int number_count, category_count;
    int dimensions, columns;
    /* The axes again, by column. The weights are squared. */
    double *half_medians, *per_halves, *missing_weights, *category_weights;
};

static inline float coordinate(double value)
{
    return fabs(value) < SMALLEST_COORDINATE
               ? 0
               : (float)CLAMP(value, -LARGEST_COORDINATE, LARGEST_COORDINATE);
}

static double entropy(const KeyTable *tally, int rows)
{
    double sum = 0;
    for (int value = 0; value < tally->size; value++) {
        double share = (double)tally->counts[value] / rows;
        sum -= share * log(share);
    }
    return sum;
}

/* Limited by the bulk of the distinct values, or a wild one would flatten all other differences. */
static double half_range_of(Numbers sorted)
{
    int last = 0;
    for (int i = 1; i < sorted.count; i++)
        if (sorted.values[i] != sorted.values[last])
            sorted.values[++last] = sorted.values[i];
    double whole = sorted.values[last] / 2 - sorted.values[0] / 2;
    double bulk = sorted.values[(int)(0.9 * last)] / 2 - sorted.values[(int)(0.1 * last)] / 2;
    return bulk > 0 ? LESSER(whole, WIDEST_RANGE * bulk) : whole;
}

static void add_number_axis(Space *space, const Table *real, int column, double weight,
                            bool unscaled)
{
    Numbers sorted = sorted_column(real, column), finite = finite_numbers(sorted);
    NumberAxis axis = {column, weight, .per_half = 2 * weight,
                       .has_gaps = finite.count < real->rows};
    if (finite.count > 0) {
        axis.half_median = quantile(finite, 0.5) / 2;
        double half_range = half_range_of(finite); /* reorders the values */
        if (!unscaled && half_range > 0)
            axis.per_half = LESSER(weight / half_range, DBL_MAX);
    }
    deallocate(sorted.values);
    space->numbers[space->number_count++] = axis;
    space->half_medians[column] = axis.half_median;
    space->per_halves[column] = axis.per_half;
    space->missing_weights[column] = fmax(weight * weight, DBL_MIN);
    space->dimensions += 1 + axis.has_gaps;
}

static inline int corner_of(uint64_t key, uint64_t multiplier, int bits)
{
    return (key * multiplier) >> (64 - bits);
}

/* The multiplier under which two rows of different common categories least often share a corner. */
static uint64_t spreading_multiplier(const KeyTable *tally, const int *common, int bits)
{
    Random random = {0};
    uint64_t best = 0;
    double least_crowding = INFINITY;
    for (int try = 0; try < MULTIPLIER_TRIES; try++) {
        uint64_t multiplier = random_bits(&random) | 1;
        double loads[MAX_CORNERS] = {0}, crowding = 0;
        for (int rank = 0; rank < LESSER(tally->size, WEIGHED_CATEGORIES); rank++) {
            double *load = &loads[corner_of(tally->keys[common[rank]], multiplier, bits)];
            crowding += *load * tally->counts[common[rank]];
            *load += tally->counts[common[rank]];
        }
        if (crowding < least_crowding) {
            least_crowding = crowding;
            best = multiplier;
        }
    }
    return best;
}

/* Corners are rows of a Hadamard matrix. The commonest category gets the origin: less rounding. */
static void add_category_axis(Space *space, const KeyTable *tally, int column, double weight)
{
    int *common = largest_counts(tally->counts, tally->size, WEIGHED_CATEGORIES);
    int bits = tally->size <= 2 ? 1 : tally->size <= 2 * WEIGHED_CATEGORIES ? 2 : 3;
    CategoryAxis axis = {column, weight, bits, spreading_multiplier(tally, common, bits)};
    int corners = 1 << bits, origin = corner_of(tally->keys[common[0]], axis.multiplier, bits);
    for (int corner = 0; corner < corners; corner++)
        for (int dimension = 1; dimension < corners; dimension++)
            if (__builtin_parity((corner ^ origin) & dimension))
                axis.corners[corner][dimension - 1] = coordinate(weight / sqrt(corners / 2.0));
    space->categories[space->category_count++] = axis;
    space->category_weights[column] = weight * weight;
    space->dimensions += corners - 1;
}

Space *space_open(const Table *real, DistanceSettings settings)
{
    Space *space = ALLOCATE(Space, 1);
    space->numbers = ALLOCATE(NumberAxis, real->columns);
    space->categories = ALLOCATE(CategoryAxis, real->columns);
    space->columns = real->columns;
    space->half_medians = ALLOCATE(double, real->columns);
    space->per_halves = ALLOCATE(double, real->columns);
    space->missing_weights = ALLOCATE(double, real->columns);
    space->category_weights = ALLOCATE(double, real->columns);
    for (int column = 0; column < real->columns && real->rows > 0; column++) {
        KeyTable tally = tally_column(real, column);
        double weight = settings.weights ? settings.weights[column] : NAN;
        if (isnan(weight)) /* a constant column tells no two real rows apart */
            weight = tally.size > 1 ? 1 / entropy(&tally, real->rows) : 0;
        if (weight > 0 && real->variables[column].is_number)
            add_number_axis(space, real, column, weight, settings.unscaled);
        else if (weight > 0)
            add_category_axis(space, &tally, column, weight);
        key_table_free(&tally);
    }
    return space->dimensions > 0 ? space : NULL;
}

static inline double half_position(const NumberAxis *axis, double cell)
{
    return isfinite(cell) ? cell / 2 : axis->half_median;
}

/* Every column takes the same steps, with weights of 0 for those that do not apply. */
VECTORISED double squared_distance(const Space *space, const double *first, const double *second)
{
    double sum = 0, differing = 0;
#pragma omp simd reduction(+ : sum, differing)
    for (int i = 0; i < space->columns; i++) {
        double x = first[i], y = second[i], median = space->half_medians[i];
        double missing = space->missing_weights[i], category = space->category_weights[i];
        bool has_x = fabs(x) <= DBL_MAX, has_y = fabs(y) <= DBL_MAX;
        double gap = ((has_x ? x / 2 : median) - (has_y ? y / 2 : median)) * space->per_halves[i];
        sum += gap * gap + (has_x != has_y ? missing : 0) +
               ((x != y) & !(isnan(x) & isnan(y)) ? category : 0);
        differing += has_x & (x != y) ? missing : 0;
    }
    /* Rows that differ must not become equal by underflow. */
    return sum < DBL_MIN && differing > 0 ? DBL_MIN : sum;
}

/* The terms do not depend on one another, so the processor overlaps them. */
uint64_t space_hash(const Space *space, const double *row)
{
    uint64_t hash = 0;
    for (int i = 0; i < space->number_count; i++) {
        int column = space->numbers[i].column;
        hash += hash_cell(column * GOLDEN_RATIO_BITS, isfinite(row[column]) ? row[column] : NAN);
    }
    for (int i = 0; i < space->category_count; i++) {
        int column = space->categories[i].column;
        hash += hash_cell(column * GOLDEN_RATIO_BITS, row[column]);
    }
    return hash;
}

double space_least_distance(const Space *space)
{
    double least = space->number_count > 0 ? DBL_MIN : INFINITY;
    for (int i = 0; i < space->category_count; i++)
        least = LESSER(least, space->categories[i].weight * space->categories[i].weight);
    return least;
}

int space_dimensions(const Space *space)
{
    return space->dimensions;
}

void space_embed(const Space *space, const double *row, float *vector)
{
    for (int i = 0; i < space->number_count; i++) {
        const NumberAxis *axis = &space->numbers[i];
        double cell = row[axis->column];
        *vector++ = coordinate((half_position(axis, cell) - axis->half_median) * axis->per_half);
        if (axis->has_gaps)
            *vector++ = isfinite(cell) ? 0 : coordinate(axis->weight);
    }
    for (int i = 0; i < space->category_count; i++) {
        const CategoryAxis *axis = &space->categories[i];
        const float *corner = axis->corners[corner_of(cell_bits(row[axis->column]),
                                                      axis->multiplier, axis->corner_bits)];
        /* Copies of a fixed size compile to a move or two. */
        if (axis->corner_bits == 1)
            memcpy(vector, corner, sizeof(float));
        else if (axis->corner_bits == 2)
            memcpy(vector, corner, 3 * sizeof(float));
        else
            memcpy(vector, corner, 7 * sizeof(float));
        vector += (1 << axis->corner_bits) - 1;
    }
}
