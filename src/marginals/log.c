#include "marginals/log.h"

#include "base/common.h"
#include "marginals/emptiness.h"

/*
 * In deviations of the noise. Among three or more features, a thin cell of a pair is spread over
 * many cells, which then all look empty.
 */
#define LEAST_TELLING_COUNT 1.0
#define LEAST_TELLING_COUNT_PAST_PAIRS 8.0
/* In deviations. A cell with a greater count is not empty, whatever else suggests it. */
#define MOST_NOISE 4.5
/* No mode of an even or a normal distribution has much more. */
#define USUAL_LEVERAGE 3.0F

MarginalLog *log_new(const Domain *domains, int feature_count, double rows)
{
    MarginalLog *log = ALLOCATE(MarginalLog, 1);
    *log = (MarginalLog){feature_count, rows, duplicate(domains, feature_count, sizeof *domains),
                         ALLOCATE(float *, feature_count)};
    for (int feature = 0; feature < feature_count; feature++) {
        Domain *domain = &log->domains[feature];
        domain->modes = duplicate(domain->modes, domain->mode_count, sizeof(DomainMode));
        log->shares[feature] = mode_shares(domain);
    }
    return log;
}

/* A Kalman update by noisy counts of an axis's bins. It forgets the covariances between modes. */
static void observe_bins(Domain *domain, Axis axis, const double *counts, double variance)
{
    double sums[MAX_MODES] = {0}, variances[MAX_MODES] = {0};
    for (int mode = 0; mode < domain->mode_count; mode++) {
        sums[axis_bin(axis, mode)] += domain->modes[mode].count;
        variances[axis_bin(axis, mode)] += domain->modes[mode].variance;
    }
    for (int mode = 0; mode < domain->mode_count; mode++) {
        int bin = axis_bin(axis, mode);
        double gain = domain->modes[mode].variance / (variances[bin] + variance);
        domain->modes[mode].count += gain * (counts[bin] - sums[bin]);
        domain->modes[mode].variance *= 1 - gain;
    }
}

static void expect_independence(const MarginalLog *log, Measurement *measurement)
{
    float *counts = measurement->independent;
    counts[0] = (float)log->rows;
    for (int i = measurement->marginal.axis_count - 1, filled = 1; i >= 0; i--) {
        Axis axis = measurement->marginal.axes[i];
        float shares[MAX_MODES] = {0};
        for (int mode = 0; mode < log->domains[axis.feature].mode_count; mode++)
            shares[axis_bin(axis, mode)] += log->shares[axis.feature][mode];
        for (int bin = axis.size - 1; bin >= 0; bin--)
            for (int cell = 0; cell < filled; cell++)
                counts[bin * filled + cell] = counts[cell] * shares[bin];
        filled *= axis.size;
    }
}

/* A stray row far out in a heavy tail spoils a mean, so such a cell is sooner taken to be empty. */
static void weigh_by_leverage(const MarginalLog *log, Measurement *measurement, Axis axis,
                              int stride)
{
    const Domain *domain = &log->domains[axis.feature];
    const float *shares = log->shares[axis.feature];
    float leverages[MAX_MODES], sums[MAX_MODES] = {0}, masses[MAX_MODES] = {0};
    mode_leverages(domain, shares, leverages);
    for (int mode = 0; mode < domain->mode_count; mode++) {
        sums[axis_bin(axis, mode)] += shares[mode] * leverages[mode];
        masses[axis_bin(axis, mode)] += shares[mode];
    }
    for (int cell = 0; cell < measurement->cells; cell++) {
        int bin = cell / stride % axis.size;
        measurement->emptiness[cell] = scale_odds(
            measurement->emptiness[cell], fmaxf(1, sums[bin] / masses[bin] / USUAL_LEVERAGE));
    }
}

static void find_empty_cells(const MarginalLog *log, Measurement *measurement)
{
    int cells = measurement->cells, stride = cells;
    estimate_emptiness(measurement->counts, measurement->variance, measurement->independent, cells,
                       measurement->emptiness);
    for (int i = 0; i < measurement->marginal.axis_count; i++) {
        Axis axis = measurement->marginal.axes[i];
        int ordered = log->domains[axis.feature].ordered_count;
        stride /= axis.size;
        if (ordered == 0)
            continue;
        consult_neighbours(measurement->emptiness, cells, stride, axis.size,
                           axis_bin(axis, ordered - 1) + 1);
        weigh_by_leverage(log, measurement, axis, stride);
    }
    /* A cell too thin to show in the noise would be judged only by the others, and often wrongly.
     */
    double least = sqrt(measurement->variance) * (measurement->marginal.axis_count == 2
                                                      ? LEAST_TELLING_COUNT
                                                      : LEAST_TELLING_COUNT_PAST_PAIRS);
    for (int cell = 0; cell < cells; cell++)
        if (measurement->independent[cell] < least ||
            measurement->counts[cell] > MOST_NOISE * sqrt(measurement->variance))
            measurement->emptiness[cell] = 0;
}

void log_add(MarginalLog *log, const Marginal *marginal, const double *counts, double deviation)
{
    int number = key_table_add(&log->keys, marginal_key(marginal));
    int cells = marginal_cells(marginal);
    if (number == log->count) {
        REALLOCATE(log->measurements, ++log->count);
        log->measurements[number] = (Measurement){*marginal,
                                                  cells,
                                                  ALLOCATE(float, cells),
                                                  INFINITY,
                                                  ALLOCATE(float, cells),
                                                  ALLOCATE(float, cells)};
    }
    Measurement *measurement = &log->measurements[number];
    /* The 1 keeps a count that has no noise from weighing infinitely. */
    double variance = deviation * deviation + 1;
    measurement->variance = 1 / (1 / measurement->variance + 1 / variance);
    for (int cell = 0; cell < cells; cell++)
        measurement->counts[cell] +=
            (float)((counts[cell] - measurement->counts[cell]) * measurement->variance / variance);

    if (marginal->axis_count == 1) {
        int feature = marginal->axes[0].feature;
        observe_bins(&log->domains[feature], marginal->axes[0], counts, variance);
        deallocate(log->shares[feature]);
        log->shares[feature] = mode_shares(&log->domains[feature]);
        return;
    }
    expect_independence(log, measurement);
    find_empty_cells(log, measurement);
}

int log_find(const MarginalLog *log, const Marginal *marginal)
{
    return key_table_find(&log->keys, marginal_key(marginal));
}

float *log_pooled_shares(const MarginalLog *log, int feature)
{
    Domain domain = log->domains[feature];
    DomainMode modes[MAX_MODES];
    domain.modes = memcpy(modes, domain.modes, domain.mode_count * sizeof *modes);
    for (const Measurement *other = log->measurements; other < log->measurements + log->count;
         other++) {
        const Marginal *marginal = &other->marginal;
        for (int i = marginal->axis_count - 1, stride = 1; i >= 0 && marginal->axis_count > 1;
             stride *= marginal->axes[i--].size) {
            Axis axis = marginal->axes[i];
            if (axis.feature != feature)
                continue;
            double sums[MAX_MODES] = {0};
            for (int cell = 0; cell < other->cells; cell++)
                sums[cell / stride % axis.size] += other->counts[cell];
            observe_bins(&domain, axis, sums, other->variance * other->cells / axis.size);
        }
    }
    observe_bins(&domain, (Axis){feature, 1, (uint8_t[MAX_MODES]){0}}, &log->rows, 1);
    return mode_shares(&domain);
}

static NoisyMarginal stored_form(const MarginalLog *log, const Marginal *marginal, float *counts,
                                 double variance)
{
    int count = marginal->axis_count;
    NoisyMarginal stored = {
        count,          ALLOCATE(int, count), ALLOCATE(int, count), ALLOCATE(uint8_t *, count),
        sqrt(variance), .counts = counts};
    for (int i = 0; i < count; i++) {
        Axis axis = marginal->axes[i];
        int modes = log->domains[axis.feature].mode_count;
        stored.features[i] = axis.feature;
        stored.sizes[i] = axis.size;
        stored.groups[i] = allocate(modes, 1);
        for (int mode = 0; mode < modes; mode++)
            stored.groups[i][mode] = (uint8_t)axis_bin(axis, mode);
    }
    return stored;
}

void log_export(const MarginalLog *log, Model *model)
{
    NoisyMarginal *next = model->measurements =
        ALLOCATE(NoisyMarginal, log->feature_count + log->count);
    for (int feature = 0; feature < log->feature_count; feature++) {
        const Domain *domain = &log->domains[feature];
        float *counts = ALLOCATE(float, domain->mode_count);
        double variance = 0;
        for (int mode = 0; mode < domain->mode_count; mode++) {
            counts[mode] = (float)domain->modes[mode].count;
            variance += domain->modes[mode].variance / domain->mode_count;
        }
        *next++ =
            stored_form(log, &(Marginal){1, {{feature, domain->mode_count}}}, counts, variance);
    }
    for (const Measurement *own = log->measurements; own < log->measurements + log->count; own++)
        if (own->marginal.axis_count > 1)
            *next++ = stored_form(log, &own->marginal, own->counts, own->variance);
    model->measurement_count = (int)(next - model->measurements);
}
