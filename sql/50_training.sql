CREATE FUNCTION dpsynth_train(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train IS
    'Charges the source''s privacy budget, trains a model on it and creates the model''s relation';

CREATE TABLE dpsynth.recipe_store (
    model dpsynth.relation_id NOT NULL,
    options jsonb NOT NULL,
    settings text[] NOT NULL
);
CREATE UNIQUE INDEX ON dpsynth.recipe_store (model) WHERE model <> 0::oid;
COMMENT ON TABLE dpsynth.recipe_store IS
    'The options and settings with which to retrain each model';
COMMENT ON COLUMN dpsynth.recipe_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.recipe_store.options IS 'The options of its last training';
COMMENT ON COLUMN dpsynth.recipe_store.settings IS 'The session settings of its last training';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.recipe_store', '');

