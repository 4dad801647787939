-- A table that is materialized from a non-private model is as secret as the source, whatever
-- grants it has or gets. Row security says so, since it leaves the table a plain one.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.require_source_reader(target regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'dpsynth_require_source_reader' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION dpsynth.require_source_reader IS
    'True if the current user may read the source of a materialized table; otherwise an error';

CREATE OR REPLACE FUNCTION dpsynth.restrict_to_source_readers(target oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
    IF (SELECT NOT relrowsecurity FROM pg_class WHERE oid = target) THEN
        EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY;'
                       'DROP POLICY IF EXISTS dpsynth_not_private ON %1$s;'
                       'CREATE POLICY dpsynth_not_private ON %1$s '
                       'USING ((SELECT dpsynth.require_source_reader(%1$L)))', target::regclass);
    END IF;
END
$$;
COMMENT ON FUNCTION dpsynth.restrict_to_source_readers IS 'Puts that policy on a table';

CREATE OR REPLACE FUNCTION dpsynth.restrict_copy() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM dpsynth.restrict_to_source_readers(NEW.target);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.restrict_copy IS 'Restricts a table as it gets non-private rows';

-- A restore brings an older time, and the policy with it.
CREATE OR REPLACE TRIGGER restrict_copy AFTER INSERT OR UPDATE ON dpsynth.materialization_store
FOR EACH ROW WHEN (NOT NEW.private AND NEW.refreshed_at >= now())
EXECUTE FUNCTION dpsynth.restrict_copy();
ALTER TABLE dpsynth.materialization_store ENABLE ALWAYS TRIGGER restrict_copy;

-- Who may read a model's new source says nothing about the rows that were drawn from its old one.
CREATE OR REPLACE FUNCTION dpsynth.close_copies() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE dpsynth.materialization_store SET is_of_former_source = true
    WHERE model = NEW.model AND NOT private;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.close_copies IS
    'Keeps a model''s non-private tables to their owners until they are refreshed';

CREATE OR REPLACE TRIGGER close_copies AFTER UPDATE ON dpsynth.model_store
FOR EACH ROW WHEN (NEW.source IS NOT NULL AND (NEW.source::oid IS DISTINCT FROM OLD.source::oid
                                               OR NOT NEW.columns @> OLD.columns))
EXECUTE FUNCTION dpsynth.close_copies();
ALTER TABLE dpsynth.model_store ENABLE ALWAYS TRIGGER close_copies;

REVOKE EXECUTE ON FUNCTION dpsynth.restrict_to_source_readers, dpsynth.restrict_copy,
    dpsynth.close_copies FROM PUBLIC;

-- Those that an earlier version made.
SELECT dpsynth.restrict_to_source_readers(target) FROM dpsynth.materialization_store WHERE NOT private;

SET LOCAL search_path = @extschema@, pg_temp;

