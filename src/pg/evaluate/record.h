/* The metrics that trainings and evaluations record. */
#pragma once

#include "pg/evaluate/evaluation.h"

/* Replaces the model's rows in dpsynth.metrics. `holdout` may be InvalidOid. */
void store_scores(const Evaluation *evaluation, const Scores *scores, Oid holdout);

/* Replaces the model's recorded metrics. No value in the source makes it fail. */
void record_training_metrics(Oid model, Oid source);
