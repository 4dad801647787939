/*
 * Sharing the server's worker slots among the databases that have jobs. A job needs a second slot
 * to write the ledger, so job workers take at most half of them. Databases wait for a turn in line.
 */
#pragma once

#include "postgres.h"

/* Puts a database at the end of the line, unless it is in it. */
void join_line(Oid database);

/* Returns the database whose turn the calling worker now has, or InvalidOid if none is free. */
Oid take_turn(void);

/* What the end of a turn leaves. */
typedef struct TurnEnd {
    Oid next_database; /* or InvalidOid */
    bool was_last;     /* no other worker is left to start one for it */
} TurnEnd;

TurnEnd end_turn(void);

/* Records whether the last job to ask for the ledger's worker found no slot for it. */
void set_turns_stalled(bool is_stalled);

/* Whether some worker has a turn, and jobs are getting past their charge. */
bool turns_are_moving(void);
