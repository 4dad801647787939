/* The settings and the rights under which a model's values are parsed and its expressions run. */
#pragma once

#include "postgres.h"

#include "pgtime.h"

#include "pg/util/query.h"

typedef struct Sandbox {
    Oid role;              /* InvalidOid: stay the current user */
    const char *time_zone; /* NULL: the settings do not matter */
    /* Set if no other setting matters: attempt_in then spares the cost of pinning them all. */
    pg_tz *only_zone;
} Sandbox;

typedef struct SandboxExit {
    SavedRole role;
    int settings_level;
} SandboxExit;

SandboxExit enter_sandbox(Sandbox sandbox);
void leave_sandbox(SandboxExit exit);

/*
 * The role that runs code written by `author` on behalf of `owner`, together with code that `role`
 * was chosen for; at first `role` is the owner. It never has rights that `role` lacks. If the owner
 * could act as the author, the author gains nothing, or else this raises an error.
 */
Oid step_down(Oid owner, Oid role, Oid author);

/* Steps `role` down for each domain inside the type. False if it holds no domain's constraints. */
bool step_down_for_type(Oid owner, Oid *role, Oid type);

/* Calls `body` inside the sandbox. False if it raised an error that blames its input. */
bool attempt_in(Sandbox sandbox, void (*body)(void *), void *argument);
