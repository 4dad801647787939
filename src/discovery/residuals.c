#include "discovery/residuals.h"

#include <float.h>

#include "base/common.h"
#include "discovery/equations.h"
#include "discovery/stand_ins.h"

/* Mean terms: that end a search; that are worth a longer formula; and that such a formula must
 * gain. */
#define LEAST_SCORE 0.03
#define PROMISING_TIGHTNESS 0.1
#define LEAST_GAIN 0.02
/* The tightness at which a residual serves better than the column's own values. */
#define TIGHT_FOR_TIMES 0.17
#define TIGHT_FOR_AMOUNTS 0.33
/* A term that is itself worked out is no feature, so the model could not relate the two. */
#define TIGHT_FOR_DERIVED 0.06
/* The share of pairs of rows with one residual, for it to count as a constant. */
#define MOSTLY_CONSTANT 0.6
/* A constant factor is looked for among the multiples of 1 / RATIO_STEPS up to 2. */
#define RATIO_STEPS 10000
/* A slope is looked for in equal ratios, on both sides of 1. */
#define SLOPE_DECADES 6
#define SLOPES_PER_DECADE 40
#define SLOPES (SLOPE_DECADES * SLOPES_PER_DECADE)
/* The share of exceptions that a rule may have and still be called exact. */
#define EXACT_EXCEPTIONS 0.01
#define COUNT_NOISE 0.002
/* A search ends after so many candidates that were confirmed, but not adopted. */
#define MAX_MISSES 2

/* Of equivalent rules, a sum or product gives no values of the wrong sign, and none between steps.
 */
#define INVERSE_PENALTY 0.15
/* Tables tend to list a column after those that it comes from. */
#define LATER_TERM_PENALTY 0.02
#define TERM_PENALTY 0.05

typedef struct Candidates {
    Discovery *discovery;
    Equations list;
    bool *is_tried;
    Search search;
} Candidates;

static Candidates open_candidates(Discovery *discovery, Equations list, RowTerm term)
{
    Candidates candidates = {discovery, list, ALLOCATE(bool, list.count),
                             open_search(discovery, list.count)};
    add_candidates(&candidates.search, (Scoring){term, list.items, sizeof(Equation), list.count});
    return candidates;
}

static void close_candidates(Candidates *candidates)
{
    close_search(&candidates->search);
    deallocate(candidates->list.items);
    deallocate(candidates->is_tried);
}

static bool is_stated(const Equation *equation)
{
    return directive_of(equation->target, FINDING_RESIDUAL)->is_stated;
}

static bool lacks_stated_terms(const Equation *equation)
{
    return equation->formula.term_count <
           directive_of(equation->target, FINDING_RESIDUAL)->column_count;
}

static double preference(const void *context, int index)
{
    const Candidates *candidates = context;
    const Schema *schema = candidates->discovery->schema;
    const Equation *equation = &candidates->list.items[index];
    if (candidates->is_tried[index] || !is_underived(schema, equation->target))
        return -INFINITY;
    double bonus = is_stated(equation) ? STATED : 0;
    for (int i = 0; i < equation->formula.term_count; i++) {
        if (!may_depend(schema, FINDING_RESIDUAL, equation->target, equation->terms[i]))
            return -INFINITY;
        if (!equation->rival)
            bonus -= TERM_PENALTY + INVERSE_PENALTY * (equation->formula.weights[i] < 0) +
                     LATER_TERM_PENALTY * (equation->terms[i] > equation->target);
    }
    return bonus;
}

/* The best candidate left, with its score. False if that is too low, and is not stated. */
static bool next_equation(Candidates *candidates, double least, Equation *equation, Estimate *score)
{
    int index = pick_candidate(&candidates->search, preference, candidates);
    if (index == NONE)
        return false;
    candidates->is_tried[index] = true;
    *equation = candidates->list.items[index];
    *score = confirm_candidate(&candidates->search, index);
    return is_stated(equation) || surely_above(*score, least);
}

/* How the rows fare under an equation. */
enum {
    ROWS_EXACT,
    ROWS_ABOVE,
    ROWS_BELOW,
    ROWS_UNPREDICTED, /* the column has a value, but a term has none */
    ROWS_KIND_COUNT,
};

static int kind_of_row(const void *context, const Cell *row)
{
    const Equation *equation = context;
    double value = row[equation->target->feature].number;
    double prediction = equation_predict(equation, row);
    if (!isfinite(value))
        return NONE;
    if (!isfinite(prediction))
        return ROWS_UNPREDICTED;
    if (equation_holds(equation, prediction, value))
        return ROWS_EXACT;
    return value > prediction ? ROWS_ABOVE : ROWS_BELOW;
}

typedef struct Fit {
    Estimate *shares; /* by the kinds above */
    double predicted; /* the share of rows with a value and a prediction */
    bool is_exact;
} Fit;

static Fit measure_fit(Discovery *discovery, const Equation *equation)
{
    int features[MAX_TERMS + 1];
    Estimate *shares = estimate_shares(
        discovery,
        (RowBinning){ROWS_KIND_COUNT, kind_of_row, equation, equation_reads(equation, features)},
        COUNT_NOISE, 1);
    Estimate exceptions = {shares[ROWS_ABOVE].value + shares[ROWS_BELOW].value, shares->noise};
    double predicted = fmax(shares[ROWS_EXACT].value + exceptions.value, shares->noise);
    return (Fit){shares, predicted,
                 surely_above(shares[ROWS_EXACT], predicted / 2) &&
                     !surely_above(exceptions, EXACT_EXCEPTIONS * predicted)};
}

/* The mean term over the pairs of rows that have both a value and a prediction. */
static double measure_term(Discovery *discovery, Equation equation, const Fit *fit, RowTerm term)
{
    int features[MAX_TERMS + 1];
    equation.rival = NULL;
    Estimate mean =
        estimate_mean(discovery, equation_reads(&equation, features), (Scoring){term, &equation});
    return surely_above(mean, 0) ? mean.value / pow(fmin(fit->predicted, 1), 2) : 0;
}

/* Where the column is often NULL, few pairs of rows both have a value. */
static double measure_tightness(Discovery *discovery, Equation equation, const Fit *fit)
{
    double tightness = measure_term(discovery, equation, fit, tightness_term);
    return fit->predicted > 0.7
               ? tightness
               : fmax(tightness,
                      measure_term(discovery, equation, fit, nearness_term) * fit->predicted);
}

static int sign_of_row(const void *context, const Cell *row)
{
    return row[((const Probe *)context)->feature].number < 0 ? 0 : NONE;
}

/* A residual forgets the column's range, of which a floor at 0 is the part that people notice. */
static bool is_never_negative(Discovery *discovery, const Probe *probe)
{
    RowBinning negatives = {1, sign_of_row, probe, {&probe->feature, 1}};
    return !surely_above(*estimate_shares(discovery, negatives, COUNT_NOISE / 4, 1), 0);
}

static Feature residual_feature(const Equation *equation)
{
    Feature feature = equation->target->bounds;
    if (equation->formula.is_product) {
        feature = (Feature){FEATURE_NUMBER};
        for (int decimals = 4; equation->formula.keeps_ratios && decimals >= 0; decimals--)
            feature.steps[feature.step_count++] = 1 / pow(10, decimals);
    }
    feature.nullable = true;
    feature.max =
        feature.whole ? fmin(0x1p65, fmax(2 * (feature.max - feature.min), 0x1p33)) : DBL_MAX;
    feature.min = -feature.max;
    return feature;
}

static bool can_turn_negative(const Equation *equation, const Fit *fit)
{
    bool subtracts = surely_above(fit->shares[ROWS_BELOW], 0);
    for (int i = 0; i < equation->formula.term_count; i++)
        subtracts |= equation->formula.weights[i] < 0;
    return subtracts && !equation->formula.is_product && !is_instant(equation->target) &&
           equation->target->bounds.min < 0;
}

static void adopt(Discovery *discovery, Equation equation, const Fit *fit)
{
    Schema *schema = discovery->schema;
    Probe *target = &discovery->probes[equation.target->feature];
    if (!fit->is_exact && !is_instant(target))
        separate_stand_ins(discovery, target);
    equation.formula.grid = measure_grid(discovery, target);

    Column *column = &schema->columns[target->modelled];
    if (can_turn_negative(&equation, fit) && is_never_negative(discovery, target))
        column->bounds.min = 0;
    const char *rest = fit->is_exact                  ? ""
                       : !equation.formula.is_product ? " + a learnt gap"
                       : equation.constant > 0        ? ""
                                                      : " * a learnt ratio";
    set_transform(column, TRANSFORM_RESIDUAL, format_text("%s%s", equation_words(&equation), rest));
    for (int i = 0; i < equation.formula.term_count; i++)
        add_input(column, equation.terms[i]->column);
    store_formula(&equation.formula, column);
    schema->features[column->features[0]] = residual_feature(&equation);

    bool needs_value = false;
    for (int i = 0; i < equation.formula.term_count; i++)
        needs_value |= !target->bounds.nullable && equation.terms[i]->bounds.nullable;
    if (needs_value || surely_above(fit->shares[ROWS_UNPREDICTED], 0)) {
        Feature own = target->bounds;
        own.nullable = true;
        add_feature(schema, target->modelled, own);
    }
}

static int ratio_of_row(const void *context, const Cell *row)
{
    const Equation *equation = context;
    double steps =
        RATIO_STEPS * row[equation->target->feature].number / equation_predict(equation, row);
    return steps > 0 && steps < 2 * RATIO_STEPS ? (int)rint(steps) : NONE;
}

/* Takes a constant factor, such as a rate of tax, into the product if that makes it exact. */
static void find_constant(Discovery *discovery, Equation *equation, Fit *fit)
{
    int features[MAX_TERMS + 1], commonest = 1;
    Estimate *shares = estimate_shares(
        discovery,
        (RowBinning){2 * RATIO_STEPS, ratio_of_row, equation, equation_reads(equation, features)},
        COUNT_NOISE, 1);
    for (int steps = 1; steps < 2 * RATIO_STEPS; steps++)
        commonest = shares[steps].value > shares[commonest].value ? steps : commonest;
    deallocate(shares);
    Equation scaled = *equation;
    scaled.constant = (double)commonest / RATIO_STEPS;
    scaled.formula.scale *= scaled.constant;
    Fit scaled_fit = measure_fit(discovery, &scaled);
    if (scaled_fit.shares[ROWS_EXACT].value > MOSTLY_CONSTANT * fit->predicted) {
        *equation = scaled;
        *fit = scaled_fit;
    }
}

/* A trip's time has a fixed part besides that for its distance, which a ratio would spread out. */
static void find_slope(Discovery *discovery, Equation *equation, Fit *fit)
{
    Equations list = {ALLOCATE(Equation, SLOPES)};
    for (; list.count < SLOPES; list.count++) {
        int decade = list.count / SLOPES_PER_DECADE - SLOPE_DECADES / 2;
        double lead = pow(10, (double)(list.count % SLOPES_PER_DECADE) / SLOPES_PER_DECADE);
        list.items[list.count] =
            gap_from_multiple(equation, rint(100 * lead) * pow(10, decade - 2));
    }
    Candidates candidates = open_candidates(discovery, list, tightness_term);
    candidates.search.regret = LEAST_GAIN;
    Equation gap;
    Estimate gain;
    if (next_equation(&candidates, 0, &gap, &gain) && surely_above(gain, 0)) {
        *equation = gap;
        equation->rival = NULL;
        *fit = measure_fit(discovery, equation);
    }
    close_candidates(&candidates);
}

static bool may_solve_for(const Discovery *discovery, const Equation *equation, int term)
{
    const Probe *probe = equation->terms[term];
    bool may = is_underived(discovery->schema, probe) &&
               may_depend(discovery->schema, FINDING_RESIDUAL, probe, equation->target);
    for (int i = 0; i < equation->formula.term_count; i++)
        may = may && (i == term ||
                      may_depend(discovery->schema, FINDING_RESIDUAL, probe, equation->terms[i]));
    return may;
}

/*
 * Of the columns in an exact sum, the one to work out is the total, since its parts can take any
 * values. The exception is a part that has either sign, as a profit does: that is a difference.
 */
static Equation orient_sum(Discovery *discovery, Equation equation)
{
    const Formula *formula = &equation.formula;
    if (formula->is_product || equation.target->scale != SCALE_AMOUNT || formula->term_count < 2 ||
        is_stated(&equation))
        return equation;
    int added = 0;
    for (int i = 0; i < formula->term_count; i++)
        added += formula->weights[i] > 0;
    if (added == 1 && may_solve_for(discovery, &equation, 0))
        equation = solve_sum(&equation, 0);
    for (int i = 0; i < 2 && formula->term_count == 2 && formula->weights[1] > 0; i++)
        if (may_solve_for(discovery, &equation, i) &&
            !is_never_negative(discovery, equation.terms[i]))
            return is_never_negative(discovery, equation.target) ? solve_sum(&equation, i)
                                                                 : equation;
    return equation;
}

/* Adds terms for as long as each makes the residual tighter. */
static Equation extend(Discovery *discovery, Equation equation)
{
    while (can_continue(discovery)) {
        Equations list = list_extensions(discovery, &equation);
        if (list.count == 0)
            break;
        Candidates candidates = open_candidates(discovery, list, tightness_term);
        /* The last terms of a long sum, such as tolls, are 0 in most rows. */
        if (!equation.formula.is_product && equation.formula.term_count > 1)
            candidates.search.noise = LEAST_GAIN / 5;
        Equation longer;
        Estimate gain;
        bool is_better = next_equation(&candidates, LEAST_GAIN, &longer, &gain);
        close_candidates(&candidates);
        if (!is_better)
            break;
        equation = longer;
        equation.rival = NULL;
    }
    return equation;
}

/* A longer formula is kept only if it leaves a constant: short of that, its terms merely correlate.
 */
static bool adopt_if_tight(Discovery *discovery, Equation equation, bool may_extend)
{
    Fit fit = measure_fit(discovery, &equation);
    bool is_constant = fit.is_exact;
    if (!is_constant && may_extend) {
        Equation longer = extend(discovery, equation);
        Fit longer_fit = longer.formula.term_count > equation.formula.term_count
                             ? measure_fit(discovery, &longer)
                             : fit;
        is_constant = longer_fit.is_exact || measure_term(discovery, longer, &longer_fit,
                                                          constancy_term) > MOSTLY_CONSTANT;
        if (is_constant || is_stated(&equation)) {
            equation = longer;
            fit = longer_fit;
        }
    }
    double least = equation.target->scale != SCALE_AMOUNT               ? TIGHT_FOR_TIMES
                   : is_underived(discovery->schema, equation.terms[0]) ? TIGHT_FOR_AMOUNTS
                                                                        : TIGHT_FOR_DERIVED;
    /* A second term that only correlates would make up values, where the first alone does not. */
    bool is_plausible = is_constant || equation.formula.term_count == 1 ||
                        fit.shares[ROWS_EXACT].value > fit.predicted / 4;
    if (!fit.is_exact && !is_stated(&equation) &&
        (!is_plausible || measure_tightness(discovery, equation, &fit) < least))
        return false;
    if (is_constant && !fit.is_exact && equation.formula.is_product)
        find_constant(discovery, &equation, &fit);
    if (is_constant)
        equation = orient_sum(discovery, equation);
    equation.formula.keeps_ratios = is_constant || fit.shares[ROWS_EXACT].value > fit.predicted / 4;
    if (!equation.formula.keeps_ratios && equation.formula.is_product &&
        equation.formula.term_count == 1)
        find_slope(discovery, &equation, &fit);
    adopt(discovery, equation, &fit);
    return true;
}

void find_exact_rules(Discovery *discovery)
{
    Equations list = list_equations(discovery, true);
    if (list.count == 0)
        return;
    Candidates candidates = open_candidates(discovery, list, exactness_term);
    Equation equation;
    Estimate score;
    for (int misses = 0;
         misses < MAX_MISSES && next_equation(&candidates, LEAST_SCORE, &equation, &score);) {
        if (is_stated(&equation) && (lacks_stated_terms(&equation) || !surely_above(score, 0))) {
            for (int i = 0; i < list.count; i++)
                candidates.is_tried[i] |= list.items[i].target == equation.target;
            continue;
        }
        misses += !adopt_if_tight(discovery, equation, true);
    }
    close_candidates(&candidates);
}

/* 1 where the candidate's anchor lies between the column and the rival's anchor. */
static double betweenness_term(const void *candidate, const Neighbours *rows)
{
    const Equation *equation = candidate;
    double value = rows->row[equation->target->feature].number;
    double nearer = equation_predict(equation, rows->row);
    double farther = equation_predict(equation->rival, rows->row);
    if (!isfinite(value) || !isfinite(farther))
        return 0;
    return farther <= nearer && nearer <= value ? 1 : -1;
}

/* 1 where the candidate's anchor comes before the column, and not much further off than the
 * rival's. */
static double precedence_term(const void *candidate, const Neighbours *rows)
{
    const Equation *equation = candidate;
    double value = rows->row[equation->target->feature].number;
    double gap = value - equation_predict(equation, rows->row);
    return gap < 0 ? -1 : gap <= 4 * fabs(value - equation_predict(equation->rival, rows->row));
}

/* Of ordered, shipped and delivered, each is measured from the one before, which keeps their order.
 */
static Equation change_anchor(Discovery *discovery, Equation equation, double predicted,
                              RowTerm term)
{
    Equations list = {ALLOCATE(Equation, discovery->probe_count)};
    FOR_EACH_PROBE(anchor, discovery)
    {
        if (!is_instant(anchor) || anchor == equation.terms[0] ||
            !may_depend(discovery->schema, FINDING_RESIDUAL, equation.target, anchor))
            continue;
        list.items[list.count] = first_term(equation.target, false, anchor);
        list.items[list.count++].rival = &equation;
    }
    if (list.count == 0)
        return equation;
    Candidates candidates = open_candidates(discovery, list, term);
    Equation nearer;
    Estimate score;
    bool is_between = next_equation(&candidates, 0, &nearer, &score) && score.value > predicted / 2;
    close_candidates(&candidates);
    if (!is_between)
        return equation;
    nearer.rival = NULL;
    Estimate below = measure_fit(discovery, &nearer).shares[ROWS_BELOW];
    return below.value < 2.5 * below.noise ? nearer : equation;
}

/*
 * A time is measured from an earlier one, and a smaller amount is a multiple of a larger, which
 * rounding has blurred less. Either only where the other column is free to be worked out.
 */
static Equation orient_pair(Discovery *discovery, Equation equation)
{
    const Probe *target = equation.target, *term = equation.terms[0];
    bool is_ratio = equation.formula.is_product;
    if (is_stated(&equation) || equation.formula.term_count > 1 ||
        !(is_ratio || is_instant(target)))
        return equation;
    Fit fit = measure_fit(discovery, &equation);
    Estimate above = fit.shares[ROWS_ABOVE], below = fit.shares[ROWS_BELOW];
    if ((is_ratio ? above.value > 2 * below.value : below.value > 2 * above.value) &&
        may_solve_for(discovery, &equation, 0))
        equation = first_term(term, is_ratio, target);
    if (is_ratio)
        return equation;
    bool has_both_signs = surely_above(below, 0) && surely_above(above, 0);
    return change_anchor(discovery, equation, fit.predicted,
                         has_both_signs ? precedence_term : betweenness_term);
}

/* What one column does not predict of another, the other does not predict of it. */
static void rule_out_pair(Candidates *candidates, const Probe *a, const Probe *b)
{
    for (int i = 0; i < candidates->list.count; i++) {
        const Equation *equation = &candidates->list.items[i];
        candidates->is_tried[i] |= (equation->target == a && equation->terms[0] == b) ||
                                   (equation->target == b && equation->terms[0] == a);
    }
}

void find_residuals(Discovery *discovery)
{
    Equations list = list_equations(discovery, false);
    if (list.count == 0)
        return;
    Candidates candidates = open_candidates(discovery, list, nearness_term);
    Equation equation;
    Estimate score;
    for (int misses = 0;
         misses < MAX_MISSES && next_equation(&candidates, LEAST_SCORE, &equation, &score);) {
        const Probe *target = equation.target, *term = equation.terms[0];
        equation = orient_pair(discovery, equation);
        if (!adopt_if_tight(discovery, equation,
                            score.value > PROMISING_TIGHTNESS || is_stated(&equation))) {
            if (equation.formula.term_count == 1)
                rule_out_pair(&candidates, target, term);
            misses++;
        }
    }
    close_candidates(&candidates);
}
