#include "pg/report/report.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/ledger/account.h"

#define MINUTE_IN_UTC " AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI \"UTC\"')"

const Score *table_score(const TableReport *table, const char *metric, const char *column)
{
    const Score *fresh = find_score(&table->result.scores, metric, column);
    return fresh ? fresh : find_score(&table->recorded, metric, column);
}

double figure(const TableReport *table, const char *metric, const char *column)
{
    const Score *score = table_score(table, metric, column);
    return score ? score->value : NAN;
}

const char *full_name(const Report *report, const TableReport *table, const char *column)
{
    return report->is_schema ? psprintf("%s.%s", table->name, column) : column;
}

const char *protected_unit(const Report *report)
{
    if (!report->unit)
        return "one row";
    return psprintf(report->is_schema ? "one row of <b>%s</b> with all that belongs to it"
                                      : "all the rows of one <b>%s</b>",
                    escaped(report->unit));
}

void open_table_section(const TableReport *table, const char *anchor, const char *heading,
                        const char *introduction)
{
    const Model *model = table->evaluation->model;
    if (model->name) {
        anchor = psprintf("%s-%d", anchor, model->position);
        heading = psprintf("<span class=\"soft\">%s:</span> %s", escaped(table->name), heading);
    }
    open_section(table->page, anchor, heading, introduction);
}

Verdict verdict_on(double excess)
{
    return isnan(excess)            ? (Verdict){"plain", "Not measured"}
           : excess <= CLOSE_EXCESS ? (Verdict){"good", "Close"}
           : excess <= FAIR_EXCESS  ? (Verdict){"fair", "Fair"}
                                    : (Verdict){"bad", "Poor"};
}

/* The catalog's views decide what the caller sees. $1 is the model. */
static QueryResult read_as_caller(const char *sql, Oid relation)
{
    SavedRole saved = become_role(GetUserId());
    QueryResult result = run_query(sql, ARGUMENTS(oid_argument(relation)));
    restore_role(saved);
    return result;
}

/* Those that need options, which dpsynth_evaluate may have been given. */
static Scores recorded_scores(Oid relation)
{
    QueryResult rows = read_as_caller("SELECT metric, column_name, value, reason, other_column "
                                      "FROM dpsynth.metrics WHERE model = $1 "
                                      "AND metric ~ '^(cap|accuracy_|f1_|roc_auc_|test_rows_)'",
                                      relation);
    Scores scores = {0};
    for (uint64 row = 0; row < rows.count; row++)
        add_score(&scores, (Score){result_text(&rows, row, 0), result_text(&rows, row, 1),
                                   result_text(&rows, row, 4),
                                   DatumGetFloat8(result_value(&rows, row, 2, NULL)),
                                   result_text(&rows, row, 3)});
    return scores;
}

static TableReport open_table(const Evaluation *evaluation)
{
    Oid relation = evaluation->relation;
    TableReport table = {evaluation, get_rel_name(relation), .page = makeStringInfo()};
    QueryResult model = read_as_caller(
        "SELECT source::text, bytes IS NOT NULL AND has_table_privilege(model, 'SELECT') "
        "FROM dpsynth.models WHERE model = $1",
        relation);
    table.is_listed = model.count > 0;
    if (!table.is_listed)
        return table;
    table.source_name = result_text(&model, 0, 0);
    table.has_synthetic = DatumGetBool(result_value(&model, 0, 1, NULL));
    if (table.has_synthetic && !evaluation->is_public)
        table.columns = summarise_columns(evaluation->model);
    table.recorded = recorded_scores(relation);
    return table;
}

/* It is part of the guarantee, so it is shown even to those who cannot see the ledger. */
static Spend read_spend(int64 ledger_id)
{
    QueryResult rows =
        read_latest("SELECT greatest(s.epsilon, nullif(p.epsilon, 'Infinity')), greatest(s.delta, "
                    "p.delta), s.epsilon_cap, "
                    "greatest(s.charges, cardinality(p.releases)), "
                    "greatest(s.other_units, cardinality(p.unprotected_releases)), s.not_private "
                    "FROM dpsynth.spend_beside($1) AS s LEFT JOIN dpsynth.people AS p "
                    "ON $1 = ANY (p.releases) AND $1 <> ALL (p.unprotected_releases) "
                    "ORDER BY p.epsilon DESC LIMIT 1",
                    ARGUMENTS(bigint_argument(ledger_id)));
    if (rows.count == 0)
        return (Spend){0};
    Datum values[6];
    for (size_t i = 0; i < lengthof(values); i++)
        values[i] = result_value(&rows, 0, (int)i, NULL);
    return (Spend){DatumGetFloat8(values[0]), DatumGetFloat8(values[1]), DatumGetFloat8(values[2]),
                   DatumGetInt32(values[3]),  DatumGetInt32(values[4]),  DatumGetInt32(values[5])};
}

static void read_training(Report *report, const Evaluation *named)
{
    QueryResult model = read_as_caller("SELECT to_char(created_at" MINUTE_IN_UTC
                                       ", to_char(now()" MINUTE_IN_UTC ", private, imported "
                                       "FROM dpsynth.models WHERE model = $1",
                                       named->relation);
    report->trained_at = result_text(&model, 0, 0);
    report->made_at = result_text(&model, 0, 1);
    report->is_private = DatumGetBool(result_value(&model, 0, 2, NULL));
    report->is_imported = DatumGetBool(result_value(&model, 0, 3, NULL));
    /* A schema's tables that no person owns have no unit, and come before the others. */
    report->unit = report->models.tables[report->models.count - 1].unit;
    report->spend = read_spend(named->ledger_id);
}

Report open_report(Oid relation)
{
    Report report = {makeStringInfo(), open_model_set(relation)};
    const Evaluation *named = &report.models.tables[report.models.named];
    report.model = named->model;
    report.is_schema = is_whole_schema(&report.models);
    report.tables = palloc(report.models.count * sizeof(TableReport));
    report.has_real = may_compare_with_sources(&report.models);
    for (int table = 0; table < report.models.count; table++) {
        report.tables[table] = open_table(&report.models.tables[table]);
        report.has_real &= report.tables[table].has_synthetic;
    }
    for (int table = 0; table < report.models.count; table++)
        report.tables[table].has_real = report.has_real;

    const TableReport *table = &report.tables[report.models.named];
    if (!table->is_listed)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_TABLE, table->name);
    report.name = report.is_schema ? get_namespace_name(get_rel_namespace(relation)) : table->name;
    report.source_name = report.is_schema && table->source_name
                             ? get_namespace_name(get_rel_namespace(named->source))
                             : table->source_name;
    read_training(&report, named);
    return report;
}
