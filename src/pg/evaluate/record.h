/* The metrics that every training records. */
#pragma once

#include "postgres.h"

/* Replaces the model's recorded metrics. No value in the source makes it fail. */
void record_training_metrics(Oid model, Oid source);
