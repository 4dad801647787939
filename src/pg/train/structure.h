/* A look at a source's rows, which finds the structure that its schema does not declare. */
#pragma once

#include "pg/introspect/probe.h"

/* Refuses, before the charge, options that state a finding which cannot be. */
void check_stated_findings(const Schema *schema, Oid source, const Options *options);

/*
 * Scans the source again, changes the schema's transforms, and appends features. It spends a little
 * of the table's share of the budget.
 */
void find_structure(Probing probing, Schema *schema, const Options *options);
