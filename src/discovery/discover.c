#include "discovery/discover.h"

#include "base/common.h"
#include "discovery/calendars.h"
#include "discovery/lookups.h"
#include "discovery/pairs.h"
#include "discovery/residuals.h"
#include "discovery/stand_ins.h"

/* Of the curator's budget: the most that an ordinary step takes. */
#define STEP_SHARE 0.0075
/* With more noise than this on a mean term, or fewer units, a search would find nothing. */
#define USELESS_NOISE 0.06
#define LEAST_UNITS 500

/*
 * The order matters: a column gets the first finding that derives it, and a calendar comes last.
 * Each search leaves a share of the curator's budget for those after it.
 */
static const struct {
    void (*run)(Discovery *discovery);
    double reserve;
} SEARCHES[] = {
    {find_stand_ins, 0.87}, {find_exact_rules, 0.72},  {find_lookups, 0.25}, {find_residuals, 0.15},
    {find_clusters, 0.1},   {find_shared_nulls, 0.08}, {find_orders, 0.06},  {find_calendars, 0},
};

bool may_discover(const Probes *probes)
{
    for (const Probe *probe = probes->items; probe < probes->items + probes->count; probe++)
        for (Finding finding = 0; finding < FINDING_COUNT; finding++)
            if (directive_of(probe, finding)->is_stated ||
                (!directive_of(probe, finding)->is_forbidden &&
                 (probes->count > 1 || is_instant(probe))))
                return true;
    return false;
}

/* Leaves only what the options state. False if that is nothing. */
static bool keep_to_statements(Discovery *discovery)
{
    bool has_statement = false;
    FOR_EACH_PROBE(probe, discovery)
    {
        ColumnTraits *traits = duplicate(probe->traits, 1, sizeof *traits);
        for (Finding finding = 0; finding < FINDING_COUNT; finding++) {
            traits->directives[finding].is_forbidden = !traits->directives[finding].is_stated;
            has_statement |= traits->directives[finding].is_stated;
        }
        probe->traits = traits;
    }
    return has_statement;
}

static bool is_too_small(const Discovery *discovery, int max_rows_per_unit)
{
    const Curator *curator = discovery->curator;
    double noise_per_unit = curator_noise(curator, discovery->step_cost) / max_rows_per_unit;
    return discovery->units < fmax(LEAST_UNITS, PAIR_SENSITIVITY * noise_per_unit / USELESS_NOISE);
}

void discover(Schema *schema, const Probes *probes, Curator *curator, int max_rows_per_unit)
{
    Discovery discovery = {curator,
                           schema,
                           probes->items,
                           probes->count,
                           .rows = fmax(curator_held_rows(curator), 1),
                           .step_cost = STEP_SHARE * curator_remaining(curator),
                           .thresholds_left = MAX_THRESHOLDS};
    curator_calibrate(curator, (BudgetPlan){.thresholded_features = MAX_THRESHOLDS});
    discovery.units = discovery.rows;
    if (!is_too_small(&discovery, max_rows_per_unit) && max_rows_per_unit > 1)
        discovery.units = fmax(measure_units(curator, discovery.step_cost / 4), 1);
    if (is_too_small(&discovery, max_rows_per_unit) && !keep_to_statements(&discovery))
        return;
    for (int i = 0; i < COUNT_OF(SEARCHES); i++) {
        discovery.reserve = SEARCHES[i].reserve * discovery.step_cost / STEP_SHARE;
        SEARCHES[i].run(&discovery);
    }
}
