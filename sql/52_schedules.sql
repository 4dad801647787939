-- Refreshing materialized tables through pg_cron, and the view that lists them.

-- No dump holds this table, so the jobs of a restored copy find no token here and spend nothing.
-- Nor does a job that outlived DROP EXTENSION.
CREATE TABLE IF NOT EXISTS dpsynth.schedule_store (
    token uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
    set_id bigint NOT NULL UNIQUE,
    port text NOT NULL DEFAULT pg_catalog.current_setting('port')
);
COMMENT ON TABLE dpsynth.schedule_store IS 'The schedules that were set in this very database';
COMMENT ON COLUMN dpsynth.schedule_store.token IS 'What the command of its job names it by';
COMMENT ON COLUMN dpsynth.schedule_store.set_id IS 'The id of the first of its tables';
COMMENT ON COLUMN dpsynth.schedule_store.port IS 'Tells a copy of the server''s files from the server';

CREATE OR REPLACE FUNCTION dpsynth.cron_command(token uuid) RETURNS text LANGUAGE sql IMMUTABLE
AS $$ SELECT pg_catalog.format('SELECT dpsynth.refresh_on_schedule(%L)', token) $$;
COMMENT ON FUNCTION dpsynth.cron_command IS 'What pg_cron runs for a materialized table';

CREATE OR REPLACE FUNCTION dpsynth.schedule_problem(token uuid) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF token IS NULL OR NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        RETURN 'paused, because it was set on another server or pg_cron is gone; '
               'dpsynth_schedule resumes it';
    ELSIF NOT has_schema_privilege('cron', 'USAGE') THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT CASE status WHEN 'failed' THEN return_message END FROM cron.job_run_details
            WHERE command = dpsynth.cron_command(token) AND status IN ('failed', 'succeeded')
            ORDER BY runid DESC LIMIT 1);
END $$;
COMMENT ON FUNCTION dpsynth.schedule_problem IS 'Why a schedule is paused, or its last run failed';

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE OR REPLACE VIEW dpsynth.materializations WITH (security_barrier) AS
SELECT id, relation.oid::regclass AS target,
       (SELECT oid::regclass FROM pg_class WHERE oid = model) AS model, private,
       row_count, schedule, retrain_epsilon, refreshed_at,
       (dpsynth.retrainings(model, retrain_epsilon, schedule)).retrainings_left,
       (dpsynth.retrainings(model, retrain_epsilon, schedule)).runs_out_at, scale,
       CASE WHEN schedule IS NOT NULL THEN dpsynth.schedule_problem(token) END AS schedule_problem,
       (SELECT unit FROM dpsynth.models AS shown WHERE shown.model = made.model::oid) AS unit
FROM dpsynth.materialization_store AS made JOIN pg_class AS relation ON relation.oid = target
LEFT JOIN dpsynth.schedule_store
    ON set_id = coalesce(first_of_set, id) AND port = current_setting('port')
WHERE pg_has_role(relation.relowner, 'USAGE') OR has_any_column_privilege(relation.oid, 'SELECT');
SET LOCAL search_path = @extschema@, pg_temp;
COMMENT ON VIEW dpsynth.materializations IS
    'The tables of dpsynth_materialize that the current user owns or may read';
COMMENT ON COLUMN dpsynth.materializations.id IS 'The number in the name of its job in pg_cron';
COMMENT ON COLUMN dpsynth.materializations.target IS 'The table';
COMMENT ON COLUMN dpsynth.materializations.model IS 'The model it is filled from; NULL if dropped';
COMMENT ON COLUMN dpsynth.materializations.private IS
    'False if it was made from a non-private model, and so may be as secret as the source';
COMMENT ON COLUMN dpsynth.materializations.row_count IS 'NULL for as many as the model has';
COMMENT ON COLUMN dpsynth.materializations.schedule IS 'When pg_cron refreshes it; NULL for never';
COMMENT ON COLUMN dpsynth.materializations.retrain_epsilon IS
    'What each scheduled refresh spends on retraining; NULL for nothing';
COMMENT ON COLUMN dpsynth.materializations.refreshed_at IS 'When it was last filled';
COMMENT ON COLUMN dpsynth.materializations.retrainings_left IS
    'How many more scheduled retrainings fit the budget, if nothing else spends it';
COMMENT ON COLUMN dpsynth.materializations.runs_out_at IS
    'When the first of them that does not fit is due; both are NULL to a role that may not spend';
COMMENT ON COLUMN dpsynth.materializations.scale IS
    'The size of its schema, against the source; NULL for a table that was made alone';
COMMENT ON COLUMN dpsynth.materializations.schedule_problem IS
    'Why its schedule is paused, or why its last run failed; NULL if all is well';
COMMENT ON COLUMN dpsynth.materializations.unit IS 'What its model protects; NULL for each row';

CREATE OR REPLACE FUNCTION dpsynth.require_cron(
    target regclass, schedule text, retrain_epsilon float8, cron_database text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF cron_database IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a schedule needs pg_cron, which this server has not loaded',
            HINT = format('Install it (on Debian: apt-get install postgresql-%s-cron). In '
                          'postgresql.conf, add pg_cron to shared_preload_libraries, and set '
                          'cron.database_name = %L and cron.use_background_workers = on. Restart, '
                          'and run: CREATE EXTENSION pg_cron;',
                          current_setting('server_version_num')::int / 10000, current_database());
    ELSIF cron_database <> current_database() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('pg_cron lives in another database, "%s"', cron_database),
            HINT = format('Materialize without schedule and retrain_epsilon. Then, '
                          'as a superuser in database "%s", run: '
                          'CREATE EXTENSION IF NOT EXISTS pg_cron; '
                          'SELECT cron.schedule_in_database(%L, %L, %L, %L, %L);',
                          cron_database, format('dpsynth %s.%s', current_database(), target),
                          schedule,
                          format('SELECT @extschema@.dpsynth_refresh(%L::regclass, %L::float8)',
                                 target, retrain_epsilon),
                          current_database(), current_user);
    ELSIF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a schedule needs pg_cron, which is not created in this database',
            HINT = 'As a superuser, run: CREATE EXTENSION pg_cron;';
    ELSIF NOT has_schema_privilege('cron', 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to schedule with pg_cron',
            HINT = format('As a superuser, run: GRANT USAGE ON SCHEMA cron TO %I;', current_user);
    END IF;
END $$;
COMMENT ON FUNCTION dpsynth.require_cron IS 'Says what a schedule needs, unless pg_cron is ready';

CREATE OR REPLACE FUNCTION dpsynth.remove_cron_job() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ended bigint := coalesce(OLD.first_of_set, OLD.id);
BEGIN
    IF NOT EXISTS (SELECT FROM dpsynth.materialization_store
                   WHERE coalesce(first_of_set, id) = ended AND id <> OLD.id AND schedule IS NOT NULL)
    THEN
        DELETE FROM dpsynth.schedule_store WHERE set_id = ended;
        -- Without the extension, a schema named cron could be anybody's.
        IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
            DELETE FROM cron.job WHERE jobname = 'dpsynth_refresh_' || ended
                AND database = current_database()
                AND starts_with(command, 'SELECT dpsynth.refresh_on_schedule(');
        END IF;
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.schedule := NULL;
    NEW.retrain_epsilon := NULL;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION dpsynth.remove_cron_job IS
    'Ends a schedule when it is unset, or its tables or their models are dropped';
CREATE OR REPLACE TRIGGER remove_cron_job
BEFORE DELETE OR UPDATE OF schedule, model ON dpsynth.materialization_store
FOR EACH ROW WHEN (OLD.schedule IS NOT NULL) EXECUTE FUNCTION dpsynth.remove_cron_job();
REVOKE ALL ON FUNCTION dpsynth.remove_cron_job FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth_schedule(
    target regclass, schedule text, retrain_epsilon float8 DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_schedule IS
    'Has pg_cron refresh a materialized table, in place of any schedule that it had';

CREATE OR REPLACE FUNCTION dpsynth_unschedule(target regclass) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_unschedule IS
    'Stops the scheduled refreshes of a materialized table; false if it had none';

CREATE OR REPLACE FUNCTION dpsynth.refresh_on_schedule(token uuid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_refresh_on_schedule';
COMMENT ON FUNCTION dpsynth.refresh_on_schedule IS 'One scheduled refresh, with its retraining';
