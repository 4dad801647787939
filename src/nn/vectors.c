#include "nn/vectors.h"

#include "base/simd.h"

VECTORISED void add_scaled(float *restrict sum, float scale, const float *restrict addend,
                           int length)
{
    for (int i = 0; i < length; i++)
        sum[i] += scale * addend[i];
}

VECTORISED void add_product(float *restrict sum, const float *restrict a, const float *restrict b,
                            int length)
{
    for (int i = 0; i < length; i++)
        sum[i] += a[i] * b[i];
}

VECTORISED void set_product(float *restrict product, const float *restrict a,
                            const float *restrict b, int length)
{
    for (int i = 0; i < length; i++)
        product[i] = a[i] * b[i];
}

VECTORISED void scale_vector(float *values, float scale, int length)
{
    for (int i = 0; i < length; i++)
        values[i] *= scale;
}

VECTORISED float dot(const float *a, const float *b, int length)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < length; i++)
        sum += a[i] * b[i];
    return sum;
}

void matrix_clear(Matrix matrix)
{
    for (int row = 0; row < matrix.rows; row++)
        memset(matrix_row(matrix, row), 0, matrix.columns * sizeof(float));
}
