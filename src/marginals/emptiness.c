/*
 * Empirical Bayes. A cell's count is a multiple of what independent features would give it. The
 * multiples of one marginal come from a common distribution on a grid, which EM estimates.
 */
#include "marginals/emptiness.h"

#include <math.h>

#include "base/common.h"
#include "base/simd.h"

#define GRID_SIZE 12
#define EM_ROUNDS 40
/* How far a multiple strays from its place on the grid, relative to its size. */
#define SPREAD 0.35F
/* The estimate is unsure of cells that are surely empty, since nearly empty ones look the same. */
#define BOLDNESS 4.0F
/* In the log odds of being empty, from a neighbour that surely is. */
#define NEIGHBOUR_SWAY 3.0F

static const float MULTIPLES[GRID_SIZE] = {0, 0.1F, 0.25F, 0.5F, 0.8F, 1, 1.25F, 2, 4, 8, 20, 60};
/* Imagined cells, so that a marginal that shows nothing has no empty ones. */
static const float PRIOR_CELLS[GRID_SIZE] = {0.1F, 0.1F, 0.2F, 0.5F, 0.5F,  1,
                                             0.5F, 0.5F, 0.2F, 0.1F, 0.05F, 0.02F};

/* The cell's own part is taken out of the weights, or a lone thin cell would vouch for itself. */
static float judge_by_others(const float *weights, const float *likelihoods)
{
    float total = 0, odds[GRID_SIZE], others_total = 0;
    for (int k = 0; k < GRID_SIZE; k++)
        total += weights[k] * likelihoods[k];
    for (int k = 0; k < GRID_SIZE; k++) {
        float others = fmaxf(weights[k] - weights[k] * likelihoods[k] / total, PRIOR_CELLS[k]);
        others_total += odds[k] = others * likelihoods[k];
    }
    return odds[0] / others_total;
}

void estimate_emptiness(const float *counts, double variance, const float *independent, int cells,
                        float *emptiness)
{
    float(*likelihoods)[GRID_SIZE] = allocate(cells, sizeof *likelihoods);
    for (int cell = 0; cell < cells; cell++) {
        for (int k = 0; k < GRID_SIZE; k++) {
            float mean = MULTIPLES[k] * independent[cell], error = counts[cell] - mean;
            float spread = (float)variance + SPREAD * mean * SPREAD * mean;
            /* A count beyond the grid is far from every multiple, and furthest from 0. */
            float surprise = fminf(error * error / spread / 2, k > 0 ? 20 : 40);
            likelihoods[cell][k] = fast_exp(-surprise) / sqrtf(spread);
        }
    }
    float weights[GRID_SIZE];
    for (int k = 0; k < GRID_SIZE; k++)
        weights[k] = 1;
    for (int round = 0; round < EM_ROUNDS; round++) {
        float next[GRID_SIZE];
        memcpy(next, PRIOR_CELLS, sizeof next);
        for (int cell = 0; cell < cells; cell++) {
            float total = 0;
            for (int k = 0; k < GRID_SIZE; k++)
                total += weights[k] * likelihoods[cell][k];
            for (int k = 0; k < GRID_SIZE; k++)
                next[k] += weights[k] * likelihoods[cell][k] / total;
        }
        memcpy(weights, next, sizeof weights);
    }
    for (int cell = 0; cell < cells; cell++)
        emptiness[cell] = judge_by_others(weights, likelihoods[cell]);
    deallocate(likelihoods);
}

void consult_neighbours(float *emptiness, int cells, int stride, int size, int ordered)
{
    float *own = duplicate(emptiness, cells, sizeof *own);
    for (int cell = 0; cell < cells; cell++) {
        int bin = cell / stride % size;
        float sway = (bin > 0 && bin < ordered ? 2 * own[cell - stride] - 1 : 0) +
                     (bin + 1 < ordered ? 2 * own[cell + stride] - 1 : 0);
        emptiness[cell] = scale_odds(own[cell], expf(NEIGHBOUR_SWAY * sway));
    }
    deallocate(own);
}

float emptiness_penalty(float emptiness)
{
    return -BOLDNESS * logf(CLAMP(2 * (1 - emptiness), 1e-3F, 1));
}
