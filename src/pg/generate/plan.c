/* From a model's schema to its columns' types, their order, and the rules that rows must meet. */
#include "pg/generate/maker.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/common.h"
#include "pg/expr/inline.h"
#include "pg/types/domains.h"
#include "pg/util/query.h"

/* Each placeholder of a rare tail then has a small share beside those of the released labels. */
#define RARE_PLACEHOLDERS_PER_LABEL 4

static Oid owner_of(Oid relation)
{
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
    return HeapTupleIsValid(tuple) ? ((Form_pg_class)GETSTRUCT(tuple))->relowner : GetUserId();
}

/* A type that has been renamed since is still that of the relation's column. */
static ColumnType find_type(const Column *column, Oid relation)
{
    TypeName *name = linitial(raw_parser(column->type_name, RAW_PARSE_TYPE_NAME));
    AttrNumber attribute = get_attnum(relation, column->name);
    Oid type = LookupTypeNameOid(NULL, name, attribute > 0), collation;
    int32 typmod;
    if (OidIsValid(type)) {
        typenameTypeIdAndMod(NULL, name, &type, &typmod);
        collation = get_typcollation(type);
    } else {
        get_atttypetypmodcoll(relation, attribute, &type, &typmod, &collation);
    }
    require_intact(get_typtype(type) != TYPTYPE_PSEUDO, "a column's type cannot be stored");
    if (column->collation) {
        Oid named =
            get_collation_oid(textToQualifiedNameList(cstring_to_text(column->collation)), true);
        collation = OidIsValid(named) ? named : collation;
    }
    return column_type(type, typmod, collation);
}

static Row *open_row(const Schema *schema, Oid relation)
{
    Oid owner = owner_of(relation);
    ColumnType *types = ALLOCATE(ColumnType, schema->column_count);
    /* Whoever samples may lack USAGE on a type's schema. */
    SavedRole saved = become_role(owner);
    for (int i = 0; i < schema->column_count; i++)
        types[i] = find_type(&schema->columns[i], relation);
    restore_role(saved);
    return row_open(schema, types, owner);
}

/* The columns that it is worked out from directly. */
static Bitmapset *direct_inputs(const ColumnMaker *column)
{
    if (column->computed)
        return column->computed->columns;
    return column->column->anchor != NONE ? bms_make_singleton(column->column->anchor) : NULL;
}

static Bitmapset *trace_inputs(RowMaker *maker, const Bitmapset *columns, int depth)
{
    require_intact(depth <= maker->model->schema.column_count, "a column is made from itself");
    check_stack_depth();
    Bitmapset *inputs = NULL;
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;) {
        ColumnMaker *column = &maker->columns[i];
        if (!column->inputs)
            column->inputs =
                bms_add_member(trace_inputs(maker, direct_inputs(column), depth + 1), i);
        inputs = bms_add_members(inputs, column->inputs);
    }
    return inputs;
}

void add_rule(RowMaker *maker, Rule rule)
{
    rule.columns = rule.column ? rule.column->inputs : NULL;
    if (rule.expression)
        rule.columns = trace_inputs(maker, rule.expression->columns, 0);
    Rule *copy = duplicate(&rule, 1, sizeof rule);
    maker->rules = rule.kind == RULE_WISH ? lcons(copy, maker->rules) : lappend(maker->rules, copy);
}

static bool feature_suits(const RowMaker *maker, const ColumnMaker *column, int feature)
{
    return feature == NONE || maker->model->schema.features[feature].kind != FEATURE_NUMBER ||
           is_number(&column->type->number);
}

static void open_column(RowMaker *maker, int index)
{
    const Column *stored = &maker->model->schema.columns[index];
    ColumnType *type = &maker->row->types[index];
    ColumnMaker *column = &maker->columns[index];
    column->column = stored;
    column->index = index;
    column->type = type;
    column->fresh = fresh_values(stored, type);
    require_intact(feature_suits(maker, column, stored->feature) &&
                       feature_suits(maker, column, stored->lone_feature) &&
                       (stored->lone_feature == NONE ||
                        maker->model->schema.features[stored->lone_feature].kind == FEATURE_NUMBER),
                   "a column's values do not suit its type");
    column->has_stated_range =
        is_number(&type->number) && stored->bounds.kind == FEATURE_NUMBER &&
        (stored->bounds.min > type->number.min || stored->bounds.max < type->number.max);

    if (stored->treatment == TREATMENT_COMPUTED) {
        column->computed = compile_computed(maker->row, index, stored->expression);
    } else if (stored->treatment == TREATMENT_GAP) {
        column->gap =
            gap_between(&maker->row->types[stored->anchor].number, &type->number, stored->precedes);
        require_intact(column->gap.ratio > 0, "a gap lies between unlike columns");
        maker->columns[stored->anchor].is_anchor = true;
    } else if (stored->treatment == TREATMENT_ONE_HOT) {
        column->zero = parse_value(type, "0");
        column->one = parse_value(type, "1");
    } else if (stored->treatment == TREATMENT_REFERENCE && stored->parent == NONE) {
        require_intact(maker->model->schema.columns[stored->anchor].treatment == TREATMENT_KEY,
                       "a reference is not to a key");
    } else if (stored->treatment == TREATMENT_REFERENCE) {
        require_intact(maker->model->schema.parents[stored->parent].keys ||
                           is_number(&type->number),
                       "a parent's keys do not suit their column");
    }
}

static bool may_be_invalid(const RowMaker *maker, const ColumnMaker *column)
{
    const Column *stored = column->column;
    if (stored->treatment == TREATMENT_GAP || stored->treatment == TREATMENT_COMPUTED)
        return stored->treatment == TREATMENT_GAP || column->computed;
    if (stored->bounds.nullable || stored->treatment == TREATMENT_ONE_HOT)
        return false;
    bool has_values = count_choices(maker, column) > 0;
    if (stored->feature != NONE)
        FOR_EACH_BIN(bin, &maker->model->domains[stored->feature])
    if (bin->kind == BIN_NULL || (bin->kind == BIN_RARE && !has_values))
        return true;
    return stored->treatment == TREATMENT_NULL || (!column_is_modelled(stored) && !has_values);
}

static bool numbers_are_in_bounds(const Domain *domain, const Feature *bounds)
{
    FOR_EACH_BIN(bin, domain)
    if (bin->kind == BIN_NUMBERS && !(bin->low >= bounds->min && bin->high <= bounds->max))
        return false;
    return true;
}

/* In training, PostgreSQL judged every label of such a column, or both ends of its range. */
static bool is_settled(const RowMaker *maker, const ColumnCheck *check,
                       const Expression *expression)
{
    int index;
    if (!check->in_bounds || !bms_get_singleton_member(expression->columns, &index))
        return false;
    const Column *column = maker->columns[index].column;
    if (column->treatment == TREATMENT_NUMBER)
        return numbers_are_in_bounds(&maker->model->domains[column->feature], &column->bounds);
    return column->treatment == TREATMENT_CATEGORY && column->bounds.exhaustive &&
           !column->assumed_public;
}

static void add_checks(RowMaker *maker)
{
    const Schema *schema = &maker->model->schema;
    for (const ColumnCheck *check = schema->checks; check < schema->checks + schema->check_count;
         check++) {
        check_cancel();
        Expression *expression = compile_condition(maker->row, check->expression, check->name);
        if (expression && !is_settled(maker, check, expression))
            add_rule(maker, (Rule){RULE_CHECK, check->name, .expression = expression,
                                   .in_bounds = check->in_bounds});
    }
}

static bool has_check(const RowMaker *maker, const Expression *expression)
{
    ListCell *cell;
    foreach(cell, maker->rules) {
        const Rule *rule = lfirst(cell);
        if (rule->kind == RULE_CHECK && equal(rule->expression->tree, expression->tree))
            return true;
    }
    return false;
}

/* PostgreSQL trusts a value of a domain, whose constraints may have changed since training. */
static void add_domain_checks(RowMaker *maker, int index)
{
    Var *value = column_variable(maker->row, index);
    ListCell *cell, *part;
    foreach(cell, domain_checks(value->vartype, value)) {
        const DomainCheck *check = lfirst(cell);
        foreach(part, conjuncts_of(inline_functions(check->tree))) {
            Expression *expression = compile_expression(maker->row, lfirst(part));
            if (expression && !has_check(maker, expression))
                add_rule(maker, (Rule){RULE_CHECK, check->name, .expression = expression});
        }
    }
}

RowMaker *plan_maker(const Model *model, Oid relation)
{
    const Schema *schema = &model->schema;
    RowMaker *maker = ALLOCATE(RowMaker, 1);
    *maker = (RowMaker){model, open_row(schema, relation), CurrentMemoryContext};

    maker->scratch =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth trial row", ALLOCSET_DEFAULT_SIZES);
    maker->parents = ALLOCATE(ParentRows, schema->parent_count);
    for (int i = 0; i < schema->parent_count; i++)
        maker->parents[i].count = schema->parents[i].key_count;
    maker->columns = ALLOCATE(ColumnMaker, schema->column_count);
    for (int i = 0; i < schema->column_count; i++)
        open_column(maker, i);

    add_checks(maker);
    for (ColumnMaker *column = maker->columns; column < maker->columns + schema->column_count;
         column++) {
        trace_inputs(maker, bms_make_singleton(column->index), 0);
        add_domain_checks(maker, column->index);
        if (may_be_invalid(maker, column))
            add_rule(maker, (Rule){RULE_COLUMN, column->column->name, .column = column});
    }
    plan_keys(maker);
    return maker;
}

static void prepare_labels(const RowMaker *maker, ColumnMaker *column)
{
    int feature = column->column->feature;
    if (feature == NONE || column->labels)
        return;
    int bins = 0, labels = 0;
    FOR_EACH_BIN(bin, &maker->model->domains[feature])
    {
        bins++;
        labels += bin->kind == BIN_LABEL;
    }
    column->labels = ALLOCATE(CachedValue, labels > 0 ? bins : 0);
    column->rare_pool = (uint64)RARE_PLACEHOLDERS_PER_LABEL * labels;
}

static void append_in_order(RowMaker *maker, const Bitmapset *columns, Bitmapset **built,
                            BuildOrder *order)
{
    check_stack_depth();
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;) {
        if (bms_is_member(i, *built))
            continue;
        *built = bms_add_member(*built, i);
        append_in_order(maker, direct_inputs(&maker->columns[i]), built, order);
        prepare_labels(maker, &maker->columns[i]);
        order->columns[order->count++] = &maker->columns[i];
    }
}

BuildOrder prepare_columns(RowMaker *maker, const Bitmapset *columns, Bitmapset **built)
{
    BuildOrder order = {ALLOCATE(ColumnMaker *, maker->model->schema.column_count)};
    append_in_order(maker, columns, built, &order);
    return order;
}
