-- The foreign-data wrapper that serves each model as a relation.

CREATE FUNCTION dpsynth.relation_handler() RETURNS fdw_handler
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_relation_handler';
COMMENT ON FUNCTION dpsynth.relation_handler IS 'Scans the relation of a model';
CREATE FUNCTION dpsynth.relation_validator(text[], oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_relation_validator';
COMMENT ON FUNCTION dpsynth.relation_validator IS 'Checks the options of the relation of a model';
REVOKE ALL ON FUNCTION dpsynth.relation_handler, dpsynth.relation_validator FROM PUBLIC;

CREATE FOREIGN DATA WRAPPER dpsynth
    HANDLER dpsynth.relation_handler VALIDATOR dpsynth.relation_validator;
COMMENT ON FOREIGN DATA WRAPPER dpsynth IS 'Serves synthetic rows';
CREATE SERVER dpsynth FOREIGN DATA WRAPPER dpsynth;
COMMENT ON SERVER dpsynth IS 'Holds the relations of dpsynth models';
-- Weights are found by the relation's OID alone, so a table made by hand on this server has none.
GRANT USAGE ON FOREIGN SERVER dpsynth TO PUBLIC;

