-- Which views draw on their table's budget, and which need one of their own.
BEGIN;
CREATE EXTENSION pgtap;
SELECT no_plan();

CREATE SCHEMA traced;
SET LOCAL search_path = traced, public;
CREATE TABLE base AS SELECT i AS n, i % 2 = 0 AS flag, now() AS at FROM generate_series(1, 20) AS i;
CREATE FUNCTION above_average(n int) RETURNS boolean LANGUAGE sql IMMUTABLE
    AS 'SELECT $1 > avg(base.n) FROM traced.base';
CREATE OPERATOR @@@ (FUNCTION = above_average, RIGHTARG = int);
CREATE VIEW plain AS SELECT n, flag FROM base;
CREATE VIEW limited AS SELECT flag FROM base LIMIT 5;
CREATE MATERIALIZED VIEW frozen AS SELECT flag FROM base;

CREATE FUNCTION spend(source regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    why text;
BEGIN
    PERFORM dpsynth_train('model_' || source::oid, source, 0.25,
                          options => '{"epochs": 1, "latent_points": 16, "replace": true}');
    RETURN (SELECT l.source::text FROM dpsynth.ledger l ORDER BY id DESC LIMIT 1);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    GET STACKED DIAGNOSTICS why = PG_EXCEPTION_DETAIL;
    RETURN why;
END
$$;

-- The relation that pays for training on a view of the query, or why none does.
CREATE FUNCTION payer(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    DROP VIEW IF EXISTS candidate;
    EXECUTE 'CREATE VIEW candidate AS ' || query;
    RETURN spend('candidate');
END
$$;
SET LOCAL client_min_messages = warning;

SELECT is(payer(query), 'base', query) FROM (VALUES
    ('SELECT flag FROM ONLY base AS b ORDER BY n'),
    ('SELECT CASE WHEN abs(n) > 3 THEN flag END AS flag FROM base WHERE n IN (1, 2) OR NOT flag'),
    ('SELECT flag, at::date, to_char(at, ''Dy'') FROM base WHERE at > now() - interval ''1 year'''),
    ('SELECT flag FROM base WHERE date_trunc(''day'', at) <= current_date'),
    ('SELECT flag FROM plain WHERE length(n::text) = 1'),
    ('SELECT flag FROM (SELECT * FROM plain WHERE n > 2) AS s')) AS cases(query);

SELECT alike(payer(query), '%' || reason || '%', query) FROM (VALUES
    ('SELECT bool_or(flag) FROM base', 'aggregates'),
    ('SELECT flag FROM base GROUP BY flag', 'groups'),
    ('SELECT lag(flag) OVER () FROM base', 'window'),
    ('SELECT DISTINCT flag FROM base', 'DISTINCT'),
    ('SELECT flag FROM base OFFSET 1', 'OFFSET'),
    ('SELECT flag FROM base UNION ALL SELECT flag FROM base', 'UNION'),
    ('SELECT flag FROM base WHERE n > (SELECT avg(n) FROM base)', 'subquery'),
    ('SELECT flag, generate_series(1, 2) AS copy FROM base', 'set-returning'),
    ('SELECT flag FROM base, generate_series(1, 2)', 'exactly one'),
    ('SELECT a.flag FROM base a JOIN base b USING (flag)', 'exactly one'),
    ('SELECT true AS flag', 'exactly one'),
    ('SELECT * FROM above_average(1)', 'exactly one'),
    ('WITH w AS (SELECT flag FROM base) TABLE w', 'WITH'),
    ('SELECT flag FROM base TABLESAMPLE SYSTEM (50)', 'TABLESAMPLE'),
    ('SELECT flag FROM base FOR UPDATE SKIP LOCKED', 'locks rows'),
    ('SELECT flag FROM base WHERE random() < 0.5', 'random()'),
    ('SELECT flag FROM base WHERE table_to_xml(''base'', true, true, '''') IS DOCUMENT', 'to_xml'),
    ('SELECT flag FROM base WHERE n < pg_stat_get_live_tuples(''base''::regclass)', 'live_tuples'),
    ('SELECT flag FROM base WHERE ctid < ''(0,5)''', 'system column'),
    ('SELECT above_average(n) FROM base', 'above_average'),
    ('SELECT flag FROM base WHERE @@@ n', 'above_average'),
    ('SELECT flag FROM (SELECT flag FROM base LIMIT 3) AS s', 'LIMIT'),
    ('TABLE limited', 'LIMIT'),
    ('TABLE frozen', 'materialized')) AS cases(query, reason);

SELECT is(trainings, 6::bigint, 'refusals cost nothing')
FROM dpsynth.budgets WHERE source = 'base'::regclass;

SELECT dpsynth_set_budget('limited', 1), dpsynth_set_budget('frozen', 1);
SELECT is(spend('frozen'), 'frozen', 'a budget of its own admits a materialized view');
SELECT is(payer('TABLE limited'), 'limited', 'and a view, and the row-wise views over it');

SELECT dpsynth_set_budget('plain', 7);
SELECT is(spend('plain'), 'base', 'a row-wise view cannot be given a budget of its own');

CREATE TABLE replaced (flag boolean);
SELECT dpsynth_set_budget('replaced', 5);
DROP TABLE replaced;
CREATE VIEW replaced AS SELECT DISTINCT flag FROM base;
SELECT alike(spend('replaced'), '%DISTINCT%', 'a table''s cap declares nothing about a view');

CREATE VIEW circular AS SELECT flag FROM base;
CREATE OR REPLACE VIEW circular AS TABLE circular;
SELECT throws_ok($$SELECT dpsynth_set_budget('circular', 1)$$, '42P17');

-- Row security is a filter like any other.
CREATE ROLE traced_trainer;
GRANT ALL ON SCHEMA traced TO traced_trainer;
GRANT SELECT ON ALL TABLES IN SCHEMA traced TO traced_trainer;
CREATE VIEW invoked WITH (security_invoker) AS SELECT flag FROM base;
CREATE VIEW owned AS SELECT flag FROM base;
GRANT SELECT ON invoked, owned TO traced_trainer;
SELECT dpsynth_grant_budget('base', 'traced_trainer');
ALTER TABLE base ENABLE ROW LEVEL SECURITY;
CREATE POLICY filter ON base USING (n > 3 AND current_user <> 'nobody');
CREATE POLICY for_others ON base TO pg_monitor USING (above_average(n));
SET LOCAL ROLE traced_trainer;
SELECT is(spend('invoked'), 'base', 'a policy that looks at one row is accepted');
RESET ROLE;
ALTER POLICY filter ON base USING (n > (SELECT avg(p.n) FROM plain p));
SET LOCAL ROLE traced_trainer;
SELECT throws_ok($$SELECT spend('invoked')$$, '0A000',
                 'row security policy "filter" reads other rows of "base"');
SELECT is(spend('owned'), 'base', 'unless it is not in force');
RESET ROLE;
ALTER POLICY filter ON base USING (above_average(n));
SET LOCAL ROLE traced_trainer;
SELECT throws_ok($$SELECT spend('base')$$, '0A000');
RESET ROLE;

CREATE FUNCTION is_high(n int) RETURNS boolean LANGUAGE plpgsql STABLE SECURITY DEFINER
    AS 'BEGIN RETURN traced.above_average(n); END';
CREATE FUNCTION is_known(int) RETURNS boolean LANGUAGE sql STABLE
    AS 'SELECT $1 * 2 IN (SELECT n FROM traced.plain)';
CREATE FUNCTION is_tenant(int) RETURNS boolean LANGUAGE sql STABLE
    AS 'SELECT $1 <> length(current_user)';
CREATE TABLE gate AS SELECT 5 AS level;
GRANT SELECT ON gate TO traced_trainer;
ALTER TABLE gate ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON gate USING (is_high(level));
CREATE FUNCTION spend_under(policy text) RETURNS text LANGUAGE plpgsql SET role = none AS $$
BEGIN
    EXECUTE format('ALTER POLICY filter ON base USING (%s)', policy);
    SET LOCAL ROLE traced_trainer;
    RETURN spend('base');
END $$;
SELECT throws_ok(format('SELECT spend_under(%L)', policy), '0A000', NULL, 'found through ' || way)
FROM (VALUES ('is_high(n)', 'a function that calls another'),
             ('is_known(n)', 'a function that reads a view'),
             ('@@@ n', 'an operator'),
             ('EXISTS (TABLE gate)', 'the policy of another table')) AS cases(policy, way);
SELECT is(spend_under('is_tenant(n)'), 'base', 'a function that reads no table is accepted');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
