-- Trains on the table :source and prints real and synthetic figures side by side.
\pset footer off
\pset pager off
\pset null NULL

SELECT relname || '_synth' AS model FROM pg_class WHERE oid = :'source'::regclass \gset
SELECT format('%I', :'model') AS model, clock_timestamp() AS started \gset
SELECT FROM dpsynth_set_budget(:'source', greatest(10, :'epsilon'::float8)) \gset

\echo SELECT dpsynth_train(:'model', :'source', epsilon => :epsilon);
SELECT FROM dpsynth_train(:'model', :'source', epsilon => :'epsilon') \gset
SELECT round(extract(epoch FROM clock_timestamp() - :'started'), 1) AS seconds \gset
\echo Trained in :seconds s.
\echo

SELECT string_agg(quote_ident(column_name), ', ' ORDER BY ordinal) AS first_columns
FROM dpsynth.columns WHERE model = :'model'::regclass AND ordinal <= 9 \gset
\echo SELECT :first_columns FROM :model LIMIT 5;
SELECT :first_columns FROM :model LIMIT 5;

CREATE TEMPORARY VIEW both_tables AS
SELECT true AS is_real, to_jsonb(t.*) AS cells FROM :source AS t
UNION ALL
SELECT false, to_jsonb(t.*) FROM :model AS t;

CREATE TEMPORARY TABLE cells AS
SELECT is_real, ordinal, column_name, treatment, nullif(value, 'null') AS value
FROM both_tables, jsonb_each(cells) JOIN dpsynth.columns ON column_name = key
WHERE model = :'model'::regclass AND treatment NOT IN ('key', 'placeholder', 'null');

\echo Real and synthetic, side by side:
WITH commonest AS (
    SELECT ordinal, mode() WITHIN GROUP (ORDER BY value) AS value FROM cells
    WHERE is_real GROUP BY ordinal
), summaries AS (
    SELECT is_real, ordinal, column_name, treatment, commonest.value #>> '{}' AS label,
           jsonb_typeof(commonest.value) AS kind,
           avg(cells.value::numeric) FILTER (WHERE jsonb_typeof(cells.value) = 'number') AS mean,
           percentile_disc(0.5) WITHIN GROUP (ORDER BY cells.value) #>> '{}' AS median,
           avg((cells.value IS NOT DISTINCT FROM commonest.value)::int) AS label_share,
           avg((cells.value IS NULL)::int) AS null_share
    FROM cells JOIN commonest USING (ordinal)
    GROUP BY is_real, ordinal, column_name, treatment, commonest.value
), figures AS (
    SELECT is_real, ordinal, column_name, figure, value
    FROM summaries, LATERAL (
        SELECT 'mean', round(mean, 2)::text WHERE kind = 'number'
        UNION ALL
        SELECT 'median', median WHERE kind = 'string' AND treatment <> 'category'
        UNION ALL
        SELECT 'share of ' || left(label, 30), round(100 * label_share, 1) || '%'
        WHERE kind = 'boolean' OR kind = 'string' AND treatment = 'category'
        UNION ALL
        SELECT 'share of NULL', round(100 * null_share, 1) || '%'
    ) AS shown(figure, value)
    UNION ALL
    SELECT is_real, 0, '', 'rows', count(*)::text FROM both_tables GROUP BY is_real
)
SELECT column_name AS column, figure, max(value) FILTER (WHERE is_real) AS real,
       max(value) FILTER (WHERE NOT is_real) AS synthetic
FROM figures GROUP BY ordinal, column_name, figure
HAVING figure <> 'share of NULL' OR max(value) <> '0.0%'
ORDER BY ordinal, figure = 'share of NULL';

\echo SELECT metric, value FROM dpsynth.metrics WHERE column_name IS NULL;
SELECT metric, trim_scale(round(value::numeric, 4)) AS value FROM dpsynth.metrics
WHERE model = :'model'::regclass AND column_name IS NULL AND value IS NOT NULL;

\echo SELECT source, epsilon_spent, epsilon_left FROM dpsynth.budgets;
SELECT source, epsilon_spent, epsilon_left FROM dpsynth.budgets;

SELECT dpsynth_report(:'model') \g (format=unaligned tuples_only) :report
