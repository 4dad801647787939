#include "methods/gan/trainer.h"

#include "methods/gan/contest.h"
#include "methods/gan/guided.h"

#define WARM_UP_STEPS 10
/* The last part of the steps, over which the rate falls to zero. */
#define COOL_DOWN 0.25

static float learning_rate(const Game *game, int step)
{
    return (float)(game->learning_rate * fmin(1, (step + 1.) / WARM_UP_STEPS) *
                   fmin(1, (game->steps - step) / (COOL_DOWN * game->steps)));
}

void train_gan(const Recipe *recipe, const Training *training, Model *model)
{
    blas_load();
    Random random = {training->seed};
    Game game = recipe->protection == BY_NOISY_GRADIENTS ? guided_game(training, &random)
                                                         : contest_game(recipe, training, &random);
    for (int step = 0; step < game.steps; step++) {
        double progress = (step + 1.) / game.steps;
        if (game.set_points)
            game.set_points(&game, progress);
        mixture_step(game.mixture, game.terms, game.term_count, learning_rate(&game, step));
        game.train_opponents(&game, progress);
        report_fit_progress(progress);
    }
    if (game.finish)
        game.finish(&game);
    mixture_export(game.mixture, model);
}
