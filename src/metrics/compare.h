/* All the metrics of two relations, in a few scans of each. */
#pragma once

#include "metrics/attribution.h"
#include "metrics/profile.h"
#include "metrics/questions.h"
#include "metrics/risk.h"
#include "metrics/utility.h"

typedef struct ComparisonSettings {
    const Variable *variables;
    int columns;
    int sample_rows; /* held of each relation */
    bool detailed;   /* else only ks, tvd and the overall scores of the columns and pairs */
    bool wants_columns, wants_pairs, wants_questions, wants_risk, wants_attribution, wants_utility;
    double question_work;
    Dimensions lent; /* by ancestors, so that a column has the same groups in every join */
    /* How many synthetic rows stand for the real ones, if their relation may have another size. */
    int64_t synthetic_rows;
    RiskSettings risk;
    AttributionSettings attribution;
    UtilitySettings utility;
} ComparisonSettings;

/* Sampling and work limits for a full comparison, or for the brief one that follows a training. */
ComparisonSettings default_comparison(const Variable *variables, int columns, bool brief);

typedef struct Comparison {
    Table tables[SIDES];
    Profile *profiles; /* NULL unless columns or pairs were wanted */
    Answers answers;
    Scores scores;
} Comparison;

/* `holdout` may be NULL. The caller scores the summary of the answers, which it may add to. */
Comparison compare_sources(RowSource *real, RowSource *synthetic, RowSource *holdout,
                           const ComparisonSettings *settings);
