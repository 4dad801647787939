/* The conditional GAN (Mirza and Osindero, 2014). Not private. */
#include "methods/gan/trainer.h"
#include "privacy/rows.h"

static void fit(const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    Recipe recipe = {LOGISTIC_LOSS, ON_CLASSES, UNPROTECTED, {rows->modes, rows->row_count}};
    train_gan(&recipe, training, model);
}

const Method CGAN = {.name = "cgan", .is_private = false, .fit = fit};
