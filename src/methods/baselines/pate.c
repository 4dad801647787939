#include "methods/baselines/pate.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"
#include "privacy/votes.h"

/*
 * The noise on a total is the same for any number of teachers, so they are small. With fewer rows
 * still, the best match is so far off that a vote says little about the row itself.
 */
#define ROWS_PER_TEACHER 10.0
/* A larger table lends the teachers only about this many of its cells. */
#define MAX_TEACHER_CELLS 6e5
/* The generated rows from which the bars are set. */
#define REFERENCE_ROWS 512
/* Margins are small shares of the teachers. Labels stretch them, as far as the noise allows. */
#define LABEL_GAIN 4.0
#define MAX_LABEL_NOISE 0.25

_Static_assert(BALLOT_QUERIES == SLICE_POINTS, "a ballot holds one slice");

struct Pate {
    Curator *curator;
    Teachers *teachers;
    int queries_left;
    double query_cost;
    double label_per_vote;
    int16_t **kernels; /* [feature][mode][mode] */
    Ballot ballot;
    PerQuery reference[REFERENCE_ROWS];
    Random random;
};

/* The inner products of the modes' codes, scaled so that no row's sum overflows. */
static int16_t **similarity_kernels(const Codes *codes)
{
    int features = codes->blocks.feature_count;
    double largest_sum = 1;
    for (const Matrix *table = codes->tables; table < codes->tables + features; table++) {
        float largest = 0;
        for (int mode = 0; mode < table->rows; mode++)
            largest = fmaxf(
                largest, dot(matrix_row(*table, mode), matrix_row(*table, mode), table->columns));
        largest_sum += largest;
    }
    int16_t **kernels = ALLOCATE(int16_t *, features);
    for (int feature = 0; feature < features; feature++) {
        Matrix table = codes->tables[feature];
        int16_t *next = kernels[feature] = allocate(table.rows, table.rows * sizeof(int16_t));
        for (int mode = 0; mode < table.rows; mode++)
            for (int other = 0; other < table.rows; other++)
                *next++ = (int16_t)((INT16_MAX - 1) / largest_sum *
                                    dot(matrix_row(table, mode), matrix_row(table, other),
                                        table.columns));
    }
    return kernels;
}

Pate *pate_new(const Training *training, const Codes *codes, int query_count)
{
    double parts = ceil(training->rows / ROWS_PER_TEACHER);
    double teachers =
        fmin(parts, ceil(MAX_TEACHER_CELLS / training->feature_count / ROWS_PER_TEACHER));
    Pate *pate = ALLOCATE(Pate, 1);
    pate->curator = training->curator;
    pate->teachers = teachers_open(training->curator, (int)fmin(parts, INT32_MAX), (int)teachers);
    pate->queries_left = query_count;
    pate->query_cost = curator_remaining(training->curator) / query_count;
    pate->label_per_vote =
        1 / hypot(teachers / LABEL_GAIN, 1 / sqrt(pate->query_cost) / MAX_LABEL_NOISE);
    pate->kernels = similarity_kernels(codes);
    pate->random = (Random){scramble(training->seed)};
    int modes = count_modes(training->domains, training->feature_count);
    pate->ballot.similarities = ALLOCATE(PerQuery, modes);
    return pate;
}

static void set_queries(Pate *pate, Layout layout, const uint8_t *modes, int count)
{
    Ballot *ballot = &pate->ballot;
    ballot->layout = layout;
    ballot->query_count = count;
    for (int feature = 0; feature < layout.feature_count; feature++) {
        int size = layout_modes(layout, feature);
        for (int mode = 0; mode < size; mode++) {
            const int16_t *kernel = pate->kernels[feature] + mode * size;
            int16_t *similarities = ballot->similarities[layout.starts[feature] + mode];
            for (int query = 0; query < count; query++)
                similarities[query] = kernel[modes[query * layout.feature_count + feature]];
        }
    }
}

VECTORISED static void count_below(const Pate *pate, const PerQuery limits, PerQuery counts)
{
    PerQuery own = {0};
    for (int row = 0; row < REFERENCE_ROWS; row++)
        for (int query = 0; query < BALLOT_QUERIES; query++)
            own[query] = (int16_t)(own[query] + (pate->reference[row][query] < limits[query]));
    memcpy(counts, own, sizeof own);
}

/*
 * The bar is the median of the best similarity among `rows` generated rows. With the tie's vote, a
 * teacher whose rows are distributed like those votes zero on average.
 */
static void set_bars(Pate *pate, int rows)
{
    int16_t *bars = pate->ballot.bars[rows - 1];
    int rank = (int)(REFERENCE_ROWS * pow(0.5, 1.0 / rows));
    PerQuery trials, below, up_to;
    for (int query = 0; query < BALLOT_QUERIES; query++)
        bars[query] = INT16_MIN;
    for (int stride = 1 << 15; stride > 0; stride /= 2) {
        for (int query = 0; query < BALLOT_QUERIES; query++)
            trials[query] = (int16_t)(bars[query] + stride);
        count_below(pate, trials, below);
        for (int query = 0; query < BALLOT_QUERIES; query++)
            bars[query] = (int16_t)(below[query] <= rank ? trials[query] : bars[query]);
    }
    for (int query = 0; query < BALLOT_QUERIES; query++)
        trials[query] = (int16_t)(bars[query] + 1);
    count_below(pate, bars, below);
    count_below(pate, trials, up_to);
    for (int query = 0; query < BALLOT_QUERIES; query++) {
        double against = pow((double)below[query] / REFERENCE_ROWS, rows);
        double in_favour = 1 - pow((double)up_to[query] / REFERENCE_ROWS, rows);
        pate->ballot.tie_votes[rows - 1][query] =
            (int16_t)lround(FULL_VOTE * (against - in_favour) / (1 - against - in_favour));
    }
}

void label_by_votes(Pate *pate, const Mixture *mixture, const uint8_t *modes, int count,
                    float *labels)
{
    Layout layout = mixture->generator.layout;
    set_queries(pate, layout, modes, count);
    uint8_t **reference = mixture_draw_rows(mixture, REFERENCE_ROWS, &pate->random);
    for (int row = 0; row < REFERENCE_ROWS; row++)
        row_similarities(&pate->ballot, reference, row, pate->reference[row]);
    deallocate(reference[0]);
    deallocate(reference);
    for (int rows = 1; rows <= BAR_COUNT; rows++)
        set_bars(pate, rows);

    pate->queries_left -= count;
    double cost =
        pate->queries_left > 0 ? count * pate->query_cost : curator_remaining(pate->curator);
    double margins[BALLOT_QUERIES];
    measure_votes(pate->teachers, &pate->ballot, cost, margins);
    for (int query = 0; query < count; query++)
        labels[query] = (float)(0.5 + pate->label_per_vote * margins[query]);
}
