/* An empirical lower bound on epsilon, from how well attacks tell two neighbouring tables apart. */
#pragma once

#include <stdbool.h>

/* Each attack gives each trial a score, meant to be higher when the canary is in the table. */
typedef struct Scores {
    double *of_attack[2]; /* [without, with the canary][attack][trial] */
    int attack_count, trial_count;
} Scores;

Scores scores_new(int attack_count, int trial_count);
double *score_at(const Scores *scores, bool with_canary, int attack, int trial);

typedef struct Bound {
    double epsilon; /* holds with 95% confidence */
    int attack;
} Bound;

/* The first quarter of the trials picks one attack and threshold; the rest test it. */
Bound lower_bound(const Scores *scores, double delta);

/* Prints the result, and returns whether it is within the claim. */
bool report(const char *subject, const char *attack, int trials, double bound, double claimed);

bool audit_gradients(void);
bool audit_schemas(void);
bool audit_trainings(const char *only_method);
