/* Where report_progress of base/host.h goes. */
#pragma once

/* The shares of a training that are over when its last stages start. */
#define STORING_START 0.85
#define EVALUATING_START 0.9

typedef void (*ProgressListener)(const char *stage, double fraction);

/* Takes the place of the notices, for the rest of the process. */
void listen_to_progress(ProgressListener listener);

/*
 * Reports that the source is being read. Reports count until the current memory context goes, but
 * give no notice in the first few seconds.
 */
void start_progress(void);

/* Later reports are of this part of the whole training, such as one table of a schema. */
void narrow_progress(double start, double end);

/* Makes the last report again: for long work whose pace is secret. */
void repeat_progress(void);
