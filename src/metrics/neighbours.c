/*
 * One matrix product gives a lower bound on the distance of each probe from each row of a block,
 * with room for all rounding. Only a row whose bound could beat the probe's best is measured, in
 * double precision, so single precision never decides a result.
 */
#include "metrics/neighbours.h"

#include <float.h>

#include "base/common.h"
#include "base/parallel.h"
#include "base/simd.h"

#define BLOCK_ROWS 256
#define TILE_PROBES 96
#define RECENT_ROWS 16384
/* Covers the coordinates that were too small for a float. */
#define UNDERFLOW_ALLOWANCE 1e-18

struct Search {
    const Probes *probes;
    int64_t *matches; /* [identity] */
    double *nearest;  /* [probe] */
    Table block;
    Matrix vectors; /* of the block, each followed by its norm */
    Matrix bounds;  /* a tile for each thread */
    /* Repeats of a row cannot be nearer than it was, but would each need measuring. */
    uint64_t recent[RECENT_ROWS];
};

/* Twice the worst relative error of a dot product of this length, and of its inputs. */
static double lowered_norm(const float *vector, int dimensions)
{
    float norm = 0;
#pragma omp simd reduction(+ : norm)
    for (int i = 0; i < dimensions; i++)
        norm += vector[i] * vector[i];
    return norm * (1 - 2.0 * (dimensions + 8) * FLT_EPSILON);
}

Probes *choose_probes(const Space *space, const Table *table, int limit)
{
    int dimensions = space_dimensions(space);
    Probes *probes = ALLOCATE(Probes, 1);
    probes->space = space;
    probes->table = shuffled_rows(table, limit);
    probes->vectors = matrix_new(probes->table.rows, dimensions + 1);
    probes->norms = ALLOCATE(double, probes->table.rows);
    probes->identities = ALLOCATE(int, probes->table.rows);
    for (int probe = 0; probe < probes->table.rows; probe++) {
        const double *row = table_row(&probes->table, probe);
        float *vector = matrix_row(probes->vectors, probe);
        space_embed(space, row, vector);
        probes->norms[probe] = lowered_norm(vector, dimensions);
        for (int i = 0; i < dimensions; i++)
            vector[i] *= -2;
        vector[dimensions] = 1;
        probes->identities[probe] = tally_add(&probes->distinct, space_hash(space, row));
        check_cancel();
    }
    return probes;
}

Search *search_open(const Probes *probes)
{
    blas_load();
    Search *search = ALLOCATE(Search, 1);
    search->probes = probes;
    search->matches = ALLOCATE(int64_t, probes->distinct.size);
    search->nearest = ALLOCATE(double, probes->table.rows);
    for (int probe = 0; probe < probes->table.rows; probe++)
        search->nearest[probe] = INFINITY;
    search->block.columns = probes->table.columns;
    search->block.cells = ALLOCATE(double, BLOCK_ROWS * probes->table.columns);
    search->vectors = matrix_new(BLOCK_ROWS, probes->vectors.columns);
    search->bounds = matrix_new(parallel_threads() * TILE_PROBES, BLOCK_ROWS);
    return search;
}

/* A row can be the probe's nearest only if its bound is at most this. */
static inline float bound_to_beat(const Search *search, int probe)
{
    double bound = search->nearest[probe] - search->probes->norms[probe] + UNDERFLOW_ALLOWANCE;
    return (float)LESSER(bound + fabs(bound) * FLT_EPSILON, FLT_MAX);
}

static float measure(Search *search, int probe, int row)
{
    const Probes *probes = search->probes;
    double distance = squared_distance(probes->space, table_row(&probes->table, probe),
                                       table_row(&search->block, row), search->nearest[probe]);
    if (distance > 0 && distance < search->nearest[probe])
        search->nearest[probe] = distance;
    return bound_to_beat(search, probe);
}

/* The likeliest row goes first: in a sorted table, each row would otherwise beat the last. */
static void measure_candidates(Search *search, int probe, const float *bounds)
{
    int likeliest = 0;
    for (int row = 1; row < search->block.rows; row++)
        if (bounds[row] < bounds[likeliest])
            likeliest = row;
    float to_beat = measure(search, probe, likeliest);
    for (int row = 0; row < search->block.rows; row++)
        if (bounds[row] <= to_beat && row != likeliest)
            to_beat = measure(search, probe, row);
}

VECTORISED static void search_tile(void *context, int tile, int thread)
{
    Search *search = context;
    const Probes *probes = search->probes;
    int first = tile * TILE_PROBES, count = LESSER(TILE_PROBES, probes->table.rows - first);
    int rows = search->block.rows;
    Matrix bounds =
        matrix_columns(matrix_rows(search->bounds, thread * TILE_PROBES, count), 0, rows);
    multiply(bounds, 1, matrix_rows(probes->vectors, first, count),
             transposed(matrix_rows(search->vectors, 0, rows)), 0);
    for (int i = 0; i < count; i++) {
        const float *of_probe = matrix_row(bounds, i);
        float to_beat = bound_to_beat(search, first + i);
        int candidates = 0;
        for (int row = 0; row < rows; row++)
            candidates += of_probe[row] <= to_beat;
        if (candidates > 0)
            measure_candidates(search, first + i, of_probe);
    }
}

void search_finish(Search *search)
{
    if (search->block.rows > 0)
        parallel_for((search->probes->table.rows + TILE_PROBES - 1) / TILE_PROBES, search_tile,
                     search);
    search->block.rows = 0;
    check_cancel();
}

void search_add(Search *search, const double *row)
{
    const Space *space = search->probes->space;
    uint64_t hash = space_hash(space, row), *recent = &search->recent[hash % RECENT_ROWS];
    int identity = tally_find(&search->probes->distinct, hash);
    if (identity >= 0)
        search->matches[identity]++;
    if (*recent == hash)
        return;
    *recent = hash;

    int place = search->block.rows++, dimensions = space_dimensions(space);
    float *vector = matrix_row(search->vectors, place);
    memcpy(table_row(&search->block, place), row, search->block.columns * sizeof(double));
    space_embed(space, row, vector);
    vector[dimensions] = (float)lowered_norm(vector, dimensions);
    if (search->block.rows == BLOCK_ROWS)
        search_finish(search);
}

int64_t search_matches(const Search *search, int probe)
{
    return search->matches[search->probes->identities[probe]];
}

double search_nearest(const Search *search, int probe)
{
    return search->nearest[probe];
}
