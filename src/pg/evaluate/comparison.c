#include "pg/evaluate/comparison.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/common.h"
#include "base/parallel.h"
#include "pg/util/names.h"
#include "pg/util/query.h"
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

static RowSource *holdout_source(ComparedQuery query, Oid holdout)
{
    query.from[REAL] = makeStringInfo();
    appendStringInfoString(query.from[REAL], relation_sql_name(holdout));
    return query_source(query_sql(&query, REAL), query.readings);
}

static Comparison compare_query(const ComparedQuery *query, const ComparisonSettings *settings)
{
    const ComparisonPlan *plan = &query->table->plan;
    RowSource *real = query_source(query_sql(query, REAL), query->readings);
    RowSource *synthetic = query_source(query_sql(query, SYNTHETIC), query->readings);
    RowSource *holdout = settings->wants_utility && OidIsValid(plan->holdout)
                             ? holdout_source(*query, plan->holdout)
                             : NULL;
    /* The owner may have set the relation to billions of rows, which must not slow training. */
    if (!settings->detailed)
        synthetic->limit = Max(settings->synthetic_rows, 1);
    Comparison comparison;
    PG_TRY();
    {
        parallel_set_threads(count_threads());
        comparison = compare_sources(real, synthetic, holdout, settings);
    }
    PG_FINALLY();
    {
        parallel_set_threads(1);
    }
    PG_END_TRY();
    return comparison;
}

static char *copy_text(const char *text)
{
    return text ? pstrdup(text) : NULL;
}

static void add_results(TableResult *result, const ComparedQuery *query,
                        const ComparisonSettings *settings, Observer *observer)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth comparison", ALLOCSET_DEFAULT_SIZES);
    MemoryContext lasting = MemoryContextSwitchTo(memory);
    Comparison comparison = compare_query(query, settings);
    if (observer)
        observer->observe(observer, query, &comparison);
    MemoryContextSwitchTo(lasting);
    for (int i = 0; i < comparison.scores.count; i++) {
        Score score = comparison.scores.items[i];
        add_score(&result->scores, (Score){pstrdup(score.metric), copy_text(score.column),
                                           copy_text(score.other_column), score.value,
                                           copy_text(score.reason), score.from_holdout});
    }
    merge_summaries(&result->summary, &comparison.answers.summary);
    MemoryContextDelete(memory);
}

/* A public table lists each value once, so the rows that refer to it say which are common. */
static void lend_dimensions(Dimensions *lent, const ComparedQuery *query, const JoinPath *path)
{
    ComparedQuery *own = own_query(path->table);
    own->columns = path->columns;
    Table sample = draw_sample(query_source(query_sql(own, REAL), own->readings),
                               query->variables + path->first_column, path->columns,
                               path->table->plan.settings.sample_rows, NULL);
    Dimensions found = choose_dimensions(&sample, (Dimensions){0});
    deallocate(sample.cells);
    REALLOCATE(lent->items, lent->count + found.count);
    for (Dimension *one = found.items; one < found.items + found.count; one++) {
        one->column += path->first_column;
        if (!path->table->is_public || query->variables[one->column].is_number)
            lent->items[lent->count++] = *one;
    }
}

static ComparisonSettings questions_only(const ComparedQuery *query)
{
    const ComparisonSettings *own = &query->table->plan.settings;
    ComparisonSettings settings = default_comparison(query->variables, query->columns, false);
    settings.sample_rows = Min(settings.sample_rows, own->sample_rows);
    settings.synthetic_rows = own->synthetic_rows;
    settings.wants_columns = settings.wants_pairs = settings.wants_risk = false;
    for (int column = 0; query->paths && column < query->columns; column++)
        if (query->paths[column]->through && query->paths[column]->first_column == column)
            lend_dimensions(&settings.lent, query, query->paths[column]);
    return settings;
}

TableResult compare_table(const TableSet *set, int table, Observer *observer)
{
    const ComparisonPlan *plan = &set->tables[table].plan;
    TableResult result = {0};
    add_results(&result, own_query(&set->tables[table]), &plan->settings, observer);
    if (plan->settings.wants_columns)
        score_unmatched(&result.scores, plan);
    if (!plan->settings.wants_questions)
        return result;
    ListCell *cell;
    foreach(cell, plan->settings.detailed ? linked_queries(set, table) : NIL) {
        ComparisonSettings settings = questions_only(lfirst(cell));
        /* These queries call functions, which must not be a user's of the same name. */
        int level = NewGUCNestLevel();
        pin_setting("search_path", "pg_catalog, pg_temp");
        add_results(&result, lfirst(cell), &settings, observer);
        AtEOXact_GUC(false, level);
    }
    score_summary(&result.scores, &result.summary);
    return result;
}

Scores schema_scores(const TableSet *set, const TableResult *results)
{
    Scores scores = {0};
    ErrorSummary summary = {0};
    bool has_questions = false;
    for (int table = 0; table < set->count; table++) {
        const char *name = set->tables[table].name;
        for (int i = 0; i < results[table].scores.count; i++) {
            Score score = results[table].scores.items[i];
            score.column = score.column ? psprintf("%s: %s", name, score.column) : name;
            add_score(&scores, score);
        }
        merge_summaries(&summary, &results[table].summary);
        has_questions |= set->tables[table].plan.settings.wants_questions;
    }
    if (has_questions)
        score_summary(&scores, &summary);
    return scores;
}
