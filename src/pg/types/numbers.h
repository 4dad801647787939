/* The types that are modelled as numbers, and their values as doubles. */
#pragma once

#include "postgres.h"

#include "domain/feature.h"

typedef struct NumberFormat {
    Oid type; /* a base type; InvalidOid if it is not one of these */
    int32 typmod;
    bool whole; /* values count steps */
    double min, max;
    /* Steps in a unit of 1, a day or a second, and microseconds in a step of a time. */
    double steps_per_unit;
    int64 step_microseconds;
    int decimals;     /* of a numeric that counts steps */
    int64 datum_step; /* where a Datum is a plain integer, what one step adds to it; else 0 */
} NumberFormat;

NumberFormat number_format(Oid base_type, int32 typmod);

/* The range and the likely steps of the type's values. */
Feature number_feature(const NumberFormat *format);

static inline bool is_number(const NumberFormat *format)
{
    return OidIsValid(format->type);
}

static inline int typmod_scale(int32 typmod)
{
    return (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
}

/* Dates and timestamps. */
bool is_calendar(const NumberFormat *format);

/* Never fails. A value with finer steps than the format's gives a fraction. */
double number_from_datum(const NumberFormat *format, Datum value);

/* The nearest value that the type holds. Never fails. */
Datum nearest_datum(const NumberFormat *format, double number);

/* The same, with the commonest case inline. */
static inline Datum number_to_datum(const NumberFormat *format, double number)
{
    if (format->datum_step && number >= format->min && number <= format->max &&
        (double)(int64)number == number)
        return (Datum)((int64)number * format->datum_step);
    return nearest_datum(format, number);
}

/*
 * Steps of `to` in one step of `from`, if the two measure the same thing from the same zero;
 * otherwise 0.
 */
double number_ratio(const NumberFormat *from, const NumberFormat *to);

/* Doubles as integers in the same order, so that neighbours differ by 1. */
int64 number_rank(double number);
double number_of_rank(int64 rank);
