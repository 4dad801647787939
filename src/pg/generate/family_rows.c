/* Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "pg/generate/family_rows.h"

#include "base/common.h"
#include "pg/generate/foreign_keys.h"
#include "pg/generate/linked_keys.h"
#include "pg/generate/repair.h"
#include "pg/types/scalars.h"

/* Draws before a row is repaired, and before it is given up. */
#define FREE_DRAWS 24
#define MAX_DRAWS 32
/* Draws whose key is taken, before a part of the key is moved on. */
#define FREE_COLLISIONS 3
#define LATE_DRAWS 4
#define NEAR_DRAWS 5
#define SIGNED_DRAWS 10
#define PART_TOLERANCE 0.3
#define LEAST_STRETCH 2

/* The decoder has most numbers at hand, and reading a numeric back is slow. */
static double decoded_scalar(const TableMaker *table, int index)
{
    const ColumnDecoder *column = &table->decoder->columns[index];
    if (is_number(&column->type->number) && column->type->number.whole &&
        !decoded_is_null(column) && fabs(column->number) <= MAX_SCALAR)
        return column->number / steps_per_scalar(&column->type->number);
    return scalar_of(column->type, decoded_value(column), decoded_is_null(column));
}

static void supply_number(TableMaker *table, FamilyRow *row, int column, double scalar)
{
    const ColumnType *type = type_in(table, column);
    double number = rint(scalar * steps_per_scalar(&type->number));
    bool is_exact = type->base == NUMERICOID && type->number.whole && number >= type->number.min &&
                    number <= type->number.max;
    table->decoder->columns[column].override =
        (Override){true, .value = scalar_datum(type, scalar), .number = is_exact ? number : 0};
    row->record.scalars[column] = scalar;
}

static void supply_time(TableMaker *table, FamilyRow *row, Due due, Random *random)
{
    const Timeline *timeline = &table->links->timeline;
    if (timeline->column == NONE)
        return;
    if (isnan(due.moment.day)) {
        supply_null(table, row, timeline->column);
        return;
    }
    double clock = drawn_or(row, timeline->clock_feature, 0);
    double time = moment_time(timeline, due.moment, clock >= 0 ? clock : SECONDS_PER_DAY / 2.0,
                              due.earliest, random);
    supply_number(table, row, timeline->column, time);
    const FamilyRow *previous = family_row(row->record.previous);
    row->position_in_time = previous && previous->record.scalars[timeline->column] == time
                                ? previous->position_in_time + 1
                                : 1;
}

static bool supply_copied(TableMaker *table, FamilyRow *row, const CrossRule *rule,
                          ColumnType *type, Override value)
{
    if (rule->factor == NONE)
        return supply_value(table, row, rule->column, type, value);
    decode_columns(table->decoder, table->columns);
    double product = override_scalar(type, value) * decoded_scalar(table, rule->factor);
    if (!isnan(product))
        supply_number(table, row, rule->column, product);
    return !isnan(product);
}

/* False if there is nothing to copy. */
static bool supply_copy(TableMaker *table, FamilyRow *row, const CrossRule *rule)
{
    if (rule->kind == CROSS_LOOKUP) {
        const LinkMaker *link = &table->link_makers[rule->source];
        Override value = chosen_value(link, rule->source_column);
        return !value.is_null &&
               supply_copied(table, row, rule, type_in(link->parent, rule->source_column), value);
    }
    const FamilyRow *source = row;
    const TableMaker *from = table;
    int column = rule->source_column;
    do {
        source = family_row(source->record.parent);
        from = source ? from->link_makers->parent : NULL;
    } while (source && source->record.table != rule->source);
    return source && !source->nulls[column] &&
           supply_copied(table, row, rule, type_in(from, column),
                         (Override){true, .value = source->values[column]});
}

static void supply_cross_rule(TableMaker *table, FamilyRow *row, const CrossRule *rule)
{
    ColumnDecoder *column = &table->decoder->columns[rule->column];
    column->override.is_set = false;
    if (rule_is_late(rule) || rule->kind == CROSS_PREVIOUS || drawn_or(row, rule->feature, 1) != 1)
        return;
    if (rule->kind == CROSS_POSITION)
        supply_number(table, row, rule->column, row->position);
    else if (rule->kind == CROSS_POSITION_IN_TIME)
        supply_number(table, row, rule->column, row->position_in_time);
    else if (!supply_copy(table, row, rule) && !column->column->bounds.nullable &&
             column->column->transform == TRANSFORM_LINKED && column->fresh.capacity > 0)
        column->override = (Override){true, .value = fresh_value(&column->fresh, 0)};
}

static bool supply_relatives(TableMaker *table, FamilyRow *row, Due due, Random *random)
{
    const Links *links = table->links;
    supply_time(table, row, due, random);
    for (int i = 0; i < links->link_count; i++) {
        const Link *link = &links->links[i];
        for (int field = 0; link_is_late(link, row->record.table) && field < link->width; field++)
            if (!table->link_makers[i].is_fixed[field])
                supply_null(table, row, link->columns[field]);
        if (!link_is_late(link, row->record.table) &&
            !supply_link(table, &table->link_makers[i], row, random))
            return false;
    }
    for (int i = 0; i < links->rule_count; i++)
        supply_cross_rule(table, row, &links->rules[i]);
    return true;
}

static bool decodes_validly(TableMaker *table)
{
    decode_columns(table->decoder, table->columns);
    ListCell *rule;
    foreach(rule, table->rules->list)
        if (!rule_holds(table->decoder, lfirst(rule)))
            return false;
    return true;
}

/* Moves a taken key on: its time by a tick, or else a whole number of the row's own. */
static void avoid_key(TableMaker *table, FamilyRow *row, const LinkedKey *key, Due *due,
                      int collisions)
{
    const Timeline *timeline = &table->links->timeline;
    for (int i = key->width - 1; i >= 0; i--) {
        const ColumnDecoder *column = &table->decoder->columns[key->columns[i]];
        const NumberFormat *format = &column->type->number;
        if (column_is_modelled(column->column) && is_number(format) && format->whole &&
            !is_calendar(format)) {
            supply_number(table, row, column->index,
                          fmax(column->column->bounds.min / format->steps_per_unit, 1) +
                              row->position - 1 + collisions - FREE_COLLISIONS);
            return;
        }
    }
    if (!columns_include(key->columns, key->width, timeline->column))
        return;
    if (timeline->tick == TICK_TIMESTAMP && collisions == FREE_COLLISIONS)
        due->earliest = row->record.scalars[timeline->column] + 1.0 / SECONDS_PER_DAY;
    else
        due->moment = (Moment){floor(row->record.scalars[timeline->column]) + 1, NAN};
}

static void give_previous(TableMaker *table, const Context *context, const FamilyRow *previous)
{
    int original = table->model->schema.columns[context->column].features[0];
    if (previous)
        conditional_give_draw(table->conditional, context->feature, &previous->draws[original]);
    else
        conditional_give(table->conditional, context->feature, NAN);
}

static void give_own_contexts(TableMaker *table, FamilyRow *row, Due due)
{
    const Links *links = table->links;
    const Timeline *timeline = &links->timeline;
    conditional_rewind(table->conditional);
    if (timeline->column != NONE)
        row->record.scalars[timeline->column] = due.moment.day;
    if (links->split.feature != NONE)
        row->record.scalars[links->split.part] = due.part;
    if (timeline->column != NONE && timeline->gap_feature != NONE) {
        double gap =
            isnan(due.moment.delay) ? due.moment.day - floor(due.earliest) : due.moment.delay;
        /* A later hour of the same day. */
        if (gap == 0 && timeline->tick == TICK_TIMESTAMP && isnan(due.moment.delay))
            gap = 0.2;
        conditional_give(table->conditional, timeline->gap_feature,
                         row->record.previous ? encode_gap(timeline, 0, gap) : NAN);
    }
    for (const Context *context = links->contexts; context < links->contexts + links->context_count;
         context++)
        if (context->kind == CONTEXT_PREVIOUS)
            give_previous(table, context, family_row(row->record.previous));
        else if (context->kind >= CONTEXT_TIME &&
                 (context->kind != CONTEXT_PART || !isnan(due.part)))
            conditional_give(table->conditional, context->feature,
                             context_value(links, context, &row->record));
}

/* A column that repeats the previous sibling's is known beforehand, so the rest is drawn given it.
 */
static List *give_repeats(TableMaker *table, const FamilyRow *row, Random *random)
{
    const FamilyRow *previous = family_row(row->record.previous);
    const Links *links = table->links;
    List *repeated = NIL;
    for (const CrossRule *rule = links->rules; previous && rule < links->rules + links->rule_count;
         rule++) {
        if (rule->kind != CROSS_PREVIOUS)
            continue;
        if (rule->feature != NONE &&
            conditional_draw_one(table->conditional, random, rule->feature) != 1) {
            conditional_give(table->conditional, rule->feature, 0);
            continue;
        }
        repeated = lappend(repeated, unconstify(CrossRule *, rule));
        const Column *column = &table->model->schema.columns[rule->column];
        for (int slot = 0; slot < column->feature_count; slot++)
            conditional_give_draw(table->conditional, column->features[slot],
                                  &previous->draws[column->features[slot]]);
    }
    return repeated;
}

static void supply_repeats(TableMaker *table, FamilyRow *row, List *repeated)
{
    const FamilyRow *previous = family_row(row->record.previous);
    ListCell *cell;
    foreach(cell, repeated) {
        int index = ((CrossRule *)lfirst(cell))->column;
        ColumnDecoder *column = &table->decoder->columns[index];
        column->override = (Override){true, previous->nulls[index], previous->values[index]};
        for (int slot = 0; slot < column->column->feature_count; slot++)
            row->draws[column->column->features[slot]] =
                previous->draws[column->column->features[slot]];
    }
}

/* Whether a column that was drawn not to repeat does so by chance. */
static bool repeats_by_chance(const TableMaker *table, const FamilyRow *row, List *repeated)
{
    const Links *links = table->links;
    const Record *previous = row->record.previous;
    for (const CrossRule *rule = links->rules; previous && rule < links->rules + links->rule_count;
         rule++)
        if (rule->kind == CROSS_PREVIOUS && !list_member_ptr(repeated, rule) &&
            decoded_scalar(table, rule->column) == previous->scalars[rule->column])
            return true;
    return false;
}

/* A key that repeats another row's has that row's traits, so the rest is drawn again given them. */
static void redraw_for_repeated_keys(TableMaker *table, FamilyRow *row, Random *random)
{
    int count = table->links->link_count;
    Draw kinships[MAX_LINKS];
    bool is_given = false;
    for (int i = 0; i < count; i++) {
        const LinkMaker *maker = &table->link_makers[i];
        const Link *link = maker->link;
        if (!maker->lookup || link->feature == NONE)
            continue;
        kinships[i] = row->draws[link->feature];
        int chosen = lookup_repeat(maker->lookup, &row->record, drawn_scalar(&kinships[i]));
        for (const Trait *trait = link->traits;
             chosen != NONE && trait < link->traits + link->trait_count; trait++) {
            double scalar = lookup_scalars(maker->lookup, chosen)[trait->column];
            conditional_give(table->conditional, trait->feature,
                             coding_code(&trait->coding, scalar));
            is_given = true;
        }
    }
    if (is_given)
        conditional_draw(table->conditional, random, row->draws);
    for (int i = 0; i < count; i++)
        if (table->link_makers[i].lookup && table->links->links[i].feature != NONE)
            row->draws[table->links->links[i].feature] = kinships[i];
}

/* The first draws must come near the part, and later ones only have its sign. */
static bool is_near_part(const TableMaker *table, double part, int attempt)
{
    int column = table->links->split.part;
    if (table->links->split.feature == NONE || isnan(part) || part == 0 || attempt >= SIGNED_DRAWS)
        return true;
    double ratio = decoded_scalar(table, column) / part;
    double tolerance = 1 + PART_TOLERANCE * (1 + attempt);
    return ratio > 0 && (attempt >= NEAR_DRAWS || (ratio < tolerance && ratio > 1 / tolerance));
}

/*
 * Parents show larger totals than the few rows behind them could teach this table. So a valid row
 * that is far too small for its part is scaled up, if it stays valid.
 */
static void stretch_to_part(TableMaker *table, FamilyRow *row, double part)
{
    int lever = table->lever;
    if (lever == NONE || table->decoder->columns[lever].override.is_set)
        return;
    double factor = part / decoded_scalar(table, table->links->split.part);
    if (!(factor > LEAST_STRETCH && isfinite(factor)))
        return;
    const Feature *bounds = &table->model->schema.columns[lever].bounds;
    double steps = steps_per_scalar(&type_in(table, lever)->number);
    supply_number(
        table, row, lever,
        CLAMP(factor * decoded_scalar(table, lever), bounds->min / steps, bounds->max / steps));
    if (decodes_validly(table) &&
        fabs(decoded_scalar(table, table->links->split.part) / part - 1) < 1 - 1 / factor)
        return;
    table->decoder->columns[lever].override.is_set = false;
    decode_columns(table->decoder, table->columns);
}

static bool find_valid_row(TableMaker *table, FamilyRow *row, Due due)
{
    Decoder *decoder = table->decoder;
    Random random = {row->key};
    List *repeated = give_repeats(table, row, &random);
    for (int attempt = 0, collisions = 0; attempt < MAX_DRAWS; attempt++) {
        decoder->row_key = row->decoding_key = random_bits(&random);
        if (table->sampler)
            sampler_draw(table->sampler, row->number, attempt, row->draws);
        else
            conditional_draw(table->conditional, &random, row->draws);
        if (!table->sampler && attempt == 0)
            redraw_for_repeated_keys(table, row, &random);
        if (!supply_relatives(table, row, due, &random))
            continue;
        supply_repeats(table, row, attempt < FREE_DRAWS ? repeated : NIL);
        bool is_valid = decodes_validly(table);
        if (!is_near_part(table, due.part, attempt) ||
            (attempt < NEAR_DRAWS && repeats_by_chance(table, row, repeated)))
            continue;
        if (!is_valid && attempt >= FREE_DRAWS) {
            repair_row(&table->own_rules, MAX_DRAWS);
            is_valid = decodes_validly(table);
        }
        if (is_valid)
            stretch_to_part(table, row, due.part);
        const LinkedKey *taken = is_valid ? claim_keys(table, false) : NULL;
        if (is_valid && !taken)
            return true;
        if (taken && ++collisions >= FREE_COLLISIONS)
            avoid_key(table, row, taken, &due, collisions);
    }
    return false;
}

static void keep_values(const TableMaker *table, FamilyRow *row)
{
    int count = schema_width(&table->model->schema);
    memcpy(row->values, table->decoder->row->values, count * sizeof(Datum));
    memcpy(row->nulls, table->decoder->row->nulls, count * sizeof(bool));
}

static void take_in_hand(TableMaker *table, const FamilyRow *row)
{
    Decoder *decoder = table->decoder;
    decoder->draws = row->draws;
    decoder->row_number = row->number;
    decoder->row_key = row->decoding_key;
    decoder->ordinal = ordinal_of_row(&table->keys, row->number);
    for (int i = 0; i < schema_width(&table->model->schema); i++)
        decoder->columns[i].override = row->overrides ? row->overrides[i] : (Override){0};
}

/* In one block, since a family may have thousands. */
static FamilyRow *new_row(const Schema *schema)
{
    size_t columns = schema_width(schema), features = schema->feature_count;
    FamilyRow *row = palloc(sizeof *row + features * sizeof(Draw) +
                            columns * (sizeof(double) + sizeof(Datum) + sizeof(bool)));
    *row = (FamilyRow){.draws = (Draw *)(row + 1), .position = 1, .position_in_time = 1};
    static const Bin UNDRAWN = {BIN_NULL};
    for (size_t feature = 0; feature < features; feature++)
        row->draws[feature] = (Draw){&UNDRAWN};
    row->record.scalars = memset(row->draws + features, 0, columns * sizeof(double));
    row->values = (Datum *)(row->record.scalars + columns);
    row->nulls = (bool *)(row->values + columns);
    return row;
}

FamilyRow *add_family_row(TableMaker *table, Record place, uint64 key, Due due)
{
    check_cancel();
    const Schema *schema = &table->model->schema;
    FamilyRow *row = new_row(schema);
    place.scalars = row->record.scalars;
    row->record = place;
    row->key = key;
    row->number = table->next_number++;
    if (place.previous)
        row->position = family_row(place.previous)->position + 1;
    take_in_hand(table, row);
    if (!table->sampler)
        give_own_contexts(table, row, due);
    if (!find_valid_row(table, row, due))
        return NULL;

    keep_values(table, row);
    for (int column = 0; column < schema->column_count; column++)
        if (table->marks[column] && schema->columns[column].transform != TRANSFORM_LINKED)
            row->record.scalars[column] = decoded_scalar(table, column);
    if (table->is_finished) {
        row->overrides = ALLOCATE(Override, schema_width(schema));
        for (int i = 0; i < schema_width(schema); i++)
            row->overrides[i] = table->decoder->columns[i].override;
    }
    table->rows = lappend(table->rows, row);
    return row;
}

/* A late value that would break a constraint is left out. */
static bool keep_if_valid(TableMaker *table, FamilyRow *row, bool claims_keys)
{
    if (!decodes_validly(table) || (claims_keys && claim_keys(table, true)))
        return false;
    keep_values(table, row);
    for (int i = 0; i < schema_width(&table->model->schema); i++)
        row->overrides[i] = table->decoder->columns[i].override;
    return true;
}

/* A part's scalar is at hand, unless late values may have changed it. */
static double final_scalar(const TableMaker *table, const FamilyRow *row, int column)
{
    const Split *split = &table->links->split;
    return split->feature != NONE && split->part == column && !table->is_finished
               ? row->record.scalars[column]
               : scalar_of(type_in(table, column), row->values[column], row->nulls[column]);
}

static void add_up_children(TableMaker *table, const CrossRule *rule, const TableMaker *child)
{
    ListCell *cell;
    foreach(cell, table->rows)
        ((FamilyRow *)lfirst(cell))->total = NAN;
    foreach(cell, child->rows) {
        const FamilyRow *row = lfirst(cell);
        FamilyRow *parent = unconstify(FamilyRow *, family_row(row->record.parent));
        double amount =
            rule->kind == CROSS_COUNT ? 1 : final_scalar(child, row, rule->source_column);
        if (parent && !isnan(amount))
            parent->total = amount + (isnan(parent->total) ? 0 : parent->total);
    }
    foreach(cell, table->rows) {
        FamilyRow *row = lfirst(cell);
        if (isnan(row->total) && row->nulls[rule->column])
            continue;
        take_in_hand(table, row);
        supply_number(table, row, rule->column, isnan(row->total) ? 0 : row->total);
        keep_if_valid(table, row, false);
    }
}

static void supply_late_links(TableMaker *table, FamilyRow *row)
{
    Random random = {scramble(row->key)};
    for (int attempt = 0; attempt < LATE_DRAWS; attempt++) {
        take_in_hand(table, row);
        bool has_late_link = false, is_supplied = true;
        for (int i = 0; i < table->links->link_count; i++) {
            if (!link_is_late(&table->links->links[i], row->record.table))
                continue;
            has_late_link = true;
            is_supplied &= supply_link(table, &table->link_makers[i], row, &random);
        }
        if (!has_late_link || (is_supplied && keep_if_valid(table, row, true)))
            return;
    }
}

void finish_family_rows(TableMaker *table, TableMaker **tables)
{
    const Links *links = table->links;
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        if (rule_is_late(rule))
            add_up_children(table, rule, tables[rule->source]);
    ListCell *cell;
    foreach(cell, table->rows)
        supply_late_links(table, lfirst(cell));
}
