#include "pg/introspect/public_values.h"

#include <math.h>

#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/introspect/foreign_keys.h"
#include "pg/util/names.h"
#include "pg/util/pinned.h"
#include "pg/util/query.h"
#include "pg/util/scan.h"

/* With more keys than this, few would have rows enough for their shares to be learnt. */
#define MAX_LEARNT_PARENT_KEYS 1000

typedef struct Texts {
    char **items;
    int count, width;
} Texts;

static void collect_texts(void *context, const Datum *values, const bool *nulls)
{
    Texts *texts = context;
    for (int i = 0; i < texts->width; i++)
        texts->items[texts->count++] = nulls[i] ? NULL : TextDatumGetCString(values[i]);
}

/*
 * The first `limit` different rows that hold no NULL, as text. Texts too long for a label become
 * NULL, and sort last.
 */
static Texts read_distinct(const char *relation, const char *select_list, int width, int limit)
{
    StringInfo names = makeStringInfo(), outputs = makeStringInfo(), order = makeStringInfo();
    for (int i = 1; i <= width; i++) {
        const char *comma = i > 1 ? ", " : "";
        appendStringInfo(names, "%sf%d", comma, i);
        appendStringInfo(order, "%s%d", comma, i);
        appendStringInfo(outputs,
                         "%sCASE WHEN pg_catalog.octet_length(pg_catalog.concat(f%d)) "
                         "OPERATOR(pg_catalog.<=) %d THEN pg_catalog.concat(f%d) END "
                         "COLLATE pg_catalog.\"C\"",
                         comma, i, MAX_LABEL_BYTES, i);
    }
    Texts texts = {ALLOCATE(char *, limit *width), .width = width};
    scan_query(psprintf("SELECT DISTINCT %s FROM (SELECT %s FROM %s) AS source (%s) "
                        "WHERE pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0 "
                        "ORDER BY %s LIMIT %d",
                        outputs->data, select_list, relation, names->data, names->data, order->data,
                        limit),
               collect_texts, &texts);
    return texts;
}

static void set_labels(Schema *schema, Column *column, char **labels, int count, bool exhaustive)
{
    Feature *bounds = &column->bounds;
    bounds->kind = FEATURE_PUBLIC_LABELS;
    bounds->labels = labels;
    bounds->label_count = count;
    bounds->exhaustive = exhaustive && count > 0;
    schema->features[column->features[0]] = *bounds;
}

static void read_categories(Schema *schema, Column *column, const char *source)
{
    Texts texts = read_distinct(source, quote_identifier(column->name), 1, MAX_PUBLIC_LABELS + 1);
    int count = Min(texts.count, MAX_PUBLIC_LABELS);
    count -= count > 0 && !texts.items[count - 1];
    set_labels(schema, column, texts.items, count, count == texts.count);
}

static void note_run(void *context, const Datum *values, const bool *nulls)
{
    Parent *parent = context;
    parent->first_key = DatumGetInt64(values[0]);
    parent->key_count = DatumGetInt64(values[1]);
}

/* Keys that are a run of whole numbers take no room, however many they are. */
static bool read_run_of_keys(Parent *parent)
{
    QueryResult empty = run_query(
        psprintf("SELECT %s FROM %s LIMIT 0", parent->select_list, parent->relation), NULL);
    Oid type = getBaseType(TupleDescAttr(empty.description, 0)->atttypid);
    if (parent->field_count > 1 || (type != INT2OID && type != INT4OID && type != INT8OID))
        return false;
    scan_query(psprintf("SELECT pg_catalog.min(key)::pg_catalog.int8, pg_catalog.count(key) "
                        "FROM (SELECT %s FROM %s) AS parent (key) "
                        "HAVING pg_catalog.max(key)::pg_catalog.numeric OPERATOR(pg_catalog.-) "
                        "pg_catalog.min(key) OPERATOR(pg_catalog.+) 1 OPERATOR(pg_catalog.=) "
                        "pg_catalog.count(key)",
                        parent->select_list, parent->relation),
               note_run, parent);
    return parent->key_count > MAX_LEARNT_PARENT_KEYS && fabs((double)parent->first_key) < 0x1p52;
}

void read_parent_keys(Parent *parent)
{
    if (read_run_of_keys(parent))
        return;
    int width = parent->field_count;
    Texts texts = read_distinct(parent->relation, parent->select_list, width, MAX_PARENT_KEYS);
    parent->keys = texts.items;
    parent->key_count = 0;
    for (char **key = texts.items; key < texts.items + texts.count; key += width) {
        int present = 0;
        while (present < width && key[present])
            present++;
        if (present == width)
            memmove(parent->keys + width * parent->key_count++, key, width * sizeof *key);
    }
}

void read_public_values(Schema *schema, Oid source)
{
    const char *name = relation_sql_name(source);
    int level = pin_settings();
    for (int i = 0; i < schema->parent_count; i++)
        read_parent_keys(&schema->parents[i]);
    for (int i = 0; i < schema->column_count; i++) {
        Column *column = &schema->columns[i];
        if (column->transform == TRANSFORM_CATEGORY && column->assumed_public) {
            read_categories(schema, column, name);
        } else if (column->feature_count > 0 && may_learn_parent_keys(schema, i)) {
            const Parent *parent = &schema->parents[column->parent];
            if (parent->key_count == 0 || parent->key_count > MAX_LEARNT_PARENT_KEYS)
                continue;
            set_labels(schema, column, parent->keys, (int)parent->key_count, true);
            column->transform = TRANSFORM_CATEGORY;
            column->placeholder = NULL;
        }
    }
    unpin_settings(level);
}
