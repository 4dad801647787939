#include "pg/generate/cases.h"

#include "utils/memutils.h"

#include "base/common.h"

#define MAX_CASES 32
/* Each case has tables of its own for the features that it narrows. These bound all of them. */
#define MAX_CELLS 4e6
/* A split must leave at most this share of its case's probability. */
#define USEFUL_SPLIT 0.9

typedef struct Case {
    Condition *conditions;
    int condition_count;
    double probability;
    bool is_final;
    Sampler *sampler;
} Case;

struct Cases {
    Decoder *decoder;
    List *filters;
    Bitmapset *features; /* that cases may be split by */
    MemoryContext scratch;
    Case items[MAX_CASES];
    int count;
    double probability;
};

static void enter_case(Decoder *decoder, const Case *item)
{
    decoder->conditions = duplicate(item->conditions, item->condition_count, sizeof(Condition));
    decoder->condition_count = item->condition_count;
}

static Case present_case(const Cases *cases)
{
    const Decoder *decoder = cases->decoder;
    Case item = {decoder->conditions, decoder->condition_count};
    MemoryContext caller = MemoryContextSwitchTo(cases->scratch);
    compute_likelihoods(decoder->model, item.conditions, item.condition_count, &item.probability);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(cases->scratch);
    return item;
}

/* NULL and NaN go with the upper half. */
static Case take_half(const Cases *cases, const Case *whole, int feature, double cut, bool is_upper)
{
    NumberRange range =
        is_upper ? (NumberRange){nextafter(cut, INFINITY), NAN} : (NumberRange){-INFINITY, cut};
    enter_case(cases->decoder, whole);
    add_condition(cases->decoder, (Condition){feature, is_upper, .range_count = 1,
                                              .ranges = duplicate(&range, 1, sizeof range)});
    ListCell *filter;
    foreach(filter, cases->filters)
        apply_filter(lfirst(filter));
    return present_case(cases);
}

/* A number with about half of the feature's bins below it; NaN if it has only one value left. */
static double find_cut(const Cases *cases, const Case *item, int feature)
{
    Outcomes outcomes =
        list_outcomes(cases->decoder->model, feature, item->conditions, item->condition_count);
    int count = 0;
    for (int i = 0; i < outcomes.count; i++)
        if (outcomes.items[i].bin.kind == BIN_NUMBERS && isfinite(outcomes.items[i].bin.low))
            outcomes.items[count++] = outcomes.items[i];
    double cut = NAN;
    if (count > 0) {
        const Bin *lower = &outcomes.items[(count - 1) / 2].bin;
        const Bin *upper = &outcomes.items[count / 2].bin;
        if (count > 1 || lower->low < lower->high)
            cut = lower->low / 2 + upper->high / 2;
    }
    deallocate(outcomes.items);
    return cut;
}

/* By the feature that rules out most. */
static void split_case(Cases *cases, Case *whole)
{
    Case best[2] = {{.probability = USEFUL_SPLIT * whole->probability}};
    for (int feature = -1; (feature = bms_next_member(cases->features, feature)) >= 0;) {
        double cut = find_cut(cases, whole, feature);
        if (isnan(cut))
            continue;
        Case lower = take_half(cases, whole, feature, cut, false);
        Case upper = take_half(cases, whole, feature, cut, true);
        if (lower.probability + upper.probability < best[0].probability + best[1].probability) {
            best[lower.probability == 0] = lower;
            best[lower.probability > 0] = upper;
        }
    }
    whole->is_final = true;
    if (best[0].conditions)
        *whole = best[0];
    if (best[1].probability > 0)
        cases->items[cases->count++] = best[1];
}

static Case *likeliest_open_case(Cases *cases)
{
    Case *likeliest = NULL;
    for (Case *item = cases->items; item < cases->items + cases->count; item++)
        if (!item->is_final && item->probability > (likeliest ? likeliest->probability : 0))
            likeliest = item;
    return likeliest;
}

/* Takes the filter if its column is a sum or product. */
static void add_filter(Cases *cases, const Filter *filter)
{
    const Schema *schema = &cases->decoder->model->schema;
    Bitmapset *features = NULL;
    bool has_formula = false;
    for (int i = -1; (i = bms_next_member(filter->column->sources, i)) >= 0;) {
        const Column *source = &schema->columns[i];
        bool is_formula =
            source->transform == TRANSFORM_RESIDUAL || source->transform == TRANSFORM_GAP;
        has_formula |= is_formula;
        if ((is_formula || source->transform == TRANSFORM_NUMBER) && source->feature_count > 0)
            features = bms_add_member(features, source->features[0]);
    }
    if (has_formula) {
        cases->filters = lappend(cases->filters, (Filter *)filter);
        cases->features = bms_add_members(cases->features, features);
    }
}

static int affordable_cases(const Cases *cases)
{
    const Network *network = &cases->decoder->model->network;
    double cells = 1;
    for (const NetworkNode *node = network->nodes; node < network->nodes + network->node_count;
         node++)
        if (node->feature >= 0 && bms_is_member(node->feature, cases->features))
            cells += (double)node_rows(network, node) * node->size;
    return (int)fmin(MAX_CELLS / cells, MAX_CASES);
}

Cases *open_cases(const Rules *rules, const Bitmapset *columns)
{
    Decoder *decoder = rules->decoder;
    Cases *cases = ALLOCATE(Cases, 1);
    *cases = (Cases){decoder, .scratch = rules->scratch};
    ListCell *rule;
    foreach(rule, rules->list)
        if (((Rule *)lfirst(rule))->kind == RULE_FILTER)
            add_filter(cases, ((Rule *)lfirst(rule))->filter);
    if (!cases->filters)
        return NULL;

    Case whole = cases->items[cases->count++] = present_case(cases), *next;
    int limit = affordable_cases(cases);
    decoder->is_splitting = true;
    for (int tries = 0;
         tries < 2 * limit && cases->count < limit && (next = likeliest_open_case(cases)); tries++)
        split_case(cases, next);
    for (Case *item = cases->items; item < cases->items + cases->count; item++)
        cases->probability += item->probability;
    bool is_useful = cases->probability > 0 && cases->probability < whole.probability / 2;
    for (Case *item = cases->items; is_useful && item < cases->items + cases->count; item++) {
        enter_case(decoder, item);
        if (item->probability > 0 && decoder_start(decoder, decoder->seed, columns))
            item->sampler = decoder->sampler;
    }
    enter_case(decoder, &whole);
    return is_useful ? cases : NULL;
}

Sampler *pick_case(const Cases *cases, uint64 bits)
{
    Sampler *sampler = NULL;
    double place = bits_to_unit(bits) * cases->probability;
    for (const Case *item = cases->items; item < cases->items + cases->count && place >= 0;
         item++) {
        sampler = item->sampler ?: sampler;
        place -= item->probability;
    }
    return sampler;
}
