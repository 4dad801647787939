/*
 * Tells the cells that cannot hold a row, such as coffees at the price of equipment, from those
 * that are only thin. Noise hides the difference in one cell, but not over a whole marginal.
 */
#pragma once

/* Sets the probability that each cell is empty, given all the noisy counts. */
void estimate_emptiness(const float *counts, double variance, const float *independent, int cells,
                        float *emptiness);

static inline float scale_odds(float probability, float factor)
{
    return probability * factor / (probability * factor + 1 - probability);
}

/*
 * Empty cells lie together. Along one axis of the marginal, whose first `ordered` of `size` bins
 * have an order, lets each cell's neighbours sway it.
 */
void consult_neighbours(float *emptiness, int cells, int stride, int size, int ordered);

/* By how many nats to lower the mass that a fit expects in a cell: 0 unless it is likely empty. */
float emptiness_penalty(float emptiness);
