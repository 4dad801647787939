/*
 * Records what every mechanism of one training was given and gave back, then feeds those outputs to
 * a training on a neighbouring table. The linker puts it around privacy/release.h (see
 * audit/audit.mk), so the library itself has no hook.
 */
#pragma once

#include "privacy/curator.h"

void tape_record(void);
/* From here a training fails on any call that differs, or input that moved past its sensitivity. */
void tape_replay(void);

/* Says how many held units come before those that both tables share. They join every batch. */
void tape_set_extra_units(int count);

/* Fails unless the whole tape was replayed. Returns the largest share of its sensitivity by which
 * an input after the row count moved. */
double tape_finish_replay(void);

/* Whether the tape holds a call whose description starts like this. */
bool tape_holds(const char *call);
