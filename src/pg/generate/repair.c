#include "pg/generate/repair.h"
#include "pg/types/regex.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/common.h"

#define STEPS_WITHIN_MODEL 48
#define BASE_STEPS 20000
#define STEPS_PER_RULE 200
/* One step in this many is kept although it breaks more, to get out of dead ends. */
#define UPHILL_ODDS 24
#define LONGEST_MATCH 64

typedef struct Search {
    Rules *rules;
    Decoder *decoder;
    Random random;
    uint32 attempt;
    int step;
    Rule **broken, **trial;
    int broken_count;
    Draw *spare_draws;
} Search;

static int list_broken_rules(const Rules *rules, Rule **broken)
{
    MemoryContextReset(rules->scratch);
    MemoryContext caller = MemoryContextSwitchTo(rules->scratch);
    decode_columns(rules->decoder, rules->judged);
    int count = 0;
    ListCell *rule;
    foreach(rule, rules->list)
        if (!rule_holds(rules->decoder, lfirst(rule)))
            broken[count++] = lfirst(rule);
    MemoryContextSwitchTo(caller);
    return count;
}

static bool one_in(Search *search, int odds)
{
    return random_below(&search->random, odds) == 0;
}

static void *pick_item(Search *search, List *items)
{
    return list_nth(items, (int)random_below(&search->random, list_length(items)));
}

static ColumnDecoder *pick_column(Search *search, const Bitmapset *columns)
{
    int column = -1;
    for (int skip = (int)random_below(&search->random, bms_num_members(columns)); skip >= 0; skip--)
        column = bms_next_member(columns, column);
    return &search->decoder->columns[column];
}

/* Small at first, and of any size as the search goes on. */
static uint64 pick_magnitude(Search *search)
{
    uint64 bits = random_below(&search->random, Min(2 + search->step / 16, 52));
    return random_below(&search->random, UINT64_C(2) << bits);
}

static void find_hints(Decoder *decoder, Rule *rule)
{
    if (rule->has_hints || !rule->expression)
        return;
    MemoryContext caller = MemoryContextSwitchTo(decoder->memory);
    rule->constants = constants_in(rule->expression->tree);
    ListCell *regex;
    foreach(regex, regexes_in(rule->expression->tree)) {
        char *source = template_from_regex(lfirst(regex), 1, LONGEST_MATCH);
        if (source) {
            Template template = template_open(source);
            rule->templates = lappend(rule->templates, duplicate(&template, 1, sizeof template));
        }
    }
    rule->has_hints = true;
    MemoryContextSwitchTo(caller);
}

/* A constant of the rule, or another of its columns, or this one, or else a fresh number. */
static double pick_starting_number(Search *search, const Rule *rule, ColumnDecoder *column)
{
    const NumberFormat *format = &column->type->number;
    const Row *row = search->decoder->row;
    const ColumnDecoder *other = pick_column(search, rule->columns);
    double ratio = number_ratio(&other->type->number, format);
    Datum value;
    if (rule->constants && one_in(search, 3) &&
        try_parse_value(column->type, pick_item(search, rule->constants), &value))
        return number_from_datum(format, value);
    if (ratio > 0 && !row->nulls[other->index] && !one_in(search, 4))
        return ratio * number_from_datum(&other->type->number, row->values[other->index]);
    return column->fresh.origin * column->fresh.step;
}

static Datum make_up_number(Search *search, const Rule *rule, ColumnDecoder *column)
{
    const NumberFormat *format = &column->type->number;
    double number = pick_starting_number(search, rule, column);
    if (!one_in(search, 3)) {
        const Feature *bounds = &column->column->bounds;
        double step = bounds->step_count > 0 && one_in(search, 2)
                          ? bounds->steps[random_below(&search->random, bounds->step_count)]
                          : 1;
        number += (one_in(search, 2) ? step : -step) * (double)pick_magnitude(search);
    }
    number = isfinite(number) ? number : 0;
    return number_to_datum(format,
                           CLAMP(number, column->column->bounds.min, column->column->bounds.max));
}

static bool make_up_label(Search *search, const Rule *rule, ColumnDecoder *column, Datum *value)
{
    const Row *row = search->decoder->row;
    const ColumnDecoder *other = pick_column(search, rule->columns);
    const char *text = NULL;
    if (rule->templates && one_in(search, 2))
        text = template_fill(pick_item(search, rule->templates), search->decoder->row_number);
    else if (rule->constants && one_in(search, 2))
        text = pick_item(search, rule->constants);
    else if (other != column && !row->nulls[other->index] && one_in(search, 3))
        text = print_value(other->type, row->values[other->index]);
    return text && try_parse_value(column->type, text, value);
}

static bool make_up_value(Search *search, const Rule *rule, ColumnDecoder *column, Datum *value)
{
    const Feature *bounds = &column->column->bounds;
    if (!bounds->exhaustive && is_number(&column->type->number)) {
        *value = make_up_number(search, rule, column);
        return true;
    }
    if (!bounds->exhaustive && make_up_label(search, rule, column, value))
        return true;
    if (column->fresh.capacity == 0)
        return false;
    *value = fresh_value(&column->fresh, bounds->exhaustive ? random_bits(&search->random)
                                                            : pick_magnitude(search));
    return true;
}

static void redraw_column(Search *search, ColumnDecoder *column)
{
    Decoder *decoder = search->decoder;
    const Column *stored = column->column;
    column->override.is_set = false;
    if (stored->parent != NONE)
        decoder->parents[stored->parent].salt = random_bits(&search->random);
    if (stored->feature_count == 0)
        return;
    draw_features(decoder, search->attempt++, search->spare_draws);
    for (int slot = 0; slot < stored->feature_count; slot++)
        decoder->draws[stored->features[slot]] = search->spare_draws[stored->features[slot]];
}

static void change_column(Search *search, Rule *rule, ColumnDecoder *column)
{
    const Column *stored = column->column;
    bool is_fixed = column->is_given || (column_is_modelled(stored) && stored->feature_count == 0);
    bool is_early = search->step < STEPS_WITHIN_MODEL && stored->transform != TRANSFORM_PLACEHOLDER;
    if (is_fixed || is_early || one_in(search, 5)) {
        redraw_column(search, column);
    } else if (column->transform->move) {
        column->transform->move(column, &search->random);
    } else if (stored->bounds.nullable && one_in(search, 4)) {
        column->override = (Override){true, .is_null = true};
    } else if (column->transform->identify) {
        redraw_column(search, column);
        column->override = (Override){true};
    } else {
        find_hints(search->decoder, rule);
        Datum value;
        if (make_up_value(search, rule, column, &value))
            column->override = (Override){true, .value = value};
    }
}

/* All that a change to one column can touch. */
typedef struct Undo {
    Override override;
    Draw draws[MAX_COLUMN_FEATURES];
    uint64 salt;
} Undo;

static Undo remember(const Decoder *decoder, const ColumnDecoder *column)
{
    const Column *stored = column->column;
    Undo undo = {column->override};
    for (int slot = 0; slot < stored->feature_count; slot++)
        undo.draws[slot] = *draw_of(column, slot);
    if (stored->parent != NONE)
        undo.salt = decoder->parents[stored->parent].salt;
    return undo;
}

static void restore(Decoder *decoder, ColumnDecoder *column, const Undo *undo)
{
    const Column *stored = column->column;
    column->override = undo->override;
    for (int slot = 0; slot < stored->feature_count; slot++)
        decoder->draws[stored->features[slot]] = undo->draws[slot];
    if (stored->parent != NONE)
        decoder->parents[stored->parent].salt = undo->salt;
}

static void take_step(Search *search)
{
    Decoder *decoder = search->decoder;
    Rule *rule = search->broken[random_below(&search->random, search->broken_count)];
    if (bms_is_empty(rule->columns))
        refuse_rule(rule);
    ColumnDecoder *column = pick_column(search, rule->columns);
    Undo undo = remember(decoder, column);
    change_column(search, rule, column);

    int count = list_broken_rules(search->rules, search->trial);
    if (count <= search->broken_count || one_in(search, UPHILL_ODDS)) {
        memcpy(search->broken, search->trial, count * sizeof(Rule *));
        search->broken_count = count;
    } else {
        restore(decoder, column, &undo);
        list_broken_rules(search->rules, search->broken);
    }
}

void repair_row(Rules *rules, uint32 first_attempt)
{
    Decoder *decoder = rules->decoder;
    int rule_count = list_length(rules->list);
    Search search = {rules,
                     decoder,
                     {decoder->row_key},
                     first_attempt,
                     .broken = ALLOCATE(Rule *, rule_count),
                     .trial = ALLOCATE(Rule *, rule_count),
                     .spare_draws = ALLOCATE(Draw, decoder->model->schema.feature_count)};
    search.broken_count = list_broken_rules(rules, search.broken);
    for (; search.broken_count > 0; search.step++) {
        CHECK_FOR_INTERRUPTS();
        if (search.step == BASE_STEPS + STEPS_PER_RULE * rule_count)
            refuse_rule(search.broken[0]);
        take_step(&search);
    }
}

void forget_repairs(Rules *rules)
{
    Decoder *decoder = rules->decoder;
    for (int i = 0; i < rules->judged.count; i++)
        rules->judged.columns[i]->override.is_set = false;
    for (int i = 0; i < decoder->model->schema.parent_count; i++)
        decoder->parents[i].salt = 0;
}
