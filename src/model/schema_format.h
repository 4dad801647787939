/* A schema's stored form, which docs/internals/model-format.md describes. */
#pragma once

#include "model/schema.h"

/* Any text may be NULL in memory, except names, the types of visible columns and checks. */
void schema_write(Writer *writer, const Schema *schema);
/* The bytes are untrusted: every index in the result is in range, and every column complete. */
Schema schema_read(Reader *reader);
/* The same, from a model of format 1. */
Schema schema_read_format_1(Reader *reader);
