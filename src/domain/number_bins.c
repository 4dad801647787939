#include "domain/number_bins.h"

#include "base/common.h"
#include "domain/slope.h"
#include "domain/step.h"

/* A segment is halved while its halves differ by more than these shares of it and of all rows. */
#define SEGMENT_TOLERANCE 0.02
#define ROWS_TOLERANCE 1e-4
#define POINT_MASS_DEVIATIONS 4
#define FITTING_ROUNDS 30

/* A stretch over which the rows are taken to lie evenly. */
typedef struct Piece {
    double low, high, rows;
    int mode;
} Piece;

typedef struct Pieces {
    const RangeTree *tree;
    StepMix mix;
    Piece *pieces;
    int count, capacity;
} Pieces;

static bool holds_multiple(Piece piece, double step)
{
    Bin bin = {BIN_NUMBERS, 1, piece.low, piece.high, step};
    if (piece.low == piece.high)
        return step == 0 || is_multiple(piece.low, step);
    return bin_restrict(&bin, piece.low, piece.high) > 0;
}

static void add_piece(Pieces *all, Piece piece)
{
    if (all->count == all->capacity)
        REALLOCATE(all->pieces, all->capacity = 2 * all->capacity + 64);
    all->pieces[all->count++] = piece;
}

static void add_sloping_pieces(Pieces *all, Piece piece, Slope slope, double tolerance)
{
    double middle = piece.low + (piece.high - piece.low + slope.unit) / 2;
    middle = slope.unit > 0 ? floor(middle) : middle;
    Piece lower = {piece.low, value_before(all->tree, middle), 0, piece.mode};
    Piece upper = {middle, piece.high, 0, piece.mode};
    double share = slope_share(slope, piece.low, piece.high);
    if (middle > piece.low && middle <= piece.high && share > 0) {
        lower.rows = piece.rows * fmin(slope_share(slope, lower.low, lower.high) / share, 1);
        upper.rows = piece.rows - lower.rows;
        if (fabs(lower.rows - upper.rows) > tolerance && holds_multiple(lower, all->mix.steps[0]) &&
            holds_multiple(upper, all->mix.steps[0])) {
            add_sloping_pieces(all, lower, slope, tolerance);
            add_sloping_pieces(all, upper, slope, tolerance);
            return;
        }
    }
    add_piece(all, piece);
}

static void add_segment(Pieces *all, int segment, int mode)
{
    const RangeTree *tree = all->tree;
    const Range *range = tree->segments[segment];
    Piece piece = {range->low, range->high, range->estimate.count, mode};
    if (range_is_point(range) && noisy_deviations(range->measured) > POINT_MASS_DEVIATIONS) {
        add_piece(all, piece);
        return;
    }
    if (segment > 0 && tree->segments[segment - 1]->is_guess && !tree->segments[segment - 1]->kept)
        piece.low = tree->segments[segment - 1]->low;
    double step = all->mix.steps[0];
    if (!holds_multiple(piece, step) && step_resolves(piece.low, step)) {
        /* The values keep to a step that this segment lacks, so its rows are noise: round them. */
        double nearest = step_multiple(rint(piece.low / step), step);
        if (nearest == 0 && !tree->segments[segment_of(tree, (Cell){0})]->kept)
            nearest = copysign(step, piece.low);
        piece.low = piece.high = CLAMP(nearest, tree->root.low, tree->root.high);
    }
    if (piece.low == piece.high) {
        add_piece(all, piece);
        return;
    }
    double tolerance =
        fmax(SEGMENT_TOLERANCE * piece.rows, ROWS_TOLERANCE * tree->root.estimate.count);
    add_sloping_pieces(all, piece, slope_of_segment(tree, segment), tolerance);
}

/* Divides a piece's rows among the steps that have a multiple in it. */
static void divide_by_step(const StepMix *mix, Piece piece, double *rows)
{
    double total = 0;
    for (int i = 0; i < mix->count; i++)
        total += rows[i] = i == 0 || holds_multiple(piece, mix->steps[i]) ? mix->shares[i] : 0;
    for (int i = 0; i < mix->count; i++)
        rows[i] *= piece.rows / total;
}

/* Narrow pieces may lack a coarse step, so the others must have more of it. */
static void fit_step_shares(Pieces *all)
{
    StepMix wanted = all->mix;
    for (int round = 0; round < FITTING_ROUNDS && wanted.count > 1; round++) {
        double given[MAX_STEPS + 1] = {0};
        double total = 0;
        for (const Piece *piece = all->pieces; piece < all->pieces + all->count; piece++) {
            if (piece->low == piece->high)
                continue;
            double rows[MAX_STEPS + 1];
            divide_by_step(&all->mix, *piece, rows);
            for (int i = 0; i < wanted.count; i++)
                given[i] += rows[i];
            total += piece->rows;
        }
        for (int i = 0; i < wanted.count; i++)
            if (given[i] > 0)
                all->mix.shares[i] *= CLAMP(wanted.shares[i] * total / given[i], 0.5, 2);
    }
}

static void add_bins(DomainMode *mode, const StepMix *mix, Piece piece)
{
    double rows[MAX_STEPS + 1] = {piece.rows};
    if (piece.low < piece.high)
        divide_by_step(mix, piece, rows);
    for (int i = 0; i < mix->count; i++) {
        if (i > 0 && rows[i] == 0)
            continue;
        Bin bin = {BIN_NUMBERS, bin_weight(rows[i], mode->count), piece.low, piece.high,
                   piece.low < piece.high ? mix->steps[i] : 0};
        bin_restrict(&bin, bin.low, bin.high);
        REALLOCATE(mode->bins, mode->bin_count + 1);
        mode->bins[mode->bin_count++] = bin;
    }
}

void add_number_bins(Domain *domain, const RangeTree *tree, const int *mode_of_segment,
                     const StepMix *steps)
{
    Pieces all = {tree, *steps};
    for (int segment = 0; segment < tree->finite_count; segment++)
        if (tree->segments[segment]->estimate.count > 0)
            add_segment(&all, segment, mode_of_segment[segment]);
    fit_step_shares(&all);
    for (int i = 0; i < all.count; i++)
        add_bins(&domain->modes[all.pieces[i].mode], &all.mix, all.pieces[i]);
    deallocate(all.pieces);
}
