#include "pg/train/cascade/lookups.h"

#include "lib/stringinfo.h"

#include "base/common.h"
#include "pg/generate/public_rows.h"
#include "pg/util/scan.h"

#define MAX_PUBLIC_BYTES 200000000
#define MAX_KEY_CODES 32
#define NUMBER_TRAIT_CODES 12
#define LABEL_TRAIT_CODES 24
#define LENT_COLUMNS 3
#define LEAST_TRAIT_INFORMATION 0.2

#define PRIOR_POINTS 48
#define PRIOR_ROUNDS 200
/* Noisy counts are pooled in bins of this many to a deviation, out to this many deviations. */
#define BINS_PER_DEVIATION 8
#define SHRUNK_DEVIATIONS 12

typedef struct PublicReader {
    const SourceTable *table;
    size_t allocated_rows, bytes;
} PublicReader;

static void keep_public_row(void *context, const Datum *values, const bool *nulls)
{
    PublicReader *reader = context;
    Links *links = reader->table->links;
    size_t width = reader->table->column_count;
    if (reader->bytes > MAX_PUBLIC_BYTES)
        return;
    if ((size_t)links->public_row_count == reader->allocated_rows) {
        reader->allocated_rows = 2 * reader->allocated_rows + 64;
        REALLOCATE(links->cells, reader->allocated_rows * width);
    }
    char **cells = links->cells + links->public_row_count++ * width;
    for (size_t i = 0; i < width; i++) {
        cells[i] = nulls[i] ? NULL : print_value(&reader->table->columns[i].type, values[i]);
        reader->bytes += sizeof(uint32) + (nulls[i] ? 0 : strlen(cells[i]));
    }
}

void read_public_rows(const SourceTable *table)
{
    PublicReader reader = {table};
    scan_snapshot(
        psprintf("SELECT * FROM %s AS source LIMIT %d", table->rows_sql, MAX_PUBLIC_ROWS + 1),
        keep_public_row, &reader);
    if (table->links->public_row_count > MAX_PUBLIC_ROWS || reader.bytes > MAX_PUBLIC_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("public table \"%s\" has more than %d rows or %d bytes", table->name,
                       MAX_PUBLIC_ROWS, MAX_PUBLIC_BYTES),
                errhint("Skip it, or leave it private."));
}

Lookup **open_lookups(const Tables *tables, const SourceTable *table)
{
    const Links *links = table->links;
    Lookup **lookups = ALLOCATE(Lookup *, links->link_count);
    for (int i = 0; i < links->link_count; i++) {
        const Model *parent = tables->models[links->links[i].parent];
        if (links->links[i].kind == LINK_LOOKUP)
            lookups[i] = lookup_open(links, &links->links[i],
                                     public_scalars(decoder_open(parent, InvalidOid), NULL),
                                     parent->links->public_row_count, parent->schema.column_count);
    }
    return lookups;
}

bool needs_popularity(const Tables *tables, const Link *link)
{
    return link->kind == LINK_LOOKUP &&
           (link->width > 1 ||
            tables->models[link->parent]->links->public_row_count >= MAX_KEY_CODES);
}

#define BIN_COUNT (2 * SHRUNK_DEVIATIONS * BINS_PER_DEVIATION)

static int bin_of(double deviations)
{
    return (int)CLAMP((deviations + SHRUNK_DEVIATIONS) * BINS_PER_DEVIATION, 0, BIN_COUNT - 1);
}

static double prior_point(int point)
{
    double root = (point + 0.5) / PRIOR_POINTS;
    return SHRUNK_DEVIATIONS * root * root;
}

/*
 * Empirical Bayes: fits the spread of the true counts to the noisy ones by EM, and gives the mean
 * true count behind each bin. Keys that the noise cannot tell apart so come out alike.
 */
static void fit_true_counts(const double *histogram, double *means)
{
    double prior[PRIOR_POINTS], (*likelihood)[PRIOR_POINTS] = allocate(BIN_COUNT, sizeof prior);
    for (int point = 0; point < PRIOR_POINTS; point++) {
        prior[point] = 1;
        for (int bin = 0; bin < BIN_COUNT; bin++) {
            double error =
                (bin + 0.5) / BINS_PER_DEVIATION - SHRUNK_DEVIATIONS - prior_point(point);
            likelihood[bin][point] = exp(-error * error / 2);
        }
    }
    for (int round = 0; round < PRIOR_ROUNDS; round++) {
        double next[PRIOR_POINTS] = {0};
        for (int bin = 0; bin < BIN_COUNT; bin++) {
            double total = 0, moment = 0;
            for (int point = 0; point < PRIOR_POINTS; point++) {
                total += prior[point] * likelihood[bin][point];
                moment += prior[point] * likelihood[bin][point] * prior_point(point);
            }
            means[bin] = moment / total;
            for (int point = 0; point < PRIOR_POINTS; point++)
                next[point] += histogram[bin] * prior[point] * likelihood[bin][point] / total;
        }
        for (int point = 0; point < PRIOR_POINTS; point++)
            prior[point] = next[point] + 1e-9;
    }
}

void set_popularity(const Tables *tables, Link *link, NoisySums counts)
{
    int rows = tables->models[link->parent]->links->public_row_count;
    double histogram[BIN_COUNT] = {0}, means[BIN_COUNT];
    for (int row = 0; row < rows; row++)
        histogram[bin_of(counts.values[row] / counts.deviation)]++;
    fit_true_counts(histogram, means);
    link->popularity = rows > 0 ? ALLOCATE(float, rows) : NULL;
    link->popularity_count = rows;
    for (int row = 0; row < rows; row++) {
        double deviations = counts.values[row] / counts.deviation;
        link->popularity[row] =
            (float)(deviations > SHRUNK_DEVIATIONS - 3 ? deviations : means[bin_of(deviations)]);
    }
}

static bool refers_to_table(const SourceTable *table, int column)
{
    ListCell *cell;
    foreach(cell, table->foreign_keys) {
        const SourceKey *key = lfirst(cell);
        if (columns_include(key->columns, key->width, column))
            return true;
    }
    return false;
}

static void try_trait(const SourceTable *parent, Link *link, const Lookup *lookup, int column)
{
    for (int i = 0; i < link->trait_count; i++)
        if (link->traits[i].column == column)
            return;
    int rows = parent->links->public_row_count;
    Weighted *sample = ALLOCATE(Weighted, rows);
    for (int row = 0; row < rows; row++)
        sample[row] = (Weighted){lookup_scalars(lookup, row)[column],
                                 link->popularity ? link->popularity[row] : 1};
    bool is_key = columns_include(link->parent_columns, link->width, column);
    bool is_labels = is_key || refers_to_table(parent, column) ||
                     !is_number(&parent->columns[column].type.number);
    int codes = is_key ? MAX_KEY_CODES : is_labels ? LABEL_TRAIT_CODES : NUMBER_TRAIT_CODES;
    double information;
    Coding coding = choose_coding(sample, rows, is_labels, codes, &information);
    if (information >= LEAST_TRAIT_INFORMATION)
        link->traits[link->trait_count++] = (Trait){column, coding, NONE};
    deallocate(sample);
}

void choose_traits(const Tables *tables, const SourceTable *table, Link *link, const Lookup *lookup)
{
    const Links *links = table->links;
    const SourceTable *parent = tables->graph->tables[link->parent];
    int fixed = 0;
    for (int field = 0; field < link->width; field++)
        fixed += field_is_fixed(links, link, field);
    if (fixed == link->width)
        return;
    if (!needs_popularity(tables, link)) {
        /* A column that groups the few keys stands out of the noise sooner than they do. */
        for (int column = 0; column < parent->column_count && link->trait_count == 0; column++) {
            try_trait(parent, link, lookup, column);
            if (2 * (link->traits[0].coding.count + 1) > parent->links->public_row_count)
                link->trait_count = 0;
        }
        try_trait(parent, link, lookup, link->parent_columns[0]);
        return;
    }
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++)
        if (rule->kind == CROSS_LOOKUP && &links->links[rule->source] == link &&
            link->trait_count < LENT_COLUMNS)
            try_trait(parent, link, lookup, rule->source_column);
    /* Fixed fields leave few rows to choose from. */
    for (int column = 0; column < parent->column_count; column++)
        if (link->trait_count < (fixed > 0 ? 1 : LENT_COLUMNS) &&
            !columns_include(link->parent_columns, link->width, column))
            try_trait(parent, link, lookup, column);
}
