/* The real rows themselves. Only privacy/ and methods that are not private may include this. */
#pragma once

#include "privacy/coded_rows.h"
#include "privacy/curator.h"

/* For the mechanisms in privacy/. */
const CodedRows *curator_coded_rows(const Curator *curator);

/* For methods that are not private. Faults unless epsilon is infinite. */
const CodedRows *curator_unprotected_rows(const Curator *curator);

/* The most rows that one unit has. Public. */
int curator_max_rows_per_unit(const Curator *curator);
