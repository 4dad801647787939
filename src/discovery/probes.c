#include "discovery/probes.h"

#include "base/common.h"

/* An expression's inputs are not known here, so a computed column could close a circle. */
static bool is_probed(const Column *column)
{
    return column_is_plain(column) ||
           (column->transform == TRANSFORM_GAP && column->feature_count > 0) ||
           (column->transform == TRANSFORM_LINKED && column->bounds.kind == FEATURE_NUMBER);
}

Probes list_probes(const Schema *schema, const ColumnTraits *traits)
{
    int width = schema_width(schema);
    Probes probes = {ALLOCATE(Probe, width), .schema = *schema};
    probes.schema.columns = duplicate(schema->columns, width, sizeof(Column));
    probes.schema.features = NULL;
    probes.schema.feature_count = 0;
    for (int i = 0; i < width; i++) {
        const Column *column = &schema->columns[i];
        probes.schema.columns[i].feature_count = 0;
        if (!is_probed(column))
            continue;
        bool is_number = column->bounds.kind == FEATURE_NUMBER;
        set_transform(&probes.schema.columns[i], is_number ? TRANSFORM_NUMBER : TRANSFORM_CATEGORY,
                      "");
        Feature feature = column->bounds;
        feature.nullable = true;
        probes.items[probes.count++] = (Probe){
            .feature = add_feature(&probes.schema, i, feature),
            .column = i,
            .modelled = i,
            .name = column->name,
            .bounds = column->bounds,
            .scale = is_number ? traits[i].scale : SCALE_LABEL,
            .traits = &traits[i],
            .is_target = column->feature_count > 0 && column->features[0] == schema->target_feature,
            .is_operand_only = !column_is_modelled(column),
        };
    }
    return probes;
}

bool are_comparable(const Probe *a, const Probe *b)
{
    return a->scale != SCALE_LABEL && (a->scale == b->scale || (is_instant(a) && is_instant(b)));
}

bool is_underived(const Schema *schema, const Probe *probe)
{
    return column_is_plain(&schema->columns[probe->modelled]);
}

static bool names(const Directive *directive, const Probe *probe)
{
    for (int i = 0; i < directive->column_count; i++)
        if (strcmp(directive->columns[i], probe->name) == 0)
            return true;
    return false;
}

/* These decide what a column's own feature holds, so a column has at most one of them. */
static bool derives(Finding finding)
{
    return finding == FINDING_RESIDUAL || finding == FINDING_LOOKUP || finding == FINDING_CALENDAR;
}

bool has_stated_derivation(const Probe *probe)
{
    for (Finding finding = 0; finding < FINDING_COUNT; finding++)
        if (derives(finding) && directive_of(probe, finding)->is_stated)
            return true;
    return false;
}

/* What the options state comes before what might be found. */
static bool is_reserved(Finding finding, const Probe *probe, const Probe *input)
{
    for (Finding other = 0; other < FINDING_COUNT; other++)
        if (names(directive_of(input, other), probe))
            return true;
    return probe->is_target || (derives(finding) && has_stated_derivation(probe));
}

bool may_depend(const Schema *schema, Finding finding, const Probe *probe, const Probe *input)
{
    const Directive *directive = directive_of(probe, finding);
    bool is_allowed = directive->is_stated
                          ? names(directive, input)
                          : !directive->is_forbidden && !is_reserved(finding, probe, input);
    if (probe->is_operand_only || (input->is_operand_only && finding == FINDING_LOOKUP))
        return false;
    return is_allowed && !column_depends_on(schema, input->column, probe->column);
}

static const Probe *find_probe(const Probes *probes, const char *name)
{
    for (const Probe *probe = probes->items; probe < probes->items + probes->count; probe++)
        if (strcmp(probe->name, name) == 0)
            return probe;
    return NULL;
}

/* Whether a chain of stated findings leads from one column to the other. */
static bool is_stated_on(const Probes *probes, const Probe *probe, const Probe *other,
                         bool *visited)
{
    if (!probe || probe == other || visited[probe->feature])
        return probe == other;
    visited[probe->feature] = true;
    for (Finding finding = 0; finding < FINDING_COUNT; finding++) {
        const Directive *directive = directive_of(probe, finding);
        for (int i = 0; i < directive->column_count; i++)
            if (is_stated_on(probes, find_probe(probes, directive->columns[i]), other, visited))
                return true;
    }
    return false;
}

/* A time is one other of its kind, plus any durations. */
static bool suits_formula(const Probe *probe, const Probe *term)
{
    return are_comparable(probe, term) ||
           (probe->scale != SCALE_AMOUNT &&
            (term->scale == SCALE_AMOUNT || term->scale == SCALE_INTERVAL ||
             (term->scale == SCALE_TIME && is_instant(probe))));
}

static const char *input_obstacle(const Schema *schema, const Probes *probes, const Probe *probe,
                                  Finding finding)
{
    const Directive *directive = directive_of(probe, finding);
    bool has_comparable = false;
    for (int i = 0; i < directive->column_count; i++) {
        const Probe *input = find_probe(probes, directive->columns[i]);
        if (!input)
            return "a column that it names is not learnt from its own values";
        if (column_depends_on(schema, input->column, probe->column) ||
            is_stated_on(probes, input, probe, ALLOCATE(bool, probes->count)))
            return "the column would be made from itself";
        if (finding == FINDING_NULL_WITH && !(probe->bounds.nullable && input->bounds.nullable))
            return "one of the columns is NOT NULL";
        if (finding == FINDING_RESIDUAL && directive->column_count == 1 && is_count(probe) &&
            is_instant(input))
            return NULL;
        if (finding == FINDING_RESIDUAL && !suits_formula(probe, input))
            return "the types of the columns do not go together";
        has_comparable |= are_comparable(probe, input);
    }
    bool compares = finding == FINDING_RESIDUAL || finding == FINDING_AT_LEAST;
    return compares && !has_comparable ? "the types of the columns do not go together" : NULL;
}

const char *find_obstacle(const Schema *schema, const Probes *probes, int column, Finding finding)
{
    const Probe *probe = find_probe(probes, schema->columns[column].name);
    if (!probe || probe->is_operand_only || (derives(finding) && !is_underived(schema, probe)))
        return schema->columns[column].reason;
    if (finding == FINDING_CALENDAR && !is_instant(probe))
        return "the column is not a date or timestamp";
    if (finding == FINDING_STAND_INS && probe->scale == SCALE_LABEL)
        return "the column is not learnt as a number";
    for (Finding other = 0; other < finding; other++)
        if (derives(finding) && derives(other) && directive_of(probe, other)->is_stated)
            return "a column has only one of \"residual\", \"lookup\" and \"calendar\"";
    return input_obstacle(schema, probes, probe, finding);
}
