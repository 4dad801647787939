/*
 * Ancestral sampling by inverse distribution functions. One uniform number picks a feature's mode,
 * then its bin, then its value, so stratifying that number stratifies all three.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "model/sampler.h"

#include "base/common.h"
#include "model/sequence.h"

/* A distribution over n choices is n + 1 ascending cuts, from 0 to CUT_RANGE. */
typedef uint32_t Cut;
#define CUT_RANGE 0x1p31

typedef struct BinChoice {
    const Outcome *outcomes;
    Cut *cuts;
    int count;
} BinChoice;

/* One node that has to be drawn. */
typedef struct Step {
    const NetworkNode *node;
    int node_index;
    uint64_t key;
    uint64_t order_key; /* shared by nodes that are coordinates of the same points */
    const double *likelihood;
    /* [row][size + 1]. Rows are filled when first met, so that a few draws cost little. */
    Cut *cuts;
    bool *row_is_filled;
    BinChoice *modes; /* NULL unless the node is a wanted feature */
    Coordinate coordinate;
} Step;

/* Rows asked for in order are drawn a node at a time, so that their cache misses overlap. */
#define BATCH_ROWS 128
_Static_assert(SEQUENCE_BLOCK % BATCH_ROWS == 0, "a batch must lie in one block");

typedef struct Batch {
    uint64_t first_row;
    int count;
    uint32_t attempt;
    uint64_t row_keys[BATCH_ROWS];
    uint32_t indexes[BATCH_ROWS]; /* into the sequence */
    Draw *draws;                  /* [row][step] */
} Batch;

struct Sampler {
    const NetworkNode *nodes;
    Step *steps;
    int step_count;
    Batch ahead, retry;
    uint16_t (*states)[BATCH_ROWS]; /* scratch, by node */
    double *masses;                 /* scratch for one row of the largest node */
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
}

/*
 * Moves each pointer from the start of a distribution to the choice that its uniform number falls
 * in. The searches go in step, so that none waits for another's loads.
 */
static inline void find_choices(const Cut **cuts, const uint32_t *uniforms, int count, int choices)
{
    for (int half; (half = choices / 2) > 0; choices -= half)
        for (int i = 0; i < count; i++)
            cuts[i] += half & -(cuts[i][half] <= uniforms[i] >> 1);
}

/* Where in its choice the number fell, as a new uniform number. `filler` gives the low bits. */
static inline uint64_t position_in_choice(const Cut *choice, uint64_t uniform, uint32_t filler)
{
    return ((uniform >> 1) - ((uint64_t)choice[0] << 32)) / (choice[1] - choice[0]) << 32 | filler;
}

static BinChoice *open_modes(Outcomes outcomes, int mode_count)
{
    BinChoice *modes = ALLOCATE(BinChoice, mode_count);
    double *masses = ALLOCATE(double, outcomes.count);
    Cut *cuts = ALLOCATE(Cut, outcomes.count + mode_count);
    for (int i = 0; i < outcomes.count; i++) {
        masses[i] = outcomes.items[i].mass;
        modes[outcomes.items[i].mode].count++;
    }
    for (int mode = 0, first = 0; first < outcomes.count; first += modes[mode++].count) {
        modes[mode].outcomes = outcomes.items + first;
        modes[mode].cuts = cuts + first + mode;
        fill_cuts(modes[mode].cuts, masses + first, modes[mode].count);
    }
    deallocate(masses);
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
    sampler->states = allocate(network->node_count, sizeof *sampler->states);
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
        step->cuts = reallocate(NULL, rows * (node->size + 1), sizeof(Cut));
        step->row_is_filled = ALLOCATE(bool, rows);
        if (is_wanted(node, wanted))
            step->modes = open_modes(
                list_outcomes(model, node->feature, conditions, condition_count), node->size);
        largest_size = GREATER(largest_size, node->size);
    }
    sampler->masses = ALLOCATE(double, largest_size);
    sampler->ahead.draws = reallocate(NULL, BATCH_ROWS * sampler->step_count, sizeof(Draw));
    sampler->retry.draws = ALLOCATE(Draw, sampler->step_count);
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
    fill_cuts(step->cuts + row * (size + 1), masses, size);
    step->row_is_filled[row] = true;
}

/* Picks the row of a node's table for each row of the batch, and starts fetching it. */
static void locate_cuts(const Sampler *sampler, const Step *step, int count, const Cut **cuts)
{
    const NetworkNode *node = step->node;
    for (int i = 0; i < count; i++) {
        size_t row = 0;
        for (const int *parent = node->parents; parent < node->parents + node->parent_count;
             parent++)
            row = row * sampler->nodes[*parent].size + sampler->states[*parent][i];
        if (!step->row_is_filled[row])
            fill_row(step, row, sampler->masses);
        cuts[i] = step->cuts + row * (node->size + 1);
        __builtin_prefetch(cuts[i]);
        __builtin_prefetch(cuts[i] + node->size / 2);
        __builtin_prefetch(cuts[i] + node->size);
    }
}

/* Steps come in order, so the rows are shuffled again only where the key changes. */
static void fill_uniforms(Batch *batch, const Step *step, bool is_first_step, uint32_t *uniforms)
{
    if (batch->attempt > 0) {
        for (int i = 0; i < batch->count; i++)
            uniforms[i] = (uint32_t)scramble(batch->row_keys[i] + step->key);
        return;
    }
    /* Over the first few rows some coordinates are tied, so there each has an order of its own. */
    bool is_separate = batch->first_row < SEQUENCE_BLOCK;
    if (is_separate || is_first_step || step->order_key != step[-1].order_key)
        for (int i = 0; i < batch->count; i++)
            batch->indexes[i] =
                shuffle_row(batch->first_row + i, is_separate ? step->key : step->order_key);
    coordinate_values(&step->coordinate, batch->indexes, batch->count, uniforms);
}

static inline bool is_range(const Bin *bin)
{
    return bin->kind == BIN_NUMBERS && bin->low < bin->high;
}

/* Each choice uses up high bits of the uniform number, so noise is fed in from below. */
static inline Draw draw_value(const BinChoice *mode, const Cut *mode_cut, uint32_t high_bits,
                              uint64_t noise_key)
{
    const Outcome *outcome = mode->outcomes;
    double number = outcome->bin.low;
    if (mode->count > 1 || is_range(&outcome->bin)) {
        uint64_t noise = scramble(noise_key);
        uint64_t uniform =
            position_in_choice(mode_cut, (uint64_t)high_bits << 32 | (uint32_t)noise, noise >> 32);
        const Cut *cut = mode->cuts;
        find_choices(&cut, &(uint32_t){uniform >> 32}, 1, mode->count);
        outcome += cut - mode->cuts;
        number = is_range(&outcome->bin)
                     ? bin_number(&outcome->bin, position_in_choice(cut, uniform, noise))
                     : outcome->bin.low;
    }
    return (Draw){&outcome->bin, outcome->bin_index, number};
}

static void fill_batch(const Sampler *sampler, Batch *batch)
{
    int count = batch->count;
    for (int i = 0; i < count; i++)
        batch->row_keys[i] =
            scramble(scramble(batch->first_row + i) + batch->attempt * GOLDEN_RATIO_BITS);
    for (int number = 0; number < sampler->step_count; number++) {
        const Step *step = &sampler->steps[number];
        const Cut *starts[BATCH_ROWS], *cuts[BATCH_ROWS];
        uint32_t uniforms[BATCH_ROWS];
        locate_cuts(sampler, step, count, starts);
        fill_uniforms(batch, step, number == 0, uniforms);
        memcpy(cuts, starts, count * sizeof *cuts);
        find_choices(cuts, uniforms, count, step->node->size);
        uint16_t *states = sampler->states[step->node_index];
        for (int i = 0; i < count; i++)
            states[i] = cuts[i] - starts[i];
        for (int i = 0; step->modes && i < count; i++)
            batch->draws[i * sampler->step_count + number] = draw_value(
                &step->modes[states[i]], cuts[i], uniforms[i], batch->row_keys[i] ^ step->key);
    }
}

void sampler_draw(Sampler *sampler, uint64_t row, uint32_t attempt, Draw *draws)
{
    Batch *batch = attempt ? &sampler->retry : &sampler->ahead;
    if (attempt || row - batch->first_row >= (uint64_t)batch->count) {
        bool is_next = !attempt && batch->count > 0 && row == batch->first_row + batch->count;
        batch->count = is_next ? BATCH_ROWS - (int)(row % BATCH_ROWS) : 1;
        batch->first_row = row;
        batch->attempt = attempt;
        fill_batch(sampler, batch);
    }
    const Draw *drawn = batch->draws + (row - batch->first_row) * sampler->step_count;
    for (int number = 0; number < sampler->step_count; number++)
        if (sampler->steps[number].modes)
            draws[sampler->steps[number].node->feature] = drawn[number];
}
