#include "pg/generate/public_rows.h"

#include "utils/memutils.h"

#include "base/common.h"
#include "pg/types/scalars.h"
#include "pg/util/pinned.h"

Datum public_value(const Model *table, ColumnType *types, int64 row, int column, bool *is_null)
{
    const char *text = table->links->cells[row * table->schema.column_count + column];
    *is_null = !text;
    return text ? parse_value(&types[column], text) : (Datum)0;
}

double *public_scalars(const Decoder *decoder, const bool *marks)
{
    const Model *table = decoder->model;
    int width = table->schema.column_count;
    double *scalars = ALLOCATE(double, (size_t)table->links->public_row_count *width);
    ColumnType *types = decoder->row->types;
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth row", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    int level = pin_settings();
    for (int64 row = 0; row < table->links->public_row_count; row++) {
        check_cancel();
        for (int column = 0; column < width; column++) {
            if (marks && !marks[column])
                continue;
            bool is_null;
            Datum value = public_value(table, types, row, column, &is_null);
            scalars[row * width + column] = scalar_of(&types[column], value, is_null);
        }
        MemoryContextReset(scratch);
    }
    unpin_settings(level);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return scalars;
}
