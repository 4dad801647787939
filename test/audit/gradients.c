/*
 * White-box: the attacker sees every noisy gradient of the critic, and knows all other rows. DP-SGD
 * gets the whole budget, so a sound bound comes as close to the claim as the trials allow.
 */
#include "audit/bound.h"
#include "base/common.h"
#include "methods/gan/critic_loss.h"
#include "privacy/intake.h"
#include "privacy/marginals.h"
#include "privacy/state.h"
#include "support/curators.h"

#define EPSILON 1
#define DELTA 1e-5
#define TRIALS 400000
#define FEATURES 2
#define MODES 2
/* So low that every gradient is clipped, and the canary's is as long as it can be. */
#define CLIP 1e-3F

typedef struct Setting {
    const char *name;
    double sampling_rate;
    int steps, other_units, max_rows_per_unit, canary_rows;
} Setting;

static const Setting SETTINGS[] = {
    {"gradients, one full batch", 1, 1, 8, 1, 1},
    {"gradients, 8 Poisson batches", 0.25, 8, 0, 1, 1},
    {"gradients, a unit of 12 capped at 3", 0.5, 4, 2, 3, 12},
};

typedef struct Trainer {
    Curator *curator;
    Sgd *sgd;
} Trainer;

static int key_as_mode(const void *context, Cell cell)
{
    return (int)cell.key;
}

static void add_unit(Intake *intake, int rows, int mode)
{
    intake_start_unit(intake);
    for (int row = 0; row < rows; row++) {
        Cell *cells = intake_next_row(intake);
        for (int feature = 0; cells && feature < FEATURES; feature++)
            cells[feature].key = mode;
    }
}

static Trainer open_trainer(const Setting *setting, const Critic *critic, bool with_canary)
{
    Curator *curator = sole_curator((Terms){EPSILON, DELTA, setting->max_rows_per_unit}, FEATURES);
    Intake *intake = intake_open(curator, 1 << 20);
    for (int unit = 0; unit < setting->other_units; unit++)
        add_unit(intake, 1, 0);
    add_unit(intake, with_canary ? setting->canary_rows : 0, 1);
    intake_close(intake);
    curator_calibrate(curator, (BudgetPlan){0, 1, setting->sampling_rate, setting->steps});
    for (int feature = 0; feature < FEATURES; feature++)
        curator_code_feature(curator, feature, (Binning){MODES, key_as_mode});
    return (Trainer){curator, sgd_open(curator, critic_on_real_rows(critic))};
}

/* Runs all the planned steps afresh, and adds up their noisy gradients. */
static void run_trial(Trainer trainer, const Setting *setting, int length, double *total)
{
    float gradient[length];
    trainer.curator->steps_taken = 0;
    for (int step = 0; step < setting->steps; step++) {
        measure_gradient(trainer.sgd, CLIP, gradient);
        for (int i = 0; i < length; i++)
            total[i] += gradient[i];
    }
}

static bool audit_setting(const Setting *setting, const Critic *critic)
{
    /* Trials of its own show the attacker in which direction the canary pulls. */
    int length = critic->parameter_count;
    Trainer trainers[2];
    double *sums[2], *total = ALLOCATE(double, length);
    for (int side = 0; side < 2; side++) {
        trainers[side] = open_trainer(setting, critic, side);
        sums[side] = ALLOCATE(double, length);
        for (int trial = 0; trial < TRIALS / 4; trial++)
            run_trial(trainers[side], setting, length, sums[side]);
    }

    Scores scores = scores_new(1, TRIALS);
    for (int side = 0; side < 2; side++)
        for (int trial = 0; trial < TRIALS; trial++) {
            memset(total, 0, length * sizeof *total);
            run_trial(trainers[side], setting, length, total);
            for (int i = 0; i < length; i++)
                *score_at(&scores, side, 0, trial) += total[i] * (sums[1][i] - sums[0][i]);
        }
    return report(setting->name, "projection", TRIALS, lower_bound(&scores, DELTA).epsilon,
                  EPSILON);
}

bool audit_gradients(void)
{
    blas_load();
    Critic critic = {
        .layout = {FEATURES, (int[]){0, MODES, 2 * MODES}},
        .centre = (const float[]){0.9F, 0.1F, 0.9F, 0.1F},
        .layer_count = 1,
        .widths = {4},
    };
    critic_initialise(&critic, &(Random){1});
    bool passed = true;
    for (int i = 0; i < COUNT_OF(SETTINGS); i++)
        passed &= audit_setting(&SETTINGS[i], &critic);
    return passed;
}
