#include "methods/baselines/conditions.h"

#include "base/common.h"
#include "marginals/resolutions.h"
#include "nn/vectors.h"

#define NOISE_WIDTH 31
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

static uint8_t *held_row(const Conditions *conditions, int row)
{
    return conditions->rows + (size_t)row * conditions->codes.blocks.feature_count;
}

/* One row from each of equal stretches of the table, which is all of them if they fit. */
static void hold_rows(Conditions *conditions, RealRows rows)
{
    int features = conditions->codes.blocks.feature_count;
    conditions->row_count = (int)LESSER(rows.count, (size_t)LESSER(MAX_ROWS, MAX_CELLS / features));
    conditions->rows = allocate(conditions->row_count, features);
    for (int row = 0; row < conditions->row_count; row++) {
        check_cancel();
        size_t source = (row * rows.count + random_below(&conditions->random, rows.count)) /
                        conditions->row_count;
        for (int feature = 0; feature < features; feature++)
            held_row(conditions, row)[feature] = rows.modes[feature][source];
    }
}

/* Each row's label is `stride` bytes after the last. All labels together get a chance of 1. */
static void add_groups(Conditions *conditions, const uint8_t *labels, int stride, int label_count,
                       int first_condition, const float *shares, double rows)
{
    REALLOCATE(conditions->groups, conditions->group_count + label_count);
    Group *groups =
        memset(conditions->groups + conditions->group_count, 0, label_count * sizeof(Group));
    double earlier = conditions->group_count ? groups[-1].chance_so_far : 0;
    conditions->group_count += label_count;
    for (int row = 0; row < conditions->row_count; row++)
        groups[labels[(size_t)row * stride]].member_count++;

    double counts[MAX_MODES], chances[MAX_MODES], total_count = 0, total_chance = 0;
    for (int label = 0; label < label_count; label++) {
        counts[label] = conditions->row_count ? groups[label].member_count : rows * shares[label];
        chances[label] =
            conditions->conditioning == ON_MODES ? log1p(counts[label]) : counts[label];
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
    for (int row = 0; row < conditions->row_count; row++) {
        Group *group = &groups[labels[(size_t)row * stride]];
        group->members[group->member_count++] = row;
    }
    check_cancel();
}

static void group_by_feature(Conditions *conditions, const Training *training, int feature)
{
    int first_mode = count_modes(training->domains, feature);
    const Domain *domain = &training->domains[feature];
    add_groups(conditions, conditions->rows + (conditions->row_count ? feature : 0),
               training->feature_count, domain->mode_count, first_mode, mode_shares(domain),
               training->rows);
    conditions->shape.conditions_per_point = 1;
    conditions->imposes_mode = true;
}

static void group_by_categories(Conditions *conditions, const Training *training)
{
    for (int feature = 0; feature < training->feature_count; feature++) {
        const Domain *domain = &training->domains[feature];
        if (domain->mode_count > 1 && domain->ordered_count <= FEW_MODES &&
            conditions->group_count < ENOUGH_GROUPS)
            group_by_feature(conditions, training, feature);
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
static void group_by_clusters(Conditions *conditions)
{
    int width = layout_width(conditions->codes.blocks), sizes[CLUSTERS] = {0};
    Matrix centres = matrix_new(CLUSTERS, width);
    float *vector = ALLOCATE(float, width);
    for (int draw = 0; draw < CLUSTERING_DRAWS; draw++) {
        check_cancel();
        int row = (int)random_below(&conditions->random, conditions->row_count);
        encode_row(&conditions->codes, held_row(conditions, row), vector);
        int cluster = draw < CLUSTERS ? draw : nearest_centre(centres, vector);
        float pull = 1.F / (float)++sizes[cluster];
        scale_vector(matrix_row(centres, cluster), 1 - pull, width);
        add_scaled(matrix_row(centres, cluster), pull, vector, width);
    }
    uint8_t *labels = ALLOCATE(uint8_t, conditions->row_count);
    for (int row = 0; row < conditions->row_count; row++) {
        check_cancel();
        encode_row(&conditions->codes, held_row(conditions, row), vector);
        labels[row] = (uint8_t)nearest_centre(centres, vector);
    }
    add_groups(conditions, labels, 1, CLUSTERS, 0, NULL, 0);
    conditions->shape.conditions_per_point = 1;
    conditions->shape.condition_count = CLUSTERS;
}

Conditions *conditions_new(const Recipe *recipe, const Training *training, Random *random)
{
    Conditions *conditions = ALLOCATE(Conditions, 1);
    *conditions =
        (Conditions){recipe->conditioning, codes_new(training->domains, training->feature_count),
                     .shape = {NOISE_WIDTH, LAYER_WIDTH, MOMENTUM_DECAY, VARIANCE_DECAY,
                               .codes = &conditions->codes},
                     .random = {random_bits(random)}};
    hold_rows(conditions, recipe->rows);
    if (recipe->conditioning == ON_MODES)
        group_by_categories(conditions, training);
    else if (recipe->conditioning == ON_CLASSES && training->target_feature >= 0)
        group_by_feature(conditions, training, training->target_feature);
    else if (recipe->conditioning == ON_CLASSES && conditions->row_count > 0)
        group_by_clusters(conditions);
    else if (recipe->conditioning == ON_REAL_ROWS && conditions->row_count > 0)
        conditions->shape.conditions_per_point = training->feature_count;
    return conditions;
}

/* Never one whose chance is zero. */
static int draw_group(Conditions *conditions)
{
    int low = 0, high = conditions->group_count - 1;
    double chance = random_unit(&conditions->random) * conditions->groups[high].chance_so_far;
    while (low < high) {
        int middle = (low + high) / 2;
        if (conditions->groups[middle].chance_so_far < chance)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void draw_points(Conditions *conditions, Mixture *mixture)
{
    const Generator *generator = &mixture->generator;
    /* Uniform, with a variance of 1. */
    for (int input = 0; input < generator->noise_width; input++)
        for (int point = 0; point < mixture->point_count; point++)
            matrix_row(mixture->pass.noise, input)[point] =
                (float)((random_unit(&conditions->random) - 0.5) * sqrt(12));

    matrix_clear(mixture->pass.offsets);
    int *condition = mixture->pass.conditions;
    for (int point = 0; point < mixture->point_count; point++) {
        mixture->log_weights[point] = -logf((float)mixture->point_count);
        if (conditions->group_count > 0) {
            int group = conditions->point_groups[point % SLICE_POINTS] = draw_group(conditions);
            *condition++ = conditions->groups[group].condition;
            mixture->log_weights[point] += conditions->groups[group].log_weight;
            if (conditions->imposes_mode)
                mixture_impose_condition(mixture, point);
        } else if (generator->conditions_per_point > 0) {
            const uint8_t *modes = draw_real_row(conditions, point);
            for (int feature = 0; feature < generator->layout.feature_count; feature++)
                *condition++ = generator->layout.starts[feature] + modes[feature];
        }
    }
}

const uint8_t *draw_real_row(Conditions *conditions, int point)
{
    if (conditions->group_count == 0)
        return held_row(conditions, (int)random_below(&conditions->random, conditions->row_count));
    const Group *group = &conditions->groups[conditions->point_groups[point]];
    return held_row(conditions,
                    group->members[random_below(&conditions->random, group->member_count)]);
}
