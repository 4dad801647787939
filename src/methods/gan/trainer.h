/* The one training loop behind the GAN methods. */
#pragma once

#include "methods/gan/recipe.h"
#include "methods/method.h"

void train_gan(const Recipe *recipe, const Training *training, Model *model);
