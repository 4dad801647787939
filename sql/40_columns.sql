-- How columns are treated: before training, and in each model.

CREATE OR REPLACE FUNCTION dpsynth_plan(
    source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS TABLE (column_name text, type text, treatment text, reason text, advice text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_plan IS
    'How dpsynth_train would treat each column; reads no row and spends no budget';

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.model_columns(weights bytea)
RETURNS TABLE (ordinal integer, column_name text, type text, treatment text, reason text,
               categories integer, placeholder_share float8, assumed_public boolean)
LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'dpsynth_model_columns';
COMMENT ON FUNCTION dpsynth.model_columns(bytea) IS
    'The rows of dpsynth.columns for one model''s weights';

CREATE OR REPLACE FUNCTION dpsynth.model_columns(model regclass)
RETURNS TABLE (ordinal integer, column_name text, type text, treatment text, reason text,
               categories integer, placeholder_share float8, assumed_public boolean)
LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'dpsynth_model_columns';
COMMENT ON FUNCTION dpsynth.model_columns(regclass) IS 'The rows of dpsynth.columns for one relation';

-- The size is hidden from those who may not read the rows of a model that is not private.
CREATE OR REPLACE VIEW dpsynth.columns WITH (security_barrier) AS
SELECT m.model, treated.*
FROM dpsynth.models m,
     dpsynth.model_columns(CASE WHEN m.bytes IS NOT NULL AND has_table_privilege(m.model, 'SELECT')
                                THEN m.model END) AS treated;
COMMENT ON VIEW dpsynth.columns IS
    'How each column is treated, in the models that the current user may read whole';
COMMENT ON COLUMN dpsynth.columns.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.columns.ordinal IS 'The column''s place in the model, from 1';
COMMENT ON COLUMN dpsynth.columns.column_name IS 'Its name in the source';
COMMENT ON COLUMN dpsynth.columns.type IS 'Its type in the source';
COMMENT ON COLUMN dpsynth.columns.treatment IS 'How its values are made, such as number or key';
COMMENT ON COLUMN dpsynth.columns.reason IS 'Why it is treated so';
COMMENT ON COLUMN dpsynth.columns.categories IS 'How many of its values the model holds';
COMMENT ON COLUMN dpsynth.columns.placeholder_share IS
    'The share of rows in which a placeholder stands for a rare value';
COMMENT ON COLUMN dpsynth.columns.assumed_public IS
    'True if its values were declared public, and so are outside the guarantee';

SET LOCAL search_path = @extschema@, pg_temp;
