/* Whatever model_read accepts must be safe to sample, and must write back to a readable model. */
#include <math.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/common.h"
#include "model/replica.h"
#include "model/sampler.h"
#include "support/host.h"

static void draw_rows(const Model *model, const Condition *conditions, int condition_count)
{
    Sampler *sampler = sampler_open(model, model->row_count, NULL, conditions, condition_count);
    Draw *draws = ALLOCATE(Draw, model->schema.feature_count);
    for (int row = 0; sampler && row < 16; row++) {
        sampler_draw(sampler, row, row % 2, draws);
        for (const Draw *draw = draws; draw < draws + model->schema.feature_count; draw++)
            if (draw->bin->kind == BIN_NUMBERS &&
                (draw->number < draw->bin->low || draw->number > draw->bin->high))
                abort();
    }
}

typedef struct Attempt {
    Writer stored;
    Model *model;
} Attempt;

static void read_model(void *argument)
{
    Attempt *attempt = argument;
    attempt->model = model_read(attempt->stored.bytes, attempt->stored.length);
}

/* The input is a model without its checksum, which a fuzzer could never guess. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Attempt attempt = {{allocate(length + MODEL_CHECKSUM_BYTES, 1), length + MODEL_CHECKSUM_BYTES}};
    memcpy(attempt.stored.bytes, bytes, length);
    crypto_generichash_blake2b(attempt.stored.bytes + length, MODEL_CHECKSUM_BYTES, bytes, length,
                               NULL, 0);
    if (!catch_failure(read_model, &attempt).raised) {
        const Model *model = attempt.model;
        NumberRange ranges[] = {{-1, 5.5}, {model->delta, model->epsilon}, {NAN, NAN}};
        Condition conditions[] = {
            {model->schema.feature_count - 1, true, false, 3, 1, ranges, &attempt.model->method},
            {0, false, true, 2, 1, ranges, (char *[]){"a"}},
        };
        draw_rows(model, NULL, 0);
        if (model->schema.feature_count > 0)
            draw_rows(model, conditions, COUNT_OF(conditions));
        sampler_open(make_replica(model, 1), 0, NULL, NULL, 0);
        Writer again = model_write(model);
        model_read(again.bytes, again.length);
    }
    release_all();
    return 0;
}
