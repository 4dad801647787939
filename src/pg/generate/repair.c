/*
 * Local search for a valid row, when redrawing fails: on a table too small to learn from, or under
 * a check that chance seldom meets. Each step changes one column of a broken rule, and is kept
 * unless more rules then break. The first steps stay within the model; later ones make values up.
 */
#include "pg/generate/maker.h"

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
    RowMaker *maker;
    Random random;
    uint32 attempt;
    int step;
    Rule **broken, **trial;
    int broken_count;
} Search;

void refuse_rule(const Rule *rule)
{
    const char *hint =
        "Check that the constraints, and any conditions in \"given\", can hold together.";
    if (rule->kind == RULE_WISH)
        refuse_given();
    if (rule->kind == RULE_COLUMN)
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("could not make a valid value for column \"%s\"", rule->name),
                errhint("%s", hint));
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            errmsg("could not make a row that meets constraint \"%s\"", rule->name),
            errhint("%s", hint));
}

static int list_broken_rules(RowMaker *maker, Rule **broken)
{
    MemoryContextReset(maker->scratch);
    MemoryContext caller = MemoryContextSwitchTo(maker->scratch);
    build_columns(maker, maker->judged);
    int count = 0;
    ListCell *rule;
    foreach(rule, maker->rules)
        if (!rule_holds(maker, lfirst(rule)))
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

static ColumnMaker *pick_column(Search *search, const Bitmapset *columns)
{
    int column = -1;
    for (int skip = (int)random_below(&search->random, bms_num_members(columns)); skip >= 0; skip--)
        column = bms_next_member(columns, column);
    return &search->maker->columns[column];
}

/* Small at first, and of any size as the search goes on. */
static uint64 pick_magnitude(Search *search)
{
    uint64 bits = random_below(&search->random, Min(2 + search->step / 16, 52));
    return random_below(&search->random, UINT64_C(2) << bits);
}

static void find_hints(RowMaker *maker, Rule *rule)
{
    if (rule->has_hints || !rule->expression)
        return;
    MemoryContext caller = MemoryContextSwitchTo(maker->memory);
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
static double pick_starting_number(Search *search, const Rule *rule, ColumnMaker *column)
{
    const NumberFormat *format = &column->type->number;
    const Row *row = search->maker->row;
    const ColumnMaker *other = pick_column(search, rule->columns);
    double ratio = number_ratio(&other->type->number, format);
    Datum value;
    if (rule->constants && one_in(search, 3) &&
        try_parse_value(column->type, pick_item(search, rule->constants), &value))
        return number_from_datum(format, value);
    if (ratio > 0 && !row->nulls[other->index] && !one_in(search, 4))
        return ratio * number_from_datum(&other->type->number, row->values[other->index]);
    return column->fresh.origin * column->fresh.step;
}

static Datum make_up_number(Search *search, const Rule *rule, ColumnMaker *column)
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

static bool make_up_label(Search *search, const Rule *rule, ColumnMaker *column, Datum *value)
{
    const Row *row = search->maker->row;
    const ColumnMaker *other = pick_column(search, rule->columns);
    const char *text = NULL;
    if (rule->templates && one_in(search, 2))
        text = template_fill(pick_item(search, rule->templates), search->maker->row_number);
    else if (rule->constants && one_in(search, 2))
        text = pick_item(search, rule->constants);
    else if (other != column && !row->nulls[other->index] && one_in(search, 3))
        text = print_value(other->type, row->values[other->index]);
    return text && try_parse_value(column->type, text, value);
}

static bool make_up_value(Search *search, const Rule *rule, ColumnMaker *column, Datum *value)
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

static void move_one_hot(Search *search, const ColumnMaker *column)
{
    const Feature *group = &search->maker->model->schema.features[column->column->feature];
    if (group->label_count == 0)
        return;
    Bin bin = {BIN_LABEL,
               .label = group->labels[random_below(&search->random, group->label_count)]};
    search->maker->draws[column->column->feature].bin = duplicate(&bin, 1, sizeof bin);
}

static void redraw_column(Search *search, ColumnMaker *column)
{
    RowMaker *maker = search->maker;
    const Column *stored = column->column;
    column->override.is_set = false;
    if (stored->parent != NONE)
        maker->parents[stored->parent].salt = random_bits(&search->random);
    if (stored->feature == NONE)
        return;
    sampler_draw(maker->sampler, maker->row_number, search->attempt++, maker->spare_draws);
    maker->draws[stored->feature] = maker->spare_draws[stored->feature];
    if (stored->lone_feature != NONE)
        maker->draws[stored->lone_feature] = maker->spare_draws[stored->lone_feature];
}

static void change_column(Search *search, Rule *rule, ColumnMaker *column)
{
    const Column *stored = column->column;
    bool is_fixed = column->is_given || (column_is_modelled(stored) && stored->feature == NONE);
    bool is_early = search->step < STEPS_WITHIN_MODEL && stored->treatment != TREATMENT_PLACEHOLDER;
    if (is_fixed || is_early || one_in(search, 5)) {
        redraw_column(search, column);
    } else if (stored->treatment == TREATMENT_ONE_HOT) {
        move_one_hot(search, column);
    } else if (stored->bounds.nullable && one_in(search, 4)) {
        column->override = (Override){true, .is_null = true};
    } else if (stored->treatment == TREATMENT_KEY || stored->treatment == TREATMENT_REFERENCE) {
        redraw_column(search, column);
        column->override = (Override){true};
    } else {
        find_hints(search->maker, rule);
        Datum value;
        if (make_up_value(search, rule, column, &value))
            column->override = (Override){true, .value = value};
    }
}

/* All that a change to one column can touch. */
typedef struct Undo {
    Override override;
    Draw draw, lone_draw;
    uint64 salt;
} Undo;

static Undo remember(const RowMaker *maker, const ColumnMaker *column)
{
    const Column *stored = column->column;
    Undo undo = {column->override};
    if (stored->feature != NONE)
        undo.draw = maker->draws[stored->feature];
    if (stored->lone_feature != NONE)
        undo.lone_draw = maker->draws[stored->lone_feature];
    if (stored->parent != NONE)
        undo.salt = maker->parents[stored->parent].salt;
    return undo;
}

static void restore(RowMaker *maker, ColumnMaker *column, const Undo *undo)
{
    const Column *stored = column->column;
    column->override = undo->override;
    if (stored->feature != NONE)
        maker->draws[stored->feature] = undo->draw;
    if (stored->lone_feature != NONE)
        maker->draws[stored->lone_feature] = undo->lone_draw;
    if (stored->parent != NONE)
        maker->parents[stored->parent].salt = undo->salt;
}

static void take_step(Search *search)
{
    RowMaker *maker = search->maker;
    Rule *rule = search->broken[random_below(&search->random, search->broken_count)];
    if (bms_is_empty(rule->columns))
        refuse_rule(rule);
    ColumnMaker *column = pick_column(search, rule->columns);
    Undo undo = remember(maker, column);
    change_column(search, rule, column);

    int count = list_broken_rules(maker, search->trial);
    if (count <= search->broken_count || one_in(search, UPHILL_ODDS)) {
        memcpy(search->broken, search->trial, count * sizeof(Rule *));
        search->broken_count = count;
    } else {
        restore(maker, column, &undo);
        list_broken_rules(maker, search->broken);
    }
}

void repair_row(RowMaker *maker, uint32 first_attempt)
{
    int rule_count = list_length(maker->rules);
    Search search = {maker,
                     {maker->row_key},
                     first_attempt,
                     .broken = ALLOCATE(Rule *, rule_count),
                     .trial = ALLOCATE(Rule *, rule_count)};
    search.broken_count = list_broken_rules(maker, search.broken);
    for (; search.broken_count > 0; search.step++) {
        CHECK_FOR_INTERRUPTS();
        if (search.step == BASE_STEPS + STEPS_PER_RULE * rule_count)
            refuse_rule(search.broken[0]);
        take_step(&search);
    }
}

void forget_repairs(RowMaker *maker)
{
    for (int i = 0; i < maker->judged.count; i++)
        maker->judged.columns[i]->override.is_set = false;
    for (int i = 0; i < maker->model->schema.parent_count; i++)
        maker->parents[i].salt = 0;
}
