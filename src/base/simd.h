/* Run-time CPU dispatch for elementwise loops, and maths that the compiler can vectorise. */
#pragma once

#include <stdint.h>
#include <string.h>

/* On a function's definition: the loader then picks the widest version that the CPU runs. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

/* Relative error under 1e-5. Saturates instead of giving a subnormal or an infinity. */
static inline float fast_exp(float x)
{
    float power = (x < -80 ? -80 : x > 80 ? 80 : x) * 1.44269504F;
    int32_t biased = (int32_t)(power + 127.5F);
    float r = (power - (float)(biased - 127)) * 0.693147181F;
    float series = 1 + r * (1 + r * (0.5F + r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F)))));
    int32_t bits = biased << 23;
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return series * scale;
}

/* For positive, normal x. Absolute error under 1e-5. */
static inline float fast_log(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t exponent = (bits - 0x3f3504f3) >> 23; /* leaves a mantissa within sqrt(2) of 1 */
    bits -= exponent * (1 << 23);
    float mantissa;
    memcpy(&mantissa, &bits, sizeof mantissa);
    float s = (mantissa - 1) / (mantissa + 1);
    float square = s * s;
    return (float)exponent * 0.693147181F +
           2 * s * (1 + square * (1 / 3.F + square * (1 / 5.F + square * (1 / 7.F))));
}
