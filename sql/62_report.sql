
CREATE OR REPLACE FUNCTION dpsynth_report(model regclass, options jsonb DEFAULT '{}') RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_report IS
    'One HTML page on a model; with real statistics only if the caller may read its source';
