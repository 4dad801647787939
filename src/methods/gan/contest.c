#include "methods/gan/contest.h"

#include "base/common.h"
#include "methods/gan/discriminator.h"
#include "methods/gan/distance.h"
#include "methods/gan/guidance.h"
#include "methods/gan/shares.h"
#include "methods/marginals/resolutions.h"
#include "nn/vectors.h"

/* A table of more modes gets fewer epochs, to bound the time. */
#define MAX_MODE_EPOCHS 2e5
#define LEARNING_RATE 0.008
/* Per nat that a point tells about a feature. */
#define INFORMATION_PRICE 0.0007
/* Added to that, over the signal-to-noise ratio, so that noisy votes invent no dependence. */
#define NOISE_PRICE 50.0
/* Added to a share before its error is divided by it. */
#define SHARE_FLOOR 0.02
/* The final weights are the mean over the steps after this fraction. */
#define AVERAGING_START 0.6
#define FINAL_POINTS 4096
#define MAX_FINAL_PROBABILITIES 2e6
#define MATCHING_ROUNDS 8
/* The size of the rows on which shares_loss counts. */
#define NOMINAL_ROWS 1e4

typedef struct Pace {
    int epochs;
    /*
     * Of the shares' chi-squared error, which damps the game. Too much drives the features towards
     * independence, since only then does every random slice have the right shares.
     */
    double shares_weight;
} Pace;

static const Pace PACES[] = {[LOGISTIC_LOSS] = {50, 2}, [WASSERSTEIN_LOSS] = {100, 0.7}};
/* Every step costs a pass over the teachers, and more steps only spread the budget thinner. */
static const Pace STUDENT_PACE = {30, 0.7};

typedef struct Contest {
    const Recipe *recipe;
    const Settings *settings;
    Draws *draws;
    Discriminator *discriminator;
    float *mean_parameters;
    int averaged_steps;
} Contest;

/* shares_loss, on counts whose variance is set to give this weight. */
static LossTerm loose_shares_loss(const Mixture *mixture, double weight, double information_price)
{
    Mixture loose = *mixture;
    Layout layout = mixture->generator.layout;
    Domain *domains = duplicate(mixture->domains, layout.feature_count, sizeof(Domain));
    const float *share = mixture->shares;
    for (Domain *domain = domains; domain < domains + layout.feature_count; domain++) {
        domain->modes = duplicate(domain->modes, domain->mode_count, sizeof(DomainMode));
        for (int mode = 0; mode < domain->mode_count; mode++, share++) {
            domain->modes[mode].count = *share * NOMINAL_ROWS;
            domain->modes[mode].variance =
                (*share + SHARE_FLOOR) * NOMINAL_ROWS * NOMINAL_ROWS / weight;
        }
    }
    loose.domains = domains;
    return shares_loss(&loose, NOMINAL_ROWS, information_price);
}

static void set_points(Game *game, double progress)
{
    Contest *contest = game->state;
    draw_points(contest->draws, game->mixture);
}

static void train_opponents(Game *game, double progress)
{
    Contest *contest = game->state;
    discriminator_step(contest->discriminator, game->mixture);
    if (progress > AVERAGING_START) {
        const Generator *generator = &game->mixture->generator;
        float weight = 1.F / (float)++contest->averaged_steps;
        scale_vector(contest->mean_parameters, 1 - weight, generator->parameter_count);
        add_scaled(contest->mean_parameters, weight, generator->parameters,
                   generator->parameter_count);
    }
}

/* Iterative proportional fitting of the output biases, which leaves all odds ratios as they are. */
static void match_shares(Mixture *mixture)
{
    Matrix biases =
        generator_weights(&mixture->generator, mixture->generator.parameters).mode_biases;
    for (int round = 0; round < MATCHING_ROUNDS; round++) {
        mixture_forward(mixture, NULL, 0);
        double total = mixture_total_weight(mixture);
        for (int mode = 0; mode < biases.rows; mode++) {
            float mass = dot(matrix_row(mixture->pass.probabilities, mode), mixture->weights,
                             mixture->point_count);
            *matrix_row(biases, mode) += (float)log(mixture->shares[mode] * total / mass);
        }
    }
}

static void finish(Game *game)
{
    Contest *contest = game->state;
    Mixture *mixture = game->mixture;
    if (contest->averaged_steps > 0)
        mixture->generator.parameters = contest->mean_parameters;
    double affordable = MAX_FINAL_PROBABILITIES / layout_width(mixture->generator.layout);
    mixture_resize(mixture,
                   contest->settings->latent_points ?: (int)fmin(FINAL_POINTS, affordable));
    draw_points(contest->draws, mixture);
    /* Matching would undo the distance that was paid for. */
    if (contest->recipe->lambda == 0)
        match_shares(mixture);
}

Game contest_game(const Recipe *recipe, const Training *training, Random *random)
{
    Draws *draws = draws_new(recipe, training, random);
    Mixture *mixture = mixture_open(training, draws->shape, SLICE_POINTS, random);
    bool has_student = recipe->protection == BY_NOISY_VOTES;
    Pace pace = has_student ? STUDENT_PACE : PACES[recipe->loss];
    double affordable = MAX_MODE_EPOCHS / layout_width(mixture->generator.layout);
    int steps =
        STEPS_PER_EPOCH * (training->settings->epochs ?: (int)fmin(pace.epochs, affordable));
    if (!has_student && draws->row_count == 0)
        steps = 0;

    double price = INFORMATION_PRICE + (has_student ? NOISE_PRICE / signal_to_noise(training) : 0);

    Contest *contest = ALLOCATE(Contest, 1);
    *contest = (Contest){recipe, training->settings, draws,
                         discriminator_new(recipe, training, draws, steps),
                         ALLOCATE(float, mixture->generator.parameter_count)};
    Game game = {mixture,
                 {loose_shares_loss(mixture, pace.shares_weight, price),
                  discriminator_loss(contest->discriminator)},
                 .term_count = 2,
                 .steps = steps,
                 .learning_rate = LEARNING_RATE,
                 .state = contest,
                 .set_points = set_points,
                 .train_opponents = train_opponents,
                 .finish = finish};
    if (recipe->conditioning == ON_REAL_ROWS)
        game.terms[game.term_count++] = distance_loss(mixture, recipe->lambda);
    return game;
}
