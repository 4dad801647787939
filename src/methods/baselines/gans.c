/* The GANs that are not private: one trainer, with different recipes. */
#include "methods/baselines/minimax.h"
#include "privacy/rows.h"

#define PACKED_ROWS 2
#define DEFAULT_LAMBDA 0.1

static void fit_unprotected(Recipe recipe, const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    recipe.rows = (RealRows){rows->modes, rows->row_count};
    model->network = train_minimax(&recipe, training);
}

/* Goodfellow et al., 2014. */
static void fit_gan(const Training *training, Model *model)
{
    fit_unprotected((Recipe){LOGISTIC_LOSS, UNCONDITIONED}, training, model);
}

/* Mirza and Osindero, 2014. */
static void fit_cgan(const Training *training, Model *model)
{
    fit_unprotected((Recipe){LOGISTIC_LOSS, ON_CLASSES}, training, model);
}

/* Gulrajani et al., 2017. */
static void fit_wgan(const Training *training, Model *model)
{
    fit_unprotected((Recipe){WASSERSTEIN_LOSS, UNCONDITIONED}, training, model);
}

/* Xu et al., 2019. */
static void fit_ctgan(const Training *training, Model *model)
{
    fit_unprotected((Recipe){WASSERSTEIN_LOSS, ON_MODES, .packed_rows = PACKED_ROWS}, training,
                    model);
}

/* Yoon, Drumright and van der Schaar, 2020. */
static void fit_adsgan(const Training *training, Model *model)
{
    const Settings *settings = training->settings;
    double lambda = settings->has_lambda ? settings->lambda : DEFAULT_LAMBDA;
    fit_unprotected((Recipe){WASSERSTEIN_LOSS, ON_REAL_ROWS, .lambda = lambda}, training, model);
}

const Method GAN = {.name = "gan", .is_private = false, .fit = fit_gan};
const Method CGAN = {.name = "cgan", .is_private = false, .fit = fit_cgan};
const Method WGAN = {.name = "wgan", .is_private = false, .fit = fit_wgan};
const Method CTGAN = {.name = "ctgan", .is_private = false, .fit = fit_ctgan};
const Method ADSGAN = {.name = "adsgan", .is_private = false, .fit = fit_adsgan};
