#include "privacy/moments.h"

#include <math.h>

#include "base/blas.h"
#include "base/common.h"
#include "privacy/release.h"
#include "privacy/rows.h"

/* MAX_SCORE^2 * BLOCK_ROWS < 2^24, so the float sums of a block are exact whole numbers. */
#define BLOCK_ROWS 256

/* Rounds toward zero after shrinking, which can only lower the norm further. */
static void embed_row(const Embedding *embedding, uint8_t *const *modes, size_t row, float *vector)
{
    Layout blocks = embedding->blocks;
    double earlier_squares = 0;
    double product_squares = 0;
    for (int feature = 0; feature < blocks.feature_count; feature++) {
        int width = layout_modes(blocks, feature);
        const float *scores = embedding->scores[feature] + modes[feature][row] * width;
        double squares = 0;
        for (int i = 0; i < width; i++) {
            vector[blocks.starts[feature] + i] = scores[i];
            squares += scores[i] * scores[i];
        }
        product_squares += earlier_squares * squares;
        earlier_squares += squares;
    }
    if (product_squares <= embedding->clip * embedding->clip)
        return;
    double shrink = sqrt(embedding->clip / sqrt(product_squares)) * (1 - 1e-9);
    for (int i = 0; i < layout_width(blocks); i++)
        vector[i] = (float)(int)(vector[i] * shrink);
}

double *sum_moments(const Embedding *embedding, uint8_t *const *modes, size_t row_count)
{
    Layout blocks = embedding->blocks;
    int width = layout_width(blocks);
    double *sums = allocate(width, width * sizeof(double));
    Matrix vectors = matrix_new(BLOCK_ROWS, width);
    Matrix products = matrix_new(width, width);
    for (size_t first = 0; first < row_count; first += BLOCK_ROWS) {
        check_cancel();
        vectors.rows = (int)LESSER(row_count - first, BLOCK_ROWS);
        for (int row = 0; row < vectors.rows; row++)
            embed_row(embedding, modes, first + row, matrix_row(vectors, row));
        multiply(products, 1, transposed(vectors), vectors, 0);
        for (int feature = 0; feature < blocks.feature_count; feature++)
            for (int i = blocks.starts[feature]; i < blocks.starts[feature + 1]; i++)
                for (int j = blocks.starts[feature + 1]; j < width; j++)
                    sums[i * width + j] += matrix_row(products, i)[j];
    }
    deallocate(vectors.values);
    deallocate(products.values);
    return sums;
}

double *measure_moments(Curator *curator, const Embedding *embedding, double cost)
{
    const CodedRows *rows = curator_coded_rows(curator);
    size_t width = layout_width(embedding->blocks);
    double *sums = sum_moments(embedding, rows->modes, rows->row_count);
    release_gaussian(curator, "second moments", sums, width * width,
                     embedding->clip * curator_max_rows_per_unit(curator), cost);
    return sums;
}
