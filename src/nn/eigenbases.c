#include "nn/eigenbases.h"

#include <math.h>

#include "base/common.h"
#include "base/parallel.h"
#include "nn/vectors.h"

/* A matrix is cut into blocks: finding axes takes the cube of the width, and threads share them. */
#define BLOCK_SIZE 128
#define COVARIANCE_DECAY 0.9F
#define STEPS_PER_LESSON 2
#define STEPS_PER_UPDATE 20
/* Added to each eigenvalue's share, so that no axis vanishes. */
#define RIDGE 1e-5F

typedef struct Eigenbasis {
    Matrix gradient, momentum;
    Matrix covariance, axes; /* one axis to a row */
    Matrix scratch;
} Eigenbasis;

static Matrix block_at(Matrix matrix, int row, int column)
{
    return matrix_columns(matrix_rows(matrix, row, LESSER(matrix.rows - row, BLOCK_SIZE)), column,
                          LESSER(matrix.columns - column, BLOCK_SIZE));
}

static Eigenbasis eigenbasis_new(Matrix gradient, Matrix momentum)
{
    int size = gradient.columns;
    Eigenbasis basis = {gradient, momentum, matrix_new(size, size), matrix_new(size, size),
                        matrix_new(BLOCK_SIZE, size)};
    for (int i = 0; i < size; i++)
        matrix_row(basis.axes, i)[i] = 1;
    return basis;
}

void eigenbases_add(Eigenbases *bases, Matrix gradient, Matrix momentum)
{
    for (int row = 0; row < gradient.rows; row += BLOCK_SIZE) {
        for (int column = 0; column < gradient.columns; column += BLOCK_SIZE) {
            REALLOCATE(bases->blocks, bases->block_count + 1);
            bases->blocks[bases->block_count++] =
                eigenbasis_new(block_at(gradient, row, column), block_at(momentum, row, column));
        }
    }
}

/* matrix = scale * matrix factor + keep * matrix */
static void multiply_in_place(const Eigenbasis *basis, Matrix matrix, float scale, Matrix factor,
                              float keep)
{
    Matrix copy = matrix_rows(basis->scratch, 0, matrix.rows);
    for (int row = 0; row < matrix.rows; row++)
        memcpy(matrix_row(copy, row), matrix_row(matrix, row), matrix.columns * sizeof(float));
    multiply(matrix, scale, copy, factor, keep);
}

/* One step of power iteration. Gram-Schmidt runs twice, as once is not exact enough in floats. */
static void update_axes(const Eigenbasis *basis)
{
    int size = basis->axes.rows;
    float trace = 1e-30F;
    for (int i = 0; i < size; i++)
        trace += matrix_row(basis->covariance, i)[i];
    multiply_in_place(basis, basis->axes, 1 / trace, basis->covariance, RIDGE);
    for (int i = 0; i < size; i++) {
        float *axis = matrix_row(basis->axes, i);
        for (int pass = 0; pass < 2; pass++)
            for (const float *earlier = basis->axes.values; earlier < axis; earlier += size)
                add_scaled(axis, -dot(axis, earlier, size), earlier, size);
        scale_vector(axis, 1 / sqrtf(dot(axis, axis, size) + 1e-36F), size);
    }
}

static void enter_block(void *context, int index, int thread)
{
    const Eigenbases *bases = context;
    const Eigenbasis *basis = &bases->blocks[index];
    if (bases->steps % STEPS_PER_LESSON == 0)
        multiply(basis->covariance, 1, transposed(basis->gradient), basis->gradient,
                 COVARIANCE_DECAY);
    if (bases->steps % STEPS_PER_UPDATE == 0) {
        multiply_in_place(basis, basis->momentum, 1, basis->axes, 0);
        update_axes(basis);
        multiply_in_place(basis, basis->momentum, 1, transposed(basis->axes), 0);
    }
    multiply_in_place(basis, basis->gradient, 1, transposed(basis->axes), 0);
}

void eigenbases_enter(Eigenbases *bases)
{
    parallel_for(bases->block_count, enter_block, bases);
    bases->steps++;
}

static void leave_block(void *context, int index, int thread)
{
    const Eigenbasis *basis = &((Eigenbases *)context)->blocks[index];
    multiply_in_place(basis, basis->gradient, 1, basis->axes, 0);
}

void eigenbases_leave(Eigenbases *bases)
{
    parallel_for(bases->block_count, leave_block, bases);
}
