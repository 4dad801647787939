
-- Metrics for any two relations, read with the caller's rights.

CREATE OR REPLACE FUNCTION dpsynth_compare(original regclass, synthetic regclass,
                                           options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8)
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_compare';
COMMENT ON FUNCTION dpsynth_compare IS
    'Fidelity, disclosure risk and utility of one relation as a stand-in for another';

CREATE OR REPLACE FUNCTION dpsynth_compare_verbose(original regclass, synthetic regclass,
                                                   options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_compare';
COMMENT ON FUNCTION dpsynth_compare_verbose IS 'dpsynth_compare, with the reason for each NULL value';

CREATE OR REPLACE FUNCTION dpsynth_compare_schema(original regnamespace, synthetic regnamespace,
                                                  options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_compare_schema IS
    'dpsynth_compare for each table of two schemas, and across the original''s foreign keys';
