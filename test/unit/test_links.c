/* The parts of related tables that need no server. Every test is seeded. */
#include "support/unit.h"

#include "base/common.h"
#include "model/conditional.h"
#include "model/corrections.h"
#include "model/lookup.h"
#include "model/records.h"
#include "support/example_model.h"

#define DRAWS 40000

static int mode_of_draw(const Domain *domain, const Draw *draw)
{
    int mode = 0;
    for (int bins = domain->modes[0].bin_count; bins <= draw->bin_index;)
        bins += domain->modes[++mode].bin_count;
    return mode;
}

/* Rejection from the plain sampler is the reference. */
static void compare_with_rejection(const Model *model, int given, int asked)
{
    Draw *draws = ALLOCATE(Draw, model->schema.feature_count), first;
    Sampler *sampler = sampler_open(model, 1, NULL, NULL, 0);
    sampler_draw(sampler, 0, 1, draws);
    first = draws[given];
    int mode = mode_of_draw(&model->domains[given], &first);
    double expected[EXAMPLE_MODES] = {0}, found[EXAMPLE_MODES] = {0};
    for (int row = 1, kept = 0; kept < DRAWS; row++) {
        sampler_draw(sampler, row, 0, draws);
        if (mode_of_draw(&model->domains[given], &draws[given]) != mode)
            continue;
        expected[mode_of_draw(&model->domains[asked], &draws[asked])]++;
        kept++;
    }

    Conditional *conditional = conditional_open(model);
    Random random = {2};
    conditional_give_draw(conditional, given, &first);
    conditional_mark(conditional);
    conditional_give_draw(conditional, asked, &draws[asked]);
    conditional_rewind(conditional);
    for (int row = 0; row < DRAWS; row++) {
        conditional_draw(conditional, &random, draws);
        found[mode_of_draw(&model->domains[asked], &draws[asked])]++;
    }
    for (int state = 0; state < EXAMPLE_MODES; state++)
        assert_true(fabs(found[state] - expected[state]) < 0.015 * DRAWS);
}

static void conditional_draws_follow_the_network(void **state)
{
    const Model *models[] = {example_mixture(4), example_tree()};
    for (int i = 0; i < COUNT_OF(models); i++)
        for (int given = 0; given < models[i]->schema.feature_count; given++)
            compare_with_rejection(models[i], given, (given + 1) % models[i]->schema.feature_count);
}

static void a_gap_or_ratio_decodes_into_its_own_code(void **state)
{
    Timeline timeline = {.tick = TICK_DATE};
    Random random = {3};
    for (int code = 0; code < MAX_GAP_CODE; code++)
        assert_true(encode_gap(&timeline, 0, decode_gap(&timeline, code, &random)) == code);
    for (int code = 0; code < MAX_RATIO_CODE; code++) {
        Record parent = {.scalars = (double[]){2}};
        Record child = {
            .scalars = (double[]){decode_ratio(code, &random)}, .parent = &parent, .siblings = {2}};
        assert_true(encode_ratio(&(Split){0}, &child) == code);
    }
}

static void siblings_stay_in_order_and_inside_their_window(void **state)
{
    enum {
        COUNT = 12
    };
    Timeline timeline = {0, TICK_TIMESTAMP, 0,    400,
                         0, NONE,           true, .weekdays = {0, 1, 1, 1, 1, 1, 1}};
    Random random = {4};
    int on_unused_day = 0, trials = 2000;
    for (int trial = 0; trial < trials; trial++) {
        double earliest = 300 * random_unit(&random), gaps[COUNT];
        Window window = timeline_window(&timeline, &earliest);
        Siblings siblings =
            decode_siblings(&timeline, window, COUNT, (double)random_below(&random, 200),
                            (double)random_below(&random, 100) + 156, &random);
        for (int i = 0; i < COUNT; i++)
            gaps[i] = decode_gap(&timeline, (double)random_below(&random, 90), &random);
        Moment moments[COUNT];
        plan_moments(&timeline, window, siblings, gaps, COUNT, &random, moments);
        for (int i = 0; i < COUNT; i++) {
            double time = moment_time(&timeline, moments[i], 40000, earliest, &random);
            assert_true(time >= earliest - 1e-9 && moments[i].day <= timeline.end);
            on_unused_day += weekday_of(moments[i].day) == 0;
            earliest = time;
        }
    }
    assert_true(on_unused_day < trials * COUNT / 30);
}

static void a_lookup_keeps_to_fixed_fields_and_follows_popularity(void **state)
{
    /* Year, team and size. The year is the time of the rows that refer to them. */
    const double teams[][3] = {{1, 10, 5}, {1, 11, 50}, {1, 12, 50}, {2, 10, 50}};
    Link link = {LINK_LOOKUP,
                 0,
                 2,
                 (int[]){0, 1},
                 (int[]){0, 1},
                 NONE,
                 .ancestor = NONE,
                 .opens = NONE,
                 .closes = NONE,
                 .traits = {{2, {false, 1, (double[]){20}}}},
                 .trait_count = 1,
                 .popularity = (float[]){1, 1, 3, 1}};
    Links links = {.links = &link, .link_count = 1, .timeline.column = 0};
    Lookup *lookup = lookup_open(&links, &link, teams[0], COUNT_OF(teams), 3);
    Random random = {5};
    int chosen[COUNT_OF(teams)] = {0};
    for (int draw = 0; draw < 4000; draw++)
        chosen[lookup_choose(lookup, (double[]){1, 0}, (double[]){1}, &random)]++;
    assert_true(chosen[0] == 0 && chosen[3] == 0 && chosen[2] > 2800 && chosen[2] < 3200);
    assert_int_equal(lookup_choose(lookup, (double[]){2, 0}, (double[]){0}, &random), 3);
    assert_int_equal(lookup_choose(lookup, (double[]){3, 0}, (double[]){0}, &random), NONE);
    Record previous = {.scalars = (double[]){1, 10}};
    Record record = {.scalars = (double[]){2, 0}, .previous = &previous};
    assert_int_equal(lookup_repeat(lookup, &record, KIN_NEAR), 3);
    assert_int_equal(lookup_repeat(lookup, &record, KIN_NONE), NONE);
    previous.scalars[1] = 11;
    assert_int_equal(lookup_repeat(lookup, &record, KIN_NEAR), NONE);
}

static void read_model(void *stored)
{
    model_read(((Writer *)stored)->bytes, ((Writer *)stored)->length);
}

static void links_are_stored_and_checked(void **state)
{
    Model *tables[] = {example_tree(), example_tree()};
    Link owner = {
        LINK_OWNER,    0, 1, (int[]){0}, (int[]){0}, NONE, .ancestor = NONE, .opens = NONE,
        .closes = NONE};
    Links root = {.size_feature = NONE, .timeline.column = NONE, .split = {NONE, NONE, NONE}};
    Links child = root;
    child.links = &owner;
    child.link_count = child.size_feature = 1;
    for (int i = 0; i < COUNT_OF(tables); i++) {
        tables[i]->tables = tables;
        tables[i]->table_count = COUNT_OF(tables);
        tables[i]->links = i == 0 ? &root : &child;
    }
    Writer stored = model_write(tables[0]);
    assert_int_equal(owner_table(model_read(stored.bytes, stored.length)->tables[1]->links), 0);

    int *indexes[] = {&owner.parent, owner.columns, owner.parent_columns, &child.size_feature};
    for (int i = 0; i < COUNT_OF(indexes); i++) {
        int kept = *indexes[i];
        *indexes[i] = 99;
        stored = model_write(tables[0]);
        assert_non_null(strstr(catch_failure(read_model, &stored).message, "link"));
        *indexes[i] = kept;
    }
}

static double mean_count(const Model *model, int feature)
{
    Draw *draws = ALLOCATE(Draw, model->schema.feature_count);
    Sampler *sampler = sampler_open(model, 1, NULL, NULL, 0);
    double sum = 0;
    for (int row = 0; row < DRAWS; row++) {
        sampler_draw(sampler, row, 0, draws);
        sum += draws[feature].bin->low;
    }
    return sum / DRAWS;
}

static void counts_of_one_child_or_none_can_be_corrected(void **state)
{
    Model *model = example_mixture(64);
    Domain *domain = &model->domains[1];
    domain->ordered_count = EXAMPLE_MODES;
    for (int mode = 0; mode < EXAMPLE_MODES; mode++)
        for (int bin = 0; bin < domain->modes[mode].bin_count; bin++)
            domain->modes[mode].bins[bin] = (Bin){BIN_NUMBERS, 1, mode == 2, mode == 2};
    double before = mean_count(model, 1);
    scale_mean(model, 1, 1.3);
    assert_near(mean_count(model, 1) / before, 1.3, 0.03);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditional_draws_follow_the_network),
        cmocka_unit_test(a_gap_or_ratio_decodes_into_its_own_code),
        cmocka_unit_test(siblings_stay_in_order_and_inside_their_window),
        cmocka_unit_test(a_lookup_keeps_to_fixed_fields_and_follows_popularity),
        cmocka_unit_test(counts_of_one_child_or_none_can_be_corrected),
        cmocka_unit_test(links_are_stored_and_checked),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    release_all();
    return failures;
}
