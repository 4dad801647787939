#include "pg/generate/linked_keys.h"

#include "nodes/nodeFuncs.h"

#include "base/common.h"
#include "base/key_table.h"
#include "pg/types/scalars.h"

typedef struct KeyClaims {
    const LinkedKey *key;
    Expression **elements, *predicate;
    ColumnType *types;
    bool is_late, is_among_siblings;
    KeyTable taken;
    /* Of the row in hand. */
    bool applies;
    uint64 hash;
} KeyClaims;

static bool holds_late_field(const TableMaker *table, const LinkedKey *key)
{
    const Links *links = table->links;
    for (const Link *link = links->links; link < links->links + links->link_count; link++)
        for (int field = 0; link_is_late(link, table->model->position) && field < link->width;
             field++)
            if (!field_is_fixed(links, link, field) &&
                columns_include(key->columns, key->width, link->columns[field]))
                return true;
    return false;
}

/* NULL if it runs code that a user wrote: such a key is left out, as such a check is. */
static KeyClaims *open_claims(const TableMaker *table, const LinkedKey *key)
{
    const Row *row = table->decoder->row;
    KeyClaims *claims = ALLOCATE(KeyClaims, 1);
    *claims = (KeyClaims){key, ALLOCATE(Expression *, key->element_count),
                          .types = ALLOCATE(ColumnType, key->element_count),
                          .is_late = holds_late_field(table, key)};
    claims->is_among_siblings = owner_link(table->links) && !key->nulls_are_equal &&
                                key_covers_link(key, owner_link(table->links));
    for (int i = 0; i < key->element_count; i++) {
        Node *tree = parse_expression(row, key->elements[i]);
        claims->elements[i] = compile_expression(row, tree);
        if (!claims->elements[i])
            return NULL;
        claims->types[i] = column_type(exprType(tree), exprTypmod(tree), exprCollation(tree));
    }
    if (key->predicate)
        claims->predicate = compile_condition(row, key->predicate, "unique key");
    return key->predicate && !claims->predicate ? NULL : claims;
}

void open_linked_keys(TableMaker *table)
{
    for (int i = 0; i < table->links->key_count; i++) {
        KeyClaims *claims = open_claims(table, &table->links->keys[i]);
        if (claims)
            table->linked_keys = lappend(table->linked_keys, claims);
    }
}

void forget_sibling_keys(TableMaker *table)
{
    ListCell *cell;
    foreach(cell, table->linked_keys) {
        KeyClaims *claims = lfirst(cell);
        if (claims->is_among_siblings)
            claims->taken = (KeyTable){0};
    }
}

static bool hash_key(Row *row, KeyClaims *claims)
{
    Datum value;
    bool is_null;
    if (claims->predicate &&
        (!evaluate(row, claims->predicate, &value, &is_null) || is_null || !DatumGetBool(value)))
        return false;
    double scalars[MAX_LINK_COLUMNS];
    int order[MAX_LINK_COLUMNS];
    for (int i = 0; i < claims->key->element_count; i++) {
        if (!evaluate(row, claims->elements[i], &value, &is_null) ||
            (is_null && !claims->key->nulls_are_equal))
            return false;
        scalars[i] = scalar_of(&claims->types[i], value, is_null);
        order[i] = i;
    }
    hash_scalars(scalars, order, claims->key->element_count, &claims->hash);
    return true;
}

const LinkedKey *claim_keys(TableMaker *table, bool late)
{
    ListCell *cell;
    foreach(cell, table->linked_keys) {
        KeyClaims *claims = lfirst(cell);
        claims->applies = claims->is_late == late && hash_key(table->decoder->row, claims);
        if (claims->applies && key_table_find(&claims->taken, claims->hash) >= 0)
            return claims->key;
    }
    foreach(cell, table->linked_keys) {
        KeyClaims *claims = lfirst(cell);
        if (!claims->applies)
            continue;
        MemoryContext family = CurrentMemoryContext;
        MemoryContextSwitchTo(claims->is_among_siblings ? family : table->memory);
        key_table_add(&claims->taken, claims->hash);
        MemoryContextSwitchTo(family);
    }
    return NULL;
}
