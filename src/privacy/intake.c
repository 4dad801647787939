/*
 * Each unit gets a secret uniform tag, and is held while its tag is below capacity / (rows so far +
 * the count's noise). That bar only falls, and ends at capacity / noisy count. So one pass leaves a
 * Poisson sample whose rate depends on the noisy count alone.
 */
#include "privacy/intake.h"

#include "base/common.h"
#include "base/random.h"
#include "privacy/release.h"
#include "privacy/state.h"

/* Units that have fallen out are removed when the rows held have grown by this factor. */
#define SLACK 1.25
/* Leaves counts far from the end of 32 bits. */
#define MAX_CAPACITY 0x1p30
#define NO_SLOT SIZE_MAX

struct Intake {
    Curator *curator;
    CodedRows *rows;
    double capacity;
    size_t allocated_rows, compact_at;
    double *tags;     /* of the held units */
    size_t counted;   /* rows so far, after the unit cap */
    size_t unit_rows; /* rows of this unit so far, before the cap */
    bool unit_is_held;
    Cell *row;   /* being filled by the caller, */
    size_t slot; /* and where it will go */
};

static double holding_rate(const Intake *intake, double noisy_rows)
{
    return noisy_rows > intake->capacity ? intake->capacity / noisy_rows : 1;
}

static double current_rate(const Intake *intake)
{
    return holding_rate(intake, (double)intake->counted + intake->curator->count_noise);
}

static void resize(Intake *intake, size_t row_count)
{
    CodedRows *rows = intake->rows;
    for (int feature = 0; feature < rows->feature_count; feature++)
        REALLOCATE(rows->cells[feature], row_count);
    if (intake->curator->max_rows_per_unit > 1)
        REALLOCATE(rows->unit_starts, row_count + 1);
    REALLOCATE(intake->tags, row_count);
    intake->allocated_rows = row_count;
}

Intake *intake_open(Curator *curator, size_t memory_limit)
{
    Intake *intake = ALLOCATE(Intake, 1);
    intake->curator = curator;
    intake->rows = &curator->rows;
    /* The slack is given back at the end, and then makes room for the coded modes. */
    size_t row_bytes = curator->rows.feature_count * sizeof(Cell) + sizeof(double) + sizeof(size_t);
    intake->capacity = CLAMP((double)memory_limit / (SLACK * (double)row_bytes), 1, MAX_CAPACITY);
    intake->compact_at = (size_t)(SLACK * intake->capacity);
    intake->row = ALLOCATE(Cell, curator->rows.feature_count);
    for (int feature = 0; feature < curator->rows.feature_count; feature++)
        intake->row[feature] = CELL_NULL;
    intake->slot = NO_SLOT;
    resize(intake, 0);
    return intake;
}

static void store_row(Intake *intake)
{
    size_t slot = intake->slot;
    if (slot == NO_SLOT)
        return;
    Cell **cells = intake->rows->cells;
    for (int feature = 0; feature < intake->rows->feature_count; feature++) {
        cells[feature][slot] = intake->row[feature];
        /* A cell that the caller does not fill must not keep another unit's value. */
        intake->row[feature] = CELL_NULL;
    }
    intake->slot = NO_SLOT;
}

/* Keeps the units whose tags are below the rate. */
static void compact(Intake *intake, double rate)
{
    CodedRows *rows = intake->rows;
    if (rows->unit_starts)
        rows->unit_starts[rows->unit_count] = rows->row_count;
    if (rate == 1)
        return;

    bool *kept = ALLOCATE(bool, rows->row_count);
    size_t kept_units = 0, kept_rows = 0;
    for (size_t unit = 0, first = 0; unit < rows->unit_count; unit++) {
        size_t end = unit_start(rows, unit + 1);
        if (intake->tags[unit] < rate) {
            intake->tags[kept_units++] = intake->tags[unit];
            for (size_t row = first; row < end; row++)
                kept[row] = true;
            kept_rows += end - first;
            if (rows->unit_starts)
                rows->unit_starts[kept_units] = kept_rows;
        }
        first = end;
    }
    for (int feature = 0; feature < rows->feature_count; feature++) {
        check_cancel();
        Cell *cells = rows->cells[feature];
        for (size_t row = 0, next = 0, end = rows->row_count; row < end; row++) {
            cells[next] = cells[row];
            next += kept[row];
        }
    }
    deallocate(kept);
    rows->unit_count = kept_units;
    rows->row_count = kept_rows;
}

void intake_start_unit(Intake *intake)
{
    intake->unit_rows = 0;
}

/* Decides on a unit when its first row comes. Compacts first, if that is due. */
static bool admit_unit(Intake *intake, double tag)
{
    CodedRows *rows = intake->rows;
    if (tag >= current_rate(intake))
        return false;
    if (rows->row_count >= intake->compact_at) {
        compact(intake, current_rate(intake));
        intake->compact_at = (size_t)(SLACK * fmax(intake->capacity, (double)rows->row_count));
    }
    return true;
}

static size_t append_row(Intake *intake)
{
    size_t count = intake->rows->row_count++;
    if (count == intake->allocated_rows)
        resize(intake, count < intake->compact_at ? LESSER(2 * count + 1024, intake->compact_at)
                                                  : count + count / 16 + 1);
    return count;
}

Cell *intake_next_row(Intake *intake)
{
    store_row(intake);
    CodedRows *rows = intake->rows;
    Secret *secret = intake->curator->budget->secret;
    size_t cap = intake->curator->max_rows_per_unit, position = intake->unit_rows++;
    intake->counted += position < cap;

    if (position == 0) {
        double tag = bits_to_unit(secret_bits(secret));
        intake->unit_is_held = admit_unit(intake, tag);
        if (intake->unit_is_held) {
            intake->slot = append_row(intake);
            if (rows->unit_starts)
                rows->unit_starts[rows->unit_count] = intake->slot;
            intake->tags[rows->unit_count++] = tag;
        }
    } else if (intake->unit_is_held && position < cap) {
        intake->slot = append_row(intake);
    } else if (intake->unit_is_held) {
        /* Reservoir sampling: every set of `cap` of the unit's rows is equally likely to stay. */
        size_t replaced = secret_below(secret, position + 1);
        if (replaced < cap)
            intake->slot = rows->row_count - cap + replaced;
    }
    return intake->slot == NO_SLOT ? NULL : intake->row;
}

Cell intake_label(Intake *intake, const char *label, size_t length)
{
    return (Cell){.key = label ? label_store_add(intake->curator->labels, label, length)
                               : WITHHELD_KEY};
}

void intake_close(Intake *intake)
{
    store_row(intake);
    Curator *curator = intake->curator;
    curator->source_rows = fmax(release_count(curator, (double)intake->counted), 0);
    curator->holding_rate = holding_rate(intake, curator->source_rows);
    compact(intake, curator->holding_rate);
    resize(intake, intake->rows->row_count);
    deallocate(intake->tags);
    deallocate(intake->row);
    deallocate(intake);
}
