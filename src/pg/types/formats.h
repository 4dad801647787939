/*
 * Dates, times and numbers that are kept as text. A pattern with a # is a number's, as spreadsheets
 * write it: "$#,##0.00", "#.##0,## kg". Any other is one of to_char: "DD/MM/YYYY HH24:MI".
 */
#pragma once

#include "pg/types/types.h"

typedef struct TextFormat {
    ColumnType type; /* of the values: date, time, timestamp or numeric */
    double min, max; /* that the pattern can write, as the type's NumberFormat counts */

    text *time_pattern; /* NULL for a number */

    const char *prefix, *suffix;
    char group, point; /* 0 for none */
    int least_decimals;
} TextFormat;

/* Raises an error unless the pattern can read what it writes. */
TextFormat open_text_format(const char *pattern);

/* False if the text is not in the format. No text makes it fail. */
bool read_formatted(const TextFormat *format, const char *source, size_t length, Datum *value);
char *write_formatted(const TextFormat *format, Datum value);
