#include "base/suggest.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/common.h"

/* No identifier is longer, and it bounds the work on hostile input. */
#define COMPARED_BYTES 64

static bool is_same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters added, dropped, changed or swapped with a neighbour, ignoring case. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int costs[COMPARED_BYTES + 1][COMPARED_BYTES + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int cost = i + j;
            if (i > 0 && j > 0)
                cost = LESSER(costs[i - 1][j - 1] + !is_same(a[i - 1], b[j - 1]),
                              LESSER(costs[i - 1][j], costs[i][j - 1]) + 1);
            if (i > 1 && j > 1 && is_same(a[i - 1], b[j - 2]) && is_same(a[i - 2], b[j - 1]))
                cost = LESSER(cost, costs[i - 2][j - 2] + 1);
            costs[i][j] = cost;
        }
    }
    return costs[a_length][b_length];
}

/* INT_MAX unless it is a slip in one letter of three at most, or one name begins the other. */
static int distance_if_near(const char *typed, const char *candidate)
{
    int typed_length = strnlen(typed, COMPARED_BYTES), length = strnlen(candidate, COMPARED_BYTES);
    int distance = edit_distance(typed, typed_length, candidate, length);
    int shorter = LESSER(typed_length, length);
    bool is_near = 3 * distance <= GREATER(typed_length, length) ||
                   (shorter >= 3 && strncasecmp(typed, candidate, shorter) == 0);
    return is_near ? distance : INT_MAX;
}

char *suggest_name(const char *name, const char *const *candidates, int count)
{
    const char *nearest = NULL;
    int least = INT_MAX;
    for (int index = 0; index < count; index++) {
        int distance = distance_if_near(name, candidates[index]);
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
