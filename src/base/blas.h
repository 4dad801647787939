/* Matrix products, through OpenBLAS. */
#pragma once

#include <stdbool.h>

/* A row-major view; `stride` floats lie between the starts of two stored rows. */
typedef struct Matrix {
    float *values;
    int rows, columns, stride;
    bool transposed;
} Matrix;

Matrix matrix_new(int rows, int columns);

static inline float *matrix_row(Matrix matrix, int row)
{
    return matrix.values + (long)row * matrix.stride;
}

static inline Matrix matrix_rows(Matrix matrix, int first, int count)
{
    return (Matrix){matrix_row(matrix, first), count, matrix.columns, matrix.stride};
}

static inline Matrix matrix_columns(Matrix matrix, int first, int count)
{
    return (Matrix){matrix.values + first, matrix.rows, count, matrix.stride};
}

/* Only for passing straight to `multiply`. */
static inline Matrix transposed(Matrix matrix)
{
    return (Matrix){matrix.values, matrix.columns, matrix.rows, matrix.stride, !matrix.transposed};
}

/*
 * Loads the library and reserves its memory, or fails. Sessions that only sample never pay for it.
 * Call it again after parallel_set_threads, or the new threads' products will take turns.
 */
void blas_load(void);

/* product = scale * a b + keep * product, on this thread. Needs an earlier blas_load. */
void multiply(Matrix product, float scale, Matrix a, Matrix b, float keep);
