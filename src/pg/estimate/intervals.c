#include "pg/estimate/intervals.h"

#include <math.h>

#include "utils/memutils.h"

#include "base/common.h"
#include "model/replica.h"
#include "pg/estimate/figures.h"
#include "pg/scan/replicas.h"
#include "pg/store/cache.h"
#include "pg/store/replica_counts.h"

/* Of the answer. Sums of the same numbers in another order differ by less. */
#define LEAST_SPREAD 1e-9

typedef struct Asking {
    const Question *question;
    Answers answers;
} Asking;

static void ask(void *argument)
{
    Asking *asking = argument;
    asking->answers = ask_question(asking->question);
}

static int compare_keys(const void *first, const void *second)
{
    return compareJsonbContainers(&((const Answer *)first)->key->root,
                                  &((const Answer *)second)->key->root);
}

static void sort_by_key(Answers answers)
{
    qsort(answers.rows, answers.count, sizeof(Answer), compare_keys);
    for (int row = 1; row < answers.count; row++)
        if (compare_keys(&answers.rows[row - 1], &answers.rows[row]) == 0)
            ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
                    errmsg("the keys do not tell the rows of the query apart"),
                    errhint("Name the columns that it groups by in \"keys\", such as "
                            "'{country, month}'."));
}

/* Zero if no model was read, or one that has no replicas. */
static int count_replicas(const List *relations)
{
    int most = 0;
    ListCell *relation;
    foreach(relation, relations) {
        if (!has_replicas(load_model(lfirst_oid(relation))))
            return 0;
        int count = replica_count(lfirst_oid(relation));
        most = Max(most, count);
    }
    return most;
}

/* [figure]: whether it may have an interval. NULL if none may. */
static bool *find_supported_figures(const Question *question)
{
    bool *supported = ALLOCATE(bool, list_length(question->figures)), has_any = false;
    ListCell *cell;
    foreach(cell, question->figures) {
        Ingredients found = find_ingredients(question->query, ((TargetEntry *)lfirst(cell))->resno);
        has_any |= supported[foreach_current_index(cell)] =
            found.has_total && !found.has_other_aggregate && !found.has_made_up_column;
    }
    foreach(cell, question->keys)
        has_any &= !find_ingredients(question->query, ((TargetEntry *)lfirst(cell))->resno)
                        .has_made_up_column;
    return has_any ? supported : NULL;
}

/* A row or a figure that the replica lacks makes its sum NaN. */
static void add_squared_deviations(const Question *question, Answers own, int replica, double *sums)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth replica", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Asking asking = {question};
    run_on_replica(replica, ask, &asking);
    sort_by_key(asking.answers);
    for (const Answer *row = own.rows; row < own.rows + own.count; row++) {
        const Answer *match =
            bsearch(row, asking.answers.rows, asking.answers.count, sizeof *row, compare_keys);
        for (int figure = 0; figure < list_length(question->figures); figure++)
            *sums++ += match ? pow(match->figures[figure] - row->figures[figure], 2) : NAN;
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

/* The 97.5th percentile of Student's t, by the Cornish-Fisher expansion. */
static double t_quantile(int degrees)
{
    return 1.96 + 2.372 / degrees + 2.822 / pow(degrees, 2) + 2.556 / pow(degrees, 3);
}

Estimates estimate_answers(const Question *question)
{
    Asking asking = {question};
    int replicas = count_replicas(run_on_replica(NO_REPLICA, ask, &asking));
    Answers own = asking.answers;
    sort_by_key((Answers){duplicate(own.rows, own.count, sizeof(Answer)), own.count});

    int figures = list_length(question->figures);
    const bool *supported = replicas > 0 ? find_supported_figures(question) : NULL;
    double *widths = ALLOCATE(double, (size_t)own.count *figures);
    for (int replica = 1; supported && replica <= replicas; replica++)
        add_squared_deviations(question, own, replica, widths);
    for (size_t cell = 0; cell < (size_t)own.count * figures; cell++) {
        double spread = supported && supported[cell % figures] ? sqrt(widths[cell] / replicas) : 0;
        /* Replicas that all agree do not show that the source does. */
        bool varies =
            spread > LEAST_SPREAD * fabs(own.rows[cell / figures].figures[cell % figures]);
        widths[cell] = varies && isfinite(spread) ? t_quantile(replicas) * spread : NAN;
    }
    return (Estimates){own, widths};
}
