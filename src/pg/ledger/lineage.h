/* Linking tables to their budgets as they are created, renamed, attached and detached. */
#pragma once

#include "postgres.h"

#include "nodes/nodes.h"

/* For ddl_command_end. It sees charges that are newer than the transaction's snapshot. */
void follow_ddl(const Node *statement);
