/* A trained model, and its stored form. */
#pragma once

#include "domain/domain.h"
#include "model/network.h"
#include "model/schema.h"

/* In hexadecimal, as pg_dump writes it, a model must still fit PostgreSQL's 1 GB. */
#define MAX_MODEL_BYTES 500000000
/* A stored model ends with the BLAKE2b hash of all before it. */
#define MODEL_CHECKSUM_BYTES 32

typedef struct Model {
    char *method;
    double epsilon; /* infinite for a non-private method */
    double delta;
    char *mechanisms; /* see budget_mechanisms */
    int64_t row_count;
    uint64_t salt; /* mixed into every seed, so that two models' rows are unrelated */
    Schema schema;
    Domain *domains; /* one per feature */
    Network network;
    /* The generator's weights, for methods that have one. Sampling needs only the network. */
    float *parameters;
    int parameter_count;
    uint8_t checksum[MODEL_CHECKSUM_BYTES]; /* of the bytes that model_read was given */
} Model;

Writer model_write(const Model *model);
/* The bytes are untrusted: whatever this returns is safe to sample. */
Model *model_read(const uint8_t *bytes, size_t length);
