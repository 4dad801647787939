/* Scanning a model's relation. WHERE stays a plain filter, so every query sees the same rows. */
#pragma once

#include "postgres.h"

#include "foreign/fdwapi.h"

FdwRoutine *model_scan_routine(void);
