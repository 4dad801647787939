-- Logical replication takes the catalog only if asked to, and exact metrics never.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.metrics_are_published() RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_publication WHERE puballtables)
    OR EXISTS (SELECT FROM pg_publication_namespace WHERE pnnspid = to_regnamespace('dpsynth'))
    OR EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = 'dpsynth.metric_store'::regclass);
COMMENT ON FUNCTION dpsynth.metrics_are_published IS 'Whether a publication takes dpsynth.metric_store';

CREATE OR REPLACE FUNCTION dpsynth.skip_if_published() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN NOT dpsynth.metrics_are_published() THEN NEW END;
END
$$;
COMMENT ON FUNCTION dpsynth.skip_if_published IS 'Records no metrics while their table is published';

CREATE OR REPLACE TRIGGER skip_if_published BEFORE INSERT ON dpsynth.metric_store
FOR EACH ROW EXECUTE FUNCTION dpsynth.skip_if_published();
ALTER TABLE dpsynth.metric_store ENABLE ALWAYS TRIGGER skip_if_published;

CREATE OR REPLACE FUNCTION dpsynth.refuse_if_published() RETURNS trigger
AS 'MODULE_PATHNAME', 'dpsynth_refuse_if_published' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.refuse_if_published IS 'Refuses under a publication FOR ALL TABLES';

-- Imports and materializations. All else that starts to fill the catalog goes through the ledger.
CREATE OR REPLACE TRIGGER refuse_if_published BEFORE INSERT ON dpsynth.model_store
EXECUTE FUNCTION dpsynth.refuse_if_published();
CREATE OR REPLACE TRIGGER refuse_if_published BEFORE INSERT ON dpsynth.materialization_store
EXECUTE FUNCTION dpsynth.refuse_if_published();

CREATE OR REPLACE FUNCTION dpsynth.follow_publication() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'dpsynth_follow_publication' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.follow_publication IS 'Checks a publication that may take the catalog';

CREATE EVENT TRIGGER dpsynth_follow_publication ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION')
EXECUTE FUNCTION dpsynth.follow_publication();
ALTER EVENT TRIGGER dpsynth_follow_publication ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_follow_publication IS 'Keeps the catalog out of logical replication';

REVOKE EXECUTE ON FUNCTION dpsynth.metrics_are_published, dpsynth.skip_if_published,
    dpsynth.refuse_if_published, dpsynth.follow_publication FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

