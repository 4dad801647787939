#include "model/ancestry.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/common.h"

#define MAX_TRAININGS 1000000000

Guarantee combined_guarantee(Guarantee own, Guarantee inherited, Ancestry ancestry)
{
    Guarantee plain = ancestry.plain;
    Guarantee both = compose_guarantees(
        own, (Guarantee){inherited.epsilon - plain.epsilon, inherited.delta - plain.delta});
    /* As in the ledger, deltas add in the decimals that users write. */
    char delta[32];
    snprintf(delta, sizeof delta, "%.14g", both.delta + plain.delta);
    return (Guarantee){both.epsilon + plain.epsilon, fmax(strtod(delta, NULL), plain.delta)};
}

char *describe_ancestry(Ancestry ancestry)
{
    char text[160] = "";
    if (ancestry.trainings > 0)
        snprintf(text, sizeof text, "%d earlier training%s%s", ancestry.trainings,
                 ancestry.trainings > 1 ? "s" : "",
                 ancestry.has_imported ? " (imported in part, so not verified)" : "");
    if (ancestry.has_public)
        strcat(text, *text ? ", and data declared public" : "data declared public");
    return *text ? duplicate_text(text) : NULL;
}

void ancestry_write(Writer *writer, Ancestry ancestry)
{
    write_double(writer, ancestry.plain.epsilon);
    write_double(writer, ancestry.plain.delta);
    write_unsigned(writer, LESSER(ancestry.trainings, MAX_TRAININGS), 4);
    write_unsigned(writer, ancestry.has_public, 1);
    write_unsigned(writer, ancestry.has_imported, 1);
}

Ancestry ancestry_read(Reader *reader, Guarantee whole)
{
    Ancestry ancestry = {{read_double(reader)}};
    ancestry.plain.delta = read_double(reader);
    uint64_t trainings = read_unsigned(reader, 4);
    require_intact(ancestry.plain.epsilon >= 0 && ancestry.plain.epsilon <= whole.epsilon &&
                       ancestry.plain.delta >= 0 && ancestry.plain.delta <= whole.delta &&
                       trainings <= MAX_TRAININGS,
                   "the guarantee of its priors is out of range");
    ancestry.trainings = (int)trainings;
    ancestry.has_public = read_unsigned(reader, 1);
    ancestry.has_imported = read_unsigned(reader, 1);
    return ancestry;
}
