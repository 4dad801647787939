#include "pg/introspect/parts.h"

#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/introspect/purposes.h"
#include "pg/types/formats.h"
#include "pg/types/template.h"

bool can_have_format(const ColumnType *type)
{
    return type->is_text || type->base == INT4OID || type->base == INT8OID ||
           (type->base == NUMERICOID && type->number.whole && type->number.decimals == 0);
}

static bool can_be_document(const ColumnType *type)
{
    return type->is_text || type->base == JSONOID || type->base == JSONBOID;
}

static _Noreturn void refuse_option(const Column *column, const char *option, const char *why)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("option \"%s\" does not apply to column \"%s\": %s", option, column->name, why),
            errhint("Leave the option out."));
}

/* "plan" or "place.floor" */
static char *path_in_words(const char *path)
{
    char *words = pstrdup(path);
    for (char *next = words; (next = strchr(next, *PATH_SEPARATOR));)
        *next = '.';
    return words;
}

static char *members_in_words(const char *start, const Members *members)
{
    StringInfo words = makeStringInfo();
    appendStringInfoString(words, start);
    for (int i = 0; i < members->count; i++)
        appendStringInfo(words, "%s%s", i ? ", " : " ", path_in_words(members->items[i].path));
    return words->data;
}

static void treat_format(Column *column, const ColumnType *type, const char *pattern)
{
    if (!can_have_format(type))
        refuse_option(column, "format", "it holds neither text nor integers");
    TextFormat format = open_text_format(pattern);
    const char *sample = write_formatted(&format, number_to_datum(&format.type.number, 0));
    if (!type->is_text && (!format.time_pattern || sample[strspn(sample, DIGITS)]))
        refuse_option(column, "format", "only a date of digits alone fits in an integer");
    const char *values = format.type.base == NUMERICOID ? "numbers"
                         : format.type.base == DATEOID  ? "dates"
                         : format.type.base == TIMEOID  ? "times"
                                                        : "timestamps";
    set_transform(column, TRANSFORM_FORMATTED,
                  psprintf("it holds %s, written as %s", values, pattern));
    add_text(column, pattern);
}

static void treat_elements(Column *column, const ColumnType *type, const Members *members)
{
    if (!type_is_array(type->base) || type->holds_domain)
        refuse_option(column, "elements", "it is not an array of a plain type");
    ColumnType element =
        column_type(get_element_type(type->base), type->base_typmod, type->collation);
    set_transform(column, TRANSFORM_SET, members_in_words("it holds any of", members));
    for (int i = 0; i < members->count; i++)
        add_text(column, print_value(&element, parse_user_value(&element, members->items[i].path,
                                                                element.typmod)));
}

static void treat_column(Column *column, const ColumnType *type, const ContentOptions *contents)
{
    const char *option = contents->format ? "format" : contents->is_set ? "elements" : "keys";
    if (!column_is_plain(column) || column->bounds.kind == FEATURE_PUBLIC_LABELS) {
        if (contents->is_stated)
            refuse_option(column, option, column->reason);
    } else if (contents->format) {
        treat_format(column, type, contents->format);
    } else if (contents->is_set) {
        treat_elements(column, type, &contents->members);
    } else if (can_be_document(type)) {
        set_transform(column, TRANSFORM_DOCUMENT,
                      members_in_words("it holds JSON with the keys", &contents->members));
    } else {
        refuse_option(column, option, "it holds neither JSON nor text");
    }
}

void treat_contents(SchemaBuilder *builder)
{
    for (int i = 0; i < builder->schema->column_count; i++) {
        const ContentOptions *contents = &builder->columns[i].options->contents;
        if (contents->format || contents->members.count > 0)
            treat_column(&builder->schema->columns[i], &builder->row->types[i], contents);
    }
}

static Column new_part(const char *name, const ColumnType *type)
{
    static char *flags[] = {"f", "t"};
    Column part = {pstrdup(name), format_type_with_typemod(type->oid, type->typmod),
                   .bounds = {FEATURE_PRIVATE_LABELS}};
    if (is_number(&type->number))
        part.bounds = number_feature(&type->number);
    else if (type->base == BOOLOID)
        part.bounds =
            (Feature){FEATURE_PUBLIC_LABELS, .label_count = 2, .labels = flags, .exhaustive = true};
    set_transform(&part, is_number(&type->number) ? TRANSFORM_NUMBER : TRANSFORM_CATEGORY,
                  "it is learnt privately");
    return part;
}

static Column formatted_part(const char *name, const char *pattern)
{
    TextFormat format = open_text_format(pattern);
    Column part = new_part(name, &format.type);
    part.bounds.min = format.min;
    part.bounds.max = format.max;
    return part;
}

/* Its feature is NULL in the rows that have no parts, whether or not the part itself may be. */
static void add_learnt_part(Schema *schema, int whole, Column part, bool is_nullable)
{
    Feature feature = part.bounds;
    feature.nullable = true;
    part.bounds.nullable = is_nullable;
    add_feature(schema, add_part(schema, whole, part), feature);
}

static Oid type_of_kind(const char *kind)
{
    static const struct {
        const char *name;
        Oid type;
    } KINDS[] = {{"text", TEXTOID},
                 {"integer", INT8OID},
                 {"number", NUMERICOID},
                 {"boolean", BOOLOID},
                 {"json", JSONBOID}};
    for (int i = 0; i < COUNT_OF(KINDS); i++)
        if (strcmp(kind, KINDS[i].name) == 0)
            return KINDS[i].type;
    return InvalidOid;
}

static char *member_placeholder(Oid type, const char *path)
{
    const char *last = strrchr(path, *PATH_SEPARATOR), *key = last ? last + 1 : path;
    if (type != TEXTOID)
        return type == JSONBOID ? "[]" : NULL;
    List *templates = templates_for_name(key, MAX_LABEL_BYTES);
    return templates ? linitial(templates) : psprintf("%s_" COUNTER "i", key);
}

static void add_member(Schema *schema, int whole, const Member *member)
{
    Column *column = &schema->columns[whole];
    const char *name = psprintf("%s.%s", column->name, path_in_words(member->path));
    Oid oid = type_of_kind(member->kind);
    if (column->transform == TRANSFORM_DOCUMENT) {
        add_text(column, member->path);
        add_text(column, OidIsValid(oid) ? NULL : member->kind);
        add_number(column, member->presence);
    }
    Column part;
    if (OidIsValid(oid)) {
        ColumnType type = column_type(oid, -1, get_typcollation(oid));
        part = new_part(name, &type);
        part.placeholder = member_placeholder(oid, member->path);
    } else {
        part = formatted_part(name, member->kind);
    }
    add_learnt_part(schema, whole, part, member->presence != PRESENCE_ALWAYS);
}

void add_parts(SchemaBuilder *builder, int index)
{
    Schema *schema = builder->schema;
    const ContentOptions *contents = &builder->columns[index].options->contents;
    bool is_nullable = schema->columns[index].bounds.nullable;
    if (!contents->has_only_format)
        add_feature(schema, index, (Feature){FEATURE_PRIVATE_LABELS, is_nullable});
    if (contents->format)
        add_learnt_part(schema, index,
                        formatted_part(schema->columns[index].name, contents->format),
                        is_nullable && contents->has_only_format);
    for (int i = 0; i < contents->members.count; i++)
        add_member(schema, index, &contents->members.items[i]);
}
