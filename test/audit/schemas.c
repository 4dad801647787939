/* Judges the trials of schemas.sql, which come on standard input. */
#include <stdio.h>
#include <stdlib.h>

#include "audit/bound.h"
#include "base/common.h"

/* As in schemas.sql. */
#define TRIALS 120
#define EPSILON 1
#define DELTA 1e-5
static const char *const ATTACKS[] = {"row count", "range", "category", "public key"};

bool audit_schemas(void)
{
    Scores scores = scores_new(COUNT_OF(ATTACKS), TRIALS);
    for (int trial = 0; trial < TRIALS; trial++) {
        char line[256], *next = line;
        if (!fgets(line, sizeof line, stdin)) {
            fprintf(stderr, "the trials ended after %d of %d\n", trial, TRIALS);
            return false;
        }
        for (int side = 0; side < 2; side++)
            for (int attack = 0; attack < COUNT_OF(ATTACKS); attack++)
                *score_at(&scores, side, attack, trial) = strtod(next, &next);
    }
    Bound bound = lower_bound(&scores, DELTA);
    return report("a person with 5,000 rows", ATTACKS[bound.attack], TRIALS, bound.epsilon,
                  EPSILON);
}
