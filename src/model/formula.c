#include "model/formula.h"

#include "base/common.h"
#include "domain/step.h"

/* The last digits of a product in binary must not decide on which side of a half it lies. */
#define PAST_HALF (1 + 0x1p-50)
#define MAX_RATIO_DECIMALS 6

enum {
    IS_PRODUCT,
    ROUNDS_DOWN,
    KEEPS_RATIOS,
    SCALE,
    GRID,
    PART,
    FIRST_TERM, /* each has its weight, and whether it is a rate */
};

double round_to_grid(double number, double grid)
{
    if (grid <= 0 || !(fabs(number) < 0x1p46 * grid))
        return number;
    return step_multiple(round(number / grid * PAST_HALF), grid);
}

double formula_predict(const Formula *formula, const double *terms)
{
    if (formula->is_product) {
        double product = formula->scale;
        for (int i = 0; i < formula->term_count; i++)
            product = formula->is_rate[i]       ? product * (1 + formula->weights[i] * terms[i])
                      : formula->weights[i] > 0 ? product * terms[i]
                                                : product / terms[i];
        return product;
    }
    if (formula->part != PART_NONE)
        return rint(formula->weights[0] * date_part(formula->part, terms[0] * formula->scale));
    double sum = 0;
    for (int i = 0; i < formula->term_count; i++)
        sum += formula->weights[i] * terms[i];
    return formula->rounds_down ? floor(sum * PAST_HALF) : round_to_grid(sum, formula->grid);
}

static double shortest_ratio(const Formula *formula, double product, double value)
{
    double ratio = value / product, per_unit = 1;
    double tolerance = formula->grid * PAST_HALF / 2 + FLOAT_TOLERANCE * fabs(value);
    for (int decimals = 0; decimals <= MAX_RATIO_DECIMALS; decimals++) {
        double rounded = rint(ratio * per_unit) / per_unit;
        if (fabs(product * rounded - value) <= tolerance)
            return rounded;
        per_unit *= 10;
    }
    return ratio;
}

/* Where a product is 0, no ratio gives anything else. */
double formula_residual(const Formula *formula, double prediction, double value)
{
    if (formula->is_product && prediction == 0)
        return NAN;
    if (formula->is_product)
        return formula->keeps_ratios ? shortest_ratio(formula, prediction, value)
                                     : value / prediction;
    double residual = value - prediction;
    if (formula->grid > 0)
        return round_to_grid(residual, formula->grid);
    return fabs(residual) <= FLOAT_TOLERANCE * fabs(prediction) ? 0 : residual;
}

double formula_apply(const Formula *formula, double prediction, double residual)
{
    return round_to_grid(formula->is_product ? prediction * residual : prediction + residual,
                         formula->grid) +
           0.0;
}

void store_formula(const Formula *formula, Column *column)
{
    add_number(column, formula->is_product);
    add_number(column, formula->rounds_down);
    add_number(column, formula->keeps_ratios);
    add_number(column, formula->scale);
    add_number(column, formula->grid);
    add_number(column, formula->part);
    for (int i = 0; i < formula->term_count; i++) {
        add_number(column, formula->weights[i]);
        add_number(column, formula->is_rate[i]);
    }
}

Formula stored_formula(const Column *column)
{
    require_intact(column->input_count <= MAX_TERMS &&
                       column->number_count == FIRST_TERM + 2 * column->input_count,
                   "a formula is incomplete");
    const double *numbers = column->numbers;
    for (int i = 0; i < column->number_count; i++)
        require_intact(isfinite(numbers[i]), "a formula is not finite");
    Formula formula = {numbers[IS_PRODUCT] != 0,
                       numbers[ROUNDS_DOWN] != 0,
                       numbers[KEEPS_RATIOS] != 0,
                       numbers[SCALE],
                       numbers[GRID],
                       column->input_count};
    require_intact(numbers[PART] >= 0 && numbers[PART] < PART_COUNT, "a date's part is unknown");
    formula.part = (DatePart)numbers[PART];
    for (int i = 0; i < formula.term_count; i++) {
        formula.weights[i] = numbers[FIRST_TERM + 2 * i];
        formula.is_rate[i] = numbers[FIRST_TERM + 2 * i + 1] != 0;
    }
    return formula;
}
