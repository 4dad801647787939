#include "privacy/tally.h"

#include "base/common.h"
#include "base/simd.h"

#define BLOCK_ROWS 2048

VECTORISED static void append_axis(uint32_t *restrict cells, const uint8_t *restrict modes,
                                   size_t count, Axis axis)
{
    if (axis.bin_of_mode)
        for (size_t i = 0; i < count; i++)
            cells[i] = cells[i] * axis.size + axis.bin_of_mode[modes[i]];
    else
        for (size_t i = 0; i < count; i++)
            cells[i] = cells[i] * axis.size + modes[i];
}

void tally_rows(const CodedRows *rows, const Marginal *marginal, uint32_t *counts)
{
    for (size_t first = 0; first < rows->row_count; first += BLOCK_ROWS) {
        size_t count = LESSER(rows->row_count - first, BLOCK_ROWS);
        uint32_t cells[BLOCK_ROWS] = {0};
        for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count;
             axis++)
            append_axis(cells, rows->modes[axis->feature] + first, count, *axis);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            counts[cells[i]]++;
    }
}

Marginal finest_marginal(const CodedRows *rows, const Marginal *marginal)
{
    Marginal finest = {.axis_count = marginal->axis_count};
    for (int axis = 0; axis < marginal->axis_count; axis++) {
        int feature = marginal->axes[axis].feature;
        finest.axes[axis] = (Axis){feature, rows->mode_counts[feature]};
    }
    return finest;
}

static inline int bin_of(Axis axis, int mode)
{
    return axis.bin_of_mode ? axis.bin_of_mode[mode] : mode;
}

void tally_finest(const Marginal *finest, const uint32_t *finest_counts, const Marginal *marginal,
                  uint32_t *counts)
{
    /* A line is a run of cells that differ in the last axis only. */
    int last = marginal->axis_count - 1, line_length = finest->axes[last].size;
    Axis along = marginal->axes[last];
    for (int line = 0, lines = marginal_cells(finest) / line_length; line < lines; line++) {
        uint32_t *target = counts;
        for (int axis = last - 1, rest = line, stride = along.size; axis >= 0; axis--) {
            target += stride * bin_of(marginal->axes[axis], rest % finest->axes[axis].size);
            rest /= finest->axes[axis].size;
            stride *= marginal->axes[axis].size;
        }
        for (int mode = 0; mode < line_length; mode++)
            target[bin_of(along, mode)] += *finest_counts++;
    }
}
