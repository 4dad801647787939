#include "pg/introspect/describe.h"

#include <float.h>

#include "access/relation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "base/common.h"
#include "pg/introspect/base_tables.h"
#include "pg/introspect/bounds.h"
#include "pg/introspect/constraints.h"
#include "pg/introspect/equations.h"
#include "pg/introspect/foreign_keys.h"
#include "pg/introspect/parts.h"
#include "pg/introspect/placeholders.h"
#include "pg/introspect/unique.h"
#include "pg/types/enums.h"
#include "pg/types/fresh.h"
#include "pg/util/pinned.h"

static Column plain_column(Form_pg_attribute attribute, const ColumnType *type)
{
    Column column = {
        .name = pstrdup(NameStr(attribute->attname)), .parent = NONE, .parent_field = NONE};
    int level = pin_settings_for_sql("UTC");
    column.type_name = format_type_with_typemod(type->oid, type->typmod);
    if (type->collation != get_typcollation(type->oid))
        column.collation = generate_collation_name(type->collation);
    unpin_settings(level);
    List *labels = OidIsValid(enum_inside(type->oid)) ? enum_labels(enum_inside(type->oid)) : NIL;
    column.enum_labels = ALLOCATE(char *, list_length(labels));
    for (; column.enum_label_count < list_length(labels); column.enum_label_count++)
        column.enum_labels[column.enum_label_count] = list_nth(labels, column.enum_label_count);
    if (is_number(&type->number)) {
        column.bounds = number_feature(&type->number);
        set_transform(&column, TRANSFORM_NUMBER, "its range is learnt privately");
    } else {
        column.bounds = (Feature){FEATURE_PRIVATE_LABELS};
        set_transform(&column, TRANSFORM_CATEGORY, "only values that many rows share are released");
    }
    column.bounds.nullable = true;
    return column;
}

/* PostgreSQL trusts a value of a domain, so one that might break a check must not claim to be. */
static ColumnType served_type(Form_pg_attribute attribute)
{
    int32 typmod = attribute->atttypmod;
    Oid type = domain_is_enforced(attribute->atttypid)
                   ? attribute->atttypid
                   : getBaseTypeAndTypmod(attribute->atttypid, &typmod);
    return column_type(type, typmod, attribute->attcollation);
}

static SchemaBuilder open_builder(Relation relation, const Options *options)
{
    static const ColumnOptions NO_OPTIONS = {0};
    TupleDesc description = RelationGetDescr(relation);
    Schema *schema = ALLOCATE(Schema, 1);
    schema->encoding = pstrdup(GetDatabaseEncodingName());
    schema->time_zone = pstrdup(GetConfigOption("TimeZone", false, false));
    schema->columns = ALLOCATE(Column, description->natts);
    ColumnType *types = ALLOCATE(ColumnType, description->natts);
    SchemaBuilder builder = {relation, open_base_tables(relation), options, schema,
                             .columns = ALLOCATE(ColumnFacts, description->natts)};

    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        if (attribute->attisdropped)
            continue;
        int column = schema->column_count++;
        types[column] = served_type(attribute);
        schema->columns[column] = plain_column(attribute, &types[column]);
        builder.columns[column] =
            (ColumnFacts){attribute->attnum, &NO_OPTIONS, .one_hot_group = NONE};
    }

    builder.row = row_open(schema, types, GetUserId());
    for (int i = 0; i < options->column_count; i++)
        builder.columns[find_column(schema, options->columns[i].name)].options =
            &options->columns[i];
    if (options->unit)
        builder.columns[find_column(schema, options->unit)].is_unit = true;
    return builder;
}

static void treat_supplied_columns(SchemaBuilder *builder)
{
    for (int i = 0; i < builder->schema->column_count; i++) {
        Column *column = &builder->schema->columns[i];
        if (!builder->columns[i].options->supplied)
            continue;
        set_transform(column, TRANSFORM_LINKED, builder->columns[i].options->supplied);
        column->assumed_public = false;
    }
}

static void leave_unlearnt(Column *column, const char *reason)
{
    set_transform(column, column->bounds.nullable ? TRANSFORM_NULL : TRANSFORM_PLACEHOLDER, reason);
}

/* A number that a check or a generated column ties to others is an amount, even if it is unique. */
static bool is_tied_to_others(const SchemaBuilder *builder, int index)
{
    bool is_tied = false;
    ListCell *check;
    foreach(check, builder->checks) {
        const Bitmapset *columns = ((Expression *)lfirst(check))->columns;
        is_tied |= bms_is_member(index, columns) && bms_num_members(columns) > 1;
    }
    for (const ColumnFacts *other = builder->columns;
         other < builder->columns + builder->schema->column_count; other++)
        is_tied |= other->computed && bms_is_member(index, other->computed->columns);
    return is_tied && is_number(&builder->row->types[index].number);
}

static void treat_loose_key(SchemaBuilder *builder, int index)
{
    bool is_stated = builder->columns[index].options->contents.is_stated;
    set_transform(&builder->schema->columns[index], TRANSFORM_KEY,
                  is_stated ? "the option \"unique\""
                            : "it is an identifier whose values do not repeat");
    choose_placeholder(builder, index, true);
}

static void treat_unlearnt_columns(SchemaBuilder *builder)
{
    for (int i = 0; i < builder->schema->column_count; i++) {
        Column *column = &builder->schema->columns[i];
        const ContentOptions *contents = &builder->columns[i].options->contents;
        if (!column_is_plain(column))
            continue;
        if (builder->columns[i].is_unit)
            set_transform(column, TRANSFORM_KEY, "it names the unit of privacy");
        else if (builder->columns[i].options->skip)
            leave_unlearnt(column, "the option \"skip\"");
        else if (builder->columns[i].is_serial)
            set_transform(column, TRANSFORM_KEY, "a sequence numbers it");
        else if (contents->is_key && (contents->is_stated || !is_tied_to_others(builder, i)))
            treat_loose_key(builder, i);
        else if (column->bounds.kind == FEATURE_PRIVATE_LABELS && contents->members.count == 0 &&
                 !equality_function(&builder->row->types[i]))
            leave_unlearnt(column, "its type has no equality");
    }
}

static void treat_one_hot_column(SchemaBuilder *builder, int index, int group)
{
    Column *column = &builder->schema->columns[index];
    const ColumnType *type = &builder->row->types[index];
    if (type->base != BOOLOID && (!is_number(&type->number) || type->number.step_microseconds))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" in \"one_hot\" cannot hold 0 and 1", column->name),
                errhint("List numeric or boolean columns only."));
    if (!column_is_plain(column))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot be in a \"one_hot\" group: %s", column->name,
                       column->reason),
                errhint("Take it out of the group."));
    set_transform(column, TRANSFORM_ONE_HOT, "it is in a \"one_hot\" group");
    column->assumed_public = false;
    builder->columns[index].one_hot_group = group;
}

static void treat_one_hot_groups(SchemaBuilder *builder)
{
    for (int group = 0; group < builder->options->one_hot_count; group++) {
        const TextList *names = &builder->options->one_hot[group];
        for (int i = 0; i < names->count; i++)
            treat_one_hot_column(builder, find_column(builder->schema, names->items[i]), group);
    }
}

static void choose_placeholders(SchemaBuilder *builder)
{
    for (int i = 0; i < builder->schema->column_count; i++) {
        Column *column = &builder->schema->columns[i];
        if (column->assumed_public && !column_is_plain(column) && column->parent == NONE)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("the values of column \"%s\" cannot be public: %s", column->name,
                           column->reason),
                    errhint("Remove the option \"categories\" from it."));
        if (!column->placeholder)
            choose_placeholder(builder, i, false);
        bool is_made_up =
            column->transform == TRANSFORM_KEY || column->transform == TRANSFORM_PLACEHOLDER;
        if (!is_made_up || fresh_values(column, &builder->row->types[i]).capacity > 0)
            continue;
        if (!column->bounds.nullable)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("no valid placeholder was found for column \"%s\"", column->name),
                    errhint("List valid values for it in the option \"categories\"."));
        set_transform(column, TRANSFORM_NULL, "no valid placeholder was found");
    }
}

static void add_gap_features(SchemaBuilder *builder, int index)
{
    Column *column = &builder->schema->columns[index];
    Feature gap = column->bounds;
    gap.max = gap.whole ? 2 * builder->row->types[index].number.max : DBL_MAX;
    gap.max = Min(gap.max, DBL_MAX);
    gap.min = builder->columns[index].gap_is_plain ? 0 : -gap.max;
    bool anchor_is_nullable = builder->schema->columns[column->inputs[0]].bounds.nullable;
    Feature own = column->bounds;
    own.nullable = gap.nullable |= anchor_is_nullable;
    add_feature(builder->schema, index, gap);
    if (anchor_is_nullable)
        add_feature(builder->schema, index, own);
}

static bool equation_needs_feature(const SchemaBuilder *builder, int index)
{
    const Column *column = &builder->schema->columns[index];
    const char *target = builder->options->target;
    bool needed = column->bounds.nullable || (target && strcmp(target, column->name) == 0);
    for (int i = -1; (i = bms_next_member(builder->columns[index].computed->columns, i)) >= 0;)
        needed |= builder->schema->columns[i].bounds.nullable;
    return needed;
}

static void add_column_features(SchemaBuilder *builder, int index)
{
    static char *present[] = {"present"};
    Column *column = &builder->schema->columns[index];
    const ColumnFacts *facts = &builder->columns[index];
    if (column_is_plain(column)) {
        add_feature(builder->schema, index, column->bounds);
    } else if (column->transform == TRANSFORM_COMPUTED) {
        if (!facts->is_generated && equation_needs_feature(builder, index))
            add_feature(builder->schema, index, column->bounds);
    } else if (column->transform == TRANSFORM_GAP) {
        if (column->step == 0)
            add_gap_features(builder, index);
    } else if (has_parts(column)) {
        add_parts(builder, index);
    } else if (column->transform == TRANSFORM_ONE_HOT) {
        column->features[column->feature_count++] = facts->one_hot_group;
    } else if (column->transform != TRANSFORM_NULL && !facts->options->supplied &&
               !facts->is_unit && !facts->options->skip &&
               (column->bounds.nullable || may_learn_parent_keys(builder->schema, index))) {
        add_feature(builder->schema, index,
                    (Feature){FEATURE_PUBLIC_LABELS, column->bounds.nullable, .label_count = 1,
                              .labels = present, .exhaustive = true});
    }
}

static void add_features(SchemaBuilder *builder)
{
    Schema *schema = builder->schema;
    const Options *options = builder->options;
    schema->features = ALLOCATE(Feature, options->one_hot_count);
    for (int group = 0; group < options->one_hot_count; group++) {
        const TextList *names = &options->one_hot[group];
        schema->features[schema->feature_count++] =
            (Feature){FEATURE_PUBLIC_LABELS, .label_count = names->count, .labels = names->items,
                      .exhaustive = true};
    }
    for (int i = 0; i < schema->column_count; i++)
        add_column_features(builder, i);
    if (schema->feature_count > MAX_LEARNT_FEATURES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a model can learn at most %d columns", MAX_LEARNT_FEATURES),
                errhint("Set the option \"skip\" on some of them."));
}

static int target_feature(const SchemaBuilder *builder)
{
    if (!builder->options->target)
        return NONE;
    const Column *column =
        &builder->schema->columns[find_column(builder->schema, builder->options->target)];
    if (!column_is_modelled(column) && column->feature_count == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot be the target: %s", column->name, column->reason),
                errhint("Choose a column that is learnt."));
    return column_feature(has_parts(column) ? &builder->schema->columns[column->inputs[0]]
                                            : column);
}

static void store_omissions(const SchemaBuilder *builder)
{
    Schema *schema = builder->schema;
    schema->omitted = ALLOCATE(char *, list_length(builder->omitted));
    ListCell *sentence;
    foreach(sentence, builder->omitted)
        schema->omitted[schema->omitted_count++] = strVal(lfirst(sentence));
}

Schema *describe_source(Oid source, const Options *options)
{
    Relation relation = relation_open(source, AccessShareLock);
    if (!strchr("rpvmf", relation->rd_rel->relkind))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a table or view", RelationGetRelationName(relation)));

    SchemaBuilder builder = open_builder(relation, options);
    read_constraints(&builder);
    narrow_bounds(&builder);
    treat_supplied_columns(&builder);
    treat_foreign_keys(&builder);
    require_unit(&builder);
    treat_unlearnt_columns(&builder);
    treat_unique_keys(&builder);
    treat_self_references(&builder);
    treat_one_hot_groups(&builder);
    treat_equations(&builder);
    treat_contents(&builder);
    treat_ordered_pairs(&builder);
    choose_placeholders(&builder);
    add_features(&builder);
    builder.schema->target_feature = target_feature(&builder);

    store_omissions(&builder);

    close_base_tables(builder.tables);
    relation_close(relation, NoLock);
    return builder.schema;
}
