-- Error bars for a query on models.

CREATE TABLE IF NOT EXISTS dpsynth.replica_store (
    model dpsynth.relation_id NOT NULL,
    chosen_by dpsynth.role_id NOT NULL,
    replicas int NOT NULL
);
CREATE INDEX IF NOT EXISTS replica_store_model_idx ON dpsynth.replica_store (model);
COMMENT ON TABLE dpsynth.replica_store IS 'How many replicas each role''s estimates use';
COMMENT ON COLUMN dpsynth.replica_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.replica_store.chosen_by IS 'The role that called dpsynth_replicate';
COMMENT ON COLUMN dpsynth.replica_store.replicas IS 'The number that it asked for';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.replica_store',
    $$WHERE model IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);

CREATE OR REPLACE FUNCTION dpsynth_replicate(model regclass, replicas int DEFAULT 20) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_replicate IS
    'Checks that a model can give error bars, and sets how many replicas they come from';

CREATE OR REPLACE FUNCTION dpsynth_replicate_async(model regclass, replicas int DEFAULT 20)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_replicate_async IS
    'Queues a dpsynth_replicate for a background worker, and returns its id';

CREATE OR REPLACE FUNCTION dpsynth_estimate(query text, keys text[] DEFAULT '{}')
RETURNS TABLE (key jsonb, figure text, estimate float8, low float8, high float8)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_estimate IS
    'Runs a query on models, and gives a 95% interval for the real value of each of its numbers';
