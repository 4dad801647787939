#include "metrics/kolmogorov.h"

#include <stdlib.h>

#include "base/common.h"

#define MAX_LATTICE_POINTS 1e8
/* In units of n d squared. Past the first, both curves' gaps are almost never large together. */
#define ONE_SIDED_FROM 2.2
#define NEGLIGIBLE_FROM 25

double ks_statistic(Numbers first, Numbers second)
{
    int64_t i = 0, j = 0, widest = 0;
    while (i < first.count && j < second.count) {
        double value = LESSER(first.values[i], second.values[j]);
        while (i < first.count && first.values[i] == value)
            i++;
        while (j < second.count && second.values[j] == value)
            j++;
        widest = GREATER(widest, llabs(i * second.count - j * first.count));
    }
    return (double)widest / ((double)first.count * second.count);
}

/*
 * The share of lattice paths from (0, 0) to (m, n) that reach |i n - j m| >= gap (Hodges, 1958).
 * It recurs on that share itself, not on path counts, which would overflow (Viehmann, 2021).
 */
static double exact_p_value(int64_t gap, int64_t m, int64_t n)
{
    double *escaped = ALLOCATE(double, n + 1);
    for (int64_t j = 0; j <= n; j++)
        escaped[j] = j * m >= gap;
    for (int64_t i = 1; i <= m; i++) {
        int64_t first = i * n < gap ? 0 : (i * n - gap) / m + 1;
        int64_t last = LESSER((i * n + gap - 1) / m, n);
        if (first > last) {
            escaped[n] = 1;
            break;
        }
        double left = 1;
        for (int64_t j = first; j <= last; j++) {
            double step = 1 / (double)(i + j);
            escaped[j] = left = escaped[j] * (i * step) + left * (j * step);
        }
        check_cancel();
    }
    double p_value = escaped[n];
    deallocate(escaped);
    return p_value;
}

/* The one-sided, one-sample tail (Birnbaum and Tingey, 1951). */
static double one_sided_tail(double d, double n)
{
    double sum = 0, log_choose = 0;
    for (int j = 0; d + j / n < 1; j++) {
        double above = d + j / n;
        sum += exp(log_choose + (n - j) * log1p(-above) + (j - 1) * log(above));
        log_choose += log((n - j) / (j + 1));
    }
    return d * sum;
}

/* The two-sided, one-sample distribution, to order n^-3/2 (Pelz and Good, 1976). */
static double two_sided_cumulative(double d, double n)
{
    double z = sqrt(n) * d, z2 = z * z, z4 = z2 * z2, z6 = z4 * z2;
    double terms[4] = {0};
    for (int k = 1; k <= 20; k++) {
        double half = pow(M_PI * (k - 0.5), 2), whole = pow(M_PI * k, 2);
        double at_half = exp(-half / (2 * z2)), at_whole = whole * exp(-whole / (2 * z2));
        terms[0] += at_half / z;
        terms[1] += at_half * (half - z2) / (6 * z4);
        terms[2] += at_half * (6 * z6 + 2 * z4 + half * (2 * z4 - 5 * z2 + half * (1 - 2 * z2))) /
                        (72 * z6 * z) -
                    at_whole / (36 * z2 * z);
        double cubic = 135 * z4 - 96 * z6 + half * (212 * z4 - 60 * z2 + half * (5 - 30 * z2));
        terms[3] += at_half * (half * cubic - 30 * z6 - 90 * z4 * z4) / (6480 * z6 * z4) +
                    at_whole * (3 * z2 - whole) / (216 * z6);
    }
    return sqrt(2 * M_PI) *
           (terms[0] + (terms[1] + (terms[2] + terms[3] / sqrt(n)) / sqrt(n)) / sqrt(n));
}

double ks_p_value(double statistic, int first_count, int second_count)
{
    if (statistic == 0)
        return 1;
    double points = (double)first_count * second_count;
    double effective = GREATER(rint(points / ((double)first_count + second_count)), 1);
    double extremity = effective * statistic * statistic, p_value;
    if (points <= MAX_LATTICE_POINTS && extremity < NEGLIGIBLE_FROM)
        p_value = exact_p_value(llround(statistic * points), first_count, second_count);
    else if (extremity >= ONE_SIDED_FROM)
        p_value = 2 * one_sided_tail(statistic, effective);
    else
        p_value = 1 - two_sided_cumulative(statistic, effective);
    return CLAMP(p_value, 0, 1);
}
