#include "model/evidence.h"

#include <math.h>
#include <stdlib.h>

#include "base/common.h"

/* NaN sorts last and equals itself, as in PostgreSQL. */
static int compare_numbers(double a, double b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : COMPARE(a, b);
}

static int compare_ranges(const void *a, const void *b)
{
    return compare_numbers(((const NumberRange *)a)->low, ((const NumberRange *)b)->low);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorts the labels, and merges the ranges so that no value counts twice. */
static Condition tidy_condition(Condition condition)
{
    condition.labels = duplicate(condition.labels, condition.label_count, sizeof(char *));
    qsort(condition.labels, condition.label_count, sizeof(char *), compare_labels);

    NumberRange *ranges = duplicate(condition.ranges, condition.range_count, sizeof *ranges);
    qsort(ranges, condition.range_count, sizeof *ranges, compare_ranges);
    int count = 0;
    for (int i = 0; i < condition.range_count; i++) {
        if (count == 0 || compare_numbers(ranges[i].low, ranges[count - 1].high) > 0)
            ranges[count++] = ranges[i];
        else if (compare_numbers(ranges[i].high, ranges[count - 1].high) > 0)
            ranges[count - 1].high = ranges[i].high;
    }
    condition.ranges = ranges;
    condition.range_count = count;
    return condition;
}

static void append_outcome(Outcomes *outcomes, Outcome outcome)
{
    bool is_full = (outcomes->count & (outcomes->count - 1)) == 0;
    if (is_full)
        REALLOCATE(outcomes->items, GREATER(2 * (size_t)outcomes->count, 1));
    outcomes->items[outcomes->count++] = outcome;
}

static void append_parts_in_ranges(Outcomes *kept, Outcome whole, const Condition *condition)
{
    check_cancel();
    for (int i = 0; i < condition->range_count; i++) {
        NumberRange range = condition->ranges[i];
        Outcome part = whole;
        if (isnan(whole.bin.low) || isnan(range.low))
            part.mass *= isnan(whole.bin.low) && isnan(range.high);
        else
            part.mass *=
                bin_restrict(&part.bin, range.low, isnan(range.high) ? INFINITY : range.high);
        if (part.mass > 0)
            append_outcome(kept, part);
    }
}

static bool allows_bin(const Condition *condition, const Bin *bin)
{
    if (bin->kind == BIN_LABEL)
        return bsearch(&bin->label, condition->labels, condition->label_count, sizeof(char *),
                       compare_labels);
    return bin->kind == BIN_NULL ? condition->allow_null : condition->allow_rare;
}

static Outcomes restrict_outcomes(Outcomes outcomes, Condition condition)
{
    Outcomes kept = {0};
    for (int i = 0; i < outcomes.count; i++) {
        if (outcomes.items[i].bin.kind == BIN_NUMBERS)
            append_parts_in_ranges(&kept, outcomes.items[i], &condition);
        else if (allows_bin(&condition, &outcomes.items[i].bin))
            append_outcome(&kept, outcomes.items[i]);
    }
    deallocate(outcomes.items);
    return kept;
}

Outcomes list_outcomes(const Model *model, int feature, const Condition *conditions,
                       int condition_count)
{
    const Domain *domain = &model->domains[feature];
    Outcomes outcomes = {0};
    for (int mode = 0; mode < domain->mode_count; mode++) {
        const Bin *bins = domain->modes[mode].bins;
        const Bin *end = bins + domain->modes[mode].bin_count;
        double total = 0;
        for (const Bin *bin = bins; bin < end; bin++)
            total += bin->weight;
        for (const Bin *bin = bins; bin < end; bin++)
            append_outcome(&outcomes, (Outcome){*bin, outcomes.count, mode, bin->weight / total});
    }
    for (int i = 0; i < condition_count; i++)
        if (conditions[i].feature == feature)
            outcomes = restrict_outcomes(outcomes, tidy_condition(conditions[i]));
    return outcomes;
}

static bool has_condition(int feature, const Condition *conditions, int condition_count)
{
    for (int i = 0; i < condition_count; i++)
        if (conditions[i].feature == feature)
            return true;
    return false;
}

static double *table_of_ones(size_t count)
{
    double *table = reallocate(NULL, count, sizeof *table);
    for (size_t i = 0; i < count; i++)
        table[i] = 1;
    return table;
}

static void weigh_by_outcomes(double *likelihood, size_t rows, int size, Outcomes outcomes)
{
    double *shares = ALLOCATE(double, size);
    for (int i = 0; i < outcomes.count; i++)
        shares[outcomes.items[i].mode] += outcomes.items[i].mass;
    for (size_t row = 0; row < rows; row++)
        for (int state = 0; state < size; state++)
            likelihood[row * size + state] *= shares[state];
    deallocate(shares);
    deallocate(outcomes.items);
}

/* For each row of a node, the likelihood averaged over its states; NULL if all are zero. */
static double *sum_out_states(const NetworkNode *node, size_t rows, const double *likelihood)
{
    double *message = ALLOCATE(double, rows);
    bool possible = false;
    for (size_t row = 0; row < rows; row++) {
        uint32_t total = 0;
        for (size_t i = row * node->size; i < (row + 1) * node->size; i++) {
            total += node->weights[i];
            message[row] += node->weights[i] * likelihood[i];
        }
        message[row] /= total;
        possible |= message[row] > 0;
    }
    return possible ? message : NULL;
}

/* Multiplies a child's message into the table of its last parent, which spans all its parents.
 * Returns what the table was then divided by. */
static double absorb_message(const Network *network, const NetworkNode *child,
                             const double *message, double *likelihood)
{
    const NetworkNode *node = &network->nodes[child->parents[child->parent_count - 1]];
    size_t rows = node_rows(network, node);
    double largest = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t rest = row, start = 0, stride = node->size;
        for (int i = node->parent_count - 1, shared = child->parent_count - 2; shared >= 0; i--) {
            int size = network->nodes[node->parents[i]].size;
            if (node->parents[i] == child->parents[shared]) {
                start += rest % size * stride;
                stride *= size;
                shared--;
            }
            rest /= size;
        }
        for (int state = 0; state < node->size; state++) {
            double product = likelihood[row * node->size + state] *= message[start + state];
            largest = GREATER(largest, product);
        }
    }
    /* Hundreds of conditions would otherwise underflow. */
    for (size_t i = 0; largest > 0 && i < rows * node->size; i++)
        likelihood[i] /= largest;
    return largest;
}

double **compute_likelihoods(const Model *model, const Condition *conditions, int condition_count,
                             double *probability)
{
    *probability = 1;
    const Network *network = &model->network;
    double **likelihoods = ALLOCATE(double *, network->node_count);
    for (int i = network->node_count - 1; i >= 0; i--) {
        check_cancel();
        const NetworkNode *node = &network->nodes[i];
        size_t rows = node_rows(network, node);
        if (has_condition(node->feature, conditions, condition_count)) {
            if (!likelihoods[i])
                likelihoods[i] = table_of_ones(rows * node->size);
            weigh_by_outcomes(likelihoods[i], rows, node->size,
                              list_outcomes(model, node->feature, conditions, condition_count));
        }
        if (!likelihoods[i])
            continue;

        double *message = sum_out_states(node, rows, likelihoods[i]);
        *probability *= !message ? 0 : node->parent_count == 0 ? message[0] : 1;
        if (!message)
            return NULL;
        if (node->parent_count > 0) {
            int last = node->parents[node->parent_count - 1];
            const NetworkNode *parent = &network->nodes[last];
            if (!likelihoods[last])
                likelihoods[last] = table_of_ones(node_rows(network, parent) * parent->size);
            *probability *= absorb_message(network, node, message, likelihoods[last]);
        }
        deallocate(message);
    }
    return likelihoods;
}
