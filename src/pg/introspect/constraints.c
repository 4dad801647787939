#include "pg/introspect/constraints.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"

#include "pg/introspect/base_tables.h"
#include "pg/types/allowed.h"
#include "pg/types/domains.h"

bool domain_is_enforced(Oid type)
{
    ListCell *check;
    foreach(check, domain_checks(type, makeVar(1, 1, type, -1, InvalidOid, 0)))
        if (forbidden_part(prepare_tree(((DomainCheck *)lfirst(check))->tree)))
            return false;
    return true;
}

/* With a table, the tree is over its attributes, and parts that the source lacks are dropped. */
static void add_constraint(SchemaBuilder *builder, const char *name, const BaseTable *table,
                           Node *tree, bool is_validated)
{
    ListCell *cell;
    foreach(cell, conjuncts_of(prepare_tree(tree))) {
        Node *part = table ? over_row(table, builder->row, lfirst(cell)) : lfirst(cell);
        if (part && admit_tree(builder, part, psprintf("check \"%s\"", name)))
            add_check(builder, name, part, is_validated);
    }
}

static void add_table_checks(SchemaBuilder *builder, const BaseTable *table)
{
    const TupleConstr *constraints = RelationGetDescr(table->relation)->constr;
    for (int i = 0; constraints && i < constraints->num_check; i++) {
        const ConstrCheck *check = &constraints->check[i];
#if PG_VERSION_NUM >= 180000
        if (!check->ccenforced)
            continue;
#endif
        add_constraint(builder, check->ccname, table, stringToNode(check->ccbin), check->ccvalid);
    }
}

static void add_domain_checks(SchemaBuilder *builder, int column)
{
    Oid type =
        TupleDescAttr(builder->relation->rd_att, builder->columns[column].attribute - 1)->atttypid;
    ListCell *cell;
    foreach(cell, domain_checks(type, column_variable(builder->row, column))) {
        const DomainCheck *check = lfirst(cell);
        add_constraint(builder, check->name, NULL, check->tree, true);
    }
    if (!input_is_allowed(builder->row->types[column].base))
        builder->omitted = lappend(
            builder->omitted,
            makeString(psprintf("type %s of column \"%s\" holds code that a "
                                "user wrote",
                                format_type_be(type), builder->schema->columns[column].name)));
}

/* One whose expression may not run is learnt like any other column. */
static void read_generated_column(SchemaBuilder *builder, const BaseTable *table, int index,
                                  Node *tree)
{
    Column *column = &builder->schema->columns[index];
    tree = over_row(table, builder->row, prepare_tree(tree));
    if (!tree || !admit_tree(builder, tree, psprintf("generated column \"%s\"", column->name)))
        return;
    char *sql = row_sql(builder, tree);
    builder->columns[index].computed = compile_computed(builder->row, index, sql);
    if (!builder->columns[index].computed)
        return;
    set_transform(column, TRANSFORM_COMPUTED, "it is a generated column");
    add_text(column, sql);
    builder->columns[index].is_generated = true;
}

static bool holds_no_null(Relation table, AttrNumber attribute)
{
#if PG_VERSION_NUM >= 180000
    if (TupleDescCompactAttr(table->rd_att, attribute - 1)->attnullability == ATTNULLABLE_INVALID)
        return false;
#endif
    return TupleDescAttr(table->rd_att, attribute - 1)->attnotnull;
}

static void read_attribute(SchemaBuilder *builder, const BaseTable *table, AttrNumber attribute)
{
    int column = table->columns[attribute];
    Form_pg_attribute form = TupleDescAttr(table->relation->rd_att, attribute - 1);
    builder->schema->columns[column].bounds.nullable = !holds_no_null(table->relation, attribute);
    Node *value = form->atthasdef ? build_column_default(table->relation, attribute) : NULL;
    value = strip_implicit_coercions(value);
    builder->columns[column].is_serial =
        form->attidentity ||
        (value && IsA(value, FuncExpr) && castNode(FuncExpr, value)->funcid == F_NEXTVAL);
    if (form->attgenerated)
        read_generated_column(builder, table, column, value);
}

/* As in CHECK, a column may be written after its table's name. */
static Node *resolve_qualified_column(const void *context, Node *reference)
{
    const SchemaBuilder *builder = context;
    List *fields = IsA(reference, ColumnRef) ? castNode(ColumnRef, reference)->fields : NIL;
    if (list_length(fields) == 2 &&
        strcmp(strVal(linitial(fields)), RelationGetRelationName(builder->relation)) == 0)
        castNode(ColumnRef, reference)->fields = list_copy_tail(fields, 1);
    return row_scope(builder->row).resolve(builder->row, reference);
}

/* Positions in errors would be taken to count from the start of the user's statement. */
static void locate_error_in_constraint(void *sql)
{
    if (geterrposition() > 0) {
        internalerrposition(geterrposition());
        internalerrquery(sql);
        errposition(0);
    }
    errcontext("option \"constraints\": %s", (char *)sql);
}

/* The user asked for it in this very call, so it is never left out. */
static void add_stated_constraint(SchemaBuilder *builder, char *sql)
{
    ErrorContextCallback context = {error_context_stack, locate_error_in_constraint, sql};
    error_context_stack = &context;
    Node *tree = parse_in_scope(sql, (Scope){resolve_qualified_column, builder});
    tree = prepare_tree(coerce_to_boolean(NULL, tree, "CHECK"));
    const char *part = forbidden_part(tree);
    if (part)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a constraint may not use %s", part),
                errdetail("No code that a user wrote runs while rows are made, nor any that reads "
                          "tables or the session."),
                errhint("Write the condition with built-in functions of the row's columns."));
    add_constraint(builder, sql, NULL, tree, true);
    error_context_stack = context.previous;
}

void read_constraints(SchemaBuilder *builder)
{
    const BaseTable *table = sole_table(builder->tables);
    add_table_checks(builder, table);
    for (int i = 0; i < builder->schema->column_count; i++)
        add_domain_checks(builder, i);
    for (AttrNumber i = 1; i <= RelationGetNumberOfAttributes(table->relation); i++)
        if (table->columns[i] != NONE)
            read_attribute(builder, table, i);
    for (int i = 0; i < builder->options->constraints.count; i++)
        add_stated_constraint(builder, builder->options->constraints.items[i]);
}
