-- The networks beside the default one, through SQL. Each bound lies far outside the spread of repeated
-- trainings, so that a false alarm is rarer than one in a million.
BEGIN;
CREATE EXTENSION pgtap;
SELECT no_plan();
SET LOCAL client_min_messages = warning;

CREATE TABLE gan_source AS
SELECT i % 100 AS level, i % 100 >= 50 AS high, 200 - i % 100 - i / 100 % 20 AS falling,
       CASE WHEN i / 100 % 2 = 0 THEN 'north' END AS region, 7 AS constant
FROM generate_series(0, 3999) i;
CREATE TABLE gan_empty (n int, label text);
SELECT dpsynth_set_budget('gan_source', 'Infinity', 1);
SELECT dpsynth_set_budget('gan_empty', 'Infinity', 1);

CREATE TABLE gans (method text, epsilon float8);
INSERT INTO gans VALUES ('patectgan', 8), ('ctgan', 'Infinity'), ('gan', 'Infinity'),
                        ('cgan', 'Infinity'), ('wgan', 'Infinity'), ('adsgan', 'Infinity'),
                        ('tabddpm', 'Infinity'), ('tabsynrl', 8);
SELECT dpsynth_train('by_' || method, 'gan_source', epsilon, method => method,
                     options => '{"epochs": 15, "latent_points": 1024, "target": "high"}')
FROM gans;
CREATE VIEW gan_rows AS
SELECT 'patectgan' AS method, * FROM by_patectgan UNION ALL SELECT 'ctgan', * FROM by_ctgan
UNION ALL SELECT 'gan', * FROM by_gan UNION ALL SELECT 'cgan', * FROM by_cgan
UNION ALL SELECT 'wgan', * FROM by_wgan UNION ALL SELECT 'adsgan', * FROM by_adsgan
UNION ALL SELECT 'tabddpm', * FROM by_tabddpm UNION ALL SELECT 'tabsynrl', * FROM by_tabsynrl;

SELECT cmp_ok(corr(level, falling), '<', -0.2::float8, method || ' keeps a falling trend')
FROM gan_rows GROUP BY method;
SELECT ok(avg((region IS NULL)::int) BETWEEN 0.3 AND 0.7 AND avg((constant = 7)::int) > 0.95,
          method || ' keeps NULLs and a constant')
FROM gan_rows GROUP BY method;
SELECT cmp_ok(avg((level >= 50)::int), '>', 0.7, 'given reaches through the condition')
FROM dpsynth_sample(NULL::by_cgan, 2000, given => '{"high": true}');

SELECT results_eq(
    $$SELECT method FROM dpsynth.models WHERE source = 'gan_source'::regclass AND private
      ORDER BY method$$,
    $$VALUES ('patectgan'), ('tabsynrl')$$, 'only two of them are private');
SELECT throws_ok(format($$SELECT dpsynth_train('refused', 'gan_source', 1, method => %L)$$, method),
                 '22023', NULL, method || ' is refused at a finite epsilon')
FROM gans WHERE epsilon = 'Infinity';
SELECT lives_ok(
    format($$SELECT dpsynth_train(%L, 'gan_empty', %L, method => %L,
                                  options => '{"epochs": 1, "latent_points": 256, "target": "n"}')$$,
           'empty_' || method, epsilon, method),
    method || ' trains on an empty table')
FROM gans;

SELECT throws_ok($$SELECT dpsynth_train('refused', 'gan_source', 1, method => 'tabsynrl')$$,
                 '22023', 'method "tabsynrl" needs option "target"');
SELECT throws_ok($$SELECT dpsynth_train('refused', 'gan_source', 1,
                                        options => '{"generator_layers": [1024, 1024, 1024]}')$$,
                 '54000', NULL, 'a network too large for memory is refused');

SELECT setseed(0);
CREATE TABLE gan_cloud AS
SELECT shared + random() AS x, shared + random() AS y, shared + random() AS z, shared + random() AS w
FROM (SELECT 3 * random() AS shared FROM generate_series(1, 2000)) AS draws;
-- Identifiability is 0.40 +- 0.025 without the penalty. With it, it is 0.13 +- 0.07, so it gets four tries.
SELECT dpsynth_train(name, 'gan_cloud', 'Infinity', method => 'adsgan',
                     options => jsonb_build_object('epochs', 10, 'lambda', lambda))
FROM (SELECT 'near', 0 UNION ALL SELECT 'far' || i, 1000 FROM generate_series(1, 4) AS i)
    AS cases (name, lambda);
SELECT ok(min(value) FILTER (WHERE model <> 'near'::regclass) < 0.27
              AND min(value) FILTER (WHERE model = 'near'::regclass) > 0.27,
          'a large lambda lowers identifiability')
FROM dpsynth.metrics JOIN dpsynth.models USING (model)
WHERE metric = 'identifiability' AND source = 'gan_cloud'::regclass;

SELECT * FROM finish();
ROLLBACK;
