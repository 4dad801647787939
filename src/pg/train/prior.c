#include "pg/train/prior.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/store/access.h"
#include "pg/store/cache.h"
#include "pg/store/relation.h"
#include "pg/store/schema_relations.h"
#include "pg/util/query.h"

/* The first table under both relations, or under the first that holds a model's rows. */
static const char UNFIT_TABLE_QUERY[] =
    "WITH RECURSIVE under(is_prior, relation) AS ("
    "  SELECT false, dpsynth.tables_under(source) FROM unnest($2) AS source"
    "  UNION SELECT true, dpsynth.tables_under($1)"
    "  UNION SELECT is_prior, inhrelid FROM under JOIN pg_inherits ON inhparent = relation)"
    " SELECT relation::regclass, is_source FROM under AS own,"
    " LATERAL (SELECT EXISTS (SELECT FROM under WHERE NOT is_prior AND relation = own.relation))"
    "  AS found(is_source)"
    " WHERE is_prior AND (is_source OR relation IN (SELECT model FROM dpsynth.model_store)"
    "  OR relation IN (SELECT target FROM dpsynth.materialization_store)) LIMIT 1";

static bool can_convert(Oid from, Oid to)
{
    from = getBaseType(from);
    char category = TypeCategory(to);
    return from == to || (TypeCategory(from) == category &&
                          (category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_STRING) &&
                          can_coerce_type(1, &from, &to, COERCION_ASSIGNMENT));
}

static Oid type_in_prior(const PriorTable *table, const char *name)
{
    if (!table->model)
        return get_atttype(table->relation, get_attnum(table->relation, name));
    const Column *column = find_schema_column(&table->model->schema, name);
    if (!column)
        return InvalidOid;
    QueryResult type = run_query("SELECT pg_catalog.to_regtype($1)::pg_catalog.oid",
                                 ARGUMENTS(text_argument(column->type_name)));
    return DatumGetObjectId(result_value(&type, 0, 0, NULL));
}

/* Columns are matched by name. */
static void add_table(Prior *prior, Oid source, const Schema *schema, Oid relation,
                      const Model *model)
{
    PriorTable table = {source, relation, model};
    Relation opened = relation_open(source, AccessShareLock);
    table.columns = CreateTupleDescCopy(RelationGetDescr(opened));
    relation_close(opened, NoLock);
    for (int i = 0; i < table.columns->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(table.columns, i);
        const char *name = NameStr(attribute->attname);
        const Column *own = find_schema_column(schema, name);
        if (attribute->attisdropped)
            continue;
        attribute->atttypid = getBaseType(attribute->atttypid);
        attribute->atttypmod = -1;
        Oid type = own && OidIsValid(relation) ? type_in_prior(&table, name) : InvalidOid;
        if (!OidIsValid(type) || !can_convert(type, attribute->atttypid))
            continue;
        table.shared = bms_add_member(table.shared, i);
        prior->ancestry.has_public |=
            !model ||
            (find_schema_column(&model->schema, name)->assumed_public && !own->assumed_public);
    }
    prior->tables = lappend(prior->tables, duplicate(&table, 1, sizeof table));
}

/* A retraining does without a prior that it was never asked to use. */
static Prior *refuse(const Prior *prior, Oid relation, const char *cause, const char *hint)
{
    if (!prior->is_unasked)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("model \"%s\" cannot be the prior: %s", get_rel_name(relation), cause),
                errhint("%s", hint));
    return NULL;
}

/* Takes on the model's guarantee. Returns the unit that it protected, or NULL for rows. */
static const char *adopt_model(Prior *prior, Oid relation, const Model *model)
{
    require_right_to_export(relation, model);
    QueryResult stored = catalog_query(
        "SELECT imported, charge.unit FROM dpsynth.model_store AS own"
        " LEFT JOIN dpsynth.ledger_store AS charge ON charge.id = ledger_id WHERE own.model = $1",
        ARGUMENTS(oid_argument(relation)));
    prior->inherited = (Guarantee){model->epsilon, model->delta};
    prior->ancestry = model->ancestry;
    prior->ancestry.trainings++;
    prior->ancestry.has_imported |= DatumGetBool(result_value(&stored, 0, 0, NULL));
    /* A model that 0.1.0 stored has its unit only in its charge. */
    return model->unit ? model->unit : result_text(&stored, 0, 1);
}

static void check_public_table(Oid relation, const List *sources)
{
    QueryResult unfit = catalog_query(
        UNFIT_TABLE_QUERY, ARGUMENTS(oid_argument(relation), oid_list_argument(sources)));
    if (unfit.count > 0) {
        bool is_source = DatumGetBool(result_value(&unfit, 0, 1, NULL));
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"%s\" cannot be a public prior", get_rel_name(relation)),
                is_source ? errdetail("It reads %s, whose rows this training must protect.",
                                      result_text(&unfit, 0, 0))
                          : errdetail("It reads %s, whose rows come from a model.",
                                      result_text(&unfit, 0, 0)),
                is_source ? errhint("Keep the rows that are public in a table of their own.")
                          : errhint("Name that model as the prior, so that its guarantee counts."));
    }
    run_query(psprintf("SELECT * FROM %s LIMIT 0", relation_sql_name(relation)), NULL);
}

static Prior *finish(Prior *prior, const TrainingRequest *request)
{
    if (request->delta + prior->inherited.delta >= 1)
        return refuse(prior, ((PriorTable *)linitial(prior->tables))->relation,
                      "the two deltas together leave no guarantee",
                      "Use a prior with the same unit, and a small delta.");
    ListCell *table;
    foreach(table, prior->tables)
        if (((PriorTable *)lfirst(table))->shared)
            return prior;
    if (!prior->is_unasked)
        ereport(WARNING, errmsg("the prior has no column of the source, and is not used"),
                errhint("Tables and columns are matched by name, and must have like types."));
    return NULL;
}

/* NULL if the training has none. */
static Prior *start_prior(const TrainingRequest *request, PriorOption option)
{
    bool is_unasked = OidIsValid(request->replaced_model);
    if (option.is_forbidden || (is_unasked ? isinf(request->epsilon) : !option.name))
        return NULL;
    if (isinf(request->epsilon))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"prior\" needs a private method"));
    return duplicate(&(Prior){.is_unasked = is_unasked}, 1, sizeof(Prior));
}

static Oid find_prior_relation(PriorOption option)
{
    Oid relation = RangeVarGetRelid(parse_relation_name(option.name), AccessShareLock, false);
    if (!option.is_public && get_rel_relkind(relation) != RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("the prior \"%s\" is not a model", option.name),
                errhint("If all its rows are public, write {\"prior\": {\"public\": \"name\"}}."));
    if (!option.is_public)
        require_model_relation(relation);
    return relation;
}

/* One row more changes a person, which is as much as taking one away and adding another. */
static void count_for_rows(Prior *prior)
{
    Guarantee person = prior->inherited;
    prior->inherited = prior->ancestry.plain =
        (Guarantee){2 * person.epsilon, (1 + exp(fmin(person.epsilon, 100))) * person.delta};
}

Prior *find_table_prior(const TrainingRequest *request, const Options *options,
                        const Schema *schema)
{
    Prior *prior = start_prior(request, options->prior);
    if (!prior)
        return NULL;
    Oid relation = request->replaced_model ?: find_prior_relation(options->prior);
    if (options->prior.is_public && !prior->is_unasked) {
        check_public_table(relation, list_make1_oid(request->source));
        add_table(prior, request->source, schema, relation, NULL);
        return finish(prior, request);
    }
    const Model *model = load_model(relation);
    if (!model_is_private(model) || (model->links && model->links->is_public))
        return refuse(prior, relation, "it is not private", "Use a model of a private method.");
    const char *unit = adopt_model(prior, relation, model);
    if (options->unit && (model->name || !unit || strcmp(unit, options->unit) != 0))
        return refuse(prior, relation,
                      psprintf("it protected %s, and this training protects each \"%s\"",
                               unit ? psprintf("the unit \"%s\"", unit) : "single rows",
                               options->unit),
                      "Use a model of one table that was trained with the same \"unit\".");
    if (!options->unit &&
        (model->name && model->links ? owner_table(model->links) != NONE : unit != NULL))
        count_for_rows(prior);
    add_table(prior, request->source, schema, relation, model);
    return finish(prior, request);
}

/* The foreign keys that lead from a table to its person, by name. */
static char *path_to_person(Model *const *models, int position)
{
    StringInfo path = makeStringInfo();
    for (const Link *link; (link = owner_link(models[position]->links)); position = link->parent) {
        for (int field = 0; field < link->width; field++)
            appendStringInfo(
                path, "%s ",
                quote_identifier(models[position]->schema.columns[link->columns[field]].name));
        appendStringInfo(path, "-> %s ", quote_identifier(models[link->parent]->name));
    }
    return path->data;
}

static const Model *find_table(const Model *model, const char *name)
{
    for (int i = 0; i < model->table_count; i++)
        if (model->tables[i]->name && strcmp(model->tables[i]->name, name) == 0)
            return model->tables[i];
    return NULL;
}

static void add_public_schema(Prior *prior, const char *name, const Graph *graph,
                              Model *const *models)
{
    Oid namespace = LookupExplicitNamespace(parse_namespace_name(name), false);
    List *sources = NIL;
    for (int i = 0; i < graph->count; i++)
        if (graph->tables[i]->role != ROLE_PUBLIC)
            sources = lappend_oid(sources, graph->tables[i]->relation);
    for (int i = 0; i < graph->count; i++) {
        const SourceTable *table = graph->tables[i];
        if (table->role == ROLE_PUBLIC)
            continue;
        Oid relation = get_relname_relid(table->name, namespace);
        if (OidIsValid(relation))
            check_public_table(relation, sources);
        add_table(prior, table->relation, &models[i]->schema, relation, NULL);
    }
}

static Oid find_prior_schema(const char *name)
{
    Oid relation = find_schema_relation(LookupExplicitNamespace(parse_namespace_name(name), false));
    if (!OidIsValid(relation))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("the prior \"%s\" is not the model of a schema", name),
                errhint("If all its rows are public, write {\"prior\": {\"public\": \"name\"}}."));
    return relation;
}

Prior *find_schema_prior(const TrainingRequest *request, const SchemaOptions *options,
                         const Graph *graph, Model *const *models)
{
    Prior *prior = start_prior(request, options->prior);
    if (!prior)
        return NULL;
    if (options->prior.is_public && !prior->is_unasked) {
        add_public_schema(prior, options->prior.name, graph, models);
        return finish(prior, request);
    }
    Oid relation = request->replaced_model ?: find_prior_schema(options->prior.name);
    const Model *whole = load_model(relation);
    if (!model_is_private(whole))
        return refuse(prior, relation, "it is not private", "Use a model of a private method.");
    adopt_model(prior, relation, whole);
    for (int i = 0; i < graph->count; i++) {
        const SourceTable *table = graph->tables[i];
        if (table->role == ROLE_PUBLIC)
            continue;
        const Model *model = find_table(whole, table->name);
        if (model && (!model->links || model->links->is_public ||
                      strcmp(path_to_person(model->tables, model->position),
                             path_to_person(models, i)) != 0))
            return refuse(prior, relation,
                          psprintf("it did not protect the rows of \"%s\" as this training does",
                                   table->name),
                          "Use a model with the same unit, public tables and owners.");
        add_table(prior, table->relation, &models[i]->schema, model ? relation : InvalidOid, model);
    }
    return finish(prior, request);
}

void inherit_guarantee(Model *model, const Prior *prior)
{
    if (!prior)
        return;
    Guarantee whole = combined_guarantee((Guarantee){model->epsilon, model->delta},
                                         prior->inherited, prior->ancestry);
    model->epsilon = whole.epsilon;
    model->delta = whole.delta;
    model->ancestry = prior->ancestry;
}

char *describe_prior(const Prior *prior, const TrainingRequest *request)
{
    Guarantee whole = combined_guarantee((Guarantee){request->epsilon, request->delta},
                                         prior->inherited, prior->ancestry);
    return psprintf("with %s, the model has epsilon %.3g and delta %.2g",
                    describe_ancestry(prior->ancestry), whole.epsilon, whole.delta);
}
