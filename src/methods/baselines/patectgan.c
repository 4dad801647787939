/* PATE-GAN (Jordon, Yoon and van der Schaar, 2019) with CTGAN's conditional generator. */
#include "methods/baselines/minimax.h"

static void fit(const Training *training, Model *model)
{
    model->network =
        train_minimax(&(Recipe){LOGISTIC_LOSS, ON_MODES, .has_teachers = true}, training);
}

const Method PATECTGAN = {.name = "patectgan", .is_private = true, .fit = fit};
