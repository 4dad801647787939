/*
 * MST (McKenna et al., 2021): pick a spanning tree of the pairs that are furthest from independent,
 * by Kruskal's algorithm with noisy choices, then measure those pairs and fit them.
 */
#include <math.h>

#include "base/common.h"
#include "methods/graphical/candidates.h"
#include "methods/graphical/export.h"

#define SELECTION_SHARE 0.25
/* Modest, since in a tree each pair with the target displaces another. */
#define TARGET_WEIGHT 1.5

/* The trees that the pairs picked so far make of the features. */
typedef struct Forest {
    int feature_count;
    int *tree_of;
    int *tree_sizes; /* 0 for a constant feature, and for a tree that has joined another */
    int left_tree;   /* the next pair must have one feature in it; -1 for any */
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

static bool joins_trees(const void *context, const Marginal *pair)
{
    const Forest *forest = context;
    int a = forest->tree_of[pair->axes[0].feature], b = forest->tree_of[pair->axes[1].feature];
    return a != b && (forest->left_tree < 0 || a == forest->left_tree || b == forest->left_tree);
}

static void pick_tree(Candidates *candidates, const int *features, int count, Marginal *edges)
{
    const Training *training = candidates->model->training;
    double edge_cost = curator_remaining(training->curator) / (count - 1);
    candidates_restart(candidates, (1 - SELECTION_SHARE) * edge_cost);

    int total = training->feature_count;
    Forest forest = {total, ALLOCATE(int, total), ALLOCATE(int, total)};
    for (int i = 0; i < count; i++) {
        forest.tree_of[features[i]] = features[i];
        forest.tree_sizes[features[i]] = 1;
        add_pairs(candidates, features[i], features, i);
    }
    for (int edge = 0; edge < count - 1; edge++) {
        /* The best pair that leaves a tree is in the best spanning tree too, and there are few. */
        forest.left_tree = count > WIDE_TABLE ? smallest_tree(&forest) : -1;
        edges[edge] = selection_pick(&candidates->selection, SELECTION_SHARE * edge_cost,
                                     joins_trees, &forest, NULL);
        join_trees(&forest, &edges[edge]);
        report_fit_progress((double)edge / count);
    }
}

static void fit(const Training *training, Model *model)
{
    Graphical *graphical = graphical_new(training);
    graphical_fit(graphical, QUICK_PASSES);
    /* One size: a coarse table shows most of a strong pair's error, and would win the only pick. */
    Candidates candidates = candidates_new(graphical, TARGET_WEIGHT, 1);
    int *features = ALLOCATE(int, training->feature_count);
    int count = list_varying(graphical->log, features);

    int measured = GREATER(count - 1, 1);
    Marginal *marginals = ALLOCATE(Marginal, measured);
    if (count > 1)
        pick_tree(&candidates, features, count, marginals);
    else
        marginals[0] = (Marginal){1, {{features[0], training->domains[features[0]].mode_count}}};

    for (int i = 0; i < measured; i++) {
        graphical_admit(graphical, &marginals[i]);
        selection_measure(&candidates.selection, &marginals[i],
                          curator_remaining(training->curator) / (measured - i));
    }
    graphical_fit(graphical, final_passes(training->settings));
    model->network = graphical_network(graphical);
}

const Method MST = {.name = "mst", .is_private = true, .fit = fit};
