#include "pg/introspect/graph/ownership.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "pg/util/notice.h"

static const char *describe_ownership(const SourceTable *table)
{
    const SourceKey *key = owner_key(table);
    StringInfo text = makeStringInfo();
    appendStringInfo(text, "its rows belong to %s, through ", quote_identifier(key->parent->name));
    for (int field = 0; field < key->width; field++)
        appendStringInfo(text, "%s%s", field ? ", " : "",
                         quote_identifier(table->columns[key->columns[field]].name));
    if (foreign_key_is_nullable(table, key))
        appendStringInfoString(text, "; where that is NULL, the row is protected by itself");
    return text->data;
}

static const char *advice_on_owner(const SourceTable *table)
{
    ListCell *cell;
    for_each_from(cell, table->foreign_keys, 1) {
        const SourceKey *key = lfirst(cell);
        if (!table->options->owner && key->parent != table &&
            (key->parent->role == ROLE_UNIT || key->parent->role == ROLE_OWNED))
            return psprintf(
                "%s leads to a person too. If the rows are that person's, set \"owner\".",
                quote_identifier(table->columns[key->columns[key->width - 1]].name));
    }
    return NULL;
}

Ownership ownership_of(const SourceTable *table)
{
    switch (table->role) {
    case ROLE_UNIT:
        return (Ownership){"unit", "each row is one person"};
    case ROLE_OWNED:
        return (Ownership){"owned", describe_ownership(table), advice_on_owner(table)};
    case ROLE_UNOWNED:
        return (Ownership){
            "unowned", "no foreign key leads to a person, so each row is protected by itself",
            "If it is no secret, list it in \"public\". If its rows belong to persons, state "
            "their key in \"foreign_keys\"."};
    default:
        return (Ownership){"public", "it is listed in \"public\"",
                           "Its rows are released as they are, outside the guarantee."};
    }
}

void explain_ownership(const Graph *graph)
{
    List *lines = NIL;
    for (int i = 0; i < graph->count; i++) {
        const SourceTable *table = graph->tables[i];
        Ownership owned = ownership_of(table);
        if (table->role != ROLE_PUBLIC && owned.advice)
            lines = lappend(lines, psprintf("%s: %s. %s", quote_identifier(table->name),
                                            owned.reason, owned.advice));
    }
    notify_lines("a person's guarantee may not cover their rows in some tables", lines,
                 "dpsynth_plan_schema shows who owns each table.");
}
