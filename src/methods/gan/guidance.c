#include "methods/gan/guidance.h"

#include "base/common.h"
#include "methods/gan/moments.h"
#include "methods/gan/selection.h"

/* The wider the table, the fewer of its pairs get a table, and the more the moments matter. */
#define FEATURES_FOR_HALF_SHARE 10.0
#define MAX_MOMENTS_SHARE 0.8
/* The tables number this times the root of the signal-to-noise ratio, up to a limit for speed. */
#define TABLE_RATIO 0.8
#define MAX_TABLES 100
#define MAX_TABLES_PER_FEATURE 3
/* Tables are chosen in rounds, between these fractions of the steps. */
#define ROUNDS 25
#define FIRST_ROUND 0.1
#define LAST_ROUND 0.7
#define CLIPPING_ESTIMATES 5

struct Guidance {
    const Mixture *mixture;
    MomentsTerm *moments; /* NULL unless two features vary */
    TablesTerm *tables;
    Selection *selection;
    int table_count;
    int clipping_estimates;
};

double signal_to_noise(const Training *training)
{
    double noise = curator_noise(training->curator, curator_remaining(training->curator));
    return training->rows / (noise + 0.01);
}

Guidance *guidance_new(const Mixture *mixture, const Training *training, LossTerm *terms,
                       int *term_count)
{
    Guidance *guidance = ALLOCATE(Guidance, 1);
    guidance->mixture = mixture;
    int varying = 0;
    for (int feature = 0; feature < training->feature_count; feature++)
        varying += training->domains[feature].mode_count > 1;
    int most_tables =
        LESSER(GREATER(MAX_TABLES, MAX_TABLES_PER_FEATURE * varying), varying * varying);
    guidance->table_count =
        (int)fmax(1, fmin(TABLE_RATIO * sqrt(signal_to_noise(training)), most_tables));

    if (varying >= 2) {
        double share = fmin(MAX_MOMENTS_SHARE, varying / (varying + FEATURES_FOR_HALF_SHARE));
        guidance->moments =
            moments_term_new(mixture, training, share * curator_remaining(training->curator));
        terms[(*term_count)++] = moments_loss(guidance->moments);
    }
    Resolutions *resolutions = list_resolutions(training->domains, training->feature_count);
    guidance->tables = tables_term_new(mixture, resolutions, training->rows);
    guidance->selection = selection_new(training, resolutions, guidance->table_count);
    terms[(*term_count)++] = tables_loss(guidance->tables);
    return guidance;
}

void guidance_advance(Guidance *guidance, double progress, Random *random)
{
    if (guidance->moments &&
        progress > 0.05 + (double)guidance->clipping_estimates / CLIPPING_ESTIMATES) {
        moments_undo_clipping(guidance->moments, guidance->mixture, random);
        guidance->clipping_estimates++;
    }
    int rounds = (int)ceil(ROUNDS * (progress - FIRST_ROUND) / (LAST_ROUND - FIRST_ROUND));
    int due = (guidance->table_count * CLAMP(rounds, 0, ROUNDS) + ROUNDS - 1) / ROUNDS;
    measure_worst_tables(guidance->selection, guidance->tables, due, random);
}

double guidance_misfit(const Guidance *guidance)
{
    return guidance->moments ? moments_misfit(guidance->moments) : 1;
}
