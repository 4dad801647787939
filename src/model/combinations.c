#include "model/combinations.h"

#include <math.h>

enum {
    REPLACES_FEATURE,
    WIDTH,
    GRID,
    FIRST_ENTRY,
};

void store_combinations(const Combinations *lookup, Column *column)
{
    add_number(column, lookup->replaces_feature);
    add_number(column, lookup->width);
    add_number(column, lookup->grid);
    for (int i = 0; i < lookup->entry_count; i++) {
        add_number(column, lookup->entries[i].weight);
        for (int field = 0; field <= lookup->key_count; field++) {
            add_number(column, lookup->entries[i].fields[field].number);
            add_text(column, lookup->entries[i].fields[field].text);
        }
    }
}

Combinations stored_combinations(const Column *column)
{
    const char *what = "a lookup is damaged";
    int field_count = column->input_count + 1, entry_count = column->text_count / field_count;
    require_intact(field_count <= MAX_LOOKUP_FIELDS && entry_count > 0 &&
                       column->number_count == FIRST_ENTRY + entry_count * (field_count + 1),
                   what);
    const double *number = column->numbers;
    Combinations lookup = {
        number[REPLACES_FEATURE] != 0,      number[WIDTH], number[GRID], column->input_count,
        ALLOCATE(Combination, entry_count), entry_count};
    require_intact(isfinite(lookup.width) && isfinite(lookup.grid), what);
    number += FIRST_ENTRY;
    char **text = column->texts;
    for (Combination *entry = lookup.entries; entry < lookup.entries + entry_count; entry++) {
        entry->weight = *number++;
        require_intact(entry->weight > 0 && entry->weight < 0x1p64, what);
        for (int field = 0; field < field_count; field++)
            entry->fields[field] = (CombinationField){*text++, *number++};
    }
    return lookup;
}
