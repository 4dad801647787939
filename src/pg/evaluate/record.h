/* The metrics that trainings and evaluations record. */
#pragma once

#include "pg/evaluate/models.h"

/* Replaces one table's rows in dpsynth.metrics. */
void store_scores(const Evaluation *evaluation, const TableSet *set, int table,
                  const Scores *scores);

/* Replaces the model's recorded metrics. No value in the source makes it fail. */
void record_training_metrics(Oid model, Oid source);
