#include "methods/gan/draws.h"

#include "base/common.h"
#include "methods/marginals/resolutions.h"
#include "nn/vectors.h"

#define LAYER_WIDTH 64
#define MOMENTUM_DECAY 0.5F
#define VARIANCE_DECAY 0.995F
/* The sample of real rows. Training could hardly look at more. */
#define MAX_ROWS (1 << 18)
#define MAX_CELLS (1 << 23)
/* A number with at most this many modes counts as a category. */
#define FEW_MODES 10
/* No further feature gives conditions once there are this many. */
#define ENOUGH_GROUPS 1024
#define CLUSTERS 8
#define CLUSTERING_DRAWS 4096

static uint8_t *held_row(const Draws *draws, int row)
{
    return draws->rows + (size_t)row * draws->codes.blocks.feature_count;
}

/* One row from each of equal stretches of the table, which is all of them if they fit. */
static void hold_rows(Draws *draws, RealRows rows)
{
    int features = draws->codes.blocks.feature_count;
    draws->row_count = (int)LESSER(rows.count, (size_t)LESSER(MAX_ROWS, MAX_CELLS / features));
    draws->rows = allocate(draws->row_count, features);
    for (int row = 0; row < draws->row_count; row++) {
        check_cancel();
        size_t source =
            (row * rows.count + random_below(&draws->random, rows.count)) / draws->row_count;
        for (int feature = 0; feature < features; feature++)
            held_row(draws, row)[feature] = rows.modes[feature][source];
    }
}

/* Each row's label is `stride` bytes after the last. All labels together get a chance of 1. */
static void add_groups(Draws *draws, const uint8_t *labels, int stride, int label_count,
                       int first_condition, const float *shares, double rows)
{
    REALLOCATE(draws->groups, draws->group_count + label_count);
    Group *groups = memset(draws->groups + draws->group_count, 0, label_count * sizeof(Group));
    double earlier = draws->group_count ? groups[-1].chance_so_far : 0;
    draws->group_count += label_count;
    for (int row = 0; row < draws->row_count; row++)
        groups[labels[(size_t)row * stride]].member_count++;

    double counts[MAX_MODES], chances[MAX_MODES], total_count = 0, total_chance = 0;
    for (int label = 0; label < label_count; label++) {
        counts[label] = draws->row_count ? groups[label].member_count : rows * shares[label];
        chances[label] = draws->conditioning == ON_MODES ? log1p(counts[label]) : counts[label];
        total_count += counts[label];
        total_chance += chances[label];
    }
    for (int label = 0; label < label_count; label++) {
        double chance = chances[label] / total_chance;
        earlier += chance;
        groups[label] = (Group){first_condition + label, earlier,
                                chance > 0 ? (float)log(counts[label] / total_count / chance) : 0,
                                ALLOCATE(int, groups[label].member_count)};
    }
    for (int row = 0; row < draws->row_count; row++) {
        Group *group = &groups[labels[(size_t)row * stride]];
        group->members[group->member_count++] = row;
    }
    check_cancel();
}

static void group_by_feature(Draws *draws, const Training *training, int feature)
{
    int first_mode = 0;
    for (int earlier = 0; earlier < feature; earlier++)
        first_mode += training->domains[earlier].mode_count;
    const Domain *domain = &training->domains[feature];
    add_groups(draws, draws->rows + (draws->row_count ? feature : 0), training->feature_count,
               domain->mode_count, first_mode, mode_shares(domain), training->rows);
    draws->shape.conditions_per_point = 1;
    draws->shape.imposes_mode = true;
}

static void group_by_categories(Draws *draws, const Training *training)
{
    for (int feature = 0; feature < training->feature_count; feature++) {
        const Domain *domain = &training->domains[feature];
        if (domain->mode_count > 1 && domain->ordered_count <= FEW_MODES &&
            draws->group_count < ENOUGH_GROUPS)
            group_by_feature(draws, training, feature);
    }
}

static int nearest_centre(Matrix centres, const float *vector)
{
    int nearest = 0;
    float least = INFINITY;
    for (int cluster = 0; cluster < centres.rows; cluster++) {
        const float *centre = matrix_row(centres, cluster);
        float distance =
            dot(centre, centre, centres.columns) - 2 * dot(centre, vector, centres.columns);
        if (distance < least) {
            least = distance;
            nearest = cluster;
        }
    }
    return nearest;
}

/* Sequential k-means (MacQueen, 1967): each drawn row moves the mean that is nearest to it. */
static void group_by_clusters(Draws *draws)
{
    int width = layout_width(draws->codes.blocks), sizes[CLUSTERS] = {0};
    Matrix centres = matrix_new(CLUSTERS, width);
    float *vector = ALLOCATE(float, width);
    for (int draw = 0; draw < CLUSTERING_DRAWS; draw++) {
        check_cancel();
        int row = (int)random_below(&draws->random, draws->row_count);
        encode_row(&draws->codes, held_row(draws, row), vector);
        int cluster = draw < CLUSTERS ? draw : nearest_centre(centres, vector);
        float pull = 1.F / (float)++sizes[cluster];
        scale_vector(matrix_row(centres, cluster), 1 - pull, width);
        add_scaled(matrix_row(centres, cluster), pull, vector, width);
    }
    uint8_t *labels = ALLOCATE(uint8_t, draws->row_count);
    for (int row = 0; row < draws->row_count; row++) {
        check_cancel();
        encode_row(&draws->codes, held_row(draws, row), vector);
        labels[row] = (uint8_t)nearest_centre(centres, vector);
    }
    add_groups(draws, labels, 1, CLUSTERS, 0, NULL, 0);
    draws->shape.conditions_per_point = 1;
    draws->shape.condition_count = CLUSTERS;
}

Draws *draws_new(const Recipe *recipe, const Training *training, Random *random)
{
    Draws *draws = ALLOCATE(Draws, 1);
    *draws = (Draws){recipe->conditioning, codes_new(training->domains, training->feature_count),
                     .shape = {LAYER_WIDTH, MOMENTUM_DECAY, VARIANCE_DECAY, .codes = &draws->codes},
                     .random = {random_bits(random)}};
    hold_rows(draws, recipe->rows);
    if (recipe->conditioning == ON_MODES)
        group_by_categories(draws, training);
    else if (recipe->conditioning == ON_CLASSES && training->target_feature >= 0)
        group_by_feature(draws, training, training->target_feature);
    else if (recipe->conditioning == ON_CLASSES && draws->row_count > 0)
        group_by_clusters(draws);
    else if (recipe->conditioning == ON_REAL_ROWS && draws->row_count > 0)
        draws->shape.conditions_per_point = training->feature_count;
    return draws;
}

/* Never one whose chance is zero. */
static int draw_group(Draws *draws)
{
    int low = 0, high = draws->group_count - 1;
    double chance = random_unit(&draws->random) * draws->groups[high].chance_so_far;
    while (low < high) {
        int middle = (low + high) / 2;
        if (draws->groups[middle].chance_so_far < chance)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void draw_points(Draws *draws, Mixture *mixture)
{
    const Generator *generator = &mixture->generator;
    /* Uniform, with a variance of 1. */
    for (int input = 0; input < generator->noise_width; input++)
        for (int point = 0; point < mixture->point_count; point++)
            matrix_row(mixture->pass.noise, input)[point] =
                (float)((random_unit(&draws->random) - 0.5) * sqrt(12));

    int *condition = mixture->pass.conditions;
    for (int point = 0; point < mixture->point_count; point++) {
        mixture->log_weights[point] = -logf((float)mixture->point_count);
        if (draws->group_count > 0) {
            int group = draws->point_groups[point % SLICE_POINTS] = draw_group(draws);
            *condition++ = draws->groups[group].condition;
            mixture->log_weights[point] += draws->groups[group].log_weight;
        } else if (generator->conditions_per_point > 0) {
            const uint8_t *modes = draw_real_row(draws, point);
            for (int feature = 0; feature < generator->layout.feature_count; feature++)
                *condition++ = generator->layout.starts[feature] + modes[feature];
        }
    }
}

const uint8_t *draw_real_row(Draws *draws, int point)
{
    if (draws->group_count == 0)
        return held_row(draws, (int)random_below(&draws->random, draws->row_count));
    const Group *group = &draws->groups[draws->point_groups[point]];
    return held_row(draws, group->members[random_below(&draws->random, group->member_count)]);
}
