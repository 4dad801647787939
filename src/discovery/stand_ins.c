#include "discovery/stand_ins.h"

#include <stdlib.h>

#include "base/common.h"
#include "model/calendar.h"
#include "privacy/histograms.h"

#define MAX_STAND_INS 3
#define COUNT_NOISE 0.002
/* A value stands out if it has this share of the rows, and this many times those of ordinary ones.
 */
#define LEAST_SHARE 0.04
#define LEAST_EXCESS 6
/* Days before 1902, from 2070 on, and at the start of 1970, where Unix time is 0. */
#define FIRST_USUAL_DAY (-35794)
#define LAST_USUAL_DAY 25567
#define UNIX_EPOCH_DAY (-10957)

static bool is_unusual_date(const Probe *probe, double number)
{
    double day = number * probe->traits->unit / MICROSECONDS_PER_DAY;
    return is_instant(probe) &&
           (day < FIRST_USUAL_DAY || day > LAST_USUAL_DAY || fabs(day - UNIX_EPOCH_DAY) < 1);
}

static int compare_counts(const void *a, const void *b)
{
    return COMPARE(((const ReleasedTuple *)b)->count, ((const ReleasedTuple *)a)->count);
}

/* The values that many rows hold, commonest first. */
static ReleasedTuples frequent_values(Discovery *discovery, const Probe *probe)
{
    discovery->thresholds_left--;
    ReleasedTuples values =
        measure_tuples(discovery->curator, &(TupleField){probe->feature}, 1,
                       histogram_cost(discovery, COUNT_NOISE * discovery->rows, 2));
    int count = 0;
    for (int i = 0; i < values.count; i++)
        if (!isnan(values.tuples[i].cells[0].number))
            values.tuples[count++] = values.tuples[i];
    values.count = count;
    qsort(values.tuples, count, sizeof(ReleasedTuple), compare_counts);
    return values;
}

static void wrap_stand_ins(Discovery *discovery, Probe *probe, const double *numbers, int count)
{
    Schema *schema = discovery->schema;
    int whole = probe->modelled;
    bool nullable = schema->columns[whole].bounds.nullable;
    probe->modelled = wrap_column(schema, whole, TRANSFORM_STAND_IN,
                                  count > 1 ? "its stand-in values are kept apart"
                                            : "its stand-in value is kept apart");
    require_values(schema, probe->modelled);
    add_feature(schema, whole, (Feature){FEATURE_PRIVATE_LABELS, nullable});
    for (int i = 0; i < count; i++) {
        add_number(&schema->columns[whole], numbers[i]);
        blank_number(discovery->curator, probe->feature, numbers[i]);
    }
    probe->has_stand_ins = true;
}

void separate_stand_ins(Discovery *discovery, Probe *probe)
{
    const Directive *directive = directive_of(probe, FINDING_STAND_INS);
    if (directive->is_forbidden || probe->is_operand_only || probe->has_stand_ins ||
        discovery->thresholds_left == 0 || (probe->is_target && !directive->is_stated))
        return;
    ReleasedTuples values = frequent_values(discovery, probe);
    double ordinary = values.count > MAX_STAND_INS ? values.tuples[MAX_STAND_INS].count : 0;
    double least = fmax(LEAST_SHARE * discovery->rows, LEAST_EXCESS * ordinary);
    double numbers[MAX_STAND_INS], covered = 0;
    int count = 0;
    for (int i = 0; i < values.count && count < MAX_STAND_INS; i++) {
        double number = values.tuples[i].cells[0].number;
        if (values.tuples[i].count >= least || is_unusual_date(probe, number) ||
            (directive->is_stated && values.tuples[i].count >= LEAST_EXCESS * ordinary)) {
            numbers[count++] = number;
            covered += values.tuples[i].count;
        }
    }
    /* A column with no other values has nothing to keep them apart from. */
    if (count > 0 && covered < (1 - LEAST_SHARE / 2) * discovery->rows)
        wrap_stand_ins(discovery, probe, numbers, count);
}

void find_stand_ins(Discovery *discovery)
{
    FOR_EACH_PROBE(probe, discovery)
    {
        bool is_suspect = is_instant(probe) || !is_underived(discovery->schema, probe);
        bool is_affordable =
            can_continue(discovery) && discovery->thresholds_left > MAX_THRESHOLDS / 2;
        if (probe->scale != SCALE_LABEL &&
            (directive_of(probe, FINDING_STAND_INS)->is_stated || (is_suspect && is_affordable)))
            separate_stand_ins(discovery, probe);
    }
}
