-- dpsynth_train: what it refuses before the charge, and what it reads after it.
BEGIN;
CREATE EXTENSION pgtap;
SELECT no_plan();
SET client_min_messages = warning;

CREATE TABLE train_people AS SELECT i % 4 AS a, i % 2 = 0 AS b FROM generate_series(1, 400) AS i;
CREATE MATERIALIZED VIEW train_unfilled AS TABLE train_people WITH NO DATA;
CREATE TABLE train_documents (body json, a int);
CREATE ROLE train_narrow;
GRANT CREATE ON SCHEMA public TO train_narrow;
GRANT SELECT (a) ON train_people TO train_narrow;
SELECT dpsynth_set_budget('train_unfilled', 10), dpsynth_grant_budget('train_people', 'train_narrow');

SELECT throws_ok(format('SELECT dpsynth_train(%s)', arguments), code, NULL, arguments)
FROM (VALUES
    ($$NULL, 'train_people', 1$$, '22004'),
    ($$'train_m', NULL, 1$$, '22004'),
    ($$'train_m', 'train_people', NULL$$, '22004'),
    ($$'train_m', 'train_people', 1, options => NULL$$, '22004'),
    ($$'train_m', 'train_people', 0$$, '22023'),
    ($$'train_m', 'train_people', 'NaN'$$, '22023'),
    ($$'train_m', 'train_people', 'Infinity'$$, '22023'),
    ($$'train_m', 'train_people', 1, 0$$, '22023'),
    ($$'train_m', 'train_people', 1, 1$$, '22023'),
    ($$'train_m', 'train_people', 1, method => 'magic'$$, '22023'),
    ($$'train_m', 'train_people', 1, method => 'smote'$$, '22023'),
    ($$'train_m', 'train_people', 1, options => '{"epoch": 1}'$$, '22023'),
    ($$'train_m', 'train_documents', 1, options => '{"unit": "body"}'$$, '42883'),
    ($$'train_m', 4000000000, 1$$, '42P01'),
    ($$'train_m', 'train_unfilled', 1$$, '55000'),
    ($$'train_people', 'train_people', 1$$, '42P07'),
    ($$'nowhere.train_m', 'train_people', 1$$, '3F000'),
    ($$'', 'train_people', 1$$, '42602')
) AS refusals(arguments, code);

SET ROLE train_narrow;
SELECT throws_ok($$SELECT dpsynth_train('train_m', 'train_people', 1)$$, '42501', NULL,
                 'every column that is read needs SELECT');
RESET ROLE;
SELECT is_empty($$SELECT FROM dpsynth.ledger WHERE source::text LIKE 'train\_%'$$,
                'no refusal was charged');

SET ROLE train_narrow;
SELECT is(dpsynth_train('train_m', 'train_people', 1,
                        options => '{"epochs": 1, "columns": {"b": {"skip": true}}}')::text,
          'train_m', 'a skipped column needs no SELECT');
RESET ROLE;

-- Errors in the scan.
CREATE FUNCTION train_fake_cancel(secret text) RETURNS int LANGUAGE plpgsql
AS $$ BEGIN RAISE query_canceled USING MESSAGE = secret, DETAIL = secret, HINT = secret; END $$;
CREATE FUNCTION train_error_of(source regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text; hint text; context text;
BEGIN
    PERFORM dpsynth_set_budget(source, 10), dpsynth_train('train_never', source, 1);
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT,
                            context = PG_EXCEPTION_CONTEXT;
    RETURN concat_ws(' | ', SQLSTATE, SQLERRM, detail, hint, context);
END $$;
CREATE TABLE train_notes AS SELECT 'hunter2' AS note;
CREATE VIEW train_cast AS SELECT note::int FROM train_notes;
CREATE VIEW train_faked AS SELECT train_fake_cancel(note) FROM train_notes;
SELECT matches(train_error_of('train_cast'), '^22P02 . could not read the source(?!.*hunter2)',
               'a failed cast does not quote the value');
SELECT matches(train_error_of('train_faked'), '^57014 . could not read the source(?!.*hunter2)',
               'nor does an error that poses as a cancel');
SELECT is(count(*), 2::bigint, 'both stay charged')
FROM dpsynth.ledger WHERE model = 'train_never';

-- Units. At epsilon 1000 the noise on a count is far below one row.
CREATE TABLE train_visits AS
SELECT CASE WHEN i <= 1000 THEN round(i % 100, i / 100) END AS unit, i % 3 AS input
FROM generate_series(1, 1500) AS i;
SELECT dpsynth_set_budget('train_visits', 1000),
       dpsynth_train('train_units', 'train_visits', 1000,
                     options => '{"epochs": 1, "unit": "unit", "max_rows_per_unit": 2}');
SELECT cmp_ok(abs(count(*) - 2 * 101), '<', 30::bigint,
              'equal values are one unit however they are written, and so are the NULLs')
FROM train_units;

SELECT is(current_setting('jit') || current_setting('max_parallel_workers_per_gather'),
          (SELECT string_agg(reset_val, '' ORDER BY name) FROM pg_settings
           WHERE name IN ('jit', 'max_parallel_workers_per_gather')),
          'the scan leaves settings as they were');

SELECT * FROM finish();
ROLLBACK;
