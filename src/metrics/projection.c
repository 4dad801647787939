#include "metrics/projection.h"

#include "base/common.h"
#include "metrics/examples.h"
#include "nn/vectors.h"

#define ITERATIONS 60

/* Power iteration, kept at right angles to the earlier axes. Zero if no variance is left. */
static void find_axis(Matrix rows, Matrix axes, int index)
{
    float *axis = matrix_row(axes, index), *next = ALLOCATE(float, rows.columns);
    Random random = {index};
    for (int feature = 0; feature < rows.columns; feature++)
        axis[feature] = (float)random_normal(&random);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        memset(next, 0, rows.columns * sizeof(float));
        for (int row = 0; row < rows.rows; row++)
            add_scaled(next, dot(matrix_row(rows, row), axis, rows.columns) / rows.rows,
                       matrix_row(rows, row), rows.columns);
        for (int earlier = 0; earlier < index; earlier++)
            add_scaled(next, -dot(next, matrix_row(axes, earlier), rows.columns),
                       matrix_row(axes, earlier), rows.columns);
        float length = sqrtf(dot(next, next, rows.columns));
        for (int feature = 0; feature < rows.columns; feature++)
            axis[feature] = length > 1e-4F ? next[feature] / length : 0;
        check_cancel();
    }
}

Projection project_tables(const Table tables[SIDES], int limit)
{
    Encoding encoding = choose_encoding(&tables[REAL], NO_TARGET);
    Matrix real = encode_examples(&encoding, &tables[REAL], limit).features;
    Matrix synthetic = encode_examples(&encoding, &tables[SYNTHETIC], limit).features;
    Matrix rows[SIDES] = {standardised(real, real), standardised(synthetic, real)};
    Matrix axes = matrix_new(2, encoding.width);
    Projection projection = {{matrix_new(real.rows, 2), matrix_new(synthetic.rows, 2)}};
    double total = dot(rows[REAL].values, rows[REAL].values, real.rows * real.columns);
    for (int index = 0; index < 2; index++) {
        find_axis(rows[REAL], axes, index);
        for (Side side = REAL; side < SIDES; side++) {
            for (int row = 0; row < rows[side].rows; row++) {
                float position =
                    dot(matrix_row(rows[side], row), matrix_row(axes, index), encoding.width);
                matrix_row(projection.points[side], row)[index] = position;
                if (side == REAL && total > 0)
                    projection.explained[index] += position * position / total;
            }
        }
    }
    return projection;
}
