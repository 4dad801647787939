/* A trained model of one table, which may be one of several that were trained together. */
#pragma once

#include "domain/domain.h"
#include "model/ancestry.h"
#include "model/measurements.h"
#include "model/network.h"
#include "model/schema.h"

/* In hexadecimal, as pg_dump writes it, a model must still fit PostgreSQL's 1 GB. */
#define MAX_MODEL_BYTES 500000000
#define MAX_MODEL_TABLES 200
/* A stored model ends with the BLAKE2b hash of all before it. */
#define MODEL_CHECKSUM_BYTES 32

typedef struct Model Model;

struct Model {
    /* Of the whole training, and so the same in each of its tables. */
    char *method;
    double epsilon; /* with that of its priors; infinite for a non-private method */
    double delta;
    Ancestry ancestry;
    char *mechanisms; /* see budget_mechanisms */
    char *unit;       /* what the guarantee protects, as the user named it; NULL for each row */
    Model **tables;   /* this one among them, each after its parents; see model_table */
    int table_count;
    uint8_t checksum[MODEL_CHECKSUM_BYTES]; /* of the bytes that model_read was given */

    /* Of this table. */
    int position;     /* in `tables` */
    char *name;       /* of the source table, if a schema was trained; else NULL */
    bool is_hidden;   /* it stands for the units of a table, and has no relation */
    bool is_prior;    /* not stored: no placeholder may repeat, and so pass for a real label */
    char *definition; /* JSON: the source's keys, indexes and comments; or NULL */
    int64_t row_count;
    uint64_t salt; /* mixed into every seed, so that two models' rows are unrelated */
    Schema schema;
    Domain *domains; /* one per feature */
    Network network;
    /* The generator's weights, for methods that have one. Sampling needs only the network. */
    float *parameters;
    int parameter_count;
    NoisyMarginal *measurements;
    int measurement_count;
    /* See model/links.h. NULL if the table was trained alone, and has no unit column. */
    struct Links *links;
};

/* A model that was just trained alone has no list of tables yet: it is its own only table. */
static inline int model_table_count(const Model *model)
{
    return model->tables ? model->table_count : 1;
}

static inline const Model *model_table(const Model *model, int position)
{
    return model->tables ? model->tables[position] : model;
}

/* Writes all the tables that were trained with this one. */
Writer model_write(const Model *model);
/*
 * Returns the first table that is not hidden. The bytes are untrusted: whatever this returns is
 * safe to sample.
 */
Model *model_read(const uint8_t *bytes, size_t length);
