#include "metrics/examples.h"

#include "base/common.h"

#define MAX_LEVELS 48
#define LEVELS_OF_ALL_COLUMNS 1000
/* In units of the spread of the middle 98%, so that one wild value cannot flatten a column. */
#define FURTHEST_VALUE 1000

struct ColumnEncoding {
    int first_feature;
    double half_median, half_spread;
    bool has_gaps;
    KeyTable levels; /* the commonest categories; the rest get no feature */
};

static int encode_as_number(ColumnEncoding *encoding, const Table *real, int column)
{
    Numbers sorted = sorted_column(real, column), finite = finite_numbers(sorted);
    if (finite.count > 0) {
        int trimmed = finite.count > 2 ? 1 + finite.count / 100 : 0;
        encoding->half_median = quantile(finite, 0.5) / 2;
        encoding->half_spread =
            finite.values[finite.count - 1 - trimmed] / 2 - finite.values[trimmed] / 2;
        if (encoding->half_spread == 0)
            encoding->half_spread = quantile(finite, 1) / 2 - quantile(finite, 0) / 2;
    }
    encoding->has_gaps = sorted.count < real->rows;
    deallocate(sorted.values);
    return 1 + encoding->has_gaps;
}

static int encode_as_category(ColumnEncoding *encoding, const Table *real, int column)
{
    KeyTable tally = tally_column(real, column);
    int levels = CLAMP(LEVELS_OF_ALL_COLUMNS / real->columns, 4, MAX_LEVELS);
    int *common = largest_counts(tally.counts, tally.size, levels);
    for (int rank = 0; rank < LESSER(levels, tally.size) && tally.counts[common[rank]] > 1; rank++)
        key_table_add(&encoding->levels, tally.keys[common[rank]]);
    key_table_free(&tally);
    return encoding->levels.size;
}

Encoding choose_encoding(const Table *real, int target)
{
    Encoding encoding = {ALLOCATE(ColumnEncoding, real->columns), target,
                         .column_of_feature = ALLOCATE(int, real->columns *MAX_LEVELS)};
    for (int column = 0; column < real->columns; column++) {
        if (column == target)
            continue;
        ColumnEncoding *own = &encoding.columns[column];
        own->first_feature = encoding.width;
        int features = real->variables[column].is_number ? encode_as_number(own, real, column)
                                                         : encode_as_category(own, real, column);
        while (features-- > 0)
            encoding.column_of_feature[encoding.width++] = column;
    }
    if (target == NO_TARGET)
        return encoding;
    Numbers targets = sorted_column(real, target);
    for (int row = 0; row < targets.count; row++)
        key_table_add(&encoding.classes, cell_bits(targets.values[row]));
    deallocate(targets.values);
    return encoding;
}

static void encode_cell(const ColumnEncoding *encoding, bool is_number, double cell,
                        float *features)
{
    if (!is_number) {
        int level = key_table_find(&encoding->levels, cell_bits(cell));
        if (level >= 0)
            features[level] = 1;
    } else if (isnan(cell)) {
        if (encoding->has_gaps)
            features[1] = 1;
    } else if (encoding->half_spread > 0) {
        double position = (cell / 2 - encoding->half_median) / encoding->half_spread;
        features[0] = (float)CLAMP(position, -FURTHEST_VALUE, FURTHEST_VALUE);
    }
}

Examples encode_examples(const Encoding *encoding, const Table *table, int limit)
{
    Table rows = shuffled_rows(table, table->rows);
    limit = LESSER(limit, rows.rows);
    Examples examples = {matrix_new(limit, encoding->width), ALLOCATE(int, limit),
                         encoding->classes.size};
    int count = 0;
    for (int row = 0; row < rows.rows && count < limit; row++) {
        const double *cells = table_row(&rows, row);
        int class = encoding->target == NO_TARGET
                        ? 0
                        : key_table_find(&encoding->classes, cell_bits(cells[encoding->target]));
        if (class < 0)
            continue;
        for (int column = 0; column < rows.columns; column++)
            if (column != encoding->target)
                encode_cell(
                    &encoding->columns[column], rows.variables[column].is_number, cells[column],
                    matrix_row(examples.features, count) + encoding->columns[column].first_feature);
        examples.classes[count++] = class;
        check_cancel();
    }
    examples.features.rows = count;
    deallocate(rows.cells);
    return examples;
}

Matrix standardised(Matrix features, Matrix fitted)
{
    double *means = ALLOCATE(double, fitted.columns), *factors = ALLOCATE(double, fitted.columns);
    for (int row = 0; row < fitted.rows; row++)
        for (int feature = 0; feature < fitted.columns; feature++)
            means[feature] += matrix_row(fitted, row)[feature];
    for (int feature = 0; feature < fitted.columns; feature++)
        means[feature] /= fitted.rows;
    for (int row = 0; row < fitted.rows; row++)
        for (int feature = 0; feature < fitted.columns; feature++) {
            double deviation = matrix_row(fitted, row)[feature] - means[feature];
            factors[feature] += deviation * deviation;
        }
    for (int feature = 0; feature < fitted.columns; feature++)
        factors[feature] = factors[feature] > 1e-20 ? sqrt(fitted.rows / factors[feature]) : 0;

    Matrix result = matrix_new(features.rows, features.columns);
    for (int row = 0; row < features.rows; row++)
        for (int feature = 0; feature < features.columns; feature++)
            matrix_row(result, row)[feature] =
                (float)((matrix_row(features, row)[feature] - means[feature]) * factors[feature]);
    deallocate(means);
    deallocate(factors);
    return result;
}

void examples_free(Examples *examples)
{
    deallocate(examples->features.values);
    deallocate(examples->classes);
}
