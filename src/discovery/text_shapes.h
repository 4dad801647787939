/*
 * What a text looks like: a date or time, a number, or neither. One value seldom settles a format:
 * 12/11/2024 has its day first or second, and 950 may or may not group its thousands. So a shape is
 * an outline that all values of a format share, with traits that hold this value's evidence.
 */
#pragma once

#include "privacy/histograms.h"

#define MAX_SHAPE_BYTES 80

typedef enum ShapeKind {
    SHAPE_BLANK, /* no digit at all, as in "n/a" */
    SHAPE_OTHER,
    SHAPE_TIME,
    SHAPE_NUMBER,
    SHAPE_DOCUMENT, /* in braces, so maybe JSON */
    SHAPE_KIND_COUNT,
} ShapeKind;

/* Pure, and never fails. For a time or a number, it writes the shape into `label`. */
ShapeKind shape_of(const char *text, size_t length, char label[MAX_SHAPE_BYTES]);

typedef struct FoundFormat {
    char *pattern; /* see pg/types/formats.h; NULL if there were no shapes */
    double rows;
    bool is_number;
    bool is_code; /* only digits, and all equally long, as ZIP codes are */
} FoundFormat;

/* The format of the outline that most rows have, from released shapes with their noisy counts. */
FoundFormat merge_shapes(const ReleasedLabel *shapes, int count);
