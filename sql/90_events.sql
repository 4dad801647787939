-- Keeping the catalog right through DDL. These run on everyone's DDL, so they are written in
-- PL/pgSQL, which keeps its plans, and touch no row that belongs to an unrelated relation. A plan
-- made while a store was small must still use its index when the store has grown.

CREATE OR REPLACE FUNCTION dpsynth.touched_roots(attached oid) RETURNS SETOF oid
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    touched record;
    is_linked boolean;
BEGIN
    FOR touched IN
        SELECT c.oid, c.relname, c.relnamespace
        FROM pg_event_trigger_ddl_commands() AS command,
        LATERAL (SELECT oid, relname, relnamespace, relkind FROM pg_class
                 WHERE command.classid = 'pg_class'::regclass AND oid IN (command.objid, attached)
                 UNION ALL
                 SELECT oid, relname, relnamespace, relkind FROM pg_class
                 WHERE command.command_tag = 'ALTER SCHEMA' AND relnamespace = command.objid
                 OFFSET 0) AS c
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
    LOOP
        is_linked :=
            EXISTS (SELECT FROM dpsynth.link_store WHERE relation_name = touched.relname) OR
            EXISTS (SELECT FROM dpsynth.link_store
                    WHERE relation = ANY (touched.oid || ARRAY(
                        SELECT inhparent FROM pg_inherits WHERE inhrelid = touched.oid)));
        IF is_linked THEN
            RETURN NEXT dpsynth.root_of(touched.oid);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION dpsynth.touched_roots IS
    'The root tables that the current DDL command touched, and that may have a budget';

-- A former owner must not regain control by creating a table under a former name.
CREATE OR REPLACE FUNCTION dpsynth.record_owner(root oid, last_owner oid DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_owner oid := coalesce(last_owner, (SELECT relowner FROM pg_class WHERE oid = root));
    handed_over bigint[];
BEGIN
    WITH changed AS (
        UPDATE dpsynth.link_store SET owner = new_owner WHERE relation = root AND owner <> new_owner
        RETURNING budget, is_home)
    SELECT array_agg(budget) INTO handed_over FROM changed WHERE is_home;
    UPDATE dpsynth.link_store SET owner = new_owner
    WHERE budget = ANY (handed_over) AND relation IS NULL AND schema_name <> 'pg_temp';
END
$$;
COMMENT ON FUNCTION dpsynth.record_owner IS 'Follows a change of a table''s owner in its links';

CREATE OR REPLACE FUNCTION dpsynth.rename_unit(links dpsynth.link_store[], old_name name, new_name name)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE dpsynth.ledger_store SET unit = new_name
    WHERE unit = old_name AND coalesce(unit_budgets, budgets) && ARRAY(
        SELECT budget FROM dpsynth.link_store
        WHERE is_home AND relation IN (SELECT relation FROM unnest(links)));
END
$$;
COMMENT ON FUNCTION dpsynth.rename_unit IS 'Follows the renaming of a unit column in the ledger';

CREATE OR REPLACE FUNCTION dpsynth.follow_ddl() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'dpsynth_follow_ddl' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.follow_ddl IS 'Links new, renamed and attached tables to their budgets';

-- ALTER INDEX can rename a table too.
CREATE EVENT TRIGGER dpsynth_follow_ddl ON ddl_command_end
WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE FOREIGN TABLE',
             'IMPORT FOREIGN SCHEMA', 'CREATE VIEW', 'CREATE MATERIALIZED VIEW', 'CREATE SCHEMA',
             'ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW',
             'ALTER INDEX', 'ALTER SCHEMA')
EXECUTE FUNCTION dpsynth.follow_ddl();
ALTER EVENT TRIGGER dpsynth_follow_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_follow_ddl IS 'Keeps one budget across partitions, renames and reloads';

-- In place of foreign keys, which a parallel restore could not load. Temporary models vanish
-- without an event, and are swept from model_store later.
CREATE OR REPLACE FUNCTION dpsynth.forget_model() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM dpsynth.metric_store WHERE model = OLD.model;
    DELETE FROM dpsynth.recipe_store WHERE model = OLD.model;
    DELETE FROM dpsynth.replica_store WHERE model = OLD.model;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.forget_model IS 'Removes the metrics and options of a deleted model';

CREATE OR REPLACE TRIGGER forget_model AFTER DELETE ON dpsynth.model_store
FOR EACH ROW EXECUTE FUNCTION dpsynth.forget_model();
ALTER TABLE dpsynth.model_store ENABLE ALWAYS TRIGGER forget_model;

-- Names stay behind, so that a table loaded under one of them inherits the spend.
CREATE OR REPLACE FUNCTION dpsynth.forget_relations(dropped oid[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM dpsynth.link_store WHERE relation = ANY (dropped)) THEN
        DELETE FROM dpsynth.link_store l
        WHERE l.relation = ANY (dropped) AND EXISTS (
            SELECT FROM dpsynth.link_store twin
            WHERE twin.relation IS NULL
              AND (twin.relation_name, twin.schema_name, twin.budget, twin.owner, twin.is_home) =
                  (l.relation_name, l.schema_name, l.budget, l.owner, l.is_home));
        UPDATE dpsynth.link_store SET relation = NULL WHERE relation = ANY (dropped);
        UPDATE dpsynth.ledger_store SET source = NULL WHERE source = ANY (dropped);
    END IF;

    DELETE FROM dpsynth.model_store WHERE model = ANY (dropped);
    UPDATE dpsynth.model_store SET source = NULL WHERE source = ANY (dropped);
    UPDATE dpsynth.metric_store SET holdout = NULL WHERE holdout = ANY (dropped);
    DELETE FROM dpsynth.materialization_store WHERE target = ANY (dropped);
    UPDATE dpsynth.materialization_store SET model = NULL WHERE model = ANY (dropped);
    UPDATE dpsynth.job_store SET model = NULL WHERE model = ANY (dropped);
    UPDATE dpsynth.job_store SET source = NULL WHERE source = ANY (dropped);
END
$$;
COMMENT ON FUNCTION dpsynth.forget_relations IS 'Removes relations from the catalog';

-- REASSIGN OWNED fires no trigger, so a DROP is the last chance to learn the owner. Being STABLE,
-- this function reads pg_class as it was before the DROP.
CREATE OR REPLACE FUNCTION dpsynth.forget_dropped() RETURNS event_trigger
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    dropped oid[] := ARRAY(
        SELECT objid FROM pg_event_trigger_dropped_objects()
        WHERE object_type IN ('table', 'foreign table', 'view', 'materialized view'));
BEGIN
    IF cardinality(dropped) > 0 THEN
        PERFORM dpsynth.record_owner(c.oid, c.relowner) FROM pg_class c
        WHERE c.oid = ANY (dropped) AND EXISTS (
            SELECT FROM dpsynth.link_store WHERE relation = c.oid AND owner <> c.relowner);
        PERFORM dpsynth.forget_relations(dropped);
    END IF;
END
$$;
COMMENT ON FUNCTION dpsynth.forget_dropped IS 'Removes dropped relations from the catalog';

CREATE EVENT TRIGGER dpsynth_forget_dropped ON sql_drop EXECUTE FUNCTION dpsynth.forget_dropped();
ALTER EVENT TRIGGER dpsynth_forget_dropped ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_forget_dropped IS 'Removes dropped relations from the catalog';

REVOKE EXECUTE ON FUNCTION dpsynth.touched_roots, dpsynth.record_owner, dpsynth.rename_unit,
    dpsynth.follow_ddl, dpsynth.forget_model, dpsynth.forget_relations, dpsynth.forget_dropped
    FROM PUBLIC;

