/* What a model owes to its priors, whose guarantees are part of its own. */
#pragma once

#include "base/bytes.h"
#include "privacy/guarantee.h"

typedef struct Ancestry {
    Guarantee plain;   /* the part of the whole guarantee that adds plainly, not in mu squared */
    int trainings;     /* the earlier ones that it covers */
    bool has_public;   /* a prior had rows or values that were declared public */
    bool has_imported; /* a prior's guarantee was only claimed */
} Ancestry;

/* Of a training at `own`, whose prior has this ancestry and this `inherited` guarantee. */
Guarantee combined_guarantee(Guarantee own, Guarantee inherited, Ancestry ancestry);

/* For people, such as "2 earlier trainings". NULL if it had no prior. */
char *describe_ancestry(Ancestry ancestry);

void ancestry_write(Writer *writer, Ancestry ancestry);
/* The bytes are untrusted. `whole` is the model's guarantee. */
Ancestry ancestry_read(Reader *reader, Guarantee whole);
