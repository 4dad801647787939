#include "model/coding.h"

#include <math.h>
#include <stdlib.h>

#include "base/common.h"

double coding_code(const Coding *coding, double scalar)
{
    if (isnan(scalar))
        return NAN;
    int code = 0;
    while (code < coding->count && coding->values[code] < scalar)
        code++;
    bool is_other = coding->is_labels && code < coding->count && coding->values[code] != scalar;
    return is_other ? coding->count : code;
}

static int compare_values(const void *left, const void *right)
{
    return COMPARE(((const Weighted *)left)->value, ((const Weighted *)right)->value);
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(((const Weighted *)right)->weight, ((const Weighted *)left)->weight)
               ?: compare_values(left, right);
}

/* Leaves each value that is not NaN once, ascending, and returns how many there are. */
static int merge_equal_values(Weighted *sample, int size)
{
    int count = 0, merged = 0;
    for (int i = 0; i < size; i++)
        if (!isnan(sample[i].value) && sample[i].weight > 0)
            sample[count++] = sample[i];
    qsort(sample, count, sizeof *sample, compare_values);
    for (int i = 0; i < count; i++) {
        if (merged > 0 && sample[merged - 1].value == sample[i].value)
            sample[merged - 1].weight += sample[i].weight;
        else
            sample[merged++] = sample[i];
    }
    return merged;
}

static double total_weight(const Weighted *sample, int size)
{
    double total = 0;
    for (int i = 0; i < size; i++)
        total += sample[i].weight;
    return total;
}

Coding choose_coding(Weighted *sample, int size, bool is_labels, int codes, double *information)
{
    double total = total_weight(sample, size);
    size = merge_equal_values(sample, size);
    double left = total_weight(sample, size), greatest = total - left;
    Coding coding = {is_labels, 0, ALLOCATE(double, codes)};
    if (is_labels) {
        qsort(sample, size, sizeof *sample, compare_weights);
        while (coding.count < LESSER(size, codes - 1) &&
               sample[coding.count].weight >= total / (8 * codes))
            left -= sample[coding.count++].weight;
        greatest = fmax(greatest, coding.count > 0 ? sample[0].weight : 0);
        qsort(sample, coding.count, sizeof *sample, compare_values);
        for (int i = 0; i < coding.count; i++)
            coding.values[i] = sample[i].value;
    }
    /* Each range takes an equal part of what is left, or the nearest that whole values allow. */
    double range = 0;
    for (int i = 0; !is_labels && i + 1 < size && coding.count + 1 < codes; i++) {
        range += sample[i].weight;
        if (range + sample[i + 1].weight / 2 < left / (codes - coding.count))
            continue;
        coding.values[coding.count++] = sample[i].value;
        greatest = fmax(greatest, range);
        left -= range;
        range = 0;
    }
    *information = total > 0 ? 1 - fmax(greatest, left) / total : 0;
    return coding;
}
