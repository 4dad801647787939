/* Prepares one table of a schema's model for making the rows of families. */
#pragma once

#include "pg/generate/family.h"

/* Its links are opened apart, once all the makers exist. */
TableMaker *table_maker_open(const Model *model, Oid relation, uint64 seed);
