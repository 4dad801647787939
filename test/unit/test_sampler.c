/* Every seed is fixed, so these tests cannot fail by chance. */
#include "support/unit.h"

#include "base/common.h"
#include "model/ordering.h"
#include "model/sampler.h"
#include "model/sequence.h"
#include "support/example_model.h"

#define CELLS 243 /* EXAMPLE_MODES ^ EXAMPLE_FEATURES */
#define ROWS 100000

typedef double ModeShares[EXAMPLE_FEATURES][EXAMPLE_MODES];

static const ModeShares UNRESTRICTED = {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}};

static int mode_of(Draw draw)
{
    return GREATER(draw.bin_index - 1, 0);
}

/* Adds up the probability of every assignment of the nodes from `index` on. */
static void enumerate(const Network *network, const ModeShares shares, int index, int *states,
                      int cell, double mass, double *joint)
{
    if (index == network->node_count) {
        joint[cell] += mass;
        return;
    }
    const NetworkNode *node = &network->nodes[index];
    size_t row = 0;
    for (int i = 0; i < node->parent_count; i++)
        row = row * network->nodes[node->parents[i]].size + states[node->parents[i]];
    const uint16_t *weights = node->weights + row * node->size;
    double total = 0;
    for (int state = 0; state < node->size; state++)
        total += weights[state];
    bool hidden = node->feature == HIDDEN_NODE;
    for (int state = 0; state < node->size; state++) {
        states[index] = state;
        enumerate(network, shares, index + 1, states, hidden ? cell : cell * EXAMPLE_MODES + state,
                  mass * weights[state] / total * (hidden ? 1 : shares[node->feature][state]),
                  joint);
    }
}

static void assert_joint_is_exact(const Model *model, Sampler *sampler, const ModeShares shares,
                                  uint32_t attempt)
{
    double joint[CELLS] = {0}, counts[CELLS] = {0}, total = 0;
    enumerate(&model->network, shares, 0, (int[EXAMPLE_FEATURES + 1]){0}, 0, 1, joint);
    for (int cell = 0; cell < CELLS; cell++)
        total += joint[cell];
    for (int row = 0; row < ROWS; row++) {
        Draw draws[EXAMPLE_FEATURES];
        sampler_draw(sampler, row, attempt, draws);
        int cell = 0;
        for (int i = 0; i < EXAMPLE_FEATURES; i++)
            cell = cell * EXAMPLE_MODES + mode_of(draws[i]);
        counts[cell]++;
    }
    for (int cell = 0; cell < CELLS; cell++) {
        double expected = ROWS * joint[cell] / total;
        assert_near(counts[cell], expected, expected > 0 ? 5 * sqrt(expected) + 2 : 0);
    }
}

static void draws_follow_the_joint_distribution(void **state)
{
    Model *models[] = {example_mixture(9), example_tree()};
    for (int i = 0; i < COUNT_OF(models); i++)
        for (uint32_t attempt = 0; attempt < 2; attempt++)
            assert_joint_is_exact(models[i], sampler_open(models[i], 1, NULL, NULL, 0),
                                  UNRESTRICTED, attempt);
}

static void conditions_are_exact(void **state)
{
    const Condition conditions[] = {
        {0, .labels = (char *[]){"c", "b", "unknown"}, .label_count = 3},
        {3, .allow_null = true, .ranges = (NumberRange[]){{7, 12}, {2, 8}}, .range_count = 2},
        {4, .ranges = (NumberRange[]){{5, INFINITY}}, .range_count = 1},
        {4, .allow_null = true, .ranges = (NumberRange[]){{-INFINITY, 10}}, .range_count = 1},
    };
    const ModeShares shares = {{0.25, 1, 0}, {1, 1, 1}, {1, 1, 1}, {0.8, 0.3, 1}, {0.5, 0.1, 0}};
    Model *models[] = {example_mixture(9), example_tree()};
    for (int i = 0; i < COUNT_OF(models); i++) {
        Sampler *sampler = sampler_open(models[i], 2, NULL, conditions, COUNT_OF(conditions));
        assert_joint_is_exact(models[i], sampler, shares, 0);
        for (int row = 0; row < 1000; row++) {
            Draw draws[EXAMPLE_FEATURES];
            sampler_draw(sampler, row, 0, draws);
            assert_between(draws[4].number, 5, 10);
            assert_string_not_equal(draws[0].bin->label, "a");
        }
    }
}

static void impossible_conditions_give_no_sampler(void **state)
{
    Model *model = example_tree();
    Condition between = {1, .ranges = (NumberRange[]){{3.2, 3.8}, {NAN, NAN}}, .range_count = 2};
    assert_null(sampler_open(model, 0, NULL, &between, 1));

    /* Each is possible alone, but the weight that joins them is zero. */
    Condition both[] = {{0, .labels = (char *[]){"c"}, .label_count = 1}, {1, .allow_null = true}};
    assert_non_null(sampler_open(model, 0, NULL, both, 1));
    assert_non_null(sampler_open(model, 0, NULL, both + 1, 1));
    assert_null(sampler_open(model, 0, NULL, both, 2));
}

static void a_value_depends_on_neither_order_nor_other_features(void **state)
{
    Model *model = example_tree();
    Sampler *all = sampler_open(model, 3, NULL, NULL, 0);
    Sampler *one = sampler_open(model, 3, (bool[EXAMPLE_FEATURES]){[3] = true}, NULL, 0);
    Draw forward[700][EXAMPLE_FEATURES] = {0};
    for (int row = 0; row < 700; row++) {
        sampler_draw(all, row, 1, forward[row]);
        sampler_draw(all, row, 0, forward[row]);
    }
    for (int row = 699; row >= 0; row--) {
        Draw draws[EXAMPLE_FEATURES] = {0};
        sampler_draw(one, row, 0, draws);
        assert_int_equal(draws[3].bin_index, forward[row][3].bin_index);
        assert_true(draws[3].number == forward[row][3].number);
    }
}

static void any_prefix_is_stratified_down_to_single_values(void **state)
{
    Model *model = example_mixture(1);
    model->network.nodes[3].weights = (uint16_t[]){1, 1, 0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        Sampler *sampler = sampler_open(model, seed, NULL, NULL, 0);
        int counts[20] = {0};
        for (int row = 0; row < 20000; row++) {
            Draw draws[EXAMPLE_FEATURES];
            sampler_draw(sampler, row, 0, draws);
            counts[(int)draws[2].number]++;
        }
        /* Independent draws would have a standard deviation of 31. */
        for (int value = 0; value < 20; value++)
            assert_near(counts[value], 1000, 10);
    }
}

/* How often feature 1 is NULL in both of two series of draws, less what independence predicts. */
static double covariance(Sampler *first, Sampler *second, uint32_t attempt)
{
    double a = 0, b = 0, both = 0;
    for (int row = 0; row < ROWS; row++) {
        Draw one[EXAMPLE_FEATURES], other[EXAMPLE_FEATURES];
        sampler_draw(first, row, 0, one);
        sampler_draw(second, row, attempt, other);
        a += mode_of(one[1]) == 2;
        b += mode_of(other[1]) == 2;
        both += mode_of(one[1]) == 2 && mode_of(other[1]) == 2;
    }
    return both / ROWS - a / ROWS * b / ROWS;
}

static void seeds_salts_and_attempts_are_unrelated(void **state)
{
    Model *model = example_mixture(4);
    Sampler *first = sampler_open(model, 0, NULL, NULL, 0);
    assert_true(covariance(first, first, 0) > 0.1);
    assert_near(covariance(first, first, 1), 0, 0.005);
    Model salted = *model;
    salted.salt = 1;
    assert_near(covariance(first, sampler_open(&salted, 0, NULL, NULL, 0), 0), 0, 0.005);
    for (uint64_t seed = 1; seed < 5; seed++)
        assert_near(covariance(first, sampler_open(model, seed, NULL, NULL, 0), 0), 0, 0.005);
}

static void every_pair_of_coordinates_fills_a_grid_evenly(void **state)
{
    Coordinate coordinates[SEQUENCE_DIMENSIONS];
    for (int i = 0; i < SEQUENCE_DIMENSIONS; i++)
        coordinate_init(&coordinates[i], i, i);
    for (int i = 0; i < SEQUENCE_DIMENSIONS; i++) {
        for (int j = 0; j < i; j++) {
            int counts[4][4] = {0};
            for (int row = 0; row < 4096; row++) {
                uint32_t index = shuffle_row(row, scramble(i)), first, second;
                coordinate_values(&coordinates[i], &index, 1, &first);
                coordinate_values(&coordinates[j], &index, 1, &second);
                counts[first >> 30][second >> 30]++;
            }
            for (int cell = 0; cell < 16; cell++)
                assert_int_equal(counts[cell / 4][cell % 4], 256);
        }
    }
}

/* The summed distance between the shares of neighbouring hidden states. */
static double roughness(const Network *network)
{
    double sum = 0;
    for (const NetworkNode *node = network->nodes + 1; node < network->nodes + network->node_count;
         node++)
        for (const uint16_t *row = node->weights + EXAMPLE_MODES;
             row < node->weights + network->nodes[0].size * EXAMPLE_MODES; row += EXAMPLE_MODES)
            for (int mode = 0; mode < EXAMPLE_MODES; mode++)
                sum += fabs((double)row[mode] / (row[0] + row[1] + row[2]) -
                            (double)row[mode - 3] / (row[-3] + row[-2] + row[-1]));
    return sum;
}

static void ordering_makes_neighbours_alike_and_keeps_the_distribution(void **state)
{
    Model *model = example_mixture(200), *ordered = example_mixture(200);
    order_hidden_states(&ordered->network);
    assert_between(roughness(&ordered->network) / roughness(&model->network), 0, 0.7);
    double before[CELLS] = {0}, after[CELLS] = {0};
    enumerate(&model->network, UNRESTRICTED, 0, (int[EXAMPLE_FEATURES + 1]){0}, 0, 1, before);
    enumerate(&ordered->network, UNRESTRICTED, 0, (int[EXAMPLE_FEATURES + 1]){0}, 0, 1, after);
    for (int cell = 0; cell < CELLS; cell++)
        assert_near(after[cell], before[cell], 1e-12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_the_joint_distribution),
        cmocka_unit_test(conditions_are_exact),
        cmocka_unit_test(impossible_conditions_give_no_sampler),
        cmocka_unit_test(a_value_depends_on_neither_order_nor_other_features),
        cmocka_unit_test(any_prefix_is_stratified_down_to_single_values),
        cmocka_unit_test(seeds_salts_and_attempts_are_unrelated),
        cmocka_unit_test(every_pair_of_coordinates_fills_a_grid_evenly),
        cmocka_unit_test(ordering_makes_neighbours_alike_and_keeps_the_distribution),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    release_all();
    return failures;
}
