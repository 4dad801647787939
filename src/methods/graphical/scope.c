#include "methods/graphical/scope.h"

#include "base/common.h"

Scope marginal_scope(const Marginal *marginal)
{
    Scope scope = {marginal->axis_count};
    memcpy(scope.axes, marginal->axes, marginal->axis_count * sizeof(Axis));
    return scope;
}

double scope_cells(const Scope *scope)
{
    double cells = 1;
    for (int i = 0; i < scope->count; i++)
        cells *= scope->axes[i].size;
    return cells;
}

int scope_find(const Scope *scope, int feature)
{
    for (int i = 0; i < scope->count; i++)
        if (scope->axes[i].feature == feature)
            return i;
    return -1;
}

Scope scope_without(const Scope *scope, int feature)
{
    Scope rest = {0};
    for (int i = 0; i < scope->count; i++)
        if (scope->axes[i].feature != feature)
            rest.axes[rest.count++] = scope->axes[i];
    return rest;
}

bool scope_include(Scope *scope, Axis axis, int max_count)
{
    int place = scope_find(scope, axis.feature);
    if (place < 0 && scope->count == max_count)
        return false;
    if (place < 0)
        scope->axes[scope->count++] = axis;
    else if (axis.size > scope->axes[place].size)
        scope->axes[place] = axis;
    return true;
}

/* What each bin of `axis` adds to a cell's index in `to`. */
static void fill_offsets(int *offsets, Axis axis, const Scope *to)
{
    int place = scope_find(to, axis.feature);
    int stride = 1;
    for (int i = place + 1; i < to->count; i++)
        stride *= to->axes[i].size;
    for (int bin = 0; bin < axis.size; bin++) {
        int mode = 0;
        while (axis_bin(axis, mode) != bin)
            mode++;
        offsets[bin] = place < 0 ? 0 : stride * axis_bin(to->axes[place], mode);
    }
}

int *map_cells(const Scope *from, const Scope *to)
{
    int *map = ALLOCATE(int, (size_t)scope_cells(from));
    int filled = 1;
    for (int i = from->count - 1; i >= 0; i--) {
        int offsets[MAX_MODES] = {0};
        fill_offsets(offsets, from->axes[i], to);
        for (int bin = from->axes[i].size - 1; bin >= 0; bin--)
            for (int cell = 0; cell < filled; cell++)
                map[bin * filled + cell] = map[cell] + offsets[bin];
        filled *= from->axes[i].size;
    }
    return map;
}
