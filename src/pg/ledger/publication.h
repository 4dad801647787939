/*
 * Keeping the catalog out of logical replication. A publication FOR ALL TABLES takes every logged
 * table. Its subscribers stop at the first change to a table that they lack, and copy the others.
 */
#pragma once

#include "postgres.h"

#include "nodes/nodes.h"

/* Raises under such a publication, unless dpsynth.allow_replication is on. */
void require_unpublished_catalog(void);

/* For ddl_command_end of CREATE and ALTER PUBLICATION. */
void follow_publication(const Node *statement);
