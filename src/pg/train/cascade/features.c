#include "pg/train/cascade/features.h"

#include "base/common.h"
#include "pg/train/cascade/candidates.h"

int add_linked_feature(Model *model, Feature feature)
{
    Schema *schema = &model->schema;
    REALLOCATE(schema->features, schema->feature_count + 1);
    schema->features[schema->feature_count] = feature;
    return schema->feature_count++;
}

static Feature whole_feature(double min, double max, bool nullable)
{
    return (Feature){FEATURE_NUMBER, nullable, .whole = true, .min = min, .max = max};
}

static Feature labels_feature(int count, bool nullable)
{
    Feature feature = {FEATURE_PUBLIC_LABELS, nullable, .label_count = count,
                       .labels = ALLOCATE(char *, count), .exhaustive = true};
    for (int label = 0; label < count; label++)
        feature.labels[label] = psprintf("%d", label);
    return feature;
}

Feature coded_feature(const Coding *coding)
{
    Feature feature = coding->is_labels ? labels_feature(coding->count + 1, true)
                                        : whole_feature(0, coding->count, true);
    feature.is_coded = true;
    return feature;
}

static bool has_one_child_at_most(const Links *links)
{
    for (const LinkedKey *key = links->keys; key < links->keys + links->key_count; key++)
        if (key->width == links->links->width && key_covers_link(key, links->links) &&
            !key->predicate)
            return true;
    return false;
}

static void add_sibling_features(Model *parent, Links *links)
{
    bool is_single = has_one_child_at_most(links);
    links->size_feature = add_linked_feature(
        parent, whole_feature(parent->is_hidden, is_single ? 1 : MAX_CHILDREN, false));
    if (links->timeline.column == NONE)
        return;
    links->timeline.start_feature =
        add_linked_feature(parent, whole_feature(0, MAX_SHARE_CODE, true));
    if (!is_single)
        links->timeline.span_feature =
            add_linked_feature(parent, whole_feature(0, MAX_SHARE_CODE, true));
}

static void add_timeline_features(Model *model, Timeline *timeline)
{
    if (timeline->column == NONE)
        return;
    if (!has_one_child_at_most(model->links))
        timeline->gap_feature = add_linked_feature(model, whole_feature(0, MAX_GAP_CODE, true));
    if (timeline->tick != TICK_TIMESTAMP)
        return;
    Feature clock = whole_feature(0, SECONDS_PER_DAY - 1,
                                  model->schema.columns[timeline->column].bounds.nullable);
    clock.steps[clock.step_count++] = 60;
    clock.steps[clock.step_count++] = 3600;
    timeline->clock_feature = add_linked_feature(model, clock);
}

static bool find_ancestors_key(const Model *model, Link *link)
{
    for (int table = owner_table(model->links); table != NONE && link->width == 1;
         table = owner_table(model->tables[table]->links)) {
        const Links *links = model->tables[table]->links;
        for (const Link *other = links->links; other < links->links + links->link_count; other++) {
            if (other->parent != link->parent || other->width != 1 ||
                other->parent_columns[0] != link->parent_columns[0])
                continue;
            link->ancestor = table;
            link->ancestor_column = other->columns[0];
            return true;
        }
    }
    return false;
}

static void add_kinship_feature(const Tables *tables, Model *model, Link *link)
{
    bool is_free = false, is_nullable = false;
    for (int field = 0; field < link->width; field++) {
        if (field_is_fixed(model->links, link, field))
            continue;
        is_free = true;
        is_nullable |= model->schema.columns[link->columns[field]].bounds.nullable;
    }
    bool is_owned = owner_link(model->links) != NULL;
    int kinships = 1;
    if (link->kind == LINK_LOOKUP && is_owned)
        kinships = (find_ancestors_key(model, link) ? KIN_ANCESTOR : KIN_NEAR) + 1;
    if (link->kind == LINK_REFERENCE && tables->graph->tables[link->parent]->role != ROLE_UNOWNED)
        kinships = KIN_ANCESTOR + 1;
    if (is_free && (is_nullable || kinships > 1))
        link->feature = add_linked_feature(model, labels_feature(kinships, is_nullable));
}

/* Parts that are copied from elsewhere cannot be aimed for. */
static void add_split_feature(const Tables *tables, Model *model)
{
    if (!owner_link(model->links) || has_one_child_at_most(model->links))
        return;
    const Links *parent = tables->models[owner_table(model->links)]->links;
    for (const CrossRule *rule = parent->rules; rule < parent->rules + parent->rule_count; rule++)
        if (rule->kind == CROSS_SUM && rule->source == model->position &&
            model->links->split.feature == NONE &&
            column_is_modelled(&model->schema.columns[rule->source_column]))
            model->links->split =
                (Split){rule->column, rule->source_column,
                        add_linked_feature(model, whole_feature(0, MAX_RATIO_CODE, true))};
}

void add_link_features(const Tables *tables, const SourceTable *table)
{
    Model *model = tables->models[table->position];
    Links *links = table->links;
    Lookup **lookups = open_lookups(tables, table);
    for (Link *link = links->links; link < links->links + links->link_count; link++) {
        if (link->kind != LINK_OWNER)
            add_kinship_feature(tables, model, link);
        if (link->kind == LINK_LOOKUP)
            choose_traits(tables, table, link, lookups[link - links->links]);
        for (Trait *trait = link->traits; trait < link->traits + link->trait_count; trait++)
            trait->feature = add_linked_feature(model, coded_feature(&trait->coding));
    }
    for (CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        if (rule->feature == FEATURE_TO_COME)
            rule->feature = add_linked_feature(model, labels_feature(2, false));
    add_timeline_features(model, &links->timeline);
    add_split_feature(tables, model);
    for (int i = 0; i < tables->graph->count; i++)
        if (owner_table(tables->models[i]->links) == table->position)
            add_sibling_features(model, tables->models[i]->links);
}

/* NaN is NULL where the feature has it. */
static void set_cell(const LinkEncoder *encoder, Cell *cells, int index, double value)
{
    if (index == NONE)
        return;
    const Feature *feature = &encoder->model->schema.features[index];
    if (isnan(value) && feature->nullable) {
        cells[index] = CELL_NULL;
        return;
    }
    value = isnan(value) ? 0 : value;
    if (feature->kind == FEATURE_NUMBER) {
        value = feature->whole ? rint(value) : value;
        cells[index].number = CLAMP(value, feature->min, feature->max) + 0.0;
    } else if (feature->kind == FEATURE_PUBLIC_LABELS) {
        cells[index].key = (uint64)CLAMP(value, 0, feature->label_count - 1);
    } else {
        char label[MAXINT8LEN + 1];
        cells[index] = intake_label(encoder->intake, label,
                                    pg_lltoa((int64)CLAMP(value, -0x1p62, 0x1p62), label));
    }
}

static void encode_lookup(const LinkEncoder *encoder, const Link *link, const Record *record,
                          Cell *cells)
{
    const Lookup *lookup = encoder->lookups[link - encoder->model->links->links];
    int row = lookup_find(lookup, record->scalars);
    int kinship = KIN_ANCESTOR;
    while (kinship > KIN_NONE && lookup_repeat(lookup, record, kinship) != row)
        kinship--;
    set_cell(encoder, cells, link->feature, row == NONE ? NAN : (double)kinship);
    for (const Trait *trait = link->traits; trait < link->traits + link->trait_count; trait++)
        set_cell(encoder, cells, trait->feature,
                 row == NONE
                     ? NAN
                     : coding_code(&trait->coding, lookup_scalars(lookup, row)[trait->column]));
}

static void encode_children(const LinkEncoder *encoder, const Links *child, const Record *record,
                            Siblings children, Cell *cells)
{
    const Timeline *timeline = &child->timeline;
    set_cell(encoder, cells, child->size_feature, children.count);
    if (timeline->column == NONE)
        return;
    Window window = timeline_window(timeline, record->scalars);
    set_cell(encoder, cells, timeline->start_feature, encode_start(timeline, window, children));
    set_cell(encoder, cells, timeline->span_feature, encode_span(window, children));
}

/* A first sibling counts as repeating, so that the feature says what the later ones do. */
static bool follows_rule(const LinkEncoder *encoder, const CrossRule *rule, const Record *record)
{
    double own = record->scalars[rule->column],
           copied = copied_scalar(encoder->tables->graph->tables[record->table], rule, record,
                                  encoder->lookups);
    return own == copied ||
           (rule->kind == CROSS_PREVIOUS && (!record->previous || (isnan(own) && isnan(copied))));
}

void encode_links(const LinkEncoder *encoder, const RealRow *row, Cell *cells)
{
    const Links *links = encoder->model->links;
    const Record *record = row->record;
    for (const Link *link = links->links; link < links->links + links->link_count; link++) {
        if (link->kind == LINK_LOOKUP)
            encode_lookup(encoder, link, record, cells);
        else
            set_cell(encoder, cells, link->feature, row->kinships[link - links->links]);
    }
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        set_cell(encoder, cells, rule->feature,
                 rule->feature != NONE && follows_rule(encoder, rule, record));
    for (const Context *context = links->contexts; context < links->contexts + links->context_count;
         context++)
        if (context->kind != CONTEXT_PREVIOUS)
            set_cell(encoder, cells, context->feature, context_value(links, context, record));

    if (links->split.feature != NONE)
        set_cell(encoder, cells, links->split.feature, encode_ratio(&links->split, record));

    const Timeline *timeline = &links->timeline;
    if (timeline->column != NONE) {
        double time = record->scalars[timeline->column];
        double before = record->previous ? record->previous->scalars[timeline->column] : NAN;
        set_cell(encoder, cells, timeline->gap_feature, encode_gap(timeline, before, time));
        set_cell(encoder, cells, timeline->clock_feature, encode_clock(time));
    }
    for (int i = 0; i < encoder->tables->graph->count; i++) {
        const Links *child = encoder->tables->models[i]->links;
        if (owner_table(child) == record->table)
            encode_children(encoder, child, record, row->children[i], cells);
    }
}
