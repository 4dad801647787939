#include "base/suggest.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/common.h"

/* No identifier is longer, and it bounds the work on hostile input. */
#define COMPARED_BYTES 64

/* Levenshtein distance that ignores case. A change costs two, so "max_rows" finds its long form. */
static int edit_distance(const char *typed, const char *candidate)
{
    int typed_length = strnlen(typed, COMPARED_BYTES);
    int candidate_length = strnlen(candidate, COMPARED_BYTES);
    int costs[COMPARED_BYTES + 1];
    for (int j = 0; j <= candidate_length; j++)
        costs[j] = j;
    for (int i = 0; i < typed_length; i++) {
        int diagonal = costs[0];
        costs[0] += 2;
        for (int j = 0; j < candidate_length; j++) {
            bool same = tolower((unsigned char)typed[i]) == tolower((unsigned char)candidate[j]);
            int changed = diagonal + (same ? 0 : 2);
            diagonal = costs[j + 1];
            costs[j + 1] = LESSER(changed, LESSER(costs[j] + 1, diagonal + 2));
        }
    }
    return costs[candidate_length];
}

char *suggest_name(const char *name, const char *const *candidates, int count)
{
    const char *nearest = NULL;
    int least = INT_MAX;
    for (int index = 0; index < count; index++) {
        int distance = edit_distance(name, candidates[index]);
        if (distance < least) {
            least = distance;
            nearest = candidates[index];
        }
    }
    if (!nearest)
        return NULL;
    char *hint = allocate(strlen(nearest) + sizeof "Did you mean \"\"?", 1);
    sprintf(hint, "Did you mean \"%s\"?", nearest);
    return hint;
}
