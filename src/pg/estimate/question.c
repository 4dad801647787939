#include "pg/estimate/question.h"

#include <math.h>

#include "executor/executor.h"
#include "executor/spi.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/util/query.h"

/* SPI puts the position of a syntax error into the query's own text. */
static Query *parse_only_select(const char *text, char **statement)
{
    MemoryContext caller = CurrentMemoryContext;
    SPI_connect();
    List *sources = SPI_plan_get_plan_sources(SPI_prepare(text, 0, NULL));
    const CachedPlanSource *source = list_length(sources) == 1 ? linitial(sources) : NULL;
    const Query *query = source && IsA(source->raw_parse_tree->stmt, SelectStmt)
                             ? linitial(source->query_list)
                             : NULL;
    if (!query || query->commandType != CMD_SELECT || query->hasModifyingCTE)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the query must be one SELECT that changes nothing"));

    MemoryContextSwitchTo(caller);
    const RawStmt *raw = source->raw_parse_tree;
    *statement = pnstrdup(text + raw->stmt_location, raw->stmt_len ?: (int)strlen(text));
    Query *copy = copyObjectImpl(query);
    SPI_finish();
    return copy;
}

static TargetEntry *find_key(const Query *query, const char *name)
{
    TargetEntry *key = NULL;
    ListCell *cell;
    foreach(cell, query->targetList) {
        TargetEntry *output = lfirst(cell);
        if (output->resjunk || strcmp(output->resname, name) != 0)
            continue;
        if (key)
            ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
                    errmsg("the query has several columns \"%s\"", name),
                    errhint("Give them different names with AS."));
        key = output;
    }
    if (!key)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("the query has no column \"%s\"", name),
                errhint("A key is the name of a column of its result."));
    return key;
}

/* SQL that makes the output a float8, or NULL if it is no number. */
static const char *figure_cast(const TargetEntry *output)
{
    switch (getBaseType(exprType((Node *)output->expr))) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case FLOAT4OID:
    case FLOAT8OID:
    case NUMERICOID:
        return "::pg_catalog.float8";
    case MONEYOID:
        return "::pg_catalog.numeric::pg_catalog.float8";
    default:
        return NULL;
    }
}

/* The statement has been parsed by itself, so it cannot reach out of its parentheses. */
static char *compose_sql(const Question *question, const char *statement)
{
    StringInfo sql = makeStringInfo();
    appendStringInfoString(sql, "SELECT pg_catalog.jsonb_build_object(");
    ListCell *cell;
    foreach(cell, question->keys) {
        const TargetEntry *key = lfirst(cell);
        appendStringInfo(sql, "%s%s, c%d", foreach_current_index(cell) ? ", " : "",
                         quote_literal_cstr(key->resname), key->resno);
    }
    appendStringInfoChar(sql, ')');
    foreach(cell, question->figures)
        appendStringInfo(sql, ", c%d%s", ((TargetEntry *)lfirst(cell))->resno,
                         figure_cast(lfirst(cell)));
    appendStringInfo(sql, " FROM (%s\n) AS answer (c1", statement);
    for (int i = 2; i <= ExecCleanTargetListLength(question->query->targetList); i++)
        appendStringInfo(sql, ", c%d", i);
    appendStringInfoChar(sql, ')');
    return sql->data;
}

Question parse_question(const char *text, const List *key_names)
{
    char *statement;
    Question question = {parse_only_select(text, &statement)};
    ListCell *cell;
    foreach(cell, key_names)
        question.keys = lappend(question.keys, find_key(question.query, lfirst(cell)));
    foreach(cell, question.query->targetList) {
        TargetEntry *output = lfirst(cell);
        if (!output->resjunk && figure_cast(output) && !list_member_ptr(question.keys, output))
            question.figures = lappend(question.figures, output);
    }
    if (!question.figures)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the query has no numeric column other than its keys"),
                errhint("Select a count, a sum or a mean."));
    question.sql = compose_sql(&question, statement);
    return question;
}

Answers ask_question(const Question *question)
{
    QueryResult result = read_query(question->sql);
    Answers answers = {ALLOCATE(Answer, result.count), (int)result.count};
    for (int row = 0; row < answers.count; row++) {
        Answer *answer = &answers.rows[row];
        *answer = (Answer){DatumGetJsonbP(result_value(&result, row, 0, NULL)),
                           ALLOCATE(double, list_length(question->figures))};
        for (int figure = 0; figure < list_length(question->figures); figure++) {
            bool is_null;
            Datum value = result_value(&result, row, figure + 1, &is_null);
            answer->figures[figure] = is_null ? NAN : DatumGetFloat8(value);
        }
    }
    return answers;
}
