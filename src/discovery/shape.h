/* What the shapes of times and of numbers have in common. See text_shapes.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TRAIT_COUNT 4
#define TRAIT_VALUES 16
#define MAX_OUTLINE_BYTES 72

typedef struct Shape {
    char outline[MAX_OUTLINE_BYTES];
    int traits[TRAIT_COUNT];
} Shape;

/* The noisy counts of the rows that have one outline, by the value of each trait. */
typedef struct Evidence {
    const char *outline;
    double rows;
    double notable; /* a smaller count is a stray */
    double counts[TRAIT_COUNT][TRAIT_VALUES];
} Evidence;

/* The greatest value of a trait that a notable count of rows shows; 0 if there is none. */
static inline int greatest_shown(const Evidence *evidence, int trait)
{
    int value = TRAIT_VALUES - 1;
    while (value > 0 && evidence->counts[trait][value] <= evidence->notable)
        value--;
    return value;
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline void trim_spaces(const char **text, size_t *length)
{
    for (; *length > 0 && **text == ' '; --*length)
        ++*text;
    while (*length > 0 && (*text)[*length - 1] == ' ')
        --*length;
}
