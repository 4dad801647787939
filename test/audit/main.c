#include <stdio.h>
#include <string.h>
#include <time.h>

#include "audit/bound.h"
#include "support/host.h"

int main(int count, char **arguments)
{
    seed_strong_random(time(NULL));
    if (count == 2 && strcmp(arguments[1], "gradients") == 0)
        return !audit_gradients();
    if (count == 2 && strcmp(arguments[1], "schemas") == 0)
        return !audit_schemas();
    if ((count == 2 || count == 3) && strcmp(arguments[1], "trainings") == 0)
        return !audit_trainings(arguments[2]);
    fputs("usage: audit gradients | audit schemas | audit trainings [method]\n", stderr);
    return 2;
}
