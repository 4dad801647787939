/* One value of a real row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A number, the position of a label in a public list, or the key of a private label. A NaN must be
 * stored as NAN itself, so that it cannot be taken for CELL_NULL.
 */
typedef union Cell {
    double number;
    uint64_t key;
} Cell;

#define CELL_NULL ((Cell){.key = UINT64_MAX})

static inline bool cell_is_null(Cell cell)
{
    return cell.key == CELL_NULL.key;
}

typedef struct ReleasedLabel {
    char *label;
    Cell cell; /* only for recognising the label inside a Binning; never to be stored or sorted */
    double count;
} ReleasedLabel;
