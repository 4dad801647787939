/* The outer layer of the stored form, which docs/internals/model-format.md describes. */
#include "model/model.h"

#include <sodium.h>

#include "base/common.h"
#include "model/links.h"
#include "model/schema_format.h"

#define MAGIC "DPSYNTH\n"
#define MAGIC_BYTES (sizeof MAGIC - 1)
#define FORMAT_VERSION 2
#define TAG_BYTES 4
#define LENGTH_BYTES 4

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

/* Checks the size, magic, version and checksum, and returns what lies between the last two. */
static Reader open_envelope(const uint8_t *bytes, size_t length, unsigned *version)
{
    const char *hint = "A model is the bytea that dpsynth_export returns.";
    check_size(length, hint);
    if (length < MAGIC_BYTES || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        fail(FAULT_DAMAGED_MODEL, hint, "these bytes are not a dpsynth model");

    Reader reader = {bytes + MAGIC_BYTES, length - MAGIC_BYTES};
    *version = read_unsigned(&reader, 4);
    if (*version < 1 || *version > FORMAT_VERSION)
        fail(FAULT_DAMAGED_MODEL, "If a later release of dpsynth made it, upgrade this one.",
             "model has the unknown format version %u", *version);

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

static void write_training(Writer *writer, const Model *model)
{
    write_text(writer, model->method);
    write_double(writer, model->epsilon);
    write_double(writer, model->delta);
    write_text(writer, model->mechanisms);
    write_text(writer, model->unit);
    ancestry_write(writer, model->ancestry);
    write_unsigned(writer, model_table_count(model), 4);
}

static void read_guarantee(Reader *reader, Model *model)
{
    model->method = read_text(reader);
    model->epsilon = read_double(reader);
    model->delta = read_double(reader);
    require_intact(model->epsilon > 0 && model->delta >= 0 && model->delta <= 1,
                   "its epsilon or delta is out of range");
    model->mechanisms = read_optional_text(reader);
}

static void read_training(Reader *reader, Model *model)
{
    read_guarantee(reader, model);
    model->unit = read_optional_text(reader);
    model->ancestry = ancestry_read(reader, (Guarantee){model->epsilon, model->delta});
    uint64_t count = read_unsigned(reader, 4);
    require_intact(count >= 1 && count <= MAX_MODEL_TABLES, "its count of tables is out of range");
    model->table_count = (int)count;
}

static void write_table(Writer *writer, const Model *model)
{
    write_text(writer, model->name);
    write_unsigned(writer, model->is_hidden, 1);
    write_unsigned(writer, GREATER(model->row_count, 0), 8);
    write_unsigned(writer, model->salt, 8);
}

static void read_size_and_salt(Reader *reader, Model *model)
{
    model->row_count = (int64_t)read_unsigned(reader, 8);
    require_intact(model->row_count >= 0, "its row count is negative");
    model->salt = read_unsigned(reader, 8);
}

static void read_table(Reader *reader, Model *model)
{
    model->name = read_optional_text(reader);
    model->is_hidden = read_unsigned(reader, 1);
    read_size_and_salt(reader, model);
}

static void write_schema(Writer *writer, const Model *model)
{
    schema_write(writer, &model->schema);
}

static void read_schema(Reader *reader, Model *model)
{
    model->schema = schema_read(reader);
}

static void write_domains(Writer *writer, const Model *model)
{
    for (int feature = 0; feature < model->schema.feature_count; feature++)
        domain_write(writer, &model->domains[feature]);
}

static void read_domains(Reader *reader, Model *model)
{
    model->domains = ALLOCATE(Domain, model->schema.feature_count);
    for (int feature = 0; feature < model->schema.feature_count; feature++) {
        check_cancel();
        model->domains[feature] = domain_read(reader);
        check_bins_suit_feature(&model->domains[feature], &model->schema.features[feature]);
    }
}

static void write_network(Writer *writer, const Model *model)
{
    network_write(writer, &model->network);
}

static void read_network(Reader *reader, Model *model)
{
    model->network = network_read(reader);
    check_network_covers_features(model);
}

static void write_parameters(Writer *writer, const Model *model)
{
    write_unsigned(writer, model->parameter_count, 4);
    for (int i = 0; i < model->parameter_count; i++)
        write_float(writer, model->parameters[i]);
}

static void read_parameters(Reader *reader, Model *model)
{
    model->parameter_count = read_count(reader, MAX_MODEL_BYTES / sizeof(float));
    model->parameters = ALLOCATE(float, model->parameter_count);
    for (int i = 0; i < model->parameter_count; i++)
        model->parameters[i] = read_float(reader);
}

static void write_measurements(Writer *writer, const Model *model)
{
    write_unsigned(writer, model->measurement_count, 4);
    for (int i = 0; i < model->measurement_count; i++)
        measurement_write(writer, &model->measurements[i], model->domains);
}

static void read_measurements(Reader *reader, Model *model)
{
    model->measurement_count = read_count(reader, MAX_MEASUREMENTS);
    model->measurements = ALLOCATE(NoisyMarginal, model->measurement_count);
    for (int i = 0; i < model->measurement_count; i++)
        model->measurements[i] =
            measurement_read(reader, model->domains, model->schema.feature_count);
}

static void write_definition(Writer *writer, const Model *model)
{
    if (model->definition)
        write_text(writer, model->definition);
}

static void read_definition(Reader *reader, Model *model)
{
    model->definition = read_text(reader);
}

static void write_links(Writer *writer, const Model *model)
{
    if (model->links)
        links_write(writer, model->links, model->schema.column_count);
}

static void read_links(Reader *reader, Model *model)
{
    model->links = links_read(reader, model->schema.column_count);
}

typedef struct Section {
    char tag[TAG_BYTES + 1];
    /* A section for which this writes nothing is left out, and `read` is then not called. */
    void (*write)(Writer *writer, const Model *model);
    void (*read)(Reader *reader, Model *model);
    bool is_optional;
} Section;

static const Section TRAINING_SECTION = {"HEAD", write_training, read_training};

/* Each table has these, in this order. A section may rely on those before it. */
static const Section TABLE_SECTIONS[] = {
    {"TABL", write_table, read_table},
    {"SCHM", write_schema, read_schema},
    {"DEFN", write_definition, read_definition, .is_optional = true},
    {"DOMS", write_domains, read_domains},
    {"NETW", write_network, read_network},
    {"PARM", write_parameters, read_parameters, .is_optional = true},
    {"MEAS", write_measurements, read_measurements, .is_optional = true},
    {"LINK", write_links, read_links, .is_optional = true},
};

static void write_section(Writer *writer, const Section *section, const Model *model)
{
    Writer body = {0};
    section->write(&body, model);
    check_size(writer->length + body.length + TAG_BYTES + LENGTH_BYTES + MODEL_CHECKSUM_BYTES,
               "Skip some columns or tables, or use fewer latent points.");
    if (body.length == 0 && section->is_optional)
        return;
    write_bytes(writer, section->tag, TAG_BYTES);
    write_unsigned(writer, body.length, LENGTH_BYTES);
    if (body.length > 0)
        write_bytes(writer, body.bytes, body.length);
    deallocate(body.bytes);
}

static void read_section(Reader *reader, const Section *section, Model *model)
{
    if (reader->remaining < TAG_BYTES || memcmp(reader->next, section->tag, TAG_BYTES) != 0) {
        require_intact(section->is_optional, "a section is missing or unknown");
        return;
    }
    read_bytes(reader, TAG_BYTES);
    size_t length = read_unsigned(reader, LENGTH_BYTES);
    Reader body = {read_bytes(reader, length), length};
    section->read(&body, model);
    require_intact(body.remaining == 0, "a section has bytes left over");
}

Writer model_write(const Model *model)
{
    Writer writer = {0};
    write_bytes(&writer, MAGIC, MAGIC_BYTES);
    write_unsigned(&writer, FORMAT_VERSION, 4);
    write_section(&writer, &TRAINING_SECTION, model);
    for (int table = 0; table < model_table_count(model); table++)
        for (int i = 0; i < COUNT_OF(TABLE_SECTIONS); i++)
            write_section(&writer, &TABLE_SECTIONS[i], model_table(model, table));

    uint8_t checksum[MODEL_CHECKSUM_BYTES];
    compute_checksum(checksum, writer.bytes, writer.length);
    write_bytes(&writer, checksum, sizeof checksum);
    return writer;
}

/* The only code that knows format 1: one table, whose parts follow each other without tags. */
static Model *read_format_1(Reader *reader, Model training)
{
    Model *model = duplicate(&training, 1, sizeof training);
    model->tables = duplicate(&model, 1, sizeof(Model *));
    model->table_count = 1;
    read_guarantee(reader, model);
    /* Its training was not held under the curve of a Gaussian. */
    model->ancestry.plain = (Guarantee){model->epsilon, model->delta};
    read_size_and_salt(reader, model);
    model->schema = schema_read_format_1(reader);
    read_domains(reader, model);
    read_network(reader, model);
    read_parameters(reader, model);
    return model;
}

static Model *read_format_2(Reader *reader, Model training)
{
    read_section(reader, &TRAINING_SECTION, &training);
    training.tables = ALLOCATE(Model *, training.table_count);
    Model *first_shown = NULL;
    LinkedTable linked[MAX_MODEL_TABLES];
    for (int table = 0; table < training.table_count; table++) {
        Model *model = training.tables[table] = duplicate(&training, 1, sizeof training);
        model->position = table;
        for (int i = 0; i < COUNT_OF(TABLE_SECTIONS); i++)
            read_section(reader, &TABLE_SECTIONS[i], model);
        linked[table] = (LinkedTable){&model->schema, model->links};
        if (!first_shown && !model->is_hidden)
            first_shown = model;
    }
    require_intact(first_shown, "all its tables are hidden");
    links_check(linked, training.table_count);
    return first_shown;
}

Model *model_read(const uint8_t *bytes, size_t length)
{
    unsigned version;
    Reader reader = open_envelope(bytes, length, &version);
    Model training = {0};
    memcpy(training.checksum, bytes + length - MODEL_CHECKSUM_BYTES, MODEL_CHECKSUM_BYTES);
    Model *model =
        version == 1 ? read_format_1(&reader, training) : read_format_2(&reader, training);
    require_intact(reader.remaining == 0, "it has bytes left over");
    return model;
}
