#include "pg/report/repeats.h"

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/ledger/access.h"
#include "pg/transforms/bins.h"
#include "pg/util/names.h"
#include "pg/util/scan.h"

#define LEAST_RARE_SHARE 0.05
#define MANY_CATEGORIES 200
#define CODE_CHARACTERS "0123456789@"
#define MOST_COUNTED_COLUMNS 12
/* With fewer values, a column is a category whatever its name. */
#define FEWEST_PEOPLE 20
/* Fewer repeats than this are stray duplicates or namesakes. */
#define LEAST_REPEATED_SHARE 0.02

static bool is_named_like_an_id(const char *name)
{
    static const char PATTERN[] =
        "(^|_| )(id|uuid|guid|key|no|nr|number|email|phone|ssn|mrn|ip|login|username)$|"
        "^(user|customer|patient|person|account|member|client|employee|device)_?(id)?$";
    return RE_compile_and_execute(cstring_to_text(PATTERN), (char *)name, (int)strlen(name),
                                  REG_ADVANCED | REG_ICASE, C_COLLATION_OID, 0, NULL) ||
           RE_compile_and_execute(cstring_to_text("[a-z]I[dD]$"), (char *)name, (int)strlen(name),
                                  REG_ADVANCED, C_COLLATION_OID, 0, NULL);
}

static bool is_in_key_of_one(const Schema *schema, int column)
{
    for (const UniqueKey *key = schema->keys; key < schema->keys + schema->key_count; key++)
        if (key->column_count == 1 && key->columns[0] == column && !key->exemption)
            return true;
    return false;
}

static bool has_many_values(const ColumnSummary *summary)
{
    return summary->made_up || summary->rare_share > LEAST_RARE_SHARE ||
           summary->categories > MANY_CATEGORIES;
}

/* A value is released only if many rows share it, so the model alone shows that these repeat. */
static bool has_released_codes(const Model *model, int column)
{
    int feature = column_feature(&model->schema.columns[column]), codes = 0;
    if (feature == NONE || model->schema.features[feature].kind != FEATURE_PRIVATE_LABELS)
        return false;
    FOR_EACH_BIN(bin, &model->domains[feature])
        codes += bin->kind == BIN_LABEL && strpbrk(bin->label, CODE_CHARACTERS);
    return codes > MANY_CATEGORIES;
}

static void take_counts(void *context, const Datum *values, const bool *nulls)
{
    if (!nulls[0] && DatumGetInt64(values[1]) >= FEWEST_PEOPLE &&
        DatumGetFloat8(values[2]) >= LEAST_REPEATED_SHARE)
        *(double *)context = (double)DatumGetInt64(values[0]);
}

/* 0 unless many of its values match the pattern, of which a fair share repeat. */
static double most_rows_of_a_value(Oid source, const char *name, const char *pattern)
{
    const char *column = quote_identifier(name);
    double most = 0;
    scan_query(
        psprintf(
            "SELECT pg_catalog.max(n), pg_catalog.count(*), 1 OPERATOR(pg_catalog.-) "
            "(pg_catalog.count(*) OPERATOR(pg_catalog./) pg_catalog.sum(n)::pg_catalog.float8) "
            "FROM (SELECT pg_catalog.count(*) AS n FROM %s "
            "WHERE %s::pg_catalog.text COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.~) '%s' "
            "GROUP BY %s::pg_catalog.text) AS counts",
            relation_sql_name(source), column, pattern, column),
        take_counts, &most);
    return most;
}

static int compare_repeats(const ListCell *first, const ListCell *second)
{
    return COMPARE(((Repeat *)lfirst(second))->most_rows, ((Repeat *)lfirst(first))->most_rows);
}

/* Codes and addresses that take many values may stand for people too, whatever their name. */
List *find_repeats(const Report *report)
{
    const Evaluation *evaluation = report->tables->evaluation;
    const Schema *schema = &evaluation->model->schema;
    if (report->unit || !report->is_private || report->is_schema)
        return NIL;
    List *repeats = NIL;
    for (int index = 0, counted = 0; index < schema->column_count && counted < MOST_COUNTED_COLUMNS;
         index++) {
        char *name = schema->columns[index].name;
        bool is_named = is_named_like_an_id(name);
        bool is_suspect = is_named || has_released_codes(evaluation->model, index);
        if (is_in_key_of_one(schema, index) || schema->columns[index].assumed_public ||
            !(is_suspect || (report->has_real && has_many_values(&report->tables->columns[index]))))
            continue;
        Repeat repeat = {name, NAN, is_named};
        if (report->has_real && get_attnum(evaluation->source, name) > 0 &&
            may_read_source(evaluation->source, list_make1(name), GetUserId())) {
            repeat.most_rows = most_rows_of_a_value(evaluation->source, name,
                                                    is_named ? "." : "[" CODE_CHARACTERS "]");
            counted++;
        }
        if (repeat.most_rows > 1 || (isnan(repeat.most_rows) && is_suspect))
            repeats = lappend(repeats, duplicate(&repeat, 1, sizeof repeat));
    }
    list_sort(repeats, compare_repeats);
    return repeats;
}
