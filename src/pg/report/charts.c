#include "pg/report/charts.h"

#include "utils/datetime.h"

#include "base/common.h"

#define MOST_TICKS 5
#define LABEL_DROP 13

const char *const SIDE_CLASSES[SIDES] = {"real", "synthetic"};

double plot_x(const Plot *plot, double value)
{
    double position = (value / 2 - plot->low / 2) / (plot->high / 2 - plot->low / 2);
    return plot->left + plot->width * (isnan(position) ? 0.5 : CLAMP(position, 0, 1));
}

double plot_y(const Plot *plot, double share)
{
    return plot->top + plot->height * (1 - LESSER(share / plot->top_share, 1));
}

double round_up_nicely(double number)
{
    double power = pow(10, floor(log10(number))), digits = number / power;
    return power * (digits <= 1 ? 1 : digits <= 2 ? 2 : digits <= 5 ? 5 : 10);
}

void open_chart(StringInfo page, double width, double height, const char *description)
{
    put(page, "<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"%s\">", width, height,
        description);
}

void close_chart(StringInfo page)
{
    put(page, "</svg>");
}

void put_label(StringInfo page, double x, double y, const char *css_class, const char *markup)
{
    put(page, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">%s</text>", x, y, css_class, markup);
}

void put_box(StringInfo page, double x, double y, double width, double height,
             const char *css_class)
{
    if (width > 0 && height > 0)
        put(page, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" class=\"%s\"/>", x, y,
            width, height, css_class);
}

void put_line(StringInfo page, double x, double y, double width, double height)
{
    put(page, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>", x, y, x + width,
        y + height);
}

void put_share_axis(const Plot *plot, const char *caption)
{
    put_label(plot->page, plot->left, plot->top - 8, "", caption);
    for (int step = 0; step <= 2; step++) {
        double share = plot->top_share * step / 2, y = plot_y(plot, share);
        put_line(plot->page, plot->left, y, plot->width, 0);
        put_label(plot->page, plot->left - 4, y + 3.5, "end", psprintf("%.3g%%", 100 * share));
    }
}

static char *as_clock(double seconds)
{
    int minutes = (int)((seconds - SECS_PER_DAY * floor(seconds / SECS_PER_DAY)) / SECS_PER_MINUTE);
    return psprintf("%02d:%02d", minutes / MINS_PER_HOUR, minutes % MINS_PER_HOUR);
}

static char *as_date(double days)
{
    int year, month, day;
    j2date((int)CLAMP(floor(days) + POSTGRES_EPOCH_JDATE, 0, DATE_END_JULIAN), &year, &month, &day);
    return psprintf("%04d-%02d-%02d", year, month, day);
}

char *as_quantity(double value, Quantity quantity, double span)
{
    if (isinf(value))
        return value < 0 ? "-infinity" : "infinity";
    bool is_short = span < 2 * SECS_PER_DAY;
    switch (quantity) {
    case QUANTITY_DATE:
        return as_date(value);
    case QUANTITY_TIMESTAMP:
        return is_short ? as_clock(value) : as_date(value / SECS_PER_DAY);
    case QUANTITY_TIME:
        return as_clock(value);
    case QUANTITY_INTERVAL:
        return is_short ? psprintf("%s s", as_compact(value))
                        : psprintf("%s d", as_compact(value / SECS_PER_DAY));
    default:
        return psprintf("%.13g", value);
    }
}

const char *cell_label(ColumnReading reading, double cell)
{
    if (reading.quantity != QUANTITY_NONE)
        return as_quantity(cell, reading.quantity, INFINITY);
    const char *label = label_of(reading.labels, cell);
    return label && !*label ? "(empty)" : label;
}

void put_value_axis(const Plot *plot, Quantity quantity, bool whole)
{
    double bottom = plot->top + plot->height, half_span = plot->high / 2 - plot->low / 2;
    /* Round ticks suit numbers, unless their short forms would all look alike. */
    if (quantity == QUANTITY_NUMBER && half_span > Max(fabs(plot->low) * 5e-3, 1e-300)) {
        double step = Max(round_up_nicely(half_span / MOST_TICKS * 2), whole);
        for (int tick = 0; tick <= MOST_TICKS; tick++) {
            double value = (ceil(plot->low / step) + tick) * step;
            if (value > plot->high)
                break;
            put_line(plot->page, plot_x(plot, value), bottom, 0, 3);
            put_label(plot->page, plot_x(plot, value), bottom + LABEL_DROP, "middle",
                      as_compact(value));
        }
        return;
    }
    double margin = whole ? 0.5 : 0;
    put_label(plot->page, plot->left, bottom + LABEL_DROP, "",
              as_quantity(plot->low + margin, quantity, 2 * half_span));
    put_label(plot->page, plot->left + plot->width, bottom + LABEL_DROP, "end",
              as_quantity(plot->high - margin, quantity, 2 * half_span));
}

void put_bar_cell(StringInfo page, double share, const char *css_class)
{
    put(page, "<td class=\"bar\"><svg viewBox=\"0 0 300 12\" preserveAspectRatio=\"none\" "
              "aria-hidden=\"true\">"
              "<rect width=\"300\" height=\"12\" fill=\"#edf0f4\"/>");
    put_box(page, 0, 0, isnan(share) ? 0 : 300 * CLAMP(share, 0, 1), 12, css_class);
    put(page, "</svg></td>");
}
