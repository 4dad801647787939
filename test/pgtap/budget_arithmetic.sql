-- Caps, sums and the arguments of dpsynth_set_budget.
BEGIN;
CREATE EXTENSION pgtap;
SELECT no_plan();

CREATE FUNCTION spend(source regclass, epsilon float8, delta float8 DEFAULT 1e-6) RETURNS regclass
RETURN dpsynth_train(source::text || '_model', source, epsilon, delta,
                     options => '{"epochs": 1, "latent_points": 16, "replace": true}');

CREATE TABLE sums_default (flag boolean);
SELECT lives_ok($$SELECT spend('sums_default', 1)$$);
SELECT results_eq(
    $$SELECT epsilon_cap, epsilon_spent, delta_cap, delta_left, trainings
      FROM dpsynth.budgets WHERE source = 'sums_default'::regclass$$,
    $$VALUES (10::float8, 1::float8, 1e-4::float8, 9.9e-5::float8, 1::bigint)$$,
    'first use brings the default cap');
SELECT throws_ok($$SELECT spend('sums_default', 1, 1e-4)$$, '53400',
    'training would exceed the privacy budget of public.sums_default: epsilon 9.9314 and delta 9.9e-05 are left',
    'delta has a cap too, and the error says what is left');

CREATE TABLE sums_tenths (flag boolean);
SELECT dpsynth_set_budget('sums_tenths', 1);
SELECT lives_ok($$SELECT spend('sums_tenths', 0.1, 1e-5) FROM generate_series(1, 10)$$,
                'ten tenths fit a cap of one');
SELECT results_eq(
    $$SELECT epsilon_spent < 0.3, epsilon_left, delta_left
      FROM dpsynth.budgets WHERE source = 'sums_tenths'::regclass$$,
    $$VALUES (true, 0::float8, 0::float8)$$, 'and use up its delta exactly');

CREATE TABLE sums_rounding (flag boolean);
SELECT dpsynth_set_budget('sums_rounding', 1);
SET LOCAL extra_float_digits = -10;
SELECT throws_ok($$SELECT spend('sums_rounding', 1.0000000000000002)$$, '53400', NULL,
                 'one bit over the cap is over the cap');
SELECT lives_ok($$SELECT spend('sums_rounding', 0.1 / 3::float8)$$);
SELECT lives_ok($$SELECT spend(source, epsilon_left)
                  FROM dpsynth.budgets WHERE source = 'sums_rounding'::regclass$$,
                'what is reported as left can be spent');

SELECT setseed(0.25);
SELECT is_empty(
    $$SELECT cap, spent
      FROM (SELECT dpsynth.as_written(10 ^ (12 * random() - 9)) AS cap FROM generate_series(1, 2000)) AS c,
           dpsynth.as_written(cap::float8 * random()) AS spent,
           dpsynth.as_written(dpsynth.remainder(cap, spent)) AS reported
      WHERE reported NOT BETWEEN (cap - spent) * (1 - 1e-15) AND cap - spent$$,
    'what is left is rounded down, and only in its last digit');

CREATE TABLE sums_caps (flag boolean);
SELECT dpsynth_set_budget('sums_caps', 'Infinity', 0.5);
SELECT lives_ok($$SELECT spend('sums_caps', 1000)$$, 'a cap can be lifted');
SELECT dpsynth_set_budget('sums_caps', 0);
SELECT results_eq(
    $$SELECT epsilon_spent, epsilon_left, delta_cap
      FROM dpsynth.budgets WHERE source = 'sums_caps'::regclass$$,
    $$VALUES (1000::float8, 0::float8, 0.5::float8)$$,
    'a cap can go below the spend, and leaves delta alone unless given one');
SELECT throws_ok($$SELECT spend('sums_caps', 0.01)$$, '53400');

SELECT throws_ok(format('SELECT dpsynth_set_budget(%s)', arguments), state::char(5), NULL, arguments)
FROM (VALUES ($$'sums_caps', -1$$, '22023'), ($$'sums_caps', 'NaN'$$, '22023'),
             ($$'sums_caps', 1, -1$$, '22023'), ($$'sums_caps', 1, 2$$, '22023'),
             ($$'sums_caps', 1, 'NaN'$$, '22023'), ($$'sums_caps', NULL$$, '22004'),
             ($$NULL, 1$$, '22004'), ($$0, 1$$, '42P01'),
             ($$'pg_class_oid_index', 1$$, '42809')) AS cases(arguments, state);
SELECT throws_ok($$SELECT dpsynth_grant_budget('sums_caps', 0)$$, '42704');

SELECT * FROM finish();
ROLLBACK;
