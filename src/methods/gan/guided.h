/* DP-CTGAN's game: fixed latent points, taught by noisy marginals and by a DP-SGD critic. */
#pragma once

#include "methods/gan/game.h"

#define DEFAULT_EPOCHS 45

/* Keeps `random`. */
Game guided_game(const Training *training, Random *random);
