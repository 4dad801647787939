/* The features that tie a table to its relatives: which there are, and their cells in a real row.
 */
#pragma once

#include "pg/train/cascade/lookups.h"
#include "pg/train/cascade/real_rows.h"
#include "privacy/intake.h"

int add_linked_feature(Model *model, Feature feature);
/* For the codes of a coding. */
Feature coded_feature(const Coding *coding);

/* For the table's links, rules and timeline, and for the number and times of its children. */
void add_link_features(const Tables *tables, const SourceTable *table);

typedef struct LinkEncoder {
    const Tables *tables;
    const Model *model;
    Lookup **lookups;
    Intake *intake;
} LinkEncoder;

/* Fills the cells of those features, and of the contexts that are no echoes. */
void encode_links(const LinkEncoder *encoder, const RealRow *row, Cell *cells);
