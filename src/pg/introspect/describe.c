/* Decides each column's treatment from the catalog and the options. */
#include "pg/introspect/draft.h"

#include <float.h>

#include "access/relation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "base/common.h"
#include "pg/transforms/columns.h"
#include "pg/types/fresh.h"

#define MAX_LEARNT_FEATURES 1000

static Column plain_column(Form_pg_attribute attribute, const ColumnType *type)
{
    Column column = {.name = pstrdup(NameStr(attribute->attname)),
                     .feature = NONE,
                     .anchor = NONE,
                     .lone_feature = NONE,
                     .parent = NONE,
                     .parent_field = NONE};
    column.type_name = format_type_with_typemod(type->oid, type->typmod);
    if (type->collation != get_typcollation(type->oid))
        column.collation = generate_collation_name(type->collation);
    if (is_number(&type->number)) {
        column.bounds = number_feature(&type->number);
        treat(&column, TREATMENT_NUMBER, "its range is learnt privately");
    } else {
        column.bounds = (Feature){FEATURE_PRIVATE_LABELS};
        treat(&column, TREATMENT_CATEGORY, "only values that many rows share are released");
    }
    column.bounds.nullable = !attribute->attnotnull;
    return column;
}

static Draft open_draft(Relation relation, const Options *options)
{
    static const ColumnOptions NO_OPTIONS = {0};
    TupleDesc description = RelationGetDescr(relation);
    Schema *schema = ALLOCATE(Schema, 1);
    schema->encoding = pstrdup(GetDatabaseEncodingName());
    schema->time_zone = pstrdup(GetConfigOption("TimeZone", false, false));
    schema->columns = ALLOCATE(Column, description->natts);
    ColumnType *types = ALLOCATE(ColumnType, description->natts);
    Draft draft = {relation, options, schema, .columns = ALLOCATE(DraftColumn, description->natts),
                   .column_of_attribute = ALLOCATE(int, description->natts + 1)};

    /* Its search path makes names print with their schemas. */
    SandboxExit exit = enter_sandbox((Sandbox){GetUserId(), "UTC"});
    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        if (attribute->attisdropped)
            continue;
        int column = draft.column_of_attribute[attribute->attnum] = schema->column_count++;
        types[column] = column_type(attribute->atttypid, attribute->atttypmod,
                                    attribute->attcollation, GetUserId());
        schema->columns[column] = plain_column(attribute, &types[column]);
        draft.columns[column] =
            (DraftColumn){attribute->attnum, &NO_OPTIONS, .one_hot_group = NONE};
    }
    leave_sandbox(exit);

    draft.row = row_open(schema, types, GetUserId());
    for (int i = 0; i < options->column_count; i++)
        draft.columns[find_column(schema, options->columns[i].name)].options = &options->columns[i];
    if (options->unit)
        draft.columns[find_column(schema, options->unit)].is_unit = true;
    return draft;
}

static void leave_unlearnt(Column *column, const char *reason)
{
    treat(column, column->bounds.nullable ? TREATMENT_NULL : TREATMENT_PLACEHOLDER, reason);
}

static bool is_numbered_by_sequence(const Draft *draft, int column)
{
    AttrNumber attribute = draft->columns[column].attribute;
    Form_pg_attribute form = TupleDescAttr(RelationGetDescr(draft->relation), attribute - 1);
    Node *value = form->atthasdef ? build_column_default(draft->relation, attribute) : NULL;
    value = strip_implicit_coercions(value);
    return form->attidentity ||
           (value && IsA(value, FuncExpr) && castNode(FuncExpr, value)->funcid == F_NEXTVAL);
}

static void treat_unlearnt_columns(Draft *draft)
{
    for (int i = 0; i < draft->schema->column_count; i++) {
        Column *column = &draft->schema->columns[i];
        if (!column_is_plain(column))
            continue;
        if (draft->columns[i].is_unit)
            treat(column, TREATMENT_KEY, "it names the unit of privacy");
        else if (draft->columns[i].options->skip)
            leave_unlearnt(column, "the option \"skip\"");
        else if (is_numbered_by_sequence(draft, i))
            treat(column, TREATMENT_KEY, "a sequence numbers it");
        else if (column->bounds.kind == FEATURE_PRIVATE_LABELS &&
                 !equality_function(&draft->row->types[i]))
            leave_unlearnt(column, "its type has no equality");
    }
}

static void treat_one_hot_column(Draft *draft, int index, int group)
{
    Column *column = &draft->schema->columns[index];
    const ColumnType *type = &draft->row->types[index];
    if (type->base != BOOLOID && (!is_number(&type->number) || type->number.step_microseconds))
        fail(FAULT_INVALID_ARGUMENT, "List numeric or boolean columns only.",
             "column \"%s\" in \"one_hot\" cannot hold 0 and 1", column->name);
    if (!column_is_plain(column))
        fail(FAULT_INVALID_ARGUMENT, "Take it out of the group.",
             "column \"%s\" cannot be in a \"one_hot\" group: %s", column->name, column->reason);
    treat(column, TREATMENT_ONE_HOT, "it is in a \"one_hot\" group");
    column->assumed_public = false;
    draft->columns[index].one_hot_group = group;
}

static void treat_one_hot_groups(Draft *draft)
{
    for (int group = 0; group < draft->options->one_hot_count; group++) {
        const TextList *names = &draft->options->one_hot[group];
        for (int i = 0; i < names->count; i++)
            treat_one_hot_column(draft, find_column(draft->schema, names->items[i]), group);
    }
}

static void choose_placeholders(Draft *draft)
{
    for (int i = 0; i < draft->schema->column_count; i++) {
        Column *column = &draft->schema->columns[i];
        if (column->assumed_public && !column_is_plain(column) && column->parent == NONE)
            fail(FAULT_INVALID_ARGUMENT, "Remove the option \"categories\" from it.",
                 "the values of column \"%s\" cannot be public: %s", column->name, column->reason);
        if (!column->placeholder)
            choose_placeholder(draft, i, false);
        bool is_made_up =
            column->treatment == TREATMENT_KEY || column->treatment == TREATMENT_PLACEHOLDER;
        if (!is_made_up || fresh_values(column, &draft->row->types[i]).capacity > 0)
            continue;
        if (!column->bounds.nullable)
            fail(FAULT_INVALID_ARGUMENT, "List valid values for it in the option \"categories\".",
                 "no valid placeholder was found for column \"%s\"", column->name);
        treat(column, TREATMENT_NULL, "no valid placeholder was found");
    }
}

static int add_feature(Schema *schema, Feature feature)
{
    schema->features[schema->feature_count] = feature;
    return schema->feature_count++;
}

static void add_gap_features(Draft *draft, int index)
{
    Column *column = &draft->schema->columns[index];
    Feature gap = column->bounds;
    gap.max = gap.whole ? 2 * draft->row->types[index].number.max : DBL_MAX;
    gap.max = Min(gap.max, DBL_MAX);
    gap.min = draft->columns[index].gap_is_plain ? 0 : -gap.max;
    if (draft->schema->columns[column->anchor].bounds.nullable) {
        Feature lone = column->bounds;
        lone.nullable = gap.nullable = true;
        column->lone_feature = add_feature(draft->schema, lone);
    }
    column->feature = add_feature(draft->schema, gap);
}

static bool equation_needs_feature(const Draft *draft, int index)
{
    const Column *column = &draft->schema->columns[index];
    const char *target = draft->options->target;
    bool needed = column->bounds.nullable || (target && strcmp(target, column->name) == 0);
    for (int i = -1; (i = bms_next_member(draft->columns[index].computed->columns, i)) >= 0;)
        needed |= draft->schema->columns[i].bounds.nullable;
    return needed;
}

static void add_column_features(Draft *draft, int index)
{
    static char *present[] = {"present"};
    Column *column = &draft->schema->columns[index];
    const DraftColumn *facts = &draft->columns[index];
    if (column_is_plain(column)) {
        column->feature = add_feature(draft->schema, column->bounds);
    } else if (column->treatment == TREATMENT_COMPUTED) {
        if (!facts->is_generated && equation_needs_feature(draft, index))
            column->feature = add_feature(draft->schema, column->bounds);
    } else if (column->treatment == TREATMENT_GAP) {
        if (column->step == 0)
            add_gap_features(draft, index);
    } else if (column->treatment == TREATMENT_ONE_HOT) {
        column->feature = facts->one_hot_group;
    } else if (column->treatment != TREATMENT_NULL && !facts->is_unit && !facts->options->skip &&
               (column->bounds.nullable || may_learn_parent_keys(draft->schema, index))) {
        column->feature = add_feature(
            draft->schema, (Feature){FEATURE_PUBLIC_LABELS, column->bounds.nullable,
                                     .label_count = 1, .labels = present, .exhaustive = true});
    }
}

static void add_features(Draft *draft)
{
    Schema *schema = draft->schema;
    const Options *options = draft->options;
    schema->features = ALLOCATE(Feature, 2 * schema->column_count + options->one_hot_count);
    for (int group = 0; group < options->one_hot_count; group++) {
        const TextList *names = &options->one_hot[group];
        add_feature(schema, (Feature){FEATURE_PUBLIC_LABELS, .label_count = names->count,
                                      .labels = names->items, .exhaustive = true});
    }
    for (int i = 0; i < schema->column_count; i++)
        add_column_features(draft, i);
    if (schema->feature_count > MAX_LEARNT_FEATURES)
        fail(FAULT_LIMIT_EXCEEDED, "Set the option \"skip\" on some of them.",
             "a model can learn at most %d columns", MAX_LEARNT_FEATURES);
}

static int target_feature(const Draft *draft)
{
    if (!draft->options->target)
        return NONE;
    const Column *column =
        &draft->schema->columns[find_column(draft->schema, draft->options->target)];
    if (!column_is_modelled(column) && column->feature == NONE)
        fail(FAULT_INVALID_ARGUMENT, "Choose a column that is learnt.",
             "column \"%s\" cannot be the target: %s", column->name, column->reason);
    return column->feature;
}

Schema *describe_source(Oid source, const Options *options)
{
    Relation relation = relation_open(source, AccessShareLock);
    if (!strchr("rpvmf", relation->rd_rel->relkind))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a table or view", RelationGetRelationName(relation)));

    Draft draft = open_draft(relation, options);
    read_constraints(&draft);
    narrow_bounds(&draft);
    treat_foreign_keys(&draft);
    treat_unlearnt_columns(&draft);
    treat_unique_keys(&draft);
    treat_self_references(&draft);
    treat_one_hot_groups(&draft);
    treat_equations(&draft);
    treat_ordered_pairs(&draft);
    choose_placeholders(&draft);
    add_features(&draft);
    draft.schema->target_feature = target_feature(&draft);

    relation_close(relation, NoLock);
    return draft.schema;
}
