/* The Wasserstein GAN, with a gradient penalty (Gulrajani et al., 2017). Not private. */
#include "methods/gan/trainer.h"
#include "privacy/rows.h"

static void fit(const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    Recipe recipe = {WASSERSTEIN_LOSS, UNCONDITIONED, UNPROTECTED, {rows->modes, rows->row_count}};
    train_gan(&recipe, training, model);
}

const Method WGAN = {.name = "wgan", .is_private = false, .fit = fit};
