#include "pg/introspect/placeholders.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/formatting.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/common.h"
#include "pg/introspect/purposes.h"
#include "pg/types/allowed.h"
#include "pg/types/fresh.h"
#include "pg/types/regex.h"

#define LONGEST_PLACEHOLDER 300
#define CODE_LENGTH 12
#define CONSECUTIVE_PROBES 40
#define PARTIAL_PROBES 400
#define MAX_PROBES (CONSECUTIVE_PROBES + 64)

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HEX2 CHOICE(DIGITS "abcdef") CHOICE(DIGITS "abcdef")
#define HEX4 HEX2 HEX2
#define N COUNTER "i"
#define DAY "2" DIGIT DIGIT DIGIT "-0" CHOICE("123456789") "-" CHOICE("12") CHOICE("012345678")
#define MOMENT DAY " 1" DIGIT ":" CHOICE("012345") DIGIT ":" CHOICE("012345") DIGIT
#define UUID "00000000-0000-4000-8000-" HEX4 HEX4 HEX4
#define UUID_V7 "00000000-0000-7000-8000-" HEX4 HEX4 HEX4
#define JSON_OBJECT "{\"placeholder\": " N "}"
#define JSON_ARRAY "[" N "]"

/* For types that are not text: the first that the type accepts. None overlaps its neighbours. */
static const char *const TYPED_TEMPLATES[] = {
    "placeholder_" N,
    UUID,
    UUID_V7,
    JSON_OBJECT,
    JSON_ARRAY,
    "{placeholder_" N "}",
    "{" N "}",
    "{" UUID "}",
    "[" N "," AGAIN N "]",
    "[" MOMENT "," AGAIN MOMENT "]",
    "[" DAY "," AGAIN DAY "]",
    "{[" N "," AGAIN N "]}",
    "{[" MOMENT "," AGAIN MOMENT "]}",
    "2001:db8::" HEX4 ":" HEX4 ":" HEX4,
    "02:" HEX2 ":" HEX2 ":" HEX2 ":" HEX2 ":" HEX2,
    "(" N ",0)",
    "((" N ",0),(" AGAIN N ",1))",
    "<(" N ",0),0>",
    "0/" HEX4 HEX4,
    "placeholder=>" N,
    N,
    "{}",
    "[]",
    "empty",
};

typedef struct Lengths {
    int min, max;
} Lengths;

static bool counts_characters(Node *node, void *unused)
{
    if (node && IsA(node, FuncExpr) &&
        strstr(get_func_name(castNode(FuncExpr, node)->funcid), "length"))
        return true;
    return expression_tree_walker(node, counts_characters, NULL);
}

static bool allows_length(SchemaBuilder *builder, int column, List *length_checks, int length)
{
    char *text = palloc0(length + 1);
    memset(text, 'a', length);
    if (!try_parse_value(&builder->row->types[column], text, &builder->row->values[column]))
        return false;
    builder->row->nulls[column] = false;
    ListCell *check;
    foreach(check, length_checks)
        if (!check_holds(builder->row, lfirst(check)))
            return false;
    return true;
}

static Lengths allowed_lengths(SchemaBuilder *builder, int column)
{
    int limit = type_max_length(&builder->row->types[column]);
    Lengths lengths = {1, limit > 0 ? Min(limit, LONGEST_PLACEHOLDER) : LONGEST_PLACEHOLDER};
    List *length_checks = NIL;
    ListCell *position;
    foreach(position, builder->columns[column].own_checks) {
        Expression *check = builder_check(builder, lfirst_int(position));
        if (counts_characters(check->tree, NULL))
            length_checks = lappend(length_checks, check);
    }
    if (!length_checks)
        return lengths;

    int min = 1;
    while (min <= lengths.max && !allows_length(builder, column, length_checks, min))
        min++;
    int max = min;
    while (max < lengths.max && allows_length(builder, column, length_checks, max + 1))
        max++;
    return min <= lengths.max ? (Lengths){min, max} : lengths;
}

static List *add_readable(List *sources, Lengths lengths, const char *prefix, const char *suffix)
{
    int fixed = pg_mbstrlen(prefix) + pg_mbstrlen(suffix);
    if (lengths.max - fixed < MIN_COUNTER_DIGITS || !is_literal(prefix))
        return sources;
    StringInfo source = makeStringInfo();
    appendStringInfoString(source, prefix);
    if (lengths.min > fixed + 1)
        append_choices(source, DIGITS,
                       Min(Max(lengths.min - fixed, CODE_LENGTH), lengths.max - fixed));
    else
        append_counter(source, lengths.max - fixed);
    appendStringInfoString(source, suffix);
    return lappend(sources, source->data);
}

static List *add_coded(List *sources, Lengths lengths, const char *alphabet)
{
    StringInfo source = makeStringInfo();
    append_choices(source, alphabet, CLAMP(CODE_LENGTH, lengths.min, lengths.max));
    return lappend(sources, source->data);
}

static List *add_from_checks(List *sources, SchemaBuilder *builder, int column, Lengths lengths)
{
    ListCell *position, *cell;
    foreach(position, builder->columns[column].own_checks) {
        foreach(cell, regexes_in(builder_check(builder, lfirst_int(position))->tree)) {
            char *source = template_from_regex(lfirst(cell), lengths.min, lengths.max);
            sources = source ? lappend(sources, source) : sources;
        }
    }
    return sources;
}

/* Checks such as starts_with(code, 'AB') or code > 'm' are met by texts around their constants. */
static List *add_from_constants(List *sources, SchemaBuilder *builder, int column, Lengths lengths)
{
    ListCell *position, *cell;
    foreach(position, builder->columns[column].own_checks) {
        foreach(cell, constants_in(builder_check(builder, lfirst_int(position))->tree)) {
            if (!is_literal(lfirst(cell)))
                continue;
            sources = add_readable(sources, lengths, lfirst(cell), "");
            sources = add_readable(sources, lengths, "", lfirst(cell));
            sources = lappend(sources, lfirst(cell));
        }
    }
    return sources;
}

static List *text_templates(SchemaBuilder *builder, int column)
{
    const char *name = builder->schema->columns[column].name;
    Lengths lengths = allowed_lengths(builder, column);
    char *lower = asc_tolower(name, strlen(name));
    List *sources = templates_for_name(name, lengths.max);

    sources = add_readable(sources, lengths, psprintf("%s_", lower), "");
    sources = add_readable(sources, lengths, psprintf("%s_", asc_toupper(name, strlen(name))), "");
    sources = add_readable(sources, lengths, "x", "");
    sources = add_readable(sources, lengths, "user", "@example.com");
    sources = add_readable(sources, lengths, "https://example.com/", "");
    sources = add_from_checks(sources, builder, column, lengths);
    static const char *const ALPHABETS[] = {DIGITS LOWER, DIGITS UPPER, LOWER, UPPER, DIGITS};
    for (int i = 0; i < COUNT_OF(ALPHABETS); i++)
        sources = add_coded(sources, lengths, ALPHABETS[i]);
    /* An index on part of the text needs all that differs to lie in that part. */
    for (int length = CODE_LENGTH - 1; builder->columns[column].must_differ && length > 0; length--)
        sources = add_coded(sources, (Lengths){1, Min(length, lengths.max)}, DIGITS LOWER);
    sources = list_concat(sources, list_make4(UUID, UUID_V7, JSON_OBJECT, JSON_ARRAY));
    return add_from_constants(sources, builder, column, lengths);
}

static char *null_fields(Oid composite)
{
    TupleDesc fields = lookup_rowtype_tupdesc_copy(composite, -1);
    StringInfo source = makeStringInfo();
    for (int i = 0; i < fields->natts; i++)
        if (!TupleDescAttr(fields, i)->attisdropped)
            appendStringInfoChar(source, source->len ? ',' : '(');
    appendStringInfoString(source, source->len ? ")" : "()");
    return source->data;
}

/* For checks that demand keys of a JSON object. */
static char *object_with_keys(SchemaBuilder *builder, int column)
{
    StringInfo source = makeStringInfo();
    appendStringInfoString(source, "{\"placeholder\": " N);
    ListCell *position, *key;
    foreach(position, builder->columns[column].own_checks) {
        foreach(key, constants_in(builder_check(builder, lfirst_int(position))->tree)) {
            appendStringInfoString(source, ", ");
            escape_json(source, lfirst(key));
            appendStringInfoString(source, ": 1");
        }
    }
    appendStringInfoChar(source, '}');
    return source->data;
}

static List *typed_templates(SchemaBuilder *builder, int column)
{
    const ColumnType *type = &builder->row->types[column];
    int limit = type_max_length(type);
    List *sources = NIL;
    /* The checks of the domains inside it cannot judge a made-up value. */
    if (!input_is_allowed(type->base))
        return type_is_array(type->base) ? list_make1("{}") : NIL;
    if (limit > 0 || type->base == VARBITOID) {
        StringInfo source = makeStringInfo();
        append_choices(source, type->base == CHAROID ? DIGITS LOWER : "01", limit ? limit : 32);
        return list_make1(source->data);
    }
    for (int i = 0; i < COUNT_OF(TYPED_TEMPLATES); i++)
        sources = lappend(sources, (char *)TYPED_TEMPLATES[i]);
    if (type->base == INETOID || type->base == CIDROID)
        sources = lappend(sources, "10.1" DIGIT DIGIT ".1" DIGIT DIGIT ".1" DIGIT DIGIT);
    if (type->base == JSONOID || type->base == JSONBOID)
        sources = lappend(sources, object_with_keys(builder, column));
    if (type_is_rowtype(type->base))
        sources = lappend(sources, null_fields(type->base));
    return add_from_constants(sources, builder, column, (Lengths){1, LONGEST_PLACEHOLDER});
}

static bool try_fresh_value(const FreshValues *fresh, uint64 ordinal, Datum *value)
{
    if (fresh->column->placeholder)
        return try_parse_value(fresh->type, template_fill(&fresh->template, ordinal), value);
    *value = fresh_value(fresh, ordinal);
    return true;
}

/* The first ordinals, the last, and those at which a template's fields roll over. */
static int list_probes(const FreshValues *fresh, uint64 *ordinals)
{
    static const int BASES[] = {10, 26, 36};
    int count = 0;
    for (; count < CONSECUTIVE_PROBES && (uint64)count < fresh->capacity; count++)
        ordinals[count] = count;
    if (!fresh->column->placeholder || fresh->capacity <= CONSECUTIVE_PROBES)
        return count;
    ordinals[count++] = fresh->capacity - 1;
    for (int i = 0; i < COUNT_OF(BASES); i++)
        for (uint64 power = BASES[i] * BASES[i]; power < fresh->capacity - 1;
             power = multiply_capacities(power, BASES[i]))
            ordinals[count++] = power;
    return count;
}

/* By their bytes, which is as much as every type allows. */
static bool all_differ(const Datum *values, const bool *nulls, int count, Oid type)
{
    int16 length;
    bool by_value;
    get_typlenbyval(type, &length, &by_value);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            if (!nulls[i] && !nulls[j] && datum_image_eq(values[i], values[j], by_value, length))
                return false;
    return true;
}

static bool results_differ(SchemaBuilder *builder, int column, const Datum *values, int count)
{
    Datum results[MAX_PROBES];
    bool nulls[MAX_PROBES] = {0};
    ListCell *cell;
    foreach(cell, builder->columns[column].must_differ) {
        const Expression *expression = lfirst(cell);
        for (int i = 0; i < count; i++) {
            builder->row->values[column] = values[i];
            builder->row->nulls[column] = false;
            if (!evaluate(builder->row, expression, &results[i], &nulls[i]))
                return false;
        }
        if (!all_differ(results, nulls, count, exprType(expression->tree)))
            return false;
    }
    return true;
}

bool fresh_values_fit(SchemaBuilder *builder, int column, bool must_be_unique)
{
    FreshValues fresh =
        fresh_values(&builder->schema->columns[column], &builder->row->types[column]);
    static const bool NO_NULLS[MAX_PROBES];
    uint64 ordinals[MAX_PROBES];
    Datum values[MAX_PROBES];
    int count = list_probes(&fresh, ordinals);
    for (int probe = 0; probe < count; probe++)
        if (!try_fresh_value(&fresh, ordinals[probe], &values[probe]) ||
            (fresh.column->placeholder && !passes_own_checks(builder, column, values[probe])))
            return false;
    return !must_be_unique || (all_differ(values, NO_NULLS, count, fresh.type->base) &&
                               results_differ(builder, column, values, count));
}

static int count_passes(SchemaBuilder *builder, int column, const char *source)
{
    Template template = template_open(source);
    int passes = 0;
    for (uint64 ordinal = 0; ordinal < Min(template.capacity, PARTIAL_PROBES); ordinal++) {
        Datum value;
        if (!try_parse_value(&builder->row->types[column], template_fill(&template, ordinal),
                             &value))
            return 0;
        passes += passes_own_checks(builder, column, value);
    }
    return passes;
}

/* One that fits only for some numbers, as under a check digit, is still of use. */
static char *partly_fitting(SchemaBuilder *builder, int column, List *sources)
{
    char *best = NULL;
    int most_passes = 1;
    ListCell *cell;
    foreach(cell, sources) {
        int passes = count_passes(builder, column, lfirst(cell));
        if (passes > most_passes) {
            best = lfirst(cell);
            most_passes = passes;
        }
    }
    return best;
}

void choose_placeholder(SchemaBuilder *builder, int index, bool must_be_unique)
{
    Column *column = &builder->schema->columns[index];
    const ColumnType *type = &builder->row->types[index];
    if (is_number(&type->number) || column->bounds.exhaustive)
        return;
    bool is_text = TypeCategory(type->base) == TYPCATEGORY_STRING && type->base != CHAROID;
    List *sources = is_text ? text_templates(builder, index) : typed_templates(builder, index);

    char *best = NULL;
    uint64 best_capacity = 0;
    ListCell *cell;
    foreach(cell, sources) {
        check_cancel();
        column->placeholder = lfirst(cell);
        uint64 capacity = template_open(column->placeholder).capacity;
        if (capacity > best_capacity && fresh_values_fit(builder, index, must_be_unique)) {
            best = column->placeholder;
            best_capacity = capacity;
        }
        if (best_capacity >= (must_be_unique ? LARGE_CAPACITY : 2))
            break;
    }
    bool may_do_better =
        best_capacity < (must_be_unique ? 2 : 1) && is_text && !builder->columns[index].must_differ;
    char *partial = may_do_better ? partly_fitting(builder, index, sources) : NULL;
    column->placeholder = partial ? partial : best;
    foreach(cell, builder->columns[index].own_checks)
        builder->schema->checks[lfirst_int(cell)].in_bounds = best && !partial;
}
