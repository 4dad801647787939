/*
 * Rows are gathered in a block, and the block is cut into clusters of rows that lie together. A
 * probe skips a cluster whose bounding box is further than its best. For the other probes, one
 * matrix product bounds the distance to each row from below, with room for all rounding. Only a row
 * that could beat the best is measured, in double precision, so floats never decide a result.
 */
#include "metrics/neighbours.h"

#include <float.h>

#include "base/common.h"
#include "base/parallel.h"
#include "base/simd.h"
#include "metrics/clusters.h"
#include "nn/vectors.h"

#define CLUSTER_ROWS 256
#define MAX_BLOCK_CELLS 1000000
/* With fewer probes, cutting a block costs more than it saves. */
#define PROBES_FOR_CLUSTERING 400
#define TASK_PROBES 1024
#define TILE_PROBES 128
#define RECENT_ROWS 32768
/* Covers the coordinates that were too small for a float. */
#define UNDERFLOW_ALLOWANCE 1e-18

/* One thread's probes for the next product. */
typedef struct Tile {
    int probes[TILE_PROBES];
    Matrix vectors, bounds;
    int64_t measured;
} Tile;

struct Search {
    Probes *probes;
    int64_t *matches; /* [identity] */
    double *nearest;  /* [probe] */
    Table block;
    Matrix vectors; /* of the block, each followed by its norm; has room for a full one */
    Cluster cluster;
    Tile tiles[MAX_THREADS];
    int halvings;
    /* Repeats of a row cannot be nearer than it was, but would each need measuring. */
    uint64_t recent[RECENT_ROWS];
};

/* Twice the worst relative error of a dot product of this length, and of its inputs. */
static inline double rounding_allowance(int dimensions)
{
    return 2.0 * (dimensions + 8) * FLT_EPSILON;
}

static double lowered_norm(const float *vector, int dimensions)
{
    return dot(vector, vector, dimensions) * (1 - rounding_allowance(dimensions));
}

Probes *choose_probes(const Space *space, const Table *table, int limit)
{
    int dimensions = space_dimensions(space);
    Probes *probes = ALLOCATE(Probes, 1);
    probes->space = space;
    probes->patience = INFINITY;
    probes->table = shuffled_rows(table, limit);
    probes->vectors = matrix_new(probes->table.rows, dimensions + 1);
    probes->positions = matrix_new(dimensions, probes->table.rows);
    probes->norms = ALLOCATE(double, probes->table.rows);
    probes->identities = ALLOCATE(int, probes->table.rows);
    for (int probe = 0; probe < probes->table.rows; probe++) {
        const double *row = table_row(&probes->table, probe);
        float *vector = matrix_row(probes->vectors, probe);
        space_embed(space, row, vector);
        probes->norms[probe] = lowered_norm(vector, dimensions);
        for (int i = 0; i < dimensions; i++) {
            matrix_row(probes->positions, i)[probe] = vector[i];
            vector[i] *= -2;
        }
        vector[dimensions] = 1;
        probes->identities[probe] = key_table_add(&probes->distinct, space_hash(space, row));
        check_cancel();
    }
    return probes;
}

Search *search_open(Probes *probes)
{
    blas_load();
    Search *search = ALLOCATE(Search, 1);
    search->probes = probes;
    search->matches = ALLOCATE(int64_t, probes->distinct.size);
    search->nearest = ALLOCATE(double, probes->table.rows);
    for (int probe = 0; probe < probes->table.rows; probe++)
        search->nearest[probe] = INFINITY;
    int columns = probes->table.columns, width = probes->vectors.columns;
    int block_rows =
        probes->table.rows < PROBES_FOR_CLUSTERING ? 0 : MAX_BLOCK_CELLS / (columns + width / 2);
    block_rows = CLAMP(block_rows, CLUSTER_ROWS, GREATER(probes->table.total_rows, CLUSTER_ROWS));
    search->block = (Table){.columns = columns, .cells = ALLOCATE(double, block_rows *columns)};
    search->vectors = matrix_new(block_rows, width);
    search->cluster = cluster_new(CLUSTER_ROWS, width);
    for (int thread = 0; thread < parallel_threads(); thread++) {
        search->tiles[thread].vectors = matrix_new(TILE_PROBES, width);
        search->tiles[thread].bounds = matrix_new(TILE_PROBES, CLUSTER_ROWS);
    }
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
                                       table_row(&search->block, search->cluster.rows[row]));
    if (distance > 0 && distance < search->nearest[probe])
        search->nearest[probe] = distance;
    return bound_to_beat(search, probe);
}

/* The likeliest row goes first: in a sorted table, each row would otherwise beat the last. */
static void measure_candidates(Search *search, int probe, const float *bounds)
{
    int likeliest = 0;
    for (int row = 1; row < search->cluster.vectors.rows; row++)
        if (bounds[row] < bounds[likeliest])
            likeliest = row;
    float to_beat = measure(search, probe, likeliest);
    for (int row = 0; row < search->cluster.vectors.rows; row++)
        if (bounds[row] <= to_beat && row != likeliest)
            to_beat = measure(search, probe, row);
}

VECTORISED static void search_tile(Search *search, Tile *tile, int count)
{
    int rows = search->cluster.vectors.rows;
    Matrix bounds = matrix_columns(matrix_rows(tile->bounds, 0, count), 0, rows);
    multiply(bounds, 1, matrix_rows(tile->vectors, 0, count), transposed(search->cluster.vectors),
             0);
    for (int i = 0; i < count; i++) {
        const float *of_probe = matrix_row(bounds, i);
        float to_beat = bound_to_beat(search, tile->probes[i]);
        int candidates = 0;
        for (int row = 0; row < rows; row++)
            candidates += of_probe[row] <= to_beat;
        tile->measured += candidates;
        if (candidates > 0)
            measure_candidates(search, tile->probes[i], of_probe);
    }
}

/* Squared, from each of `count` probes. Rounding is allowed for on each axis apart, so that a fine
 * column still prunes beside a coarse one. */
VECTORISED static void distances_to_box(const Search *search, int first, int count,
                                        float *distances)
{
    Matrix positions = search->probes->positions;
    memset(distances, 0, count * sizeof(float));
    for (int i = 0; search->cluster.has_box && i < positions.rows; i++) {
        const float *along = matrix_row(positions, i) + first;
        float lowest = search->cluster.lowest[i], highest = search->cluster.highest[i];
#pragma omp simd
        for (int probe = 0; probe < count; probe++) {
            float outside = GREATER(lowest - along[probe], along[probe] - highest);
            float rounding = 2 * (FLT_EPSILON * fabsf(along[probe]) + (float)SMALLEST_COORDINATE);
            float gap = GREATER(outside - rounding, 0);
            distances[probe] += gap * gap;
        }
    }
}

static void search_cluster(void *context, int task, int thread)
{
    Search *search = context;
    const Probes *probes = search->probes;
    Tile *tile = &search->tiles[thread];
    int first = task * TASK_PROBES, end = LESSER(first + TASK_PROBES, probes->table.rows),
        count = 0;
    float distances[TASK_PROBES];
    distances_to_box(search, first, end - first, distances);
    double least = space_least_distance(probes->space);
    double lowering = 1 - rounding_allowance(probes->positions.rows);
    for (int probe = first; probe < end; probe++) {
        double nearest = search->nearest[probe];
        if (nearest <= least || distances[probe - first] * lowering > nearest)
            continue;
        memcpy(matrix_row(tile->vectors, count), matrix_row(probes->vectors, probe),
               probes->vectors.columns * sizeof(float));
        tile->probes[count++] = probe;
        if (count == TILE_PROBES) {
            search_tile(search, tile, count);
            count = 0;
        }
    }
    search_tile(search, tile, count);
}

/* Among many categories the bounds rule out few rows, and the work would grow with the square. */
static void drop_costly_probes(Search *search)
{
    Probes *probes = search->probes;
    int64_t measured = 0;
    for (int thread = 0; thread < parallel_threads(); thread++)
        measured += search->tiles[thread].measured;
    if ((double)measured > probes->patience * (search->halvings + 1)) {
        search->halvings++;
        probes->table.rows =
            LESSER(probes->table.rows, GREATER(probes->table.rows / 2, probes->fewest));
    }
}

static void visit_cluster(void *context)
{
    Search *search = context;
    parallel_for((search->probes->table.rows + TASK_PROBES - 1) / TASK_PROBES, search_cluster,
                 search);
    drop_costly_probes(search);
    check_cancel();
}

void search_finish(Search *search)
{
    for_each_cluster(matrix_rows(search->vectors, 0, search->block.rows), &search->cluster,
                     visit_cluster, search);
    search->block.rows = 0;
}

void search_add(Search *search, const double *row)
{
    const Space *space = search->probes->space;
    uint64_t hash = space_hash(space, row), *recent = &search->recent[hash % RECENT_ROWS];
    int identity = key_table_find(&search->probes->distinct, hash);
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
    if (search->block.rows == search->vectors.rows)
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
