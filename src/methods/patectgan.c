/* PATE-GAN (Jordon, Yoon and van der Schaar, 2019) with CTGAN's conditional generator. */
#include "methods/gan/trainer.h"

static void fit(const Training *training, Model *model)
{
    train_gan(&(Recipe){LOGISTIC_LOSS, ON_MODES, BY_NOISY_VOTES}, training, model);
}

const Method PATECTGAN = {.name = "patectgan", .is_private = true, .fit = fit};
