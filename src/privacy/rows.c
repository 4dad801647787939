#include "privacy/rows.h"

#include "privacy/state.h"

int curator_max_rows_per_unit(const Curator *curator)
{
    return curator->max_rows_per_unit;
}

const CodedRows *curator_coded_rows(const Curator *curator)
{
    return &curator->rows;
}

const CodedRows *curator_unprotected_rows(const Curator *curator)
{
    require_proper_use(!curator_is_private(curator), "a private training never shows its rows");
    return &curator->rows;
}
