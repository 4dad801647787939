#include "model/replica.h"

#include "base/common.h"
#include "base/random.h"
#include "domain/step.h"
#include "model/chances.h"
#include "model/links.h"

#define SHARE_NOISE 1.5
#define BIN_NOISE 1.5
#define BROAD_TILT 2.0
#define MODE_TILT 0.7
#define MAX_TILT 0.8
#define TAIL_DEVIATIONS 5
#define TAIL_SPREAD 0.9
#define TILT_POWER 0.25
#define MODE_POWER 0.5
#define MAX_TAIL_SHARE 0.25
#define RAKING_SWEEPS 2
#define ADDED_STATES 2
#define BIN_WEIGHT_RANGE 0x1p30

/* Deviations, as shares of the rows that training counted. */
typedef struct Noise {
    double *of_feature; /* on each of its modes */
    double of_rows;
    double of_pairs; /* on a cell, had every pair of features been measured */
} Noise;

static Noise find_noise(const Model *model)
{
    int features = model->schema.feature_count;
    Noise noise = {ALLOCATE(double, features)};
    double rows = counted_rows(model->measurements, model->measurement_count);
    double total_precision = 0, precision = 0;
    for (int i = 0; i < model->measurement_count; i++) {
        const NoisyMarginal *measurement = &model->measurements[i];
        double deviation = CLAMP(measurement->deviation / rows, 1e-12, 1);
        precision += 1 / (deviation * deviation);
        if (measurement->feature_count != 1)
            continue;
        noise.of_feature[measurement->features[0]] = deviation;
        total_precision += 1 / (deviation * deviation * measurement->sizes[0]);
    }
    noise.of_rows = 1 / sqrt(fmax(total_precision, 1));
    noise.of_pairs = features / sqrt(precision);
    return noise;
}

/* Log-normal, so that a count which the noise swamps stays positive, and zero stays zero. */
static double add_noise(double count, double deviation, Random *random)
{
    double spread = count > 0 ? deviation / hypot(count, deviation) : 0;
    return count * exp(spread * (random_normal(random) - spread / 2));
}

static double random_sign(Random *random)
{
    return random_bits(random) & 1 ? 1 : -1;
}

/* A copy in which one hidden node is the first parent of all others. The weights are to be set. */
static Network with_hidden_root(const Network *network)
{
    Network copy = {duplicate(network->nodes, network->node_count, sizeof(NetworkNode)),
                    network->node_count};
    bool has_root = network->nodes[0].feature == HIDDEN_NODE, has_room = true;
    for (int i = 0; i < network->node_count; i++)
        has_room &= network->nodes[i].parent_count < MAX_PARENTS;
    if (has_root || !has_room)
        return copy;

    static uint16_t even[ADDED_STATES] = {1, 1};
    REALLOCATE(copy.nodes, ++copy.node_count);
    copy.nodes[0] = (NetworkNode){HIDDEN_NODE, ADDED_STATES, .weights = even};
    for (int i = 0; i < network->node_count; i++) {
        const NetworkNode *old = &network->nodes[i];
        size_t cells = node_rows(network, old) * old->size;
        NetworkNode *node = &copy.nodes[i + 1];
        *node = (NetworkNode){old->feature, old->size, old->parent_count + 1,
                              .weights = ALLOCATE(uint16_t, ADDED_STATES * cells)};
        for (int parent = 0; parent < old->parent_count; parent++)
            node->parents[parent + 1] = old->parents[parent] + 1;
        for (int state = 0; state < ADDED_STATES; state++)
            memcpy(node->weights + state * cells, old->weights, cells * sizeof(uint16_t));
    }
    return copy;
}

/* Splits the root's states at random into two sides of nearly equal mass. */
static double *choose_sides(const NodeChances *root, Random *random)
{
    double *sides = ALLOCATE(double, root->size), lead = 0;
    for (int state = 0; state < root->size; state++) {
        sides[state] = state % 2 == 0 ? random_sign(random) : -copysign(1, lead);
        lead += sides[state] * root->cells[state];
    }
    return sides;
}

/* How much more likely each mode is on one side: along the order, and for the mode by itself. */
static double *choose_tilts(const Domain *domain, const double *shares, double noise,
                            Random *random)
{
    double *tilts = ALLOCATE(double, domain->mode_count), ordered = 0, below = 0;
    for (int mode = 0; mode < domain->ordered_count; mode++)
        ordered += shares[mode];
    double strength = pow(noise, TILT_POWER), slope = random_sign(random) * BROAD_TILT * strength;
    for (int mode = 0; mode < domain->mode_count; below += shares[mode++]) {
        if (!(shares[mode] > 0))
            continue;
        double own = fmin(MODE_TILT * strength / pow(shares[mode], MODE_POWER), MAX_TILT);
        double rank = mode < domain->ordered_count ? (2 * below + shares[mode]) / ordered - 1 : 0;
        double tilt = random_sign(random) * own + slope * rank;
        tilts[mode] = CLAMP(tilt, -1, 1);
    }
    return tilts;
}

/* The two sides average to what the row was, so the dependence that the model has is kept. */
static void tilt_rows(NodeChances *node, const double *tilts, const double *sides, int side_count)
{
    for (size_t row = 0; row < node->rows; row++) {
        float *cells = node->cells + row * node->size;
        double side = sides[row * side_count / node->rows], mean = 0, total = 0;
        for (int mode = 0; mode < node->size; mode++)
            mean += cells[mode] * tilts[mode];
        for (int mode = 0; mode < node->size; mode++) {
            double tilt = tilts[mode] - mean;
            total += cells[mode] *= (float)(1 + side * CLAMP(tilt, -0.95, 0.95));
        }
        for (int mode = 0; mode < node->size; mode++)
            cells[mode] /= (float)total;
    }
}

static void add_noise_to_shares(double *shares, int count, double deviation, Random *random)
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += shares[i] = add_noise(shares[i], deviation, random);
    for (int i = 0; i < count; i++)
        shares[i] /= total;
}

static bool is_range(const Bin *bin)
{
    return bin->kind == BIN_NUMBERS && bin->low < bin->high;
}

/* Ranges are halved first, since rows need not lie evenly in them. */
static void add_noise_to_bins(DomainMode *mode, double share, double deviation, Random *random)
{
    Bin *bins = ALLOCATE(Bin, 2 * (size_t)mode->bin_count);
    double *masses = ALLOCATE(double, 2 * (size_t)mode->bin_count), total = 0;
    int count = 0;
    for (const Bin *bin = mode->bins; bin < mode->bins + mode->bin_count; bin++) {
        Bin lower = *bin, upper = *bin;
        double middle = bin->low / 2 + bin->high / 2;
        double part = is_range(bin) ? bin_restrict(&lower, bin->low, middle) : 0;
        if (part > 0 && bin_restrict(&upper, nextafter(middle, INFINITY), bin->high) > 0) {
            masses[count] = part * bin->weight;
            bins[count++] = lower;
        } else {
            part = 0;
        }
        masses[count] = (1 - part) * bin->weight;
        bins[count++] = upper;
        total += bin->weight;
    }
    add_noise_to_shares(masses, count, total * deviation / fmax(share, 1e-12), random);
    for (int i = 0; i < count; i++)
        bins[i].weight = 1 + (uint32_t)(masses[i] * BIN_WEIGHT_RANGE);
    *mode = (DomainMode){bins, count};
    deallocate(masses);
}

static double stretch(double value, double start, double factor, const Bin *bin,
                      const Feature *feature)
{
    double moved = start + (value - start) * factor;
    if (step_resolves(moved, bin->step))
        moved = step_multiple(rint(moved / bin->step), bin->step);
    return isfinite(moved) ? CLAMP(moved, feature->min, feature->max) : value;
}

/* The last rows are too few to be placed. `direction` is 1 or -1, and leads away from zero. */
static void stretch_tail(Domain *domain, const Feature *feature, const double *shares,
                         double tail_share, int direction, Random *random)
{
    double start = NAN, factor = exp(TAIL_SPREAD * random_normal(random));
    for (int i = 0; i < domain->ordered_count && isnan(start); i++) {
        int index = direction > 0 ? domain->ordered_count - 1 - i : i;
        const DomainMode *mode = &domain->modes[index];
        for (int j = 0; j < mode->bin_count && isnan(start); j++) {
            const Bin *bin = &mode->bins[direction > 0 ? mode->bin_count - 1 - j : j];
            if ((tail_share -= shares[index] * bin->weight / BIN_WEIGHT_RANGE) < 0)
                start = direction > 0 ? bin->low : bin->high;
        }
    }
    if (!(start * direction >= 0))
        return;
    for (DomainMode *mode = domain->modes; mode < domain->modes + domain->ordered_count; mode++) {
        for (Bin *bin = mode->bins; bin < mode->bins + mode->bin_count; bin++) {
            if (!is_range(bin) || (direction > 0 ? bin->low < start : bin->high > start))
                continue;
            bin->low = stretch(bin->low, start, factor, bin, feature);
            bin->high = stretch(bin->high, start, factor, bin, feature);
        }
    }
}

static void vary_domain(Domain *domain, const Feature *feature, const double *shares, double noise,
                        Random *random)
{
    domain->modes = duplicate(domain->modes, domain->mode_count, sizeof(DomainMode));
    for (int mode = 0; mode < domain->mode_count; mode++)
        add_noise_to_bins(&domain->modes[mode], shares[mode], BIN_NOISE * noise, random);
    for (int direction = -1; direction <= 1; direction += 2)
        stretch_tail(domain, feature, shares, fmin(TAIL_DEVIATIONS * noise, MAX_TAIL_SHARE),
                     direction, random);
}

static void vary_features(Model *model, Noise noise, Random *random)
{
    Network *network = &model->network;
    *network = with_hidden_root(network);
    model->domains = duplicate(model->domains, model->schema.feature_count, sizeof(Domain));
    NodeChances *nodes = chances_open(network);
    double **shares = ALLOCATE(double *, network->node_count), *sides = choose_sides(nodes, random);
    for (int i = 0; i < network->node_count; i++)
        shares[i] = network->nodes[i].feature == HIDDEN_NODE ? NULL : chances_shares(nodes, i);
    for (int i = 0; i < network->node_count; i++) {
        if (!shares[i])
            continue;
        int feature = network->nodes[i].feature;
        Domain *domain = &model->domains[feature];
        if (network->nodes[i].parent_count > 0 && network->nodes[i].parents[0] == 0)
            tilt_rows(&nodes[i], choose_tilts(domain, shares[i], noise.of_pairs, random), sides,
                      nodes->size);
        vary_domain(domain, &model->schema.features[feature], shares[i], noise.of_feature[feature],
                    random);
        add_noise_to_shares(shares[i], domain->mode_count, SHARE_NOISE * noise.of_feature[feature],
                            random);
    }
    for (int step = 0; step < RAKING_SWEEPS * network->node_count; step++)
        if (shares[step % network->node_count])
            chances_rake(nodes, step % network->node_count, shares[step % network->node_count]);
    chances_close(nodes, network);
}

static void vary_popularity(Model *model, Random *random)
{
    Links *links = model->links = duplicate(model->links, 1, sizeof(Links));
    links->links = duplicate(links->links, links->link_count, sizeof(Link));
    for (Link *link = links->links; link < links->links + links->link_count; link++) {
        if (!link->popularity)
            continue;
        link->popularity = duplicate(link->popularity, link->popularity_count, sizeof(float));
        for (int row = 0; row < link->popularity_count; row++)
            link->popularity[row] = (float)add_noise(link->popularity[row], 1, random);
    }
}

static void vary_table(Model *model, int number)
{
    Random random = {scramble(model->salt + number)};
    model->salt = random_bits(&random);
    if (model->links)
        vary_popularity(model, &random);
    if (model->measurement_count == 0)
        return;
    Noise noise = find_noise(model);
    double rows = (double)model->row_count * add_noise(1, noise.of_rows, &random);
    model->row_count = llround(fmin(rows, 0x1p62));
    vary_features(model, noise, &random);
}

bool has_replicas(const Model *model)
{
    for (int i = 0; i < model_table_count(model); i++)
        if (model_table(model, i)->measurement_count > 0)
            return true;
    return false;
}

Model *make_replica(const Model *model, int number)
{
    int count = model_table_count(model);
    Model **tables = ALLOCATE(Model *, count);
    for (int i = 0; i < count; i++) {
        tables[i] = duplicate(model_table(model, i), 1, sizeof(Model));
        tables[i]->tables = tables;
        tables[i]->table_count = count;
        vary_table(tables[i], number);
    }
    return tables[model->position];
}
