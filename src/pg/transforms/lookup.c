/*
 * A column whose values go with those of a key, as a city goes with its postcode. Where the key is
 * listed, a drawn value that is not listed with it gives way to one that is. For the rare keys that
 * are not listed, the drawn value stands.
 *
 * inputs:         the key; or a part, the number of a group of the column's own values
 * features:       the column's own value
 * numbers, texts: see model/combinations.h
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/datum.h"

#include "base/common.h"
#include "base/key_table.h"
#include "model/combinations.h"
#include "model/formula.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/filter.h"
#include "pg/transforms/plain.h"

typedef struct Value {
    Datum datum;
    bool is_null;
    double number;
    uint64 hash;
} Value;

typedef struct Entry {
    Value fields[MAX_LOOKUP_FIELDS];
    double weight;
    bool is_filtered_out;
    struct Entry *next; /* with the same key */
} Entry;

typedef struct Table {
    Combinations lookup;
    Entry *entries;
    KeyTable keys;
    Entry **firsts;  /* by the key's number */
    double *weights; /* likewise: of all its entries */
    PlainEncoder *plain;
    KeyTable values; /* for encoding groups: the values, and by their numbers, the groups */
    double *groups, unlisted_group;
} Table;

/* Equal values of a number type, and identical ones of any other, have the same hash. */
static inline uint64 hash_value(const ColumnType *type, Datum datum, bool is_null, double number)
{
    if (is_null)
        return 0;
    if (is_number(&type->number))
        return scramble((Cell){.number = number + 0.0}.key + 1);
    if (type->by_value)
        return scramble(datum + 1);
    if (type->length != -1)
        return hash_text(DatumGetPointer(datum), (int)datumGetSize(datum, false, type->length));
    const struct varlena *bytes = (struct varlena *)DatumGetPointer(datum);
    if (VARATT_IS_COMPRESSED(bytes) || VARATT_IS_EXTERNAL(bytes))
        bytes = PG_DETOAST_DATUM_PACKED(datum);
    return hash_text(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

static uint64 extend_key(uint64 key, uint64 hash)
{
    return scramble(key + GOLDEN_RATIO_BITS) ^ hash;
}

static Value parse_field(ColumnType *type, CombinationField field)
{
    Value value = {.is_null = !field.text && isnan(field.number), .number = field.number};
    if (field.text) {
        value.datum = parse_value(type, field.text);
        if (is_number(&type->number))
            value.number = number_from_datum(&type->number, value.datum);
    } else if (!value.is_null) {
        require_intact(is_number(&type->number), "a lookup does not suit its columns");
        value.datum = number_to_datum(&type->number, field.number);
    }
    value.hash = hash_value(type, value.datum, value.is_null, value.number);
    return value;
}

/* `types` are those of the key, and then the column's own. */
static Table *open_table(const Column *column, ColumnType **types)
{
    Table *table = ALLOCATE(Table, 1);
    const Combinations *lookup = &table->lookup;
    table->lookup = stored_combinations(column);
    table->entries = ALLOCATE(Entry, lookup->entry_count);
    table->firsts = ALLOCATE(Entry *, lookup->entry_count);
    table->weights = ALLOCATE(double, lookup->entry_count);
    for (int i = 0; i < lookup->entry_count; i++) {
        check_cancel();
        Entry *entry = &table->entries[i];
        uint64 key = 0;
        for (int field = 0; field <= lookup->key_count; field++)
            entry->fields[field] = parse_field(types[field], lookup->entries[i].fields[field]);
        for (int field = 0; field < lookup->key_count; field++)
            key = extend_key(key, entry->fields[field].hash);
        int number = key_table_add(&table->keys, key);
        entry->weight = lookup->entries[i].weight;
        entry->next = table->firsts[number];
        table->firsts[number] = entry;
        table->weights[number] += entry->weight;
    }
    return table;
}

static bool is_grouped(const Schema *schema, const Column *column)
{
    const Column *key = &schema->columns[column->inputs[0]];
    return key->is_part && &schema->columns[key->whole] == column;
}

static void describe(const Model *model, const Column *column, const double *rare_shares,
                     ColumnSummary *summary)
{
    if (model->schema.features[column->features[0]].kind == FEATURE_NUMBER) {
        summary->treatment = is_grouped(&model->schema, column) ? "number" : summary->treatment;
        return;
    }
    Combinations lookup = stored_combinations(column);
    KeyTable labels = {0};
    for (int i = 0; i < lookup.entry_count; i++) {
        const char *text = lookup.entries[i].fields[lookup.key_count].text;
        if (text)
            key_table_add(&labels, hash_text(text, (int)strlen(text)));
    }
    summary->categories =
        Max(labels.size, count_bins(&model->domains[column->features[0]], BIN_LABEL));
    summary->rare_share = rare_shares[column->features[0]];
    if (is_grouped(&model->schema, column))
        summary->treatment = "category";
}

static void index_groups(Table *table)
{
    table->groups = ALLOCATE(double, table->lookup.entry_count);
    for (int i = 0; i < table->lookup.entry_count; i++) {
        const Value *fields = table->entries[i].fields;
        table->groups[key_table_add(&table->values, fields[1].hash)] = fields[0].number;
        table->unlisted_group = fmax(table->unlisted_group, fields[0].number + 1);
    }
}

static uint64 real_hash(ColumnEncoder *column)
{
    double number = is_number(&column->type.number) ? real_number(column) : NAN;
    return hash_value(&column->type, column->value, column->is_null, number);
}

static void open_encoder(ColumnEncoder *column)
{
    ColumnType *types[MAX_LOOKUP_FIELDS];
    for (int i = 0; i < column->column->input_count; i++)
        types[i] = &read_input(column, i)->type;
    types[column->column->input_count] = &column->type;
    Table *table = column->state = open_table(column->column, types);
    table->plain = plain_encoder_open(column, encoder_feature(column, 0));
    if (is_grouped(column->schema, column->column))
        index_groups(table);
}

static bool real_key_is_listed(const ColumnEncoder *column, const Table *table)
{
    uint64 key = 0;
    for (int i = 0; i < table->lookup.key_count; i++)
        key = extend_key(key, real_hash(encoder_input(column, i)));
    return key_table_find(&table->keys, key) >= 0;
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    const Table *table = column->state;
    /* NULL too has a group, so this cannot be left to `split`. The part is encoded later. */
    if (table->groups) {
        int value = key_table_find(&table->values, real_hash(column));
        set_part(encoder_input(column, 0),
                 Int32GetDatum((int32)(value < 0 ? table->unlisted_group : table->groups[value])));
    }
    bool is_replaced = table->lookup.replaces_feature && real_key_is_listed(column, table);
    cells[column->column->features[0]] = is_replaced ? CELL_NULL : plain_cell(table->plain);
}

static void open_decoder(ColumnDecoder *column)
{
    require_own_feature(column, 0);
    ColumnType **types = ALLOCATE(ColumnType *, column->column->input_count + 1);
    for (int i = 0; i < column->column->input_count; i++) {
        ColumnDecoder *input = decoder_input(column, i);
        input->is_operand = is_number(&input->type->number);
        types[i] = input->type;
    }
    types[column->column->input_count] = column->type;
    const Table *table = column->state = open_table(column->column, types);
    require_intact(table->lookup.width <= 0 || is_number(&column->type->number),
                   "a lookup does not suit its columns");
    column->may_fail = table->lookup.width > 0 && has_stated_range(column);
}

static const Value *value_of(const Table *table, const Entry *entry)
{
    return &entry->fields[table->lookup.key_count];
}

/* The numbers that may stand where the entry's range is listed. */
static NumberRange tolerated_range(const Table *table, const Entry *entry)
{
    double start = value_of(table, entry)->number, width = table->lookup.width;
    if (width != OCTAVE_WIDTH)
        return (NumberRange){start - RANGE_MARGIN * width, start + (1 + RANGE_MARGIN) * width};
    double near = start / OCTAVE_MARGIN, far = start * OCTAVE_MARGIN;
    return (NumberRange){fmin(near, far), fmax(near, far)};
}

static bool is_listed(const ColumnDecoder *column, const Entry *entry, Datum datum, bool is_null)
{
    const Table *table = column->state;
    const NumberFormat *format = &column->type->number;
    double width = table->lookup.width, number = column->number;
    if (isnan(number) && !is_null && is_number(format))
        number = number_from_datum(format, datum);
    uint64 hash = hash_value(column->type, datum, is_null, number);
    for (; entry; entry = entry->next) {
        NumberRange range = tolerated_range(table, entry);
        if (value_of(table, entry)->hash == hash ||
            (width > 0 && number >= range.low && number <= range.high))
            return true;
    }
    return false;
}

static bool decode_entry(ColumnDecoder *column, int key, Datum *datum)
{
    const Table *table = column->state;
    const Entry *entry = table->firsts[key];
    uint64 bits = scramble(column_bits(column));
    double place = bits_to_unit(bits) * table->weights[key];
    for (; entry->next && place >= entry->weight; entry = entry->next)
        place -= entry->weight;
    const Value *value = value_of(table, entry);
    if (table->lookup.width > 0 && isfinite(value->number)) {
        double length = range_length(value->number, table->lookup.width);
        double number =
            round_to_grid(value->number + length * (place / entry->weight), table->lookup.grid);
        column->is_valid = !column->may_fail || is_in_bounds(column, number);
        return decode_number(column, number, datum);
    }
    column->number = value->number;
    *datum = value->datum;
    return !value->is_null;
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const Table *table = column->state;
    uint64 hash = 0;
    for (int i = 0; i < table->lookup.key_count; i++) {
        const ColumnDecoder *input = decoder_input(column, i);
        hash = extend_key(hash, hash_value(input->type, decoded_value(input),
                                           decoded_is_null(input), input->number));
    }
    int key = key_table_find(&table->keys, hash);
    bool is_replaced = table->lookup.replaces_feature;
    if (key >= 0 && is_replaced)
        return decode_entry(column, key, value);

    bool has_value =
        decode_draw(column, is_replaced ? draw_present(column, 0) : draw_own(column, 0), value);
    if (key >= 0)
        return is_listed(column, table->firsts[key], *value, !has_value)
                   ? has_value
                   : decode_entry(column, key, value);
    if (has_value || (!is_replaced && column->column->bounds.nullable))
        return has_value;
    /* Too few rows have keys that are not listed for their values to be learnt. */
    return decode_entry(column, (int)scale_bits(column_bits(column), table->keys.size), value);
}

static NumberRange extent(const ColumnDecoder *column)
{
    const Table *table = column->state;
    NumberRange range = plain_extent(column);
    for (int i = 0; i < table->lookup.entry_count; i++) {
        double number = value_of(table, &table->entries[i])->number;
        double end = number + range_length(number, table->lookup.width);
        range =
            (NumberRange){fmin(range.low, fmin(number, end)), fmax(range.high, fmax(number, end))};
    }
    return range;
}

static bool allows_entry(const Filter *filter, const Table *table, const Entry *entry)
{
    const Value *value = value_of(table, entry);
    if (table->lookup.width <= 0 || value->is_null)
        return filter_allows(filter, value->datum, value->is_null);
    NumberRange hull = filter_hull(filter), range = tolerated_range(table, entry);
    return hull.low <= range.high && hull.high >= range.low;
}

/*
 * Where a key has several entries, few draws are wasted on those that are not allowed: these go
 * last, and only as much of their weight stays as keeps the keys in proportion to each other.
 */
static void favour_allowed_entries(Table *table, const Filter *filter)
{
    double greatest_share = 0;
    for (int key = 0; key < table->keys.size; key++) {
        Entry *allowed = NULL, *others = NULL, **last = &allowed;
        double allowed_weight = 0;
        table->weights[key] = 0;
        for (Entry *entry = table->firsts[key], *next; entry; entry = next) {
            next = entry->next;
            entry->is_filtered_out |= !allows_entry(filter, table, entry);
            table->weights[key] += entry->weight;
            if (entry->is_filtered_out) {
                entry->next = others;
                others = entry;
            } else {
                allowed_weight += entry->weight;
                *last = entry;
                last = &entry->next;
            }
        }
        *last = others;
        table->firsts[key] = allowed;
        greatest_share = fmax(greatest_share, allowed_weight / table->weights[key]);
    }
    for (int key = 0; key < table->keys.size && greatest_share > 0; key++)
        table->weights[key] *= greatest_share;
}

/* If any listed key has an allowed value, the rare keys that are not listed are left out. */
static bool condition(ColumnDecoder *column, const Filter *filter)
{
    Table *table = column->state;
    if (table->lookup.replaces_feature && !column->decoder->is_splitting)
        favour_allowed_entries(table, filter);
    bool is_narrowed = false;
    for (int field = 0; field < table->lookup.key_count && !filter->allows_any_value; field++) {
        Filter *keys = new_filter(decoder_input(column, field), table->lookup.entry_count);
        for (int i = 0; i < table->lookup.entry_count; i++) {
            const Value *key = &table->entries[i].fields[field];
            SpanEnd end = {true, key->number, key->datum};
            if (!allows_entry(filter, table, &table->entries[i]))
                continue;
            if (key->is_null)
                keys->allows_null = true;
            else
                keys->spans[keys->span_count++] = (Span){end, end, .is_point = true};
        }
        is_narrowed = keys->span_count > 0 || keys->allows_null;
        sort_points(keys);
        if (is_narrowed)
            apply_filter(keys);
    }
    if (!filter->allows_any_value && (!is_narrowed || !table->lookup.replaces_feature))
        condition_value(filter, 0);
    if (table->lookup.width <= 0)
        require_points_met(filter, domain_of(column, 0));
    return false;
}

const Transform LOOKUP_TRANSFORM = {
    "lookup",         .describe = describe,         .open_encoder = open_encoder,
    .encode = encode, .open_decoder = open_decoder, .decode = decode,
    .extent = extent, .condition = condition,
};
