/* The pieces that the report's SVG charts share. */
#pragma once

#include "pg/report/html.h"

#include "metrics/table.h"
#include "pg/evaluate/cells.h"

/* A real category with fewer rows is named only if the synthetic rows have it too. */
#define FEWEST_TO_NAME 5

#define SIDES_KEY                                                                                  \
    "<br><span class=\"key real\" style=\"margin-left:0\"></span>Real"                             \
    "<span class=\"key synthetic\"></span>Synthetic"

/* CSS classes. */
extern const char *const SIDE_CLASSES[SIDES];

/* A plotting area, and the values at its edges. The vertical axis is a share that starts at 0. */
typedef struct Plot {
    StringInfo page;
    double left, top, width, height;
    double low, high, top_share;
} Plot;

/* Both keep inside the plot. */
double plot_x(const Plot *plot, double value);
double plot_y(const Plot *plot, double share);

/* The least round number, such as 0.2, 0.5 or 1, that is not below this one. */
double round_up_nicely(double number);

/* Plain text. A time among others that span less than two days is shown by the clock. */
char *as_quantity(double value, Quantity quantity, double span);
/* Plain text; NULL if the reading had no room for it. */
const char *cell_label(ColumnReading reading, double cell);

/* `description` is markup, for screen readers. */
void open_chart(StringInfo page, double width, double height, const char *description);
void close_chart(StringInfo page);

void put_label(StringInfo page, double x, double y, const char *css_class, const char *markup);
void put_box(StringInfo page, double x, double y, double width, double height,
             const char *css_class);
void put_line(StringInfo page, double x, double y, double width, double height);
void put_share_axis(const Plot *plot, const char *caption);
void put_value_axis(const Plot *plot, Quantity quantity, bool whole);

/* A table cell with a bar that is this share of its width. */
void put_bar_cell(StringInfo page, double share, const char *css_class);
