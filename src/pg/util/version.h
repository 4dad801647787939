/* Between installing a new library and ALTER EXTENSION UPDATE, the catalog is the older one. */
#pragma once

#include "postgres.h"

#define EXTENSION_VERSION "0.2.0" /* as in dpsynth.control */
#define UPDATE_HINT "As a superuser, run: ALTER EXTENSION dpsynth UPDATE;"

bool catalog_is_updated(void);
void require_updated_catalog(void);
