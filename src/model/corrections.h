/* Changes to a trained model's shares that leave its dependence as it is. */
#pragma once

#include "model/model.h"

/* Multiplies the shares of modes by factors[feature][mode]. A feature with NULL goes along. */
void scale_shares(Model *model, double *const *factors);

/*
 * Multiplies the mean of a feature that counts, as far as its modes allow. Zeros keep their share
 * unless the other counts cannot make the change.
 */
void scale_mean(Model *model, int feature, double factor);
