/*
 * A column as its difference from a sum of others, or its ratio to their product. An exact rule is
 * a residual that is always 0, or 1; its exceptions are learnt like any other values.
 *
 * inputs:   the terms
 * features: the residual, which is NaN where there is none (NULL, if the column never is); then,
 *           optionally, the column's own value where a term is NULL
 * numbers:  see model/formula.h
 */
#include "base/common.h"
#include "model/formula.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/encoder.h"
#include "pg/transforms/filter.h"

#define MAX_DAYS_LISTED 50000

enum {
    RESIDUAL,
    OWN_VALUE,
};

static Formula *open_formula(const Column *column)
{
    Formula formula = stored_formula(column);
    return duplicate(&formula, 1, sizeof formula);
}

static void open_encoder(ColumnEncoder *column)
{
    column->state = open_formula(column->column);
    for (int i = 0; i < column->column->input_count; i++)
        read_input(column, i);
}

static void encode(ColumnEncoder *column, Cell *cells)
{
    const Column *stored = column->column;
    const Formula *formula = column->state;
    double terms[MAX_TERMS];
    for (int i = 0; i < formula->term_count; i++)
        terms[i] = real_number(encoder_input(column, i));
    double prediction = formula_predict(formula, terms);
    double residual =
        isfinite(prediction) ? formula_residual(formula, prediction, real_number(column)) : NAN;

    bool is_null =
        stored->bounds.nullable ? column->is_null && isfinite(prediction) : isnan(residual);
    cells[stored->features[RESIDUAL]] =
        is_null ? CELL_NULL : number_cell(encoder_feature(column, RESIDUAL), residual);
    if (stored->feature_count > OWN_VALUE)
        cells[stored->features[OWN_VALUE]] =
            isfinite(prediction) || column->is_null
                ? CELL_NULL
                : number_cell(encoder_feature(column, OWN_VALUE), real_number(column));
}

static void open_decoder(ColumnDecoder *column)
{
    column->state = open_formula(column->column);
    require_number_feature(column, RESIDUAL);
    require_number_feature(column, OWN_VALUE);
    bool are_numbers = is_number(&column->type->number);
    for (int i = 0; i < column->column->input_count; i++) {
        ColumnDecoder *term = decoder_input(column, i);
        term->is_operand = true;
        are_numbers &= is_number(&term->type->number);
    }
    require_intact(are_numbers, "a formula is not about numbers");
    column->may_fail = has_stated_range(column) || must_have_value(column);
}

static bool decode(ColumnDecoder *column, Datum *value)
{
    const Column *stored = column->column;
    const Formula *formula = column->state;
    double terms[MAX_TERMS];
    for (int i = 0; i < formula->term_count; i++)
        terms[i] = decoder_input(column, i)->number;
    double prediction = formula_predict(formula, terms);
    if (!isfinite(prediction))
        return stored->feature_count > OWN_VALUE &&
               decode_draw(column,
                           stored->bounds.nullable ? draw_of(column, OWN_VALUE)
                                                   : draw_present(column, OWN_VALUE),
                           value);

    const Draw *draw =
        stored->bounds.nullable ? draw_not_nan(column, RESIDUAL) : draw_present(column, RESIDUAL);
    if (draw->bin->kind == BIN_NULL && stored->bounds.nullable)
        return false;
    bool is_drawn = draw->bin->kind == BIN_NUMBERS && !isnan(draw->number);
    double number =
        formula_apply(formula, prediction, is_drawn ? draw->number : formula->is_product);
    column->is_valid = !column->may_fail || is_in_bounds(column, number);
    return decode_number(column, number, value);
}

/* Interval arithmetic. A range that holds no number has low > high. */

static const NumberRange EVERYTHING = {-INFINITY, INFINITY};

static NumberRange add_ranges(NumberRange a, NumberRange b)
{
    NumberRange sum = {a.low + b.low, a.high + b.high};
    return sum.low <= sum.high ? sum : EVERYTHING;
}

static NumberRange multiply_ranges(NumberRange a, NumberRange b)
{
    double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    NumberRange product = {INFINITY, -INFINITY};
    for (int i = 0; i < COUNT_OF(corners); i++) {
        double corner = isnan(corners[i]) ? 0 : corners[i];
        product = (NumberRange){fmin(product.low, corner), fmax(product.high, corner)};
    }
    return a.low <= a.high && b.low <= b.high ? product : EVERYTHING;
}

static NumberRange invert_range(NumberRange range)
{
    if (range.low >= 0 || range.high < 0)
        return (NumberRange){1 / range.high, range.low == 0 ? INFINITY : 1 / range.low};
    return EVERYTHING;
}

static NumberRange point_range(double number)
{
    return (NumberRange){number, number};
}

/* What the residual and all terms but the `skipped` one add up to, or multiply to. */
static NumberRange extent_without(const ColumnDecoder *column, int skipped)
{
    const Formula *formula = column->state;
    NumberRange range = feature_extent(column, RESIDUAL);
    if (range.low > range.high)
        range = point_range(formula->is_product);
    if (formula->is_product)
        range = multiply_ranges(range, point_range(formula->scale));
    for (int i = 0; i < formula->term_count; i++) {
        if (i == skipped)
            continue;
        NumberRange term = column_extent(decoder_input(column, i));
        double weight = formula->weights[i];
        if (formula->is_rate[i]) {
            term = add_ranges(multiply_ranges(term, point_range(weight)), point_range(1));
            weight = 1;
        }
        range = formula->is_product ? multiply_ranges(range, weight > 0 ? term : invert_range(term))
                                    : add_ranges(range, multiply_ranges(term, point_range(weight)));
    }
    return range;
}

/* Leaves room for the rounding of the prediction and of the value. */
static NumberRange widen(const Formula *formula, NumberRange range)
{
    double slack = formula->rounds_down ? formula->grid : formula->grid / 2;
    return (NumberRange){range.low - slack - fabs(range.low) * 0x1p-48,
                         range.high + slack + fabs(range.high) * 0x1p-48};
}

static bool has_own_values(const ColumnDecoder *column)
{
    return column->column->feature_count > OWN_VALUE &&
           count_bins(domain_of(column, OWN_VALUE), BIN_NUMBERS) > 0;
}

static NumberRange extent(const ColumnDecoder *column)
{
    const Formula *formula = column->state;
    return has_own_values(column) || formula->part != PART_NONE
               ? EVERYTHING
               : widen(formula, extent_without(column, NONE));
}

/* The values of one term from which the column can reach the range. */
static NumberRange solve_for(const ColumnDecoder *column, int term, NumberRange range)
{
    const Formula *formula = column->state;
    NumberRange rest = extent_without(column, term);
    if (!formula->is_product)
        return multiply_ranges(add_ranges(range, (NumberRange){-rest.high, -rest.low}),
                               point_range(1 / formula->weights[term]));
    if (formula->is_rate[term] || (rest.low <= 0 && range.low <= 0))
        return EVERYTHING;
    NumberRange power = multiply_ranges(range, invert_range(rest));
    return formula->weights[term] > 0 ? power : invert_range(power);
}

/* The days of the one term on which the date's part can lie in the range, as runs of its steps. */
static void condition_days(const ColumnDecoder *column, NumberRange range)
{
    const Formula *formula = column->state;
    ColumnDecoder *term = decoder_input(column, 0);
    NumberRange moments = column_extent(term), residuals = extent_of(domain_of(column, RESIDUAL));
    double day = MICROSECONDS_PER_DAY / formula->scale;
    double first = floor(moments.low / day), count = floor(moments.high / day) - first + 1;
    bool is_daily = formula->part != PART_HOUR && formula->part != PART_MINUTE &&
                    formula->part != PART_HOUR_START;
    if (!is_daily || !(count > 0 && count < MAX_DAYS_LISTED) || !(residuals.low <= residuals.high))
        return;
    Filter *days = new_filter(term, (int)count);
    bool follows_run = false;
    for (int i = 0; i < (int)count; i++) {
        double start = (first + i) * day, prediction = formula_predict(formula, &start);
        bool is_allowed =
            prediction + residuals.high >= range.low && prediction + residuals.low <= range.high;
        if (is_allowed && !follows_run)
            days->spans[days->span_count++].low = (SpanEnd){true, start};
        if (is_allowed)
            days->spans[days->span_count - 1].high = (SpanEnd){true, start + day - 1};
        follows_run = is_allowed;
    }
    apply_filter(days);
}

static bool condition(ColumnDecoder *column, const Filter *filter)
{
    /* Where the column is NULL, its residual is too; or NaN, if a term has no value. */
    if (!allows_some_value(filter) && column->column->bounds.nullable)
        add_condition(
            column->decoder,
            (Condition){column->column->features[RESIDUAL], true, .range_count = 1,
                        .ranges = duplicate(&(NumberRange){NAN, NAN}, 1, sizeof(NumberRange))});
    if (filter->allows_null || has_own_values(column))
        return false;
    const Formula *formula = column->state;
    if (formula->part != PART_NONE) {
        condition_days(column, filter_hull(filter));
        return false;
    }
    NumberRange hull = filter_hull(filter), range = widen(formula, hull);
    if (formula->rounds_down)
        range = (NumberRange){fmax(range.low, hull.low - 0x1p-20),
                              fmin(range.high, hull.high + formula->grid - 0x1p-20)};
    for (int i = 0; i < formula->term_count; i++)
        apply_filter(range_filter(decoder_input(column, i), solve_for(column, i, range)));
    return false;
}

const Transform RESIDUAL_TRANSFORM = {
    "residual",
    .open_encoder = open_encoder,
    .encode = encode,
    .open_decoder = open_decoder,
    .decode = decode,
    .extent = extent,
    .condition = condition,
};
