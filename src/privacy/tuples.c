/* A row is in at most one bin or tuple, so a unit moves the counts by at most its rows in L2. */
#include "privacy/tuples.h"

#include <stdlib.h>

#include "base/common.h"
#include "base/key_table.h"
#include "base/ranges.h"
#include "privacy/release.h"
#include "privacy/state.h"

double *measure_row_histogram(Curator *curator, RowBinning binning, double cost)
{
    const CodedRows *rows = &curator->rows;
    double *counts = ALLOCATE(double, binning.size);
    Cell *cells = ALLOCATE(Cell, rows->feature_count);
    for (size_t row = 0; row < rows->row_count; row++) {
        if (row % ROWS_PER_CANCEL_CHECK == 0)
            check_cancel();
        for (int i = 0; i < binning.reads.count; i++)
            cells[binning.reads.features[i]] = rows->cells[binning.reads.features[i]][row];
        int bin = binning.bin_of(binning.context, cells);
        if (bin >= 0 && bin < binning.size)
            counts[bin]++;
    }
    deallocate(cells);
    release_gaussian(curator, "histogram", counts, binning.size, curator->max_rows_per_unit, cost);
    return counts;
}

Cell tuple_cell(const TupleField *field, Cell cell)
{
    if (field->width > 0 && isfinite(cell.number))
        cell.number = range_start(cell.number, field->width);
    return cell;
}

/* False if the row has a label that may never be released. */
static bool read_tuple(const CodedRows *rows, size_t row, const TupleField *fields, int field_count,
                       Cell *cells)
{
    bool may_release = true;
    for (int i = 0; i < field_count; i++) {
        cells[i] = tuple_cell(&fields[i], rows->cells[fields[i].feature][row]);
        may_release &= !fields[i].is_private_label || cells[i].key != WITHHELD_KEY;
    }
    return may_release;
}

/* Numbers the different tuples by keyed hashes, and returns a row that has each. */
static size_t *number_tuples(Curator *curator, const TupleField *fields, int field_count,
                             KeyTable *table)
{
    size_t *examples = ALLOCATE(size_t, curator->rows.row_count);
    for (size_t row = 0; row < curator->rows.row_count; row++) {
        if (row % ROWS_PER_CANCEL_CHECK == 0)
            check_cancel();
        Cell cells[MAX_TUPLE_FIELDS];
        if (!read_tuple(&curator->rows, row, fields, field_count, cells))
            continue;
        uint64_t hash = label_store_hash(curator->labels, cells, field_count * sizeof(Cell));
        examples[key_table_add(table, hash)] = row;
    }
    return examples;
}

static int compare_label_keys(const void *a, const void *b)
{
    return COMPARE(((const ReleasedLabel *)a)->cell.key, ((const ReleasedLabel *)b)->cell.key);
}

static void fetch_labels(Curator *curator, ReleasedTuples released, int field)
{
    KeyTable keys = {0};
    for (int i = 0; i < released.count; i++)
        if (!cell_is_null(released.tuples[i].cells[field]))
            key_table_add(&keys, released.tuples[i].cells[field].key);
    ReleasedLabel *labels = ALLOCATE(ReleasedLabel, keys.size);
    for (int i = 0; i < keys.size; i++)
        labels[i].cell.key = keys.keys[i];
    qsort(labels, keys.size, sizeof *labels, compare_label_keys);
    label_store_fetch(curator->labels, labels, keys.size);
    for (ReleasedTuple *tuple = released.tuples; tuple < released.tuples + released.count;
         tuple++) {
        const ReleasedLabel *found = bsearch(&(ReleasedLabel){.cell = tuple->cells[field]}, labels,
                                             keys.size, sizeof *labels, compare_label_keys);
        tuple->labels[field] = found ? found->label : NULL;
    }
    deallocate(labels);
    key_table_free(&keys);
}

static int compare_tuples(const void *left, const void *right)
{
    const ReleasedTuple *a = left, *b = right;
    for (int i = 0; i < MAX_TUPLE_FIELDS; i++) {
        int order = a->labels[i] && b->labels[i] ? strcmp(a->labels[i], b->labels[i])
                                                 : COMPARE(a->cells[i].key, b->cells[i].key);
        if (order != 0)
            return order;
    }
    return 0;
}

ReleasedTuples measure_tuples(Curator *curator, const TupleField *fields, int field_count,
                              double cost)
{
    require_proper_use(field_count <= MAX_TUPLE_FIELDS, "a tuple has few fields");
    KeyTable table = {0};
    size_t *examples = number_tuples(curator, fields, field_count, &table), key_count = 0;
    uint64_t *keys = ALLOCATE(uint64_t, curator->rows.row_count);
    for (int number = 0; number < table.size; number++)
        for (int i = 0; i < table.counts[number]; i++)
            keys[key_count++] = table.keys[number];
    FrequentKeys frequent = release_frequent_keys(curator, keys, key_count, 0, cost);

    ReleasedTuples released = {ALLOCATE(ReleasedTuple, frequent.count), frequent.count};
    for (int i = 0; i < released.count; i++) {
        released.tuples[i].count = frequent.passed[i].count;
        read_tuple(&curator->rows, examples[key_table_find(&table, frequent.passed[i].key)], fields,
                   field_count, released.tuples[i].cells);
    }
    for (int field = 0; field < field_count; field++)
        if (fields[field].is_private_label)
            fetch_labels(curator, released, field);
    qsort(released.tuples, released.count, sizeof(ReleasedTuple), compare_tuples);
    deallocate(frequent.passed);
    deallocate(keys);
    deallocate(examples);
    key_table_free(&table);
    return released;
}

void blank_number(Curator *curator, int feature, double number)
{
    Cell *cells = curator->rows.cells[feature];
    for (size_t row = 0; row < curator->rows.row_count; row++)
        if (cells[row].number == number)
            cells[row].number = NAN;
}
