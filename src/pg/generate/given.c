#include "pg/generate/given.h"

#include "miscadmin.h"
#include "utils/numeric.h"

#include "model/member.h"

#define GIVEN_HINT                                                                                 \
    "Write it as {\"region\": [\"north\", \"east\"], \"age\": {\"min\": 30}, \"left_on\": null}."

static SpanEnd read_end(const Filter *filter, const JsonbValue *json)
{
    ColumnType *type = filter->column->type;
    NumberFormat format = type->number;
    if (!json || json->type == jbvNull)
        return (SpanEnd){0};
    if (json->type == jbvBinary)
        refuse_filter(filter, "is nested too deeply", GIVEN_HINT);
    /* A fraction is a fair limit for a whole number. */
    if (json->type == jbvNumeric && is_number(&format) && !format.step_microseconds) {
        format.type = NUMERICOID;
        return (SpanEnd){true, number_from_datum(&format, NumericGetDatum(json->val.numeric)),
                         .text = numeric_normalize(json->val.numeric)};
    }
    const char *text = json->type == jbvBool ? (json->val.boolean ? "true" : "false")
                       : json->type == jbvNumeric
                           ? numeric_normalize(json->val.numeric)
                           : pnstrdup(json->val.string.val, json->val.string.len);
    Datum value = parse_user_value(type, text, -1);
    return (SpanEnd){true, is_number(&format) ? number_from_datum(&format, value) : 0, value, text};
}

static Span read_range(const Filter *filter, JsonbContainer *object)
{
    JsonbValue *min = getKeyJsonValueFromContainer(object, "min", 3, NULL);
    JsonbValue *max = getKeyJsonValueFromContainer(object, "max", 3, NULL);
    if (JsonContainerSize(object) != (uint32)(min != NULL) + (max != NULL))
        refuse_filter(filter, "has a key other than \"min\" and \"max\"", GIVEN_HINT);
    return (Span){read_end(filter, min), read_end(filter, max)};
}

static void read_choice(Filter *filter, const JsonbValue *json)
{
    if (json->type == jbvNull) {
        filter->allows_null = true;
        return;
    }
    Span span = {.is_point =
                     json->type != jbvBinary || !JsonContainerIsObject(json->val.binary.data)};
    if (span.is_point)
        span.low = span.high = read_end(filter, json);
    else
        span = read_range(filter, json->val.binary.data);
    if (!span.low.is_set && !span.high.is_set)
        filter->allows_any_value = true;
    else if (!(span.is_point ? filter->equality : filter->ordering))
        refuse_filter(filter, "needs a comparison that its type lacks", GIVEN_HINT);
    else
        filter->spans[filter->span_count++] = span;
}

static Filter *read_filter(ColumnDecoder *column, const JsonbValue *json)
{
    bool is_list = json->type == jbvBinary && JsonContainerIsArray(json->val.binary.data);
    int count = is_list ? (int)JsonContainerSize(json->val.binary.data) : 1;
    Filter *filter = new_filter(column, count);
    for (int i = 0; i < count; i++)
        read_choice(filter,
                    is_list ? getIthJsonbValueFromContainer(json->val.binary.data, i) : json);
    sort_points(filter);
    return filter;
}

static void apply_condition(Rules *rules, ColumnDecoder *column, const JsonbValue *json)
{
    const Filter *filter = read_filter(column, json);
    column->is_given = true;
    if (rules->decoder->model->links || !apply_filter(filter))
        add_rule(rules,
                 (Rule){RULE_FILTER, column->column->name, .column = column, .filter = filter});
}

static bool has_keys(const JsonbValue *json)
{
    return json->type == jbvBinary && JsonContainerIsObject(json->val.binary.data) &&
           JsonContainerSize(json->val.binary.data) > 0;
}

/* Conditions on the members of a document or a set, nested as the document is. */
static void apply_to_parts(Rules *rules, ColumnDecoder *column, const char *prefix,
                           JsonbContainer *object)
{
    check_stack_depth();
    column->is_given = true;
    JsonbIterator *iterator = JsonbIteratorInit(object);
    JsonbValue key, value;
    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        JsonbIteratorNext(&iterator, &value, true);
        const char *name = pnstrdup(key.val.string.val, key.val.string.len);
        ColumnDecoder *part = column->transform->find_part(column, psprintf("%s%s", prefix, name));
        if (part)
            apply_condition(rules, part, &value);
        else if (has_keys(&value))
            apply_to_parts(rules, column, psprintf("%s%s" PATH_SEPARATOR, prefix, name),
                           value.val.binary.data);
        else
            refuse_filter(new_filter(column, 0),
                          psprintf("names \"%s\", which is not learnt", name),
                          "dpsynth.columns lists the keys and elements that are.");
    }
}

void apply_given(Rules *rules, Jsonb *given)
{
    if (!JB_ROOT_IS_OBJECT(given))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"given\" must be a JSON object"), errhint(GIVEN_HINT));
    JsonbIterator *iterator = JsonbIteratorInit(&given->root);
    JsonbValue key, value;
    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        JsonbIteratorNext(&iterator, &value, true);
        int column = find_column(&rules->decoder->model->schema,
                                 pnstrdup(key.val.string.val, key.val.string.len));
        ColumnDecoder *decoder = &rules->decoder->columns[column];
        if (decoder->transform->find_part && has_keys(&value))
            apply_to_parts(rules, decoder, "", value.val.binary.data);
        else
            apply_condition(rules, decoder, &value);
    }
}
