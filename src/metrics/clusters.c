#include "metrics/clusters.h"

#include "base/common.h"
#include "base/random.h"

#define SURVEYED_ROWS 48

typedef struct Span {
    int *rows;
    int count;
} Span;

Cluster cluster_new(int capacity, int width)
{
    return (Cluster){capacity, matrix_new(capacity, width), .lowest = ALLOCATE(float, width),
                     .highest = ALLOCATE(float, width)};
}

/* Cuts at the mean of the column that varies most, and returns how many rows went to the front. */
static int cut_in_two(Matrix vectors, Span span)
{
    int widest = 0, front = 0;
    double most_spread = -1, middle = 0;
    for (int column = 0; column < vectors.columns - 1; column++) {
        double sum = 0, squares = 0;
        for (int64_t i = 0; i < SURVEYED_ROWS; i++) {
            double value = matrix_row(vectors, span.rows[i * span.count / SURVEYED_ROWS])[column];
            sum += value;
            squares += value * value;
        }
        double spread = squares - sum * sum / SURVEYED_ROWS;
        if (spread > most_spread) {
            most_spread = spread;
            middle = sum / SURVEYED_ROWS;
            widest = column;
        }
    }
    for (int i = 0; i < span.count; i++) {
        int row = span.rows[i];
        span.rows[i] = span.rows[front];
        span.rows[front] = row;
        front += matrix_row(vectors, row)[widest] < middle;
    }
    return front > 0 && front < span.count ? front : span.count / 2;
}

static void fill_cluster(Cluster *cluster, Matrix vectors, Span span)
{
    size_t bytes = vectors.columns * sizeof(float);
    cluster->rows = span.rows;
    cluster->vectors.rows = span.count;
    cluster->has_box = span.count < vectors.rows;
    memcpy(cluster->lowest, matrix_row(vectors, span.rows[0]), bytes);
    memcpy(cluster->highest, cluster->lowest, bytes);
    for (int i = 0; i < span.count; i++) {
        const float *vector =
            memcpy(matrix_row(cluster->vectors, i), matrix_row(vectors, span.rows[i]), bytes);
        for (int column = 0; cluster->has_box && column < vectors.columns; column++) {
            cluster->lowest[column] = LESSER(cluster->lowest[column], vector[column]);
            cluster->highest[column] = GREATER(cluster->highest[column], vector[column]);
        }
    }
}

void for_each_cluster(Matrix vectors, Cluster *cluster, void (*visit)(void *), void *context)
{
    int *rows = ALLOCATE(int, vectors.rows), pending = 0;
    Span *spans = ALLOCATE(Span, vectors.rows);
    for (int row = 0; row < vectors.rows; row++)
        rows[row] = row;
    if (vectors.rows > 0)
        spans[pending++] = (Span){rows, vectors.rows};
    for (Random random = {0}; pending > 0;) {
        Span *span = &spans[random_below(&random, pending)];
        if (span->count > cluster->capacity) {
            int front = cut_in_two(vectors, *span);
            spans[pending++] = (Span){span->rows + front, span->count - front};
            span->count = front;
        } else {
            fill_cluster(cluster, vectors, *span);
            visit(context);
            *span = spans[--pending];
        }
    }
    deallocate(rows);
    deallocate(spans);
}
