
-- Private estimates of a model's error, for every role that may sample it.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.estimate_errors(model regclass)
RETURNS TABLE (metric text, column_name text, other_column text, value float8)
LANGUAGE c STABLE STRICT ROWS 30 AS 'MODULE_PATHNAME', 'dpsynth_estimate_errors';
COMMENT ON FUNCTION dpsynth.estimate_errors IS 'The rows of dpsynth.estimated_errors for one model';

CREATE OR REPLACE VIEW dpsynth.estimated_errors WITH (security_barrier) AS
SELECT m.model, estimate.column_name, estimate.other_column, estimate.value AS error
FROM dpsynth.models m,
     dpsynth.estimate_errors(CASE WHEN m.private AND has_table_privilege(m.model, 'SELECT')
                                  THEN m.model END) AS estimate;
GRANT SELECT ON dpsynth.estimated_errors TO PUBLIC;
COMMENT ON VIEW dpsynth.estimated_errors IS
    'How far each column and strong pair is from the source, judged from noisy counts alone';
COMMENT ON COLUMN dpsynth.estimated_errors.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.estimated_errors.column_name IS 'The column, by its name in the source';
COMMENT ON COLUMN dpsynth.estimated_errors.other_column IS 'The second column of a pair';
COMMENT ON COLUMN dpsynth.estimated_errors.error IS
    'About what share of rows would have to change to match the source';

SET LOCAL search_path = @extschema@, pg_temp;
