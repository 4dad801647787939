/* The methods from the intake on, over tables of awkward shapes. */
#include "support/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "methods/method.h"
#include "model/sampler.h"
#include "privacy/intake.h"
#include "support/curators.h"

#define LABELS 6
#define DRAWS 2000

typedef struct Shape {
    int rows, features;
    int labels; /* of every feature */
    double epsilon;
    int epochs;
    bool has_target;
    bool is_parity; /* of two labels: the last feature is the parity of the others */
} Shape;

static const char *const PRIVATE_METHODS[] = {"dpctgan", "aim", "mst"};
static const char *const OTHER_GANS[] = {"patectgan", "ctgan", "gan", "cgan", "wgan", "adsgan"};

/* Each feature repeats the one before it nine times in ten. */
static void fill_chain(Cell *cells, Shape shape, Random *random)
{
    for (int feature = 0; feature < shape.features; feature++)
        cells[feature].key = feature > 0 && random_unit(random) < 0.9
                                 ? cells[feature - 1].key
                                 : random_below(random, shape.labels);
}

static void fill_parity(Cell *cells, Shape shape, Random *random)
{
    Cell *parity = &cells[shape.features - 1];
    parity->key = 0;
    for (Cell *cell = cells; cell < parity; cell++)
        parity->key ^= cell->key = random_below(random, 2);
}

static void take_rows(Curator *curator, Shape shape)
{
    Random random = {1};
    Intake *intake = intake_open(curator, 64 << 20);
    for (int row = 0; row < shape.rows; row++) {
        intake_start_unit(intake);
        (shape.is_parity ? fill_parity : fill_chain)(intake_next_row(intake), shape, &random);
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
    Terms terms = {method->is_private ? shape.epsilon : INFINITY, 1e-6, 1};
    Curator *curator = sole_curator(terms, shape.features);
    take_rows(curator, shape);
    Model *model = synthesize(method, curator, &schema, &settings, 1);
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
            equal += strcmp(draws[feature].bin->label, draws[feature - 1].bin->label) == 0;
    }
    return (double)equal / DRAWS / (features - 1);
}

static double even_share(const Model *model)
{
    int features = model->schema.feature_count, even = 0;
    Sampler *sampler = sampler_open(model, 1, NULL, NULL, 0);
    Draw *draws = ALLOCATE(Draw, features);
    for (int row = 0; row < DRAWS; row++) {
        sampler_draw(sampler, row, 0, draws);
        int ones = 0;
        for (int feature = 0; feature < features; feature++)
            ones += strcmp(draws[feature].bin->label, "b") == 0;
        even += ones % 2 == 0;
    }
    return (double)even / DRAWS;
}

/* Any three of the four features are independent, so no pair or triple shows the rule. */
static void the_critic_learns_what_marginals_cannot_see(void **state)
{
    if (!THOROUGH)
        skip();
    Shape shape = {20000, 4, 2, 3, .is_parity = true};
    assert_between(even_share(train("dpctgan", shape)), 0.8, 1);
    assert_near(even_share(train_with("dpctgan", shape, (Settings){.has_critic_share = true})), 0.5,
                0.1);
    release_all();
}

static void tiny_and_constant_tables_train(void **state)
{
    const Shape shapes[] = {
        {0, 3, LABELS, 1},   {1, 3, LABELS, 1},       {30, 2, 2, 0.01},
        {500, 1, LABELS, 1}, {500, 1, 1, 1},          {500, 4, 1, 1, .has_target = true},
        {500, 3, 2, 1e6},    {500, 3, 2, 1, 1, true},
    };
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        train_with("dpctgan", shapes[i], (Settings){.epochs = THOROUGH ? shapes[i].epochs : 2});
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
    if (!THOROUGH)
        skip();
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
    if (!THOROUGH)
        skip();
    Shape shape = {5000, 4, LABELS, 20, .epochs = 15};
    for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++) {
        /* A student is slower to learn than a critic that sees rows, and gets its default. */
        Settings settings = {.epochs = find_method(OTHER_GANS[gan])->is_private ? 0 : shape.epochs};
        assert_between(agreement(train_with(OTHER_GANS[gan], shape, settings)), 0.7, 1);
    }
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
        cmocka_unit_test(the_critic_learns_what_marginals_cannot_see),
        cmocka_unit_test(the_target_draws_the_tree_to_itself),
        cmocka_unit_test(every_gan_learns_a_chain),
        cmocka_unit_test(gans_honour_their_settings),
        cmocka_unit_test(gans_train_on_five_hundred_features),
        cmocka_unit_test(five_hundred_features_are_linked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
