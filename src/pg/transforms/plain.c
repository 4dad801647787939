#include "pg/transforms/plain.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/filter.h"

/* Beyond it, a value that is not on a public list byte for byte counts as absent from it. */
#define MAX_LABELS_COMPARED 256
/* A smaller rare tail is listed in the catalog, but not announced. */
#define NOTABLE_SHARE 0.01

void describe_plain(const Model *model, const Column *column, const double *rare_shares,
                    ColumnSummary *summary)
{
    int feature = column->features[0];
    const Domain *domain = &model->domains[feature];
    int labels = count_bins(domain, BIN_LABEL);
    bool has_rare = count_bins(domain, BIN_RARE) > 0;
    if (labels == 0 && !has_rare && count_bins(domain, BIN_NUMBERS) == 0) {
        *summary =
            (ColumnSummary){"null", "too few rows have a value in it", NONE, .made_up = "NULL"};
        return;
    }
    if (model->schema.features[feature].kind == FEATURE_NUMBER)
        return;
    summary->categories = labels;
    summary->rare_share = rare_shares[feature];
    summary->has_only_placeholders = labels == 0 && has_rare;
    if (summary->has_only_placeholders || summary->rare_share >= NOTABLE_SHARE) {
        summary->made_up = "placeholders";
        summary->reason = labels == 0
                              ? "no value is shared by enough rows to be released"
                              : psprintf("about %.0f%% of its values are too rare to be released",
                                         100 * summary->rare_share);
    }
    if (summary->has_only_placeholders)
        summary->treatment = "placeholder";
}

typedef struct PublicLabel {
    Label label;
    int position;
    Datum value;
} PublicLabel;

struct PlainEncoder {
    ColumnEncoder *column;
    const Feature *feature;
    PublicLabel *labels; /* sorted */
    FmgrInfo *equality;  /* set where 1.0 and 1.00, or CA and ca, may be the same public label */
};

static int compare_labels(const void *left, const void *right)
{
    const Label *a = left, *b = right;
    return a->length != b->length ? COMPARE(a->length, b->length)
                                  : memcmp(a->text, b->text, a->length);
}

PlainEncoder *plain_encoder_open(ColumnEncoder *column, const Feature *feature)
{
    PlainEncoder *plain = ALLOCATE(PlainEncoder, 1);
    *plain = (PlainEncoder){column, feature};
    if (feature->kind != FEATURE_PUBLIC_LABELS)
        return plain;
    ColumnType *type = &column->type;
    if (feature->label_count <= MAX_LABELS_COMPARED && !type->is_text &&
        get_typtype(type->base) == TYPTYPE_BASE && !type_is_array(type->base))
        plain->equality = equality_function(type);
    plain->labels = ALLOCATE(PublicLabel, feature->label_count);
    for (int i = 0; i < feature->label_count; i++) {
        const char *text = feature->labels[i];
        plain->labels[i] = (PublicLabel){{text, strlen(text)}, i};
        if (plain->equality)
            plain->labels[i].value = parse_value(type, text);
    }
    qsort(plain->labels, feature->label_count, sizeof(PublicLabel), compare_labels);
    return plain;
}

/* A stated bound holds for infinities too, and for NaN, which PostgreSQL sorts last. */
static Cell bounded_cell(const Feature *feature, const NumberFormat *format, double number)
{
    if (feature->max < format->max)
        number = fmin(number, feature->max);
    if (feature->min > format->min && number < feature->min)
        number = feature->min;
    return number_cell(feature, number);
}

static int public_position(const PlainEncoder *plain, Label label)
{
    const ColumnEncoder *column = plain->column;
    int count = plain->feature->label_count;
    if (!label.text)
        return count;
    const PublicLabel *found =
        bsearch(&label, plain->labels, count, sizeof(PublicLabel), compare_labels);
    for (int i = 0; !found && plain->equality && i < count; i++)
        if (DatumGetBool(FunctionCall2Coll(plain->equality, column->type.collation, column->value,
                                           plain->labels[i].value)))
            found = &plain->labels[i];
    return found ? found->position : count;
}

Cell plain_cell(const PlainEncoder *plain)
{
    ColumnEncoder *column = plain->column;
    const Feature *feature = plain->feature;
    if (column->is_null)
        return null_cell(column, feature);
    if (feature->kind == FEATURE_NUMBER)
        return bounded_cell(feature, &column->type.number, real_number(column));
    if (feature->kind == FEATURE_PRIVATE_LABELS)
        return private_label_cell(column, real_label(column));
    return (Cell){.key = public_position(plain, real_label(column))};
}

void open_plain_encoder(ColumnEncoder *column)
{
    column->state = plain_encoder_open(column, encoder_feature(column, 0));
}

void encode_plain(ColumnEncoder *column, Cell *cells)
{
    cells[column->column->features[0]] = plain_cell(column->state);
}

static void open_decoder(ColumnDecoder *column)
{
    require_own_feature(column, 0);
    column->may_fail = may_lack_value(column);
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    return decode_draw(column, draw_own(column, 0), value);
}

NumberRange plain_extent(const ColumnDecoder *column)
{
    return feature_extent(column, 0);
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    condition_value(filter, 0);
    require_points_met(filter, domain_of(column, 0));
    return !column->column->is_part;
}

#define PLAIN_FUNCTIONS                                                                            \
    .describe = describe_plain, .open_encoder = open_plain_encoder, .encode = encode_plain,        \
    .open_decoder = open_decoder, .decode = decode, .extent = plain_extent, .condition = condition

const Transform NUMBER_TRANSFORM = {"number", PLAIN_FUNCTIONS};
const Transform CATEGORY_TRANSFORM = {"category", PLAIN_FUNCTIONS};
