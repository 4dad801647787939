#include "privacy/votes.h"

#include <math.h>

#include "base/common.h"
#include "base/simd.h"
#include "privacy/release.h"
#include "privacy/rows.h"
#include "privacy/state.h"

#define ROWS_PER_VOTING_CHECK 1024

/* Spelt out, as GCC leaves the plain loop scalar. Unsigned sums wrap alike for any ballot. */
typedef uint16_t Lanes __attribute__((vector_size(32), aligned(2), may_alias));

struct Teachers {
    Curator *curator;
    int count;
    size_t *starts;  /* teacher t has the rows from starts[t] to before starts[t + 1] */
    uint8_t **modes; /* [feature][row], copied in that order */
};

Teachers *teachers_open(Curator *curator, int part_count, int teacher_count)
{
    const CodedRows *rows = curator_coded_rows(curator);
    int *parts = draw_parts(curator, part_count);
    size_t *starts = ALLOCATE(size_t, teacher_count + 1);
    for (size_t unit = 0; unit < rows->unit_count; unit++)
        if (parts[unit] < teacher_count)
            starts[parts[unit]] += unit_start(rows, unit + 1) - unit_start(rows, unit);
    for (int teacher = 0; teacher < teacher_count; teacher++)
        starts[teacher + 1] += starts[teacher];

    /* Each part fills from its end, which leaves `starts` at the beginnings. */
    uint8_t **modes = ALLOCATE(uint8_t *, rows->feature_count);
    for (int feature = 0; feature < rows->feature_count; feature++)
        modes[feature] = ALLOCATE(uint8_t, starts[teacher_count]);
    for (size_t unit = 0; unit < rows->unit_count; unit++) {
        if (parts[unit] >= teacher_count)
            continue;
        check_cancel();
        for (size_t row = unit_start(rows, unit); row < unit_start(rows, unit + 1); row++) {
            size_t place = --starts[parts[unit]];
            for (int feature = 0; feature < rows->feature_count; feature++)
                modes[feature][place] = rows->modes[feature][row];
        }
    }
    deallocate(parts);
    return duplicate(&(Teachers){curator, teacher_count, starts, modes}, 1, sizeof(Teachers));
}

VECTORISED void row_similarities(const Ballot *ballot, uint8_t *const *modes, size_t row,
                                 PerQuery sums)
{
    Lanes own[sizeof(PerQuery) / (sizeof(Lanes))] = {0};
    for (int feature = 0; feature < ballot->layout.feature_count; feature++) {
        const Lanes *addend =
            (Lanes *)ballot->similarities[ballot->layout.starts[feature] + modes[feature][row]];
        for (int i = 0; i < COUNT_OF(own); i++)
            own[i] += addend[i];
    }
    memcpy(sums, own, sizeof own);
}

VECTORISED static void add_votes(const Teachers *teachers, int teacher, const Ballot *ballot,
                                 int64_t *restrict totals)
{
    size_t first = teachers->starts[teacher], end = teachers->starts[teacher + 1];
    if (first == end)
        return;
    PerQuery best = {0}, similarities = {0};
    for (size_t row = first; row < end; row++) {
        if (row % ROWS_PER_VOTING_CHECK == 0)
            check_cancel();
        row_similarities(ballot, teachers->modes, row, row == first ? best : similarities);
        for (int query = 0; row > first && query < BALLOT_QUERIES; query++)
            best[query] = GREATER(best[query], similarities[query]);
    }
    size_t level = LESSER(end - first, BAR_COUNT) - 1;
    for (int query = 0; query < BALLOT_QUERIES; query++) {
        int16_t bar = ballot->bars[level][query];
        int16_t vote = CLAMP(ballot->tie_votes[level][query], -FULL_VOTE, FULL_VOTE);
        vote = best[query] > bar ? FULL_VOTE : vote;
        vote = best[query] < bar ? -FULL_VOTE : vote;
        totals[query] += vote;
    }
}

void measure_votes(const Teachers *teachers, const Ballot *ballot, double cost, double *margins)
{
    int64_t totals[BALLOT_QUERIES] = {0};
    for (int teacher = 0; teacher < teachers->count; teacher++)
        add_votes(teachers, teacher, ballot, totals);
    for (int query = 0; query < ballot->query_count; query++)
        margins[query] = (double)totals[query] / (2 * FULL_VOTE);
    release_gaussian(teachers->curator, "teachers' votes", margins, ballot->query_count,
                     sqrt(ballot->query_count), cost);
}
