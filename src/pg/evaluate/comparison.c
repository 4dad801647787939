#include "pg/evaluate/comparison.h"

#include "base/parallel.h"
#include "pg/util/settings.h"

static void score_unmatched(Scores *scores, const ComparisonPlan *plan)
{
    ListCell *cell;
    foreach(cell, plan->unmatched) {
        const char *name = lfirst(cell);
        Oid type = named_column_type(plan->request.relations[REAL], name);
        const char *reason = OidIsValid(type) ? "the synthetic relation has no such column"
                                              : "the original has no such column";
        if (!OidIsValid(type))
            type = named_column_type(plan->request.relations[SYNTHETIC], name);
        bool is_number = OidIsValid(type) && reading_of_type(type).quantity != QUANTITY_NONE;
        add_score(scores, (Score){is_number ? "ks" : "tvd", name, .reason = reason});
    }
}

Comparison run_comparison(const ComparisonPlan *plan)
{
    const ComparisonRequest *request = &plan->request;
    RowSource *real = relation_source(request->relations[REAL], plan->names[REAL], plan->readings);
    RowSource *synthetic =
        relation_source(request->relations[SYNTHETIC], plan->names[SYNTHETIC], plan->readings);
    /* The owner may have set the relation to billions of rows, which must not slow training. */
    if (!plan->settings.detailed)
        synthetic->limit = Max(request->synthetic_rows, 1);
    RowSource *holdout = OidIsValid(plan->holdout)
                             ? relation_source(plan->holdout, plan->names[REAL], plan->readings)
                             : NULL;
    Comparison comparison;
    PG_TRY();
    {
        parallel_set_threads(training_threads);
        comparison = compare_sources(real, synthetic, holdout, &plan->settings);
    }
    PG_FINALLY();
    {
        parallel_set_threads(1);
    }
    PG_END_TRY();
    if (plan->settings.wants_columns)
        score_unmatched(&comparison.scores, plan);
    if (plan->settings.wants_questions)
        score_summary(&comparison.scores, &comparison.answers.summary);
    return comparison;
}
