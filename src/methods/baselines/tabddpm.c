/*
 * TabDDPM (Kotelnikov et al., 2023), which is not private: multinomial diffusion over the modes.
 * Each step of the forward process redraws some features from their shares, and a network learns to
 * tell the clean row from the noisy one. Its answer is a product distribution, so the reverse
 * process, stopped a step early, is a mixture of those.
 */
#include "base/common.h"
#include "methods/gan/mixture.h"
#include "nn/vectors.h"
#include "privacy/rows.h"

#define LAYER_WIDTH 96
#define MOMENTUM_DECAY 0.9F
#define VARIANCE_DECAY 0.99F
#define LEARNING_RATE 0.006
#define DEFAULT_EPOCHS 70
/* A table of more modes gets fewer epochs, to bound the time; a small one, so as not to be copied.
 */
#define MAX_MODE_EPOCHS 1e5
#define LEAST_ROWS_PER_EPOCH 40
#define TIME_STEPS 24
#define POINTS_PER_ROW 4
#define FINAL_POINTS 20480
#define MAX_FINAL_PROBABILITIES 7e6

typedef struct Diffusion {
    Mixture *mixture;
    Layout layout;
    Random random;
    uint8_t *clean; /* [point][feature], of one slice */
} Diffusion;

/* The chance that a feature has not been redrawn by this time. */
static double kept_share(int time)
{
    return 1 - (double)time / TIME_STEPS;
}

/* Modes are numbered across the features here, as the generator's conditions are. */
static int draw_from_shares(Diffusion *diffusion, int feature)
{
    int mode = diffusion->layout.starts[feature];
    double left = random_unit(&diffusion->random);
    while (mode < diffusion->layout.starts[feature + 1] - 1 &&
           (left -= diffusion->mixture->shares[mode]) > 0)
        mode++;
    return mode;
}

/* A point's conditions are the modes of its noisy row, and then the time. */
static int *noisy_row(const Diffusion *diffusion, int point)
{
    return diffusion->mixture->pass.conditions + point * (diffusion->layout.feature_count + 1);
}

/* The offsets are the likelihood of the noisy row, so the network need only learn the prior. */
static void set_time(const Diffusion *diffusion, int point, int time)
{
    const Mixture *mixture = diffusion->mixture;
    int *modes = noisy_row(diffusion, point);
    double kept = kept_share(time);
    for (int feature = 0; feature < diffusion->layout.feature_count; feature++)
        matrix_row(mixture->pass.offsets, modes[feature])[point] =
            (float)log1p(kept / ((1 - kept) * mixture->shares[modes[feature]]));
    modes[diffusion->layout.feature_count] = layout_width(diffusion->layout) + time - 1;
}

static void add_noise_to_real_rows(Diffusion *diffusion, const CodedRows *rows)
{
    Random *random = &diffusion->random;
    matrix_clear(diffusion->mixture->pass.offsets);
    uint8_t *clean = diffusion->clean;
    for (int point = 0; point < SLICE_POINTS; point++) {
        size_t row = random_below(random, rows->row_count);
        int time = 1 + (int)random_below(random, TIME_STEPS);
        for (int feature = 0; feature < rows->feature_count; feature++, clean++) {
            *clean = rows->modes[feature][row];
            noisy_row(diffusion, point)[feature] = random_unit(random) < kept_share(time)
                                                       ? diffusion->layout.starts[feature] + *clean
                                                       : draw_from_shares(diffusion, feature);
        }
        set_time(diffusion, point, time);
    }
}

static void cross_entropy_backward(void *state, const Mixture *mixture, int slice)
{
    const Diffusion *diffusion = state;
    const uint8_t *clean = diffusion->clean;
    for (int point = 0; point < SLICE_POINTS; point++) {
        for (int feature = 0; feature < diffusion->layout.feature_count; feature++) {
            int mode = diffusion->layout.starts[feature] + *clean++;
            matrix_row(mixture->pass.mode_gradients, mode)[point] =
                -1 / matrix_row(mixture->pass.probabilities, mode)[point];
        }
    }
}

/* The mode one step earlier, given the mode at this time and the clean one. */
static int step_back(Diffusion *diffusion, int feature, int time, int noisy, int clean)
{
    double before = kept_share(time - 1), stays = kept_share(time) / before;
    double share = diffusion->mixture->shares[noisy];
    double unchanged = stays * ((noisy == clean) * before + (1 - before) * share);
    if (random_unit(&diffusion->random) * (unchanged + (1 - stays) * share) < unchanged)
        return noisy;
    return random_unit(&diffusion->random) < before ? clean : draw_from_shares(diffusion, feature);
}

static void step_all_back(Diffusion *diffusion, int time)
{
    Mixture *mixture = diffusion->mixture;
    mixture_forward(mixture, NULL, 0);
    matrix_clear(mixture->pass.offsets);
    for (int first = 0; first < mixture->point_count; first += SLICE_POINTS) {
        const uint8_t *clean = diffusion->clean;
        mixture_draw_points(mixture, first, SLICE_POINTS, &diffusion->random, diffusion->clean);
        for (int point = first; point < first + SLICE_POINTS; point++) {
            int *modes = noisy_row(diffusion, point);
            for (int feature = 0; feature < diffusion->layout.feature_count; feature++)
                modes[feature] = step_back(diffusion, feature, time, modes[feature],
                                           diffusion->layout.starts[feature] + *clean++);
            set_time(diffusion, point, time - 1);
        }
    }
}

static void reverse(Diffusion *diffusion, int points)
{
    Mixture *mixture = diffusion->mixture;
    mixture_resize(mixture, points);
    for (int point = 0; point < mixture->point_count; point++) {
        for (int feature = 0; feature < diffusion->layout.feature_count; feature++)
            noisy_row(diffusion, point)[feature] = draw_from_shares(diffusion, feature);
        set_time(diffusion, point, TIME_STEPS);
    }
    for (int time = TIME_STEPS; time > 1; time--)
        step_all_back(diffusion, time);
}

static void fit(const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    const Settings *settings = training->settings;
    int modes = count_modes(training->domains, training->feature_count);
    GeneratorShape shape = {LAYER_WIDTH,
                            LAYER_WIDTH,
                            MOMENTUM_DECAY,
                            VARIANCE_DECAY,
                            .condition_count = modes + TIME_STEPS,
                            .conditions_per_point = training->feature_count + 1};
    Diffusion diffusion = {.random = {training->seed},
                           .clean = allocate(SLICE_POINTS, training->feature_count)};
    Mixture *mixture = diffusion.mixture =
        mixture_open(training, shape, SLICE_POINTS, &diffusion.random);
    diffusion.layout = mixture->generator.layout;

    double most = fmin(MAX_MODE_EPOCHS / modes, (double)rows->row_count / LEAST_ROWS_PER_EPOCH);
    int steps = STEPS_PER_EPOCH * (settings->epochs ?: (int)CLAMP(most, 1, DEFAULT_EPOCHS));
    LossTerm term = {&diffusion, .backward = cross_entropy_backward};
    for (int step = 0; step < steps && rows->row_count > 0; step++) {
        add_noise_to_real_rows(&diffusion, rows);
        mixture_step(mixture, &term, 1, LEARNING_RATE, step, steps);
    }
    double points = fmin(CLAMP(POINTS_PER_ROW * training->rows, 1, FINAL_POINTS),
                         MAX_FINAL_PROBABILITIES / modes);
    reverse(&diffusion, settings->latent_points ?: (int)points);
    mixture_match_shares(mixture, mixture->shares);
    model->network = mixture_network(mixture);
}

const Method TABDDPM = {.name = "tabddpm", .is_private = false, .fit = fit};
