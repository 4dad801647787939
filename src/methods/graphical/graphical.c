#include "methods/graphical/graphical.h"

#include <math.h>

#include "base/common.h"
#include "methods/graphical/solver.h"

/* Cells with counts under this share of the noise stay nearer to independence than to the count. */
#define SHRINKAGE 0.45
/* Floats cannot fit counts more closely than this share of the rows. */
#define LEAST_NOISE_SHARE 1e-4
#define FULL_PASSES 300

static void drop_finest(Resolutions *resolutions, double max_bins)
{
    while (resolutions->count > 1 && resolutions->axes[0].size > max_bins)
        memmove(resolutions->axes, resolutions->axes + 1, --resolutions->count * sizeof(Axis));
}

Graphical *graphical_new(const Training *training)
{
    int count = training->feature_count;
    Graphical *model = ALLOCATE(Graphical, 1);
    *model = (Graphical){
        .training = training,
        .domains = duplicate(training->domains, count, sizeof(Domain)),
        .shares = ALLOCATE(float *, count),
        .resolutions = list_resolutions(training->domains, count),
        .terms = ALLOCATE(Marginal, count),
        .evidence = ALLOCATE(Evidence, count),
        .term_count = count,
    };
    Axis *coarsest = ALLOCATE(Axis, count);
    for (int feature = 0; feature < count; feature++) {
        Domain *domain = &model->domains[feature];
        domain->modes = duplicate(domain->modes, domain->mode_count, sizeof(DomainMode));
        model->shares[feature] = mode_shares(domain);
        Resolutions *resolutions = &model->resolutions[feature];
        drop_finest(resolutions, sqrt((double)MAX_MODEL_SIZE / count));
        coarsest[feature] = resolutions->axes[resolutions->count - 1];
    }
    model->junction = junction_new(coarsest, count);
    return model;
}

static bool same_marginal(const Marginal *a, const Marginal *b)
{
    bool same = a->axis_count == b->axis_count;
    for (int i = 0; same && i < a->axis_count; i++)
        same = a->axes[i].feature == b->axes[i].feature && a->axes[i].size == b->axes[i].size;
    return same;
}

static void forget_fit(Graphical *model)
{
    if (model->field)
        field_release(model->field);
    model->field = NULL;
}

int graphical_admit(Graphical *model, const Marginal *marginal)
{
    if (marginal->axis_count == 1)
        return marginal->axes[0].feature;
    int features = model->junction.feature_count;
    for (int term = features; term < model->term_count; term++)
        if (same_marginal(&model->terms[term], marginal))
            return term;

    forget_fit(model);
    int term = model->term_count++, cells = marginal_cells(marginal);
    REALLOCATE(model->terms, model->term_count)[term] = *marginal;
    REALLOCATE(model->evidence, model->term_count)
    [term] = (Evidence){ALLOCATE(double, cells), 0, ALLOCATE(float, cells)};
    junction_add(&model->junction, marginal);
    junction_shrink(&model->junction, model->terms, model->term_count);
    return term;
}

static double usable_variance(const Graphical *model, double variance)
{
    return variance + 1 + pow(LEAST_NOISE_SHARE * model->training->rows, 2);
}

static void observe_modes(Graphical *model, int feature, const double *counts, double variance)
{
    Domain *domain = &model->domains[feature];
    for (int i = 0; i < domain->mode_count; i++) {
        DomainMode *mode = &domain->modes[i];
        double trust = mode->variance / (mode->variance + variance);
        mode->count += trust * (counts[i] - mode->count);
        mode->variance *= 1 - trust;
    }
    deallocate(model->shares[feature]);
    model->shares[feature] = mode_shares(domain);
}

void graphical_observe(Graphical *model, int term, const double *counts, double noise)
{
    forget_fit(model);
    double variance = usable_variance(model, noise * noise);
    if (term < model->junction.feature_count) {
        observe_modes(model, term, counts, variance);
        return;
    }
    Evidence *evidence = &model->evidence[term];
    evidence->precision += 1 / variance;
    for (int cell = 0; cell < marginal_cells(&model->terms[term]); cell++)
        evidence->counts[cell] +=
            (counts[cell] - evidence->counts[cell]) / (variance * evidence->precision);
}

/* Sets a term's counts, its prior, and its variances in place of the slacks. */
static void describe_term(const Graphical *model, int term, const Objective *objective)
{
    const Link *link = &model->field->terms[term];
    float *counts = objective->counts + link->start, *variances = objective->slacks + link->start;
    float *prior = objective->prior + link->start;
    if (term >= model->junction.feature_count) {
        for (int cell = 0; cell < link->cells; cell++) {
            counts[cell] = (float)model->evidence[term].counts[cell];
            variances[cell] = (float)(1 / model->evidence[term].precision);
        }
        return;
    }
    const Domain *domain = &model->domains[term];
    for (int mode = 0; mode < domain->mode_count; mode++) {
        int bin = axis_bin(model->junction.axes[term], mode);
        counts[bin] += (float)domain->modes[mode].count;
        variances[bin] += (float)usable_variance(model, domain->modes[mode].variance);
        prior[bin] += model->shares[term][mode];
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
        precision += model->evidence[term].precision;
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
        deallocate(model->evidence[feature].potentials);
        model->evidence[feature].potentials = ALLOCATE(float, axis.size);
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
            potentials[i] = objective.prior[i] + model->evidence[term].potentials[cell];
        }
    }
    solve(field, &objective, potentials, passes);
    for (int term = 0; term < model->term_count; term++) {
        const Link *link = &field->terms[term];
        for (int cell = 0, i = link->start; cell < link->cells; cell++, i++)
            model->evidence[term].potentials[cell] = potentials[i] - objective.prior[i];
    }
    deallocate(potentials);
}

/* From [outer][from][inner] to [outer][to][inner]; a bin splits as the shares of its modes do. */
static float *rebin_axis(const Graphical *model, const float *table, int outer, Axis from, Axis to,
                         int inner)
{
    const float *shares = model->shares[from.feature];
    int modes = model->domains[from.feature].mode_count;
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
