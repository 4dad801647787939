#include "pg/store/encoding.h"

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "base/common.h"
#include "model/links.h"
#include "pg/transforms/bins.h"

/* Through UTF-8, the only encoding that converts to and from all others. */
static void convert_text(char **text, int encoding)
{
    if (!*text || pg_is_ascii(*text))
        return;
    if (encoding != GetDatabaseEncoding() && encoding != PG_SQL_ASCII) {
        *text = (char *)pg_do_encoding_conversion((unsigned char *)*text, (int)strlen(*text),
                                                  encoding, PG_UTF8);
        encoding = PG_UTF8;
    }
    *text = pg_any_to_server(*text, (int)strlen(*text), encoding);
}

static void convert_texts(char **texts, int64 count, int encoding)
{
    for (int64 i = 0; texts && i < count; i++)
        convert_text(&texts[i], encoding);
}

static void convert_column(Column *column, int encoding)
{
    char **texts[] = {&column->name, &column->type_name, &column->collation, &column->reason,
                      &column->placeholder};
    for (int i = 0; i < COUNT_OF(texts); i++)
        convert_text(texts[i], encoding);
    convert_texts(column->bounds.labels, column->bounds.label_count, encoding);
    convert_texts(column->enum_labels, column->enum_label_count, encoding);
    convert_texts(column->texts, column->text_count, encoding);
}

static void convert_links(Links *links, int column_count, int encoding)
{
    convert_texts(links->cells, (int64)links->public_row_count * column_count, encoding);
    for (LinkedKey *key = links->keys; key < links->keys + links->key_count; key++) {
        convert_texts(key->elements, key->element_count, encoding);
        convert_text(&key->predicate, encoding);
    }
}

/* In the server's own encoding this changes nothing, but still refuses invalid bytes. */
void convert_model_encoding(Model *model)
{
    Schema *schema = &model->schema;
    int encoding = schema->encoding ? pg_valid_server_encoding(schema->encoding) : PG_UTF8;
    require_intact(encoding >= 0, "its encoding is unknown");
    schema->encoding = pstrdup(GetDatabaseEncodingName());
    if (!schema->time_zone)
        schema->time_zone = pstrdup("UTC");
    char **texts[] = {&schema->time_zone, &model->name, &model->definition, &model->unit};
    for (int i = 0; i < COUNT_OF(texts); i++)
        convert_text(texts[i], encoding);
    if (model->links)
        convert_links(model->links, schema->column_count, encoding);
    convert_texts(schema->omitted, schema->omitted_count, encoding);

    for (int i = 0; i < schema_width(schema); i++)
        convert_column(&schema->columns[i], encoding);
    for (int i = 0; i < schema->feature_count; i++) {
        convert_texts(schema->features[i].labels, schema->features[i].label_count, encoding);
        FOR_EACH_BIN(bin, &model->domains[i])
            convert_text(&bin->label, encoding);
    }
    for (int i = 0; i < schema->check_count; i++) {
        convert_text(&schema->checks[i].name, encoding);
        convert_text(&schema->checks[i].expression, encoding);
    }
    for (int i = 0; i < schema->key_count; i++) {
        convert_text(&schema->keys[i].name, encoding);
        convert_text(&schema->keys[i].exemption, encoding);
    }
    for (Parent *parent = schema->parents; parent < schema->parents + schema->parent_count;
         parent++) {
        convert_text(&parent->relation, encoding);
        convert_texts(parent->keys, parent->key_count * parent->field_count, encoding);
    }
}
