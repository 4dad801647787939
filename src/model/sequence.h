/* The uniform numbers behind a row: stratified across rows, for any number of rows. */
#pragma once

#include "base/random.h"

static inline uint64_t reverse_bits(uint64_t bits)
{
    bits = __builtin_bswap64(bits);
    bits = (bits >> 4 & 0x0f0f0f0f0f0f0f0f) | (bits & 0x0f0f0f0f0f0f0f0f) << 4;
    bits = (bits >> 2 & 0x3333333333333333) | (bits & 0x3333333333333333) << 2;
    return (bits >> 1 & 0x5555555555555555) | (bits & 0x5555555555555555) << 1;
}

/* A keyed bijection in which each bit is flipped by a hash of the bits below it. */
static inline uint64_t scramble_upward(uint64_t bits, uint64_t key)
{
    bits += key;
    bits ^= bits * UINT64_C(0xbf58476d1ce4e5b6);
    bits *= key >> 20 | 1;
    bits ^= bits * UINT64_C(0x94d049bb133111ea);
    return bits ^ bits * UINT64_C(0x9e3779b97f4a7c14);
}
