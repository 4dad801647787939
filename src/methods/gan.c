/* The plain GAN (Goodfellow et al., 2014). Not private. */
#include "methods/gan/trainer.h"
#include "privacy/rows.h"

static void fit(const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    Recipe recipe = {LOGISTIC_LOSS, UNCONDITIONED, UNPROTECTED, {rows->modes, rows->row_count}};
    train_gan(&recipe, training, model);
}

const Method GAN = {.name = "gan", .is_private = false, .fit = fit};
