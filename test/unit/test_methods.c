/* The methods from the intake on, over tables of awkward shapes. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "methods/method.h"
#include "model/sampler.h"
#include "privacy/intake.h"

#define LABELS 6
#define DRAWS 2000

typedef struct Shape {
    int rows, features;
    int labels; /* of every feature */
    double epsilon;
    int epochs;
    bool has_target;
} Shape;

static const char *const PRIVATE_METHODS[] = {"dpctgan", "aim", "mst"};
static const char *const OTHER_GANS[] = {"patectgan", "ctgan", "gan", "cgan", "wgan", "adsgan"};

/* Each feature repeats the one before it nine times in ten. */
static void take_chain(Curator *curator, Shape shape)
{
    Random random = {1};
    Intake *intake = intake_open(curator, 64 << 20);
    for (int row = 0; row < shape.rows; row++) {
        intake_start_unit(intake);
        Cell *cells = intake_next_row(intake);
        for (int feature = 0; feature < shape.features; feature++)
            cells[feature].key = feature > 0 && random_unit(&random) < 0.9
                                     ? cells[feature - 1].key
                                     : random_below(&random, shape.labels);
    }
    intake_close(intake);
}

/* Also checks that the budget is used up, and that the network is valid and of a bounded size. */
static Model *train_with(const char *name, Shape shape, Settings settings)
{
    static char *labels[LABELS] = {"a", "b", "c", "d", "e", "f"};
    Schema schema = {.features = ALLOCATE(Feature, shape.features),
                     .feature_count = shape.features,
                     .target_feature = shape.has_target ? 0 : -1};
    for (int i = 0; i < shape.features; i++)
        schema.features[i] = (Feature){.kind = FEATURE_PUBLIC_LABELS,
                                       .label_count = shape.labels,
                                       .labels = labels,
                                       .exhaustive = true};
    const Method *method = find_method(name);
    Guarantee guarantee = {method->is_private ? shape.epsilon : INFINITY, 1e-6, 1};
    Curator *curator = curator_open(guarantee, shape.features);
    take_chain(curator, shape);
    Model *model = synthesize(method, curator, guarantee, &schema, &settings, 1);
    if (method->is_private)
        assert_true(curator_remaining(curator) == 0);
    curator_close(curator);

    Writer writer = {0};
    network_write(&writer, &model->network);
    model->network = network_read(&(Reader){writer.bytes, writer.length});
    assert_in_range(writer.length, 1, 5 << 20);
    return model;
}

static Model *train(const char *name, Shape shape)
{
    return train_with(name, shape, (Settings){.epochs = shape.epochs});
}

/* How often a feature equals the one before it. */
static double agreement(const Model *model)
{
    int features = model->schema.feature_count, equal = 0;
    Sampler *sampler = sampler_open(model, 1, NULL, NULL, 0);
    Draw *draws = ALLOCATE(Draw, features);
    for (int row = 0; row < DRAWS; row++) {
        sampler_draw(sampler, row, 0, draws);
        for (int feature = 1; feature < features; feature++)
            equal += strcmp(draws[feature].leaf->label, draws[feature - 1].leaf->label) == 0;
    }
    return (double)equal / DRAWS / (features - 1);
}

static void tiny_and_constant_tables_train(void **state)
{
    const Shape shapes[] = {
        {0, 3, LABELS, 1},   {1, 3, LABELS, 1},       {30, 2, 2, 0.01},
        {500, 1, LABELS, 1}, {500, 1, 1, 1},          {500, 4, 1, 1, .has_target = true},
        {500, 3, 2, 1e6},    {500, 3, 2, 1, 1, true},
    };
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        train("dpctgan", shapes[i]);
        train("aim", shapes[i]);
        train("mst", shapes[i]);
        train("smote", shapes[i]);
        for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++)
            train_with(OTHER_GANS[gan], shapes[i], (Settings){.epochs = 1, .latent_points = 16});
        release_all();
    }
}

static void a_chain_is_learnt(void **state)
{
    Shape shape = {5000, 6, LABELS, 4};
    double truth = 0.9 + 0.1 / LABELS;
    for (int i = 0; i < COUNT_OF(PRIVATE_METHODS); i++)
        assert_near(agreement(train(PRIVATE_METHODS[i], shape)), truth, 0.03);
    assert_near(agreement(train("smote", shape)), truth, 0.03);
    release_all();
}

static void the_target_draws_the_tree_to_itself(void **state)
{
    const Network *network =
        &train("mst", (Shape){5000, 4, LABELS, 100, .has_target = true})->network;
    int links = 0;
    for (const NetworkNode *node = network->nodes; node < network->nodes + network->node_count;
         node++)
        for (int i = 0; i < node->parent_count; i++)
            links += node->feature == 0 || network->nodes[node->parents[i]].feature == 0;
    assert_int_equal(links, 3);
    release_all();
}

static void five_hundred_features_are_linked(void **state)
{
    Shape shape = {1000, 500, 2, 1000, .epochs = 3};
    assert_between(agreement(train("mst", shape)), 0.9, 1);
    assert_between(agreement(train("smote", shape)), 0.8, 1);
    /* Three rounds see few of the pairs, and independent features agree half of the time. */
    assert_between(agreement(train("aim", shape)), 0.52, 1);
    release_all();
}

/* Independent features would agree one time in six. */
static void every_gan_learns_a_chain(void **state)
{
    Shape shape = {5000, 4, LABELS, 20, .epochs = 15};
    for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++)
        assert_between(agreement(train(OTHER_GANS[gan], shape)),
                       find_method(OTHER_GANS[gan])->is_private ? 0.5 : 0.7, 1);
    shape.has_target = true;
    assert_between(agreement(train("cgan", shape)), 0.7, 1);
    release_all();
}

static void gans_honour_their_settings(void **state)
{
    Shape shape = {300, 3, LABELS, 1};
    for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++) {
        Settings settings = {1, 1, 300, {1, {2}}, {3, {1, 2, 3}}};
        const Model *first = train_with(OTHER_GANS[gan], shape, settings);
        assert_int_equal(first->network.nodes[0].size, 512);
        size_t bytes = first->parameter_count * sizeof(float);
        Settings others[] = {settings, settings, settings, settings};
        others[0].epochs = 2;
        others[1].batch_size = 301;
        others[2].critic_layers.count = 1;
        others[3].generator_layers.widths[0] = 3;
        for (int i = 0; i < COUNT_OF(others); i++)
            assert_memory_not_equal(train_with(OTHER_GANS[gan], shape, others[i])->parameters,
                                    first->parameters, bytes);
        release_all();
    }
}

static void gans_train_on_five_hundred_features(void **state)
{
    for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++) {
        Settings settings = {1, 16, 256, {1, {8}}, {1, {8}}};
        train_with(OTHER_GANS[gan], (Shape){100, 500, 2, 10}, settings);
        release_all();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiny_and_constant_tables_train),
        cmocka_unit_test(a_chain_is_learnt),
        cmocka_unit_test(the_target_draws_the_tree_to_itself),
        cmocka_unit_test(every_gan_learns_a_chain),
        cmocka_unit_test(gans_honour_their_settings),
        cmocka_unit_test(gans_train_on_five_hundred_features),
        cmocka_unit_test(five_hundred_features_are_linked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
