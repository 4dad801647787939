/* The junction tree, inference and fit of aim and mst, against sums over the whole joint table. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "methods/graphical/export.h"
#include "methods/graphical/graphical.h"
#include "methods/graphical/solver.h"

#define FEATURES 6
#define ROWS 10000.0
#define TRIALS 25

static const int MODE_COUNTS[FEATURES] = {11, 2, 1, 5, 3, 6};

static Domain *even_domains(const int *mode_counts, int count)
{
    Domain *domains = ALLOCATE(Domain, count);
    for (int feature = 0; feature < count; feature++) {
        int size = mode_counts[feature];
        domains[feature] = (Domain){ALLOCATE(DomainMode, size), size, feature % 2 ? 0 : size};
        for (int mode = 0; mode < size; mode++)
            domains[feature].modes[mode] = (DomainMode){ALLOCATE(Bin, 1), 1, ROWS / size, 1e8};
    }
    return domains;
}

static Graphical *new_model(const int *mode_counts, int count)
{
    Training *training = ALLOCATE(Training, 1);
    *training = (Training){.domains = even_domains(mode_counts, count), .feature_count = count};
    training->rows = ROWS;
    training->log = log_new(training->domains, count, ROWS);
    return graphical_new(training);
}

static Marginal random_marginal(const Graphical *model, Random *random)
{
    Marginal marginal = {0};
    int wanted = 2 + (int)random_below(random, 2);
    for (int feature = 0; feature < FEATURES; feature++) {
        const Resolutions *options = &model->resolutions[feature];
        if ((int)random_below(random, FEATURES - feature) < wanted - marginal.axis_count)
            marginal.axes[marginal.axis_count++] =
                options->axes[random_below(random, options->count)];
    }
    return marginal;
}

static Marginal pair_of(const Graphical *model, int a, int b)
{
    return (Marginal){2, {model->resolutions[a].axes[0], model->resolutions[b].axes[0]}};
}

static int joint_cells(void)
{
    int cells = 1;
    for (int feature = 0; feature < FEATURES; feature++)
        cells *= MODE_COUNTS[feature];
    return cells;
}

static int mode_at(int joint_cell, int feature)
{
    for (int later = FEATURES - 1; later > feature; later--)
        joint_cell /= MODE_COUNTS[later];
    return joint_cell % MODE_COUNTS[feature];
}

static int cell_at(int joint_cell, const Marginal *marginal)
{
    int cell = 0;
    for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count; axis++)
        cell = cell * axis->size + axis_bin(*axis, mode_at(joint_cell, axis->feature));
    return cell;
}

static double *sum_joint(const double *joint, const Marginal *marginal, double scale)
{
    double *sums = ALLOCATE(double, marginal_cells(marginal));
    for (int cell = 0; cell < joint_cells(); cell++)
        sums[cell_at(cell, marginal)] += scale * joint[cell];
    return sums;
}

static void assert_marginal(const double *joint, const Marginal *marginal, const float *actual,
                            double scale, double tolerance)
{
    const double *expected = sum_joint(joint, marginal, scale);
    for (int cell = 0; cell < marginal_cells(marginal); cell++)
        assert_near(actual[cell], expected[cell], tolerance * scale);
}

static double *normalised(double *joint)
{
    double total = 0;
    for (int cell = 0; cell < joint_cells(); cell++)
        total += joint[cell];
    for (int cell = 0; cell < joint_cells(); cell++)
        joint[cell] /= total;
    return joint;
}

/* The field's distribution by its definition, with each bin split evenly among its modes. */
static double *joint_of_potentials(const Graphical *model, const float *potentials)
{
    double *joint = ALLOCATE(double, joint_cells());
    for (int cell = 0; cell < joint_cells(); cell++) {
        double sum = 0;
        for (int term = 0; term < model->term_count; term++)
            sum += potentials[model->field->terms[term].start + cell_at(cell, &model->terms[term])];
        joint[cell] = exp(sum);
        for (int feature = 0; feature < FEATURES; feature++) {
            Axis axis = model->junction.axes[feature];
            int alike = 0;
            for (int mode = 0; mode < MODE_COUNTS[feature]; mode++)
                alike += axis_bin(axis, mode) == axis_bin(axis, mode_at(cell, feature));
            joint[cell] /= alike;
        }
    }
    return normalised(joint);
}

/* A hidden node's state is the bin of the feature whose node follows it. */
static double *joint_of_network(const Graphical *model, const Network *network)
{
    double *joint = ALLOCATE(double, joint_cells());
    for (int cell = 0; cell < joint_cells(); cell++) {
        int states[2 * FEATURES];
        joint[cell] = 1;
        for (int i = 0; i < network->node_count; i++) {
            const NetworkNode *node = &network->nodes[i];
            bool hidden = node->feature == HIDDEN_NODE;
            int feature = node[hidden].feature, mode = mode_at(cell, feature), row = 0;
            states[i] = hidden ? axis_bin(model->junction.axes[feature], mode) : mode;
            for (int parent = 0; parent < node->parent_count; parent++)
                row = row * network->nodes[node->parents[parent]].size +
                      states[node->parents[parent]];
            double total = 0;
            for (int state = 0; state < node->size; state++)
                total += node->weights[row * node->size + state];
            joint[cell] *= node->weights[row * node->size + states[i]] / total;
        }
    }
    return joint;
}

static void observe(Graphical *model, const Marginal *marginal, const double *counts, double noise)
{
    graphical_admit(model, marginal);
    log_add(model->log, marginal, counts, noise);
}

/* Random terms, with loops and separate parts, propagated at random potentials. */
static Graphical *random_field(Random *random, double **joint)
{
    Graphical *model = new_model(MODE_COUNTS, FEATURES);
    for (int count = (int)random_below(random, 8); count > 0; count--) {
        Marginal marginal = random_marginal(model, random);
        observe(model, &marginal, ALLOCATE(double, marginal_cells(&marginal)), 1);
    }
    graphical_fit(model, 1);
    float *potentials = ALLOCATE(float, model->field->term_cells);
    for (int i = 0; i < model->field->term_cells; i++)
        potentials[i] = (float)random_normal(random);
    field_propagate(model->field, potentials);
    *joint = joint_of_potentials(model, potentials);
    return model;
}

static const float *term_probabilities(const Graphical *model, int term)
{
    return model->field->probabilities + model->field->terms[term].start;
}

static void propagation_gives_the_marginals_of_the_joint(void **state)
{
    Random random = {1};
    for (int trial = 0; trial < TRIALS; trial++) {
        double *joint;
        Graphical *model = random_field(&random, &joint);
        for (int term = 0; term < model->term_count; term++)
            assert_marginal(joint, &model->terms[term], term_probabilities(model, term), 1, 1e-4);
        release_all();
    }
}

static void marginals_outside_the_cliques_are_exact_at_any_resolution(void **state)
{
    Random random = {2};
    for (int trial = 0; trial < TRIALS; trial++) {
        double *joint;
        Graphical *model = random_field(&random, &joint);
        for (int term = 0; term < model->term_count; term++) {
            Marginal known = model->terms[term];
            Scope anchor = marginal_scope(&known);
            float **joints = field_joints(model->field, term, &anchor);
            memmove(known.axes + 1, known.axes, known.axis_count++ * sizeof(Axis));
            for (int feature = 0; feature < FEATURES; feature++) {
                known.axes[0] = model->junction.axes[feature];
                assert_marginal(joint, &known, joints[feature], 1, 1e-4);
                if (scope_find(&anchor, feature) >= 0)
                    continue;
                const Resolutions *options = &model->resolutions[feature];
                Marginal wanted = known;
                wanted.axes[0] = known.axes[1];
                wanted.axes[1] = options->axes[random_below(&random, options->count)];
                float *counts = graphical_rebin(model, &known, joints[feature], &wanted);
                assert_marginal(joint, &wanted, counts, ROWS, 1e-4);
            }
        }
        release_all();
    }
}

static void the_network_is_valid_and_has_the_same_distribution(void **state)
{
    Random random = {3};
    for (int trial = 0; trial < TRIALS; trial++) {
        double *joint;
        Graphical *model = random_field(&random, &joint);
        Network exported = graphical_network(model);
        Writer writer = {0};
        network_write(&writer, &exported);
        Network network = network_read(&(Reader){writer.bytes, writer.length});
        double *actual = joint_of_network(model, &network), distance = 0;
        for (int cell = 0; cell < joint_cells(); cell++)
            distance += fabs(actual[cell] - joint[cell]);
        assert_between(distance, 0, 1e-3);
        release_all();
    }
}

static void the_size_foreseen_is_the_size_reached(void **state)
{
    Random random = {4};
    Graphical *model = new_model(MODE_COUNTS, FEATURES);
    double first = junction_size(&model->junction);
    for (int trial = 0; trial < TRIALS; trial++) {
        Marginal marginal = random_marginal(model, &random);
        double foreseen = junction_size_with(&model->junction, &marginal);
        junction_add(&model->junction, &marginal);
        assert_true(junction_size(&model->junction) == foreseen);
    }
    assert_true(junction_size(&model->junction) > 10 * first);
}

static void a_tree_of_pairs_needs_one_parent_each(void **state)
{
    enum {
        WIDE = 300
    };
    Random random = {5};
    int mode_counts[WIDE];
    for (int feature = 0; feature < WIDE; feature++)
        mode_counts[feature] = 2 + (int)random_below(&random, 60);
    Graphical *model = new_model(mode_counts, WIDE);
    for (int i = 0; i < WIDE - 1; i++) {
        int child = i * 7 % (WIDE - 1);
        Marginal pair =
            pair_of(model, child, child + 1 + (int)random_below(&random, WIDE - 1 - child));
        graphical_admit(model, &pair);
    }
    for (int feature = 0; feature < WIDE; feature++)
        assert_in_range(model->junction.parents[feature].count, 0, 1);
    assert_between(junction_size(&model->junction), 1, MAX_MODEL_SIZE * 1.5);
}

static void too_many_parents_make_the_size_infinite(void **state)
{
    enum {
        COUNT = MAX_PARENTS + 2
    };
    int mode_counts[COUNT];
    for (int feature = 0; feature < COUNT; feature++)
        mode_counts[feature] = 2;
    Graphical *model = new_model(mode_counts, COUNT);
    for (int feature = 0; feature < COUNT - 1; feature++) {
        Marginal pair = pair_of(model, feature, COUNT - 1);
        bool fits = isfinite(junction_size_with(&model->junction, &pair));
        assert_int_equal(fits, feature < MAX_PARENTS);
        if (fits)
            junction_add(&model->junction, &pair);
    }
}

static void the_fit_recovers_a_distribution_from_its_exact_marginals(void **state)
{
    Random random = {6};
    for (int trial = 0; trial < TRIALS; trial++) {
        double *truth;
        const Graphical *source = random_field(&random, &truth);
        Graphical *model = new_model(MODE_COUNTS, FEATURES);
        for (int term = 0; term < source->term_count; term++) {
            Marginal marginal = source->terms[term];
            if (term < FEATURES)
                marginal.axes[0] = (Axis){term, MODE_COUNTS[term]};
            double *counts = sum_joint(truth, &marginal, ROWS);
            observe(model, &marginal, counts, 0);
        }
        graphical_fit(model, 300);
        Network network = graphical_network(model);
        double *fitted = joint_of_network(model, &network), distance = 0;
        for (int cell = 0; cell < joint_cells(); cell++)
            distance += fabs(fitted[cell] - truth[cell]);
        assert_between(distance / 2, 0, 0.02);
        release_all();
    }
}

/* The objective is convex, so a vanishing gradient, by brute force, proves the optimum. */
static void the_solver_reaches_the_optimum_of_inconsistent_counts(void **state)
{
    Random random = {7};
    for (int trial = 0; trial < TRIALS; trial++) {
        double *truth;
        Graphical *model = random_field(&random, &truth);
        int length = model->field->term_cells;
        Objective objective = {ROWS, ALLOCATE(float, length), ALLOCATE(float, length),
                               ALLOCATE(float, length)};
        for (int i = 0; i < length; i++) {
            objective.counts[i] =
                (float)(ROWS * model->field->probabilities[i] + 50 * random_normal(&random));
            objective.slacks[i] = 10 + 20 * (float)random_unit(&random);
        }
        float *potentials = ALLOCATE(float, length);
        solve(model->field, &objective, potentials, 500);

        double *joint = joint_of_potentials(model, potentials);
        for (int term = 0; term < model->term_count; term++) {
            const Link *link = &model->field->terms[term];
            double *fitted = sum_joint(joint, &model->terms[term], ROWS);
            for (int cell = 0, i = link->start; cell < link->cells; cell++, i++)
                assert_near(fitted[cell] + objective.slacks[i] * potentials[i], objective.counts[i],
                            5);
        }
        release_all();
    }
}

static void repeated_measurements_are_weighted_by_their_precision(void **state)
{
    Graphical *model = new_model((int[]){2, 2}, 2);
    Marginal pair = pair_of(model, 0, 1);
    observe(model, &pair, (double[]){4000, 1000, 1000, 4000}, 20);
    observe(model, &pair, (double[]){3000, 2000, 2000, 3000}, 40);
    graphical_fit(model, 100);
    assert_int_equal(model->term_count, 3);
    assert_near(ROWS * term_probabilities(model, 2)[0], 3800, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(propagation_gives_the_marginals_of_the_joint),
        cmocka_unit_test(marginals_outside_the_cliques_are_exact_at_any_resolution),
        cmocka_unit_test(the_network_is_valid_and_has_the_same_distribution),
        cmocka_unit_test(the_size_foreseen_is_the_size_reached),
        cmocka_unit_test(a_tree_of_pairs_needs_one_parent_each),
        cmocka_unit_test(too_many_parents_make_the_size_infinite),
        cmocka_unit_test(the_fit_recovers_a_distribution_from_its_exact_marginals),
        cmocka_unit_test(the_solver_reaches_the_optimum_of_inconsistent_counts),
        cmocka_unit_test(repeated_measurements_are_weighted_by_their_precision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
