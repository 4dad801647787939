/*
 * The uniform numbers behind the rows: one coordinate per node of a scrambled Sobol sequence, so
 * that any prefix of the rows covers the model more evenly than independent draws would.
 */
#pragma once

#include "base/random.h"

/*
 * The irreducible polynomials up to degree 7. Higher degrees would tie some pairs of coordinates
 * together over thousands of rows, so further nodes reuse these with the rows in another order.
 */
#define SEQUENCE_DIMENSIONS 41

#define INDEX_DIGITS 8 /* hexadecimal */
/* The indexes in an aligned block of this size differ in their two lowest digits only. */
#define SEQUENCE_BLOCK 256

typedef struct Coordinate {
    uint32_t terms[INDEX_DIGITS][16]; /* its value is the XOR of one term per digit of the index */
} Coordinate;

/* `dimension` is below SEQUENCE_DIMENSIONS. The key makes every value uniform. */
void coordinate_init(Coordinate *coordinate, int dimension, uint64_t key);

/* There is at least one index, and all lie in one block. */
static inline void coordinate_values(const Coordinate *coordinate, const uint32_t *indexes,
                                     int count, uint32_t *values)
{
    uint32_t shared = 0;
    for (int digit = 2; digit < INDEX_DIGITS; digit++)
        shared ^= coordinate->terms[digit][indexes[0] >> 4 * digit & 15];
    for (int i = 0; i < count; i++)
        values[i] = shared ^ coordinate->terms[1][indexes[i] >> 4 & 15] ^
                    coordinate->terms[0][indexes[i] & 15];
}

static inline uint64_t reverse_bits(uint64_t bits)
{
    bits = __builtin_bswap64(bits);
    bits = (bits >> 4 & 0x0f0f0f0f0f0f0f0f) | (bits & 0x0f0f0f0f0f0f0f0f) << 4;
    bits = (bits >> 2 & 0x3333333333333333) | (bits & 0x3333333333333333) << 2;
    return (bits >> 1 & 0x5555555555555555) | (bits & 0x5555555555555555) << 1;
}

/*
 * Flips each bit of a row number by a keyed hash of the bits above it. An aligned block of 2^k rows
 * goes to another such block, which is as evenly spread, but in an order that shows no pattern.
 */
static inline uint32_t shuffle_row(uint64_t row, uint64_t key)
{
    uint64_t bits = reverse_bits(row) + key;
    bits ^= bits * UINT64_C(0xbf58476d1ce4e5b6);
    bits *= key >> 20 | 1;
    bits ^= bits * UINT64_C(0x94d049bb133111ea);
    bits ^= bits * UINT64_C(0x9e3779b97f4a7c14);
    return (uint32_t)reverse_bits(bits);
}
