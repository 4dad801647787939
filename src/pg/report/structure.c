#include "pg/report/structure.h"

#include "miscadmin.h"

#include "base/common.h"
#include "metrics/pairs.h"
#include "metrics/projection.h"
#include "pg/report/charts.h"

#define MOST_MAPPED_COLUMNS 50
#define MOST_COLUMNS_IN_THIRDS 20
#define MOST_LISTED_PAIRS 15
#define LABEL_CHARACTERS 18
#define PROJECTED_ROWS 1200
#define PROJECTION_WIDTH 500
#define PROJECTION_HEIGHT 320

/* Blue for 1, white for 0 and red for -1; grey for NaN. */
static char *colour_of(double strength)
{
    static const int ENDS[2][3] = {{178, 24, 43}, {23, 78, 140}};
    if (isnan(strength))
        return "#e9e1c8";
    int channels[3];
    for (int i = 0; i < 3; i++)
        channels[i] = (int)(250 + (ENDS[strength > 0][i] - 250) * LESSER(fabs(strength), 1));
    return psprintf("#%02x%02x%02x", channels[0], channels[1], channels[2]);
}

static void put_heat_map(const TableReport *table, const char *title, const double *strengths,
                         int size)
{
    StringInfo page = table->page;
    const Variable *variables = table->plan->settings.variables;
    double width = size > MOST_COLUMNS_IN_THIRDS ? 500 : 320, margin = 0;
    double font = LESSER((width - 90) / size * 0.85, 10.5);
    for (int i = 0; i < size; i++)
        margin =
            GREATER(margin, 8 + 0.58 * font * LESSER(strlen(variables[i].name), LABEL_CHARACTERS));
    double cell = (width - margin) / size;

    put(page, "<div class=\"card\"><h3>%s</h3>", title);
    open_chart(page, width, width, title);
    put(page, "<g font-size=\"%.1f\" class=\"end\">", font);
    for (int down = 0; down < size; down++) {
        const char *name = shortened(variables[down].name, LABEL_CHARACTERS);
        double middle = (down + 0.5) * cell + font / 3;
        put_label(page, margin - 4, middle, "", name);
        put(page, "<text transform=\"translate(%.1f %.1f) rotate(-90)\">%s</text>", margin + middle,
            size * cell + 4, name);
        for (int across = 0; across < size; across++)
            put(page, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>",
                margin + across * cell, down * cell, cell - 0.6, cell - 0.6,
                colour_of(strengths[down * size + across]));
    }
    put(page, "</g>");
    close_chart(page);
    put(page, "</div>\n");
}

static void put_colour_scale(StringInfo page)
{
    put(page, "<p class=\"soft\">");
    for (int step = -2; step <= 2; step++)
        put(page, "<span class=\"key\" style=\"background:%s;outline:1px solid #dde2e9\"></span>%g",
            colour_of(step / 2.0), step / 2.0);
    put(page, "<span class=\"key\" style=\"background:%s\"></span>a constant column</p>",
        colour_of(NAN));
}

void put_heat_maps(const TableReport *table, const Comparison *comparison)
{
    int columns = table->plan->settings.columns, size = LESSER(columns, MOST_MAPPED_COLUMNS);
    if (size < 3)
        return;
    const Profile *profiles = comparison->profiles;
    double *strengths[SIDES], *differences = ALLOCATE(double, size *size);
    for (Side side = REAL; side < SIDES; side++) {
        strengths[side] = ALLOCATE(double, size *size);
        for (int down = 0; down < size; down++) {
            for (int across = 0; across <= down; across++)
                strengths[side][down * size + across] = strengths[side][across * size + down] =
                    association(&profiles[down], &profiles[across], side);
            CHECK_FOR_INTERRUPTS();
        }
    }
    for (int i = 0; i < size * size; i++)
        differences[i] = strengths[SYNTHETIC][i] - strengths[REAL][i];

    open_table_section(
        table, "relations", "Relations between columns",
        psprintf(
            "How strongly each pair of columns goes together: the correlation for two numbers, "
            "and Cram&eacute;r&rsquo;s V otherwise.%s%s",
            table->has_real ? " A pale map of differences means that the relations were kept." : "",
            size < columns ? psprintf(" The first %d of %d columns are shown.", size, columns)
                           : ""));
    put_colour_scale(table->page);
    put(table->page, "<div class=\"grid %s\">",
        size > MOST_COLUMNS_IN_THIRDS ? "halves" : "thirds");
    if (table->has_real)
        put_heat_map(table, "Real", strengths[REAL], size);
    put_heat_map(table, "Synthetic", strengths[SYNTHETIC], size);
    if (table->has_real)
        put_heat_map(table, "Synthetic minus real", differences, size);
    put(table->page, "</div>");
    close_section(table->page);
}

/* One axis for both tables, on which all but the furthest points fit. */
static Plot shared_axis(const Projection *projection, int component, double length)
{
    Numbers positions = {ALLOCATE(double, 2 * PROJECTED_ROWS)};
    for (Side side = REAL; side < SIDES; side++)
        for (int row = 0; row < projection->points[side].rows; row++)
            positions.values[positions.count++] =
                matrix_row(projection->points[side], row)[component];
    sort_numbers(positions.values, positions.count);
    double low = quantile(positions, 0.005), high = quantile(positions, 0.995),
           margin = (high - low) / 12;
    return (Plot){.left = 4, .width = length - 8, .low = low - margin, .high = high + margin};
}

void put_projection(const TableReport *table, const Comparison *comparison)
{
    if (comparison->tables[REAL].rows == 0 || table->plan->settings.columns == 0)
        return;
    StringInfo page = table->page;
    Projection projection = project_tables(comparison->tables, PROJECTED_ROWS);
    Plot across = shared_axis(&projection, 0, PROJECTION_WIDTH),
         up = shared_axis(&projection, 1, PROJECTION_HEIGHT);
    open_table_section(
        table, "rows", "Whole rows",
        psprintf("Each dot is a row, drawn at random. Both tables are on the same axes: "
                 "the two directions in which the real "
                 "rows vary most (principal components, with %s and %s of the variance). "
                 "The two clouds should have one shape.",
                 as_percent(projection.explained[0]), as_percent(projection.explained[1])));
    put(page, "<div class=\"grid halves\">");
    for (Side side = REAL; side < SIDES; side++) {
        const char *title = side == REAL ? "Real" : "Synthetic";
        Matrix points = projection.points[side];
        put(page, "<div class=\"card\"><h3>%s<small>%s rows</small></h3>", title,
            as_count(points.rows));
        open_chart(page, PROJECTION_WIDTH, PROJECTION_HEIGHT,
                   psprintf("%s rows, projected", title));
        put(page, "<g class=\"%s\">", SIDE_CLASSES[side]);
        for (int row = 0; row < points.rows; row++)
            put(page, "<circle cx=\"%.0f\" cy=\"%.0f\" r=\"2.4\"/>",
                plot_x(&across, matrix_row(points, row)[0]),
                PROJECTION_HEIGHT - plot_x(&up, matrix_row(points, row)[1]));
        put(page, "</g>");
        close_chart(page);
        put(page, "</div>\n");
    }
    put(page, "</div>");
    close_section(page);
}

void put_estimated_pairs(const TableReport *table)
{
    const Scores *scores = &table->estimates;
    if (!find_score(scores, "estimated_pair_error", NULL))
        return;
    open_table_section(
        table, "pairs", "Error of related columns",
        "For each pair that training counted and found strongly related: about what share "
        "of rows has the wrong combination, worst first. Other pairs are not estimated.");
    put(table->page,
        "<table><tr><th>Columns</th><th></th><th class=\"number\">Estimated error</th></tr>");
    int count = 0;
    for (const Score *score = scores->items; score < scores->items + scores->count; score++) {
        if (strcmp(score->metric, "estimated_pair_error") != 0 || ++count > MOST_LISTED_PAIRS)
            continue;
        put(table->page, "<tr><td>%s and %s</td>", escaped(score->column),
            escaped(score->other_column));
        put_bar_cell(table->page, score->value, "synthetic");
        put(table->page, "<td class=\"number\">%s</td></tr>", as_percent(score->value));
    }
    put(table->page, "</table>");
    if (count > MOST_LISTED_PAIRS)
        put(table->page,
            "<p class=\"soft\"><code>dpsynth.estimated_errors</code> lists %d more.</p>",
            count - MOST_LISTED_PAIRS);
    close_section(table->page);
}
