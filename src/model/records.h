/*
 * A row among its relatives, as scalars. Real rows in training and made rows in sampling take this
 * form, so that both get their context from the same code. It holds one person's rows only.
 */
#pragma once

#include "model/links.h"

typedef struct Record Record;

struct Record {
    int table;
    double *scalars;        /* by column; only those that mark_scalars names are set */
    const Record *parent;   /* its owner, or NULL */
    const Record *previous; /* the sibling before it, or NULL */
    Siblings siblings;      /* itself included */
};

/* The record itself if it is of that table, or its ancestor there; or NULL. */
const Record *record_in_table(const Record *record, int table);

/* Not for CONTEXT_PREVIOUS, which takes a feature as it stands. */
double context_scalar(const Links *links, const Context *context, const Record *record);
/* The value of the context's feature. */
double context_value(const Links *links, const Context *context, const Record *record);

/* A part's ratio to the mean part, on a scale that doubles. Code 0 is for none, or the other sign.
 */
#define RATIO_DOUBLINGS 7
#define RATIO_CODES_PER_DOUBLING 2
#define MAX_RATIO_CODE (2 * RATIO_DOUBLINGS * RATIO_CODES_PER_DOUBLING)
double encode_ratio(const Split *split, const Record *record);
double decode_ratio(double code, Random *random);

/* Marks the columns of `table` whose scalars are read for a row of `reader`, with these links. */
void mark_scalars(const Links *links, int reader, int table, bool *marks);

/* One number for the scalars of some columns. False if one is NULL. */
bool hash_scalars(const double *scalars, const int *columns, int count, uint64_t *hash);
