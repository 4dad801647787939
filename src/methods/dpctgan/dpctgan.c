/*
 * DP-CTGAN: a generator on fixed latent points learns from noisy marginals, and from a critic that
 * DP-SGD trains. Its size and its steps follow the signal-to-noise ratio.
 */
#include "methods/dpctgan/dpctgan.h"

#include "base/common.h"
#include "marginals/selection.h"
#include "methods/dpctgan/dependence.h"
#include "methods/dpctgan/likelihood.h"
#include "methods/dpctgan/moments.h"
#include "methods/dpctgan/private_critic.h"
#include "methods/dpctgan/rounds.h"
#include "methods/gan/shares.h"

#define NOISE_WIDTH 15
#define LAYER_WIDTH 16
#define MOMENTUM_DECAY 0.9F
#define VARIANCE_DECAY 0.95F
#define LEARNING_RATE 0.04

/* The points follow the signal times the features, and the steps the signal's fourth root. */
#define POINT_RATIO 0.008
#define STEP_RATIO 24.0
#define MAX_COUNTED_FEATURES 24
#define MAX_POINTS 4096
#define MAX_POINTS_PER_FEATURE 160
#define MAX_POINTS_PER_ROW 0.5
#define LEAST_STEPS 80
#define MOST_STEPS 200

/* Marginals are measured between these fractions of the steps. */
#define FIRST_ROUND 0.1
#define LAST_ROUND 0.7
/*
 * Counts are taken to have at least this noise, as a share of the rows. Held to exact counts from
 * the start, the points would harden before the rarer kinds of row had any.
 */
#define FIRST_BLUR 0.003
#define LAST_BLUR 0.00003
/* The critic starts late, to spend its budget on what marginals miss. */
#define CRITIC_START 0.2
#define CLIPPING_ESTIMATES 3

/* The wider the table, the fewer of its pairs are measured, and the more the moments matter. */
#define FEATURES_FOR_HALF_SHARE 10.0
#define MAX_MOMENTS_SHARE 0.8
#define LEAST_MOMENTS_SHARE 0.1
/* Where a unit has several rows. */
#define OWNED_MOMENTS_FACTOR 0.6
/* At this signal for each pair their share halves, as whole marginals can then be afforded. */
#define SIGNAL_PER_PAIR 150.0

/* Per row and nat, where features are as strongly correlated as usual. Weaker ones pay more. */
#define DEPENDENCE_PRICE 0.02
#define INFORMATION_PRICE 0.005
/* In all, times the root of the signal. Points that differ less also give more even samples. */
#define SMALL_TABLE_PRICE 3.4
#define USUAL_STRENGTH 0.025
#define MAX_PRICE_FACTOR 4.0
/* The price on dependence takes the square of the points in time. Past these it gains little. */
#define MAX_DEPENDENCE_POINTS 1024
/* Its estimate is noisy, which would itself relate features that are nearly independent. */
#define LEAST_DEPENDENCE_STRENGTH 0.015
/* Beside the price on dependence, that on information is lower by this factor. */
#define INFORMATION_DISCOUNT 0.3

/* A prior holds more detail than the signal alone would, and takes this share of the prices off. */
#define PRIOR_POINT_GAIN 1.5
#define PRIOR_STEP_GAIN 1.3
#define PRICE_WAIVED 0.85

/* The share that the critic needs at this signal. More signal needs less, and less is in vain. */
#define CRITIC_SHARE 0.03
#define CRITIC_SIGNAL 5000.0
#define LEAST_CRITIC_SHARE 0.01
#define CRITIC_STEPS 360
#define LEAST_CRITIC_STEPS 40
#define CRITIC_STEPS_PER_EPOCH 8
#define BATCH_ROWS 1024
/* At a lower rate, DP-SGD needs more noise to stay under the curve of a Gaussian. */
#define LEAST_SAMPLING_RATE 0.003
#define MAX_SAMPLING_RATE 0.25

static BudgetPlan plan(const Settings *settings, double rows, double signal)
{
    double ratio = signal / CRITIC_SIGNAL, usefulness = pow(fmin(1, ratio / 0.8), 3);
    double share = fmax(LEAST_CRITIC_SHARE, CRITIC_SHARE * usefulness / pow(fmax(1, ratio), 2));
    if (settings->has_critic_share) {
        share = settings->critic_share;
        usefulness = 1;
    }
    if (share == 0)
        return (BudgetPlan){0};
    return (BudgetPlan){
        .sgd_share = share,
        .sgd_sampling_rate = settings->batch_size
                                 ? fmin(1, settings->batch_size / rows)
                                 : CLAMP(BATCH_ROWS / rows, LEAST_SAMPLING_RATE, MAX_SAMPLING_RATE),
        .sgd_steps = settings->epochs ? CRITIC_STEPS_PER_EPOCH * settings->epochs
                                      : (int)fmax(LEAST_CRITIC_STEPS, CRITIC_STEPS * usefulness),
    };
}

typedef struct Fit {
    const Training *training;
    Random random;
    int varying; /* features */
    double signal;
    Mixture *mixture;
    SharesTarget *shares;
    float dependence_price;
    MomentsTerm *moments; /* or NULL */
    TablesTerm *tables;
    Rounds *rounds;
    PrivateCritic *critic;  /* or NULL */
    const PriorRows *prior; /* NULL unless there is one worth following */
    LikelihoodTerm *likelihood;
    LossTerm terms[6];
    int term_count;
} Fit;

static void open_mixture(Fit *fit, int max_points)
{
    const Training *training = fit->training;
    double points = (fit->prior ? PRIOR_POINT_GAIN : 1) * POINT_RATIO * fit->signal *
                    LESSER(fit->varying, MAX_COUNTED_FEATURES);
    double limit = fit_effort(training) * LESSER(MAX_POINTS, MAX_POINTS_PER_FEATURE * fit->varying);
    points = fmin(points, fmin(limit, MAX_POINTS_PER_ROW * training->rows));
    int rounded = SLICE_POINTS * (int)fmax(1, round(points / SLICE_POINTS));
    GeneratorShape shape = {NOISE_WIDTH, LAYER_WIDTH, MOMENTUM_DECAY, VARIANCE_DECAY,
                            .conditions_per_point = 1};
    int most = SLICE_POINTS * GREATER(max_points / SLICE_POINTS, 1);
    int wanted = training->settings->latent_points ?: rounded;
    fit->mixture = mixture_open(training, shape, LESSER(wanted, most), &fit->random);
    mixture_fix_points(fit->mixture, training->rows, &fit->random);
}

static void update_shares(const Fit *fit, double blur)
{
    const Domain *domains = fit->training->log->domains;
    for (int feature = 0, index = 0; feature < fit->training->log->feature_count; feature++) {
        for (int i = 0; i < domains[feature].mode_count; i++, index++) {
            const DomainMode *mode = &domains[feature].modes[i];
            fit->shares->counts[index] = (float)mode->count;
            fit->shares->variances[index] =
                (float)fitting_variance(mode->count, fmax(mode->variance + 1, blur * blur));
        }
    }
}

static void measure_second_moments(Fit *fit)
{
    double pairs = fit->varying * (fit->varying - 1) / 2.;
    double share = fmin(MAX_MOMENTS_SHARE, fit->varying / (fit->varying + FEATURES_FOR_HALF_SHARE));
    if (pairs == 0)
        return;
    share /= 1 + pow(fit->signal / pairs / SIGNAL_PER_PAIR, 2);
    /* Many of the pairs are then between contexts, which are given. */
    if (fit->training->units < fit->training->rows)
        share *= OWNED_MOMENTS_FACTOR;
    if (share < LEAST_MOMENTS_SHARE)
        return;
    fit->moments = moments_term_new(fit->mixture, fit->training,
                                    share * curator_remaining(fit->training->curator));
    fit->terms[fit->term_count++] = moments_loss(fit->moments);
}

static void set_prices(Fit *fit)
{
    double strength = fit->moments ? moments_strength(fit->moments, fit->mixture, USUAL_STRENGTH)
                                   : USUAL_STRENGTH;
    double factor = fit->training->units * USUAL_STRENGTH /
                    CLAMP(strength, USUAL_STRENGTH / MAX_PRICE_FACTOR, USUAL_STRENGTH);
    /* As far as a prior is trusted, the fit leans to it and not to independence. */
    factor *= fit->prior ? 1 - PRICE_WAIVED * fit->prior->trust : 1;
    fit->shares->information_price =
        factor *
        fmax(INFORMATION_PRICE, SMALL_TABLE_PRICE * sqrt(fit->signal) / fit->training->units);
    if (fit->mixture->point_count > MAX_DEPENDENCE_POINTS || strength < LEAST_DEPENDENCE_STRENGTH)
        return;
    fit->shares->information_price *= INFORMATION_DISCOUNT;
    fit->dependence_price = (float)(DEPENDENCE_PRICE * factor);
    fit->terms[fit->term_count++] =
        dependence_loss(fit->mixture, &fit->dependence_price, &fit->random);
}

static void open_terms(Fit *fit)
{
    const Training *training = fit->training;
    fit->shares = shares_target_new(fit->mixture, training->rows);
    fit->terms[fit->term_count++] = shares_loss(fit->mixture, fit->shares);
    measure_second_moments(fit);
    set_prices(fit);

    Resolutions *resolutions = list_resolutions(training->domains, training->feature_count);
    fit->tables = tables_term_new(fit->mixture, training->log, resolutions);
    fit->terms[fit->term_count++] = tables_loss(fit->tables);
    if (fit->prior) {
        fit->likelihood = likelihood_term_new(fit->mixture, fit->prior);
        fit->terms[fit->term_count++] = likelihood_loss(fit->likelihood);
    }
    fit->rounds = rounds_new(training, resolutions, fit->tables, &fit->random);
    if (training->plan.sgd_steps > 0) {
        fit->critic = private_critic_new(fit->mixture, training, &fit->random);
        fit->terms[fit->term_count++] = private_critic_loss(fit->critic);
    }
}

static void take_steps(Fit *fit)
{
    const Training *training = fit->training;
    int steps = (int)CLAMP(STEP_RATIO * pow(fit->signal, 0.25), LEAST_STEPS, MOST_STEPS);
    if (fit->prior)
        steps = (int)(PRIOR_STEP_GAIN * steps);
    if (training->settings->epochs)
        steps = STEPS_PER_EPOCH * training->settings->epochs;
    int critic_steps = 0, clipping_estimates = 0;
    float *attention = ALLOCATE(float, training->feature_count);
    for (int feature = 0; feature < training->feature_count; feature++)
        attention[feature] = 1;
    for (int step = 0; step < steps; step++) {
        double blur =
            training->rows * FIRST_BLUR * pow(LAST_BLUR / FIRST_BLUR, (double)step / steps);
        update_shares(fit, blur);
        tables_update(fit->tables, blur);
        if (fit->prior)
            likelihood_next_batch(fit->likelihood, fit->mixture, (double)step / steps);
        mixture_step(fit->mixture, fit->terms, fit->term_count, LEARNING_RATE, step, steps);
        double progress = (step + 1.) / steps;
        if (fit->moments &&
            progress > FIRST_ROUND + (double)clipping_estimates / CLIPPING_ESTIMATES) {
            moments_undo_clipping(fit->moments, fit->mixture, &fit->random);
            clipping_estimates++;
        }
        rounds_advance(fit->rounds, (progress - FIRST_ROUND) / (LAST_ROUND - FIRST_ROUND),
                       attention);
        /* The critic goes on to the end, since the generator would exploit one that stood still. */
        double due = training->plan.sgd_steps * ((progress - CRITIC_START) / (1 - CRITIC_START));
        for (; critic_steps < due; critic_steps++)
            private_critic_step(fit->critic, fit->mixture);
        if (critic_steps > 0)
            private_critic_attention(fit->critic, attention);
    }
}

float *measured_shares(const Training *training)
{
    float *shares = ALLOCATE(float, count_modes(training->domains, training->feature_count));
    for (int feature = 0, first = 0; feature < training->feature_count; feature++) {
        int modes = training->domains[feature].mode_count;
        memcpy(shares + first, log_pooled_shares(training->log, feature), modes * sizeof(float));
        first += modes;
    }
    return shares;
}

Mixture *dpctgan_mixture(const Training *training, int max_points)
{
    Fit fit = {training, {training->seed}};
    fit.varying = list_varying(training->log, ALLOCATE(int, training->feature_count));
    fit.signal = signal_to_noise(training->curator, training->rows);
    if (test_prior(training->log, training->curator, &fit.random))
        fit.prior = training->log->prior;
    open_mixture(&fit, max_points);
    open_terms(&fit);
    take_steps(&fit);
    tables_clear_empty_cells(fit.tables, fit.mixture);
    mixture_match_shares(fit.mixture, measured_shares(training));
    return fit.mixture;
}

static void fit(const Training *training, Model *model)
{
    model->network = mixture_network(dpctgan_mixture(training, MAX_STATES));
}

const Method DPCTGAN = {.name = "dpctgan", .is_private = true, .plan = plan, .fit = fit};
