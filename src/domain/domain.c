#include "domain/domain.h"

#include <float.h>
#include <limits.h>

#include "base/common.h"
#include "domain/step.h"
#include "privacy/marginals.h"

static bool is_point(const Bin *bin)
{
    return !(bin->low < bin->high);
}

static bool is_countable(const Bin *bin)
{
    return step_resolves(bin->low, bin->step) && step_resolves(bin->high, bin->step);
}

static double count_multiples(const Bin *bin)
{
    return steps_below(bin->high, bin->step) - steps_above(bin->low, bin->step) + 1;
}

BinGrid bin_grid(const Bin *bin)
{
    if (is_point(bin)) /* the arithmetic would lose the sign of -0 */
        return (BinGrid){bin->low, 1, 1, bin->low != 0 || !signbit(bin->low)};
    if (!is_countable(bin))
        return (BinGrid){0};
    double per_unit = rint(1 / bin->step);
    bool divides = bin->step < 1 && 1 / per_unit == bin->step; /* as in step_multiple */
    return (BinGrid){steps_above(bin->low, bin->step), divides ? 1 : bin->step,
                     divides ? per_unit : 1, (uint64_t)count_multiples(bin)};
}

double number_without_grid(const Bin *bin, uint64_t quantile)
{
    if (is_point(bin))
        return bin->low;
    /* In two halves, because the whole width may overflow. */
    double half = (bin->high / 2 - bin->low / 2) * bits_to_unit(quantile);
    double value = bin->low + half + half;
    if (bin->step > 0 && isfinite(value / bin->step))
        value = step_multiple(rint(value / bin->step), bin->step);
    return CLAMP(value, bin->low, bin->high);
}

/* PostgreSQL's order of floats. */
static bool at_most(double a, double b)
{
    return isnan(b) || a <= b;
}

double bin_restrict(Bin *bin, double low, double high)
{
    if (!at_most(low, high) || !at_most(low, bin->high) || !at_most(bin->low, high))
        return 0;
    if (is_point(bin))
        return 1;

    Bin part = *bin;
    part.low = fmax(bin->low, low);
    part.high = fmin(bin->high, high);
    double size = fmax(part.high / 2 - part.low / 2, DBL_TRUE_MIN);
    double whole_size = fmax(bin->high / 2 - bin->low / 2, DBL_TRUE_MIN);
    double share = fmax(size / whole_size, DBL_EPSILON);
    if (is_countable(&part)) {
        double multiples = count_multiples(&part);
        if (multiples < 1)
            return 0;
        if (is_countable(bin))
            share = multiples / count_multiples(bin);
        part.high = step_multiple(steps_below(part.high, part.step), part.step);
        part.low = step_multiple(steps_above(part.low, part.step), part.step);
    }
    *bin = part;
    return share;
}

static void bin_write(Writer *writer, const Bin *bin)
{
    write_unsigned(writer, bin->kind, 1);
    write_unsigned(writer, bin->weight, 4);
    if (bin->kind == BIN_LABEL)
        write_text(writer, bin->label);
    if (bin->kind == BIN_NUMBERS) {
        write_double(writer, bin->low);
        write_double(writer, bin->high);
        write_double(writer, bin->step);
    }
}

void domain_write(Writer *writer, const Domain *domain)
{
    write_unsigned(writer, domain->mode_count, 4);
    write_unsigned(writer, domain->ordered_count, 4);
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count;
         mode++) {
        write_unsigned(writer, mode->bin_count, 4);
        for (int bin = 0; bin < mode->bin_count; bin++)
            bin_write(writer, &mode->bins[bin]);
    }
}

static bool holds_numbers(const Bin *bin)
{
    if (!isfinite(bin->step) || bin->step < 0)
        return false;
    if (bin->low == bin->high || (isnan(bin->low) && isnan(bin->high)))
        return true;
    return isfinite(bin->low) && isfinite(bin->high) && bin->low < bin->high &&
           (!is_countable(bin) || count_multiples(bin) >= 1);
}

static Bin bin_read(Reader *reader)
{
    uint64_t kind = read_unsigned(reader, 1);
    require_intact(kind <= BIN_RARE, "a value is of an unknown kind");
    Bin bin = {.kind = (BinKind)kind, .weight = read_unsigned(reader, 4)};
    require_intact(bin.weight > 0, "a value has no weight");
    if (bin.kind == BIN_LABEL)
        bin.label = read_text(reader);
    if (bin.kind == BIN_NUMBERS) {
        bin.low = read_double(reader);
        bin.high = read_double(reader);
        bin.step = read_double(reader);
        require_intact(holds_numbers(&bin), "a range holds no number");
    }
    return bin;
}

Domain domain_read(Reader *reader)
{
    Domain domain = {.mode_count = read_count(reader, MAX_MODES)};
    domain.ordered_count = read_count(reader, domain.mode_count);
    require_intact(domain.mode_count > 0, "a column has no values");
    domain.modes = ALLOCATE(DomainMode, domain.mode_count);
    for (DomainMode *mode = domain.modes; mode < domain.modes + domain.mode_count; mode++) {
        mode->bin_count = read_count(reader, INT_MAX / MAX_MODES);
        require_intact(mode->bin_count > 0, "a mode has no values");
        mode->bins = ALLOCATE(Bin, mode->bin_count);
        for (int bin = 0; bin < mode->bin_count; bin++)
            mode->bins[bin] = bin_read(reader);
    }
    return domain;
}
