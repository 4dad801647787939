/* Reading a source's rows into the curator, with the current user's rights. */
#pragma once

#include "postgres.h"

#include "model/schema.h"
#include "pg/train/prior.h"
#include "privacy/curator.h"

/* Keeps the source's definition fixed until the transaction ends. */
void lock_source(Oid source);

/* Raises what starting the scan would, such as a missing privilege, and reads no row. */
void check_source_readable(const Schema *schema, Oid source, const char *unit);

/* `unit` is a column, or NULL. */
void read_source(Curator *curator, const Schema *schema, Oid source, const char *unit);

/* The same for the stored rows of its prior. */
void read_prior(Curator *curator, const Schema *schema, Oid source, const Prior *prior);
