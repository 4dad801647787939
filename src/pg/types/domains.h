/* The constraints of domains, read from the catalog. PostgreSQL's own cache would run them. */
#pragma once

#include "postgres.h"

#include "nodes/primnodes.h"

typedef struct DomainCheck {
    char *name;
    Node *tree; /* about `value` */
} DomainCheck;

/* The constraints of a type's domains as they are now, NOT NULL included: DomainChecks. */
List *domain_checks(Oid type, Var *value);
