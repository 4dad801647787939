#include "metrics/attribution.h"

#include "base/bytes.h"

static uint64_t hash_keys(const double *row, const int *keys, int key_count)
{
    uint64_t hash = 0;
    for (int i = 0; i < key_count; i++)
        hash = hash_cell(hash, row[keys[i]]);
    return hash;
}

/* The mean chance of a right guess about a real row. With no match, the guess is wrong. */
static double attribution_probability(const Table *real, const Table *released,
                                      AttributionSettings settings)
{
    KeyTable matches = {0}, correct = {0};
    for (int row = 0; row < released->rows; row++) {
        const double *cells = table_row(released, row);
        uint64_t keys = hash_keys(cells, settings.keys, settings.key_count);
        key_table_add(&matches, keys);
        key_table_add(&correct, hash_cell(keys, cells[settings.sensitive]));
    }
    double sum = 0;
    for (int row = 0; row < real->rows; row++) {
        const double *cells = table_row(real, row);
        uint64_t keys = hash_keys(cells, settings.keys, settings.key_count);
        int right = key_table_count(&correct, hash_cell(keys, cells[settings.sensitive]));
        if (right > 0)
            sum += (double)right / key_table_count(&matches, keys);
    }
    key_table_free(&matches);
    key_table_free(&correct);
    return sum / real->rows;
}

static const char *key_names(const Variable *variables, AttributionSettings settings)
{
    Writer names = {0};
    for (int i = 0; i < settings.key_count; i++) {
        const char *name = variables[settings.keys[i]].name;
        if (i > 0)
            write_bytes(&names, ", ", 2);
        write_bytes(&names, name, strlen(name));
    }
    write_bytes(&names, "", 1);
    return (const char *)names.bytes;
}

void score_attribution(Scores *scores, const Table tables[SIDES], AttributionSettings settings)
{
    const Table *real = &tables[REAL];
    const char *name = real->variables[settings.sensitive].name;
    const char *keys = key_names(real->variables, settings);
    const char *reason = empty_table_reason(real->rows, tables[SYNTHETIC].rows);
    AttributionSettings without_keys = {.sensitive = settings.sensitive};
    add_score(scores, (Score){"cap", name, keys,
                              attribution_probability(real, &tables[SYNTHETIC], settings), reason});
    add_score(scores, (Score){"cap_baseline", name, keys,
                              attribution_probability(real, real, without_keys), reason});
    add_score(scores, (Score){"cap_original", name, keys,
                              attribution_probability(real, real, settings), reason});
}
