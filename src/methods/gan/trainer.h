/* The one training loop behind the GAN methods. */
#pragma once

#include "methods/method.h"

#define DEFAULT_EPOCHS 30

void train_gan(const Training *training, Model *model);
