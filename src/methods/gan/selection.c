#include "methods/gan/selection.h"

#include "base/common.h"

/* Of each table's budget, what its choice costs. */
#define CHOICE_SHARE 0.12
/* The finest table has this many cells per noise deviation's worth of rows. */
#define CELLS_PER_NOISE 1.5
#define MAX_CELLS 1100
/* A set of features is offered at up to this many sizes, each a third of the one before. */
#define SIZE_COUNT 3
#define MAX_OFFER_AXES 3
/* Each round scores a random part of the offers, of about these sizes. */
#define SMALL_OFFERS_PER_ROUND 800
#define LARGE_OFFERS_PER_ROUND 150
/* The error that a measurement leaves in a well-filled cell, in noise deviations. */
#define NOISE_PENALTY 0.7
#define LARGE_OFFER_WEIGHT 0.8
#define OFF_TARGET_WEIGHT 0.5

typedef struct Offer {
    int features[MAX_AXES]; /* ascending */
    int feature_count;
    SealedCounts *counts[SIZE_COUNT];
    int open_sizes; /* the finest so many; a measurement closes its own size and the coarser */
} Offer;

typedef struct OfferList {
    Offer *items;
    int count, capacity;
} OfferList;

struct Selection {
    const Training *training;
    const Resolutions *resolutions;
    int table_count, measured;
    double noise, max_cells;
    OfferList small; /* every feature and pair */
    OfferList large; /* measured sets, with one more feature */
};

/* The candidates of one choice: a single size of each offer, so that no two picks are alike. */
typedef struct Round {
    int count;
    Offer **offers;
    int *sizes;
    Table *tables;
    float **estimates;
} Round;

static double cell_limit(const Selection *selection, int size)
{
    return selection->max_cells / pow(3, size);
}

static Table offered_table(const Selection *selection, const Offer *offer, int size)
{
    Table table = {0};
    table.marginal = marginal_within(selection->resolutions, offer->features, offer->feature_count,
                                     cell_limit(selection, size), table.levels);
    return table;
}

static int offered_cells(const Selection *selection, const Offer *offer, int size)
{
    Table table = offered_table(selection, offer, size);
    return marginal_cells(&table.marginal);
}

static void add_offer(Selection *selection, Offer offer)
{
    for (int i = 0; i < offer.feature_count && offer.feature_count > 1; i++)
        if (selection->training->domains[offer.features[i]].mode_count == 1)
            return;
    bool is_small = offer.feature_count <= 2;
    offer.open_sizes = is_small;
    while (offer.feature_count > 1 && offer.open_sizes < SIZE_COUNT &&
           cell_limit(selection, offer.open_sizes) >= 1 << offer.feature_count)
        offer.open_sizes++;
    OfferList *list = is_small ? &selection->small : &selection->large;
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 64;
        REALLOCATE(list->items, list->capacity);
    }
    list->items[list->count++] = offer;
}

Selection *selection_new(const Training *training, const Resolutions *resolutions, int table_count)
{
    double cost = (1 - CHOICE_SHARE) * curator_remaining(training->curator) / table_count;
    Selection *selection = ALLOCATE(Selection, 1);
    *selection = (Selection){training, resolutions, table_count};
    selection->noise = curator_noise(training->curator, cost);
    selection->max_cells = fmin(MAX_CELLS, CELLS_PER_NOISE * training->rows / selection->noise);
    for (int first = 0; first < training->feature_count; first++) {
        add_offer(selection, (Offer){{first}, 1});
        for (int second = first + 1; second < training->feature_count; second++)
            add_offer(selection, (Offer){{first, second}, 2});
    }
    return selection;
}

static void offer_extensions(Selection *selection, const Marginal *marginal)
{
    if (marginal->axis_count < 2 || marginal->axis_count >= MAX_OFFER_AXES)
        return;
    for (int added = 0; added < selection->training->feature_count; added++) {
        Offer offer = {0};
        for (int axis = 0; axis < marginal->axis_count; axis++)
            if (marginal->axes[axis].feature < added)
                offer.features[offer.feature_count++] = marginal->axes[axis].feature;
        offer.features[offer.feature_count++] = added;
        for (int axis = 0; axis < marginal->axis_count; axis++)
            if (marginal->axes[axis].feature > added)
                offer.features[offer.feature_count++] = marginal->axes[axis].feature;
        bool known = offer.feature_count == marginal->axis_count;
        for (int i = 0; i < selection->large.count && !known; i++)
            known = memcmp(selection->large.items[i].features, offer.features,
                           sizeof offer.features) == 0;
        if (!known)
            add_offer(selection, offer);
    }
}

static bool is_off_target(const Selection *selection, const Offer *offer)
{
    int target = selection->training->target_feature;
    for (int i = 0; i < offer->feature_count; i++)
        if (offer->features[i] == target)
            return false;
    return target >= 0;
}

static void draw_offers(const Selection *selection, OfferList list, double wanted, Random *random,
                        Round *round)
{
    for (Offer *offer = list.items; offer < list.items + list.count; offer++) {
        if (offer->open_sizes == 0 || random_unit(random) * list.count > wanted)
            continue;
        int size = (int)random_below(random, offer->open_sizes);
        while (size > 0 &&
               offered_cells(selection, offer, size - 1) == offered_cells(selection, offer, size))
            size--;
        round->offers[round->count] = offer;
        round->sizes[round->count] = size;
        round->tables[round->count] = offered_table(selection, offer, size);
        round->estimates[round->count++] = ALLOCATE(float, offered_cells(selection, offer, size));
    }
}

static Round open_round(const Selection *selection, Random *random)
{
    int limit = selection->small.count + selection->large.count;
    Round round = {0, ALLOCATE(Offer *, limit), ALLOCATE(int, limit), ALLOCATE(Table, limit),
                   ALLOCATE(float *, limit)};
    draw_offers(selection, selection->small, SMALL_OFFERS_PER_ROUND, random, &round);
    draw_offers(selection, selection->large, LARGE_OFFERS_PER_ROUND, random, &round);
    return round;
}

static void close_round(Round round)
{
    for (int i = 0; i < round.count; i++)
        deallocate(round.estimates[i]);
    deallocate(round.offers);
    deallocate(round.sizes);
    deallocate(round.tables);
    deallocate(round.estimates);
}

static Candidate make_candidate(const Selection *selection, const Round *round, int index)
{
    Offer *offer = round->offers[index];
    const Marginal *marginal = &round->tables[index].marginal;
    SealedCounts **counts = &offer->counts[round->sizes[index]];
    if (!*counts)
        *counts = seal_marginal(selection->training->curator, marginal);
    /* Counts cannot be negative, so a nearly empty cell takes on little of its noise. */
    double noise = selection->noise;
    double penalty = 0;
    for (int cell = marginal_cells(marginal) - 1; cell >= 0; cell--)
        penalty += NOISE_PENALTY * LESSER(noise, round->estimates[index][cell] + 0.1 * noise);
    double weight = (offer->feature_count > 2 ? LARGE_OFFER_WEIGHT : 1) *
                    (is_off_target(selection, offer) ? OFF_TARGET_WEIGHT : 1);
    return (Candidate){*counts, round->estimates[index], penalty, weight};
}

static void measure_picks(Selection *selection, TablesTerm *term, const Round *round, int picks)
{
    Curator *curator = selection->training->curator;
    tables_estimate(term, round->tables, round->estimates, round->count);
    Candidate *candidates = ALLOCATE(Candidate, round->count);
    for (int i = 0; i < round->count; i++)
        candidates[i] = make_candidate(selection, round, i);
    int *chosen = ALLOCATE(int, picks);
    double cost = curator_remaining(curator) / (selection->table_count - selection->measured);
    select_marginals(curator, candidates, round->count, picks, picks * CHOICE_SHARE * cost, chosen);

    for (int pick = 0; pick < picks; pick++) {
        int index = chosen[pick];
        bool is_last = ++selection->measured == selection->table_count;
        double *counts =
            measure_marginal(curator, candidates[index].counts,
                             is_last ? curator_remaining(curator) : (1 - CHOICE_SHARE) * cost);
        tables_add(term, &round->tables[index], counts, selection->noise * selection->noise + 1);
        round->offers[index]->open_sizes = round->sizes[index];
        deallocate(counts);
    }
    /* Only now, since it moves the offers. */
    for (int pick = 0; pick < picks; pick++)
        offer_extensions(selection, &round->tables[chosen[pick]].marginal);
    deallocate(candidates);
}

void measure_worst_tables(Selection *selection, TablesTerm *term, int due, Random *random)
{
    while (selection->measured < due) {
        Round round = open_round(selection, random);
        if (round.count > 0)
            measure_picks(selection, term, &round,
                          LESSER(due - selection->measured, (round.count + 3) / 4));
        /* With few features the offers run out, and measuring them again is all that is left. */
        for (int i = 0;
             round.count <= selection->training->feature_count && i < selection->small.count; i++)
            selection->small.items[i].open_sizes = GREATER(selection->small.items[i].open_sizes, 1);
        close_round(round);
    }
}
