#include "methods/graphical/junction.h"

#include <math.h>

#include "base/common.h"

Junction junction_new(const Axis *axes, int feature_count)
{
    Junction junction = {
        .feature_count = feature_count,
        .order = ALLOCATE(int, feature_count),
        .positions = ALLOCATE(int, feature_count),
        .axes = duplicate(axes, feature_count, sizeof *axes),
        .parents = ALLOCATE(Scope, feature_count),
    };
    for (int feature = 0; feature < feature_count; feature++)
        junction.order[feature] = junction.positions[feature] = feature;
    return junction;
}

static void junction_free(Junction *junction)
{
    deallocate(junction->order);
    deallocate(junction->positions);
    deallocate(junction->axes);
    deallocate(junction->parents);
}

int junction_home(const Junction *junction, const Scope *scope)
{
    int latest = 0;
    for (int i = 0; i < scope->count; i++)
        latest = GREATER(latest, junction->positions[scope->axes[i].feature]);
    return junction->order[latest];
}

/* Replaces a scope by the parents that its home needs in order to hold it. */
static bool pass_upward(const Junction *junction, int home, Scope *scope)
{
    Scope parents = junction->parents[home];
    for (int i = 0; i < scope->count; i++)
        if (scope->axes[i].feature != home && !scope_include(&parents, scope->axes[i], MAX_PARENTS))
            return false;
    *scope = parents;
    return true;
}

static int size_with(const Junction *junction, int feature, const Marginal *marginal)
{
    int size = junction->axes[feature].size;
    for (int i = 0; i < marginal->axis_count; i++)
        if (marginal->axes[i].feature == feature)
            size = GREATER(size, marginal->axes[i].size);
    return size;
}

double junction_size_with(const Junction *junction, const Marginal *marginal)
{
    Scope carried = marginal_scope(marginal);
    int home = junction_home(junction, &carried);
    double cells = 0, stored_cells = 0;
    for (int position = junction->feature_count - 1; position >= 0; position--) {
        int feature = junction->order[position];
        const Scope *parents = &junction->parents[feature];
        if (feature == home) {
            if (!pass_upward(junction, home, &carried))
                return INFINITY;
            parents = &carried;
            home = junction_home(junction, &carried);
        }
        int size = size_with(junction, feature, marginal);
        double rows = 1, stored_rows = 1;
        for (int i = 0; i < parents->count; i++) {
            rows *= parents->axes[i].size;
            stored_rows *= size_with(junction, parents->axes[i].feature, marginal);
        }
        cells += rows * padded(size);
        stored_cells += stored_rows * size;
    }
    return fmax(cells, stored_cells / STORED_CELLS_PER_CELL);
}

double junction_size(const Junction *junction)
{
    return junction_size_with(junction, &(Marginal){0});
}

static bool try_adding(Junction *junction, const Marginal *marginal)
{
    for (const Axis *axis = marginal->axes; axis < marginal->axes + marginal->axis_count; axis++)
        if (axis->size > junction->axes[axis->feature].size)
            junction->axes[axis->feature] = *axis;
    for (Scope carried = marginal_scope(marginal); carried.count > 0;) {
        int home = junction_home(junction, &carried);
        if (!pass_upward(junction, home, &carried))
            return false;
        junction->parents[home] = carried;
    }
    return true;
}

void junction_add(Junction *junction, const Marginal *marginal)
{
    if (!try_adding(junction, marginal))
        fail(FAULT_INTERNAL, NULL, "a clique has too many features");
}

/* Which features share a marginal, or a clique of a feature that has been eliminated. */
typedef struct Graph {
    int count;
    const Axis *axes;
    bool *linked; /* [count][count], false on the diagonal */
} Graph;

static int list_neighbours(const Graph *graph, int feature, int *neighbours)
{
    int count = 0;
    for (int other = 0; other < graph->count; other++)
        if (graph->linked[feature * graph->count + other])
            neighbours[count++] = other;
    return count;
}

static void link_all(Graph *graph, const int *features, int count)
{
    for (int a = 0; a < count; a++)
        for (int b = 0; b < count; b++)
            graph->linked[features[a] * graph->count + features[b]] = a != b;
}

/* The cells of the pairs that eliminating a feature would newly link; ties go to small cliques. */
static double elimination_cost(const Graph *graph, int feature, int *scratch)
{
    int count = list_neighbours(graph, feature, scratch);
    if (count > MAX_PARENTS)
        return HUGE_VAL;
    double fill = 0, cells = graph->axes[feature].size;
    for (int a = 0; a < count; a++) {
        cells *= graph->axes[scratch[a]].size;
        for (int b = 0; b < a; b++)
            if (!graph->linked[scratch[a] * graph->count + scratch[b]])
                fill += graph->axes[scratch[a]].size * graph->axes[scratch[b]].size;
    }
    return fill + cells / (cells + 1e4);
}

/* Weighted minimum fill. The feature eliminated first goes last in the order. */
static void order_greedily(Junction *junction, Graph *graph)
{
    int count = graph->count;
    int *order = junction->order, *neighbours = ALLOCATE(int, 2 * count);
    double *costs = ALLOCATE(double, count);
    for (int feature = 0; feature < count; feature++)
        costs[feature] = elimination_cost(graph, feature, neighbours);
    for (int last = count - 1; last >= 0; last--) {
        check_cancel();
        int best = last;
        for (int i = 0; i < last; i++)
            best = costs[order[i]] < costs[order[best]] ? i : best;
        int feature = order[best];
        order[best] = order[last];
        order[last] = feature;
        junction->positions[feature] = last;

        int degree = list_neighbours(graph, feature, neighbours);
        link_all(graph, neighbours, degree);
        for (int i = 0; i < degree; i++)
            graph->linked[neighbours[i] * count + feature] = false;
        for (int i = 0; i < degree; i++)
            costs[neighbours[i]] = elimination_cost(graph, neighbours[i], neighbours + count);
    }
    deallocate(neighbours);
    deallocate(costs);
}

void junction_shrink(Junction *junction, const Marginal *marginals, int marginal_count)
{
    int count = junction->feature_count;
    Graph graph = {count, junction->axes, ALLOCATE(bool, (size_t)count *count)};
    for (int i = 0; i < marginal_count; i++) {
        int features[MAX_AXES];
        for (int axis = 0; axis < marginals[i].axis_count; axis++)
            features[axis] = marginals[i].axes[axis].feature;
        link_all(&graph, features, marginals[i].axis_count);
    }
    Junction other = junction_new(junction->axes, count);
    order_greedily(&other, &graph);
    deallocate(graph.linked);

    bool holds_all = true;
    for (int i = 0; i < marginal_count && holds_all; i++)
        holds_all = try_adding(&other, &marginals[i]);
    if (holds_all && junction_size(&other) < junction_size(junction)) {
        junction_free(junction);
        *junction = other;
    } else {
        junction_free(&other);
    }
}
