#include "model/replica.h"

#include "base/common.h"
#include "model/chances.h"
#include "model/links.h"
#include "model/replica_domain.h"
#include "privacy/histograms.h"

/* These were chosen so that the benchmark's intervals hold, and are no wider than need be. */
#define SHARE_NOISE 1.65
/* The deviation of the logarithm of a latent point's weight, and of a share in an owned table. */
#define POINT_SPREAD 0.6
#define OWNED_SPREAD 0.22
/* The odds that a value is drawn without regard to the others: for any mode, and for a rare one. */
#define LOOSENING 1.0
#define RARE_LOOSENING 0.8
/* The noise on ties, over that of a feature's even share of the budget; and the least of any fit.
 */
#define PAIR_NOISE 3.8
#define LEAST_PAIR_NOISE 8e-4
/* How much more likely a value is on one side: at the end of its order, and for its own mode. */
#define ORDER_TILT 0.7
#define MODE_TILT 0.4
#define MAX_TILT 0.95
/* A mixture loses less, and is tilted by this part of those. */
#define MIXTURE_TILT 0.4
/* The further odds of loosening in a graphical model. */
#define SPARSE_LOOSENING 0.65

#define SIDES 2
#define RAKING_SWEEPS 2

/* Deviations, as shares of the rows that training counted. */
typedef struct Noise {
    double *of_feature; /* on each of its modes */
    double of_rows;
    double of_pairs; /* on the ties between features */
} Noise;

static Noise find_noise(const Model *model)
{
    int features = model->schema.feature_count;
    Noise noise = {ALLOCATE(double, features)};
    double rows = counted_rows(model->measurements, model->measurement_count);
    double precision = 0, rows_precision = 0;
    for (int i = 0; i < model->measurement_count; i++) {
        const NoisyMarginal *measurement = &model->measurements[i];
        double deviation = fmin(fmax(measurement->deviation / rows, 1e-12), 1);
        precision += 1 / (deviation * deviation);
        if (measurement->feature_count != 1)
            continue;
        noise.of_feature[measurement->features[0]] = deviation;
        rows_precision += 1 / (deviation * deviation * measurement->sizes[0]);
    }
    noise.of_rows = 1 / sqrt(fmax(rows_precision, 1));
    noise.of_pairs = hypot(PAIR_NOISE * sqrt(features / precision), LEAST_PAIR_NOISE);
    return noise;
}

/* A mixture has room for every pair of features. A graphical model leaves most of them out. */
static bool needs_coin(const Network *network)
{
    for (int i = 0; i < network->node_count; i++)
        if (network->nodes[i].parent_count == MAX_PARENTS)
            return false;
    return network->nodes[0].feature != HIDDEN_NODE;
}

/* The same distribution, with a hidden coin as the first parent of every node. */
static Network with_coin(const Network *network)
{
    static uint16_t even[SIDES] = {1, 1};
    Network copy = {ALLOCATE(NetworkNode, network->node_count + 1), network->node_count + 1};
    copy.nodes[0] = (NetworkNode){HIDDEN_NODE, SIDES, .weights = even};
    for (int i = 0; i < network->node_count; i++) {
        const NetworkNode *old = &network->nodes[i];
        size_t cells = node_rows(network, old) * old->size;
        NetworkNode *node = &copy.nodes[i + 1];
        *node = (NetworkNode){old->feature, old->size, old->parent_count + 1,
                              .weights = ALLOCATE(uint16_t, SIDES * cells)};
        for (int parent = 0; parent < old->parent_count; parent++)
            node->parents[parent + 1] = old->parents[parent] + 1;
        for (int side = 0; side < SIDES; side++)
            memcpy(node->weights + side * cells, old->weights, cells * sizeof(uint16_t));
    }
    return copy;
}

/* Where each ordered mode lies among all of them, from -1 to 1. Other modes have 0. */
static void rank_modes(const Domain *domain, const double *shares, double *ranks)
{
    double ordered = 1e-12, below = 0;
    for (int mode = 0; mode < domain->ordered_count; mode++)
        ordered += shares[mode];
    for (int mode = 0; mode < domain->mode_count; below += shares[mode++])
        ranks[mode] = mode < domain->ordered_count ? (2 * below + shares[mode]) / ordered - 1 : 0;
}

/*
 * Relates features that the model keeps apart. The two sides average to what a row was. A mixture
 * needs no coin for them: its neighbouring points are alike, and take sides in turn.
 */
static void tilt_rows(NodeChances *node, const double *ranks, bool has_coin, Random *random)
{
    double tilts[MAX_MODES] = {0}, slope = ORDER_TILT * random_sign(random);
    for (int mode = 0; mode < node->size; mode++)
        tilts[mode] =
            (slope * ranks[mode] + MODE_TILT * random_sign(random)) * (has_coin ? 1 : MIXTURE_TILT);
    for (size_t row = 0; row < node->rows; row++) {
        const float *cells = node->cells + row * node->size;
        double side = (has_coin ? row < node->rows / SIDES : row % SIDES) ? 1 : -1;
        double mean = 0, changed[MAX_MODES];
        for (int mode = 0; mode < node->size; mode++)
            mean += cells[mode] * tilts[mode];
        for (int mode = 0; mode < node->size; mode++)
            changed[mode] =
                cells[mode] * (1 + side * CLAMP(tilts[mode] - mean, -MAX_TILT, MAX_TILT));
        chances_set_row(node, row, changed);
    }
}

/* Weakens a feature's ties. The source's are as likely to be stronger, and intervals are even. */
static void loosen_rows(NodeChances *node, const double *shares, double least_odds, double noise,
                        Random *random)
{
    double loose[MAX_MODES] = {0}, amount = 2 * random_unit(random);
    for (int mode = 0; mode < node->size; mode++) {
        double odds = amount * (least_odds + RARE_LOOSENING * noise / (shares[mode] + noise));
        loose[mode] = odds / (1 + odds);
    }
    for (size_t row = 0; row < node->rows; row++) {
        const float *cells = node->cells + row * node->size;
        double changed[MAX_MODES];
        for (int mode = 0; mode < node->size; mode++)
            changed[mode] = cells[mode] + loose[mode] * (shares[mode] - cells[mode]);
        chances_set_row(node, row, changed);
    }
}

/* A group of rows comes from few latent points, and so is less sure than the whole. */
static void reweigh_points(NodeChances *nodes, int node, Random *random)
{
    double *shares = chances_shares(nodes, node);
    for (int point = 0; point < nodes[node].size; point++)
        shares[point] *= exp(POINT_SPREAD * random_normal(random));
    normalise_shares(shares, nodes[node].size);
    chances_rake(nodes, node, shares);
}

/* Training weighs an owned table's rows by person, and a query does not. */
static void skew_shares(const Domain *domain, double *shares, const double *ranks, Random *random)
{
    double slope = random_sign(random);
    for (int mode = 0; mode < domain->mode_count; mode++)
        shares[mode] *= exp(OWNED_SPREAD * (mode < domain->ordered_count ? slope * ranks[mode]
                                                                         : random_sign(random)));
}

/* Each feature's ties change first. Raking then gives all features the shares chosen for them. */
static void vary_features(Model *model, Noise noise, Random *random)
{
    Network *network = &model->network;
    bool has_coin = needs_coin(network);
    network->nodes = duplicate(network->nodes, network->node_count, sizeof(NetworkNode));
    if (has_coin)
        *network = with_coin(network);
    model->domains = duplicate(model->domains, model->schema.feature_count, sizeof(Domain));
    NodeChances *nodes = chances_open(network);
    double **shares = ALLOCATE(double *, network->node_count);
    for (int i = 0; i < network->node_count; i++)
        shares[i] = network->nodes[i].feature == HIDDEN_NODE ? NULL : chances_shares(nodes, i);

    double least_odds = LOOSENING * sqrt(noise.of_pairs) + has_coin * SPARSE_LOOSENING;
    for (int i = has_coin; i < network->node_count; i++) {
        if (!shares[i]) {
            reweigh_points(nodes, i, random);
            continue;
        }
        int feature = network->nodes[i].feature;
        Domain *domain = &model->domains[feature];
        double ranks[MAX_MODES] = {0}, deviation = noise.of_feature[feature];
        rank_modes(domain, shares[i], ranks);
        loosen_rows(&nodes[i], shares[i], least_odds, noise.of_pairs, random);
        tilt_rows(&nodes[i], ranks, has_coin, random);
        vary_domain(domain, &model->schema.features[feature], shares[i], deviation, random);
        if (model->links && owner_link(model->links))
            skew_shares(domain, shares[i], ranks, random);
        for (int mode = 0; mode < domain->mode_count; mode++)
            shares[i][mode] = add_noise(shares[i][mode], SHARE_NOISE * deviation, random);
        normalise_shares(shares[i], domain->mode_count);
    }
    for (int sweep = 0; sweep < RAKING_SWEEPS; sweep++)
        for (int i = 0; i < network->node_count; i++)
            if (shares[i])
                chances_rake(nodes, i, shares[i]);
    chances_close(nodes, network);
}

/* A key's popularity is in deviations of its noise. */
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
    /* It measures single features only, which say little of its error. */
    if (strcmp(model->method, "patectgan") == 0)
        return false;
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
