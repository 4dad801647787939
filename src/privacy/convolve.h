/* Sums of independent copies of a discrete distribution, by the fast Fourier transform. */
#pragma once

#include <stddef.h>

/*
 * Replaces `size` masses (a power of two of them, adding up to 1) by those of the sum of `copies`
 * draws, modulo `size`. Returns a bound on the rounding errors of all masses together.
 */
double convolve_copies(double *masses, size_t size, double copies);
