CREATE OR REPLACE FUNCTION dpsynth_train(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train IS
    'Charges the source''s privacy budget, trains a model on it and creates the model''s relation';

CREATE TABLE IF NOT EXISTS dpsynth.recipe_store (
    model dpsynth.relation_id NOT NULL,
    options jsonb NOT NULL,
    settings text[] NOT NULL,
    custom_settings text[] NOT NULL,
    salt uuid NOT NULL,
    custom_digest bytea NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS recipe_store_model_idx
    ON dpsynth.recipe_store (model) WHERE model <> 0::oid;
COMMENT ON TABLE dpsynth.recipe_store IS
    'The options and settings with which to retrain each model';
COMMENT ON COLUMN dpsynth.recipe_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.recipe_store.options IS 'The options of its last training';
COMMENT ON COLUMN dpsynth.recipe_store.settings IS 'Its search_path and settings of dpsynth';
COMMENT ON COLUMN dpsynth.recipe_store.custom_settings IS
    'The names of its other custom settings, if the rows of the source could depend on them';
COMMENT ON COLUMN dpsynth.recipe_store.salt IS 'The salt of custom_digest';
COMMENT ON COLUMN dpsynth.recipe_store.custom_digest IS 'A hash of their values, which may be secrets';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.recipe_store', '');

CREATE OR REPLACE FUNCTION dpsynth.settings_digest(names text[], salt uuid) RETURNS bytea
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sha256(convert_to(
        salt::text || ARRAY(SELECT coalesce(current_setting(name, true), '')
                            FROM unnest(names) AS name)::text,
        getdatabaseencoding()))
$$;
COMMENT ON FUNCTION dpsynth.settings_digest IS 'A salted hash of the present values of some settings';
REVOKE ALL ON FUNCTION dpsynth.settings_digest FROM PUBLIC;

