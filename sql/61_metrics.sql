
-- The metrics that training and dpsynth_evaluate record, and who may see them.

SET LOCAL search_path = pg_catalog, pg_temp;

-- One row for each model, so that rights are checked once and a wide table's pairs compress.
CREATE TABLE IF NOT EXISTS dpsynth.metric_store (
    model dpsynth.relation_id NOT NULL,
    ledger_id bigint NOT NULL,
    columns name[] NOT NULL,
    holdout dpsynth.relation_id,
    is_foreign boolean NOT NULL,
    recorded_by dpsynth.role_id NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    metrics text[] NOT NULL,
    column_names text[] NOT NULL,
    other_columns text[] NOT NULL,
    figures float8[] NOT NULL,
    reasons text[] NOT NULL,
    from_holdout boolean[] NOT NULL,
    whole_sources oid[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (ledger_id, model)
);
CREATE INDEX IF NOT EXISTS metric_store_model_idx ON dpsynth.metric_store (model);
-- Exact figures stay out of dumps, which may leave out the rows that they describe.
SELECT pg_extension_config_dump('dpsynth.metric_store', 'WHERE false');
COMMENT ON TABLE dpsynth.metric_store IS 'The rows behind dpsynth.metrics';
COMMENT ON COLUMN dpsynth.metric_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.metric_store.ledger_id IS 'The training of it that was measured';
COMMENT ON COLUMN dpsynth.metric_store.columns IS 'The modelled columns of the source';
COMMENT ON COLUMN dpsynth.metric_store.holdout IS 'The test rows for utility; NULL if none, or dropped';
COMMENT ON COLUMN dpsynth.metric_store.is_foreign IS 'Whether real rows came from a foreign table';
COMMENT ON COLUMN dpsynth.metric_store.recorded_by IS 'The role whose rights the rows were read with';
COMMENT ON COLUMN dpsynth.metric_store.recorded_at IS 'When';
COMMENT ON COLUMN dpsynth.metric_store.metrics IS 'Each figure''s metric';
COMMENT ON COLUMN dpsynth.metric_store.column_names IS 'Each figure''s column';
COMMENT ON COLUMN dpsynth.metric_store.other_columns IS 'Each figure''s second column';
COMMENT ON COLUMN dpsynth.metric_store.figures IS 'The figures';
COMMENT ON COLUMN dpsynth.metric_store.reasons IS 'Why each missing figure is missing';
COMMENT ON COLUMN dpsynth.metric_store.from_holdout IS 'Whether each figure depends on the holdout';
COMMENT ON COLUMN dpsynth.metric_store.whole_sources IS
    'The tables of a schema that were joined, each of which a reader must be able to read whole';

CREATE OR REPLACE VIEW dpsynth.metrics WITH (security_barrier) AS
SELECT m.model, figure.metric, figure.column_name, figure.other_column, figure.value, figure.reason,
       s.recorded_at
FROM dpsynth.metric_store s
JOIN dpsynth.models m ON m.model = s.model::regclass AND m.ledger_id = s.ledger_id,
LATERAL (
    SELECT is_recorder,
           CASE WHEN EXISTS (SELECT FROM pg_class WHERE oid = s.holdout)
                THEN dpsynth.may_read_source(s.holdout, s.columns) ELSE is_recorder END
    FROM coalesce(pg_has_role(s.recorded_by::oid, 'USAGE'), false) AS is_recorder
    OFFSET 0
) AS rights(is_recorder, may_read_holdout),
-- OFFSET keeps a query's own conditions out: EXPLAIN ANALYZE counts the rows that meet them, and
-- security_barrier alone would let it test the figures before the rights.
LATERAL (
    SELECT * FROM unnest(s.metrics, s.column_names, s.other_columns, s.figures, s.reasons,
                         s.from_holdout)
        AS stored(metric, column_name, other_column, value, reason, from_holdout)
    WHERE dpsynth.may_read_source(m.source, s.columns)
      -- No column has an empty name, so that asks for the whole table.
      AND NOT EXISTS (SELECT FROM unnest(s.whole_sources) AS joined
                      WHERE dpsynth.may_read_source(joined, '{""}') IS NOT TRUE)
      -- A foreign server may give each role other rows, and nothing here can tell which.
      AND (NOT s.is_foreign OR rights.is_recorder)
      AND (NOT stored.from_holdout OR rights.may_read_holdout)
    OFFSET 0
) AS figure;
COMMENT ON VIEW dpsynth.metrics IS 'The latest metrics of each model whose source the current user may read';
COMMENT ON COLUMN dpsynth.metrics.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.metrics.metric IS 'What was measured, such as ks or identifiability';
COMMENT ON COLUMN dpsynth.metrics.column_name IS 'The column; NULL for a figure on the whole table';
COMMENT ON COLUMN dpsynth.metrics.other_column IS 'The second column of a pair';
COMMENT ON COLUMN dpsynth.metrics.value IS 'The figure; NULL if it could not be computed';
COMMENT ON COLUMN dpsynth.metrics.reason IS 'Why it could not be computed';
COMMENT ON COLUMN dpsynth.metrics.recorded_at IS 'When the training or evaluation recorded it';

SET LOCAL search_path = @extschema@, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth_evaluate(model regclass, options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_evaluate IS
    'Compares a model with its source, and records the result in dpsynth.metrics';
