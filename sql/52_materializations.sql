-- Plain tables of synthetic rows, and their schedules in pg_cron.

CREATE SEQUENCE IF NOT EXISTS dpsynth.materialization_ids;
CREATE TABLE IF NOT EXISTS dpsynth.materialization_store (
    id bigint PRIMARY KEY DEFAULT pg_catalog.nextval('dpsynth.materialization_ids'),
    target dpsynth.relation_id NOT NULL,
    model dpsynth.relation_id,
    private boolean NOT NULL,
    row_count bigint,
    schedule text,
    retrain_epsilon float8,
    refreshed_at timestamptz NOT NULL DEFAULT pg_catalog.now()
);
CREATE INDEX IF NOT EXISTS materialization_store_target_idx
    ON dpsynth.materialization_store (target);
CREATE INDEX IF NOT EXISTS materialization_store_model_idx ON dpsynth.materialization_store (model);
COMMENT ON TABLE dpsynth.materialization_store IS 'The rows behind dpsynth.materializations';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.materialization_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.materialization_ids', '');

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE OR REPLACE VIEW dpsynth.materializations WITH (security_barrier) AS
SELECT id, relation.oid::regclass AS target,
       (SELECT oid::regclass FROM pg_class WHERE oid = model) AS model, private,
       row_count, schedule, retrain_epsilon, refreshed_at,
       (dpsynth.retrainings(model, retrain_epsilon, schedule)).retrainings_left,
       (dpsynth.retrainings(model, retrain_epsilon, schedule)).runs_out_at
FROM dpsynth.materialization_store JOIN pg_class AS relation ON relation.oid = target
WHERE pg_has_role(relation.relowner, 'USAGE') OR has_any_column_privilege(relation.oid, 'SELECT');
SET LOCAL search_path = @extschema@, pg_temp;
GRANT SELECT ON dpsynth.materializations TO PUBLIC;
COMMENT ON VIEW dpsynth.materializations IS
    'The tables of dpsynth_materialize that the current user owns or may read';
COMMENT ON COLUMN dpsynth.materializations.id IS 'How its job in pg_cron refers to it';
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

-- Whoever may create in the extension's schema could offer a closer match than dpsynth_sample.
CREATE OR REPLACE FUNCTION dpsynth.sample_rows(model anyelement, n bigint, seed bigint DEFAULT NULL,
                                               given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF anyelement LANGUAGE c PARALLEL RESTRICTED SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME', 'dpsynth_sample';
COMMENT ON FUNCTION dpsynth.sample_rows IS 'dpsynth_sample, in a schema where nobody can overload it';

-- TRUNCATE would block readers, and show an empty table to older snapshots. In one statement,
-- foreign keys to the table hold if the keys come back; counting makes the DELETE go first.
-- Columns are matched by name, so the table's owner may add and drop some.
CREATE OR REPLACE FUNCTION dpsynth.fill_statement(target oid, model oid, row_count bigint) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('WITH dpsynth_deleted AS (DELETE FROM ONLY %1$s RETURNING true) '
                  'INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE '
                  'SELECT %2$s FROM dpsynth.sample_rows(NULL::%3$s, %4$s) '
                  'WHERE (SELECT pg_catalog.count(*) FROM dpsynth_deleted) IS NOT NULL',
                  target::regclass, string_agg(quote_ident(attname), ', '), model::regclass,
                  coalesce(row_count::text,
                           format('(SELECT pg_catalog.count(*) FROM %s)', model::regclass)))
    FROM pg_attribute AS filled JOIN pg_attribute AS sampled USING (attname, attisdropped)
    WHERE filled.attrelid = target AND sampled.attrelid = model
      AND filled.attnum > 0 AND filled.attgenerated = '' AND NOT attisdropped
$$;
COMMENT ON FUNCTION dpsynth.fill_statement IS
    'The statement that replaces the rows of a materialized table';

-- It names the table by its id, which neither a rename nor a restore changes.
CREATE OR REPLACE FUNCTION dpsynth.cron_command(id bigint) RETURNS text LANGUAGE sql IMMUTABLE
AS $$ SELECT pg_catalog.format('SELECT dpsynth.refresh_on_schedule(%s)', id) $$;
COMMENT ON FUNCTION dpsynth.cron_command IS 'What pg_cron runs for a materialized table';

CREATE OR REPLACE FUNCTION dpsynth.schedule_refresh(materialized oid, cron_database text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.materializations;
BEGIN
    SELECT * INTO STRICT entry FROM dpsynth.materializations WHERE target = materialized;
    IF cron_database IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a schedule needs pg_cron, which this server has not loaded',
            HINT = format('Install it (on Debian: apt-get install postgresql-%s-cron), add '
                          'pg_cron to shared_preload_libraries and cron.database_name = %L to '
                          'postgresql.conf, restart, and run: CREATE EXTENSION pg_cron;',
                          current_setting('server_version_num')::int / 10000, current_database());
    ELSIF cron_database <> current_database() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('pg_cron lives in another database, "%s"', cron_database),
            HINT = format('Call dpsynth_materialize without schedule and retrain_epsilon. Then, '
                          'as a superuser in database "%s", run: '
                          'CREATE EXTENSION IF NOT EXISTS pg_cron; '
                          'SELECT cron.schedule_in_database(%L, %L, %L, %L, %L);',
                          cron_database, format('dpsynth %s.%s', current_database(), entry.target),
                          entry.schedule,
                          format('SELECT @extschema@.dpsynth_refresh(%L::regclass, %L::float8)',
                                 entry.target, entry.retrain_epsilon),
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
    PERFORM cron.schedule('dpsynth_refresh_' || entry.id, entry.schedule,
                          dpsynth.cron_command(entry.id));
END $$;
COMMENT ON FUNCTION dpsynth.schedule_refresh IS
    'Gives a materialized table its job in pg_cron, or says what that needs';

CREATE OR REPLACE FUNCTION dpsynth.remove_cron_job() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Without the extension, a schema named cron could be anybody's.
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        DELETE FROM cron.job WHERE command = dpsynth.cron_command(OLD.id);
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.schedule := NULL;
    NEW.retrain_epsilon := NULL;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION dpsynth.remove_cron_job IS
    'Ends a schedule when it is unset, or its table or model is dropped';
CREATE OR REPLACE TRIGGER remove_cron_job
BEFORE DELETE OR UPDATE OF schedule, model ON dpsynth.materialization_store
FOR EACH ROW WHEN (OLD.schedule IS NOT NULL) EXECUTE FUNCTION dpsynth.remove_cron_job();
REVOKE ALL ON FUNCTION dpsynth.fill_statement, dpsynth.remove_cron_job FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth_materialize(
    model regclass, target text, n bigint DEFAULT NULL, schedule text DEFAULT NULL,
    retrain_epsilon float8 DEFAULT NULL
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_materialize IS
    'Creates a plain table of synthetic rows, refreshed through pg_cron if a schedule is given';

CREATE OR REPLACE FUNCTION dpsynth_refresh(target regclass, retrain_epsilon float8 DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_refresh IS
    'Gives a materialized table new rows; free unless retrain_epsilon is given';

CREATE OR REPLACE FUNCTION dpsynth_unschedule(target regclass) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_unschedule IS
    'Stops the scheduled refreshes of a materialized table; false if it had none';

CREATE OR REPLACE FUNCTION dpsynth.refresh_on_schedule(materialization bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT @extschema@.dpsynth_refresh(target, retrain_epsilon)
    FROM (SELECT) AS always
    LEFT JOIN dpsynth.materializations ON id OPERATOR(pg_catalog.=) materialization
$$;
COMMENT ON FUNCTION dpsynth.refresh_on_schedule IS
    'One scheduled refresh, with its retraining; an error if the table is out of reach';

