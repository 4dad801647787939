/* The axes of a table, the last fastest. Of two resolutions of a feature, one refines the other. */
#pragma once

#include "marginals/resolutions.h"
#include "model/network.h"

typedef struct Scope {
    int count;
    Axis axes[MAX_PARENTS + 1];
} Scope;

Scope marginal_scope(const Marginal *marginal);

double scope_cells(const Scope *scope);

/* The place of the feature's axis, or -1. */
int scope_find(const Scope *scope, int feature);

Scope scope_without(const Scope *scope, int feature);

/* Adds an axis at the end, or keeps the finer of two. False if that would pass `max_count`. */
bool scope_include(Scope *scope, Axis axis, int max_count);

/* For each cell of `from`, the cell of `to` that holds it. `to` has no further or finer axis. */
int *map_cells(const Scope *from, const Scope *to);
