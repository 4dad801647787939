/* What a report is made from. It holds only what its reader may see. */
#pragma once

#include "pg/evaluate/comparison.h"
#include "pg/evaluate/models.h"
#include "pg/report/html.h"
#include "pg/transforms/summary.h"
#include "pg/util/query.h"

/* All that was released about the people in the source, or about its rows. */
typedef struct Spend {
    double epsilon, delta, cap;
    int charges;     /* 0 if the ledger does not know the training */
    int other_units; /* charges that protected something else than this one */
    int not_private;
} Spend;

typedef struct TableReport {
    const Evaluation *evaluation;
    const char *name, *source_name; /* the latter may be NULL */
    bool is_listed;                 /* the reader may know that it exists */
    bool has_synthetic, has_real;   /* rows; never the real ones alone */
    const ColumnSummary *columns;   /* if it has_synthetic, and is not public */
    Scores estimates;               /* unless it has_real */
    Scores recorded;                /* in dpsynth.metrics, and not measured afresh */

    const ComparisonPlan *plan;
    TableResult result;
    StringInfo page; /* its own sections, which are written while its rows are held */
} TableReport;

typedef struct Report {
    StringInfo page;
    ModelSet models;
    const Model *model; /* of the named table, for what all tables share */
    TableReport *tables;
    const char *name, *source_name; /* of the relation or schema; the latter may be NULL */
    const char *trained_at, *made_at;
    bool is_schema, is_private, is_imported, has_real;
    const char *unit; /* a column, or a table of the schema; NULL for the row */
    Spend spend;

    ErrorSummary summary;
    List *findings; /* of Finding */
    List *repeats;  /* of Repeat */
} Report;

/* Reads the catalog, and no row of any table. */
Report open_report(Oid relation);

/* NULL if there is none. `column` may be NULL. */
const Score *table_score(const TableReport *table, const char *metric, const char *column);
/* Its value, or NAN. */
double figure(const TableReport *table, const char *metric, const char *column);

/* The column, and in a schema its table too. Plain text. */
const char *full_name(const Report *report, const TableReport *table, const char *column);

/* Markup for what the guarantee protects, such as "one row". */
const char *protected_unit(const Report *report);

/* Opens one of a table's own sections. */
void open_table_section(const TableReport *table, const char *anchor, const char *heading,
                        const char *introduction);

typedef struct Card {
    const char *topic, *headline;
    Verdict verdict;
    const char *text;
} Card;

/* On an error beyond chance. */
Verdict verdict_on(double excess);
