/*
 * MST (McKenna et al., 2021): pick a spanning tree of the pairs that are furthest from independent,
 * by Kruskal's algorithm with noisy choices, then measure those pairs and fit them.
 */
#include <math.h>

#include "base/common.h"
#include "methods/graphical/offers.h"

#define SELECTION_SHARE 0.25
/* Modest, since in a tree each pair with the target displaces another. */
#define TARGET_WEIGHT 1.5

/* The trees that the pairs picked so far make of the features. */
typedef struct Forest {
    int feature_count;
    int *tree_of;
    int *tree_sizes; /* 0 for a constant feature, and for a tree that has joined another */
} Forest;

static int smallest_tree(const Forest *forest)
{
    int smallest = -1;
    for (int tree = 0; tree < forest->feature_count; tree++) {
        int size = forest->tree_sizes[tree];
        if (size > 0 && (smallest < 0 || size < forest->tree_sizes[smallest]))
            smallest = tree;
    }
    return smallest;
}

static void join_trees(Forest *forest, const Marginal *pair)
{
    int kept = forest->tree_of[pair->axes[0].feature];
    int joined = forest->tree_of[pair->axes[1].feature];
    for (int feature = 0; feature < forest->feature_count; feature++)
        if (forest->tree_of[feature] == joined)
            forest->tree_of[feature] = kept;
    forest->tree_sizes[kept] += forest->tree_sizes[joined];
    forest->tree_sizes[joined] = 0;
}

/*
 * Picks an offer that joins two trees. On a wide table it must leave the smallest tree: the best
 * such pair is in the best spanning tree too, and there are far fewer to compare.
 */
static int pick_pair(const Offers *offers, const Forest *forest, bool is_wide, double cost)
{
    Candidate *candidates = reallocate(NULL, offers->count, sizeof *candidates);
    int *places = reallocate(NULL, offers->count, sizeof *places);
    int count = 0, smallest = smallest_tree(forest), pick;
    for (int i = 0; i < offers->count; i++) {
        int a = forest->tree_of[offers->marginals[i].axes[0].feature];
        int b = forest->tree_of[offers->marginals[i].axes[1].feature];
        if (a != b && (!is_wide || a == smallest || b == smallest)) {
            candidates[count] = offers->candidates[i];
            places[count++] = i;
        }
    }
    select_marginals(offers->model->training->curator, candidates, count, 1, cost, &pick);
    pick = places[pick];
    deallocate(candidates);
    deallocate(places);
    return pick;
}

static void pick_tree(Offers *offers, const int *features, int count, int *chosen)
{
    const Training *training = offers->model->training;
    double edge_cost = curator_remaining(training->curator) / (count - 1);
    bool is_wide = count > WIDE_TABLE;
    offers_restart(offers, (1 - SELECTION_SHARE) * edge_cost);

    int total = training->feature_count;
    Forest forest = {total, ALLOCATE(int, total), ALLOCATE(int, total)};
    for (int i = 0; i < count; i++) {
        forest.tree_of[features[i]] = features[i];
        forest.tree_sizes[features[i]] = 1;
        offer_pairs(offers, features[i], features, i);
    }
    for (int edge = 0; edge < count - 1; edge++) {
        chosen[edge] = pick_pair(offers, &forest, is_wide, SELECTION_SHARE * edge_cost);
        join_trees(&forest, &offers->marginals[chosen[edge]]);
        report_fit_progress((double)edge / count);
    }
}

static void fit(const Training *training, Model *model)
{
    Graphical *graphical = graphical_new(training);
    graphical_fit(graphical, QUICK_PASSES);
    /* One size: a coarse table shows most of a strong pair's error, and would win the only pick. */
    Offers offers = {.model = graphical,
                     .target_weight = TARGET_WEIGHT,
                     .pair_sizes = 1,
                     .max_model_size = INFINITY,
                     .allowance = INFINITY};
    int *features = ALLOCATE(int, training->feature_count);
    int count = list_varying(training, features);

    int measured = GREATER(count - 1, 1);
    int *chosen = ALLOCATE(int, measured), *terms = ALLOCATE(int, measured);
    if (count > 1)
        pick_tree(&offers, features, count, chosen);
    else
        offer_single(&offers, features[0]);

    for (int i = 0; i < measured; i++)
        terms[i] = graphical_admit(graphical, &offers.marginals[chosen[i]]);
    measure_offers(&offers, chosen, terms, measured, curator_remaining(training->curator));
    graphical_fit(graphical, final_passes(training->settings));
    model->network = graphical_network(graphical);
}

const Method MST = {.name = "mst", .is_private = true, .fit = fit};
