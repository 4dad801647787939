#include "model/schema.h"

#include "base/common.h"

typedef struct Traits {
    bool is_modelled;
    int features, inputs, numbers, texts;
} Traits;

#define TRAITS_OF(kind, ...) {__VA_ARGS__},
static const Traits TRAITS[] = {TRANSFORMS(TRAITS_OF)};

bool column_is_modelled(const Column *column)
{
    return TRAITS[column->transform].is_modelled;
}

bool column_is_complete(const Column *column)
{
    const Traits *least = &TRAITS[column->transform];
    if (column->feature_count < least->features || column->input_count < least->inputs ||
        column->number_count < least->numbers || column->text_count < least->texts)
        return false;
    for (int i = 0; i < least->texts; i++)
        if (!column->texts[i])
            return false;
    return true;
}

static bool reaches(const Schema *schema, int column, int other, bool *visited)
{
    if (column == other)
        return true;
    if (visited[column])
        return false;
    visited[column] = true;
    for (int i = 0; i < schema->columns[column].input_count; i++)
        if (reaches(schema, schema->columns[column].inputs[i], other, visited))
            return true;
    return false;
}

bool column_depends_on(const Schema *schema, int column, int other)
{
    if (schema->columns[column].input_count == 0)
        return column == other;
    bool *visited = ALLOCATE(bool, schema_width(schema));
    bool depends = reaches(schema, column, other, visited);
    deallocate(visited);
    return depends;
}

void set_transform(Column *column, TransformKind transform, const char *reason)
{
    column->transform = transform;
    column->reason = duplicate_text(reason);
    column->inputs = NULL;
    column->numbers = NULL;
    column->texts = NULL;
    column->input_count = column->number_count = column->text_count = 0;
}

/* Doubles the array's room whenever its count is a power of two. */
#define APPEND(array, count, item)                                                                 \
    do {                                                                                           \
        if (((count) & ((count)-1)) == 0)                                                          \
            REALLOCATE(array, GREATER(2 * (size_t)(count), 1));                                    \
        (array)[(count)++] = (item);                                                               \
    } while (false)

void add_input(Column *column, int input)
{
    APPEND(column->inputs, column->input_count, input);
}

void add_number(Column *column, double number)
{
    APPEND(column->numbers, column->number_count, number);
}

void add_text(Column *column, const char *text)
{
    APPEND(column->texts, column->text_count, text ? duplicate_text(text) : NULL);
}

int add_feature(Schema *schema, int column, Feature feature)
{
    REALLOCATE(schema->features, schema->feature_count + 1);
    schema->features[schema->feature_count] = feature;
    Column *owner = &schema->columns[column];
    return owner->features[owner->feature_count++] = schema->feature_count++;
}

int add_part(Schema *schema, int whole, Column part)
{
    int index = schema_width(schema);
    part.is_part = true;
    part.whole = whole;
    part.parent = part.parent_field = NONE;
    REALLOCATE(schema->columns, index + 1);
    schema->columns[index] = part;
    schema->part_count++;
    add_input(&schema->columns[whole], index);
    return index;
}

int wrap_column(Schema *schema, int column, TransformKind transform, const char *reason)
{
    Column *whole = &schema->columns[column], part = *whole;
    part.type_name = part.collation = NULL;
    set_transform(whole, transform, reason);
    whole->feature_count = 0;
    return add_part(schema, column, part);
}

void require_values(Schema *schema, int part)
{
    Column *column = &schema->columns[part];
    column->bounds.nullable = false;
    for (int slot = 0; slot < column->feature_count; slot++)
        schema->features[column->features[slot]].nullable = true;
}
