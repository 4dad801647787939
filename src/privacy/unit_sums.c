#include "privacy/unit_sums.h"

#include <math.h>

#include "base/common.h"
#include "privacy/release.h"
#include "privacy/rows.h"

/* Amounts are taken within these, so that their squares neither vanish nor overflow. */
#define LEAST_AMOUNT 1e-9
#define GREATEST_AMOUNT 1e9
/* Vectors are cut down to multiples of this, so that their sum is exact in any order. */
#define GRID 0x1p-20

struct UnitSums {
    int size;
    double *totals, *unit;
    int *used; /* the indexes at which `unit` is not 0 */
    int used_count;
};

UnitSums *unit_sums_open(int size)
{
    UnitSums *sums = ALLOCATE(UnitSums, 1);
    *sums = (UnitSums){size, ALLOCATE(double, size), ALLOCATE(double, size), ALLOCATE(int, size)};
    return sums;
}

void unit_sums_add(UnitSums *sums, int index, double amount)
{
    if (index < 0 || index >= sums->size || !(amount >= LEAST_AMOUNT))
        return;
    if (sums->unit[index] == 0)
        sums->used[sums->used_count++] = index;
    sums->unit[index] += fmin(amount, GREATEST_AMOUNT);
}

void unit_sums_end_unit(UnitSums *sums)
{
    double squares = 0;
    for (int i = 0; i < sums->used_count; i++)
        squares += sums->unit[sums->used[i]] * sums->unit[sums->used[i]];
    /* The margin is room for rounding. */
    double length = fmax(sqrt(squares) * (1 + 1e-9), 1);
    for (int i = 0; i < sums->used_count; i++) {
        int index = sums->used[i];
        sums->totals[index] += floor(sums->unit[index] / length / GRID) * GRID;
        sums->unit[index] = 0;
    }
    sums->used_count = 0;
}

NoisySums unit_sums_release(UnitSums *sums, Curator *curator, const char *purpose, double cost)
{
    unit_sums_end_unit(sums);
    NoisySums noisy = {sums->totals,
                       curator_noise(curator, cost) / curator_max_rows_per_unit(curator)};
    release_gaussian(curator, purpose, noisy.values, sums->size, 1, cost);
    deallocate(sums->unit);
    deallocate(sums->used);
    deallocate(sums);
    return noisy;
}
