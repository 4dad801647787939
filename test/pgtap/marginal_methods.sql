-- aim, mst and smote through SQL. Each bound is over ten standard deviations of noise and sampling
-- from its expected value, so a false alarm is far rarer than one in a million.
BEGIN;
CREATE EXTENSION pgtap;
SELECT no_plan();

-- `parity` depends on two columns together and on neither alone; `high` follows `level`.
CREATE TABLE marginal_source AS
SELECT i % 2 = 0 AS first, i / 2 % 2 = 0 AS second, i / 4 % 100 AS level, i / 4 % 100 >= 50 AS high,
       CASE WHEN i / 400 % 2 = 0 THEN 'north' END AS region, 7 AS constant,
       (i % 2 = 0) = (i / 2 % 2 = 0) AS parity
FROM generate_series(0, 7999) i;
SELECT dpsynth_set_budget('marginal_source', 'Infinity', 1);

-- Discovery would find the triple as a lookup.
SELECT dpsynth_train('by_mst', 'marginal_source', 8, method => 'mst',
                     options => '{"discover": false}');
SELECT dpsynth_train('by_aim', 'marginal_source', 8, method => 'aim');
SELECT dpsynth_train('by_smote', 'marginal_source', 'Infinity', method => 'smote',
                     options => '{"target": "high"}');
CREATE VIEW marginal_rows AS
SELECT 'mst' AS method, * FROM by_mst UNION ALL SELECT 'aim', * FROM by_aim
UNION ALL SELECT 'smote', * FROM by_smote;

SELECT cmp_ok(avg((high = (level >= 50))::int), '>', 0.85, method || ' keeps a pair')
FROM marginal_rows GROUP BY method;
SELECT ok(avg((region IS NULL)::int) BETWEEN 0.4 AND 0.6 AND avg((constant = 7)::int) > 0.95,
          method || ' keeps NULLs and a constant')
FROM marginal_rows GROUP BY method;
SELECT cmp_ok(avg((parity = (first = second))::int), '<', 0.65, 'a tree cannot hold a triple')
FROM by_mst;
SELECT cmp_ok(avg((parity = (first = second))::int), '>', 0.9, 'smote keeps a triple')
FROM by_smote;
SELECT cmp_ok(avg((level >= 50)::int), '>', 0.85, 'given reaches through the junction tree')
FROM dpsynth_sample(NULL::by_aim, 2000, given => '{"high": true}');

SELECT results_eq(
    $$SELECT method, private FROM dpsynth.models WHERE source = 'marginal_source'::regclass
      ORDER BY method$$,
    $$VALUES ('aim', true), ('mst', true), ('smote', false)$$, 'the catalog names the methods');
SELECT throws_ok($$SELECT dpsynth_train('refused', 'marginal_source', 1, method => 'smote')$$,
                 '22023', NULL, 'smote is refused at a finite epsilon');

-- Each class has two far clusters of its own. A segment between them would cross the other class.
CREATE TABLE marginal_clusters AS
SELECT i % 2 = 0 AS label, i % 4 * 1000 + i / 4 % 100 AS x, i % 4 * 1000 + i / 4 % 37 AS y
FROM generate_series(0, 1999) i;
SELECT dpsynth_train('by_neighbours', 'marginal_clusters', 'Infinity', method => 'smote',
                     options => '{"target": "label"}');
SELECT cmp_ok(avg((abs(x - y) < 200 AND label = (x / 1000 % 2 = 0))::int), '>', 0.8,
              'smote stays between near neighbours of one class')
FROM by_neighbours;

CREATE TABLE marginal_empty (n int, label text);
SELECT lives_ok(
    format($$SELECT dpsynth_train(%L, 'marginal_empty', %L, method => %L)$$,
           'empty_' || method, epsilon, method),
    method || ' trains on an empty table')
FROM (VALUES ('aim', '1'), ('mst', '1'), ('smote', 'Infinity')) AS cases (method, epsilon);

SELECT * FROM finish();
ROLLBACK;
