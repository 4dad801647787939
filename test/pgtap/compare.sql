-- dpsynth_compare on awkward relations and bad arguments.
BEGIN;
CREATE EXTENSION pgtap;
SET client_min_messages = warning;
SELECT no_plan();

CREATE FUNCTION figure(original regclass, synthetic regclass, wanted text, of_column text DEFAULT NULL,
                       options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT coalesce(round(value::numeric, 9)::float8::text, reason)
        FROM dpsynth_compare_verbose(original, synthetic, options)
        WHERE metric = wanted AND column_name IS NOT DISTINCT FROM of_column);

CREATE TYPE compare_mood AS ENUM ('sad', 'glad');
CREATE DOMAIN compare_amount AS numeric(8, 2);
CREATE TABLE compare_types AS
SELECT i::int2 AS small, i::int8 AS big, (i / 10.0)::float4 AS single, (i / 4.0)::compare_amount AS amount,
       i::money AS price, date '2020-01-01' + i AS day, timestamp '2020-01-01' + i * interval '1 hour' AS moment,
       timestamptz '2020-01-01' + i * interval '1 hour' AS instant, time '08:00' + i * interval '1 minute' AS clock,
       timetz '08:00+02' + i * interval '1 minute' AS zoned, i * interval '1 day' AS span,
       i % 2 = 0 AS flag, (enum_range(NULL::compare_mood))[1 + i % 2] AS mood, (i % 3)::text::char(4) AS code,
       md5(i::text)::uuid AS id, json_build_object('k', i % 2) AS document, ARRAY[i % 2] AS list,
       point(i % 2, 0) AS place, repeat('long', 5000) || i % 2 AS "Quoted ""name"""
FROM generate_series(1, 20) AS i;

SELECT results_eq(
    $$SELECT metric, count(*), max(value) FROM dpsynth_compare('compare_types', 'compare_types')
      WHERE metric IN ('ks', 'tvd') GROUP BY 1 ORDER BY 1$$,
    $$VALUES ('ks', 11::bigint, 0::float8), ('tvd', 8, 0)$$,
    'numbers, dates and times get ks, and every other type tvd');
SELECT results_eq(
    $$SELECT value FROM dpsynth_compare('compare_types', 'compare_types')
      WHERE metric IN ('column_shapes', 'pair_trends', 'identifiability', 'exact_match_rate')
        AND column_name IS NULL AND other_column IS NULL$$,
    ARRAY[1, 1, 1, 1]::float8[], 'a copy scores 1');

CREATE VIEW compare_shifted AS
SELECT day + 2 AS day, moment + '2 s' AS moment, instant + '2 s' AS instant, clock + interval '2 s' AS clock,
       zoned + interval '2 s' AS zoned, span + '2 s' AS span, price + 2::money AS price, amount + 2 AS amount
FROM compare_types;
SELECT results_eq(
    $$SELECT count(*) FROM dpsynth_compare('compare_types', 'compare_shifted')
      WHERE metric = 'wasserstein' AND abs(value - 2) < 1e-6$$,
    ARRAY[8::bigint], 'distances are in days, seconds or the column''s own unit');

CREATE VIEW compare_recast AS
SELECT code::text, mood::text, single::numeric AS single, day::timestamp, small::text, big::float8, 1 AS extra
FROM compare_types;
SELECT results_eq(
    $$SELECT count(value), max(value) FROM dpsynth_compare('compare_types', 'compare_recast')
      WHERE metric IN ('ks', 'tvd')$$,
    $$VALUES (6::bigint, 0::float8)$$, 'columns match by name, whatever their order or exact type');
SELECT is(figure('compare_types', 'compare_recast', 'tvd', 'flag'), 'the synthetic relation has no such column');
SELECT is(figure('compare_types', 'compare_recast', 'ks', 'extra'), 'the original has no such column');
SELECT is(figure('compare_types', 'compare_types', 'tvd', 'small', '{"categorical": ["small"]}'), '0');

CREATE VIEW compare_east AS SELECT timetz '01:00+02' AS zoned;
CREATE VIEW compare_west AS SELECT timetz '23:00+00' AS zoned;
SELECT is(figure('compare_east', 'compare_west', 'ks', 'zoned'), '0', 'a timetz is its time of day in UTC, as in training');

CREATE TABLE compare_wild (x float8, n numeric, d date, constant int DEFAULT 7, nothing text);
INSERT INTO compare_wild VALUES
    ('NaN', 'NaN', 'infinity'), ('Infinity', 'Infinity', '-infinity'), ('-Infinity', '-Infinity', '5000000-01-01'),
    (1.7e308, 1e-400, NULL), (-1.7e308, 1e400, '2020-01-01'), (1e-320, 2, '2020-01-02'), ('-0', 3, '2020-01-03');
CREATE TABLE compare_empty (LIKE compare_wild);
CREATE VIEW compare_one AS TABLE compare_wild LIMIT 1;
SELECT is_empty(
    $$SELECT metric FROM unnest('{compare_wild, compare_empty, compare_one}'::regclass[]) AS a,
                         unnest('{compare_wild, compare_empty, compare_one}'::regclass[]) AS b,
             dpsynth_compare_verbose(a, b, '{"target": "d", "keys": ["x"], "smote": true, "rfe": 1}')
      WHERE (value IS NULL) = (reason IS NULL) OR value IN ('NaN', 'Infinity')$$,
    'every metric has a finite value or a reason');
SELECT results_eq(
    $$SELECT metric, column_name, other_column FROM dpsynth_compare('compare_empty', 'compare_empty')$$,
    $$SELECT metric, column_name, other_column FROM dpsynth_compare('compare_wild', 'compare_wild')
      WHERE metric !~ '^(total|pair|rule)_error'$$,
    'no metric but a dashboard''s questions is dropped for an empty relation');
SELECT is(figure('compare_wild', 'compare_wild', 'identifiability'), '0.714285714',
          'a copy is found, but for the two rows with no finite value, which are twins');
SELECT is(figure('compare_wild', 'compare_one', 'null_rate_error', 'x'), '0.857142857', 'NaN counts as NULL');
SELECT is(figure('compare_empty', 'compare_wild', 'ks', 'x'), 'the original has no rows');
SELECT is(figure('compare_one', 'compare_wild', 'identifiability'), 'the original has only one row');
SELECT is(figure('compare_wild', 'compare_wild', 'tvd', 'nothing'), 'the column is all NULL in the original');
SELECT is(figure('compare_wild', 'compare_wild', 'pair_trends', NULL, '{"columns": ["x", "constant"]}'),
          'fewer than two columns vary in the original');
SELECT is(figure('compare_wild', 'compare_wild', 'identifiability', NULL, '{"columns": ["constant"]}'),
          'every column is constant in the original, or has no weight');
SELECT is(figure('compare_wild', 'compare_wild', 'f1_forest_real', 'constant', '{"target": "constant"}'),
          'the target has fewer than two classes in the original');

-- 10 has twins. 20 and 30 tie: their nearest synthetic row is as far as their nearest real one.
CREATE TABLE compare_line AS SELECT unnest('{10, 10, 20, 30, 70}'::int[]) AS x;
CREATE TABLE compare_near AS SELECT unnest('{10, 40}'::int[]) AS x;
SELECT is(figure('compare_line', 'compare_near', 'identifiability'), '0.2', 'only strictly closer counts');
SELECT is(figure('compare_line', 'compare_near', 'duplicate_rate'), '0.4');
SELECT is(figure('compare_line', 'compare_line', 'identifiability'), '0.6', 'duplicates never count');
CREATE VIEW compare_outlier AS SELECT x::float8 FROM compare_line UNION ALL SELECT 1e308;
CREATE VIEW compare_nudged AS SELECT x + 1 AS x FROM compare_line;
SELECT is(figure('compare_outlier', 'compare_nudged', 'identifiability'), '0.5',
          'one huge value does not turn all other distances into ties');

CREATE TABLE compare_long AS SELECT i AS x, i % 2 AS odd FROM generate_series(1, 3000) AS i;
SELECT results_eq(
    $$SELECT metric, value FROM dpsynth_compare('compare_long', 'compare_long', '{"sample_rows": 100, "risk_rows": 40}')
      WHERE metric IN ('original_rows', 'original_rows_sampled', 'identifiability', 'risk_rows')$$,
    $$VALUES ('original_rows', 3000::float8), ('original_rows_sampled', 100), ('identifiability', 1), ('risk_rows', 40)$$,
    'samples are stated, and hide no copying');
SELECT is(figure('compare_long', 'compare_long', 'test_rows_in_training', 'odd',
                 '{"target": "odd", "holdout": "compare_long", "utility_rows": 50}'),
          '1', 'a holdout made of training rows is found out');

CREATE VIEW compare_failing AS SELECT ('secret' || x)::int AS x FROM compare_line;
SELECT throws_ok($$SELECT dpsynth_compare('compare_failing', 'compare_line')$$, '22P02', 'could not read the source');
SELECT throws_ok($$SELECT dpsynth_compare('compare_line', 'compare_types')$$, '42703',
                 '"compare_line" and "compare_types" have no column in common');
SELECT throws_ok($$SELECT dpsynth_compare(NULL, 'compare_line')$$, '22004');
SELECT throws_ok($$SELECT dpsynth_compare(1, 'compare_line')$$, '42P01');
SELECT throws_ok($$SELECT dpsynth_compare('pg_class_oid_index', 'compare_line')$$, '42809');
SELECT throws_ok(format($$SELECT dpsynth_compare('compare_long', 'compare_long', %L)$$, options), state, NULL, options)
FROM (VALUES ('[]', '22023'), ('{"targt": "odd"}', '22023'), ('{"target": "od"}', '42703'),
             ('{"metrics": ["column"]}', '22023'), ('{"metrics": ["utility"]}', '22023'),
             ('{"weights": {"x": -1}}', '22023'), ('{"weights": {"y": 1}}', '42703'), ('{"weights": [1]}', '22023'),
             ('{"keys": ["x"]}', '22023'), ('{"keys": ["x"], "sensitive": "x"}', '22023'),
             ('{"smote": true}', '22023'), ('{"sample_rows": 1e12}', '22023'), ('{"columns": []}', '22023'),
             ('{"target": "odd", "holdout": "nowhere"}', '42P01'),
             ('{"target": "odd", "holdout": "compare_line"}', '42703')) AS refused(options, state);

SELECT * FROM finish();
ROLLBACK;
