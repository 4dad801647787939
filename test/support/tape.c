#include "support/tape.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/common.h"
#include "privacy/release.h"
#include "privacy/rows.h"
#include "privacy/state.h"

typedef struct Span {
    void *items;
    size_t count, size;
} Span;

#define SPAN(items, count) ((Span){(void *)(items), count, sizeof *(items)})

typedef struct Entry {
    char call[256]; /* the function and its public arguments */
    Span input, output;
} Entry;

static struct {
    Entry *entries;
    int count, position, extra_units;
    bool replaying;
    double widest;
} tape;

/* The tape outlives the trainings, and so the host's memory. */
static void *lasting(void *block, size_t bytes)
{
    if (!(block = realloc(block, bytes + 1)))
        abort();
    return block;
}

void tape_record(void)
{
    for (int i = 0; i < tape.count; i++) {
        free(tape.entries[i].input.items);
        free(tape.entries[i].output.items);
    }
    free(tape.entries);
    tape = (typeof(tape)){0};
}

void tape_replay(void)
{
    tape.replaying = true;
    tape.position = 0;
    tape.widest = 0;
}

void tape_set_extra_units(int count)
{
    tape.extra_units = count;
}

double tape_finish_replay(void)
{
    if (tape.position < tape.count)
        fail(FAULT_INTERNAL, NULL, "replay: it ended before %s", tape.entries[tape.position].call);
    return tape.widest;
}

bool tape_holds(const char *call)
{
    for (int i = 0; i < tape.count; i++)
        if (strncmp(tape.entries[i].call, call, strlen(call)) == 0)
            return true;
    return false;
}

__attribute__((format(printf, 1, 2))) static Entry *next_entry(const char *format, ...)
{
    Entry entry = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(entry.call, sizeof entry.call, format, arguments);
    va_end(arguments);
    if (!tape.replaying) {
        if (tape.count % 1024 == 0)
            tape.entries = lasting(tape.entries, (tape.count + 1024) * sizeof entry);
        tape.entries[tape.count++] = entry;
    }
    const char *recorded =
        tape.position < tape.count ? tape.entries[tape.position].call : "the end";
    if (strcmp(entry.call, recorded) != 0)
        fail(FAULT_INTERNAL, NULL, "replay: %s came in place of %s", entry.call, recorded);
    return &tape.entries[tape.position++];
}

static Span lasting_copy(Span span)
{
    Span copy = {lasting(NULL, span.count * span.size), span.count, span.size};
    if (span.count > 0)
        memcpy(copy.items, span.items, span.count * span.size);
    return copy;
}

static void check_input(Entry *entry, Span input, double (*distance)(Span, Span),
                        double sensitivity)
{
    if (!tape.replaying) {
        entry->input = lasting_copy(input);
        return;
    }
    double share = distance(entry->input, input) / sensitivity;
    if (!(share <= 1 + 1e-9))
        fail(FAULT_INTERNAL, NULL, "replay: the input of %s moved by %g times its sensitivity",
             entry->call, share);
    if (strcmp(entry->call, "count") != 0)
        tape.widest = fmax(tape.widest, share);
}

/* Returns a copy of the recorded output. */
static Span recorded_output(Entry *entry, Span output)
{
    if (!tape.replaying)
        entry->output = lasting_copy(output);
    Span recorded = entry->output;
    recorded.items = duplicate(recorded.items, recorded.count, recorded.size);
    return recorded;
}

static void restore_output(Entry *entry, Span output)
{
    Span recorded = recorded_output(entry, output);
    if (recorded.count != output.count)
        fail(FAULT_INTERNAL, NULL, "replay: the output of %s changed its size", entry->call);
    if (output.count > 0)
        memcpy(output.items, recorded.items, output.count * output.size);
    deallocate(recorded.items);
}

static double gap_at(Span a, Span b, size_t i)
{
    return ((double *)a.items)[i] - ((double *)b.items)[i];
}

static double l2_distance(Span a, Span b)
{
    double squares = 0;
    for (size_t i = 0; i < a.count; i++)
        squares += gap_at(a, b, i) * gap_at(a, b, i);
    return sqrt(squares);
}

static double largest_gap(Span a, Span b)
{
    double largest = 0;
    for (size_t i = 0; i < a.count && !isnan(largest); i++)
        if (!(fabs(gap_at(a, b, i)) <= largest))
            largest = fabs(gap_at(a, b, i));
    return largest;
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* How many keys are in one ascending list and not in the other. */
static double unmatched_keys(Span a, Span b)
{
    const uint64_t *first = a.items, *second = b.items;
    double squares = 0, changed = 0;
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        uint64_t key = j == b.count || (i < a.count && first[i] < second[j]) ? first[i] : second[j];
        double difference = 0;
        for (; i < a.count && first[i] == key; i++)
            difference++;
        for (; j < b.count && second[j] == key; j++)
            difference--;
        squares += difference * difference;
        changed += difference != 0;
    }
    /* The noise relies on the first, and the threshold on the second. */
    return fmax(sqrt(squares), changed);
}

#define WRAP(function) typeof(function) __real_##function, __wrap_##function

/* Labels must hash alike in both trainings, though an earlier scan drew one more secret in one. */
WRAP(label_store_open);
LabelStore *__wrap_label_store_open(Secret *secret)
{
    Secret *fresh = secret_open();
    LabelStore *store = __real_label_store_open(fresh);
    secret_close(fresh);
    return store;
}

WRAP(release_count);
double __wrap_release_count(Curator *curator, double rows)
{
    Entry *entry = next_entry("count");
    check_input(entry, SPAN(&rows, 1), l2_distance, curator_max_rows_per_unit(curator));
    double noisy = __real_release_count(curator, rows);
    restore_output(entry, SPAN(&noisy, 1));
    return noisy;
}

WRAP(release_gaussian);
void __wrap_release_gaussian(Curator *curator, const char *purpose, double *values, size_t count,
                             double sensitivity, double cost)
{
    Entry *entry = next_entry("gaussian %s %zu %a %a", purpose, count, sensitivity, cost);
    check_input(entry, SPAN(values, count), l2_distance, sensitivity);
    __real_release_gaussian(curator, purpose, values, count, sensitivity, cost);
    restore_output(entry, SPAN(values, count));
}

WRAP(release_choices);
void __wrap_release_choices(Curator *curator, const char *purpose, const double *scores, int count,
                            double sensitivity, double cost, int picks, int *chosen)
{
    Entry *entry = next_entry("choices %s %d %a %a %d", purpose, count, sensitivity, cost, picks);
    check_input(entry, SPAN(scores, count), largest_gap, sensitivity);
    __real_release_choices(curator, purpose, scores, count, sensitivity, cost, picks, chosen);
    restore_output(entry, SPAN(chosen, picks));
}

WRAP(release_frequent_keys);
FrequentKeys __wrap_release_frequent_keys(Curator *curator, const uint64_t *keys, size_t key_count,
                                          size_t null_count, double cost)
{
    uint64_t *all = ALLOCATE(uint64_t, key_count + null_count);
    for (size_t i = 0; i < key_count + null_count; i++)
        all[i] = i < key_count ? keys[i] : CELL_NULL.key;
    qsort(all, key_count + null_count, sizeof *all, compare_keys);
    Entry *entry = next_entry("keys %a", cost);
    check_input(entry, SPAN(all, key_count + null_count), unmatched_keys,
                curator_max_rows_per_unit(curator));

    FrequentKeys frequent =
        __real_release_frequent_keys(curator, keys, key_count, null_count, cost);
    Span passed = recorded_output(entry, SPAN(frequent.passed, frequent.count));
    restore_output(next_entry("nulls"), SPAN(&frequent.null_count, 1));
    return (FrequentKeys){passed.items, (int)passed.count, frequent.null_count};
}

WRAP(draw_batch);
Batch __wrap_draw_batch(Curator *curator)
{
    Batch drawn = __real_draw_batch(curator);
    size_t extra = tape.extra_units, count = 0, *shared = ALLOCATE(size_t, drawn.count);
    for (size_t i = 0; i < drawn.count; i++)
        if (drawn.units[i] >= extra)
            shared[count++] = drawn.units[i] - extra;
    Span recorded = recorded_output(next_entry("batch"), SPAN(shared, count));

    size_t *units = ALLOCATE(size_t, extra + recorded.count);
    for (size_t i = 0; i < extra + recorded.count; i++)
        units[i] = i < extra ? i : ((size_t *)recorded.items)[i - extra] + extra;
    return (Batch){units, extra + recorded.count};
}

WRAP(release_gradient);
void __wrap_release_gradient(Curator *curator, double *sum, size_t count)
{
    Entry *entry = next_entry("gradient %zu", count);
    check_input(entry, SPAN(sum, count), l2_distance, 1);
    __real_release_gradient(curator, sum, count);
    restore_output(entry, SPAN(sum, count));
}

WRAP(draw_parts);
int *__wrap_draw_parts(Curator *curator, int part_count)
{
    int *parts = __real_draw_parts(curator, part_count);
    /* A prior's curator has the same rows on both neighbours. */
    int extra = curator_is_private(curator) ? tape.extra_units : 0;
    restore_output(next_entry("parts %d", part_count),
                   SPAN(parts + extra, curator->rows.unit_count - extra));
    return parts;
}

/* Progress is public too. Saying the same again shows nobody anything. */
WRAP(report_progress);
void __wrap_report_progress(const char *stage, double fraction)
{
    char call[sizeof tape.entries->call];
    snprintf(call, sizeof call, "progress %s %a", stage, fraction);
    if (tape.position == 0 || strcmp(call, tape.entries[tape.position - 1].call) != 0)
        next_entry("%s", call);
}
