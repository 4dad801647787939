/*
 * The cells from which discovery/contents.h learns what a column holds. No model stores it.
 *
 * features: as discovery/contents.h lists them
 * numbers:  its ProbedType
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "discovery/contents.h"
#include "pg/transforms/decoder.h"
#include "pg/transforms/encoder.h"
#include "pg/types/documents.h"

#define MAX_KEY_BYTES 128
#define MAX_LIST_BYTES 8192

typedef struct Probe {
    uint64 hash;
    ShapeKind kind;
    Label shape, detail;
    char shape_text[MAX_SHAPE_BYTES];
} Probe;

static uint64 hash_of(const char *bytes, size_t length)
{
    return hash_bytes_extended((const unsigned char *)bytes, (int)length, 0);
}

static void take_shape(Probe *probe, const char *source, size_t length)
{
    probe->kind = shape_of(source, length, probe->shape_text);
    if (probe->kind == SHAPE_TIME || probe->kind == SHAPE_NUMBER)
        probe->shape = (Label){probe->shape_text, strlen(probe->shape_text)};
}

static void probe_text(ColumnEncoder *column, Probe *probe)
{
    Label label = real_label(column);
    if (label.text) {
        probe->hash = hash_of(label.text, label.length);
        take_shape(probe, label.text, label.length);
    } else if (column->type.is_text && read_document(&column->type, column->value)) {
        probe->kind = SHAPE_DOCUMENT;
    }
}

/* Zero, a negative number or all nines stands for a missing date. */
static void probe_integer(ColumnEncoder *column, Probe *probe, Cell *block)
{
    double number = real_number(column);
    int64 whole = column->type.base == INT8OID ? DatumGetInt64(column->value)
                  : fabs(number) < 1e18        ? (int64)number
                                               : 0;
    probe->hash = scramble((uint64)whole);
    *block = fingerprint_cell(scramble((uint64)whole / ID_BLOCK), SHAPE_OTHER);
    if (whole >= LEAST_INTEGER_DATE) {
        char digits[MAXINT8LEN + 1];
        take_shape(probe, digits, pg_lltoa(whole, digits));
        if (probe->kind != SHAPE_TIME)
            *probe = (Probe){probe->hash, digits[strspn(digits, "9")] ? SHAPE_OTHER : SHAPE_BLANK};
    } else if (whole <= 0) {
        probe->kind = SHAPE_BLANK;
    }
}

static bool is_plain_text(const char *source, int length)
{
    for (int i = 0; i < length; i++)
        if ((unsigned char)source[i] < ' ')
            return false;
    return length > 0 && length <= MAX_KEY_BYTES && pg_verifymbstr(source, length, true);
}

static LeafKind leaf_kind(const JsonbValue *value)
{
    switch (value->type) {
    case jbvString:
        return LEAF_TEXT;
    case jbvNumeric:
        return DatumGetInt32(
                   DirectFunctionCall1(numeric_scale, NumericGetDatum(value->val.numeric))) > 0
                   ? LEAF_NUMBER
                   : LEAF_INTEGER;
    case jbvBool:
        return LEAF_BOOLEAN;
    case jbvNull:
        return LEAF_NULL;
    default:
        return LEAF_JSON;
    }
}

/* Lists a document's members, and picks the one with the least hash of itself and the document. */
typedef struct Listing {
    StringInfoData list, path;
    uint64 salt, least_hash;
    Label picked;
    JsonbValue picked_value;
} Listing;

static void list_members(Listing *listing, JsonbContainer *object, int depth)
{
    JsonbIterator *iterator = JsonbIteratorInit(object);
    JsonbValue key, value;
    StringInfo path = &listing->path;
    int start = path->len;
    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        JsonbIteratorNext(&iterator, &value, true);
        if (!is_plain_text(key.val.string.val, key.val.string.len))
            continue;
        path->len = start;
        appendBinaryStringInfo(path, key.val.string.val, key.val.string.len);
        if (value.type == jbvBinary && JsonContainerIsObject(value.val.binary.data) &&
            JsonContainerSize(value.val.binary.data) > 0 && depth < MAX_MEMBER_DEPTH) {
            appendStringInfoString(path, PATH_SEPARATOR);
            list_members(listing, value.val.binary.data, depth + 1);
            continue;
        }
        appendStringInfoString(path, KIND_MARK);
        appendStringInfoChar(path, (char)leaf_kind(&value));
        uint64 hash = scramble(hash_of(path->data, path->len) ^ listing->salt);
        if (hash <= listing->least_hash) {
            listing->least_hash = hash;
            listing->picked = (Label){pstrdup(path->data), path->len};
            listing->picked_value = value;
        }
        appendBinaryStringInfo(&listing->list, path->data, path->len);
        appendStringInfoString(&listing->list, MEMBER_END);
    }
}

static void probe_document(ColumnEncoder *column, Probe *probe)
{
    JsonbContainer *document = read_document(&column->type, column->value);
    if (!document)
        return;
    const struct varlena *bytes = PG_DETOAST_DATUM_PACKED(column->value);
    Listing listing = {.salt = hash_of(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)),
                       .least_hash = PG_UINT64_MAX};
    initStringInfo(&listing.list);
    initStringInfo(&listing.path);
    list_members(&listing, document, 1);
    const JsonbValue *picked = &listing.picked_value;
    if (listing.picked.text && picked->type == jbvString &&
        is_plain_text(picked->val.string.val, picked->val.string.len))
        take_shape(probe, picked->val.string.val, picked->val.string.len);
    probe->detail = listing.picked;
    if (probe->shape.text)
        probe->detail = (Label){psprintf("%s%s", listing.picked.text, probe->shape.text),
                                listing.picked.length + probe->shape.length};
    probe->kind = SHAPE_DOCUMENT;
    probe->shape =
        (Label){listing.list.len <= MAX_LIST_BYTES ? listing.list.data : NULL, listing.list.len};
}

static void probe_array(ColumnEncoder *column, Probe *probe)
{
    Label label = real_label(column);
    if (!label.text)
        return;
    probe->hash = hash_of(label.text, label.length);
    List *elements = element_texts(column->value);
    const char *picked =
        elements ? list_nth(elements, (int)scale_bits(scramble(probe->hash), list_length(elements)))
                 : "";
    if (is_plain_text(picked, (int)strlen(picked)))
        probe->detail = (Label){picked, strlen(picked)};
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    const int *features = column->column->features;
    int count = column->column->feature_count;
    for (int i = 0; i < count; i++)
        cells[features[i]] = CELL_NULL;
    if (column->is_null)
        return;
    Probe probe = {.kind = SHAPE_OTHER};
    ProbedType type = (ProbedType)column->column->numbers[0];
    if (type == PROBED_INTEGER)
        probe_integer(column, &probe, &cells[features[PROBE_DETAIL]]);
    else if (type == PROBED_DOCUMENT)
        probe_document(column, &probe);
    else if (type == PROBED_ARRAY)
        probe_array(column, &probe);
    else
        probe_text(column, &probe);
    cells[features[PROBE_FINGERPRINT]] = fingerprint_cell(probe.hash, probe.kind);
    if (probe.shape.text && count > PROBE_SHAPE)
        cells[features[PROBE_SHAPE]] = private_label_cell(column, probe.shape);
    if (probe.detail.text)
        cells[features[PROBE_DETAIL]] = private_label_cell(column, probe.detail);
}

static void open_decoder(ColumnDecoder *column)
{
    require_intact(false, "a column has no way to be made");
}

const Transform PROBE_TRANSFORM = {"probe", .encode = encode, .open_decoder = open_decoder};
