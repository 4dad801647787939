/*
 * The way in for real rows. It enforces the cap on a unit's rows by random choice, keeps a Poisson
 * sample of the units when the table exceeds the memory limit, and releases the noisy count.
 */
#pragma once

#include "privacy/cell.h"
#include "privacy/curator.h"

typedef struct Intake Intake;

Intake *intake_open(Curator *curator, size_t memory_limit);

/* Starts a unit; its rows must follow together. Without units, call it before every row. */
void intake_start_unit(Intake *intake);

/* One cell per feature, to be filled before the next call; NULL if the row is not wanted. */
Cell *intake_next_row(Intake *intake);

/* The cell for a private label. A NULL label is one that may never be released. */
Cell intake_label(Intake *intake, const char *label, size_t length);

void intake_close(Intake *intake);
