/*
 * A template is text with fields that spell out a number, so that each number below its capacity
 * gives a different text. Control characters mark the fields; models store them.
 */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

#define MAX_CAPACITY (UINT64_C(1) << 62)
/* The fewest digits with which a readable placeholder is worth having. */
#define MIN_COUNTER_DIGITS 3
#define MAX_COUNTER_DIGITS 18

/* A count from 1, unpadded. The next character gives its most digits: 'a' for 1, 'b' for 2. */
#define COUNTER "\1"
/* One character out of those between the two marks. */
#define CHOICE(alphabet) "\2" alphabet "\3"
/* What precedes it spells the same number as what follows. */
#define AGAIN "\4"

#define DIGITS "0123456789"
#define DIGIT CHOICE(DIGITS)

typedef struct TemplatePart TemplatePart;

typedef struct Template {
    TemplatePart *parts;
    int part_count;
    uint64 capacity;
    char *buffer;
    size_t buffer_size;
} Template;

Template template_open(const char *source);
/* Valid until the next call. Numbers from the capacity on repeat earlier texts. */
const char *template_fill(const Template *template, uint64 number);

void append_counter(StringInfo source, int digits);
void append_choices(StringInfo source, const char *alphabet, int count);
bool is_literal(const char *text);

static inline uint64 multiply_capacities(uint64 a, uint64 b)
{
    return b && a > MAX_CAPACITY / b ? MAX_CAPACITY : a * b;
}
