/*
 * The plain game between generator and critic, on one slice of latent points that is drawn afresh
 * at every step. Beside the critic, only the shares from the domain stage guide the generator.
 */
#pragma once

#include "methods/gan/game.h"
#include "methods/gan/recipe.h"

Game contest_game(const Recipe *recipe, const Training *training, Random *random);
