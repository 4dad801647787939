/*
 * SMOTE (Chawla et al., 2002), which is not private: a synthetic row lies on the segment from a
 * real row to one of its nearest neighbours of the same class. Each state of the hidden node is one
 * such point. Distances and segments are measured in modes, which are close to ranks.
 */
#include <math.h>

#include "base/common.h"
#include "base/random.h"
#include "base/simd.h"
#include "methods/method.h"
#include "privacy/rows.h"

#define NEIGHBOURS 5
/* In a large class, neighbours are sought among this many of its rows. */
#define MAX_POOL_ROWS 8192
#define POINTS_PER_ROW 4
#define MIN_POINTS 256
#define MAX_POINTS 32768
#define MAX_WEIGHTS 2e6
#define MAX_ASKED_WEIGHTS 2e7
/* A differing category counts as much as half of a number's range. */
#define MISMATCH_SQUARED 0.25F

typedef struct Smote {
    const Training *training;
    const CodedRows *rows;
    Random random;
    NetworkNode *nodes; /* the hidden one, then one per feature */
    float *masses;      /* of the points so far */
    int point_count;
} Smote;

/* Some rows of one class, laid out for measuring distances to them. */
typedef struct Pool {
    int count;
    size_t *rows;
    uint8_t *modes; /* [feature][member] */
    float *distances;
} Pool;

/* A random item from the index-th of `draws` equal slices. */
static size_t stratified_pick(Random *random, const size_t *items, size_t count, int index,
                              int draws)
{
    return items[(index * count + random_below(random, count)) / draws];
}

static Pool draw_pool(Smote *smote, const size_t *members, size_t member_count)
{
    int count = (int)LESSER(member_count, MAX_POOL_ROWS), features = smote->rows->feature_count;
    Pool pool = {count, ALLOCATE(size_t, count), allocate(count, features), ALLOCATE(float, count)};
    for (int i = 0; i < count; i++) {
        pool.rows[i] = stratified_pick(&smote->random, members, member_count, i, count);
        for (int feature = 0; feature < features; feature++)
            pool.modes[feature * count + i] = smote->rows->modes[feature][pool.rows[i]];
    }
    return pool;
}

static VECTORISED void add_distances(float *restrict distances, const uint8_t *restrict modes,
                                     int count, int mode, int ordered_count)
{
    float step = 1 / (float)GREATER(ordered_count, 1);
    for (int i = 0; i < count; i++) {
        float gap = (float)(modes[i] - mode) * step;
        float mismatch = modes[i] == mode ? 0 : MISMATCH_SQUARED;
        distances[i] += GREATER(modes[i], mode) < ordered_count ? gap * gap : mismatch;
    }
}

/* One of the row's nearest neighbours, or the row itself if it is alone. */
static size_t pick_neighbour(Smote *smote, const Pool *pool, size_t row)
{
    float *distances = memset(pool->distances, 0, pool->count * sizeof(float));
    for (int feature = 0; feature < smote->rows->feature_count; feature++)
        add_distances(distances, pool->modes + feature * pool->count, pool->count,
                      smote->rows->modes[feature][row],
                      smote->training->domains[feature].ordered_count);

    int nearest[NEIGHBOURS + 1], found = 0;
    for (int i = 0; i < pool->count; i++) {
        if ((found == NEIGHBOURS && distances[i] >= distances[nearest[found - 1]]) ||
            pool->rows[i] == row)
            continue;
        int place = found;
        for (; place > 0 && distances[nearest[place - 1]] > distances[i]; place--)
            nearest[place] = nearest[place - 1];
        nearest[place] = i;
        found = LESSER(found + 1, NEIGHBOURS);
    }
    return found ? pool->rows[nearest[random_below(&smote->random, found)]] : row;
}

/* A number falls between two adjacent modes. Anything else takes the value at one of the ends. */
static void add_point(Smote *smote, size_t row, size_t neighbour, float mass)
{
    double along = random_unit(&smote->random);
    for (int feature = 0; feature < smote->rows->feature_count; feature++) {
        const NetworkNode *node = &smote->nodes[1 + feature];
        int from = smote->rows->modes[feature][row], to = smote->rows->modes[feature][neighbour];
        double share = along;
        if (GREATER(from, to) < smote->training->domains[feature].ordered_count) {
            double position = from + along * (to - from);
            from = (int)position;
            to = (int)ceil(position);
            share = position - from;
        }
        uint16_t *weights = node->weights + (size_t)smote->point_count * node->size;
        weights[to] = (uint16_t)(share * UINT16_MAX);
        weights[from] += UINT16_MAX - weights[to];
    }
    smote->masses[smote->point_count++] = mass;
}

static void add_class(Smote *smote, const size_t *members, size_t member_count, int points)
{
    Pool pool = draw_pool(smote, members, member_count);
    for (int point = 0; point < points; point++) {
        check_cancel();
        size_t row = stratified_pick(&smote->random, members, member_count, point, points);
        add_point(smote, row, pick_neighbour(smote, &pool, row), (float)member_count / points);
    }
    deallocate(pool.rows);
    deallocate(pool.modes);
    deallocate(pool.distances);
}

static int choose_point_count(const Training *training, size_t rows)
{
    double modes = count_modes(training->domains, training->feature_count);
    double points = fmin(POINTS_PER_ROW * (double)rows, MAX_WEIGHTS / modes);
    if (training->settings->latent_points > 0)
        return (int)fmin(training->settings->latent_points, MAX_ASKED_WEIGHTS / modes);
    return (int)CLAMP(points, MIN_POINTS, MAX_POINTS);
}

static void fit(const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    int features = training->feature_count, target = training->target_feature;
    int classes = target < 0 ? 1 : training->domains[target].mode_count;
    int points = choose_point_count(training, rows->row_count), capacity = points + classes;
    Smote smote = {training,
                   rows,
                   {training->seed},
                   ALLOCATE(NetworkNode, 1 + features),
                   ALLOCATE(float, capacity)};
    for (int feature = 0; feature < features; feature++) {
        int size = training->domains[feature].mode_count;
        smote.nodes[1 + feature] =
            (NetworkNode){feature, size, 1, {0}, ALLOCATE(uint16_t, (size_t)capacity * size)};
    }

    size_t *members = ALLOCATE(size_t, rows->row_count);
    for (int label = 0; label < classes; label++) {
        size_t count = 0;
        for (size_t row = 0; row < rows->row_count; row++)
            if (target < 0 || rows->modes[target][row] == label)
                members[count++] = row;
        if (count > 0)
            add_class(&smote, members, count, (int)GREATER(points * count / rows->row_count, 1));
        report_fit_progress((label + 1.0) / classes);
    }
    deallocate(members);

    /* An empty table gives one point, at the first mode of every feature. */
    if (smote.point_count == 0) {
        smote.point_count = 1;
        for (int feature = 0; feature < features; feature++)
            smote.nodes[1 + feature].weights[0] = 1;
    }
    smote.nodes[0] = (NetworkNode){HIDDEN_NODE, smote.point_count};
    smote.nodes[0].weights = ALLOCATE(uint16_t, smote.point_count);
    quantise_weights(smote.nodes[0].weights, smote.masses, smote.point_count);
    model->network = (Network){smote.nodes, 1 + features};
}

const Method SMOTE = {.name = "smote", .is_private = false, .fit = fit};
