#include "pg/report/worst.h"

#include "base/common.h"
#include "pg/report/charts.h"
#include "pg/report/wording.h"

#define MOST_FINDINGS 10
/* So that one broken column does not fill the list. */
#define MOST_OF_A_COLUMN 3
#define MOST_BARS 7
#define CHART_WIDTH 500
#define CHART_HEIGHT 150
#define MOST_AXIS_CHARACTERS 64

static char *as_figure(const Answer *answer, double value)
{
    return answer->kind == QUESTION_TOTAL ? as_compact(value) : as_percent(value);
}

static const char *cell_name(const ComparedQuery *query, const Answer *answer, int cell)
{
    if (answer->rule)
        return "Rows that obey it";
    if (!answer->across)
        return group_label(query, answer->by, cell);
    return psprintf("%s, %s", group_label(query, answer->by, cell / answer->across->size),
                    group_label(query, answer->across, cell % answer->across->size));
}

/* The extent of these cells' figures, with zero. */
static void set_extent(Plot *plot, const Answer *answer, const int *cells, int count)
{
    for (int i = 0; i < count; i++) {
        for (Side side = REAL; side < SIDES; side++) {
            plot->low = fmin(plot->low, answer->figures[side][cells[i]]);
            plot->high = fmax(plot->high, answer->figures[side][cells[i]]);
        }
    }
}

static double gap_in(const Answer *answer, int cell)
{
    return fabs(answer->figures[REAL][cell] - answer->figures[SYNTHETIC][cell]);
}

static int compare_gaps(const void *first, const void *second, void *answer)
{
    return COMPARE(gap_in(answer, *(const int *)second), gap_in(answer, *(const int *)first));
}

/* The groups that differ most, one under the other. */
static void put_bars(StringInfo page, const ComparedQuery *query, const Answer *answer, int *cells,
                     int count)
{
    qsort_arg(cells, count, sizeof(int), compare_gaps, (void *)answer);
    int shown = Min(count, MOST_BARS);
    const double pitch = 19, top = shown < count ? 18 : 4;
    Plot plot = {page, 180, .width = 215};
    set_extent(&plot, answer, cells, shown);
    open_chart(page, CHART_WIDTH, top + shown * pitch, "Real and synthetic answers");
    if (shown < count)
        put_label(page, plot.left, 10, "",
                  psprintf("The %d of %d groups that differ most", shown, count));
    for (int i = 0; i < shown; i++) {
        const char *name = cell_name(query, answer, cells[i]);
        double y = top + i * pitch, zero = plot_x(&plot, 0);
        put_label(page, plot.left - 6, y + 11, "end",
                  psprintf("<title>%s</title>%s", escaped(name), shortened(name, 31)));
        for (Side side = REAL; side < SIDES; side++) {
            double value = answer->figures[side][cells[i]], end = plot_x(&plot, value);
            put_box(page, fmin(zero, end), y + 7 * side, fabs(end - zero), 7, SIDE_CLASSES[side]);
            put_label(page, 446 + 52 * side, y + 11, psprintf("end %s", SIDE_CLASSES[side]),
                      as_figure(answer, value));
        }
    }
    close_chart(page);
}

/* Every group, in its order. */
static void put_columns(StringInfo page, const ComparedQuery *query, const Answer *answer,
                        const int *cells, int count)
{
    const double left = 52, pitch = (CHART_WIDTH - left - 8) / count, bottom = CHART_HEIGHT - 18;
    Plot heights = {page, .width = bottom - 8};
    set_extent(&heights, answer, cells, count);
    open_chart(page, CHART_WIDTH, CHART_HEIGHT, "Real and synthetic answers");
    const double marks[] = {heights.low, heights.low < 0 ? 0 : heights.high / 2, heights.high};
    for (int i = 0; i < COUNT_OF(marks); i++) {
        if (marks[i] != 0 && fabs(plot_x(&heights, marks[i]) - plot_x(&heights, 0)) < 12)
            continue;
        put_line(page, left, bottom - plot_x(&heights, marks[i]), count * pitch, 0);
        put_label(page, left - 4, bottom - plot_x(&heights, marks[i]) + 3.5, "end",
                  as_figure(answer, marks[i]));
    }
    size_t longest = 1;
    for (int i = 0; i < count; i++)
        longest = Max(longest, strlen(cell_name(query, answer, cells[i])));
    int label_step = 1 + (int)(count * (longest + 1) / MOST_AXIS_CHARACTERS);
    double width = fmin(0.42 * pitch, 24), zero = bottom - plot_x(&heights, 0);
    for (int i = 0; i < count; i++) {
        double middle = left + (i + 0.5) * pitch;
        for (Side side = REAL; side < SIDES; side++) {
            double end = bottom - plot_x(&heights, answer->figures[side][cells[i]]);
            put_box(page, middle - (side == REAL) * width, fmin(zero, end), width, fabs(end - zero),
                    SIDE_CLASSES[side]);
        }
        if (i % label_step == 0)
            put_label(page, middle, bottom + 13, "middle",
                      escaped(cell_name(query, answer, cells[i])));
    }
    close_chart(page);
}

static void put_chart(StringInfo page, const ComparedQuery *query, const Answer *answer)
{
    bool is_ordered = !answer->rule && !answer->across && answer->by->cut != CUT_VALUES;
    int *cells = palloc(answer->size * sizeof(int)), count = 0;
    for (int cell = 0; cell < answer->size; cell++)
        if (answer->figures[REAL][cell] != 0 || answer->figures[SYNTHETIC][cell] != 0 ||
            (is_ordered && cell != NULL_GROUP && answer->by->cut != CUT_RANGES))
            cells[count++] = cell;
    if (is_ordered)
        put_columns(page, query, answer, cells, count);
    else
        put_bars(page, query, answer, cells, count);
}

static char *card_of(const ComparedQuery *query, const Answer *answer, const char *title)
{
    StringInfo card = makeStringInfo();
    put(card,
        "<div class=\"card answer\"><div class=\"head\"><h3>%s</h3><span class=\"pill %s\">%s "
        "off</span></div>",
        title, verdict_on(answer->excess).css_class, as_percent(answer->error));
    put_chart(card, query, answer);
    put(card, "<p>%s%s</p><pre>%s</pre></div>\n",
        answer->excess <= CLOSE_EXCESS ? "<b>This is close.</b> " : "", remedy(query, answer),
        escaped(question_sql(query, answer)));
    return card->data;
}

static int compare_findings(const ListCell *first, const ListCell *second)
{
    const Finding *a = lfirst(first), *b = lfirst(second);
    return a->excess != b->excess ? COMPARE(b->excess, a->excess) : COMPARE(b->error, a->error);
}

static bool is_shown_enough(const List *kept, const char *column)
{
    int times = 0;
    ListCell *cell;
    foreach(cell, kept)
        times += position_in(((Finding *)lfirst(cell))->columns, column) >= 0;
    return times >= MOST_OF_A_COLUMN;
}

/* As with a total by a key and by the name that goes with it. The largest error tells nothing. */
static bool repeats_a_total(const List *kept, const Finding *finding)
{
    ListCell *cell;
    foreach(cell, kept) {
        const Finding *other = lfirst(cell);
        if (finding->is_total && other->is_total && finding->error < LARGEST_TOTAL_ERROR &&
            fabs(finding->error - other->error) < 1e-9)
            return true;
    }
    return false;
}

static List *worst_of(List *findings)
{
    List *kept = NIL;
    list_sort(findings, compare_findings);
    ListCell *cell, *column;
    foreach(cell, findings) {
        bool is_new = list_length(kept) < MOST_FINDINGS && !repeats_a_total(kept, lfirst(cell));
        foreach(column, ((Finding *)lfirst(cell))->columns)
            is_new = is_new && !is_shown_enough(kept, lfirst(column));
        if (is_new)
            kept = lappend(kept, lfirst(cell));
    }
    return kept;
}

/* Most answers never get a card. */
typedef struct Candidate {
    Finding finding;
    const Answer *answer;
} Candidate;

static Candidate *candidate_for(const ComparedQuery *query, const Answer *answer)
{
    Candidate *candidate = palloc(sizeof(Candidate));
    *candidate =
        (Candidate){{answer->error, answer->excess, answer->kind == QUESTION_TOTAL}, answer};
    const char *names[] = {answer->by ? answer->by->name : NULL,
                           answer->across ? answer->across->name : NULL,
                           answer->rule ? query->variables[answer->rule->columns[0]].name
                           : answer->kind == QUESTION_TOTAL && answer->measure != COUNT_ROWS
                               ? query->variables[answer->measure].name
                               : NULL};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (names[i])
            candidate->finding.columns = lappend(candidate->finding.columns,
                                                 psprintf("%s.%s", query->table->name, names[i]));
    return candidate;
}

void note_worst_answers(Report *report, const ComparedQuery *query, const Answers *answers,
                        MemoryContext memory)
{
    MemoryContext passing = MemoryContextSwitchTo(memory);
    List *candidates = NIL;
    for (const Answer *answer = answers->worst; answer < answers->worst + answers->slots; answer++)
        if (answer->size > 0 && answer->error > 0)
            candidates = lappend(candidates, candidate_for(query, answer));
    ListCell *cell;
    foreach(cell, worst_of(candidates)) {
        Candidate *candidate = lfirst(cell);
        const char *title = question_title(query, candidate->answer);
        candidate->finding.title =
            escaped(report->is_schema ? psprintf("%s: %s", query->table->name, title) : title);
        candidate->finding.card = card_of(query, candidate->answer, candidate->finding.title);
        report->findings = lappend(report->findings, &candidate->finding);
    }
    report->findings = worst_of(report->findings);
    MemoryContextSwitchTo(passing);
}

void put_worst_answers(const Report *report)
{
    if (report->findings == NIL)
        return;
    open_section(
        report->page, "answers", "The worst answers",
        "Worst first, after allowing for chance. Similar answers about one column are left out. A "
        "total is off by the sum of its groups&rsquo; errors, as a share of the real total. Other "
        "answers are off by the share of rows that are in the wrong group or break the rule. To "
        "get the synthetic answer, run the SQL with the model&rsquo;s names." SIDES_KEY);
    put(report->page, "<div class=\"grid halves\">");
    ListCell *cell;
    foreach(cell, report->findings)
        appendStringInfoString(report->page, ((Finding *)lfirst(cell))->card);
    put(report->page, "</div>");
    close_section(report->page);
}
