/* Reads what the user has declared to be no secret: sets of categories, and parents' keys. */
#pragma once

#include "postgres.h"

#include "model/schema.h"

/* Call it after the charge. */
void read_public_values(Schema *schema, Oid source);

/* Fills in the keys of a parent that has none yet. Call it under pin_settings. */
void read_parent_keys(Parent *parent);
