/* The host that base/host.h asks for, without a server. */
#pragma once

#include "base/host.h"

typedef struct Failure {
    bool raised;
    Fault fault;
    char message[512];
    char hint[512];
} Failure;

/* Runs `body` and returns how it failed, if it did. A failure outside such a call aborts. */
Failure catch_failure(void (*body)(void *), void *argument);

/* Frees everything allocated so far, as the end of a statement does. */
void release_all(void);

/* Makes strong_random repeatable from here on. It starts from seed 0. */
void seed_strong_random(uint64_t seed);
