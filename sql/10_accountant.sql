-- An update arrives here with pg_catalog first.
SET LOCAL search_path = @extschema@, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth_epsilon(sampling_rate float8, noise_multiplier float8, steps bigint,
                                           delta float8)
RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100000;
COMMENT ON FUNCTION dpsynth_epsilon IS
    'An upper bound on the epsilon, at this delta, of DP-SGD with Poisson batches';

