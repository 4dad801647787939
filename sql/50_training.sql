CREATE FUNCTION dpsynth_train(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train IS
    'Charges the source''s privacy budget, trains a model on it and creates the model''s relation';

