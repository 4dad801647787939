#include "model/links.h"

#include <math.h>

#include "base/common.h"

bool columns_include(const int *columns, int count, int column)
{
    for (int i = 0; i < count; i++)
        if (columns[i] == column)
            return true;
    return false;
}

const CrossRule *rule_of_column(const Links *links, int column)
{
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        if (rule->column == column)
            return rule;
    return NULL;
}

bool key_covers_link(const LinkedKey *key, const Link *link)
{
    for (int field = 0; field < link->width; field++)
        if (!columns_include(key->columns, key->width, link->columns[field]))
            return false;
    return true;
}

bool field_is_fixed(const Links *links, const Link *link, int field)
{
    for (const Link *earlier = links->links; earlier < link; earlier++)
        if (columns_include(earlier->columns, earlier->width, link->columns[field]))
            return true;
    return link->columns[field] == links->timeline.column || (link->learnt_fields >> field & 1);
}

/* Has a writer or a reader, so that one walk over the fields serves both. */
typedef struct Codec {
    Writer *writer;
    Reader *reader;
} Codec;

/* At least NONE, and below `limit`. */
static int code_index(Codec codec, int index, int limit)
{
    if (codec.writer) {
        write_unsigned(codec.writer, index + 1, 4);
        return index;
    }
    uint64_t stored = read_unsigned(codec.reader, 4);
    require_intact(stored <= (uint64_t)limit, "an index is out of range");
    return (int)stored - 1;
}

static int code_choice(Codec codec, int choice, int count)
{
    if (codec.writer)
        write_unsigned(codec.writer, choice, 1);
    else
        choice = (int)read_unsigned(codec.reader, 1);
    require_intact(choice < count, "a kind or flag is unknown");
    return choice;
}

static int code_count(Codec codec, int count, int limit)
{
    if (codec.writer)
        write_unsigned(codec.writer, count, 4);
    return codec.writer ? count : read_count(codec.reader, limit);
}

static double code_number(Codec codec, double number)
{
    if (codec.writer)
        write_double(codec.writer, number);
    else
        number = read_double(codec.reader);
    require_intact(fabs(number) <= MAX_SCALAR, "a number is out of range");
    return number;
}

static float code_weight(Codec codec, float weight)
{
    if (codec.writer)
        write_float(codec.writer, weight);
    else
        weight = read_float(codec.reader);
    require_intact(isfinite(weight) && weight >= 0, "a weight is out of range");
    return weight;
}

static char *code_text(Codec codec, char *text)
{
    if (codec.writer)
        write_text(codec.writer, text);
    return codec.writer ? text : read_optional_text(codec.reader);
}

static void *code_array(Codec codec, void *items, size_t count, size_t size)
{
    return codec.writer ? items : allocate(count, size);
}

static int *code_columns(Codec codec, int *columns, int count)
{
    columns = code_array(codec, columns, count, sizeof *columns);
    for (int i = 0; i < count; i++)
        columns[i] = code_index(codec, columns[i], MAX_COLUMNS);
    return columns;
}

static void code_coding(Codec codec, Coding *coding)
{
    coding->is_labels = code_choice(codec, coding->is_labels, 2);
    coding->count = code_count(codec, coding->count, MAX_CODES);
    coding->values = code_array(codec, coding->values, coding->count, sizeof(double));
    for (int i = 0; i < coding->count; i++)
        coding->values[i] = code_number(codec, coding->values[i]);
}

static void code_link(Codec codec, Link *link)
{
    link->kind = code_choice(codec, link->kind, LINK_REFERENCE + 1);
    link->parent = code_index(codec, link->parent, INT16_MAX);
    link->width = code_count(codec, link->width, MAX_LINK_COLUMNS);
    link->columns = code_columns(codec, link->columns, link->width);
    link->parent_columns = code_columns(codec, link->parent_columns, link->width);
    link->feature = code_index(codec, link->feature, MAX_FEATURES);
    if (codec.writer)
        write_unsigned(codec.writer, link->learnt_fields, 4);
    else
        link->learnt_fields = read_unsigned(codec.reader, 4);
    link->ancestor = code_index(codec, link->ancestor, INT16_MAX);
    link->ancestor_column = code_index(codec, link->ancestor_column, MAX_COLUMNS);
    link->opens = code_index(codec, link->opens, MAX_COLUMNS);
    link->closes = code_index(codec, link->closes, MAX_COLUMNS);
    link->trait_count = code_count(codec, link->trait_count, MAX_TRAITS);
    for (Trait *trait = link->traits; trait < link->traits + link->trait_count; trait++) {
        trait->column = code_index(codec, trait->column, MAX_COLUMNS);
        code_coding(codec, &trait->coding);
        trait->feature = code_index(codec, trait->feature, MAX_FEATURES);
    }
    link->popularity_count = code_count(codec, link->popularity_count, MAX_PUBLIC_ROWS);
    if (link->popularity_count > 0)
        link->popularity =
            code_array(codec, link->popularity, link->popularity_count, sizeof(float));
    for (int row = 0; row < link->popularity_count; row++)
        link->popularity[row] = code_weight(codec, link->popularity[row]);
}

static void code_timeline(Codec codec, Timeline *timeline)
{
    timeline->column = code_index(codec, timeline->column, MAX_COLUMNS);
    if (timeline->column == NONE)
        return;
    timeline->tick = code_choice(codec, timeline->tick, TICK_KIND_COUNT);
    timeline->begin = code_number(codec, timeline->begin);
    timeline->end = code_number(codec, timeline->end);
    timeline->lower = code_index(codec, timeline->lower, MAX_COLUMNS);
    timeline->upper = code_index(codec, timeline->upper, MAX_COLUMNS);
    timeline->lower_has_clock = code_choice(codec, timeline->lower_has_clock, 2);
    timeline->is_regular = code_choice(codec, timeline->is_regular, 2);
    timeline->start_feature = code_index(codec, timeline->start_feature, MAX_FEATURES);
    timeline->span_feature = code_index(codec, timeline->span_feature, MAX_FEATURES);
    timeline->gap_feature = code_index(codec, timeline->gap_feature, MAX_FEATURES);
    timeline->clock_feature = code_index(codec, timeline->clock_feature, MAX_FEATURES);
    for (int day = 0; day < WEEKDAYS; day++)
        timeline->weekdays[day] = code_weight(codec, timeline->weekdays[day]);
}

static void code_context(Codec codec, Context *context)
{
    context->kind = code_choice(codec, context->kind, CONTEXT_KIND_COUNT);
    context->table = code_index(codec, context->table, INT16_MAX);
    context->column = code_index(codec, context->column, MAX_COLUMNS);
    code_coding(codec, &context->coding);
    context->scale = code_number(codec, context->scale);
    context->feature = code_index(codec, context->feature, MAX_FEATURES);
}

static void code_rule(Codec codec, CrossRule *rule)
{
    rule->kind = code_choice(codec, rule->kind, CROSS_KIND_COUNT);
    rule->column = code_index(codec, rule->column, MAX_COLUMNS);
    rule->source = code_index(codec, rule->source, INT16_MAX);
    rule->source_column = code_index(codec, rule->source_column, MAX_COLUMNS);
    rule->factor = code_index(codec, rule->factor, MAX_COLUMNS);
    rule->feature = code_index(codec, rule->feature, MAX_FEATURES);
}

static void code_public_rows(Codec codec, Links *links, int column_count)
{
    links->public_row_count = code_count(codec, links->public_row_count, MAX_PUBLIC_ROWS);
    size_t count = (size_t)links->public_row_count * column_count;
    require_intact(codec.writer || count <= codec.reader->remaining, "a list is too long");
    links->cells = code_array(codec, links->cells, count, sizeof(char *));
    for (size_t cell = 0; cell < count; cell++)
        links->cells[cell] = code_text(codec, links->cells[cell]);
}

static void code_links(Codec codec, Links *links, int column_count)
{
    links->is_public = code_choice(codec, links->is_public, 2);
    if (links->is_public) {
        links->timeline.column = links->size_feature = links->split.feature = NONE;
        code_public_rows(codec, links, column_count);
        return;
    }
    links->link_count = code_count(codec, links->link_count, MAX_LINKS);
    links->links = code_array(codec, links->links, links->link_count, sizeof(Link));
    for (int i = 0; i < links->link_count; i++)
        code_link(codec, &links->links[i]);
    links->size_feature = code_index(codec, links->size_feature, MAX_FEATURES);
    links->orphan_rate = code_number(codec, links->orphan_rate);
    code_timeline(codec, &links->timeline);
    links->split.total = code_index(codec, links->split.total, MAX_COLUMNS);
    links->split.part = code_index(codec, links->split.part, MAX_COLUMNS);
    links->split.feature = code_index(codec, links->split.feature, MAX_FEATURES);

    links->context_count = code_count(codec, links->context_count, MAX_CONTEXTS);
    links->contexts = code_array(codec, links->contexts, links->context_count, sizeof(Context));
    for (int i = 0; i < links->context_count; i++)
        code_context(codec, &links->contexts[i]);
    links->rule_count = code_count(codec, links->rule_count, MAX_COLUMNS);
    links->rules = code_array(codec, links->rules, links->rule_count, sizeof(CrossRule));
    for (int i = 0; i < links->rule_count; i++)
        code_rule(codec, &links->rules[i]);
    links->key_count = code_count(codec, links->key_count, MAX_CONSTRAINTS);
    links->keys = code_array(codec, links->keys, links->key_count, sizeof(LinkedKey));
    for (LinkedKey *key = links->keys; key < links->keys + links->key_count; key++) {
        key->width = code_count(codec, key->width, MAX_COLUMNS);
        key->columns = code_columns(codec, key->columns, key->width);
        key->element_count = code_count(codec, key->element_count, MAX_LINK_COLUMNS);
        key->elements = code_array(codec, key->elements, key->element_count, sizeof(char *));
        for (int i = 0; i < key->element_count; i++) {
            key->elements[i] = code_text(codec, key->elements[i]);
            require_intact(key->elements[i], "a text is missing");
        }
        key->predicate = code_text(codec, key->predicate);
        key->nulls_are_equal = code_choice(codec, key->nulls_are_equal, 2);
    }
}

void links_write(Writer *writer, const Links *links, int column_count)
{
    Links copy = *links;
    code_links((Codec){.writer = writer}, &copy, column_count);
}

Links *links_read(Reader *reader, int column_count)
{
    Links *links = ALLOCATE(Links, 1);
    code_links((Codec){.reader = reader}, links, column_count);
    return links;
}

typedef struct Check {
    const LinkedTable *tables;
    int table_count, table;
} Check;

static void require_link(bool condition)
{
    require_intact(condition, "a link between its tables is invalid");
}

static void check_column(Check check, int table, int column)
{
    require_link(table >= 0 && table < check.table_count && column >= 0 &&
                 column < check.tables[table].schema->column_count);
}

static void check_feature(Check check, int table, int feature, bool is_optional)
{
    require_link((feature >= 0 || is_optional) &&
                 feature < check.tables[table].schema->feature_count);
}

static void check_link(Check check, const Link *link, bool is_first)
{
    require_link(link->parent >= 0 && link->parent < check.table_count);
    const Links *parent = check.tables[link->parent].links;
    require_link(parent->is_public == (link->kind == LINK_LOOKUP));
    require_link(link->kind != LINK_OWNER || (is_first && link->parent < check.table));
    require_link(link->kind == LINK_REFERENCE || !link_is_late(link, check.table));
    require_link(!link->popularity || link->popularity_count == parent->public_row_count);
    for (int field = 0; field < link->width; field++) {
        check_column(check, check.table, link->columns[field]);
        check_column(check, link->parent, link->parent_columns[field]);
    }
    check_feature(check, check.table, link->feature, true);
    if (link->opens != NONE)
        check_column(check, link->parent, link->opens);
    if (link->closes != NONE)
        check_column(check, link->parent, link->closes);
    if (link->ancestor != NONE)
        check_column(check, link->ancestor, link->ancestor_column);
    for (const Trait *trait = link->traits; trait < link->traits + link->trait_count; trait++) {
        check_column(check, link->parent, trait->column);
        check_feature(check, check.table, trait->feature, false);
    }
}

static void check_timeline(Check check, const Timeline *timeline, int owner)
{
    if (timeline->column == NONE)
        return;
    require_link(owner != NONE);
    check_column(check, check.table, timeline->column);
    if (timeline->lower != NONE)
        check_column(check, owner, timeline->lower);
    if (timeline->upper != NONE)
        check_column(check, owner, timeline->upper);
    check_feature(check, owner, timeline->start_feature, false);
    check_feature(check, owner, timeline->span_feature, true);
    check_feature(check, check.table, timeline->gap_feature, true);
    check_feature(check, check.table, timeline->clock_feature, true);
}

static void check_context(Check check, const Context *context, const Links *links)
{
    check_feature(check, check.table, context->feature, false);
    if (context->kind == CONTEXT_ANCESTOR)
        check_column(check, context->table, context->column);
    else if (context->kind == CONTEXT_AVERAGE)
        check_column(check, owner_table(links), context->column);
    else if (context->kind == CONTEXT_PREVIOUS || context->kind == CONTEXT_PART)
        check_column(check, check.table, context->column);
    else if (context->kind != CONTEXT_SIBLINGS)
        require_link(links->timeline.column != NONE);
    require_link(context->kind != CONTEXT_PREVIOUS ||
                 check.tables[check.table].schema->columns[context->column].feature_count > 0);
}

static void check_rule(Check check, const CrossRule *rule, const Links *links)
{
    check_column(check, check.table, rule->column);
    check_feature(check, check.table, rule->feature, true);
    if (rule->kind == CROSS_ANCESTOR || rule->kind == CROSS_SUM)
        check_column(check, rule->source, rule->source_column);
    if (rule->factor != NONE)
        check_column(check, check.table, rule->factor);
    if (rule->kind == CROSS_LOOKUP) {
        require_link(rule->source >= 0 && rule->source < links->link_count &&
                     links->links[rule->source].kind == LINK_LOOKUP);
        check_column(check, links->links[rule->source].parent, rule->source_column);
    }
    if (rule_is_late(rule))
        require_link(rule->source >= 0 && rule->source < check.table_count &&
                     owner_table(check.tables[rule->source].links) == check.table);
}

static void check_table(Check check)
{
    const Links *links = check.tables[check.table].links;
    for (int i = 0; i < links->link_count; i++)
        check_link(check, &links->links[i], i == 0);
    if (owner_link(links))
        check_feature(check, owner_table(links), links->size_feature, false);
    require_link(links->orphan_rate >= 0 && links->orphan_rate <= MAX_CHILDREN);
    check_timeline(check, &links->timeline, owner_table(links));
    if (links->split.feature != NONE) {
        check_feature(check, check.table, links->split.feature, false);
        check_column(check, owner_table(links), links->split.total);
        check_column(check, check.table, links->split.part);
    }
    for (int i = 0; i < links->context_count; i++)
        check_context(check, &links->contexts[i], links);
    for (int i = 0; i < links->rule_count; i++)
        check_rule(check, &links->rules[i], links);
    for (const LinkedKey *key = links->keys; key < links->keys + links->key_count; key++)
        for (int i = 0; i < key->width; i++)
            check_column(check, check.table, key->columns[i]);
}

void links_check(const LinkedTable *tables, int table_count)
{
    for (int table = 0; table < table_count; table++)
        require_link(!tables[table].links == !tables[0].links);
    for (int table = 0; tables[0].links && table < table_count; table++)
        check_table((Check){tables, table_count, table});
}
