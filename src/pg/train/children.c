#include "pg/train/children.h"

#include "utils/lsyscache.h"

#include "pg/generate/rows.h"
#include "pg/introspect/public_values.h"
#include "pg/store/access.h"
#include "pg/store/schema_relations.h"
#include "pg/store/store.h"
#include "pg/util/attempt.h"
#include "pg/util/names.h"
#include "pg/util/pinned.h"
#include "pg/util/query.h"

typedef struct Link {
    Oid child, owner, parent;
    int place;         /* among the child's parents */
    char *select_list; /* NULL if the child was stored by 0.1.0, which did not keep it */
} Link;

/* The keys are read with the rights of the child's owner, as they were in its training. */
static void take_new_keys(void *argument)
{
    const Link *link = argument;
    Model *child = parse_model(load_weights(link->child));
    Parent *parent = &child->schema.parents[link->place];
    *parent = (Parent){relation_sql_name(link->parent), link->select_list, parent->field_count};
    SavedRole saved = become_role(link->owner);
    int level = pin_settings();
    read_parent_keys(parent);
    unpin_settings(level);
    fit_row_count(child);
    restore_role(saved);
    rewrite_model(link->child, child);
}

static QueryResult lock_links(Oid parent)
{
    return catalog_query(
        "SELECT child.oid, relowner, (place - 1)::int, select_list FROM dpsynth.model_store AS "
        "stored"
        " JOIN pg_class AS child ON child.oid = model,"
        " LATERAL (SELECT place, select_list"
        "  FROM unnest(parents, parent_columns) WITH ORDINALITY AS link(parent, select_list, place)"
        "  WHERE parent = $1"
        "  UNION ALL SELECT 0, NULL FROM dpsynth.recipe_store AS recipe,"
        "   jsonb_path_query(options, '$.columns.*.parent') AS named"
        "  WHERE parents IS NULL AND recipe.model = stored.model"
        "  AND $2::text = ANY (parse_ident(named #>> '{}', false))) AS links"
        " WHERE child.oid <> $1 AND NOT pg_is_other_temp_schema(relnamespace)"
        " ORDER BY 1, 3 FOR NO KEY UPDATE OF stored",
        ARGUMENTS(oid_argument(parent), text_argument(get_rel_name(parent))));
}

static void update_descendants(Oid parent, const List *ancestors)
{
    QueryResult links = lock_links(parent);
    for (uint64 row = 0; row < links.count; row++) {
        Link link = {DatumGetObjectId(result_value(&links, row, 0, NULL)),
                     DatumGetObjectId(result_value(&links, row, 1, NULL)), parent,
                     DatumGetInt32(result_value(&links, row, 2, NULL)),
                     result_text(&links, row, 3)};
        if (link.select_list && model_is_private(load_model(parent)) &&
            attempt(take_new_keys, &link)) {
            if (!list_member_oid(ancestors, link.child))
                update_descendants(link.child, lappend_oid(list_copy(ancestors), link.child));
        } else {
            ereport(WARNING,
                    errmsg("model %s keeps the old keys of its parent %s, so its rows may not join",
                           relation_sql_name(link.child), relation_sql_name(parent)),
                    errhint("Train it again."));
        }
    }
}

void update_children(Oid parent)
{
    ListCell *relation;
    foreach(relation, model_relations(parent))
        update_descendants(lfirst_oid(relation), list_make1_oid(lfirst_oid(relation)));
}
