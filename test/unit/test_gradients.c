/* Every backward pass of the GANs against central finite differences. */
#include "support/unit.h"

#include "base/common.h"
#include "domain/learn.h"
#include "marginals/selection.h"
#include "methods/baselines/conditions.h"
#include "methods/baselines/distance.h"
#include "methods/dpctgan/dependence.h"
#include "methods/dpctgan/likelihood.h"
#include "methods/dpctgan/moments.h"
#include "methods/dpctgan/tables.h"
#include "methods/gan/critic_loss.h"
#include "methods/gan/shares.h"
#include "methods/tabsynrl/classifier.h"
#include "nn/vectors.h"
#include "privacy/rows.h"
#include "support/curators.h"
#include "support/people.h"

#define CRITIC_ROWS 5

typedef double (*Loss)(void *context);

/*
 * Compares the gradient with finite differences in L2 norm, over at most 60 of the parameters. The
 * tolerance allows for float rounding and for units that cross their kink.
 */
static void assert_gradient(Loss loss, void *context, float *parameters, const float *gradient,
                            int count, float step)
{
    double error = 0;
    double size = 0;
    for (int i = 0; i < count; i += count / 60 + 1) {
        float original = parameters[i];
        parameters[i] = original + step;
        double above = loss(context);
        parameters[i] = original - step;
        double slope = (above - loss(context)) / (2 * step);
        parameters[i] = original;
        error += pow(slope - gradient[i], 2);
        size += slope * slope;
    }
    assert_between(sqrt(error / size), 0, 0.02);
}

static Training people_training(void)
{
    static const Settings settings = {.generator_layers = {2, {6, 5}}};
    Curator *curator = sole_curator((Terms){20, 1e-6, 1}, PERSON_FEATURES);
    Intake *intake = intake_open(curator, 64 << 20);
    take_in_people(intake, ordinary_people(600, 1));
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){.thresholded_features = count_searches(
                                                FEATURES_OF_PEOPLE, PERSON_FEATURES)});
    LearntDomains learnt = learn_domains(curator, FEATURES_OF_PEOPLE, PERSON_FEATURES, 0);
    blas_load();
    return (Training){curator,
                      &settings,
                      {0},
                      learnt.domains,
                      log_new(learnt.domains, PERSON_FEATURES, learnt.rows),
                      PERSON_FEATURES,
                      -1,
                      learnt.rows};
}

typedef struct Objective {
    Mixture *mixture;
    LossTerm term;
} Objective;

static double mixture_loss(void *context)
{
    Objective *objective = context;
    return mixture_forward(objective->mixture, &objective->term, 1);
}

static Mixture *perturbed(Mixture *mixture, Random *random)
{
    for (int i = 0; i < mixture->generator.parameter_count; i++)
        mixture->generator.parameters[i] += (float)(0.1 * random_normal(random));
    return mixture;
}

/* Two slices, and features that depend on the latent point. */
static Mixture *uneven_mixture(const Training *training)
{
    Random random = {1};
    GeneratorShape shape = {31, .conditions_per_point = 1};
    Mixture *mixture = mixture_open(training, shape, 2 * SLICE_POINTS, &random);
    mixture_fix_points(mixture, training->rows, &random);
    return perturbed(perturbed(perturbed(mixture, &random), &random), &random);
}

static void assert_generator_gradient(Mixture *mixture, LossTerm term, float step)
{
    Objective objective = {mixture, term};
    Generator *generator = &mixture->generator;
    mixture_loss(&objective);
    float *gradient =
        duplicate(mixture_backward(mixture, &term, 1), generator->parameter_count, sizeof(float));
    GeneratorWeights weights = generator_weights(generator, generator->parameters);
    Matrix blocks[] = {weights.embedding, weights.layers[0], weights.layers[1], weights.output,
                       weights.mode_biases};
    for (Matrix *block = blocks; block < blocks + COUNT_OF(blocks); block++)
        assert_gradient(mixture_loss, &objective, block->values,
                        gradient + (block->values - generator->parameters),
                        block->rows * block->columns, step);
}

static void assert_term_gradient(Mixture *mixture, LossTerm term)
{
    assert_generator_gradient(mixture, term, 0.002F);
    float *weight_gradient = ALLOCATE(float, mixture->point_count);
    set_product(weight_gradient, mixture->weight_gradients, mixture->weights, mixture->point_count);
    assert_gradient(mixture_loss, &(Objective){mixture, term}, mixture->log_weights,
                    weight_gradient, mixture->point_count, 0.05F);
    release_all();
}

static void assert_shares_gradient(bool has_counts, double information_price)
{
    Training training = people_training();
    Mixture *mixture = uneven_mixture(&training);
    SharesTarget *target = shares_target_new(mixture, has_counts);
    target->information_price = information_price;
    for (int mode = 0; mode < layout_width(mixture->generator.layout); mode++) {
        target->variances[mode] = mixture->shares[mode];
        target->counts[mode] = has_counts ? mixture->shares[mode] : 0;
    }
    assert_term_gradient(mixture, shares_loss(mixture, target));
}

static void shares_gradient(void **state)
{
    assert_shares_gradient(true, 0);
}

static void information_gradient(void **state)
{
    assert_shares_gradient(false, 1);
}

static void moments_gradient(void **state)
{
    Training training = people_training();
    Mixture *mixture = uneven_mixture(&training);
    double cost = curator_remaining(training.curator);
    assert_term_gradient(mixture, moments_loss(moments_term_new(mixture, &training, cost)));
}

static void tables_gradient(void **state)
{
    Training training = people_training();
    Mixture *mixture = uneven_mixture(&training);
    Resolutions *resolutions = list_resolutions(training.domains, PERSON_FEATURES);
    TablesTerm *term = tables_term_new(mixture, training.log, resolutions);
    Selection selection = {training.curator, training.log};
    const int features[] = {AGE, INCOME, PLAN, ACTIVE, CITY};
    for (int axes = 1; axes <= COUNT_OF(features); axes++) {
        Marginal marginal = marginal_within(resolutions, features, axes, 100);
        selection_measure(&selection, &marginal, curator_remaining(training.curator) / 2);
    }
    tables_update(term, 0);
    assert_term_gradient(mixture, tables_loss(term));
}

static void likelihood_gradient(void **state)
{
    Training training = people_training();
    Mixture *mixture = uneven_mixture(&training);
    mixture_forward(mixture, NULL, 0);
    PriorRows prior = {100, (int[]){AGE, PLAN, CITY}, 3,
                       mixture_draw_rows(mixture, 100, &(Random){1}), .worth = 10};
    LikelihoodTerm *term = likelihood_term_new(mixture, &prior);
    likelihood_next_batch(term, mixture, 0);
    assert_term_gradient(mixture, likelihood_loss(term));
}

/* The divergence of two features from independence, summed over all their cells. */
static double exact_dependence(void *context)
{
    Mixture *mixture = context;
    mixture_forward(mixture, NULL, 0);
    Matrix probabilities = mixture->pass.probabilities;
    int boundary = mixture->generator.layout.starts[1];
    double divergence = 0;
    for (int a = 0; a < boundary; a++) {
        for (int b = boundary; b < probabilities.rows; b++) {
            double share = 0;
            for (int point = 0; point < mixture->point_count; point++)
                share += (double)mixture->weights[point] * matrix_row(probabilities, a)[point] *
                         matrix_row(probabilities, b)[point];
            share /= mixture_total_weight(mixture);
            divergence += share * log(share / mixture->shares[a] / mixture->shares[b]);
        }
    }
    return divergence;
}

/* The term draws rows, so it is its mean over many steps that must be right. */
static void dependence_gradient(void **state)
{
    const int warm_up = 8, steps = 16000;
    Training training = people_training();
    training.domains += PLAN;
    training.feature_count = 2;
    Mixture *mixture = uneven_mixture(&training);
    Random random = {2};
    for (int i = 0; i < 20; i++)
        perturbed(mixture, &random);
    LossTerm term = dependence_loss(mixture, &(float){1}, &random);

    int count = mixture->generator.parameter_count, points = mixture->point_count;
    float *gradient = ALLOCATE(float, count), *weight_gradient = ALLOCATE(float, points);
    double loss = 0;
    for (int step = -warm_up; step < steps; step++) {
        float part = step < 0 ? 0 : 1.F / (float)steps;
        loss += part * mixture_forward(mixture, &term, 1);
        add_scaled(gradient, part, mixture_backward(mixture, &term, 1), count);
        scale_vector(mixture->weight_gradients, part, points);
        add_product(weight_gradient, mixture->weight_gradients, mixture->weights, points);
    }
    assert_near(loss / exact_dependence(mixture), 1, 0.02);
    assert_gradient(exact_dependence, mixture, mixture->generator.parameters, gradient, count,
                    0.005F);
    assert_gradient(exact_dependence, mixture, mixture->log_weights, weight_gradient, points,
                    0.05F);
    release_all();
}

/* Also covers a generator that has codes, and a whole row as its condition. */
static void distance_gradient(void **state)
{
    Training training = people_training();
    const CodedRows *rows = curator_coded_rows(training.curator);
    Recipe recipe = {.conditioning = ON_REAL_ROWS, .rows = {rows->modes, rows->row_count}};
    Random random = {4};
    Conditions *conditions = conditions_new(&recipe, &training, &random);
    Mixture *mixture = mixture_open(&training, conditions->shape, SLICE_POINTS, &random);
    draw_points(conditions, mixture);
    assert_generator_gradient(perturbed(mixture, &random), distance_loss(mixture, 3), 1e-3F);
    release_all();
}

/* The guarantee of tabsynrl rests on these norms. */
static void the_classifier_tells_the_norms_of_its_gradients(void **state)
{
    Training training = people_training();
    Mixture *mixture = uneven_mixture(&training);
    Axis target = {PLAN, training.domains[PLAN].mode_count};
    SgdNetwork network = classifier_network(mixture, target, 1e4);
    mixture_forward(mixture, NULL, 0);
    uint8_t modes[SLICE_POINTS * PERSON_FEATURES];
    mixture_draw_points(mixture, 0, SLICE_POINTS, &(Random){4}, modes);
    float norms[SLICE_POINTS];
    network.gradient_norms(network.state, modes, SLICE_POINTS, norms);
    for (int row = 0; row < SLICE_POINTS; row++) {
        float factors[SLICE_POINTS] = {0}, *gradient = ALLOCATE(float, network.parameter_count);
        factors[row] = 1;
        network.add_gradients(network.state, factors, gradient);
        assert_near(sqrtf(dot(gradient, gradient, network.parameter_count)) / norms[row], 1, 1e-5);
    }
    release_all();
}

typedef struct Scoring {
    Critic critic;
    CriticPass pass;
    float centre[9];
} Scoring;

static const float ROW_FACTORS[CRITIC_ROWS] = {1, -2, 0.5F, 3, -1};

static Scoring *scoring_new(void)
{
    static int starts[] = {0, 2, 6, 9};
    static const uint8_t rows[CRITIC_ROWS][3] = {
        {0, 0, 0}, {1, 3, 2}, {0, 1, 1}, {1, 2, 0}, {0, 3, 1}};
    Scoring *scoring = ALLOCATE(Scoring, 1);
    *scoring = (Scoring){.critic = {{3, starts}, scoring->centre, 2, {7, 4}},
                         .centre = {0.7F, 0.3F, 0.1F, 0.2F, 0.3F, 0.4F, 0.5F, 0.25F, 0.25F}};
    blas_load();
    critic_initialise(&scoring->critic, &(Random){3});
    scoring->pass = critic_pass_new(&scoring->critic);
    scoring->pass.row_count = CRITIC_ROWS;
    memcpy(scoring->pass.modes, rows, sizeof rows);
    return scoring;
}

static double weighted_scores(void *context)
{
    Scoring *scoring = context;
    critic_evaluate(&scoring->critic, &scoring->pass);
    return dot(scoring->pass.scores, ROW_FACTORS, CRITIC_ROWS);
}

static float *critic_gradient(Scoring *scoring, const float *factors)
{
    float *gradient = ALLOCATE(float, scoring->critic.parameter_count);
    critic_evaluate(&scoring->critic, &scoring->pass);
    critic_scale_rows(&scoring->critic, &scoring->pass, factors);
    critic_add_gradient(&scoring->critic, &scoring->pass, gradient);
    return gradient;
}

static void critic_parameter_gradient(void **state)
{
    Scoring *scoring = scoring_new();
    float *gradient = critic_gradient(scoring, ROW_FACTORS);
    for (int first = 0; first < scoring->critic.parameter_count; first += 50)
        assert_gradient(weighted_scores, scoring, scoring->critic.parameters + first,
                        gradient + first, LESSER(50, scoring->critic.parameter_count - first),
                        2e-4F);
}

/* Moving the centre moves every row's input the other way. */
static void critic_input_gradient(void **state)
{
    Scoring *scoring = scoring_new();
    critic_gradient(scoring, ROW_FACTORS);
    Matrix by_row = matrix_new(COUNT_OF(scoring->centre), CRITIC_ROWS);
    critic_add_input_gradients(&scoring->critic, &scoring->pass, by_row);
    float gradient[COUNT_OF(scoring->centre)] = {0};
    for (int i = 0; i < by_row.rows * CRITIC_ROWS; i++)
        gradient[i / CRITIC_ROWS] -= by_row.values[i];
    assert_gradient(weighted_scores, scoring, scoring->centre, gradient, by_row.rows, 2e-4F);
}

static void norms_are_those_of_the_built_gradients(void **state)
{
    Scoring *scoring = scoring_new();
    float norms[CRITIC_ROWS];
    critic_evaluate(&scoring->critic, &scoring->pass);
    critic_gradient_norms(&scoring->critic, &scoring->pass, norms);
    for (int row = 0; row < CRITIC_ROWS; row++) {
        float only_this_row[CRITIC_ROWS] = {0};
        only_this_row[row] = 1;
        float *gradient = critic_gradient(scoring, only_this_row);
        assert_near(sqrtf(dot(gradient, gradient, scoring->critic.parameter_count)) / norms[row], 1,
                    1e-5);
    }
}

/* A row this near the centre has a small norm, which is the difference of two large sums. */
static void the_clip_holds_on_many_nearly_constant_features(void **state)
{
    enum {
        FEATURES = 1600
    };
    int *starts = ALLOCATE(int, FEATURES + 1);
    float *centre = ALLOCATE(float, 2 * FEATURES);
    for (int feature = 0; feature <= FEATURES; feature++)
        starts[feature] = 2 * feature;
    blas_load();
    Critic critic = {{FEATURES, starts}, centre, 1, {32}};
    critic_initialise(&critic, &(Random){3});
    CriticPass pass = critic_pass_new(&critic);
    pass.row_count = 1;
    for (int trial = 1; trial <= 20; trial++) {
        for (int mode = 0; mode < 2 * FEATURES; mode++)
            centre[mode] = mode % 2 ? 1e-4F * (float)trial : 1 - 1e-4F * (float)trial;
        float *gradient = ALLOCATE(float, critic.parameter_count);
        critic_evaluate(&critic, &pass);
        add_clipped_gradients(&critic, &pass, true, 1e-3F, (float[]){1}, gradient);
        assert_near(sqrtf(dot(gradient, gradient, critic.parameter_count)), 1, 1e-4);
    }
}

/* Here one layer's share of the squared norm is infinity times zero. */
static void a_row_whose_norm_overflows_stays_within_the_clip(void **state)
{
    Scoring *scoring = scoring_new();
    Critic *critic = &scoring->critic;
    CriticLayer first = critic_layer(critic, critic->parameters, 0);
    CriticLayer last = critic_layer(critic, critic->parameters, 2);
    first.biases[0] = 1e20F;
    matrix_clear(last.weights);
    scoring->pass.row_count = 1;
    float *gradient = ALLOCATE(float, critic->parameter_count);
    critic_evaluate(critic, &scoring->pass);
    add_clipped_gradients(critic, &scoring->pass, true, 1, (float[]){1}, gradient);
    assert_between(dot(gradient, gradient, critic->parameter_count), 0, 1);
}

static double logistic_loss_of_real_rows(void *context)
{
    Scoring *scoring = context;
    critic_evaluate(&scoring->critic, &scoring->pass);
    double loss = 0;
    for (int row = 0; row < CRITIC_ROWS; row++)
        loss += log1p(exp(-(double)scoring->pass.scores[row]));
    return loss;
}

static void unclipped_rows_give_the_logistic_gradient(void **state)
{
    Scoring *scoring = scoring_new();
    const float clip = 1000;
    float *gradient = ALLOCATE(float, scoring->critic.parameter_count);
    critic_evaluate(&scoring->critic, &scoring->pass);
    add_clipped_gradients(&scoring->critic, &scoring->pass, true, clip,
                          (float[]){clip, clip, clip, clip, clip}, gradient);
    assert_gradient(logistic_loss_of_real_rows, scoring, scoring->critic.parameters, gradient,
                    scoring->critic.parameter_count, 2e-4F);
}

#define DENSE_WIDTH 6

typedef struct DenseScoring {
    Critic critic;
    CriticPass pass;
    float rows[CRITIC_ROWS * DENSE_WIDTH];
    float *gradient;
} DenseScoring;

static DenseScoring *dense_scoring_new(void)
{
    DenseScoring *scoring = ALLOCATE(DenseScoring, 1);
    scoring->critic = (Critic){.layer_count = 2, .widths = {4, 4}, .dense_width = DENSE_WIDTH};
    Random random = {3};
    blas_load();
    critic_initialise(&scoring->critic, &random);
    scoring->pass = critic_pass_new(&scoring->critic);
    scoring->pass.row_count = CRITIC_ROWS;
    for (int i = 0; i < COUNT_OF(scoring->rows); i++)
        scoring->rows[i] = (float)random_normal(&random);
    scoring->gradient = ALLOCATE(float, scoring->critic.parameter_count);
    return scoring;
}

static double dense_scores(void *context)
{
    DenseScoring *scoring = context;
    memcpy(scoring->pass.inputs.values, scoring->rows, sizeof scoring->rows);
    critic_evaluate(&scoring->critic, &scoring->pass);
    return dot(scoring->pass.scores, ROW_FACTORS, CRITIC_ROWS);
}

static double penalty(void *context)
{
    DenseScoring *scoring = context;
    dense_scores(scoring);
    return critic_add_penalty(&scoring->critic, &scoring->pass, 10, scoring->gradient);
}

static void dense_critic_gradients(void **state)
{
    DenseScoring *scoring = dense_scoring_new();
    Critic *critic = &scoring->critic;
    dense_scores(scoring);
    critic_scale_rows(critic, &scoring->pass, ROW_FACTORS);
    critic_add_gradient(critic, &scoring->pass, scoring->gradient);
    critic_differentiate_inputs(critic, &scoring->pass);
    float *by_inputs = duplicate(scoring->pass.inputs.values, 1, sizeof scoring->rows);
    assert_gradient(dense_scores, scoring, critic->parameters, scoring->gradient,
                    critic->parameter_count, 2e-4F);
    assert_gradient(dense_scores, scoring, scoring->rows, by_inputs, COUNT_OF(scoring->rows),
                    2e-4F);
}

static void penalty_gradient(void **state)
{
    DenseScoring *scoring = dense_scoring_new();
    int count = scoring->critic.parameter_count;
    penalty(scoring);
    assert_gradient(penalty, scoring, scoring->critic.parameters,
                    duplicate(scoring->gradient, count, sizeof(float)), count, 2e-4F);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_gradient),
        cmocka_unit_test(information_gradient),
        cmocka_unit_test(dependence_gradient),
        cmocka_unit_test(moments_gradient),
        cmocka_unit_test(tables_gradient),
        cmocka_unit_test(likelihood_gradient),
        cmocka_unit_test(distance_gradient),
        cmocka_unit_test(the_classifier_tells_the_norms_of_its_gradients),
        cmocka_unit_test(dense_critic_gradients),
        cmocka_unit_test(penalty_gradient),
        cmocka_unit_test(critic_parameter_gradient),
        cmocka_unit_test(critic_input_gradient),
        cmocka_unit_test(norms_are_those_of_the_built_gradients),
        cmocka_unit_test(the_clip_holds_on_many_nearly_constant_features),
        cmocka_unit_test(a_row_whose_norm_overflows_stays_within_the_clip),
        cmocka_unit_test(unclipped_rows_give_the_logistic_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
