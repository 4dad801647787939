/*
 * Who refers to a row is known from other persons' rows only, so it is not learnt. A reference to
 * another person picks among the latest ones, and favours those with many rows that could refer.
 */
#include "pg/generate/foreign_keys.h"

#include "utils/datum.h"

#include "base/common.h"
#include "pg/generate/public_rows.h"
#include "pg/types/scalars.h"

#define LATEST_KEYS 4096
/* While it has fewer, a pool takes every row. */
#define FEW_KEYS 16
/* How many keys compete, by weight, for each reference. */
#define RIVAL_KEYS 16

typedef struct ParentKey {
    Datum values[MAX_LINK_COLUMNS];
    double scalars[MAX_LINK_COLUMNS];
} ParentKey;

typedef struct KeyPool {
    Datum *values; /* [key][field] */
    double *scalars;
    double *weights; /* by key */
    int64 count, capacity, added;
} KeyPool;

static bool is_unique_link(const Links *links, const Link *link)
{
    for (const LinkedKey *key = links->keys; key < links->keys + links->key_count; key++)
        if (key->width == link->width && key_covers_link(key, link))
            return true;
    return false;
}

void open_link_makers(TableMaker *table, TableMaker **tables)
{
    const Links *links = table->links;
    table->link_makers = ALLOCATE(LinkMaker, links->link_count);
    for (int i = 0; i < links->link_count; i++) {
        const Link *link = &links->links[i];
        LinkMaker *maker = &table->link_makers[i];
        *maker = (LinkMaker){link, tables[link->parent], .is_unique = is_unique_link(links, link),
                             .pool = ALLOCATE(KeyPool, 1)};
        Bitmapset *key = NULL, *done = NULL;
        for (int field = 0; field < link->width; field++) {
            maker->is_fixed[field] = field_is_fixed(links, link, field);
            maker->is_nullable |=
                !maker->is_fixed[field] &&
                table->model->schema.columns[link->columns[field]].bounds.nullable;
            key = bms_add_member(key, link->parent_columns[field]);
        }
        if (maker->parent == table)
            maker->own_key = prepare_columns(table->decoder, key, &done);
        if (link->kind != LINK_LOOKUP)
            continue;
        const Model *parent = maker->parent->model;
        bool *marks = ALLOCATE(bool, parent->schema.column_count);
        maker->cells = ALLOCATE(Override *, parent->schema.column_count);
        mark_scalars(links, table->model->position, link->parent, marks);
        maker->lookup = lookup_open(links, link, public_scalars(maker->parent->decoder, marks),
                                    parent->links->public_row_count, parent->schema.column_count);
    }
}

Override chosen_value(const LinkMaker *maker, int column)
{
    const TableMaker *parent = maker->parent;
    if (maker->chosen == NONE)
        return (Override){true, .is_null = true};
    MemoryContext caller = MemoryContextSwitchTo(parent->memory);
    if (!maker->cells[column])
        maker->cells[column] = ALLOCATE(Override, parent->links->public_row_count);
    Override *cell = &maker->cells[column][maker->chosen];
    if (!cell->is_set) {
        const NumberFormat *format = &type_in(parent, column)->number;
        cell->value =
            public_value(parent->model, type_in(parent, 0), maker->chosen, column, &cell->is_null);
        if (is_number(format) && !cell->is_null)
            cell->number = number_from_datum(format, cell->value);
        cell->is_set = true;
    }
    MemoryContextSwitchTo(caller);
    return *cell;
}

void supply_null(TableMaker *table, FamilyRow *row, int column)
{
    table->decoder->columns[column].override = (Override){true, .is_null = true};
    row->record.scalars[column] = NAN;
}

double override_scalar(ColumnType *type, Override value)
{
    return value.number != 0 && fabs(value.number) <= MAX_SCALAR
               ? value.number / steps_per_scalar(&type->number)
               : scalar_of(type, value.value, value.is_null);
}

bool supply_value(TableMaker *table, FamilyRow *row, int column, ColumnType *type, Override value)
{
    ColumnType *own = type_in(table, column);
    if (!convert_value(type, own, &value.value))
        return false;
    if (type->base != own->base || type->base_typmod != own->base_typmod)
        value.number = 0;
    table->decoder->columns[column].override = value;
    if (table->marks[column])
        row->record.scalars[column] = override_scalar(own, value);
    return true;
}

static bool supply_key(TableMaker *table, const LinkMaker *maker, FamilyRow *row,
                       const Datum *values)
{
    const Link *link = maker->link;
    for (int field = 0; field < link->width; field++)
        if (!maker->is_fixed[field] &&
            !supply_value(table, row, link->columns[field],
                          type_in(maker->parent, link->parent_columns[field]),
                          (Override){true, .value = values[field]}))
            return false;
    return true;
}

/* Returns whether the link has all its values: a NOT NULL column needs one even so. */
static bool supply_nulls(TableMaker *table, const LinkMaker *maker, FamilyRow *row)
{
    bool is_whole = true;
    for (int field = 0; field < maker->link->width; field++) {
        int column = maker->link->columns[field];
        if (maker->is_fixed[field])
            continue;
        if (table->model->schema.columns[column].bounds.nullable)
            supply_null(table, row, column);
        else
            is_whole = false;
    }
    return is_whole;
}

/* False if a part of it is NULL. */
static bool read_key(const Link *link, const FamilyRow *parent, ParentKey *key)
{
    for (int field = 0; field < link->width; field++) {
        int column = link->parent_columns[field];
        if (parent->nulls[column])
            return false;
        key->values[field] = parent->values[column];
        key->scalars[field] = parent->record.scalars[column];
    }
    return true;
}

static bool fits_fixed_fields(const LinkMaker *maker, const FamilyRow *row, const double *scalars)
{
    for (int field = 0; field < maker->link->width; field++)
        if (maker->is_fixed[field] &&
            scalars[field] != row->record.scalars[maker->link->columns[field]])
            return false;
    return true;
}

static bool find_ancestor(TableMaker *table, const LinkMaker *maker, const FamilyRow *row,
                          ParentKey *key)
{
    const Link *link = maker->link;
    const FamilyRow *ancestor = family_row(record_in_table(&row->record, link->parent));
    if (ancestor != row)
        return ancestor && read_key(link, ancestor, key) &&
               fits_fixed_fields(maker, row, key->scalars);

    const Row *decoded = table->decoder->row;
    decode_columns(table->decoder, maker->own_key);
    for (int field = 0; field < link->width; field++) {
        int column = link->parent_columns[field];
        if (decoded->nulls[column])
            return false;
        key->values[field] = decoded->values[column];
        key->scalars[field] = scalar_of(type_in(table, column), key->values[field], false);
    }
    return fits_fixed_fields(maker, row, key->scalars);
}

/* In its own table a row refers to an earlier one only, so that no chain runs in a circle. */
static bool find_in_family(const TableMaker *table, const LinkMaker *maker, const FamilyRow *row,
                           Random *random, ParentKey *key)
{
    List *rows = maker->parent->is_in_family ? maker->parent->rows : NIL;
    int count = list_length(rows), start = (int)random_below(random, count);
    for (int i = 0; i < Min(count, LATEST_KEYS); i++) {
        const FamilyRow *other = list_nth(rows, (start + i) % count);
        if ((maker->parent != table || other->number < row->number) &&
            read_key(maker->link, other, key) && fits_fixed_fields(maker, row, key->scalars))
            return true;
    }
    return false;
}

static bool find_in_pool(const LinkMaker *maker, const FamilyRow *row, Random *random,
                         ParentKey *key)
{
    const KeyPool *pool = maker->pool;
    int width = maker->link->width;
    int64 start = 0;
    double total = 0;
    for (int rival = 0; rival < RIVAL_KEYS && pool->count > 0; rival++) {
        int64 slot = (int64)random_below(random, pool->count);
        total += pool->weights[slot];
        if (random_unit(random) * total < pool->weights[slot])
            start = slot;
    }
    /* Chance would seldom find the last free ones. */
    if (maker->is_unique && !maker->parent->is_in_family && row->number < pool->count)
        start = row->number;
    for (int64 i = 0; i < pool->count; i++) {
        int64 at = (start + i) % pool->count * width;
        if (fits_fixed_fields(maker, row, pool->scalars + at)) {
            memcpy(key->values, pool->values + at, width * sizeof(Datum));
            return true;
        }
    }
    return false;
}

/* Only a key that cannot be NULL settles for another kinship than the one that was drawn. */
static bool find_reference(TableMaker *table, const LinkMaker *maker, const FamilyRow *row,
                           double kinship, Random *random, ParentKey *key)
{
    if ((kinship == KIN_ANCESTOR && find_ancestor(table, maker, row, key)) ||
        (kinship > KIN_NONE && find_in_family(table, maker, row, random, key)))
        return true;
    if (kinship > KIN_NONE && maker->is_nullable)
        return false;
    if (maker->link->feature == NONE && maker->parent != table &&
        find_ancestor(table, maker, row, key))
        return true;
    return find_in_pool(maker, row, random, key) ||
           (!maker->is_nullable && (find_in_family(table, maker, row, random, key) ||
                                    find_ancestor(table, maker, row, key)));
}

static bool find_lookup(LinkMaker *maker, const FamilyRow *row, double kinship, Random *random,
                        ParentKey *key)
{
    const Link *link = maker->link;
    const Record *record = &row->record;
    maker->chosen = lookup_repeat(maker->lookup, record, kinship);
    if (maker->chosen == NONE) {
        double codes[MAX_TRAITS];
        for (int i = 0; i < link->trait_count; i++)
            codes[i] = drawn_scalar(&row->draws[link->traits[i].feature]);
        maker->chosen = lookup_choose(maker->lookup, record->scalars, codes, random);
    }
    for (int field = 0; field < link->width; field++) {
        Override value = chosen_value(maker, link->parent_columns[field]);
        if (value.is_null)
            return false;
        key->values[field] = value.value;
    }
    return true;
}

static bool has_fixed_null(const TableMaker *table, const LinkMaker *maker)
{
    for (int field = 0; field < maker->link->width; field++) {
        Override override = table->decoder->columns[maker->link->columns[field]].override;
        if (maker->is_fixed[field] && override.is_set && override.is_null)
            return true;
    }
    return false;
}

bool supply_link(TableMaker *table, LinkMaker *maker, FamilyRow *row, Random *random)
{
    const Link *link = maker->link;
    double kinship = drawn_or(row, link->feature, KIN_NONE);
    if (link->kind == LINK_OWNER)
        kinship = row->record.parent ? KIN_ANCESTOR : NAN;
    maker->chosen = NONE;
    bool is_unchecked = has_fixed_null(table, maker);
    bool is_null = is_unchecked || (isnan(kinship) && maker->is_nullable);
    if (is_null && supply_nulls(table, maker, row))
        return true;

    ParentKey key;
    bool is_found;
    if (link->kind == LINK_LOOKUP)
        is_found = find_lookup(maker, row, kinship, random, &key);
    else if (link->kind == LINK_OWNER && row->record.parent)
        is_found = read_key(link, family_row(row->record.parent), &key);
    else if (link->kind == LINK_OWNER)
        is_found = find_in_family(table, maker, row, random, &key);
    else
        is_found = find_reference(table, maker, row, kinship, random, &key);

    if (!is_found || !supply_key(table, maker, row, key.values))
        return link->kind != LINK_OWNER && maker->is_nullable && supply_nulls(table, maker, row);
    if (is_null) {
        supply_nulls(table, maker, row);
        maker->chosen = NONE;
    }
    return true;
}

static void pool_row(TableMaker *table, const LinkMaker *maker, const FamilyRow *row, int64 most)
{
    const Link *link = maker->link;
    KeyPool *pool = maker->pool;
    ParentKey key;
    if (!row || !read_key(link, row, &key))
        return;
    MemoryContext caller = MemoryContextSwitchTo(table->memory);
    if (pool->count == pool->capacity && pool->count < most) {
        pool->capacity = Max(2 * pool->capacity, LATEST_KEYS);
        REALLOCATE(pool->values, pool->capacity * link->width);
        REALLOCATE(pool->weights, pool->capacity);
        REALLOCATE(pool->scalars, pool->capacity * link->width);
    }
    int64 slot = pool->added++ % most;
    /* A person's activity says little of which of their rows others refer to. */
    bool is_person = !owner_link(maker->parent->links);
    pool->weights[slot] = is_person && !maker->is_unique ? Max(list_length(table->rows), 1) : 1;
    for (int field = 0; field < link->width; field++) {
        const ColumnType *type = type_in(maker->parent, link->parent_columns[field]);
        Datum *value = &pool->values[slot * link->width + field];
        if (slot < pool->count && !type->by_value)
            pfree(DatumGetPointer(*value));
        *value = datumCopy(key.values[field], type->by_value, type->length);
        pool->scalars[slot * link->width + field] = key.scalars[field];
    }
    pool->count = Min(pool->added, most);
    MemoryContextSwitchTo(caller);
}

void pool_family(TableMaker *table, LinkMaker *maker)
{
    bool has_ancestors = false;
    for (const Links *links = table->links; owner_link(links);
         links = model_table(table->model, owner_table(links))->links)
        has_ancestors |= owner_table(links) == maker->link->parent;

    ListCell *cell;
    if (has_ancestors && maker->pool->count >= FEW_KEYS && !maker->is_unique) {
        foreach(cell, table->rows)
            pool_row(table, maker, family_row(record_in_table(lfirst(cell), maker->link->parent)),
                     LATEST_KEYS);
        return;
    }
    foreach(cell, maker->parent->rows)
        pool_row(table, maker, lfirst(cell), LATEST_KEYS);
}

void pool_unowned_row(TableMaker *table, LinkMaker *maker, const FamilyRow *row)
{
    pool_row(table, maker, row, PG_INT64_MAX);
}
