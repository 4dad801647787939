#include "pg/transforms/bins.h"

#include <math.h>

int count_bins(const Domain *domain, BinKind kind)
{
    int count = 0;
    FOR_EACH_BIN(bin, domain)
        count += bin->kind == kind;
    return count;
}

char **list_labels(const Domain *domain, int *count)
{
    char **labels = ALLOCATE(char *, count_bins(domain, BIN_LABEL));
    *count = 0;
    FOR_EACH_BIN(bin, domain)
        if (bin->kind == BIN_LABEL)
            labels[(*count)++] = bin->label;
    return labels;
}

NumberRange extend_by_bin(NumberRange extent, const Bin *bin)
{
    if (bin->kind != BIN_NUMBERS)
        return extent;
    return (NumberRange){fmin(extent.low, isnan(bin->low) ? -INFINITY : bin->low),
                         fmax(extent.high, isnan(bin->high) ? INFINITY : bin->high)};
}

NumberRange extent_of(const Domain *domain)
{
    NumberRange extent = {INFINITY, -INFINITY};
    FOR_EACH_BIN(bin, domain)
        extent = extend_by_bin(extent, bin);
    return extent;
}
