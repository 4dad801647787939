/* Where each feature's modes lie in a one-hot row. */
#pragma once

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
