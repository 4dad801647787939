/* ADS-GAN (Yoon, Drumright and van der Schaar, 2020). Not private. */
#include "methods/gan/trainer.h"
#include "privacy/rows.h"

#define DEFAULT_LAMBDA 0.1

static void fit(const Training *training, Model *model)
{
    const Settings *settings = training->settings;
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    Recipe recipe = {WASSERSTEIN_LOSS,
                     ON_REAL_ROWS,
                     UNPROTECTED,
                     {rows->modes, rows->row_count},
                     .lambda = settings->has_lambda ? settings->lambda : DEFAULT_LAMBDA};
    train_gan(&recipe, training, model);
}

const Method ADSGAN = {.name = "adsgan", .is_private = false, .fit = fit};
