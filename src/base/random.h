/* Fast seeded randomness (SplitMix64) for public choices. Never for noise: see privacy/. */
#pragma once

#include <math.h>
#include <stdint.h>

#define GOLDEN_RATIO_BITS UINT64_C(0x9e3779b97f4a7c15)

typedef struct Random {
    uint64_t state;
} Random;

/* A bijection under which every output bit depends on every input bit. */
static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Maps uniform bits onto [0, bound), keeping their order. */
static inline uint64_t scale_bits(uint64_t bits, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)bits * bound) >> 64);
}

/* Maps uniform bits onto (0, 1), keeping their order. */
static inline double bits_to_unit(uint64_t bits)
{
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

static inline uint64_t random_bits(Random *random)
{
    return scramble(random->state += GOLDEN_RATIO_BITS);
}

static inline uint64_t random_below(Random *random, uint64_t bound)
{
    return scale_bits(random_bits(random), bound);
}

static inline double random_unit(Random *random)
{
    return bits_to_unit(random_bits(random));
}

static inline double random_normal(Random *random)
{
    double radius = sqrt(-2 * log(random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}
