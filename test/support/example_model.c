#include "support/example_model.h"

#include "base/common.h"
#include "base/random.h"

static Domain example_domain(bool labels)
{
    const Bin label_bins[] = {{BIN_LABEL, 3, .label = "a"},
                              {BIN_LABEL, 1, .label = "b"},
                              {BIN_LABEL, 1, .label = "c"},
                              {BIN_RARE, 1}};
    const Bin number_bins[] = {{BIN_NUMBERS, 2, 0, 3, 1},
                               {BIN_NUMBERS, 3, 4, 9, 1},
                               {BIN_NUMBERS, 7, 10, 19, 1},
                               {BIN_NULL, 1}};
    Bin *bins = duplicate(labels ? label_bins : number_bins, 4, sizeof(Bin));
    const DomainMode modes[] = {{bins, 2}, {bins + 2, 1}, {bins + 3, 1}};
    return (Domain){duplicate(modes, EXAMPLE_MODES, sizeof *modes), EXAMPLE_MODES, labels ? 0 : 2};
}

static Schema example_schema(void)
{
    static char *const NAMES[EXAMPLE_FEATURES] = {"label", "w", "x", "y", "z"};
    Schema schema = {
        .columns = ALLOCATE(Column, EXAMPLE_FEATURES),
        .column_count = EXAMPLE_FEATURES,
        .features = ALLOCATE(Feature, EXAMPLE_FEATURES),
        .feature_count = EXAMPLE_FEATURES,
        .target_feature = NONE,
    };
    for (int i = 0; i < EXAMPLE_FEATURES; i++) {
        schema.features[i] = (Feature){i ? FEATURE_NUMBER : FEATURE_PRIVATE_LABELS, .max = 19};
        schema.columns[i] = (Column){
            .name = NAMES[i],
            .type_name = i ? "integer" : "text",
            .transform = i ? TRANSFORM_NUMBER : TRANSFORM_CATEGORY,
            .features = {i},
            .feature_count = 1,
            .parent = NONE,
        };
    }
    return schema;
}

static Model *example_model(const NetworkNode *nodes, int node_count)
{
    Model *model = ALLOCATE(Model, 1);
    *model = (Model){
        .method = "example",
        .epsilon = 1,
        .delta = 1e-6,
        .row_count = 100,
        .schema = example_schema(),
        .domains = ALLOCATE(Domain, EXAMPLE_FEATURES),
        .network = {duplicate(nodes, node_count, sizeof *nodes), node_count},
        .parameters = duplicate((float[]){0.5F, -2}, 2, sizeof(float)),
        .parameter_count = 2,
    };
    for (int i = 0; i < EXAMPLE_FEATURES; i++)
        model->domains[i] = example_domain(i == 0);

    Random random = {1};
    for (NetworkNode *node = model->network.nodes; node_count--; node++) {
        size_t count = node_rows(&model->network, node) * node->size;
        node->weights = ALLOCATE(uint16_t, count);
        /* Some are zero, but never two in a row. */
        for (size_t i = 0; i < count; i++)
            node->weights[i] = i % 7 == 5 ? 0 : 1 + random_below(&random, UINT16_MAX);
    }
    return model;
}

Model *example_mixture(int hidden_states)
{
    NetworkNode nodes[EXAMPLE_FEATURES + 1] = {{HIDDEN_NODE, hidden_states}};
    for (int i = 0; i < EXAMPLE_FEATURES; i++)
        nodes[i + 1] = (NetworkNode){i, EXAMPLE_MODES, 1, {0}};
    return example_model(nodes, COUNT_OF(nodes));
}

Model *example_tree(void)
{
    const NetworkNode nodes[] = {{0, EXAMPLE_MODES},
                                 {1, EXAMPLE_MODES, 1, {0}},
                                 {2, EXAMPLE_MODES, 2, {0, 1}},
                                 {3, EXAMPLE_MODES, 2, {0, 2}},
                                 {4, EXAMPLE_MODES, 3, {0, 1, 2}}};
    return example_model(nodes, COUNT_OF(nodes));
}
