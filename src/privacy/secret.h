/* Secret randomness: a ChaCha20 stream under a key from strong_random. Only for privacy/. */
#pragma once

#include "base/host.h"

typedef struct Secret Secret;

Secret *secret_open(void);
/* Wipes the key and the unused part of the stream. */
void secret_close(Secret *secret);

uint64_t secret_bits(Secret *secret);
/* Uniform on [0, bound), to within bound / 2^64. */
uint64_t secret_below(Secret *secret, uint64_t bound);

/* The upper tails of these have no end, and keep a double's precision however far out. */
double secret_exponential(Secret *secret);
double secret_gumbel(Secret *secret);
void secret_normals(Secret *secret, double *normals, size_t count);

/* A whole number k >= 0, with probability proportional to exp(-k / scale). */
double secret_geometric(Secret *secret, double scale);
