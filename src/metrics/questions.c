#include "metrics/questions.h"

#include "base/common.h"
#include "metrics/kolmogorov.h"

/* Of the Kolmogorov distribution. */
#define MEAN_SCALED_KS 0.87
#define WORK_OF_A_CELL 4

/* A dimension, with the group of each row. */
typedef struct Grouping {
    const Dimension *dimension;
    uint8_t *groups[SIDES];
} Grouping;

static Grouping grouping_of(const Dimension *dimension, const Table tables[SIDES])
{
    Grouping grouping = {dimension};
    for (Side side = REAL; side < SIDES; side++) {
        grouping.groups[side] = ALLOCATE(uint8_t, tables[side].rows);
        group_rows(dimension, &tables[side], grouping.groups[side]);
    }
    return grouping;
}

static void free_grouping(Grouping grouping)
{
    deallocate(grouping.groups[REAL]);
    deallocate(grouping.groups[SYNTHETIC]);
}

static double *shares_of(Grouping by, Grouping across, Side side, int rows, int size)
{
    int *counts = ALLOCATE(int, size);
    const uint8_t *down = by.groups[side], *along = across.groups[side];
    for (int row = 0, width = size / by.dimension->size; row < rows; row++)
        counts[along ? down[row] * width + along[row] : down[row]]++;
    double *shares = ALLOCATE(double, size);
    for (int cell = 0; cell < size && rows > 0; cell++)
        shares[cell] = (double)counts[cell] / rows;
    deallocate(counts);
    return shares;
}

/* The error is the total variation distance. `across` may be empty. */
static Answer answer_shares(QuestionKind kind, const Table tables[SIDES], Grouping by,
                            Grouping across)
{
    Answer answer = {kind, by.dimension, across.dimension,
                     .size = by.dimension->size * (across.dimension ? across.dimension->size : 1)};
    for (Side side = REAL; side < SIDES; side++)
        answer.figures[side] = shares_of(by, across, side, tables[side].rows, answer.size);
    int real_rows = tables[REAL].rows, synthetic_rows = tables[SYNTHETIC].rows;
    for (int cell = 0; cell < answer.size && synthetic_rows > 0; cell++) {
        double real = answer.figures[REAL][cell], synthetic = answer.figures[SYNTHETIC][cell];
        answer.error += fabs(real - synthetic) / 2;
        if (real + synthetic > 0)
            answer.chance += mean_deviation(real / real_rows + synthetic / synthetic_rows) / 2;
    }
    answer.error = synthetic_rows > 0 ? fmin(answer.error, 1) : 1;
    return answer;
}

static void add_shares(Answers *answers, Answer answer)
{
    answer.excess = fmax(answer.error - answer.chance, 0);
    add_answer(answers, answer);
    deallocate(answer.figures[REAL]);
    deallocate(answer.figures[SYNTHETIC]);
    check_cancel();
}

/* Pairs of own dimensions, or else of an own one and one from elsewhere. */
static void ask_pairs(Answers *answers, const Table tables[SIDES], Dimensions dimensions,
                      double work)
{
    Grouping *groupings = ALLOCATE(Grouping, dimensions.count);
    int count = 0, own = 0, own_column_count = own_columns(tables);
    double groups = 0;
    for (const Dimension *one = dimensions.items; one < dimensions.items + dimensions.count;
         one++) {
        if (!one->counts_only) {
            groupings[count++] = grouping_of(one, tables);
            own += one->column < own_column_count;
            groups += one->size;
        }
    }
    bool is_join = own_column_count < tables->columns;
    double pairs = is_join ? own * (count - own) : own * (own - 1) / 2.0;
    double cost =
        tables[REAL].rows + tables[SYNTHETIC].rows + WORK_OF_A_CELL * pow(groups / count, 2);
    Random random = {0};
    for (int first = 0; first < own; first++)
        for (int second = is_join ? own : first + 1; second < count; second++)
            if (random_unit(&random) * pairs * cost < work)
                add_shares(answers, answer_shares(is_join ? QUESTION_JOIN : QUESTION_PAIR, tables,
                                                  groupings[first], groupings[second]));
    for (int i = 0; i < count; i++)
        free_grouping(groupings[i]);
}

/* The error is the Kolmogorov-Smirnov distance. */
static void ask_fanout(Answers *answers, const Table tables[SIDES], const Dimension *children)
{
    Grouping grouping = grouping_of(children, tables);
    Answer answer = answer_shares(QUESTION_FANOUT, tables, grouping, (Grouping){0});
    Numbers real = sorted_column(&tables[REAL], children->column);
    Numbers synthetic = sorted_column(&tables[SYNTHETIC], children->column);
    if (synthetic.count > 0) {
        answer.error = ks_statistic(real, synthetic);
        answer.chance = MEAN_SCALED_KS * sqrt(1.0 / real.count + 1.0 / synthetic.count);
    }
    add_shares(answers, answer);
    free_grouping(grouping);
    deallocate(real.values);
    deallocate(synthetic.values);
}

/* A copy of the rows that come after another of the same parent. */
static Table later_rows(const Table *table, int position)
{
    Table later = *table;
    later.rows = 0;
    later.cells = ALLOCATE(double, (size_t)table->rows * table->columns);
    for (int row = 0; row < table->rows; row++)
        if (table_row(table, row)[position] > 1)
            memcpy(table_row(&later, later.rows++), table_row(table, row),
                   table->columns * sizeof(double));
    return later;
}

static void ask_history(Answers *answers, const Table tables[SIDES], Dimensions dimensions)
{
    int own = own_columns(tables), position = tables->columns - 1;
    Table later[SIDES] = {later_rows(&tables[REAL], position),
                          later_rows(&tables[SYNTHETIC], position)};
    for (int i = 0; i < dimensions.count && later[REAL].rows > 0; i++) {
        const Dimension *dimension = &dimensions.items[i];
        if (dimension->counts_only)
            continue;
        Grouping now = grouping_of(dimension, later), before = {0};
        if (dimension->column < own) {
            Dimension *previous = duplicate(dimension, 1, sizeof(Dimension));
            previous->column += own;
            previous->name = format_text("previous %s", dimension->name);
            before = grouping_of(previous, later);
        }
        add_shares(answers, answer_shares(QUESTION_HISTORY, later, now, before));
        free_grouping(now);
        free_grouping(before);
    }
    deallocate(later[REAL].cells);
    deallocate(later[SYNTHETIC].cells);
}

/* The error is the shortfall in the share of rows that obey. */
static void ask_rules(Answers *answers, const Table tables[SIDES], double work)
{
    Rules rules = find_rules(&tables[REAL], work);
    for (const Rule *rule = rules.items; rule < rules.items + rules.count; rule++) {
        double shares[SIDES];
        obeying_shares(rule, tables, shares);
        double error = fmax(shares[REAL] - shares[SYNTHETIC], 0);
        if (!isnan(shares[SYNTHETIC]))
            add_answer(answers,
                       (Answer){QUESTION_RULE, .rule = rule, .size = 1,
                                .figures = {&shares[REAL], &shares[SYNTHETIC]}, .error = error,
                                .chance = rule->excused, .excess = fmax(error - rule->excused, 0)});
    }
}

Answers ask_questions(const Table tables[SIDES], Dimensions dimensions, TotalSettings settings,
                      Scores *scores)
{
    Answers answers = answers_open(&tables[REAL], scores);
    if (tables[REAL].rows == 0 || tables->columns == 0)
        return answers;
    ask_totals(&answers, tables, dimensions, settings);
    if (tables->variables[tables->columns - 1].origin == ORIGIN_POSITION)
        ask_history(&answers, tables, dimensions);
    else
        ask_pairs(&answers, tables, dimensions, settings.work);
    for (const Dimension *one = dimensions.items; one < dimensions.items + dimensions.count; one++)
        if (tables->variables[one->column].origin == ORIGIN_CHILD_COUNT)
            ask_fanout(&answers, tables, one);
    ask_rules(&answers, tables, settings.work);
    answers.scores = NULL;
    return answers;
}
