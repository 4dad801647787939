/* What a report is made from, and its sections. It holds only what its reader may see. */
#pragma once

#include "pg/evaluate/subject.h"

#include "pg/report/html.h"
#include "pg/util/query.h"

typedef struct Report {
    StringInfo page;
    Subject subject;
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

/* NAN if it is missing. `column` may be NULL. */
double figure(const Report *report, const char *metric, const char *column);

/* One less its `ks` or `tvd`, and the CSS class of the verdict on that. */
double column_likeness(const Report *report, Variable variable);
const char *likeness_class(double likeness);

void put_summary(const Report *report);
void put_distributions(const Report *report);
void put_heat_maps(const Report *report);
void put_projection(const Report *report);
void put_risk(const Report *report);
void put_utility(const Report *report);
void put_budget(const Report *report);
void put_treatments(const Report *report);
void put_omissions(const Report *report);
