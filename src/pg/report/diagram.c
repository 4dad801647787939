#include "pg/report/diagram.h"

#include "pg/report/charts.h"

#define WIDTH 1000
#define BOX_WIDTH 184
#define BOX_HEIGHT 58
#define ROW_PITCH 112
#define BOXES_IN_A_ROW 5

typedef struct Place {
    int depth;
    double x, y; /* of the middle of the box's top */
} Place;

/* Children lie below their parents. Returns the height. */
static double place_tables(const Report *report, const List *keys, Place *places)
{
    int count = report->models.count;
    ListCell *cell;
    foreach(cell, keys) {
        const ForeignKey *key = lfirst(cell);
        if (key->parent < key->child)
            places[key->child].depth = Max(places[key->child].depth, places[key->parent].depth + 1);
    }
    /* A table without parents sinks to its children, so that its arrows pass behind no others. */
    for (int table = 0; table < count; table++) {
        int highest = count;
        foreach(cell, keys) {
            const ForeignKey *key = lfirst(cell);
            if (key->parent == table && key->parent < key->child)
                highest = Min(highest, places[key->child].depth);
        }
        if (highest < count && places[table].depth == 0)
            places[table].depth = highest - 1;
    }
    int rows = 0;
    for (int depth = 0; depth < count; depth++) {
        int size = 0, placed = 0;
        for (int table = 0; table < count; table++)
            size += report->tables[table].is_listed && places[table].depth == depth;
        for (int table = 0; table < count; table++) {
            if (!report->tables[table].is_listed || places[table].depth != depth)
                continue;
            int in_row = placed % BOXES_IN_A_ROW,
                neighbours = Min(size - placed + in_row, BOXES_IN_A_ROW);
            rows += in_row == 0;
            places[table].x = WIDTH * (in_row + 0.5) / neighbours;
            places[table].y = 2 + (rows - 1) * ROW_PITCH;
            placed++;
        }
    }
    return (rows - 1) * ROW_PITCH + BOX_HEIGHT + 4;
}

/* `rank` counts the child's keys, so that their arrows and names stay apart. */
static void put_arrow(StringInfo page, const ForeignKey *key, Place child, Place parent, int rank)
{
    const char *name = shortened(llast(key->child_columns), 22);
    if (parent.y >= child.y) {
        double from = child.x + BOX_WIDTH / 2.0, to = parent.x + BOX_WIDTH / 2.0;
        put(page, "<path class=\"link\" d=\"M%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f\"/>", from,
            child.y + 42, from + 30, child.y + 42, to + 30, parent.y + 16, to, parent.y + 16);
        put_label(page, from + 27, child.y + 33 + 13 * rank, "", name);
        return;
    }
    double from = child.x + (parent.x - child.x) / 12 + 14 * rank;
    double to = parent.x + (child.x - parent.x) / 12 + 14 * rank, bottom = parent.y + BOX_HEIGHT;
    double middle = (child.y + bottom) / 2;
    put(page,
        "<path class=\"link\" d=\"M%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f\"/>"
        "<path d=\"M%.0f %.0fl-4 8h8z\" class=\"reference\"/>",
        from, child.y, from, middle, to, middle, to, bottom, to, bottom);
    put_label(page, (from + to) / 2, middle + 2 + 14 * rank, "middle halo", name);
}

static void put_table(const Report *report, const TableReport *table, Place place)
{
    StringInfo page = report->page;
    const Model *model = table->evaluation->model;
    Verdict verdict = verdict_on(worst_excess(&table->result.summary));
    bool is_unit = report->unit && strcmp(report->unit, model->name) == 0;
    const char *role = table->evaluation->is_public ? "public, served as it is"
                       : is_unit                    ? "one row for each person"
                                                    : "synthetic";
    put(page, "<rect x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%d\" rx=\"7\" class=\"box %s\"/>",
        place.x - BOX_WIDTH / 2.0, place.y, BOX_WIDTH, BOX_HEIGHT, verdict.css_class);
    put_label(page, place.x, place.y + 19, "middle name",
              psprintf("<title>%s</title>%s", escaped(table->name), shortened(table->name, 21)));
    put_label(page, place.x, place.y + 35, "middle", role);
    if (table->has_synthetic)
        put_label(page, place.x, place.y + 49, "middle",
                  psprintf("%s%s rows%s%s", table->evaluation->is_public ? "" : "about ",
                           as_count((double)model->row_count),
                           table->result.scores.count ? " &middot; " : "",
                           table->result.scores.count ? verdict.word : ""));
}

void put_diagram(const Report *report)
{
    StringInfo page = report->page;
    List *keys = model_keys(&report->models);
    Place *places = palloc0(report->models.count * sizeof(Place));
    open_section(page, "tables", "Tables",
                 report->has_real
                     ? "Each arrow is a foreign key. A table is judged by its worst answer, with "
                       "those about its joins and its children."
                     : "Each arrow is a foreign key.");
    put(page, "<div class=\"diagram\">");
    open_chart(page, WIDTH, place_tables(report, keys, places),
               "The tables and their foreign keys");
    int rank = 0;
    for (int i = 0; i < list_length(keys); i++) {
        const ForeignKey *key = list_nth(keys, i), *before = i > 0 ? list_nth(keys, i - 1) : NULL;
        rank =
            before && before->child == key->child && before->parent == key->parent ? rank + 1 : 0;
        if (report->tables[key->child].is_listed && report->tables[key->parent].is_listed)
            put_arrow(page, key, places[key->child], places[key->parent], rank);
    }
    for (int table = 0; table < report->models.count; table++)
        if (report->tables[table].is_listed)
            put_table(report, &report->tables[table], places[table]);
    close_chart(page);
    put(page, "</div>");
    close_section(page);
}
