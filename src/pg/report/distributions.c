#include "pg/report/distributions.h"

#include "miscadmin.h"

#include "base/common.h"
#include "pg/report/charts.h"

#define CHART_WIDTH 500
#define CHART_HEIGHT 150
#define PLOT_TOP 20
#define PLOT_HEIGHT 110
#define MOST_BINS 24
#define CURVE_POINTS 100
#define MOST_BARS 8
#define TRIMMED_SHARE 0.005
static Plot cumulative_plot(StringInfo page, double low, double high)
{
    Plot plot = {page, 320, PLOT_TOP, 168, PLOT_HEIGHT, low, high, 1};
    put_share_axis(&plot, "Cumulative share");
    return plot;
}

typedef struct Histogram {
    double low, high;
    int bins;
    bool whole;
    double shares[SIDES][MOST_BINS];
} Histogram;

/* Bins the far tails to the end bins, and gives whole numbers bins of a whole width. */
static Histogram choose_bins(const Numbers finite[SIDES])
{
    Histogram histogram = {INFINITY, -INFINITY, MOST_BINS, .whole = true};
    for (Side side = REAL; side < SIDES; side++) {
        const double *values = finite[side].values;
        int count = finite[side].count, trimmed = (int)ceil((count - 2) * TRIMMED_SHARE);
        if (count == 0)
            continue;
        if (count < 4 || values[trimmed] == values[count - 1 - trimmed])
            trimmed = 0;
        histogram.low = LESSER(histogram.low, values[trimmed]);
        histogram.high = GREATER(histogram.high, values[count - 1 - trimmed]);
        for (int i = 0; i < count; i++)
            histogram.whole &= values[i] == floor(values[i]);
    }
    if (histogram.low > histogram.high)
        histogram.low = histogram.high = 0;
    histogram.whole &= GREATER(-histogram.low, histogram.high) < 1e15;
    if (histogram.whole) {
        double values = histogram.high - histogram.low + 1, width = ceil(values / MOST_BINS);
        histogram.bins = (int)ceil(values / width);
        histogram.low -= 0.5;
        histogram.high = histogram.low + histogram.bins * width;
    }
    return histogram;
}

static void put_histogram(const TableReport *table, Histogram *histogram,
                          const Numbers sorted[SIDES], Quantity quantity)
{
    Plot plot = {table->page, 36, PLOT_TOP, 236, PLOT_HEIGHT, histogram->low, histogram->high};
    double tallest = 0.01, bin_width = plot.width / histogram->bins;
    for (Side side = REAL; side < SIDES; side++) {
        for (int i = 0; i < sorted[side].count; i++) {
            int bin = (int)((plot_x(&plot, sorted[side].values[i]) - plot.left) / bin_width);
            double *share = &histogram->shares[side][LESSER(bin, histogram->bins - 1)];
            *share += 1.0 / sorted[side].count;
            tallest = GREATER(tallest, *share);
        }
    }
    double step = round_up_nicely(tallest / 10) * 2;
    plot.top_share = LESSER(ceil(tallest / step) * step, 1);
    put_share_axis(&plot, "Share of values");
    put_value_axis(&plot, quantity, histogram->whole);
    int sides = 1 + table->has_real;
    double bar_width = LESSER(bin_width * 0.84, 44) / sides;
    for (Side side = SIDES - sides; side < SIDES; side++) {
        for (int bin = 0; bin < histogram->bins; bin++) {
            double x =
                plot.left + (bin + 0.5) * bin_width + ((int)side - SIDES + sides / 2.0) * bar_width;
            double y = plot_y(&plot, histogram->shares[side][bin]);
            put_box(plot.page, x, y, bar_width, plot_y(&plot, 0) - y, SIDE_CLASSES[side]);
        }
    }
}

static void put_curve(const Plot *plot, Side side, const double *shares, int count)
{
    put(plot->page, "<polyline class=\"%s\" points=\"", SIDE_CLASSES[side]);
    for (int point = 0; point < count; point++)
        if (point == 0 || point == count - 1 || shares[point - 1] != shares[point + 1])
            put(plot->page, "%.1f,%.1f ", plot->left + plot->width * point / (count - 1),
                plot_y(plot, shares[point]));
    put(plot->page, "\"/>");
}

static void put_number_charts(const TableReport *table, const Comparison *comparison, int column)
{
    Numbers sorted[SIDES], finite[SIDES];
    for (Side side = REAL; side < SIDES; side++) {
        sorted[side] = sorted_column(&comparison->tables[side], column);
        finite[side] = finite_numbers(sorted[side]);
    }
    Quantity quantity = table->plan->readings[column].quantity;
    Histogram histogram = choose_bins(finite);
    put_histogram(table, &histogram, sorted, quantity);

    Plot plot = cumulative_plot(table->page, histogram.low, histogram.high);
    put_value_axis(&plot, quantity, histogram.whole);
    for (Side side = REAL; side < SIDES; side++) {
        double shares[CURVE_POINTS + 1];
        for (int point = 0, below = 0; point <= CURVE_POINTS; point++) {
            double part = (double)point / CURVE_POINTS,
                   value = plot.low * (1 - part) + plot.high * part;
            while (below < sorted[side].count && sorted[side].values[below] <= value)
                below++;
            shares[point] = (double)below / Max(sorted[side].count, 1);
        }
        if (sorted[side].count > 0)
            put_curve(&plot, side, shares, CURVE_POINTS + 1);
        deallocate(sorted[side].values);
    }
}

/* NULL for one that must stay unnamed. */
static const char *category_name(const TableReport *table, const Comparison *comparison, int column,
                                 int level)
{
    const Profile *profile = &comparison->profiles[column];
    if (profile->counts[REAL][level] < FEWEST_TO_NAME && profile->counts[SYNTHETIC][level] == 0)
        return NULL;
    return cell_label(table->plan->readings[column], cell_of_bits(profile->categories.keys[level]));
}

static double level_share(const Profile *profile, Side side, int level)
{
    return (double)profile->counts[side][level] / Max(present_rows(profile, side), 1);
}

typedef struct Bar {
    const char *name;
    double shares[SIDES];
} Bar;

static void put_bars(const TableReport *table, const Bar *bars, int count)
{
    const double left = 112, width = 122, pitch = LESSER((PLOT_HEIGHT + 18.0) / count, 30);
    int sides = 1 + table->has_real;
    double longest = 0.01, thickness = pitch * 0.76 / sides;
    for (int i = 0; i < count; i++)
        longest = GREATER(longest, GREATER(bars[i].shares[REAL], bars[i].shares[SYNTHETIC]));
    put_label(table->page, left, PLOT_TOP - 8, "", "Share of values");
    for (int i = 0; i < count; i++) {
        double top = PLOT_TOP + i * pitch, baseline = top + pitch * 0.38 + 3.5;
        double larger = GREATER(bars[i].shares[REAL], bars[i].shares[SYNTHETIC]);
        put_label(
            table->page, left - 6, baseline, "end",
            psprintf("<title>%s</title>%s", escaped(bars[i].name), shortened(bars[i].name, 17)));
        for (int place = 0; place < sides; place++) {
            Side side = SIDES - sides + place;
            put_box(table->page, left, top + place * thickness,
                    width * bars[i].shares[side] / longest, thickness, SIDE_CLASSES[side]);
        }
        put_label(table->page, left + width * larger / longest + 4, baseline, "",
                  as_percent(bars[i].shares[SIDES - sides]));
    }
}

static void put_category_charts(const TableReport *table, const Comparison *comparison, int column)
{
    const Profile *profile = &comparison->profiles[column];
    int levels = profile->level_count - 1, ranked = LESSER(levels, CURVE_POINTS);
    const int *order =
        largest_counts(profile->counts[table->has_real ? REAL : SYNTHETIC] + 1, levels, ranked);

    Bar bars[MOST_BARS], others = {.shares = {present_rows(profile, REAL) > 0,
                                              present_rows(profile, SYNTHETIC) > 0}};
    int count = 0;
    for (int rank = 0; rank < ranked && count < MOST_BARS - (levels - count > 1); rank++) {
        int level = order[rank] + 1;
        Bar bar = {category_name(table, comparison, column, level)};
        for (Side side = REAL; bar.name && side < SIDES; side++) {
            bar.shares[side] = level_share(profile, side, level);
            others.shares[side] = GREATER(others.shares[side] - bar.shares[side], 0);
        }
        if (bar.name)
            bars[count++] = bar;
    }
    others.name = psprintf("(%d more)", levels - count);
    if (count < levels)
        bars[count++] = others;
    put_bars(table, bars, count);

    Plot plot = cumulative_plot(table->page, 0, ranked);
    put_label(table->page, plot.left + plot.width / 2, PLOT_TOP + PLOT_HEIGHT + 13, "middle",
              psprintf("%d %s, commonest first", ranked, ranked == 1 ? "category" : "categories"));
    for (Side side = REAL; side < SIDES; side++) {
        double shares[CURVE_POINTS + 1] = {0};
        for (int rank = 0; rank < ranked; rank++)
            shares[rank + 1] = shares[rank] + level_share(profile, side, order[rank] + 1);
        if (present_rows(profile, side) > 0)
            put_curve(&plot, side, shares, ranked + 1);
    }
}

static double distance(const Comparison *comparison, const char *metric, const char *column)
{
    return find_score(&comparison->scores, metric, column)->value;
}

static void put_footnote(const TableReport *table, const Comparison *comparison,
                         const Profile *profile)
{
    const char *name = profile->variable.name;
    double nulls[SIDES];
    for (Side side = REAL; side < SIDES; side++)
        nulls[side] = (double)profile->counts[side][MISSING_LEVEL] / Max(profile->rows[side], 1);
    put(table->page, "<small>");
    if (table->has_real && profile->variable.is_number)
        put(table->page, "KS %s &middot; Wasserstein %s &middot; ",
            as_decimal(distance(comparison, "ks", name)),
            as_compact(distance(comparison, "wasserstein", name)));
    else if (table->has_real)
        put(table->page, "TVD %s &middot; ", as_decimal(distance(comparison, "tvd", name)));
    if (table->has_real)
        put(table->page, "JS %s &middot; ",
            as_decimal(distance(comparison, "jensen_shannon", name)));
    if (nulls[REAL] + nulls[SYNTHETIC] == 0)
        put(table->page, "no NULLs");
    else if (table->has_real)
        put(table->page, "NULL in %s real, %s synthetic", as_percent(nulls[REAL]),
            as_percent(nulls[SYNTHETIC]));
    else
        put(table->page, "NULL in %s", as_percent(nulls[SYNTHETIC]));
    put(table->page, "</small>");
}

/* By the column's worst count or sum, since a likeness of shapes hides what a GROUP BY shows. */
static const char *column_verdict(const TableReport *table, const Comparison *comparison,
                                  int column)
{
    if (!table->has_real) {
        const Score *error = find_score(&table->estimates, "estimated_error",
                                        comparison->profiles[column].variable.name);
        return error ? pill((Verdict){"plain",
                                      psprintf("estimate: %s off", as_percent(error->value))})
                     : pill((Verdict){"plain", "no estimate"});
    }
    const Answer *worst = worst_total(&comparison->answers, column);
    return worst ? pill((Verdict){verdict_on(worst->excess).css_class,
                                  psprintf("worst total %s off", as_percent(worst->error))})
                 : "";
}

static void put_column(const TableReport *table, const Comparison *comparison, int column)
{
    StringInfo page = table->page;
    const Profile *profile = &comparison->profiles[column];
    const char *name = escaped(profile->variable.name);
    put(page, "<div class=\"card\"><div class=\"head\"><h3>%s</h3>%s</div>", name,
        column_verdict(table, comparison, column));
    open_chart(page, CHART_WIDTH, CHART_HEIGHT, psprintf("Distribution of %s", name));
    if (present_rows(profile, REAL) + present_rows(profile, SYNTHETIC) == 0)
        put_label(page, CHART_WIDTH / 2.0, CHART_HEIGHT / 2.0, "middle", "No values");
    else if (profile->variable.is_number)
        put_number_charts(table, comparison, column);
    else
        put_category_charts(table, comparison, column);
    close_chart(page);
    put_footnote(table, comparison, profile);
    put(page, "</div>\n");
}

void put_distributions(const TableReport *table, const Comparison *comparison)
{
    const char *synthetic_rows = as_count(comparison->tables[SYNTHETIC].rows);
    open_table_section(
        table, "columns", "Columns",
        table->has_real
            ? psprintf(
                  "From %s real and %s synthetic rows. The end bars include the far tails, and the "
                  "figures beside bars are the real shares. The colour of a worst total allows for "
                  "chance. Below each column are its distances, of which 0 is best: "
                  "Kolmogorov&ndash;Smirnov (KS) or total variation (TVD), and "
                  "Jensen&ndash;Shannon (JS)." SIDES_KEY,
                  as_count(comparison->tables[REAL].rows), synthetic_rows)
            : psprintf(
                  "Each learnt column, in %s synthetic rows. Beside it is a private estimate "
                  "of the share of rows that would have to change for it to match the real column.",
                  synthetic_rows));
    put(table->page, "<div class=\"grid halves\">");
    for (int column = 0; column < table->plan->settings.columns; column++) {
        put_column(table, comparison, column);
        CHECK_FOR_INTERRUPTS();
    }
    put(table->page, "</div>");
    close_section(table->page);
}
