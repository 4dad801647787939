#include "privacy/normal.h"

#include <math.h>

double normal_tail(double z)
{
    return erfc(z * M_SQRT1_2) / 2;
}

double normal_tail_point(double probability)
{
    double low = -40, high = 40;
    while (high - low > 1e-12) {
        double middle = (low + high) / 2;
        *(normal_tail(middle) > probability ? &low : &high) = middle;
    }
    return high;
}

/* Balle and Wang, "Improving the Gaussian mechanism for differential privacy", 2018. */
double gaussian_delta(double mu, double epsilon)
{
    if (mu == 0)
        return epsilon < 0 ? -expm1(epsilon) : 0;
    double near = epsilon / mu - mu / 2, far = near + mu;
    /* Where exp(epsilon) could overflow, a lower bound on Mills' ratio stands in for the tail. */
    double covered = far < 30 ? exp(epsilon) * normal_tail(far)
                              : exp(-near * near / 2) / sqrt(2 * M_PI) / (far + 1 / far);
    return fmax(normal_tail(near) - covered, 0);
}

double gaussian_mu(double epsilon, double delta)
{
    /* At the upper end, delta is within 1e-15 of 1. */
    double low = 0, high = sqrt(2 * epsilon) + 20;
    for (int halving = 0; halving < 100; halving++) {
        double middle = (low + high) / 2;
        *(gaussian_delta(middle, epsilon) < delta ? &low : &high) = middle;
    }
    return low;
}
