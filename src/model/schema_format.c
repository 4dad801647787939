#include "model/schema_format.h"

#include <limits.h>
#include <math.h>

#include "base/common.h"

static void write_index(Writer *writer, int index)
{
    write_unsigned(writer, index + 1, 4);
}

/* NONE, or below `count`. */
static int read_index(Reader *reader, int count)
{
    uint64_t stored = read_unsigned(reader, 4);
    require_intact(stored <= (uint64_t)count, "an index is out of range");
    return (int)stored - 1;
}

static int read_choice(Reader *reader, int count)
{
    int choice = (int)read_unsigned(reader, 1);
    require_intact(choice < count, "a kind or flag is unknown");
    return choice;
}

static bool read_flag(Reader *reader)
{
    return read_choice(reader, 2);
}

static void write_texts(Writer *writer, char **texts, int count)
{
    for (int i = 0; i < count; i++)
        write_text(writer, texts[i]);
}

static char **read_texts(Reader *reader, int64_t count)
{
    require_intact((uint64_t)count <= reader->remaining, "a list is too long");
    char **texts = ALLOCATE(char *, count);
    for (int64_t i = 0; i < count; i++)
        texts[i] = read_text(reader);
    return texts;
}

static void write_feature(Writer *writer, const Feature *feature)
{
    write_unsigned(writer, feature->kind, 1);
    write_unsigned(writer, feature->nullable, 1);
    write_unsigned(writer, feature->whole, 1);
    write_unsigned(writer, feature->exhaustive, 1);
    write_double(writer, feature->min);
    write_double(writer, feature->max);
    write_unsigned(writer, feature->step_count, 4);
    for (int i = 0; i < feature->step_count; i++)
        write_double(writer, feature->steps[i]);
    write_unsigned(writer, feature->label_count, 4);
    write_texts(writer, feature->labels, feature->label_count);
}

static Feature read_feature(Reader *reader)
{
    Feature feature = {.kind = read_choice(reader, FEATURE_PRIVATE_LABELS + 1)};
    feature.nullable = read_flag(reader);
    feature.whole = read_flag(reader);
    feature.exhaustive = read_flag(reader);
    feature.min = read_double(reader);
    feature.max = read_double(reader);
    require_intact(feature.min <= feature.max, "a range is empty");
    feature.step_count = read_count(reader, MAX_STEPS);
    for (int i = 0; i < feature.step_count; i++) {
        feature.steps[i] = read_double(reader);
        require_intact(isfinite(feature.steps[i]) && feature.steps[i] > 0, "a step is invalid");
    }
    feature.label_count = read_count(reader, MAX_PUBLIC_LABELS);
    feature.labels = read_texts(reader, feature.label_count);
    return feature;
}

static void write_indexes(Writer *writer, const int *indexes, int count)
{
    write_unsigned(writer, count, 4);
    for (int i = 0; i < count; i++)
        write_index(writer, indexes[i]);
}

static void read_indexes(Reader *reader, int *indexes, int count, int limit)
{
    for (int i = 0; i < count; i++) {
        indexes[i] = read_index(reader, limit);
        require_intact(indexes[i] != NONE, "an index is missing");
    }
}

static void write_column(Writer *writer, const Column *column)
{
    write_text(writer, column->name);
    write_text(writer, column->type_name);
    write_text(writer, column->collation);
    write_unsigned(writer, column->enum_label_count, 4);
    write_texts(writer, column->enum_labels, column->enum_label_count);
    write_feature(writer, &column->bounds);
    write_unsigned(writer, column->assumed_public, 1);
    write_double(writer, column->step);
    write_text(writer, column->placeholder);
    write_index(writer, column->parent);
    write_index(writer, column->parent_field);
    write_index(writer, column->is_part ? column->whole : NONE);

    write_unsigned(writer, column->transform, 1);
    write_text(writer, column->reason);
    write_indexes(writer, column->features, column->feature_count);
    write_indexes(writer, column->inputs, column->input_count);
    write_unsigned(writer, column->number_count, 4);
    for (int i = 0; i < column->number_count; i++)
        write_double(writer, column->numbers[i]);
    write_unsigned(writer, column->text_count, 4);
    write_texts(writer, column->texts, column->text_count);
}

static void read_transform(Reader *reader, const Schema *schema, Column *column)
{
    column->transform = read_choice(reader, TRANSFORM_COUNT);
    column->reason = read_optional_text(reader);
    column->feature_count = read_count(reader, MAX_COLUMN_FEATURES);
    read_indexes(reader, column->features, column->feature_count, schema->feature_count);
    column->input_count = read_count(reader, MAX_SCHEMA_WIDTH);
    column->inputs = ALLOCATE(int, column->input_count);
    read_indexes(reader, column->inputs, column->input_count, schema->column_count);
    column->number_count = read_count(reader, INT_MAX);
    column->numbers = ALLOCATE(double, column->number_count);
    for (int i = 0; i < column->number_count; i++)
        column->numbers[i] = read_double(reader);
    column->text_count = read_count(reader, INT_MAX);
    column->texts = ALLOCATE(char *, column->text_count);
    for (int i = 0; i < column->text_count; i++)
        column->texts[i] = read_optional_text(reader);
}

static Column read_column(Reader *reader, const Schema *schema)
{
    Column column = {.name = read_text(reader)};
    column.type_name = read_optional_text(reader);
    column.collation = read_optional_text(reader);
    column.enum_label_count = read_count(reader, INT_MAX);
    column.enum_labels = read_texts(reader, column.enum_label_count);
    column.bounds = read_feature(reader);
    column.assumed_public = read_flag(reader);
    column.step = read_double(reader);
    column.placeholder = read_optional_text(reader);
    column.parent = read_index(reader, schema->parent_count);
    column.parent_field = read_index(reader, MAX_COLUMNS);
    column.whole = read_index(reader, schema->column_count);
    column.is_part = column.whole != NONE;
    read_transform(reader, schema, &column);
    return column;
}

/* Format 1 had the first nine transforms, and gave every column the fields of them all. */
static Column read_format_1_column(Reader *reader, const Schema *schema)
{
    Column column = {.name = read_text(reader)};
    column.type_name = read_text(reader);
    column.collation = read_optional_text(reader);
    column.reason = read_optional_text(reader);
    const char *expression = read_optional_text(reader);
    column.placeholder = read_optional_text(reader);
    column.transform = read_choice(reader, TRANSFORM_NULL + 1);
    bool precedes = read_flag(reader);
    column.assumed_public = read_flag(reader);
    column.step = read_double(reader);
    for (int slot = 0; slot < 2; slot++) {
        int feature = read_index(reader, schema->feature_count);
        if (feature != NONE && slot == column.feature_count)
            column.features[column.feature_count++] = feature;
    }
    int anchor = read_index(reader, schema->column_count);
    column.parent = read_index(reader, schema->parent_count);
    column.parent_field = read_index(reader, MAX_COLUMNS);

    if (anchor != NONE)
        add_input(&column, anchor);
    if (expression)
        add_text(&column, expression);
    if (column.transform == TRANSFORM_GAP)
        add_number(&column, precedes);
    if (column.transform == TRANSFORM_REFERENCE && column.parent == NONE)
        column.transform = TRANSFORM_SELF_REFERENCE;
    require_intact(column_is_complete(&column), "a column is incomplete");
    column.bounds =
        column_is_plain(&column) ? schema->features[column.features[0]] : read_feature(reader);
    column.bounds.labels =
        duplicate(column.bounds.labels, column.bounds.label_count, sizeof(char *));
    return column;
}

static void check_column(const Schema *schema, int index)
{
    const Column *column = &schema->columns[index];
    require_intact(isfinite(column->step) && column->step >= 0, "a step is invalid");
    bool has_parent_field = column->parent == NONE ||
                            (column->parent_field != NONE &&
                             column->parent_field < schema->parents[column->parent].field_count);
    require_intact(column_is_complete(column) && has_parent_field, "a column is incomplete");
    require_intact(index < schema->column_count ? !column->is_part && column->type_name
                                                : column->is_part && column->whole < index,
                   "a part is out of place");
}

static void write_parent(Writer *writer, const Parent *parent)
{
    write_text(writer, parent->relation);
    write_unsigned(writer, parent->field_count, 4);
    write_unsigned(writer, parent->key_count, 8);
    write_unsigned(writer, parent->keys != NULL, 1);
    if (parent->keys)
        write_texts(writer, parent->keys, (int)parent->key_count * parent->field_count);
    else
        write_unsigned(writer, parent->first_key, 8);
}

static Parent read_parent(Reader *reader)
{
    Parent parent = {.relation = read_optional_text(reader)};
    parent.field_count = read_count(reader, MAX_COLUMNS);
    parent.key_count = (int64_t)read_unsigned(reader, 8);
    require_intact(parent.key_count >= 0, "a parent's size is negative");
    if (read_flag(reader)) {
        require_intact(parent.key_count <= MAX_PARENT_KEYS, "a parent has too many keys");
        parent.keys = read_texts(reader, parent.key_count * parent.field_count);
    } else {
        parent.first_key = (int64_t)read_unsigned(reader, 8);
        require_intact(parent.first_key <= INT64_MAX - parent.key_count, "a key is too large");
    }
    return parent;
}

static void write_key(Writer *writer, const UniqueKey *key)
{
    write_text(writer, key->name);
    write_text(writer, key->exemption);
    write_indexes(writer, key->columns, key->column_count);
}

static UniqueKey read_key(Reader *reader, const Schema *schema)
{
    UniqueKey key = {.name = read_text(reader)};
    key.exemption = read_optional_text(reader);
    key.column_count = read_count(reader, schema->column_count);
    key.columns = ALLOCATE(int, key.column_count);
    read_indexes(reader, key.columns, key.column_count, schema->column_count);
    return key;
}

static void write_check(Writer *writer, const ColumnCheck *check)
{
    write_text(writer, check->name);
    write_text(writer, check->expression);
    write_unsigned(writer, check->in_bounds, 1);
}

static ColumnCheck read_check(Reader *reader)
{
    ColumnCheck check = {.name = read_text(reader)};
    check.expression = read_text(reader);
    check.in_bounds = read_flag(reader);
    return check;
}

void schema_write(Writer *writer, const Schema *schema)
{
    write_text(writer, schema->encoding);
    write_text(writer, schema->time_zone);
    write_unsigned(writer, schema->feature_count, 4);
    for (int i = 0; i < schema->feature_count; i++)
        write_feature(writer, &schema->features[i]);
    write_index(writer, schema->target_feature);
    write_unsigned(writer, schema->parent_count, 4);
    for (int i = 0; i < schema->parent_count; i++)
        write_parent(writer, &schema->parents[i]);
    write_unsigned(writer, schema_width(schema), 4);
    for (int i = 0; i < schema_width(schema); i++)
        write_column(writer, &schema->columns[i]);
    write_unsigned(writer, schema->check_count, 4);
    for (int i = 0; i < schema->check_count; i++)
        write_check(writer, &schema->checks[i]);
    write_unsigned(writer, schema->key_count, 4);
    for (int i = 0; i < schema->key_count; i++)
        write_key(writer, &schema->keys[i]);
    write_unsigned(writer, schema->omitted_count, 4);
    write_texts(writer, schema->omitted, schema->omitted_count);
}

typedef Column (*ColumnReader)(Reader *reader, const Schema *schema);

/* While they are read, the parts count among the columns. */
static void read_columns(Reader *reader, Schema *schema, ColumnReader read_one)
{
    schema->column_count = read_count(reader, MAX_SCHEMA_WIDTH);
    schema->columns = ALLOCATE(Column, schema->column_count);
    for (int i = 0; i < schema->column_count; i++) {
        schema->columns[i] = read_one(reader, schema);
        schema->part_count += schema->columns[i].is_part;
    }
    schema->column_count -= schema->part_count;
    require_intact(schema->column_count <= MAX_COLUMNS, "it has too many columns");
    for (int i = 0; i < schema_width(schema); i++)
        check_column(schema, i);
}

/* All that both formats have. */
static Schema read_schema(Reader *reader, ColumnReader read_one)
{
    Schema schema = {.encoding = read_optional_text(reader)};
    schema.time_zone = read_optional_text(reader);

    schema.feature_count = read_count(reader, MAX_FEATURES);
    schema.features = ALLOCATE(Feature, schema.feature_count);
    for (int i = 0; i < schema.feature_count; i++)
        schema.features[i] = read_feature(reader);
    schema.target_feature = read_index(reader, schema.feature_count);

    schema.parent_count = read_count(reader, MAX_COLUMNS);
    schema.parents = ALLOCATE(Parent, schema.parent_count);
    for (int i = 0; i < schema.parent_count; i++)
        schema.parents[i] = read_parent(reader);

    read_columns(reader, &schema, read_one);

    schema.check_count = read_count(reader, MAX_CONSTRAINTS);
    schema.checks = ALLOCATE(ColumnCheck, schema.check_count);
    for (int i = 0; i < schema.check_count; i++)
        schema.checks[i] = read_check(reader);

    schema.key_count = read_count(reader, MAX_CONSTRAINTS);
    schema.keys = ALLOCATE(UniqueKey, schema.key_count);
    for (int i = 0; i < schema.key_count; i++)
        schema.keys[i] = read_key(reader, &schema);
    return schema;
}

Schema schema_read(Reader *reader)
{
    Schema schema = read_schema(reader, read_column);
    schema.omitted_count = read_count(reader, MAX_CONSTRAINTS);
    schema.omitted = read_texts(reader, schema.omitted_count);
    return schema;
}

Schema schema_read_format_1(Reader *reader)
{
    return read_schema(reader, read_format_1_column);
}
