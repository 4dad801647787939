#include "pg/introspect/probe.h"

#include <math.h>

#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "base/common.h"
#include "discovery/contents.h"
#include "pg/introspect/describe.h"
#include "pg/introspect/parts.h"
#include "pg/introspect/purposes.h"
#include "pg/types/fresh.h"

/* Of the table's budget. What is not spent, which is nearly all if nothing is found, goes back. */
#define PROBE_SHARE 0.1
/* For a rough idea of the rows that a category needs: its deviations, and the labels' budget. */
#define THRESHOLD_DEVIATIONS 6
#define LABEL_SHARE 0.3

static ColumnType source_type(Oid source, const char *name)
{
    Oid type, collation;
    int32 typmod;
    get_atttypetypmodcoll(source, get_attnum(source, name), &type, &typmod, &collation);
    return column_type(type, typmod, collation);
}

static bool holds_tags(const ColumnType *type)
{
    Oid element = get_element_type(type->base);
    return OidIsValid(element) && !type->holds_domain &&
           (TypeCategory(element) == TYPCATEGORY_STRING || type_is_enum(element) ||
            element == INT2OID || element == INT4OID || element == INT8OID);
}

static bool is_read_by_another(const Schema *schema, int column)
{
    for (int i = 0; i < schema->column_count; i++)
        if (i != column && column_depends_on(schema, i, column))
            return true;
    return false;
}

/* Text that is not named like a key gets a new placeholder in each row anyway, if none repeats. */
static bool may_be_key(const Schema *schema, int index, ColumnType *type, bool is_named_like_key)
{
    const Column *column = &schema->columns[index];
    bool is_integer = is_number(&type->number) && (can_have_format(type) || type->base == INT2OID);
    return (is_integer || type->base == UUIDOID || (type->is_text && is_named_like_key)) &&
           column_is_plain(column) && column_feature(column) != schema->target_feature &&
           fresh_values(column, type).capacity >= PG_INT16_MAX &&
           !is_read_by_another(schema, index);
}

static Candidate candidate_of(const Schema *schema, int index, ColumnType *type,
                              const ColumnOptions *options)
{
    const Column *column = &schema->columns[index];
    const ContentOptions *contents = &options->contents;
    Candidate candidate = {
        PROBED_OTHER, .is_named_like_key = type->base == UUIDOID || is_named_like_key(column->name),
        .is_named_like_code = is_named_like_code(column->name)};
    bool is_free =
        (column_is_plain(column) || column->transform == TRANSFORM_GAP || type->base == JSONOID) &&
        column->bounds.kind != FEATURE_PUBLIC_LABELS && !options->skip && !options->supplied &&
        !contents->is_stated;
    if (!is_free)
        return candidate;
    if (type->base == JSONOID || type->base == JSONBOID || contents->is_document) {
        candidate.type = PROBED_DOCUMENT;
        candidate.may_be_document = !contents->forbids_members;
    } else if (holds_tags(type) && !contents->forbids_members) {
        candidate.type = PROBED_ARRAY;
    } else {
        candidate.may_be_key = !contents->forbids_key && !options->min && !options->max &&
                               may_be_key(schema, index, type, candidate.is_named_like_key);
        candidate.may_have_format = can_have_format(type) && !contents->forbids_format &&
                                    (type->is_text || column->bounds.max >= LEAST_INTEGER_DATE);
        candidate.may_be_document = type->is_text && !contents->forbids_members;
        candidate.type = type->is_text              ? PROBED_TEXT
                         : is_number(&type->number) ? PROBED_INTEGER
                                                    : PROBED_OTHER;
    }
    return candidate;
}

/* A schema of the candidates alone, whose column i is candidate i. */
static Schema list_candidates(Oid source, const Schema *schema, const Options *options,
                              bool only_documents, Candidate *candidates)
{
    Schema probe = {schema->encoding, schema->time_zone, ALLOCATE(Column, schema->column_count),
                    .target_feature = NONE};
    for (int i = 0; i < schema->column_count; i++) {
        char *name = schema->columns[i].name;
        const ColumnOptions *own = column_options(options, name);
        ColumnType type = source_type(source, name);
        Candidate candidate = candidate_of(schema, i, &type, own);
        bool is_wanted = candidate.may_have_format || candidate.may_be_document ||
                         candidate.may_be_key || candidate.type == PROBED_ARRAY;
        if (only_documents ? !own->contents.is_document : !is_wanted)
            continue;
        int index = probe.column_count++;
        Column *column = &probe.columns[index];
        *column = (Column){name, .transform = TRANSFORM_PROBE};
        add_number(column, candidate.type);
        int last = candidate.type == PROBED_OTHER  ? PROBE_FINGERPRINT
                   : candidate.type == PROBED_TEXT ? PROBE_SHAPE
                                                   : PROBE_DETAIL;
        for (int slot = 0; slot <= last; slot++)
            add_feature(&probe, index, (Feature){FEATURE_PRIVATE_LABELS, true});
        candidate.features = column->features;
        candidates[index] = candidate;
    }
    return probe;
}

static Options *copy_options(const Options *options, int more_columns)
{
    Options *copy = duplicate(options, 1, sizeof *options);
    copy->columns = ALLOCATE(ColumnOptions, options->column_count + more_columns);
    for (int i = 0; i < options->column_count; i++)
        copy->columns[i] = options->columns[i];
    return copy;
}

static void add_finding(Options *options, char *name, const Candidate *candidate)
{
    ColumnOptions *own = (ColumnOptions *)column_options(options, name);
    if (!own->name) {
        own = &options->columns[options->column_count++];
        own->name = name;
    }
    ContentOptions *contents = &own->contents;
    contents->format = candidate->format;
    contents->has_only_format = candidate->has_only_format;
    contents->members = candidate->members;
    contents->is_set = candidate->type == PROBED_ARRAY;
    contents->is_key = candidate->is_key;
    contents->is_document = candidate->is_document;
}

static const Options *probe_once(Probing probing, const Schema *schema, const Options *options,
                                 bool only_documents)
{
    Candidate *candidates = ALLOCATE(Candidate, schema->column_count);
    Schema probe = list_candidates(probing.source, schema, options, only_documents, candidates);
    if (probe.column_count == 0)
        return options;
    double label_cost = LABEL_SHARE * probing.table_share * budget_remaining(probing.budget) /
                        Max(schema->feature_count, 1);
    Curator *curator = curator_open(probing.budget, PROBE_SHARE * probing.table_share,
                                    options->max_rows_per_unit, probe.feature_count);
    probing.scan(curator, &probe, probing.context);
    discover_contents(curator, candidates, probe.column_count,
                      THRESHOLD_DEVIATIONS * curator_noise(curator, label_cost));
    curator_close(curator);

    Options *amended = NULL;
    int features = schema->feature_count;
    for (int i = 0; i < options->column_count; i++)
        features += options->columns[i].contents.is_stated
                        ? 0
                        : 2 + options->columns[i].contents.members.count;
    for (int i = 0; i < probe.column_count; i++) {
        const Candidate *found = &candidates[i];
        if (!found->format && found->members.count == 0 && !found->is_key && !found->is_document)
            continue;
        features += 2 + found->members.count;
        if (features > MAX_LEARNT_FEATURES)
            break;
        amended = amended ? amended : copy_options(options, probe.column_count);
        add_finding(amended, probe.columns[i].name, found);
    }
    return amended ? amended : options;
}

/* Text that turns out to hold JSON needs a second scan, for its keys. */
const Options *probe_source(Probing probing, const Schema *schema, const Options *options)
{
    return probe_once(probing, schema, probe_once(probing, schema, options, false), true);
}
