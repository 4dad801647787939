/*
 * The plain game between generator and critic, on one slice of latent points that is drawn afresh
 * at every step. Beside the critic, only the shares from the domain stage guide the generator.
 */
#pragma once

#include "methods/baselines/recipe.h"
#include "methods/method.h"

Network train_minimax(const Recipe *recipe, const Training *training);
