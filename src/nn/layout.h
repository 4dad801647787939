/* Where each feature's modes lie in a one-hot row. */
#pragma once

#include "base/blas.h"

typedef struct Layout {
    int feature_count;
    int *starts; /* feature_count + 1 of them */
} Layout;

static inline int layout_width(Layout layout)
{
    return layout.starts[layout.feature_count];
}

static inline int layout_modes(Layout layout, int feature)
{
    return layout.starts[feature + 1] - layout.starts[feature];
}

/* The rows of one feature in a [mode][...] matrix. */
static inline Matrix layout_rows(Layout layout, Matrix per_mode, int feature)
{
    return matrix_rows(per_mode, layout.starts[feature], layout_modes(layout, feature));
}
