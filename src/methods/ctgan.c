/* CTGAN (Xu et al., 2019). Not private. */
#include "methods/gan/trainer.h"
#include "privacy/rows.h"

#define PACKED_ROWS 2

static void fit(const Training *training, Model *model)
{
    const CodedRows *rows = curator_unprotected_rows(training->curator);
    Recipe recipe = {WASSERSTEIN_LOSS,
                     ON_MODES,
                     UNPROTECTED,
                     {rows->modes, rows->row_count},
                     .packed_rows = PACKED_ROWS};
    train_gan(&recipe, training, model);
}

const Method CTGAN = {.name = "ctgan", .is_private = false, .fit = fit};
