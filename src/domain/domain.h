/*
 * The values that a feature can take. Bins are the fine histogram; runs of bins form modes.
 * Methods model the modes only, and a value decodes from the bins inside its mode.
 */
#pragma once

#include "base/bytes.h"
#include "base/random.h"

/* Models store these numbers. */
typedef enum BinKind {
    BIN_NULL,
    BIN_NUMBERS,
    BIN_LABEL,
    BIN_RARE, /* labels that were not released; decodes to a placeholder */
} BinKind;

typedef struct Bin {
    BinKind kind;
    uint32_t weight; /* positive; relative to the other bins of its mode */
    /*
     * Numbers: uniform over the multiples of `step` in [low, high], or over all of it if step is
     * 0. A point mass has low = high, and may be NaN or infinite. Bins may overlap.
     */
    double low, high, step;
    char *label;
} Bin;

typedef struct DomainMode {
    Bin *bins;
    int bin_count;
    /* Known while training only: the noisy count among the held rows, and its variance. */
    double count, variance;
} DomainMode;

typedef struct Domain {
    DomainMode *modes;
    int mode_count; /* 1 to MAX_MODES */
    /*
     * The first `ordered_count` modes are finite numbers, ascending, though a frequent value may
     * lie inside a neighbour's range. Other modes have no order.
     */
    int ordered_count;
    /* Known while training only: the share of rows in no bin, which count as others at random. */
    double unfitted_share;
} Domain;

/* The numbers of a BIN_NUMBERS, as (first + i) * factor / divisor. */
typedef struct BinGrid {
    double first, factor, divisor;
    uint64_t count; /* 0 if they cannot be listed so */
} BinGrid;

BinGrid bin_grid(const Bin *bin);
double number_without_grid(const Bin *bin, uint64_t quantile);

/* Of an ordered mode. */
static inline double mode_middle(const DomainMode *mode)
{
    return mode->bins[0].low / 2 + mode->bins[mode->bin_count - 1].high / 2;
}

/* The number at a quantile, given as a fraction of 2^64. The same on any CPU. */
static inline double grid_number(const Bin *bin, const BinGrid *grid, uint64_t quantile)
{
    if (grid->count == 0)
        return number_without_grid(bin, quantile);
    double steps = grid->first + (double)(int64_t)scale_bits(quantile, grid->count);
    return steps * grid->factor / grid->divisor + 0.0;
}

/* The same, for a bin that is drawn from once. */
static inline double bin_number(const Bin *bin, uint64_t quantile)
{
    BinGrid grid = bin_grid(bin);
    return grid_number(bin, &grid, quantile);
}

/*
 * Narrows a BIN_NUMBERS to [low, high], and returns the share of it that is left, maybe 0. As in
 * PostgreSQL, NaN equals itself and lies above infinity. One value of a continuous range has a tiny
 * positive share, so that equality can be asked for.
 */
double bin_restrict(Bin *bin, double low, double high);

void domain_write(Writer *writer, const Domain *domain);
/* The bytes are untrusted: each bin that this returns is safe to draw from. */
Domain domain_read(Reader *reader);
