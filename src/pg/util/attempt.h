/* Running code that may reject its input by raising an error. */
#pragma once

#include "postgres.h"

/* Before PostgreSQL 17, no subtransaction can start while a query runs in parallel. */
#define CAN_ATTEMPT_IN_PARALLEL (PG_VERSION_NUM >= 170000)

/* Whether a subtransaction can start now. */
bool can_attempt(void);

/*
 * Calls `body` in a subtransaction, and in the caller's memory context. False if it raised an error
 * that blames its input. Any other error passes on, as do all where no subtransaction can start.
 */
bool attempt(void (*body)(void *), void *argument);
