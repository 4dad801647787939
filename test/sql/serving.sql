-- The life of a model: train, query, sample, alter, replace, move, drop.
SET client_min_messages = warning;
CREATE TABLE sales AS
SELECT i % 50 AS amount, (ARRAY['red', 'green', 'blue'])[1 + i % 3] COLLATE "POSIX" AS colour,
       (i % 7)::numeric(4, 1) AS "Net Price"
FROM generate_series(1, 3000) AS i;
SELECT dpsynth_train('fake_sales', 'sales', 2, options => '{"epochs": 1, "latent_points": 256}');
\d fake_sales
SELECT model, source, method, private, imported, epsilon, columns, bytes = length(weights) AS whole,
       row_count = (SELECT count(*) FROM fake_sales) AS counted
FROM dpsynth.models WHERE model = 'fake_sales'::regclass;

-- Every way to sample gives the relation's rows for its seed.
ALTER FOREIGN TABLE fake_sales OPTIONS (SET rows '100', SET seed '7');
CREATE MATERIALIZED VIEW kept AS SELECT * FROM fake_sales;
SELECT ARRAY(SELECT s::text FROM kept s) = rows AS same FROM (VALUES
    (ARRAY(SELECT s::text FROM fake_sales s)),
    (ARRAY(SELECT s::text FROM dpsynth_sample(NULL::fake_sales, 100, 7) s)),
    (ARRAY(SELECT dpsynth_sample(NULL::fake_sales, 100, 7)::text)),
    (ARRAY(SELECT (amount, colour, "Net Price")::text
           FROM dpsynth_sample(NULL::fake_sales, 100, 7) WITH ORDINALITY)),
    (ARRAY(SELECT s::text FROM dpsynth_sample('fake_sales', 100, 7)
               AS s(amount int, colour text, "Net Price" numeric(4, 1)))),
    (ARRAY(SELECT s::text FROM dpsynth_sample(NULL::fake_sales, 30, 7) s UNION ALL
           SELECT s::text FROM dpsynth_sample(NULL::fake_sales, 70, 7, first_row => 30) s))
) AS ways(rows);
SELECT ARRAY(SELECT amount FROM kept WHERE colour = 'red')
     = ARRAY(SELECT a FROM dpsynth_sample(NULL::fake_sales, 100, 7) s(a, c) WHERE c = 'red') AS same;
SELECT ARRAY(SELECT amount FROM dpsynth_sample(NULL::fake_sales, 100))
    <> ARRAY(SELECT amount FROM dpsynth_sample(NULL::fake_sales, 100)) AS unseeded_calls_differ;
SELECT n, count(s.*) FROM generate_series(0, 2) n
LEFT JOIN LATERAL dpsynth_sample(NULL::fake_sales, n) s ON true GROUP BY n ORDER BY n;
SELECT n, (SELECT count(*) FROM dpsynth_sample(NULL::fake_sales, (SELECT n)))
FROM generate_series(1, 2) n;
SELECT count(DISTINCT (SELECT array_agg(amount) FROM dpsynth_sample(NULL::fake_sales, 50)
                       WHERE amount + n > -1000)) AS rescans_repeat
FROM generate_series(1, 3) n;

-- They all stream, and the planner knows their sizes.
ALTER FOREIGN TABLE fake_sales OPTIONS (SET rows '1000000000000');
SELECT count(*) FROM (
    (SELECT amount FROM fake_sales LIMIT 1) UNION ALL
    (SELECT amount FROM dpsynth_sample(NULL::fake_sales, 1e12::bigint) LIMIT 1) UNION ALL
    (SELECT * FROM dpsynth_sample('fake_sales', 1e12::bigint) AS s(amount int) LIMIT 1)) AS firsts;
CREATE FUNCTION pg_temp.estimate(query text, OUT plan json) LANGUAGE plpgsql
AS $$ BEGIN EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan; plan := plan #> '{0,Plan,Plan Rows}'; END $$;
SELECT pg_temp.estimate('TABLE fake_sales'),
       pg_temp.estimate('SELECT FROM dpsynth_sample(NULL::fake_sales, 12345)');
ALTER FOREIGN TABLE fake_sales OPTIONS (SET rows '100');
ANALYZE fake_sales;
SELECT count(*) AS analyzed_columns FROM pg_stats WHERE tablename = 'fake_sales';

BEGIN READ ONLY;
DECLARE scrolled SCROLL CURSOR FOR SELECT * FROM dpsynth_sample(NULL::fake_sales, 5);
MOVE ALL FROM scrolled;
\echo :ROW_COUNT
MOVE BACKWARD 3 FROM scrolled;
\echo :ROW_COUNT
PREPARE counted(bigint) AS SELECT count(s.*) FROM dpsynth_sample(NULL::fake_sales, $1) s;
SET LOCAL plan_cache_mode = force_generic_plan;
EXECUTE counted(3);
EXECUTE counted(4);
COMMIT;

-- Bad calls.
SELECT * FROM dpsynth_sample(NULL::fake_sales, -1);
SELECT * FROM dpsynth_sample(NULL::fake_sales, NULL);
SELECT * FROM dpsynth_sample(NULL::fake_sales, 2, first_row => 9223372036854775806);
SELECT * FROM dpsynth_sample(NULL::sales, 1);
SELECT * FROM dpsynth_sample('fake_sales'::regclass, 1);
SELECT * FROM dpsynth_sample('nothing', 1) AS s(amount int);
SELECT * FROM dpsynth_sample('fake_sales', 1) AS s(color text);
SELECT dpsynth_sample('fake_sales', 1);
ALTER FOREIGN TABLE fake_sales OPTIONS (SET rows 'many');
ALTER FOREIGN TABLE fake_sales OPTIONS (ADD model 'other');
DELETE FROM fake_sales;
SELECT dpsynth_train('fake_sales', 'sales', 1);
SELECT dpsynth_train('sales', 'sales', 1, options => '{"replace": true}');
SELECT dpsynth_train('pg_catalog.fake_sales', 'sales', 1);
SELECT dpsynth_import('copy', 'not a model');
SELECT dpsynth_import('copy', substr(dpsynth_export('fake_sales'), 1, 500));
SELECT dpsynth_drop('sales');
\set VERBOSITY terse
SELECT dpsynth_drop('fake_sales');
\set VERBOSITY default

-- A copy has the same rows, and is marked.
SELECT dpsynth_import('copy', dpsynth_export('fake_sales'));
SELECT count(*) AS differences FROM (TABLE kept EXCEPT SELECT * FROM dpsynth_sample(NULL::copy, 100, 7)) s;
SELECT source, imported, ledger_id FROM dpsynth.models WHERE model = 'copy'::regclass;

-- Columns can be renamed and dropped, but not made up.
ALTER FOREIGN TABLE copy RENAME colour TO shade;
ALTER FOREIGN TABLE copy DROP amount, ADD extra int;
SELECT ARRAY(SELECT colour FROM kept) = ARRAY(SELECT shade FROM dpsynth_sample(NULL::copy, 100, 7)) AS same;
SELECT DISTINCT shade FROM dpsynth_sample(NULL::copy, 100, given => '{"shade": "red"}');
SELECT shade FROM dpsynth_sample(NULL::copy, 1, given => '{"amount": 1}');
SELECT extra FROM copy;
SELECT pg_typeof("Net Price") FROM dpsynth_sample('copy', 1) AS s("Net Price" text);

-- A replacement adds the source's new columns, and must keep the relation's.
ALTER TABLE sales ADD sold boolean DEFAULT true, ALTER "Net Price" TYPE float8;
SELECT dpsynth_train('copy', 'sales', 1, options => '{"replace": true}');
ALTER FOREIGN TABLE copy ALTER "Net Price" TYPE float8;
SELECT dpsynth_train('copy', 'sales', 1, options => '{"replace": true}');
ALTER FOREIGN TABLE copy DROP extra;
SELECT dpsynth_export(dpsynth_train('copy', 'sales', 1, options => '{"replace": true, "epochs": 1, "latent_points": 256}'))
    <> dpsynth_export('fake_sales') AS replaced;
SELECT * FROM dpsynth_sample(NULL::copy, 0);

-- A temporary model, read in the statement that stores it.
DO $$ BEGIN
    PERFORM dpsynth_import('pg_temp.brief', dpsynth_export('copy'));
    ANALYZE brief;
    ASSERT EXISTS (TABLE brief);
END $$;
SELECT count(*) FROM dpsynth_sample(NULL::brief, 3);

-- Dropping leaves the ledger, which no refused call has touched.
DROP MATERIALIZED VIEW kept;
SELECT dpsynth_drop('fake_sales'), dpsynth_drop('copy');
SELECT count(*) FROM dpsynth.model_store WHERE source = 'sales'::regclass;
SELECT epsilon FROM dpsynth.ledger WHERE source = 'sales'::regclass ORDER BY epsilon;
DROP TABLE sales;
