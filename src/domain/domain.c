#include "domain/domain.h"

#include <float.h>
#include <limits.h>

#include "base/common.h"
#include "base/random.h"
#include "domain/grain.h"
#include "privacy/marginals.h"

static bool is_point(const Leaf *leaf)
{
    return !(leaf->low < leaf->high);
}

static bool is_countable(const Leaf *leaf)
{
    return grain_resolves(leaf->low, leaf->grain) && grain_resolves(leaf->high, leaf->grain);
}

static double count_multiples(const Leaf *leaf)
{
    return steps_below(leaf->high, leaf->grain) - steps_above(leaf->low, leaf->grain) + 1;
}

double leaf_number(const Leaf *leaf, uint64_t quantile)
{
    if (is_point(leaf))
        return leaf->low;
    if (is_countable(leaf)) {
        double offset = (double)scale_bits(quantile, (uint64_t)count_multiples(leaf));
        return grain_multiple(steps_above(leaf->low, leaf->grain) + offset, leaf->grain);
    }
    /* In two halves, because the whole width may overflow. */
    double half = (leaf->high / 2 - leaf->low / 2) * bits_to_unit(quantile);
    double value = leaf->low + half + half;
    if (leaf->grain > 0 && isfinite(value / leaf->grain))
        value = grain_multiple(rint(value / leaf->grain), leaf->grain);
    return CLAMP(value, leaf->low, leaf->high);
}

/* PostgreSQL's order of floats. */
static bool at_most(double a, double b)
{
    return isnan(b) || a <= b;
}

double leaf_restrict(Leaf *leaf, double low, double high)
{
    if (!at_most(low, high) || !at_most(low, leaf->high) || !at_most(leaf->low, high))
        return 0;
    if (is_point(leaf))
        return 1;

    Leaf part = *leaf;
    part.low = fmax(leaf->low, low);
    part.high = fmin(leaf->high, high);
    double size = fmax(part.high / 2 - part.low / 2, DBL_TRUE_MIN);
    double whole_size = fmax(leaf->high / 2 - leaf->low / 2, DBL_TRUE_MIN);
    double share = fmax(size / whole_size, DBL_EPSILON);
    if (is_countable(&part)) {
        double multiples = count_multiples(&part);
        if (multiples < 1)
            return 0;
        if (is_countable(leaf))
            share = multiples / count_multiples(leaf);
        part.high = grain_multiple(steps_below(part.high, part.grain), part.grain);
        part.low = grain_multiple(steps_above(part.low, part.grain), part.grain);
    }
    *leaf = part;
    return share;
}

static void leaf_write(Writer *writer, const Leaf *leaf)
{
    write_unsigned(writer, leaf->kind, 1);
    write_unsigned(writer, leaf->weight, 4);
    if (leaf->kind == LEAF_LABEL)
        write_text(writer, leaf->label);
    if (leaf->kind == LEAF_NUMBERS) {
        write_double(writer, leaf->low);
        write_double(writer, leaf->high);
        write_double(writer, leaf->grain);
    }
}

void domain_write(Writer *writer, const Domain *domain)
{
    write_unsigned(writer, domain->mode_count, 4);
    write_unsigned(writer, domain->ordered_count, 4);
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count;
         mode++) {
        write_unsigned(writer, mode->leaf_count, 4);
        for (int leaf = 0; leaf < mode->leaf_count; leaf++)
            leaf_write(writer, &mode->leaves[leaf]);
    }
}

static bool holds_numbers(const Leaf *leaf)
{
    if (!isfinite(leaf->grain) || leaf->grain < 0)
        return false;
    if (leaf->low == leaf->high || (isnan(leaf->low) && isnan(leaf->high)))
        return true;
    return isfinite(leaf->low) && isfinite(leaf->high) && leaf->low < leaf->high &&
           (!is_countable(leaf) || count_multiples(leaf) >= 1);
}

static Leaf leaf_read(Reader *reader)
{
    uint64_t kind = read_unsigned(reader, 1);
    require_intact(kind <= LEAF_RARE, "a value is of an unknown kind");
    Leaf leaf = {.kind = (LeafKind)kind, .weight = read_unsigned(reader, 4)};
    require_intact(leaf.weight > 0, "a value has no weight");
    if (leaf.kind == LEAF_LABEL)
        leaf.label = read_text(reader);
    if (leaf.kind == LEAF_NUMBERS) {
        leaf.low = read_double(reader);
        leaf.high = read_double(reader);
        leaf.grain = read_double(reader);
        require_intact(holds_numbers(&leaf), "a range holds no number");
    }
    return leaf;
}

Domain domain_read(Reader *reader)
{
    Domain domain = {.mode_count = read_count(reader, MAX_MODES)};
    domain.ordered_count = read_count(reader, domain.mode_count);
    require_intact(domain.mode_count > 0, "a column has no values");
    domain.modes = ALLOCATE(DomainMode, domain.mode_count);
    for (DomainMode *mode = domain.modes; mode < domain.modes + domain.mode_count; mode++) {
        mode->leaf_count = read_count(reader, INT_MAX / MAX_MODES);
        require_intact(mode->leaf_count > 0, "a mode has no values");
        mode->leaves = ALLOCATE(Leaf, mode->leaf_count);
        for (int leaf = 0; leaf < mode->leaf_count; leaf++)
            mode->leaves[leaf] = leaf_read(reader);
    }
    return domain;
}
