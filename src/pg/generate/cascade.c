/* Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "pg/generate/cascade.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/common.h"
#include "pg/generate/family_rows.h"
#include "pg/generate/foreign_keys.h"
#include "pg/generate/linked_keys.h"
#include "pg/generate/public_rows.h"
#include "pg/generate/siblings.h"
#include "pg/generate/table_maker.h"

/* A table that so many persons in a row have nothing in counts as ended. */
#define MAX_EMPTY_FAMILIES 1000000

struct Cascade {
    const Model *model;
    Oid relation;
    TableMaker **tables; /* by position; NULL where none is needed */
    TableMaker *root;
    uint64 seed;
    double scale;
    int64 person, persons;
    int next_row; /* in the family */
    MemoryContext family_memory;
};

static int root_of(const Model *model, int table)
{
    while (owner_link(model->tables[table]->links))
        table = owner_table(model->tables[table]->links);
    return table;
}

static TableMaker *open_table(Cascade *cascade, int position)
{
    if (!cascade->tables[position])
        cascade->tables[position] =
            table_maker_open(cascade->model->tables[position], cascade->relation, cascade->seed);
    return cascade->tables[position];
}

/* While a schema is being trained, its later tables are not there yet. */
static bool is_trained(const Model *model)
{
    return model->links->is_public || model->domains;
}

static void include_table(Cascade *cascade, int position)
{
    check_stack_depth();
    TableMaker *table = open_table(cascade, position);
    if (table->is_in_family)
        return;
    table->is_in_family = true;
    const Links *links = table->links;
    for (const Link *link = links->links; link < links->links + links->link_count; link++) {
        if (link_is_late(link, position))
            continue;
        open_table(cascade, link->parent);
        if (root_of(cascade->model, link->parent) == root_of(cascade->model, position))
            include_table(cascade, link->parent);
    }
}

/* No other row reads a late value, except a sum of such values. */
static void finish_table(Cascade *cascade, int position)
{
    const Model *model = cascade->model;
    TableMaker *table = cascade->tables[position];
    const Links *links = table->links;
    for (const Link *link = links->links; link < links->links + links->link_count; link++) {
        if (!link_is_late(link, position))
            continue;
        table->is_finished = true;
        open_table(cascade, link->parent);
        if (root_of(model, link->parent) == root_of(model, position))
            include_table(cascade, link->parent);
    }
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++) {
        if (!rule_is_late(rule))
            continue;
        table->is_finished = true;
        include_table(cascade, rule->source);
        finish_table(cascade, rule->source);
    }
}

/* A table that no person owns is made whole beforehand. */
static void pool_unowned_table(const Cascade *cascade, TableMaker *table, LinkMaker *link)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth parent", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Cascade *rows = cascade_open(link->parent->model, cascade->relation, cascade->seed,
                                 isinf(cascade->scale) ? 1 : cascade->scale);
    for (const FamilyRow *row; (row = cascade_next(rows));)
        pool_unowned_row(table, link, row);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

static Cascade *open_tables(const Model *model, Oid relation, uint64 seed, double scale,
                            bool whole_families)
{
    check_stack_depth();
    Cascade *cascade = ALLOCATE(Cascade, 1);
    *cascade = (Cascade){model,        relation,       ALLOCATE(TableMaker *, model->table_count),
                         .seed = seed, .scale = scale, .person = -1};
    cascade->family_memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth family", ALLOCSET_DEFAULT_SIZES);
    include_table(cascade, model->position);
    if (is_trained(model->tables[model->table_count - 1]))
        finish_table(cascade, model->position);
    for (int i = 0; whole_families && i < model->table_count; i++) {
        if (root_of(model, i) == model->position) {
            include_table(cascade, i);
            finish_table(cascade, i);
        }
    }
    cascade->root = cascade->tables[root_of(model, model->position)];
    cascade->persons = (int64)fmin(rint((double)cascade->root->model->row_count * scale), 0x1p62);
    if (model->links->is_public)
        cascade->persons = model->links->public_row_count;

    for (int i = 0; i < model->table_count; i++) {
        TableMaker *table = cascade->tables[i];
        if (!table || !table->is_in_family)
            continue;
        open_link_makers(table, cascade->tables);
        for (LinkMaker *link = table->link_makers;
             link < table->link_makers + table->links->link_count; link++)
            if (link->link->kind == LINK_REFERENCE && link->link->parent < i && link->parent &&
                !link->parent->is_in_family)
                pool_unowned_table(cascade, table, link);
    }
    return cascade;
}

Cascade *cascade_open(const Model *model, Oid relation, uint64 seed, double scale)
{
    return open_tables(model, relation, seed, scale, false);
}

Cascade *cascade_open_families(const Model *root, Oid relation, uint64 seed, double scale)
{
    return open_tables(root, relation, seed, scale, true);
}

static void add_public_row(TableMaker *table, int64 number)
{
    int count = schema_width(&table->model->schema);
    FamilyRow *row = ALLOCATE(FamilyRow, 1);
    *row = (FamilyRow){.values = ALLOCATE(Datum, count), .nulls = ALLOCATE(bool, count)};
    for (int column = 0; column < table->model->schema.column_count; column++)
        row->values[column] =
            public_value(table->model, type_in(table, 0), number, column, &row->nulls[column]);
    table->rows = list_make1(row);
}

static void add_rows(TableMaker *table, int64 person)
{
    table->rows = NIL;
    forget_sibling_keys(table);
    if (table->links->is_public) {
        add_public_row(table, person);
    } else if (!owner_link(table->links)) {
        add_family_row(table, (Record){table->model->position}, scramble(table->seed + person),
                       (Due){0});
    } else {
        ListCell *parent;
        foreach(parent, table->link_makers->parent->rows)
            add_children(table, lfirst(parent));
        add_orphans(table, person);
    }
}

/* Only once its rows have been read, since they may point to keys that this pushes out. */
static void pool_last_family(Cascade *cascade)
{
    for (int i = 0; i < cascade->model->table_count; i++) {
        TableMaker *table = cascade->tables[i];
        for (int j = 0; table && table->is_in_family && j < table->links->link_count; j++) {
            LinkMaker *link = &table->link_makers[j];
            if (link->link->kind == LINK_REFERENCE && link->parent && link->parent->is_in_family)
                pool_family(table, link);
        }
    }
}

static void make_family(Cascade *cascade)
{
    int count = cascade->model->table_count;
    TableMaker **tables = cascade->tables;
    pool_last_family(cascade);
    MemoryContextReset(cascade->family_memory);
    MemoryContext caller = MemoryContextSwitchTo(cascade->family_memory);
    for (int i = 0; i < count; i++)
        if (tables[i] && tables[i]->is_in_family)
            add_rows(tables[i], cascade->person);
    for (int i = count - 1; i >= 0; i--)
        if (tables[i] && tables[i]->is_finished)
            finish_family_rows(tables[i], tables);
    MemoryContextSwitchTo(caller);
}

bool cascade_next_family(Cascade *cascade)
{
    if (cascade->person + 1 >= cascade->persons)
        return false;
    cascade->person++;
    cascade->next_row = 0;
    make_family(cascade);
    return true;
}

List *cascade_family_rows(const Cascade *cascade, int table)
{
    return cascade->tables[table] ? cascade->tables[table]->rows : NIL;
}

const FamilyRow *cascade_next(Cascade *cascade)
{
    const TableMaker *table = cascade->tables[cascade->model->position];
    for (int empty = 0; cascade->next_row >= list_length(table->rows); empty++)
        if ((isinf(cascade->scale) && empty == MAX_EMPTY_FAMILIES) || !cascade_next_family(cascade))
            return NULL;
    return list_nth(table->rows, cascade->next_row++);
}

int64 cascade_person(const Cascade *cascade)
{
    return cascade->person;
}

double cascade_progress(const Cascade *cascade)
{
    return (double)(cascade->person + 1) / fmax((double)cascade->persons, 1);
}

Siblings cascade_children(Cascade *cascade, const FamilyRow *row, int table)
{
    return siblings_of(cascade->tables[cascade->model->position], row,
                       cascade->model->tables[table]->links, table);
}
