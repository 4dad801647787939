#include "options/json.h"

#include <cjson/cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/common.h"
#include "base/suggest.h"

#define NUMBER_CHARACTERS "0123456789+-.eE"

static size_t string_length(const char *quote)
{
    size_t length = 1;
    while (quote[length] && quote[length] != '"')
        length += quote[length] == '\\' && quote[length + 1] ? 2 : 1;
    return length + (quote[length] == '"');
}

/* cJSON rounds numbers to doubles and rejects long ones, so it is given their offsets instead. */
static char *replace_numbers_by_offsets(const char *source)
{
    Writer writer = {0};
    for (const char *next = source; *next;) {
        if (strchr("-0123456789", *next)) {
            char offset[16];
            write_bytes(&writer, offset, sprintf(offset, "%d ", (int)(next - source)));
            next += strspn(next, NUMBER_CHARACTERS);
        } else {
            size_t length = *next == '"' ? string_length(next) : strcspn(next, "\"-0123456789");
            write_bytes(&writer, next, length);
            next += length;
        }
    }
    write_bytes(&writer, "", 1);
    return (char *)writer.bytes;
}

static char *number_at(const char *start)
{
    size_t length = strspn(start, NUMBER_CHARACTERS);
    return memcpy(allocate(length + 1, 1), start, length);
}

static Json copy_value(const cJSON *value, const char *source)
{
    Json json = {.key = value->string ? duplicate_text(value->string) : NULL};
    if (cJSON_IsBool(value)) {
        json.kind = JSON_BOOLEAN;
        json.text = cJSON_IsTrue(value) ? "true" : "false";
    } else if (cJSON_IsNumber(value)) {
        json.kind = JSON_NUMBER;
        json.text = number_at(source + value->valueint);
    } else if (cJSON_IsString(value)) {
        json.kind = JSON_STRING;
        json.text = duplicate_text(value->valuestring);
    } else if (!cJSON_IsNull(value)) {
        json.kind = cJSON_IsArray(value) ? JSON_ARRAY : JSON_OBJECT;
        json.children = ALLOCATE(Json, cJSON_GetArraySize(value));
        for (const cJSON *child = value->child; child; child = child->next)
            json.children[json.child_count++] = copy_value(child, source);
    }
    return json;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(((const Json *)left)->key, ((const Json *)right)->key);
}

static bool is_number(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return *end == 0;
}

/* Also sorts members by key, so that their order never matters. */
static void validate(Json *json)
{
    if (json->kind == JSON_NUMBER && !is_number(json->text))
        fail(FAULT_INVALID_ARGUMENT, NULL, "options are not valid JSON");
    if (json->kind == JSON_OBJECT)
        qsort(json->children, json->child_count, sizeof(Json), compare_keys);
    for (int index = 0; index < json->child_count; index++) {
        Json *child = &json->children[index];
        if (json->kind == JSON_OBJECT && index > 0 && compare_keys(child - 1, child) == 0)
            fail(FAULT_INVALID_ARGUMENT, "Keep one of them.", "option \"%s\" is given twice",
                 child->key);
        validate(child);
    }
}

Json parse_json(const char *source)
{
    if (strnlen(source, MAX_JSON_BYTES + 1) > MAX_JSON_BYTES)
        fail(FAULT_LIMIT_EXCEEDED, "Shorten the lists of categories, or use \"public\".",
             "options are longer than %d bytes", MAX_JSON_BYTES);
    cJSON *document = cJSON_ParseWithOpts(replace_numbers_by_offsets(source), NULL, true);
    if (!document)
        fail(FAULT_INVALID_ARGUMENT, NULL, "options are not valid JSON, or nest too deeply");
    /* cJSON's memory is not the host's, so it must go before anything is refused. */
    Json json = copy_value(document, source);
    cJSON_Delete(document);
    validate(&json);
    return json;
}

void require_option(bool condition, const Json *option, const char *expectation)
{
    if (!condition)
        fail(FAULT_INVALID_ARGUMENT, "Correct the option, or leave it out to get the default.",
             "option \"%s\" must be %s", option->key, expectation);
}

static const char *list_keys(const char *const *keys, int key_count)
{
    Writer writer = {0};
    for (int index = 0; index < key_count; index++) {
        const char *before = index ? ", " : "The options here are ";
        write_bytes(&writer, before, strlen(before));
        write_bytes(&writer, keys[index], strlen(keys[index]));
    }
    write_bytes(&writer, ".", sizeof ".");
    return (char *)writer.bytes;
}

int option_index(const Json *option, const char *const *keys, int key_count)
{
    for (int index = 0; index < key_count; index++)
        if (strcmp(option->key, keys[index]) == 0)
            return index;
    const char *hint = suggest_name(option->key, keys, key_count);
    fail(FAULT_INVALID_ARGUMENT, hint ? hint : list_keys(keys, key_count), "unknown option \"%s\"",
         option->key);
}

bool option_flag(const Json *option)
{
    require_option(option->kind == JSON_BOOLEAN, option, "true or false");
    return strcmp(option->text, "true") == 0;
}

char *option_text(const Json *option)
{
    require_option(option->kind == JSON_STRING && *option->text, option, "a non-empty string");
    return option->text;
}

static double bounded_number(const Json *option, double low, double high, bool whole)
{
    char expectation[96];
    snprintf(expectation, sizeof expectation, "a %snumber from %.10g to %.10g",
             whole ? "whole " : "", low, high);
    double number = option->kind == JSON_NUMBER ? strtod(option->text, NULL) : NAN;
    require_option(number >= low && number <= high && (!whole || number == floor(number)), option,
                   expectation);
    return number;
}

double option_number(const Json *option, double low, double high)
{
    return bounded_number(option, low, high, false);
}

int option_integer(const Json *option, int low, int high)
{
    return (int)bounded_number(option, low, high, true);
}
