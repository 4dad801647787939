#include "discovery/equations.h"

#include "base/common.h"
#include "model/calendar.h"

/* A value that its type does not round has often been rounded to cents. */
#define CENT_TOLERANCE 0.00501
#define RELATIVE_CENT_TOLERANCE 0.002
/* A ratio that varies more than this between rows would give wild values. */
#define MAX_RATIO_SPREAD 4
#define MAX_DATES_FOR_PARTS 8
/* However wide the table, a column is tried against this many of its neighbours. */
#define LEAST_NEIGHBOURS 3

/* What a number may count, when it is added to a time. */
static const struct {
    const char *name;
    double microseconds;
} DURATIONS[] = {{"milliseconds", 1e3},
                 {"seconds", 1e6},
                 {"minutes", 60e6},
                 {"hours", 3600e6},
                 {"days", MICROSECONDS_PER_DAY}};

static void append(Equations *list, Equation equation)
{
    if ((list->count & (list->count - 1)) == 0)
        REALLOCATE(list->items, GREATER(2 * (size_t)list->count, 1));
    list->items[list->count++] = equation;
}

/* `factor` is the sign or the power, or for a number that is added to a time, what 1 of it is. */
static Equation with_term(Equation equation, const Probe *term, double factor)
{
    Formula *formula = &equation.formula;
    double unit = term->traits->unit;
    if (formula->is_product)
        formula->scale *= pow(unit, factor);
    equation.terms[formula->term_count] = term;
    formula->weights[formula->term_count++] =
        formula->is_product ? factor : factor * unit / equation.target->traits->unit;
    return equation;
}

Equation first_term(const Probe *target, bool is_product, const Probe *term)
{
    Formula formula = {is_product, target->scale == SCALE_DATE, .scale = 1 / target->traits->unit};
    return with_term((Equation){target, .formula = formula}, term, 1);
}

Equation gap_from_multiple(const Equation *ratio, double slope)
{
    Equation gap = first_term(ratio->target, false, ratio->terms[0]);
    gap.formula.weights[0] *= slope;
    gap.constant = slope;
    gap.rival = ratio;
    return gap;
}

static bool has_term(const Equation *equation, const Probe *probe)
{
    for (int i = 0; i < equation->formula.term_count; i++)
        if (equation->terms[i] == probe)
            return true;
    return false;
}

/* Adding and multiplying commute, so one order of two terms is enough. */
static void append_extensions(Equations *list, const Equation *equation, const Probe *term,
                              bool may_add)
{
    const Probe *target = equation->target;
    if (target->scale == SCALE_AMOUNT && term->scale == SCALE_AMOUNT) {
        if (may_add)
            append(list, with_term(*equation, term, 1));
        append(list, with_term(*equation, term, -1));
    } else if (target->scale != SCALE_AMOUNT && term->scale == SCALE_AMOUNT) {
        for (int i = 0; i < COUNT_OF(DURATIONS); i++)
            if (DURATIONS[i].microseconds >= target->traits->unit)
                append(list, with_term(*equation, term, DURATIONS[i].microseconds));
    } else if (target->scale != SCALE_AMOUNT &&
               (term->scale == SCALE_INTERVAL ||
                (term->scale == SCALE_TIME && is_instant(target)))) {
        append(list, with_term(*equation, term, 1));
    }
}

static bool may_use(const Discovery *discovery, const Probe *target, const Probe *term)
{
    return term->scale != SCALE_LABEL &&
           may_depend(discovery->schema, FINDING_RESIDUAL, target, term);
}

/* The nearest columns that may be terms. Times are few, and are all taken. */
static int list_terms(const Discovery *discovery, const Probe *target, int limit,
                      const Probe **terms)
{
    int count = 0;
    for (int distance = 1; distance < discovery->probe_count; distance++) {
        for (int side = -1; side <= 1; side += 2) {
            int place = target->feature + side * distance;
            if (place < 0 || place >= discovery->probe_count)
                continue;
            const Probe *term = &discovery->probes[place];
            bool is_wanted =
                target->scale == SCALE_AMOUNT
                    ? term->scale == SCALE_AMOUNT && count < limit
                    : count < limit || (are_comparable(target, term) && count < 2 * limit);
            if (is_wanted && may_use(discovery, target, term))
                terms[count++] = term;
        }
    }
    return count;
}

static void append_equations(Equations *list, const Probe *target, const Probe **terms, int count,
                             bool are_exact)
{
    for (int first = 0; first < count; first++) {
        if (!are_comparable(target, terms[first]))
            continue;
        for (int is_product = 0; is_product <= (target->scale == SCALE_AMOUNT); is_product++) {
            Equation single = first_term(target, is_product, terms[first]);
            if (!is_product || !are_exact)
                append(list, single);
            for (int second = 0; second < count; second++) {
                bool follows = terms[first] < terms[second];
                if (are_exact && second != first)
                    append_extensions(list, &single, terms[second], follows);
                else if (is_product && follows)
                    append(list, with_term(single, terms[second], 1));
            }
        }
    }
}

/* A whole number may repeat a part of a date, and a date the start of another's month. */
static void append_date_parts(Equations *list, const Discovery *discovery, const Probe *target,
                              bool are_exact)
{
    int dates = 0;
    FOR_EACH_PROBE(date, discovery)
    {
        if (!(is_count(target) || is_instant(target)) || !is_instant(date) ||
            !may_use(discovery, target, date) || dates++ >= MAX_DATES_FOR_PARTS)
            continue;
        for (DatePart part = is_count(target) ? PART_YEAR : PART_YEAR_START;
             part < (is_count(target) ? PART_YEAR_START : PART_COUNT); part++) {
            Formula formula = {.scale = date->traits->unit,
                               .term_count = 1,
                               .weights = {1 / target->traits->unit},
                               .part = part};
            bool is_finer = part == PART_HOUR || part == PART_MINUTE || part >= PART_DAY_START;
            /* People number their weeks and weekdays in several ways. */
            bool may_be_offset =
                part == PART_ISO_WEEK || part == PART_ISO_WEEKDAY || part == PART_WEEKDAY;
            if ((are_exact || may_be_offset) &&
                (!is_finer || (date->scale == SCALE_TIMESTAMP && target->scale != SCALE_DATE)))
                append(list, (Equation){target, {date}, formula});
        }
    }
}

Equations list_equations(const Discovery *discovery, bool are_exact)
{
    int numbers = 0;
    FOR_EACH_PROBE(probe, discovery)
    numbers += probe->scale != SCALE_LABEL;
    double each = affordable_candidates(discovery) / GREATER(numbers, 1);
    int limit = (int)fmax(sqrt(each / 3) + 0.5, LEAST_NEIGHBOURS);

    Equations list = {0};
    const Probe **terms = ALLOCATE(const Probe *, discovery->probe_count);
    FOR_EACH_PROBE(target, discovery)
    {
        if (target->scale == SCALE_LABEL || !is_underived(discovery->schema, target))
            continue;
        append_equations(&list, target, terms, list_terms(discovery, target, limit, terms),
                         are_exact);
        append_date_parts(&list, discovery, target, are_exact);
    }
    deallocate(terms);
    return list;
}

/* Discounts and surcharges, as fractions or as percentages. */
static void append_rates(Equations *list, const Equation *equation, const Probe *term)
{
    static const double WEIGHTS[] = {1, -1, 0.01, -0.01};
    for (int i = 0; i < COUNT_OF(WEIGHTS); i++) {
        Equation longer = *equation;
        int place = longer.formula.term_count++;
        longer.terms[place] = term;
        longer.formula.weights[place] = WEIGHTS[i] * term->traits->unit;
        longer.formula.is_rate[place] = true;
        append(list, longer);
    }
}

Equations list_extensions(const Discovery *discovery, const Equation *equation)
{
    Equations list = {0};
    const Formula *formula = &equation->formula;
    /* One term alone may go on as either a sum or a product. */
    Equation forms[] = {*equation,
                        first_term(equation->target, !formula->is_product, equation->terms[0])};
    int form_count = 1 + (formula->term_count == 1 && equation->target->scale == SCALE_AMOUNT);
    for (int i = 0; i < form_count && formula->term_count < MAX_TERMS && formula->part == PART_NONE;
         i++) {
        forms[i].rival = equation;
        FOR_EACH_PROBE(term, discovery)
        {
            if (has_term(equation, term) || !may_use(discovery, equation->target, term))
                continue;
            append_extensions(&list, &forms[i], term, true);
            if (forms[i].formula.is_product && term->scale == SCALE_AMOUNT)
                append_rates(&list, &forms[i], term);
        }
    }
    return list;
}

Equation solve_sum(const Equation *equation, int term)
{
    const double *weights = equation->formula.weights;
    Equation solved = first_term(equation->terms[term], false, equation->target);
    for (int i = 0; i < equation->formula.term_count; i++)
        if (i != term)
            solved = with_term(solved, equation->terms[i], weights[i] > 0 ? -1 : 1);
    return solved;
}

FeatureList equation_reads(const Equation *equation, int *features)
{
    int count = equation->formula.term_count;
    for (int i = 0; i < count; i++)
        features[i] = equation->terms[i]->feature;
    features[count] = equation->target->feature;
    return (FeatureList){features, count + 1};
}

double equation_predict(const Equation *equation, const Cell *row)
{
    double terms[MAX_TERMS];
    for (int i = 0; i < equation->formula.term_count; i++)
        terms[i] = row[equation->terms[i]->feature].number;
    return formula_predict(&equation->formula, terms);
}

bool equation_holds(const Equation *equation, double prediction, double value)
{
    double error = fabs(value - prediction), size = fabs(value);
    if (equation->target->bounds.whole)
        return error <= 0.5001;
    return error <= LESSER(CENT_TOLERANCE, RELATIVE_CENT_TOLERANCE * size) + FLOAT_TOLERANCE * size;
}

double exactness_term(const void *candidate, const Neighbours *rows)
{
    const Equation *equation = candidate;
    double value = rows->row[equation->target->feature].number;
    double prediction = equation_predict(equation, rows->row);
    if (!isfinite(value) || !isfinite(prediction))
        return 0;
    if (!equation_holds(equation, prediction, value))
        return -1;
    for (int i = 0; i <= equation->formula.term_count; i++) {
        const Probe *probe =
            i < equation->formula.term_count ? equation->terms[i] : equation->target;
        double number = rows->row[probe->feature].number * probe->traits->unit;
        if (equation->formula.part == PART_NONE &&
            (number == 0 || (equation->formula.is_product && fabs(number - 1) < FLOAT_TOLERANCE)))
            return 0;
    }
    bool varies = false;
    for (int i = 0; i < equation->formula.term_count; i++)
        varies |= rows->row[equation->terms[i]->feature].key !=
                  rows->other[equation->terms[i]->feature].key;
    return varies;
}

/* By how much the row's value is missed, if it is given the other row's residual. */
static double miss(const Equation *equation, const Neighbours *rows, double value, double other)
{
    if (!equation)
        return fabs(value - other);
    double own_prediction = equation_predict(equation, rows->row);
    double other_prediction = equation_predict(equation, rows->other);
    if (!equation->formula.is_product)
        return fabs((value - own_prediction) - (other - other_prediction));
    if (own_prediction == 0 && value != 0)
        return INFINITY;
    double guess = own_prediction * (other / other_prediction);
    /* A part of a whole, as a profit is of sales, is bounded whatever its sign. */
    bool are_parts = fabs(value) <= fabs(own_prediction) && fabs(other) <= fabs(other_prediction);
    bool is_wild = !are_parts && value != 0 && other != 0 && other_prediction != 0 &&
                   (guess / value > MAX_RATIO_SPREAD || guess / value < 1.0 / MAX_RATIO_SPREAD);
    return is_wild ? INFINITY : other_prediction == 0 ? NAN : fabs(value - guess);
}

double tightness_term(const void *candidate, const Neighbours *rows)
{
    const Equation *equation = candidate;
    double value = rows->row[equation->target->feature].number;
    double other = rows->other[equation->target->feature].number;
    if (!isfinite(value) || !isfinite(other))
        return 0;
    double before = miss(equation->rival, rows, value, other);
    double after = miss(equation, rows, value, other);
    if (isinf(before) || isinf(after))
        return isinf(before) ? (isinf(after) ? 0 : 0.5) : -1;
    double step =
        equation->target->bounds.whole ? 1 : FLOAT_TOLERANCE * (fabs(value) + fabs(other));
    return shrinkage(before + step, after + step);
}

double nearness_term(const void *candidate, const Neighbours *rows)
{
    const Equation *equation = candidate;
    double value = rows->row[equation->target->feature].number;
    if (equation->formula.is_product || isfinite(rows->other[equation->target->feature].number))
        return tightness_term(equation, rows);
    return shrinkage(fabs(value - equation_predict(equation, rows->other)) + 1,
                     fabs(value - equation_predict(equation, rows->row)) + 1);
}

double constancy_term(const void *candidate, const Neighbours *rows)
{
    const Equation *equation = candidate;
    const Probe *target = equation->target;
    double value = rows->row[target->feature].number, other = rows->other[target->feature].number;
    double rounding = target->bounds.whole ? 0.5 : CENT_TOLERANCE + FLOAT_TOLERANCE * fabs(value);
    for (int i = 0; target->scale != SCALE_AMOUNT && i < equation->formula.term_count; i++)
        if (equation->terms[i]->scale == SCALE_AMOUNT)
            rounding = fmax(rounding, fabs(equation->formula.weights[i]) / 2);
    double spread = equation->formula.is_product ? 1 + fabs(value / other) : 2;
    return miss(equation, rows, value, other) <= spread * rounding;
}

static const char *duration_words(const Equation *equation, int index)
{
    const Probe *target = equation->target, *term = equation->terms[index];
    double microseconds =
        equation->formula.weights[index] * target->traits->unit / term->traits->unit;
    for (int i = 0; i < COUNT_OF(DURATIONS); i++)
        if (target->scale != SCALE_AMOUNT && term->scale == SCALE_AMOUNT &&
            fabs(microseconds / DURATIONS[i].microseconds - 1) < FLOAT_TOLERANCE)
            return format_text(" %s", DURATIONS[i].name);
    return "";
}

static char *term_words(const Equation *equation, int index)
{
    const Formula *formula = &equation->formula;
    const Probe *term = equation->terms[index];
    double weight = formula->weights[index];
    if (formula->is_rate[index])
        return format_text("* (1 %c %s%s)", weight < 0 ? '-' : '+', term->name,
                           fabs(weight) < term->traits->unit / 2 ? " / 100" : "");
    return format_text("%c %s%s", (formula->is_product ? "*/" : "+-")[weight < 0], term->name,
                       duration_words(equation, index));
}

char *equation_words(const Equation *equation)
{
    const char *target = equation->target->name, *first = equation->terms[0]->name;
    if (equation->formula.part != PART_NONE)
        return format_text("%s = the %s of %s", target, date_part_name(equation->formula.part),
                           first);
    char *words = format_text("%s = %s", target, first);
    for (int i = 1; i < equation->formula.term_count; i++)
        words = format_text("%s %s", words, term_words(equation, i));
    return equation->constant > 0 ? format_text("%s * %g", words, equation->constant) : words;
}
