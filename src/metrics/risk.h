/* Disclosure risk: how near the synthetic rows come to real ones, and what they give away. */
#pragma once

#include "metrics/scores.h"
#include "metrics/space.h"

typedef struct RiskSettings {
    DistanceSettings distance;
    bool closeness; /* also the distance to the closest record, and exact matches */
    /* As many rows are tested as `work` multiplications allow, within these bounds. */
    int fewest_tested, most_tested;
    double work;
    double most_cells; /* of the real relation: searching a sample of it would hide copying */
} RiskSettings;

typedef struct Risk Risk;

bool is_too_large(const Table *real, const RiskSettings *settings);

/* Chooses the real rows to test. The sample must outlive the result. */
Risk *risk_open(const Table *real, const RiskSettings *settings);

/* To be given every synthetic row. NULL if there is no need. */
RowSink *risk_synthetic_sink(Risk *risk);

/* Searches the whole of the real relation, and adds `identifiability` and the rest. */
void score_risk(Scores *scores, Risk *risk, RowSource *real_source, const Table *synthetic);
