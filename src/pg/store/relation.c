#include "pg/store/relation.h"

#include <math.h>

#include "catalog/namespace.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_table.h"
#include "commands/defrem.h"
#include "common/int.h"
#include "foreign/foreign.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"

#include "model/links.h"
#include "pg/util/query.h"

/* `rows` follows the model by default, so that replacing a model need not lock out its readers. */
#define ROWS_OF_MODEL "auto"
#define DEFAULT_OPTIONS "seed '0', rows '" ROWS_OF_MODEL "', first_row '0'"
#define MAX_SCALE 1000000
#define COLUMN_OPTION "column_name"

bool is_model_relation(Oid relation)
{
    return get_rel_relkind(relation) == RELKIND_FOREIGN_TABLE &&
           GetForeignTable(relation)->serverid == get_foreign_server_oid(SERVER_NAME, false);
}

void require_model_relation(Oid relation)
{
    const char *name = get_rel_name(relation);
    if (!name)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("model with OID %u does not exist", relation));
    if (!is_model_relation(relation))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a dpsynth model", name),
                errhint("The view dpsynth.models lists the models."));
}

void check_row_range(RowRange range)
{
    int64 end;
    if (range.count < 0 || range.first < 0)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must not be negative", range.count < 0 ? "the number of rows" : "first_row"),
            errhint("Pass 0 or more."));
    if (pg_add_s64_overflow(range.first, range.count, &end))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("the last row is past the largest bigint"),
                errhint("Lower first_row or the number of rows."));
}

static void reject_option(const DefElem *option, const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
            errmsg("invalid option \"%s\"", option->defname), errhint("%s", hint));
}

void check_scale(double scale)
{
    if (!(scale > 0 && scale <= MAX_SCALE))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("scale must be above 0, and at most %d", MAX_SCALE));
}

RowRange scale_row_range(RowRange range, const Model *model, double scale)
{
    bool is_public = model->links && model->links->is_public;
    double rows = round((double)model->row_count * (is_public ? 1 : scale));
    range.count = scale == 1 ? model->row_count : (int64)Min(rows, (double)(PG_INT64_MAX / 2));
    range.scale = model->links ? scale : 0;
    check_row_range(range);
    return range;
}

/* What a relation's options say, before there is a model to apply them to. */
typedef struct RowOptions {
    RowRange range;
    bool has_count;
    double scale;
} RowOptions;

static RowOptions parse_row_options(List *options)
{
    RowOptions parsed = {.scale = 1};
    ListCell *cell;
    foreach(cell, options) {
        DefElem *option = lfirst(cell);
        const char *value = defGetString(option);
        if (strcmp(option->defname, "seed") == 0) {
            parsed.range.seed = pg_strtoint64(value);
        } else if (strcmp(option->defname, "first_row") == 0) {
            parsed.range.first = pg_strtoint64(value);
        } else if (strcmp(option->defname, "scale") == 0) {
            parsed.scale = DatumGetFloat8(DirectFunctionCall1(float8in, CStringGetDatum(value)));
        } else if (strcmp(option->defname, "rows") == 0) {
            parsed.has_count = pg_strcasecmp(value, ROWS_OF_MODEL) != 0;
            parsed.range.count = parsed.has_count ? pg_strtoint64(value) : 0;
        } else {
            reject_option(option, "The options of a model are seed, rows, scale and first_row.");
        }
    }
    check_scale(parsed.scale);
    check_row_range(parsed.range);
    return parsed;
}

RowRange relation_row_range(Oid relation, const Model *model)
{
    RowOptions options = parse_row_options(GetForeignTable(relation)->options);
    return options.has_count ? options.range : scale_row_range(options.range, model, options.scale);
}

void validate_relation_options(List *options, Oid catalog)
{
    if (catalog == ForeignTableRelationId) {
        parse_row_options(options);
        return;
    }
    ListCell *cell;
    foreach(cell, options) {
        DefElem *option = lfirst(cell);
        if (catalog != AttributeRelationId)
            reject_option(option, "Only a model and its columns take options.");
        if (strcmp(option->defname, COLUMN_OPTION) != 0)
            reject_option(option, "The only option of a column is " COLUMN_OPTION ".");
    }
}

char *name_in_model(Oid relation, AttrNumber column)
{
    List *options = GetForeignColumnOptions(relation, column);
    return options ? defGetString(linitial(options)) : get_attname(relation, column, false);
}

const Column *find_schema_column(const Schema *schema, const char *name)
{
    for (int i = 0; i < schema->column_count; i++)
        if (strcmp(schema->columns[i].name, name) == 0)
            return &schema->columns[i];
    return NULL;
}

void resolve_column_type(const Column *column, Oid *type, int32 *modifier)
{
    parseTypeString(column->type_name, type, modifier, 0);
}

/* An imported model's texts are untrusted, so each is resolved to an object and printed afresh. */
static char *column_definition(const Column *column)
{
    Oid type;
    int32 modifier;
    resolve_column_type(column, &type, &modifier);
    char *definition =
        psprintf("%s %s OPTIONS (" COLUMN_OPTION " %s)", quote_identifier(column->name),
                 format_type_with_typemod(type, modifier), quote_literal_cstr(column->name));
    if (!column->collation)
        return definition;
    List *names = textToQualifiedNameList(cstring_to_text(column->collation));
    return psprintf("%s COLLATE %s", definition,
                    generate_collation_name(get_collation_oid(names, false)));
}

Oid create_model_relation(Oid namespace, const char *name, const Schema *schema)
{
    StringInfo sql = makeStringInfo();
    appendStringInfo(sql, "CREATE FOREIGN TABLE %s (",
                     quote_qualified_identifier(get_namespace_name_or_temp(namespace), name));
    for (int i = 0; i < schema->column_count; i++)
        appendStringInfo(sql, "%s%s", i ? ", " : "", column_definition(&schema->columns[i]));
    appendStringInfoString(sql, ") SERVER " SERVER_NAME " OPTIONS (" DEFAULT_OPTIONS ")");
    run_query(sql->data, NULL);
    return get_relname_relid(name, namespace);
}

void add_relation_column(Oid relation, const Column *column)
{
    run_query(psprintf("ALTER FOREIGN TABLE %s ADD COLUMN %s", relation_sql_name(relation),
                       column_definition(column)),
              NULL);
}
