/*
 * Ancestral sampling by inverse distribution functions. One uniform number picks a feature's mode,
 * then its leaf, then its value, so stratifying that number stratifies all three.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "model/sampler.h"

#include "base/common.h"
#include "model/evidence.h"
#include "model/sequence.h"

/* A distribution over n choices is ascending cuts: 0, then n ends, then CUT_RANGE as padding. */
typedef uint32_t Cut;
#define CUT_RANGE 0x1p31
#define LANES 4
#define CUTS_FOR(choices) ((size_t)(choices) + LANES - 1)
#define LONGEST_SCAN 64
typedef Cut CutLanes __attribute__((vector_size(LANES * sizeof(Cut))));

typedef struct LeafChoice {
    const Outcome *outcomes;
    Cut *cuts;
    int count;
} LeafChoice;

/* One node that has to be drawn. */
typedef struct Step {
    const NetworkNode *node;
    int node_index;
    uint64_t key;
    uint64_t order_key; /* shared by nodes that are coordinates of the same points */
    const double *likelihood;
    /* [row][CUTS_FOR(size)]. Rows are filled when first met, so that a few draws cost little. */
    Cut *cuts;
    bool *row_is_filled;
    LeafChoice *modes; /* NULL unless the node is a wanted feature */
    Coordinate coordinate;
    /* Of the row being drawn. */
    uint32_t uniform;
    const Cut *state_cut;
} Step;

struct Sampler {
    const NetworkNode *nodes;
    Step *steps;
    int step_count;
    int *states;    /* by node */
    double *masses; /* scratch for one row of the largest node */
};

/* A mass of zero gets no width. The total must be positive. */
static void fill_cuts(Cut *cuts, const double *masses, int count)
{
    double total = 0, below = 0;
    for (int i = 0; i < count; i++)
        total += masses[i];
    cuts[0] = 0;
    for (int i = 0; i < count; i++) {
        below += masses[i];
        cuts[i + 1] = (Cut)(below / total * CUT_RANGE);
    }
    for (size_t i = count + 1; i < CUTS_FOR(count); i++)
        cuts[i] = (Cut)CUT_RANGE;
}

/* The choice that a uniform number falls in. */
static inline int find_choice(const Cut *cuts, int count, uint64_t uniform)
{
    Cut position = uniform >> 33;
    const Cut *first = cuts;
    for (; count > LONGEST_SCAN; count -= count / 2)
        first = first[count / 2] <= position ? first + count / 2 : first;
    /* Counting the cuts passed needs no load to wait for another, as halving does. */
    CutLanes passed = {0};
    for (int i = 1; i < count; i += LANES) {
        CutLanes lanes;
        memcpy(&lanes, first + i, sizeof lanes);
        passed += (lanes - (position + 1)) >> 31;
    }
    return (int)(first - cuts + passed[0] + passed[1] + passed[2] + passed[3]);
}

/* Where in its choice the number fell, as a new uniform number. `filler` gives the low bits. */
static inline uint64_t position_in_choice(const Cut *choice, uint64_t uniform, uint32_t filler)
{
    return ((uniform >> 1) - ((uint64_t)choice[0] << 32)) / (choice[1] - choice[0]) << 32 | filler;
}

static LeafChoice *open_modes(Outcomes outcomes, int mode_count)
{
    LeafChoice *modes = ALLOCATE(LeafChoice, mode_count);
    double *masses = ALLOCATE(double, outcomes.count);
    Cut *cuts = ALLOCATE(Cut, outcomes.count + mode_count * CUTS_FOR(0));
    for (int i = 0; i < outcomes.count; i++) {
        masses[i] = outcomes.items[i].mass;
        modes[outcomes.items[i].mode].count++;
    }
    for (int mode = 0, first = 0; first < outcomes.count; first += modes[mode++].count) {
        modes[mode].outcomes = outcomes.items + first;
        modes[mode].cuts = cuts + first + mode * CUTS_FOR(0);
        fill_cuts(modes[mode].cuts, masses + first, modes[mode].count);
    }
    release(masses);
    return modes;
}

static bool is_wanted(const NetworkNode *node, const bool *wanted)
{
    return node->feature != HIDDEN_NODE && (!wanted || wanted[node->feature]);
}

/* The wanted features and their ancestors. */
static bool *find_nodes_to_draw(const Network *network, const bool *wanted)
{
    bool *drawn = ALLOCATE(bool, network->node_count);
    for (int i = network->node_count - 1; i >= 0; i--) {
        const NetworkNode *node = &network->nodes[i];
        drawn[i] |= is_wanted(node, wanted);
        for (int parent = 0; drawn[i] && parent < node->parent_count; parent++)
            drawn[node->parents[parent]] = true;
    }
    return drawn;
}

Sampler *sampler_open(const Model *model, uint64_t seed, const bool *wanted,
                      const Condition *conditions, int condition_count)
{
    double **likelihoods = compute_likelihoods(model, conditions, condition_count);
    if (!likelihoods)
        return NULL;

    const Network *network = &model->network;
    Sampler *sampler = ALLOCATE(Sampler, 1);
    sampler->nodes = network->nodes;
    sampler->steps = ALLOCATE(Step, network->node_count);
    sampler->states = ALLOCATE(int, network->node_count);
    bool *drawn = find_nodes_to_draw(network, wanted);
    Random keys = {scramble(seed) ^ model->salt};
    uint64_t order_key = 0;
    int largest_size = 0;
    for (int i = 0; i < network->node_count; i++) {
        uint64_t key = random_bits(&keys);
        if (i % SEQUENCE_DIMENSIONS == 0)
            order_key = key;
        if (!drawn[i])
            continue;
        const NetworkNode *node = &network->nodes[i];
        size_t rows = node_rows(network, node);
        Step *step = &sampler->steps[sampler->step_count++];
        *step = (Step){.node = node, .node_index = i, .key = key, .likelihood = likelihoods[i]};
        step->order_key = order_key;
        coordinate_init(&step->coordinate, i % SEQUENCE_DIMENSIONS, scramble(key));
        step->cuts = reallocate(NULL, rows * CUTS_FOR(node->size), sizeof(Cut));
        step->row_is_filled = ALLOCATE(bool, rows);
        if (is_wanted(node, wanted))
            step->modes = open_modes(
                list_outcomes(model, node->feature, conditions, condition_count), node->size);
        largest_size = GREATER(largest_size, node->size);
    }
    sampler->masses = ALLOCATE(double, largest_size);
    return sampler;
}

/* A row is only reached through parent states that leave it some mass. */
static __attribute__((noinline)) void fill_row(const Step *step, size_t row, double *masses)
{
    int size = step->node->size;
    for (int state = 0; state < size; state++) {
        size_t cell = row * size + state;
        masses[state] = step->node->weights[cell] * (step->likelihood ? step->likelihood[cell] : 1);
    }
    fill_cuts(step->cuts + row * CUTS_FOR(size), masses, size);
    step->row_is_filled[row] = true;
}

static void fill_uniforms(Sampler *sampler, uint64_t row, uint32_t attempt, uint64_t row_key)
{
    uint64_t order_key = 0;
    uint32_t index = 0;
    for (Step *step = sampler->steps; step < sampler->steps + sampler->step_count; step++) {
        uint64_t key = row < SEPARATELY_STRATIFIED_ROWS ? step->key : step->order_key;
        if (key != order_key || step == sampler->steps) {
            order_key = key;
            index = shuffle_row(row, key);
        }
        step->uniform = attempt ? (uint32_t)scramble(row_key + step->key)
                                : coordinate_at(&step->coordinate, index);
    }
}

static inline void draw_state(Sampler *sampler, Step *step)
{
    const NetworkNode *node = step->node;
    size_t row = 0;
    for (const int *parent = node->parents; parent < node->parents + node->parent_count; parent++)
        row = row * sampler->nodes[*parent].size + sampler->states[*parent];
    if (!step->row_is_filled[row])
        fill_row(step, row, sampler->masses);
    const Cut *cuts = step->cuts + row * CUTS_FOR(node->size);
    int state = find_choice(cuts, node->size, (uint64_t)step->uniform << 32);
    sampler->states[step->node_index] = state;
    step->state_cut = cuts + state;
}

static inline bool is_range(const Leaf *leaf)
{
    return leaf->kind == LEAF_NUMBERS && leaf->low < leaf->high;
}

static inline void draw_value(const Step *step, int state, uint64_t row_key, Draw *draw)
{
    const LeafChoice *mode = &step->modes[state];
    const Outcome *outcome = mode->outcomes;
    if (mode->count > 1 || is_range(&outcome->leaf)) {
        /* Each choice uses up high bits, so independent ones are fed in from below. */
        uint64_t noise = scramble(row_key ^ step->key);
        uint64_t uniform = (uint64_t)step->uniform << 32 | (uint32_t)noise;
        uniform = position_in_choice(step->state_cut, uniform, noise >> 32);
        int choice = find_choice(mode->cuts, mode->count, uniform);
        outcome += choice;
        draw->number = is_range(&outcome->leaf)
                           ? leaf_number(&outcome->leaf,
                                         position_in_choice(mode->cuts + choice, uniform, noise))
                           : outcome->leaf.low;
    } else {
        draw->number = outcome->leaf.low;
    }
    draw->leaf = &outcome->leaf;
    draw->leaf_index = outcome->leaf_index;
}

/* In three passes, so that the cache misses of different features overlap. */
void sampler_draw(Sampler *sampler, uint64_t row, uint32_t attempt, Draw *draws)
{
    Step *first = sampler->steps, *end = first + sampler->step_count;
    uint64_t row_key = scramble(scramble(row) + attempt * GOLDEN_RATIO_BITS);
    fill_uniforms(sampler, row, attempt, row_key);
    for (Step *step = first; step < end; step++)
        draw_state(sampler, step);
    for (const Step *step = first; step < end; step++)
        if (step->modes)
            draw_value(step, sampler->states[step->node_index], row_key,
                       &draws[step->node->feature]);
}
