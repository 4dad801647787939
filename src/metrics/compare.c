#include "metrics/compare.h"

#include "base/common.h"
#include "metrics/columns.h"
#include "metrics/pairs.h"

/* Beyond this many columns fewer rows are tested, since each costs more. */
#define WIDE_TABLE 100.0

typedef struct Limits {
    int rows, cells; /* of each sample */
    int fewest_tested, most_tested;
    double risk_work, risk_cells, question_work;
} Limits;

static const Limits FULL_LIMITS = {500000, 5000000, 1000, 25000, 3e11, INFINITY, 1e9};
static const Limits BRIEF_LIMITS = {50000, 1000000, 128, 1000, 3e9, 5e6, 2e7};

ComparisonSettings default_comparison(const Variable *variables, int columns, bool brief)
{
    const Limits *limits = brief ? &BRIEF_LIMITS : &FULL_LIMITS;
    return (ComparisonSettings){
        .variables = variables,
        .columns = columns,
        .sample_rows = LESSER(limits->rows, limits->cells / GREATER(columns, 1)),
        .detailed = !brief,
        .wants_columns = true,
        .wants_pairs = true,
        .wants_questions = true,
        .wants_risk = true,
        .risk = {.closeness = !brief,
                 .fewest_tested =
                     (int)(limits->fewest_tested * CLAMP(WIDE_TABLE / (columns + 1), 0.25, 1)),
                 .most_tested = limits->most_tested,
                 .work = limits->risk_work,
                 .most_cells = limits->risk_cells},
        .question_work = limits->question_work,
        .utility = {.folds = 5, .rows = 10000},
    };
}

static void score_sizes(Scores *scores, const Table tables[SIDES])
{
    add_score(scores, (Score){"original_rows", .value = (double)tables[REAL].total_rows});
    add_score(scores, (Score){"original_rows_sampled", .value = tables[REAL].rows});
    add_score(scores, (Score){"synthetic_rows", .value = (double)tables[SYNTHETIC].total_rows});
    add_score(scores, (Score){"synthetic_rows_sampled", .value = tables[SYNTHETIC].rows});
}

static Table sample_of(RowSource *source, const ComparisonSettings *settings, RowSink *observer)
{
    return draw_sample(source, settings->variables, settings->columns, settings->sample_rows,
                       observer);
}

static TotalSettings total_settings(RowSource *real, RowSource *synthetic,
                                    const ComparisonSettings *settings)
{
    bool rereads = settings->detailed;
    return (TotalSettings){{rereads ? real : NULL, rereads ? synthetic : NULL},
                           (double)settings->synthetic_rows,
                           settings->question_work};
}

Comparison compare_sources(RowSource *real, RowSource *synthetic, RowSource *holdout,
                           const ComparisonSettings *settings)
{
    Comparison result = {0};
    Table *tables = result.tables;
    Scores *scores = &result.scores;

    tables[REAL] = sample_of(real, settings, NULL);
    Risk *risk = settings->wants_risk ? risk_open(&tables[REAL], &settings->risk) : NULL;
    /* A model's first rows are as fair a sample as any, so the rest need not be made. */
    bool first_rows_suffice = is_too_large(&tables[REAL], &settings->risk);
    if (first_rows_suffice)
        synthetic->limit = settings->sample_rows;
    tables[SYNTHETIC] = sample_of(synthetic, settings, risk ? risk_synthetic_sink(risk) : NULL);
    if (first_rows_suffice)
        tables[SYNTHETIC].total_rows = GREATER(settings->synthetic_rows, tables[SYNTHETIC].rows);
    score_sizes(scores, tables);

    if (risk)
        score_risk(scores, risk, real, &tables[SYNTHETIC]);
    if (settings->wants_attribution)
        score_attribution(scores, tables, settings->attribution);
    if (settings->wants_utility) {
        Table test = holdout ? sample_of(holdout, settings, NULL) : (Table){0};
        int first = scores->count;
        score_utility(scores, tables, holdout ? &test : NULL, settings->utility);
        for (int i = first; i < scores->count; i++)
            scores->items[i].from_holdout = holdout != NULL;
    }
    if (settings->wants_columns || settings->wants_pairs)
        result.profiles = profile_tables(tables);
    if (settings->wants_columns)
        score_columns(scores, tables, result.profiles, settings->detailed);
    if (settings->wants_pairs)
        score_pairs(scores, result.profiles, settings->columns, settings->detailed);
    if (settings->wants_questions)
        result.answers = ask_questions(tables, choose_dimensions(&tables[REAL], settings->lent),
                                       total_settings(real, synthetic, settings),
                                       settings->detailed ? scores : NULL);
    return result;
}
