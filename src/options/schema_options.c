#include "options/schema_options.h"

#include "base/common.h"
#include "options/json.h"

/* One name stands for a list of it. */
static TextList read_names(const Json *option)
{
    if (option->kind == JSON_STRING)
        return (TextList){duplicate(&option->text, 1, sizeof(char *)), 1};
    require_option(option->kind == JSON_ARRAY, option, "a list of names");
    TextList names = {ALLOCATE(char *, option->child_count), option->child_count};
    for (int i = 0; i < names.count; i++) {
        require_option(option->children[i].kind == JSON_STRING, option, "a list of names");
        names.items[i] = option->children[i].text;
    }
    return names;
}

static StatedKey read_stated_key(const Json *list, const Json *object)
{
    static const char *const KEYS[] = {"columns", "references", "referenced_columns"};
    const char *expectation = "a list of objects with \"columns\" and \"references\"";
    require_option(object->kind == JSON_OBJECT, list, expectation);
    StatedKey key = {0};
    for (const Json *member = object->children; member < object->children + object->child_count;
         member++) {
        int index = option_index(member, KEYS, COUNT_OF(KEYS));
        if (index == 1)
            key.parent = option_text(member);
        else
            *(index == 0 ? &key.columns : &key.parent_columns) = read_names(member);
    }
    require_option(key.columns.count > 0 && key.parent, list, expectation);
    return key;
}

static TableOptions read_table(const Json *object)
{
    require_option(object->kind == JSON_OBJECT, object, "an object with the table's options");
    TableOptions table = {object->key};
    Json rest = {JSON_OBJECT, .children = ALLOCATE(Json, object->child_count)};
    for (const Json *member = object->children; member < object->children + object->child_count;
         member++) {
        if (strcmp(member->key, "owner") == 0) {
            table.owner = option_text(member);
        } else if (strcmp(member->key, "foreign_keys") == 0) {
            require_option(member->kind == JSON_ARRAY, member, "a list");
            table.foreign_keys = ALLOCATE(StatedKey, member->child_count);
            for (int i = 0; i < member->child_count; i++)
                table.foreign_keys[table.foreign_key_count++] =
                    read_stated_key(member, &member->children[i]);
        } else {
            rest.children[rest.child_count++] = *member;
        }
    }
    table.options = read_options(&rest);
    if (table.options->unit)
        fail(FAULT_INVALID_ARGUMENT, "State the key that leads to the person in \"foreign_keys\".",
             "table \"%s\" cannot have a \"unit\" of its own", table.name);
    if (table.options->prior.name || table.options->prior.is_forbidden)
        fail(FAULT_INVALID_ARGUMENT, "Give \"prior\" beside \"unit\", for the whole schema.",
             "table \"%s\" cannot have a \"prior\" of its own", table.name);
    return table;
}

SchemaOptions *parse_schema_options(const char *json)
{
    enum {
        UNIT,
        PUBLIC,
        SKIP,
        TABLES,
        PRIOR,
        REPLACE
    };
    static const char *const KEYS[] = {"unit", "public", "skip", "tables", "prior", "replace"};
    Json object = parse_json(json);
    if (object.kind != JSON_OBJECT)
        fail(FAULT_INVALID_ARGUMENT, "Write them as in '{\"unit\": \"customers\"}'.",
             "options must be a JSON object");
    SchemaOptions *options = ALLOCATE(SchemaOptions, 1);
    for (const Json *option = object.children; option < object.children + object.child_count;
         option++) {
        switch (option_index(option, KEYS, COUNT_OF(KEYS))) {
        case UNIT:
            options->unit = option->kind == JSON_NULL ? NULL : option_text(option);
            break;
        case PUBLIC:
            options->public_tables = read_names(option);
            break;
        case SKIP:
            options->skipped_tables = read_names(option);
            break;
        case TABLES:
            require_option(option->kind == JSON_OBJECT, option, "an object with a key per table");
            options->tables = ALLOCATE(TableOptions, option->child_count);
            for (int i = 0; i < option->child_count; i++)
                options->tables[options->table_count++] = read_table(&option->children[i]);
            break;
        case PRIOR:
            options->prior = read_prior_option(option);
            break;
        default:
            options->replace = option_flag(option);
        }
    }
    return options;
}
