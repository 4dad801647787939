/*
 * Sobol's recurrence on irreducible polynomials, started from the Laurent series that
 * Niederreiter's construction uses, so that no table of direction numbers is needed. A polynomial
 * over GF(2) is an integer whose bit i is the coefficient of x^i.
 */
#include "model/sequence.h"

#define BITS 32
#define TOP_BIT (UINT32_C(1) << (BITS - 1))

static const uint8_t IRREDUCIBLE_POLYNOMIALS[SEQUENCE_DIMENSIONS] = {
    2,   3,   7,   11,  13,  19,  25,  31,  37,  41,  47,  55,  59,  61,
    67,  73,  87,  91,  97,  103, 109, 115, 117, 131, 137, 143, 145, 157,
    167, 171, 185, 191, 193, 203, 211, 213, 229, 239, 241, 247, 253};

/* directions[k] is what bit k of the index adds to the value, whose first digit is the top bit. */
static void fill_directions(uint32_t *directions, unsigned polynomial)
{
    int degree = BITS - 1 - __builtin_clz(polynomial);
    /* The series of 1 / polynomial, from which a window slides out one column at a time. */
    unsigned window = 1U << (degree - 1);
    for (int k = 0; k < degree; k++) {
        directions[k] = window << (BITS - degree);
        window = window >> 1 | (unsigned)__builtin_parity(window & polynomial) << (degree - 1);
    }
    for (int k = degree; k < BITS; k++) {
        directions[k] = directions[k - degree] >> degree;
        for (int power = 0; power < degree; power++)
            if (polynomial >> power & 1)
                directions[k] ^= directions[k - degree + power];
    }
}

/* Adds to each digit a random choice of the digits before it, which keeps every stratum whole. */
static void scramble_directions(uint32_t *directions, Random *random)
{
    for (int digit = BITS - 1; digit >= 0; digit--) {
        uint32_t bit = TOP_BIT >> digit;
        uint32_t later_digits = (uint32_t)random_bits(random) & (bit - 1);
        for (int k = 0; k < BITS; k++)
            directions[k] ^= directions[k] & bit ? later_digits : 0;
    }
}

void coordinate_init(Coordinate *coordinate, int dimension, uint64_t key)
{
    Random random = {key};
    uint32_t directions[BITS] = {0};
    fill_directions(directions, IRREDUCIBLE_POLYNOMIALS[dimension]);
    scramble_directions(directions, &random);
    for (int digit = 0; digit < INDEX_DIGITS; digit++) {
        uint32_t *terms = coordinate->terms[digit];
        terms[0] = (uint32_t)random_bits(&random);
        for (unsigned value = 1; value < 16; value++)
            terms[value] =
                terms[value & (value - 1)] ^ directions[4 * digit + __builtin_ctz(value)];
    }
}
