#include "discovery/pairs.h"

#include <stdlib.h>

#include "base/common.h"

/* A rule is imposed only where its exceptions, if any, are surely fewer than this share. */
#define MAX_NULL_EXCEPTIONS 0.05 /* of the rows with NULL */
#define MAX_ORDER_EXCEPTIONS 0.002
/* The share of rows that would break an order by chance, for it to be worth imposing. */
#define LEAST_CHANCE 0.08
#define EXCEPTION_STEPS 4
#define MAX_MISSES 4
#define NULL_NOISE 0.0003
/* NULLs matter although few rows have them. */
#define NULL_REGRET 0.005

typedef struct Pair {
    Probe *probe;
    const Probe *input;
    int features[2];
    double ratio; /* steps of the probe in one of the input */
    bool is_tried;
} Pair;

typedef struct Pairs {
    Discovery *discovery;
    Finding finding;
    bool (*is_suited)(const Schema *schema, const Pair *pair);
    Pair *items;
    int count;
    Search search;
} Pairs;

static Pair pair_of(Probe *probe, const Probe *input)
{
    return (Pair){
        probe, input, {probe->feature, input->feature}, input->traits->unit / probe->traits->unit};
}

static bool is_stated(const Pairs *pairs, const Pair *pair)
{
    return directive_of(pair->probe, pairs->finding)->is_stated;
}

static bool is_eligible(const Pairs *pairs, const Pair *pair)
{
    const Schema *schema = pairs->discovery->schema;
    return !pair->is_tried && pairs->is_suited(schema, pair) &&
           may_depend(schema, pairs->finding, pair->probe, pair->input) &&
           (is_stated(pairs, pair) ||
            !column_depends_on(schema, pair->probe->column, pair->input->column));
}

static double preference(const void *context, int index)
{
    const Pairs *pairs = context;
    const Pair *pair = &pairs->items[index];
    return is_eligible(pairs, pair) ? STATED * is_stated(pairs, pair) : -INFINITY;
}

/* False if there are none. */
static bool open_pairs(Pairs *pairs, RowTerm term)
{
    Discovery *discovery = pairs->discovery;
    double reach = affordable_candidates(discovery) / discovery->probe_count / 8;
    FOR_EACH_PROBE(probe, discovery)
    {
        REALLOCATE(pairs->items, pairs->count + discovery->probe_count);
        FOR_EACH_PROBE(input, discovery)
        {
            Pair pair = pair_of(probe, input);
            if ((abs(probe->feature - input->feature) <= reach || is_stated(pairs, &pair)) &&
                is_eligible(pairs, &pair))
                pairs->items[pairs->count++] = pair;
        }
    }
    if (pairs->count == 0)
        return false;
    pairs->search = open_search(discovery, pairs->count);
    add_candidates(&pairs->search, (Scoring){term, pairs->items, sizeof(Pair), pairs->count});
    return true;
}

static Pair *next_pair(Pairs *pairs)
{
    int index = pick_candidate(&pairs->search, preference, pairs);
    if (index == NONE)
        return NULL;
    pairs->items[index].is_tried = true;
    return &pairs->items[index];
}

static Estimate *count_kinds(Discovery *discovery, const Pair *pair,
                             int (*kind_of)(const void *, const Cell *), double noise, double steps)
{
    return estimate_shares(discovery, (RowBinning){2, kind_of, pair, {pair->features, 2}}, noise,
                           steps);
}

static void wrap_pair(Discovery *discovery, const Pair *pair, TransformKind transform,
                      const char *words)
{
    int whole = pair->probe->modelled;
    pair->probe->modelled =
        wrap_column(discovery->schema, whole, transform,
                    format_text("%s %s %s", pair->probe->name, words, pair->input->name));
    add_input(&discovery->schema->columns[whole], pair->input->column);
}

enum {
    ROWS_AGREEING,
    ROWS_EXCEPTIONAL,
};

static int kind_of_nulls(const void *context, const Cell *row)
{
    const Pair *pair = context;
    int nulls = cell_is_null(row[pair->features[0]]) + cell_is_null(row[pair->features[1]]);
    return nulls == 2 ? ROWS_AGREEING : nulls == 1 ? ROWS_EXCEPTIONAL : NONE;
}

/* Two columns that are always NULL agree, but say nothing. */
static double nulls_term(const void *candidate, const Neighbours *rows)
{
    int kind = kind_of_nulls(candidate, rows->row);
    if (kind == ROWS_AGREEING)
        return kind_of_nulls(candidate, rows->other) == NONE;
    return -(kind == ROWS_EXCEPTIONAL);
}

/* A lookup lists its own NULLs. */
static bool may_share_nulls(const Schema *schema, const Pair *pair)
{
    const Column *column = &schema->columns[pair->probe->modelled];
    return column->bounds.nullable && pair->input->bounds.nullable &&
           column->transform != TRANSFORM_LOOKUP;
}

void find_shared_nulls(Discovery *discovery)
{
    Pairs pairs = {discovery, FINDING_NULL_WITH, may_share_nulls};
    if (!open_pairs(&pairs, nulls_term))
        return;
    pairs.search.regret = NULL_REGRET;
    const Pair *pair;
    for (int misses = 0; misses < MAX_MISSES && (pair = next_pair(&pairs));) {
        if (!is_stated(&pairs, pair)) {
            const Estimate *shares = count_kinds(discovery, pair, kind_of_nulls, NULL_NOISE, 1);
            if (!surely_above(shares[ROWS_AGREEING], 0))
                break;
            double allowed = MAX_NULL_EXCEPTIONS * fmin(shares->value, 1 - shares->value);
            if (shares[ROWS_EXCEPTIONAL].value > fmin(allowed - shares->noise, 3 * shares->noise)) {
                misses++;
                continue;
            }
        }
        wrap_pair(discovery, pair, TRANSFORM_NULL_WITH, "is NULL together with");
        require_values(discovery->schema, pair->probe->modelled);
    }
    close_search(&pairs.search);
}

static bool is_below(const Pair *pair, const Cell *row, const Cell *input_row)
{
    double least = input_row[pair->features[1]].number * pair->ratio;
    return row[pair->features[0]].number < (pair->probe->bounds.whole ? floor(least) : least);
}

static int kind_of_order(const void *context, const Cell *row)
{
    return is_below(context, row, row) ? ROWS_EXCEPTIONAL : NONE;
}

static double order_term(const void *candidate, const Neighbours *rows)
{
    return is_below(candidate, rows->row, rows->row) ? -1
                                                     : is_below(candidate, rows->row, rows->other);
}

/* The model cannot learn the order of amounts that are worked out: redrawing would bend means. */
static bool may_order(const Schema *schema, const Pair *pair)
{
    bool is_harmless = pair->probe->scale != SCALE_AMOUNT ||
                       directive_of(pair->probe, FINDING_AT_LEAST)->is_stated ||
                       (is_underived(schema, pair->probe) && is_underived(schema, pair->input));
    return is_harmless && are_comparable(pair->probe, pair->input) && !pair->input->has_stand_ins;
}

static bool has_no_exceptions(Discovery *discovery, const Pair *pair)
{
    Estimate exceptions = count_kinds(discovery, pair, kind_of_order, MAX_ORDER_EXCEPTIONS / 8,
                                      EXCEPTION_STEPS)[ROWS_EXCEPTIONAL];
    /* Times in order are what one expects, so they need less proof than other numbers. */
    double allowed = MAX_ORDER_EXCEPTIONS * (is_instant(pair->probe) ? 10 : 1);
    return exceptions.value <= fmin(allowed - exceptions.noise, 3 * exceptions.noise);
}

void find_orders(Discovery *discovery)
{
    Pairs pairs = {discovery, FINDING_AT_LEAST, may_order};
    if (!open_pairs(&pairs, order_term))
        return;
    for (const Pair *pair; (pair = next_pair(&pairs));) {
        if (!is_stated(&pairs, pair)) {
            Estimate chance = confirm_candidate(&pairs.search, (int)(pair - pairs.items));
            if (!surely_above(chance, 0) || chance.value < LEAST_CHANCE ||
                !has_no_exceptions(discovery, pair))
                break;
        }
        wrap_pair(discovery, pair, TRANSFORM_ORDERED, ">=");
    }
    close_search(&pairs.search);
}

bool keep_order(Discovery *discovery, Probe *probe, const Probe *lower)
{
    Pair pair = pair_of(probe, lower);
    if (!may_depend(discovery->schema, FINDING_AT_LEAST, probe, lower) ||
        !has_no_exceptions(discovery, &pair))
        return false;
    wrap_pair(discovery, &pair, TRANSFORM_ORDERED, ">=");
    return true;
}
