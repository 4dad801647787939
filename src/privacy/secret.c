#include "privacy/secret.h"

#include <math.h>
#include <sodium.h>

#include "base/random.h"

#define BUFFER_WORDS 1024

/* Marsaglia and Tsang's ziggurat covers the normal curve with layers of equal area. */
#define LAYERS 256
#define TAIL_START 3.6541528853610088

struct Secret {
    uint8_t key[crypto_stream_chacha20_KEYBYTES];
    uint64_t nonce;
    uint64_t buffer[BUFFER_WORDS];
    int unused;
    /* Layer i is widths[i] wide, and lies between heights[i] and heights[i + 1]. */
    double widths[LAYERS + 1], heights[LAYERS + 1];
};

static double bell(double x)
{
    return exp(-x * x / 2);
}

static void stack_layers(Secret *secret)
{
    double area = TAIL_START * bell(TAIL_START) + sqrt(M_PI / 2) * erfc(TAIL_START * M_SQRT1_2);
    secret->widths[0] = area / bell(TAIL_START);
    for (int layer = 1; layer < LAYERS; layer++) {
        secret->heights[layer] = secret->heights[layer - 1] + area / secret->widths[layer - 1];
        secret->widths[layer] = sqrt(-2 * log(secret->heights[layer]));
    }
    secret->heights[LAYERS] = 1;
}

Secret *secret_open(void)
{
    if (sodium_init() < 0)
        fail(FAULT_MISSING_LIBRARY, NULL, "could not initialize libsodium");
    Secret *secret = ALLOCATE(Secret, 1);
    strong_random(secret->key, sizeof secret->key);
    stack_layers(secret);
    return secret;
}

void secret_close(Secret *secret)
{
    sodium_memzero(secret, sizeof *secret);
    deallocate(secret);
}

static inline uint64_t next_word(Secret *secret)
{
    if (secret->unused == 0) {
        secret->nonce++;
        crypto_stream_chacha20((uint8_t *)secret->buffer, sizeof secret->buffer,
                               (const uint8_t *)&secret->nonce, secret->key);
        secret->unused = BUFFER_WORDS;
    }
    return secret->buffer[--secret->unused];
}

uint64_t secret_bits(Secret *secret)
{
    return next_word(secret);
}

uint64_t secret_below(Secret *secret, uint64_t bound)
{
    return scale_bits(next_word(secret), bound);
}

double secret_exponential(Secret *secret)
{
    /* Small uniforms are coarse. The distribution is memoryless, so start afresh from there. */
    double passed = 0;
    uint64_t bits;
    while ((bits = next_word(secret)) >> 56 == 0)
        passed += 8 * M_LN2;
    return passed - log(bits_to_unit(bits));
}

double secret_gumbel(Secret *secret)
{
    return -log(-log1p(-exp(-secret_exponential(secret))));
}

double secret_geometric(Secret *secret, double scale)
{
    return floor(secret_exponential(secret) * scale);
}

static double draw_from_tail(Secret *secret)
{
    for (;;) {
        double beyond = secret_exponential(secret) / TAIL_START;
        if (2 * secret_exponential(secret) > beyond * beyond)
            return TAIL_START + beyond;
    }
}

static inline double next_normal(Secret *secret)
{
    for (;;) {
        /* The layer and the position share no bits. */
        uint64_t bits = next_word(secret);
        int layer = (int)(bits % LAYERS);
        double x = (double)(((int64_t)bits >> 10) | 1) * 0x1p-53 * secret->widths[layer];
        if (__builtin_expect(fabs(x) < secret->widths[layer + 1], 1))
            return x;
        if (layer == 0)
            return copysign(draw_from_tail(secret), x);
        double bottom = secret->heights[layer], top = secret->heights[layer + 1];
        if (bottom + bits_to_unit(next_word(secret)) * (top - bottom) < bell(x))
            return x;
    }
}

void secret_normals(Secret *secret, double *normals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        normals[i] = next_normal(secret);
}
