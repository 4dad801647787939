#include "methods/graphical/graphical.h"

#include <math.h>

#include "base/common.h"
#include "marginals/emptiness.h"
#include "methods/graphical/solver.h"

/* Cells with counts under this share of the noise stay nearer to independence than to the count. */
#define SHRINKAGE 0.45
/* Floats cannot fit counts more closely than this share of the rows. */
#define LEAST_NOISE_SHARE 1e-4
#define FULL_PASSES 300

Graphical *graphical_new(const Training *training)
{
    int count = training->feature_count;
    Graphical *model = ALLOCATE(Graphical, 1);
    *model = (Graphical){
        .training = training,
        .log = training->log,
        .resolutions = list_resolutions(training->domains, count),
        .terms = ALLOCATE(Marginal, count),
        .potentials = ALLOCATE(float *, count),
        .term_count = count,
    };
    Axis *coarsest = ALLOCATE(Axis, count);
    for (int feature = 0; feature < count; feature++) {
        Resolutions *own = &model->resolutions[feature];
        int finest = resolution_within(own, sqrt((double)MAX_MODEL_SIZE / count));
        own->count -= finest;
        memmove(own->axes, own->axes + finest, own->count * sizeof(Axis));
        coarsest[feature] = own->axes[own->count - 1];
    }
    model->junction = junction_new(coarsest, count);
    return model;
}

static void forget_fit(Graphical *model)
{
    if (model->field)
        field_free(model->field);
    model->field = NULL;
}

int graphical_admit(Graphical *model, const Marginal *marginal)
{
    if (marginal->axis_count == 1)
        return marginal->axes[0].feature;
    int features = model->junction.feature_count;
    for (int term = features; term < model->term_count; term++)
        if (marginal_key(&model->terms[term]) == marginal_key(marginal))
            return term;

    forget_fit(model);
    int term = model->term_count++, cells = marginal_cells(marginal);
    REALLOCATE(model->terms, model->term_count)[term] = *marginal;
    REALLOCATE(model->potentials, model->term_count)[term] = ALLOCATE(float, cells);
    junction_add(&model->junction, marginal);
    junction_shrink(&model->junction, model->terms, model->term_count);
    return term;
}

static double usable_variance(const Graphical *model, double variance)
{
    return variance + 1 + pow(LEAST_NOISE_SHARE * model->training->rows, 2);
}

static const Measurement *term_measurement(const Graphical *model, int term)
{
    return &model->log->measurements[log_find(model->log, &model->terms[term])];
}

/* Sets a term's counts, its prior, and its variances in place of the slacks. */
static void describe_term(const Graphical *model, int term, const Objective *objective)
{
    const Link *link = &model->field->terms[term];
    float *counts = objective->counts + link->start, *variances = objective->slacks + link->start;
    float *prior = objective->prior + link->start;
    if (term >= model->junction.feature_count) {
        const Measurement *measurement = term_measurement(model, term);
        for (int cell = 0; cell < link->cells; cell++) {
            float penalty = emptiness_penalty(measurement->emptiness[cell]);
            counts[cell] = penalty > 0 ? 0 : measurement->counts[cell];
            variances[cell] = (float)usable_variance(model, measurement->variance);
            prior[cell] = -penalty;
        }
        return;
    }
    const Domain *domain = &model->log->domains[term];
    for (int mode = 0; mode < domain->mode_count; mode++) {
        int bin = axis_bin(model->junction.axes[term], mode);
        counts[bin] += (float)domain->modes[mode].count;
        variances[bin] += (float)usable_variance(model, domain->modes[mode].variance);
        prior[bin] += model->log->shares[term][mode];
    }
    for (int bin = 0; bin < link->cells; bin++)
        prior[bin] = logf(prior[bin]);
}

/* Makes counts add up to the rows. That leaves the optimum where it is, but easier to reach. */
static void centre_term(const Link *link, const Objective *objective)
{
    double excess = -objective->rows, slack = 0;
    for (int cell = link->start; cell < link->start + link->cells; cell++) {
        excess += objective->counts[cell];
        slack += objective->slacks[cell];
    }
    for (int cell = link->start; cell < link->start + link->cells; cell++)
        objective->counts[cell] -= (float)(excess * objective->slacks[cell] / slack);
}

static double typical_noise(const Graphical *model)
{
    int features = model->junction.feature_count;
    double precision = 0;
    for (int term = features; term < model->term_count; term++)
        precision += 1 / usable_variance(model, term_measurement(model, term)->variance);
    return precision > 0 ? sqrt((model->term_count - features) / precision) : model->training->rows;
}

/* Keeps the one-way terms at the junction's resolutions. */
static void refine_one_way_terms(Graphical *model)
{
    for (int feature = 0; feature < model->junction.feature_count; feature++) {
        Axis axis = model->junction.axes[feature];
        if (model->terms[feature].axes[0].size == axis.size)
            continue;
        model->terms[feature] = (Marginal){1, {axis}};
        deallocate(model->potentials[feature]);
        model->potentials[feature] = ALLOCATE(float, axis.size);
    }
}

int final_passes(const Settings *settings)
{
    return settings->epochs > 0 ? LESSER(2 * QUICK_PASSES * settings->epochs, FULL_PASSES)
                                : FULL_PASSES;
}

void graphical_fit(Graphical *model, int passes)
{
    forget_fit(model);
    refine_one_way_terms(model);
    Field *field = model->field = field_new(&model->junction, model->terms, model->term_count);

    int length = field->term_cells;
    float *potentials = ALLOCATE(float, 4 * (size_t)length);
    Objective objective = {model->training->rows, potentials + length, potentials + 2 * length,
                           potentials + 3 * length};
    double slack_per_variance = SHRINKAGE / typical_noise(model);
    for (int term = 0; term < model->term_count; term++) {
        const Link *link = &field->terms[term];
        describe_term(model, term, &objective);
        centre_term(link, &objective);
        for (int cell = 0, i = link->start; cell < link->cells; cell++, i++) {
            objective.slacks[i] *= (float)slack_per_variance;
            potentials[i] = objective.prior[i] + model->potentials[term][cell];
        }
    }
    solve(field, &objective, potentials, passes);
    for (int term = 0; term < model->term_count; term++) {
        const Link *link = &field->terms[term];
        for (int cell = 0, i = link->start; cell < link->cells; cell++, i++)
            model->potentials[term][cell] = potentials[i] - objective.prior[i];
    }
    deallocate(potentials);
}

/* From [outer][from][inner] to [outer][to][inner]; a bin splits as the shares of its modes do. */
static float *rebin_axis(const Graphical *model, const float *table, int outer, Axis from, Axis to,
                         int inner)
{
    const float *shares = model->log->shares[from.feature];
    int modes = model->log->domains[from.feature].mode_count;
    /* The bins of the finer axis, each inside one bin of either axis. */
    Axis fine = from.size > to.size ? from : to;
    int sources[MAX_MODES] = {0}, targets[MAX_MODES] = {0};
    float part_shares[MAX_MODES] = {0}, source_shares[MAX_MODES] = {0};
    for (int mode = 0; mode < modes; mode++) {
        int part = axis_bin(fine, mode);
        sources[part] = axis_bin(from, mode);
        targets[part] = axis_bin(to, mode);
        part_shares[part] += shares[mode];
        source_shares[sources[part]] += shares[mode];
    }
    float *result = ALLOCATE(float, (size_t)outer *to.size *inner);
    for (int part = 0; part < fine.size; part++) {
        float fraction = part_shares[part] / source_shares[sources[part]];
        for (int block = 0; block < outer; block++) {
            const float *source = table + (block * from.size + sources[part]) * inner;
            float *target = result + (block * to.size + targets[part]) * inner;
            for (int i = 0; i < inner; i++)
                target[i] += fraction * source[i];
        }
    }
    return result;
}

float *graphical_rebin(const Graphical *model, const Marginal *known, const float *probabilities,
                       const Marginal *wanted)
{
    Scope target = marginal_scope(wanted), current = marginal_scope(known);
    int outer = 1, inner = marginal_cells(known);
    float *table = duplicate(probabilities, inner, sizeof(float));
    for (Axis *axis = current.axes; axis < current.axes + current.count; axis++) {
        Axis to = target.axes[scope_find(&target, axis->feature)];
        inner /= axis->size;
        if (to.size != axis->size) {
            float *next = rebin_axis(model, table, outer, *axis, to, inner);
            deallocate(table);
            table = next;
            *axis = to;
        }
        outer *= to.size;
    }
    float *counts = ALLOCATE(float, outer);
    int *places = map_cells(&current, &target);
    for (int cell = 0; cell < outer; cell++)
        counts[places[cell]] = table[cell] * (float)model->training->rows;
    deallocate(places);
    deallocate(table);
    return counts;
}
