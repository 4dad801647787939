#include "privacy/convolve.h"

#include <complex.h>
#include <float.h>
#include <math.h>

#include "base/host.h"

/* Coefficients whose power is below exp(this) are dropped, and counted as error. */
#define LOG_NEGLIGIBLE (-60)

/* Leaves the coefficients in bit-reversed order. */
static void transform(double complex *values, size_t size, const double complex *roots)
{
    for (size_t half = size / 2, stride = 1; half > 0; half /= 2, stride *= 2) {
        check_cancel();
        for (double complex *low = values; low < values + size; low += 2 * half)
            for (size_t i = 0; i < half; i++) {
                double complex difference = low[i] - low[i + half];
                low[i] += low[i + half];
                low[i + half] = difference * roots[i * stride];
            }
    }
}

/* Undoes `transform`, but for a factor of `size`. */
static void transform_back(double complex *values, size_t size, const double complex *roots)
{
    for (size_t half = 1, stride = size / 2; half < size; half *= 2, stride /= 2) {
        check_cancel();
        for (double complex *low = values; low < values + size; low += 2 * half)
            for (size_t i = 0; i < half; i++) {
                double complex turned = low[i + half] * conj(roots[i * stride]);
                low[i + half] = low[i] - turned;
                low[i] += turned;
            }
    }
}

double convolve_copies(double *masses, size_t size, double copies)
{
    double complex *values = ALLOCATE(double complex, size);
    double complex *roots = ALLOCATE(double complex, size / 2);
    for (size_t i = 0; i < size / 2; i++)
        roots[i] = cexp(-2 * M_PI * I * ((double)i / (double)size));
    for (size_t i = 0; i < size; i++)
        values[i] = masses[i];
    transform(values, size, roots);

    /*
     * A coefficient is off by at most `slip`: a few roundings for each pass and for the power. The
     * power multiplies that by its derivative. By Parseval and Cauchy-Schwarz, the L2 norm of the
     * coefficients' errors bounds the L1 norm of the masses' errors.
     */
    double slip = 4 * DBL_EPSILON * (log2((double)size) + 2);
    double least_square = exp(2 * LOG_NEGLIGIBLE / copies), squared_slopes = 0;
    for (size_t i = 0; i < size; i++) {
        double square = creal(values[i] * conj(values[i]));
        if (square < least_square) {
            values[i] = 0;
            continue;
        }
        squared_slopes += pow(sqrt(square) + slip, 2 * (copies - 1));
        values[i] = cexp(copies * (log(square) / 2 + I * carg(values[i])));
    }
    double dropped = pow(sqrt(least_square) + slip, copies) * sqrt((double)size);

    transform_back(values, size, roots);
    for (size_t i = 0; i < size; i++)
        masses[i] = creal(values[i]) / (double)size;
    deallocate(values);
    deallocate(roots);
    return (copies + 1) * slip * sqrt(squared_slopes) + dropped;
}
