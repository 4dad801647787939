#include "pg/transforms/decoder.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/common.h"
#include "pg/transforms/bins.h"
#include "pg/types/enums.h"
#include "pg/util/query.h"

/* Each placeholder of a rare tail then has a small share beside those of the released labels. */
#define RARE_PLACEHOLDERS_PER_LABEL 4

/* Draws one feature alone, among the values that apply. Opened on first use. */
typedef struct Resampler {
    bool is_open;
    Sampler *sampler; /* NULL if it has no such values */
    Draw *draws;
} Resampler;

static Oid owner_of(Oid relation)
{
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
    return HeapTupleIsValid(tuple) ? ((Form_pg_class)GETSTRUCT(tuple))->relowner : GetUserId();
}

/* A type that has been renamed since is still that of the relation's column. */
static ColumnType find_type(const Column *column, Oid relation)
{
    TypeName *name = linitial(raw_parser(column->type_name, RAW_PARSE_TYPE_NAME));
    AttrNumber attribute = column->is_part ? InvalidAttrNumber : get_attnum(relation, column->name);
    Oid type = LookupTypeNameOid(NULL, name, attribute > 0), collation;
    int32 typmod;
    if (OidIsValid(type)) {
        typenameTypeIdAndMod(NULL, name, &type, &typmod);
        collation = get_typcollation(type);
    } else {
        get_atttypetypmodcoll(relation, attribute, &type, &typmod, &collation);
    }
    require_intact(get_typtype(type) != TYPTYPE_PSEUDO, "a column's type cannot be stored");
    if (column->collation) {
        Oid named =
            get_collation_oid(textToQualifiedNameList(cstring_to_text(column->collation)), true);
        collation = OidIsValid(named) ? named : collation;
    }
    ColumnType found = column_type(type, typmod, collation);
    if (column->enum_label_count > 0)
        found.enum_renames =
            find_enum_renames(enum_inside(type), column->enum_labels, column->enum_label_count);
    else if (type_is_enum(found.base))
        found.enum_renames =
            find_lone_rename(found.base, column->bounds.labels, column->bounds.label_count);
    return found;
}

/* The relation that has this table's columns, if it is still where training put it. */
static Oid find_own_relation(const Model *model, Oid relation)
{
    Oid own =
        model->name ? get_relname_relid(model->name, get_rel_namespace(relation)) : InvalidOid;
    return OidIsValid(own) ? own : relation;
}

static Row *open_row(const Model *model, Oid relation)
{
    const Schema *schema = &model->schema;
    Oid owner = owner_of(relation), own = find_own_relation(model, relation);
    ColumnType *types = ALLOCATE(ColumnType, schema_width(schema));
    /* Whoever samples may lack USAGE on a type's schema. */
    SavedRole saved = become_role(owner);
    for (int i = 0; i < schema_width(schema); i++) {
        const Column *column = &schema->columns[i];
        types[i] = column->type_name ? find_type(column, own) : types[column->whole];
    }
    restore_role(saved);
    return row_open(schema, types, owner);
}

static Bitmapset *trace_to_depth(Decoder *decoder, const Bitmapset *columns, int depth)
{
    require_intact(depth <= schema_width(&decoder->model->schema), "a column is made from itself");
    check_stack_depth();
    Bitmapset *sources = NULL;
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;) {
        ColumnDecoder *column = &decoder->columns[i];
        if (!column->sources)
            column->sources = bms_add_member(trace_to_depth(decoder, column->inputs, depth + 1), i);
        sources = bms_add_members(sources, column->sources);
    }
    return sources;
}

Bitmapset *trace_sources(Decoder *decoder, const Bitmapset *columns)
{
    return trace_to_depth(decoder, columns, 0);
}

static ColumnDecoder new_column(Decoder *decoder, int index)
{
    const Column *stored = &decoder->model->schema.columns[index];
    ColumnType *type = &decoder->row->types[index];
    ColumnDecoder column = {decoder, stored, transform_of(stored), index, type};
    column.fresh = fresh_values(stored, type);
    for (int i = 0; i < stored->input_count; i++)
        column.inputs = bms_add_member(column.inputs, stored->inputs[i]);
    return column;
}

Decoder *decoder_open(const Model *model, Oid relation)
{
    const Schema *schema = &model->schema;
    int width = schema_width(schema);
    Decoder *decoder = ALLOCATE(Decoder, 1);
    *decoder = (Decoder){model,
                         relation,
                         open_row(model, relation),
                         CurrentMemoryContext,
                         ALLOCATE(ColumnDecoder, width),
                         ALLOCATE(ParentRows, schema->parent_count)};
    for (int i = 0; i < schema->parent_count; i++)
        decoder->parents[i].count = schema->parents[i].key_count;
    for (int i = 0; i < width; i++)
        decoder->columns[i] = new_column(decoder, i);
    for (ColumnDecoder *column = decoder->columns; column < decoder->columns + width; column++)
        if (column->transform->open_decoder)
            column->transform->open_decoder(column);
    for (int i = 0; i < width; i++)
        trace_sources(decoder, bms_make_singleton(i));
    return decoder;
}

static void prepare_labels(ColumnDecoder *column)
{
    if (column->column->feature_count == 0 || column->labels)
        return;
    int bins = 0, labels = 0;
    FOR_EACH_BIN(bin, domain_of(column, 0)) {
        bins++;
        labels += bin->kind == BIN_LABEL;
    }
    column->labels = ALLOCATE(CachedValue, labels > 0 ? bins : 0);
    if (!column->decoder->model->is_prior)
        column->rare_pool = (uint64)RARE_PLACEHOLDERS_PER_LABEL * labels;
}

static void append_in_order(Decoder *decoder, const Bitmapset *columns, Bitmapset **done,
                            DecodeOrder *order)
{
    check_stack_depth();
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;) {
        if (bms_is_member(i, *done))
            continue;
        *done = bms_add_member(*done, i);
        append_in_order(decoder, decoder->columns[i].inputs, done, order);
        prepare_labels(&decoder->columns[i]);
        order->columns[order->count++] = &decoder->columns[i];
    }
}

DecodeOrder prepare_columns(Decoder *decoder, const Bitmapset *columns, Bitmapset **done)
{
    DecodeOrder order = {ALLOCATE(ColumnDecoder *, schema_width(&decoder->model->schema))};
    append_in_order(decoder, columns, done, &order);
    return order;
}

bool decoder_start(Decoder *decoder, uint64 seed, const Bitmapset *columns)
{
    const Schema *schema = &decoder->model->schema;
    bool *wanted = ALLOCATE(bool, schema->feature_count);
    for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
        for (int slot = 0; slot < schema->columns[i].feature_count; slot++)
            wanted[schema->columns[i].features[slot]] = true;
    decoder->seed = seed;
    decoder->draws = ALLOCATE(Draw, schema->feature_count);
    decoder->resamplers = ALLOCATE(Resampler, schema->feature_count);
    decoder->sampler =
        sampler_open(decoder->model, seed, wanted, decoder->conditions, decoder->condition_count);
    return decoder->sampler != NULL;
}

void draw_features(Decoder *decoder, uint32 attempt, Draw *draws)
{
    decoder->attempt = attempt;
    sampler_draw(decoder->sampler, decoder->row_number, attempt, draws);
}

static bool decode_overridden(ColumnDecoder *column, Datum *value)
{
    if (column->override.is_null)
        return false;
    if (column->transform->identify)
        return column->transform->identify(column, value);
    *value = column->override.value;
    if (column->override.number != 0)
        column->number = column->override.number;
    return true;
}

void decode_columns(Decoder *decoder, DecodeOrder order)
{
    Row *row = decoder->row;
    for (int i = 0; i < order.count; i++) {
        ColumnDecoder *column = order.columns[i];
        Datum *value = &row->values[column->index];
        column->is_valid = true;
        column->number = NAN;
        bool has_value = unlikely(column->override.is_set)
                             ? decode_overridden(column, value)
                             : column->transform->decode(column, value);
        row->nulls[column->index] = !has_value;
        if (!has_value)
            column->is_valid &= !must_have_value(column);
        else if (unlikely(column->is_operand) && isnan(column->number))
            column->number = number_from_datum(&column->type->number, *value);
    }
}

static void open_resampler(Decoder *decoder, int feature, bool null_applies)
{
    const Model *model = decoder->model;
    MemoryContext caller = MemoryContextSwitchTo(decoder->memory);
    Condition applies = {feature, null_applies, .allow_rare = true, .range_count = 1,
                         .ranges = &(NumberRange){-INFINITY, null_applies ? INFINITY : NAN}};
    applies.labels = list_labels(&model->domains[feature], &applies.label_count);
    Condition *conditions = ALLOCATE(Condition, decoder->condition_count + 1);
    for (int i = 0; i < decoder->condition_count; i++)
        conditions[i] = decoder->conditions[i];
    conditions[decoder->condition_count] = applies;

    bool *wanted = ALLOCATE(bool, model->schema.feature_count);
    wanted[feature] = true;
    decoder->resamplers[feature] = (Resampler){
        true, sampler_open(model, decoder->seed, wanted, conditions, decoder->condition_count + 1),
        ALLOCATE(Draw, model->schema.feature_count)};
    MemoryContextSwitchTo(caller);
}

static pg_noinline const Draw *resample(ColumnDecoder *column, int slot, bool null_applies)
{
    Decoder *decoder = column->decoder;
    int feature = column->column->features[slot];
    const Resampler *resampler = &decoder->resamplers[feature];
    if (!resampler->is_open)
        open_resampler(decoder, feature, null_applies);
    if (!resampler->sampler)
        return draw_of(column, slot);
    sampler_draw(resampler->sampler, decoder->row_number, (uint32)column_bits(column) | 1,
                 resampler->draws);
    return &resampler->draws[feature];
}

const Draw *draw_present(ColumnDecoder *column, int slot)
{
    const Draw *draw = draw_of(column, slot);
    return draw->bin->kind == BIN_NULL ? resample(column, slot, false) : draw;
}

const Draw *draw_not_nan(ColumnDecoder *column, int slot)
{
    const Draw *draw = draw_of(column, slot);
    return draw->bin->kind == BIN_NUMBERS && isnan(draw->number) ? resample(column, slot, true)
                                                                 : draw;
}

bool decode_unusual_draw(ColumnDecoder *column, const Draw *draw, Datum *value)
{
    if (draw->bin->kind == BIN_LABEL) {
        MemoryContext caller = MemoryContextSwitchTo(column->decoder->memory);
        *value = parse_value(column->type, draw->bin->label);
        column->labels[draw->bin_index] = (CachedValue){*value, true};
        MemoryContextSwitchTo(caller);
        return true;
    }
    if (draw->bin->kind != BIN_RARE || column->fresh.capacity == 0)
        return false;
    *value = fresh_value(&column->fresh, column->rare_pool
                                             ? scale_bits(column_bits(column), column->rare_pool)
                                             : (uint64)column->decoder->row_number);
    return true;
}

static bool holds_numbers(const ColumnDecoder *column, int slot)
{
    const Feature *features = column->decoder->model->schema.features;
    return features[column->column->features[slot]].kind == FEATURE_NUMBER;
}

void require_own_feature(const ColumnDecoder *column, int slot)
{
    require_intact(slot >= column->column->feature_count ||
                       (holds_numbers(column, slot) ? is_number(&column->type->number) : slot == 0),
                   "a column's values do not suit its type");
}

void require_number_feature(const ColumnDecoder *column, int slot)
{
    require_intact(slot >= column->column->feature_count || holds_numbers(column, slot),
                   "a feature does not suit its column");
}

bool must_have_value(const ColumnDecoder *column)
{
    return !column->column->bounds.nullable && !column->column->is_part;
}

bool may_lack_value(const ColumnDecoder *column)
{
    if (!must_have_value(column) || column->column->feature_count == 0)
        return false;
    const Domain *domain = domain_of(column, 0);
    return count_bins(domain, BIN_NULL) > 0 ||
           (count_bins(domain, BIN_RARE) > 0 && count_choices(column) == 0);
}

bool has_stated_range(const ColumnDecoder *column)
{
    const Feature *bounds = &column->column->bounds;
    const NumberFormat *format = &column->type->number;
    return is_number(format) && bounds->kind == FEATURE_NUMBER &&
           (bounds->min > format->min || bounds->max < format->max);
}

bool is_in_bounds(const ColumnDecoder *column, double number)
{
    const Feature *bounds = &column->column->bounds;
    return (number >= bounds->min && number <= bounds->max) ||
           (!isfinite(number) && (number < 0 ? bounds->min <= column->type->number.min
                                             : bounds->max >= column->type->number.max));
}

NumberRange column_extent(const ColumnDecoder *column)
{
    check_stack_depth();
    return column->transform->extent ? column->transform->extent(column)
                                     : (NumberRange){-INFINITY, INFINITY};
}

uint64 count_choices(const ColumnDecoder *column)
{
    return takes_parent_rows(column) ? column->decoder->parents[column->column->parent].count
                                     : column->fresh.capacity;
}

uint64 key_digit(const ColumnDecoder *column, uint64 ordinal)
{
    if (column->divisor <= 1)
        return ordinal + column->shift;
    uint64 digit = ordinal / column->divisor;
    /* A link table's first rows would otherwise all take the same row of its second parent. */
    if (takes_parent_rows(column))
        digit += scale_bits(scramble(ordinal % column->divisor + 1), count_choices(column));
    return digit;
}
