/* The outer layer of the stored form, which docs/model-format.md describes. */
#include "model/model.h"

#include <sodium.h>

#include "base/common.h"

#define MAGIC "DPSYNTH\n"
#define MAGIC_BYTES (sizeof MAGIC - 1)
#define FORMAT_VERSION 1

static void compute_checksum(uint8_t *checksum, const uint8_t *bytes, size_t length)
{
    if (sodium_init() < 0)
        fail(FAULT_INTERNAL, NULL, "could not start libsodium");
    crypto_generichash_blake2b(checksum, MODEL_CHECKSUM_BYTES, bytes, length, NULL, 0);
}

static void check_size(size_t length, const char *hint)
{
    if (length > MAX_MODEL_BYTES)
        fail(FAULT_LIMIT_EXCEEDED, hint, "model of %zu bytes is over the limit of %d", length,
             MAX_MODEL_BYTES);
}

Writer model_write(const Model *model)
{
    Writer writer = {0};
    write_bytes(&writer, MAGIC, MAGIC_BYTES);
    write_unsigned(&writer, FORMAT_VERSION, 4);
    write_text(&writer, model->method);
    write_double(&writer, model->epsilon);
    write_double(&writer, model->delta);
    write_text(&writer, model->mechanisms);
    write_unsigned(&writer, GREATER(model->row_count, 0), 8);
    write_unsigned(&writer, model->salt, 8);
    schema_write(&writer, &model->schema);
    for (int feature = 0; feature < model->schema.feature_count; feature++)
        domain_write(&writer, &model->domains[feature]);
    network_write(&writer, &model->network);
    write_unsigned(&writer, model->parameter_count, 4);
    for (int i = 0; i < model->parameter_count; i++)
        write_float(&writer, model->parameters[i]);

    check_size(writer.length + MODEL_CHECKSUM_BYTES,
               "Skip some columns, or use fewer latent points.");
    uint8_t checksum[MODEL_CHECKSUM_BYTES];
    compute_checksum(checksum, writer.bytes, writer.length);
    write_bytes(&writer, checksum, sizeof checksum);
    return writer;
}

/* Checks the size, magic, version and checksum, and returns what lies between the last two. */
static Reader open_envelope(const uint8_t *bytes, size_t length)
{
    const char *hint = "A model is the bytea that dpsynth_export returns.";
    check_size(length, hint);
    if (length < MAGIC_BYTES || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        fail(FAULT_DAMAGED_MODEL, hint, "these bytes are not a dpsynth model");

    Reader reader = {bytes + MAGIC_BYTES, length - MAGIC_BYTES};
    unsigned version = read_unsigned(&reader, 4);
    if (version != FORMAT_VERSION)
        fail(FAULT_DAMAGED_MODEL, "If a later release of dpsynth made it, upgrade this one.",
             "model has the unknown format version %u", version);

    require_intact(reader.remaining >= MODEL_CHECKSUM_BYTES, "it ends too soon");
    reader.remaining -= MODEL_CHECKSUM_BYTES;
    uint8_t checksum[MODEL_CHECKSUM_BYTES];
    compute_checksum(checksum, bytes, length - sizeof checksum);
    require_intact(memcmp(checksum, reader.next + reader.remaining, sizeof checksum) == 0,
                   "its checksum does not match");
    return reader;
}

static void check_network_covers_features(const Model *model)
{
    const char *what = "its network does not match its features";
    bool *covered = ALLOCATE(bool, model->schema.feature_count);
    for (int i = 0; i < model->network.node_count; i++) {
        const NetworkNode *node = &model->network.nodes[i];
        if (node->feature == HIDDEN_NODE)
            continue;
        require_intact(node->feature < model->schema.feature_count && !covered[node->feature] &&
                           node->size == model->domains[node->feature].mode_count,
                       what);
        covered[node->feature] = true;
    }
    for (int feature = 0; feature < model->schema.feature_count; feature++)
        require_intact(covered[feature], what);
    deallocate(covered);
}

static void check_bins_suit_feature(const Domain *domain, const Feature *feature)
{
    BinKind misfit = feature->kind == FEATURE_NUMBER ? BIN_LABEL : BIN_NUMBERS;
    for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count; mode++)
        for (int bin = 0; bin < mode->bin_count; bin++)
            require_intact(mode->bins[bin].kind != misfit, "a value does not suit its feature");
}

Model *model_read(const uint8_t *bytes, size_t length)
{
    Reader reader = open_envelope(bytes, length);
    Model *model = ALLOCATE(Model, 1);
    memcpy(model->checksum, bytes + length - MODEL_CHECKSUM_BYTES, MODEL_CHECKSUM_BYTES);
    model->method = read_text(&reader);
    model->epsilon = read_double(&reader);
    model->delta = read_double(&reader);
    require_intact(model->epsilon > 0 && model->delta >= 0 && model->delta <= 1,
                   "its epsilon or delta is out of range");
    model->mechanisms = read_optional_text(&reader);
    model->row_count = (int64_t)read_unsigned(&reader, 8);
    require_intact(model->row_count >= 0, "its row count is negative");
    model->salt = read_unsigned(&reader, 8);

    model->schema = schema_read(&reader);
    model->domains = ALLOCATE(Domain, model->schema.feature_count);
    for (int feature = 0; feature < model->schema.feature_count; feature++) {
        check_cancel();
        model->domains[feature] = domain_read(&reader);
        check_bins_suit_feature(&model->domains[feature], &model->schema.features[feature]);
    }
    model->network = network_read(&reader);
    check_network_covers_features(model);

    model->parameter_count = read_count(&reader, MAX_MODEL_BYTES / sizeof(float));
    model->parameters = ALLOCATE(float, model->parameter_count);
    for (int i = 0; i < model->parameter_count; i++)
        model->parameters[i] = read_float(&reader);
    require_intact(reader.remaining == 0, "it has bytes left over");
    return model;
}
