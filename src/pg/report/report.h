/* What a report is made from. It holds only what its reader may see. */
#pragma once

#include "pg/evaluate/evaluation.h"

#include "pg/report/html.h"
#include "pg/util/query.h"

#define CLOSE_LIKENESS 0.95
#define FAIR_LIKENESS 0.85

typedef struct Report {
    StringInfo page;
    Evaluation evaluation;
    const char *name, *source_name; /* the latter may be NULL */
    const char *trained_at, *made_at;
    bool is_private, is_imported;
    const char *unit; /* a column; NULL for the row */
    bool has_budget;  /* of the source, if the reader may see it */
    double epsilon_spent, epsilon_cap;
    QueryResult treatments; /* name, type, treatment, reason */

    bool has_synthetic, has_real; /* rows; never the real ones alone */
    ComparisonPlan plan;
    Comparison comparison;
} Report;

Report gather_report(Oid relation, const char *options);

/* NAN if it is missing. `column` may be NULL. */
double figure(const Report *report, const char *metric, const char *column);

/* One less its `ks` or `tvd`, and the CSS class of the verdict on that. */
double column_likeness(const Report *report, Variable variable);
const char *likeness_class(double likeness);
