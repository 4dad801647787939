#include "options/options.h"

#include <stdio.h>

#include "base/common.h"
#include "options/json.h"
#include "options/members.h"

#define MAX_COLUMNS 1600 /* PostgreSQL's own limit */
#define MAX_CATEGORIES 100000
#define MAX_CONSTRAINTS 1000
#define MAX_LAYER_WIDTH 1024
#define DEFAULT_ROWS_PER_UNIT 5

/* `items` says what belongs in the list. */
static void require_list(const Json *option, int least, int most, const char *items)
{
    char expectation[128];
    snprintf(expectation, sizeof expectation, "a list of %d to %d %s", least, most, items);
    require_option(option->kind == JSON_ARRAY && option->child_count >= least &&
                       option->child_count <= most,
                   option, expectation);
}

/* An element of a list, under the list's key for the sake of messages. */
static Json element(const Json *list, int index)
{
    Json item = list->children[index];
    item.key = list->key;
    return item;
}

static TextList read_texts(const Json *option, int least, int most, const char *items)
{
    require_list(option, least, most, items);
    TextList list = {ALLOCATE(char *, option->child_count), option->child_count};
    for (int index = 0; index < list.count; index++) {
        require_option(option->children[index].kind == JSON_STRING, option, "made of strings");
        list.items[index] = option->children[index].text;
    }
    return list;
}

static void read_categories(const Json *option, ColumnOptions *column)
{
    if (option->kind == JSON_STRING && strcmp(option->text, "public") == 0) {
        column->public_categories = true;
        return;
    }
    require_list(option, 1, MAX_CATEGORIES, "values, or \"public\"");
    TextList list = {ALLOCATE(char *, option->child_count)};
    for (int index = 0; index < option->child_count; index++) {
        const Json *value = &option->children[index];
        /* Whether a column can be NULL comes from the schema. */
        if (value->kind == JSON_NULL)
            continue;
        require_option(value->text, option, "made of strings, numbers or booleans");
        list.items[list.count++] = value->text;
    }
    require_option(list.count > 0, option, "a list with a value other than null");
    column->has_categories = true;
    column->categories = list;
}

static char *read_bound(const Json *option)
{
    require_option(option->kind == JSON_NUMBER || option->kind == JSON_STRING, option,
                   "a number or a string");
    return option->text;
}

typedef enum ColumnKey {
    MIN,
    MAX,
    CATEGORIES,
    SKIP,
    PARENT,
    FORMAT,
    KEYS,
    ELEMENTS,
    UNIQUE,
    TIME_ZONE,
    FIRST_FINDING,
} ColumnKey;

static const char *const COLUMN_KEYS[] = {
    "min",    "max",       "categories",          "skip", "parent", "format", "keys", "elements",
    "unique", "time_zone", FINDINGS(FINDING_NAME)};

static void read_contents(const Json *option, ColumnKey key, ContentOptions *contents)
{
    if (option->kind == JSON_BOOLEAN && !option_flag(option)) {
        *(key == FORMAT   ? &contents->forbids_format
          : key == UNIQUE ? &contents->forbids_key
                          : &contents->forbids_members) = true;
        return;
    }
    require_option(!contents->is_stated, option,
                   "the only one of \"format\", \"keys\", \"elements\" and \"unique\" that is set");
    contents->is_stated = true;
    contents->is_set = key == ELEMENTS;
    if (key == FORMAT)
        contents->format = option_text(option);
    else if (key == UNIQUE)
        contents->is_key = option_flag(option);
    else
        contents->members = key == KEYS ? read_keys(option) : read_elements(option);
}

/* false forbids it. true states one that is about no other column, and their names any other. */
static Directive read_directive(const Json *option, Finding finding)
{
    int most = MOST_NAMED_COLUMNS[finding];
    if (most == 0)
        return (Directive){!option_flag(option), option_flag(option)};
    if (option->kind == JSON_BOOLEAN && !option_flag(option))
        return (Directive){.is_forbidden = true};
    TextList names = option->kind == JSON_STRING
                         ? (TextList){duplicate(&option->text, 1, sizeof(char *)), 1}
                         : read_texts(option, 1, most, "columns, or one column, or false");
    for (int i = 0; i < names.count; i++)
        for (int j = 0; j < i; j++)
            require_option(strcmp(names.items[i], names.items[j]) != 0, option,
                           "a list of different columns");
    return (Directive){false, true, names.items, names.count};
}

static ColumnOptions read_column(const Json *object)
{
    require_option(object->kind == JSON_OBJECT, object, "an object such as {\"skip\": true}");
    ColumnOptions column = {.name = object->key};
    for (int index = 0; index < object->child_count; index++) {
        Json option = object->children[index];
        ColumnKey key = option_index(&option, COLUMN_KEYS, COUNT_OF(COLUMN_KEYS));
        /* Messages must say which column is meant. */
        option.key = allocate(strlen(column.name) + strlen(COLUMN_KEYS[key]) + sizeof ".", 1);
        sprintf(option.key, "%s.%s", column.name, COLUMN_KEYS[key]);
        if (key == MIN)
            column.min = read_bound(&option);
        else if (key == MAX)
            column.max = read_bound(&option);
        else if (key == CATEGORIES)
            read_categories(&option, &column);
        else if (key == SKIP)
            column.skip = option_flag(&option);
        else if (key == PARENT)
            column.parent = option_text(&option);
        else if (key == TIME_ZONE)
            column.time_zone = option_text(&option);
        else if (key >= FIRST_FINDING)
            column.directives[key - FIRST_FINDING] = read_directive(&option, key - FIRST_FINDING);
        else
            read_contents(&option, key, &column.contents);
    }
    return column;
}

static void read_columns(const Json *option, Options *options)
{
    require_option(option->kind == JSON_OBJECT && option->child_count <= MAX_COLUMNS, option,
                   "an object whose keys are the source's columns");
    options->columns = ALLOCATE(ColumnOptions, option->child_count);
    options->column_count = option->child_count;
    for (int index = 0; index < option->child_count; index++)
        options->columns[index] = read_column(&option->children[index]);
}

static void read_one_hot(const Json *option, Options *options)
{
    require_list(option, 0, MAX_COLUMNS / 2, "lists of columns");
    options->one_hot = ALLOCATE(TextList, option->child_count);
    options->one_hot_count = option->child_count;
    for (int index = 0; index < option->child_count; index++) {
        Json group = element(option, index);
        require_option(group.kind == JSON_ARRAY, option,
                       "a list of lists, such as [[\"single\", \"married\"]]");
        options->one_hot[index] = read_texts(&group, 2, MAX_COLUMNS, "columns in each group");
    }
}

static LayerWidths read_layers(const Json *option)
{
    require_list(option, 1, MAX_LAYERS, "layer widths");
    LayerWidths layers = {option->child_count};
    for (int index = 0; index < layers.count; index++) {
        Json width = element(option, index);
        layers.widths[index] = option_integer(&width, 1, MAX_LAYER_WIDTH);
    }
    return layers;
}

PriorOption read_prior_option(const Json *option)
{
    if (option->kind == JSON_BOOLEAN && !option_flag(option))
        return (PriorOption){.is_forbidden = true};
    bool is_public = option->kind == JSON_OBJECT && option->child_count == 1 &&
                     strcmp(option->children->key, "public") == 0;
    const Json *name = is_public ? option->children : option;
    require_option(name->kind == JSON_STRING, option,
                   "the name of a model, or {\"public\": \"name\"}, or false");
    return (PriorOption){name->text, is_public};
}

typedef enum OptionKey {
    COLUMNS,
    CONSTRAINTS,
    ONE_HOT,
    TARGET,
    UNIT,
    MAX_ROWS_PER_UNIT,
    EXPECTED_ROWS,
    REPLACE,
    PRIOR,
    DISCOVER,
    EPOCHS,
    BATCH_SIZE,
    LATENT_POINTS,
    GENERATOR_LAYERS,
    CRITIC_LAYERS,
    DOMAIN_SHARE,
    CRITIC_SHARE,
    LAMBDA,
} OptionKey;

static const char *const OPTION_KEYS[] = {
    [COLUMNS] = "columns",
    [CONSTRAINTS] = "constraints",
    [ONE_HOT] = "one_hot",
    [TARGET] = "target",
    [UNIT] = "unit",
    [MAX_ROWS_PER_UNIT] = "max_rows_per_unit",
    [EXPECTED_ROWS] = "expected_rows",
    [REPLACE] = "replace",
    [PRIOR] = "prior",
    [DISCOVER] = "discover",
    [EPOCHS] = "epochs",
    [BATCH_SIZE] = "batch_size",
    [LATENT_POINTS] = "latent_points",
    [GENERATOR_LAYERS] = "generator_layers",
    [CRITIC_LAYERS] = "critic_layers",
    [DOMAIN_SHARE] = "domain_share",
    [CRITIC_SHARE] = "critic_share",
    [LAMBDA] = "lambda",
};

static void read_option(const Json *option, Options *options)
{
    Settings *settings = &options->settings;
    switch ((OptionKey)option_index(option, OPTION_KEYS, COUNT_OF(OPTION_KEYS))) {
    case COLUMNS:
        read_columns(option, options);
        break;
    case CONSTRAINTS:
        options->constraints = read_texts(option, 0, MAX_CONSTRAINTS, "SQL conditions");
        break;
    case ONE_HOT:
        read_one_hot(option, options);
        break;
    case TARGET:
        options->target = option_text(option);
        break;
    case UNIT:
        options->unit = option->kind == JSON_NULL ? NULL : option_text(option);
        options->unit_is_stated = true;
        break;
    case MAX_ROWS_PER_UNIT:
        options->max_rows_per_unit = option_integer(option, 1, 10000);
        options->caps_rows = true;
        break;
    case EXPECTED_ROWS:
        options->expected_rows = option_number(option, 1, 1e15);
        break;
    case DISCOVER:
        options->forbids_discovery = !option_flag(option);
        break;
    case REPLACE:
        options->replace = option_flag(option);
        break;
    case PRIOR:
        options->prior = read_prior_option(option);
        break;
    case EPOCHS:
        settings->epochs = option_integer(option, 1, 10000);
        break;
    case BATCH_SIZE:
        settings->batch_size = option_integer(option, 1, 65536);
        break;
    case LATENT_POINTS:
        settings->latent_points = option_integer(option, 16, 8192);
        break;
    case GENERATOR_LAYERS:
        settings->generator_layers = read_layers(option);
        break;
    case CRITIC_LAYERS:
        settings->critic_layers = read_layers(option);
        break;
    case DOMAIN_SHARE:
        settings->domain_share = option_number(option, 0.01, 0.95);
        break;
    case CRITIC_SHARE:
        settings->has_critic_share = true;
        settings->critic_share = option_number(option, 0, 0.95);
        break;
    case LAMBDA:
        settings->has_lambda = true;
        settings->lambda = option_number(option, 0, 1000);
        break;
    }
}

Options *read_options(const Json *object)
{
    Options *options = ALLOCATE(Options, 1);
    for (int index = 0; index < object->child_count; index++)
        read_option(&object->children[index], options);

    if (options->max_rows_per_unit && !options->unit)
        fail(FAULT_INVALID_ARGUMENT, "Set \"unit\" to the column that identifies a person.",
             "option \"max_rows_per_unit\" needs option \"unit\"");
    if (!options->max_rows_per_unit)
        options->max_rows_per_unit = options->unit ? DEFAULT_ROWS_PER_UNIT : 1;
    return options;
}

Options *parse_options(const char *json)
{
    Json object = parse_json(json);
    if (object.kind != JSON_OBJECT)
        fail(FAULT_INVALID_ARGUMENT, "Write them as in '{\"target\": \"churned\"}'.",
             "options must be a JSON object");
    return read_options(&object);
}

const ColumnOptions *column_options(const Options *options, const char *name)
{
    static const ColumnOptions NO_OPTIONS = {0};
    for (int i = 0; i < options->column_count; i++)
        if (strcmp(options->columns[i].name, name) == 0)
            return &options->columns[i];
    return &NO_OPTIONS;
}
