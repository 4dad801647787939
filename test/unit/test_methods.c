/* The methods from the intake on, over tables of awkward shapes. The tests' host seeds the noise,
 * so they raise no false alarms. */
#include "support/unit.h"

#include "base/common.h"
#include "base/parallel.h"
#include "base/random.h"
#include "methods/method.h"
#include "model/sampler.h"
#include "privacy/intake.h"
#include "support/curators.h"

#define LABELS 6
#define DRAWS 8192

typedef struct Shape Shape;
struct Shape {
    int rows, features;
    int labels; /* of every feature */
    double epsilon;
    int epochs;
    bool has_target;
    void (*fill)(Cell *cells, Shape shape, Random *random); /* a row; fill_chain unless set */
};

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

/* Of two labels: the last feature is the parity of the others. */
static void fill_parity(Cell *cells, Shape shape, Random *random)
{
    Cell *parity = &cells[shape.features - 1];
    parity->key = 0;
    for (Cell *cell = cells; cell < parity; cell++)
        parity->key ^= cell->key = random_below(random, 2);
}

/* Label k has a share of 0.8 / 5^k, and the last one takes the rest. */
static void fill_skewed(Cell *cells, Shape shape, Random *random)
{
    for (Cell *cell = cells; cell < cells + shape.features; cell++)
        for (cell->key = 0; (int)cell->key < shape.labels - 1 && random_unit(random) < 0.2;)
            cell->key++;
}

/* The second feature has the label of the first, or the next one. */
static void fill_band(Cell *cells, Shape shape, Random *random)
{
    for (int feature = 0; feature < shape.features; feature++)
        cells[feature].key = random_below(random, shape.labels);
    cells[1].key = (cells[0].key + random_below(random, 2)) % shape.labels;
}

/* One row in 200 has the first flag, and 80% of those have the second, against 5% of the rest. */
static void fill_rare_flag(Cell *cells, Shape shape, Random *random)
{
    for (int feature = 2; feature < shape.features; feature++)
        cells[feature].key = random_below(random, 2);
    cells[0].key = random_unit(random) < 0.005;
    cells[1].key = random_unit(random) < (cells[0].key ? 0.8 : 0.05);
}

/* The first feature is 1 where most of the others are, but for one row in ten. */
static void fill_majority(Cell *cells, Shape shape, Random *random)
{
    uint64_t ones = 0;
    for (int feature = 1; feature < shape.features; feature++)
        ones += cells[feature].key = random_below(random, 2);
    cells[0].key = (2 * (int)ones >= shape.features) != (random_unit(random) < 0.1);
}

static void take_rows(Curator *curator, Shape shape)
{
    Random random = {1};
    Intake *intake = intake_open(curator, 64 << 20);
    for (int row = 0; row < shape.rows; row++) {
        intake_start_unit(intake);
        (shape.fill ?: fill_chain)(intake_next_row(intake), shape, &random);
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

/* [row][feature], as positions among the labels. */
static int *draw_labels(const Model *model, int rows)
{
    int features = model->schema.feature_count, *labels = ALLOCATE(int, rows *features);
    Sampler *sampler = sampler_open(model, 1, NULL, NULL, 0);
    Draw *draws = ALLOCATE(Draw, features);
    for (int row = 0; row < rows; row++) {
        sampler_draw(sampler, row, 0, draws);
        for (int feature = 0; feature < features; feature++)
            labels[row * features + feature] = draws[feature].bin->label[0] - 'a';
    }
    return labels;
}

/* How often a feature equals the one before it. */
static double agreement(const Model *model)
{
    int features = model->schema.feature_count, equal = 0, *labels = draw_labels(model, DRAWS);
    for (int i = 0; i < DRAWS * features; i++)
        equal += i % features > 0 && labels[i] == labels[i - 1];
    return (double)equal / DRAWS / (features - 1);
}

static double even_share(const Model *model)
{
    int features = model->schema.feature_count, even = 0, *labels = draw_labels(model, DRAWS);
    for (int row = 0; row < DRAWS; row++) {
        int ones = 0;
        for (int feature = 0; feature < features; feature++)
            ones += *labels++;
        even += ones % 2 == 0;
    }
    return (double)even / DRAWS;
}

/* All features but any one are independent, so no pair or triple shows the rule. */
static void a_rule_among_five_features_is_measured(void **state)
{
    Shape shape = {5000, 5, 2, 4, .fill = fill_parity};
    assert_between(even_share(train_with("dpctgan", shape, (Settings){.has_critic_share = true})),
                   0.95, 1);
    release_all();
}

static void the_critic_learns_what_marginals_cannot_see(void **state)
{
    if (!THOROUGH)
        skip();
    Shape shape = {20000, MAX_AXES + 1, 2, 8, .fill = fill_parity};
    Settings settings = {.epochs = 45, .has_critic_share = true, .critic_share = 0.3};
    /* Only chance breaks the rule's symmetry, and about one training in four misses it. */
    double share = 0;
    for (int attempt = 0; attempt < 10 && share < 0.7; attempt++)
        share = even_share(train_with("dpctgan", shape, settings));
    assert_between(share, 0.7, 1);
    settings.critic_share = 0;
    assert_near(even_share(train_with("dpctgan", shape, settings)), 0.5, 0.1);
    release_all();
}

/* Each count is within 5 deviations of the domain stage's noise, plus 3 of sampling's. */
static void assert_shares_kept(const char *name, Shape shape, Settings settings)
{
    const Model *model = train_with(name, shape, settings);
    int *labels = draw_labels(model, shape.rows);
    for (int feature = 0; feature < shape.features; feature++) {
        const Domain *domain = &model->domains[feature];
        for (const DomainMode *mode = domain->modes; mode < domain->modes + domain->mode_count;
             mode++) {
            int count = 0;
            for (int row = 0; row < shape.rows; row++)
                for (int bin = 0; bin < mode->bin_count; bin++)
                    count +=
                        labels[row * shape.features + feature] == mode->bins[bin].label[0] - 'a';
            assert_near(count, mode->count,
                        5 * sqrt(mode->variance) + 3 * sqrt(fabs(mode->count)) + 3);
        }
    }
    release_all();
}

static void every_method_keeps_the_shares_of_one_and_two_features(void **state)
{
    const double epsilons[] = {0.3, 2, 30};
    for (int features = 1; features <= 2; features++) {
        for (const Method *const *method = METHODS; *method; method++) {
            bool is_quick = strcmp((*method)->name, "dpctgan") == 0 && THOROUGH;
            for (int i = 0; i < ((*method)->is_private ? COUNT_OF(epsilons) : 1); i++)
                assert_shares_kept(
                    (*method)->name,
                    (Shape){8192, features, LABELS, epsilons[i], .has_target = true,
                            .fill = fill_skewed},
                    (Settings){.epochs = is_quick ? 0 : 1,
                               .latent_points = is_quick ? 0 : 2048 * !(*method)->is_private});
        }
    }
}

static void cells_that_are_empty_stay_empty(void **state)
{
    Shape shape = {10000, 3, LABELS, 3, .fill = fill_band};
    for (int i = 0; i < COUNT_OF(PRIVATE_METHODS); i++) {
        int *labels = draw_labels(train(PRIVATE_METHODS[i], shape), DRAWS), strays = 0;
        for (int row = 0; row < DRAWS; row++, labels += shape.features)
            strays += (labels[1] - labels[0] + LABELS) % LABELS > 1;
        assert_in_range(strays, 0, 2);
        release_all();
    }
}

static void a_rare_flag_keeps_its_relation(void **state)
{
    Shape shape = {40000, 5, 2, 1, .fill = fill_rare_flag};
    int *labels = draw_labels(train("dpctgan", shape), shape.rows), rare = 0, both = 0;
    for (int row = 0; row < shape.rows; row++, labels += shape.features) {
        rare += labels[0];
        both += labels[0] && labels[1];
    }
    assert_near((double)both / rare, 0.8, 0.12);
    release_all();
}

static double majority_share(const Model *model)
{
    int features = model->schema.feature_count, agreeing = 0, *labels = draw_labels(model, DRAWS);
    for (int row = 0; row < DRAWS; row++, labels += features) {
        int ones = 0;
        for (int feature = 1; feature < features; feature++)
            ones += labels[feature];
        agreeing += labels[0] == (2 * ones >= features);
    }
    return (double)agreeing / DRAWS;
}

static void the_reward_ties_the_target_to_all_other_features(void **state)
{
    Shape shape = {2000, 16, 2, 1, .has_target = true, .fill = fill_majority};
    double plain =
        majority_share(train_with("dpctgan", shape, (Settings){.has_critic_share = true}));
    assert_between(majority_share(train("tabsynrl", shape)), plain + 0.03, 1);
    assert_between(majority_share(train("dpctgan", shape)), plain + 0.01, 1);
    release_all();
}

static void diffusion_learns_a_chain(void **state)
{
    Settings settings = {.epochs = 25, .latent_points = 1024, .generator_layers = {1, {64}}};
    assert_near(agreement(train_with("tabddpm", (Shape){5000, 4, LABELS}, settings)),
                0.9 + 0.1 / LABELS, 0.08);
    release_all();
}

static void check_without_target(void *settings)
{
    check_settings(find_method("dpctgan"), settings, false);
}

static void networks_too_large_for_memory_are_refused(void **state)
{
    LayerWidths two = {2, {1024, 1024}}, three = {3, {1024, 1024, 1024}};
    Settings largest = {.generator_layers = two, .critic_layers = two};
    assert_false(catch_failure(check_without_target, &largest).raised);
    Failure failure = catch_failure(check_without_target, &(Settings){.generator_layers = three});
    assert_non_null(strstr(failure.message, "generator_layers"));
    failure = catch_failure(check_without_target, &(Settings){.critic_layers = three});
    assert_non_null(strstr(failure.message, "critic_layers"));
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
        train_with("tabddpm", shapes[i], (Settings){.epochs = 1, .latent_points = 16});
        Shape with_target = shapes[i];
        with_target.has_target = true;
        train_with("tabsynrl", with_target, (Settings){.epochs = 1});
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

static void the_features_of_a_wide_table_are_linked(void **state)
{
    Shape shape = {1000, 500, 2, 1000, .epochs = 3};
    assert_between(agreement(train("mst", shape)), 0.9, 1);
    assert_between(agreement(train("smote", shape)), 0.8, 1);
    /* Independent features agree half of the time. A few rounds cannot see the pairs of more. */
    shape.features = 80;
    assert_between(agreement(train("aim", shape)), 0.75, 1);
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

/* With the same noise each time, so that only the settings can make a difference. */
static Writer network_of(const char *name, Settings settings)
{
    seed_strong_random(1);
    Writer writer = {0};
    network_write(&writer, &train_with(name, (Shape){300, 3, LABELS, 10}, settings)->network);
    return writer;
}

static bool same_bytes(Writer a, Writer b)
{
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static void gans_honour_their_settings(void **state)
{
    for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++) {
        Settings settings = {1, 1, 300, {1, {2}}, {3, {1, 2, 3}}};
        Writer first = network_of(OTHER_GANS[gan], settings);
        assert_true(same_bytes(first, network_of(OTHER_GANS[gan], settings)));
        Settings others[] = {settings, settings, settings, settings, settings};
        others[0].epochs = 2;
        others[1].batch_size = 301;
        others[2].critic_layers.count = 1;
        others[3].generator_layers.widths[0] = 3;
        others[4].latent_points = 16;
        for (int i = 0; i < COUNT_OF(others); i++)
            assert_false(same_bytes(first, network_of(OTHER_GANS[gan], others[i])));
        release_all();
    }
}

/* More slices than lanes, so that lanes add up sums of their own. */
static void threads_do_not_change_the_model(void **state)
{
    Settings settings = {.epochs = 1, .latent_points = 2500};
    Writer alone = network_of("dpctgan", settings);
    parallel_set_threads(3);
    Writer shared = network_of("dpctgan", settings);
    parallel_set_threads(1);
    assert_true(same_bytes(alone, shared));
    release_all();
}

static void gans_train_on_five_hundred_features(void **state)
{
    for (int gan = 0; gan < COUNT_OF(OTHER_GANS); gan++) {
        Settings settings = {1, 16, 256, {1, {8}}, {1, {8}}};
        const Model *model = train_with(OTHER_GANS[gan], (Shape){100, 500, 2, 10}, settings);
        assert_int_equal(model->network.node_count, 501);
        release_all();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiny_and_constant_tables_train),
        cmocka_unit_test(a_chain_is_learnt),
        cmocka_unit_test(every_method_keeps_the_shares_of_one_and_two_features),
        cmocka_unit_test(cells_that_are_empty_stay_empty),
        cmocka_unit_test(a_rare_flag_keeps_its_relation),
        cmocka_unit_test(a_rule_among_five_features_is_measured),
        cmocka_unit_test(the_critic_learns_what_marginals_cannot_see),
        cmocka_unit_test(the_target_draws_the_tree_to_itself),
        cmocka_unit_test(every_gan_learns_a_chain),
        cmocka_unit_test(the_reward_ties_the_target_to_all_other_features),
        cmocka_unit_test(diffusion_learns_a_chain),
        cmocka_unit_test(networks_too_large_for_memory_are_refused),
        cmocka_unit_test(threads_do_not_change_the_model),
        cmocka_unit_test(gans_honour_their_settings),
        cmocka_unit_test(gans_train_on_five_hundred_features),
        cmocka_unit_test(the_features_of_a_wide_table_are_linked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
