/*
 * Ancestral sampling by inverse distribution functions. One uniform number picks a feature's mode,
 * then its bin, then its value, so stratifying that number stratifies all three.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#include "model/sampler.h"

#include "base/common.h"
#include "base/simd.h"
#include "model/sequence.h"

/* A distribution over n choices is n + 1 ascending cuts, from 0 to CUT_RANGE. */
typedef uint32_t Cut;
#define CUT_RANGE 0x1p31

/* The bins of one mode. */
typedef struct BinChoice {
    Draw draw; /* of the first */
    int first, count;
    bool is_open; /* the mode alone does not settle the value */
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
    size_t unfilled_rows;
    bool shares_parents; /* with the step before */
    BinChoice *modes;    /* NULL unless the node is a wanted feature */
    const Outcome *outcomes;
    BinGrid *grids;
    Cut *bin_cuts; /* each mode's, one after another */
    int most_bins; /* in one mode */
    bool has_open_modes;
    int slot; /* among the wanted features */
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
    int open_rows[BATCH_ROWS];    /* scratch */
    Draw *draws;                  /* [row][slot] */
} Batch;

struct Sampler {
    const NetworkNode *nodes;
    Step *steps;
    int step_count;
    int *features; /* by slot */
    int slot_count;
    Batch ahead, retry;
    uint16_t (*states)[BATCH_ROWS]; /* scratch, by node */
    uint32_t *table_rows;           /* scratch: each row's place in a node's table */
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
 * One step of a binary search for the choice that a uniform number falls in. It has no branch, so
 * the searches of many rows are vectorised. A model is under 1 GB, so an int holds any place.
 */
static inline int halve(const Cut *cuts, int place, int half, uint32_t uniform)
{
    return place + (half & -(cuts[place + half] <= uniform >> 1));
}

/* Where in its choice a uniform number fell, as the high half of a new one. */
static inline uint32_t position_in_choice(const Cut *choice, uint32_t high, uint32_t low)
{
    uint64_t uniform = (uint64_t)high << 32 | low;
    return (uint32_t)(((uniform >> 1) - ((uint64_t)choice[0] << 32)) / (choice[1] - choice[0]));
}

static void open_modes(Step *step, Outcomes outcomes)
{
    BinChoice *modes = step->modes = ALLOCATE(BinChoice, step->node->size);
    double *masses = ALLOCATE(double, outcomes.count);
    step->outcomes = outcomes.items;
    step->grids = ALLOCATE(BinGrid, outcomes.count);
    step->bin_cuts = ALLOCATE(Cut, outcomes.count + step->node->size);
    for (int i = 0; i < outcomes.count; i++) {
        masses[i] = outcomes.items[i].mass;
        step->grids[i] = bin_grid(&outcomes.items[i].bin);
        modes[outcomes.items[i].mode].count++;
    }
    for (int mode = 0, first = 0; first < outcomes.count; first += modes[mode++].count) {
        const Bin *bin = &outcomes.items[first].bin;
        int count = modes[mode].count;
        modes[mode] = (BinChoice){{bin, outcomes.items[first].bin_index, bin->low},
                                  first,
                                  count,
                                  .is_open = count > 1 || bin->low < bin->high};
        fill_cuts(step->bin_cuts + first + mode, masses + first, count);
        step->most_bins = GREATER(step->most_bins, count);
        step->has_open_modes |= modes[mode].is_open;
    }
    deallocate(masses);
}

static bool have_same_parents(const NetworkNode *a, const NetworkNode *b)
{
    return a->parent_count == b->parent_count &&
           memcmp(a->parents, b->parents, a->parent_count * sizeof *a->parents) == 0;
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
    double **likelihoods = compute_likelihoods(model, conditions, condition_count, &(double){0});
    if (!likelihoods)
        return NULL;

    const Network *network = &model->network;
    Sampler *sampler = ALLOCATE(Sampler, 1);
    sampler->nodes = network->nodes;
    sampler->steps = ALLOCATE(Step, network->node_count);
    sampler->features = ALLOCATE(int, network->node_count);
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
        step->unfilled_rows = rows;
        step->shares_parents = step > sampler->steps && have_same_parents(node, step[-1].node);
        if (is_wanted(node, wanted)) {
            open_modes(step, list_outcomes(model, node->feature, conditions, condition_count));
            step->slot = sampler->slot_count++;
            sampler->features[step->slot] = node->feature;
        }
        largest_size = GREATER(largest_size, node->size);
    }
    sampler->table_rows = ALLOCATE(uint32_t, BATCH_ROWS);
    sampler->masses = ALLOCATE(double, largest_size);
    sampler->ahead.draws = reallocate(NULL, BATCH_ROWS * sampler->slot_count, sizeof(Draw));
    sampler->retry.draws = ALLOCATE(Draw, sampler->slot_count);
    return sampler;
}

/* A row is only reached through parent states that leave it some mass. */
static __attribute__((noinline)) void fill_row(Step *step, size_t row, double *masses)
{
    int size = step->node->size;
    for (int state = 0; state < size; state++) {
        size_t cell = row * size + state;
        masses[state] = step->node->weights[cell] * (step->likelihood ? step->likelihood[cell] : 1);
    }
    fill_cuts(step->cuts + row * (size + 1), masses, size);
    step->row_is_filled[row] = true;
    step->unfilled_rows--;
}

/* Picks the row of a node's table for each row of the batch. */
static inline void locate_rows(const Sampler *sampler, const NetworkNode *node, int count,
                               uint32_t *rows)
{
    for (int i = 0; i < count; i++)
        rows[i] = 0;
    for (const int *parent = node->parents; parent < node->parents + node->parent_count; parent++)
        for (int i = 0; i < count; i++)
            rows[i] = rows[i] * sampler->nodes[*parent].size + sampler->states[*parent][i];
}

/* Steps come in order, so the rows are shuffled again only where the key changes. */
static inline void fill_uniforms(Batch *batch, const Step *step, bool is_first_step,
                                 uint32_t *uniforms)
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

/* Sets each row's state, and the cut at which that starts. */
static inline void draw_states(const Step *step, const uint32_t *rows, const uint32_t *uniforms,
                               int count, uint16_t *states, const Cut **cuts)
{
    int size = step->node->size, places[BATCH_ROWS];
    const Cut *table = step->cuts;
    for (int i = 0; i < count; i++)
        places[i] = rows[i] * (size + 1);
    for (int choices = size, half; (half = choices / 2) > 0; choices -= half)
        for (int i = 0; i < count; i++)
            places[i] = halve(table, places[i], half, uniforms[i]);
    for (int i = 0; i < count; i++) {
        states[i] = places[i] - rows[i] * (size + 1);
        cuts[i] = table + places[i];
    }
}

/* Each choice uses up high bits of the uniform number, so noise is fed in from below. */
static inline void draw_within_modes(const Step *step, Batch *batch, const uint16_t *states,
                                     const Cut **cuts, const uint32_t *uniforms, Draw *draws,
                                     size_t stride)
{
    int *rows = batch->open_rows, count = 0;
    for (int row = 0, end = batch->count; row < end; row++) {
        rows[count] = row;
        count += step->modes[states[row]].is_open;
    }
    int places[BATCH_ROWS], choices[BATCH_ROWS];
    uint32_t highs[BATCH_ROWS], lows[BATCH_ROWS], fillers[BATCH_ROWS];
    for (int i = 0; i < count; i++) {
        int row = rows[i], mode = states[row];
        uint64_t noise = scramble(batch->row_keys[row] ^ step->key);
        fillers[i] = (uint32_t)noise;
        highs[i] = position_in_choice(cuts[row], uniforms[row], fillers[i]);
        lows[i] = noise >> 32;
        places[i] = step->modes[mode].first + mode;
        choices[i] = step->modes[mode].count;
    }
    for (int most = step->most_bins; most > 1; most -= most / 2) {
        for (int i = 0; i < count; i++) {
            places[i] = halve(step->bin_cuts, places[i], choices[i] >> 1, highs[i]);
            choices[i] -= choices[i] >> 1;
        }
    }
    for (int i = 0; i < count; i++) {
        int bin = places[i] - states[rows[i]];
        const Outcome *outcome = &step->outcomes[bin];
        uint64_t high = position_in_choice(&step->bin_cuts[places[i]], highs[i], lows[i]);
        draws[rows[i] * stride] =
            (Draw){&outcome->bin, outcome->bin_index,
                   grid_number(&outcome->bin, &step->grids[bin], high << 32 | fillers[i])};
    }
}

VECTORISED static void fill_batch(const Sampler *sampler, Batch *batch)
{
    int count = batch->count;
    size_t stride = sampler->slot_count;
    for (int i = 0; i < count; i++)
        batch->row_keys[i] =
            scramble(scramble(batch->first_row + i) + batch->attempt * GOLDEN_RATIO_BITS);
    uint32_t *rows = sampler->table_rows, uniforms[BATCH_ROWS];
    const Cut *cuts[BATCH_ROWS];
    for (Step *step = sampler->steps; step < sampler->steps + sampler->step_count; step++) {
        if (!step->shares_parents)
            locate_rows(sampler, step->node, count, rows);
        for (int i = 0; step->unfilled_rows > 0 && i < count; i++)
            if (!step->row_is_filled[rows[i]])
                fill_row(step, rows[i], sampler->masses);
        fill_uniforms(batch, step, step == sampler->steps, uniforms);
        uint16_t *states = sampler->states[step->node_index];
        draw_states(step, rows, uniforms, count, states, cuts);
        const BinChoice *modes = step->modes;
        if (!modes)
            continue;
        Draw *draws = batch->draws + step->slot;
        for (int i = 0; i < count; i++)
            draws[i * stride] = modes[states[i]].draw;
        if (step->has_open_modes)
            draw_within_modes(step, batch, states, cuts, uniforms, draws, stride);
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
    int slots = sampler->slot_count;
    const Draw *drawn = batch->draws + (row - batch->first_row) * slots;
    for (int slot = 0; slot < slots; slot++)
        draws[sampler->features[slot]] = drawn[slot];
}
