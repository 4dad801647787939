/* Runs a planned comparison on the rows of its relations. */
#pragma once

#include "pg/evaluate/plan.h"

Comparison run_comparison(const ComparisonPlan *plan);
