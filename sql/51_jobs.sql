-- Background trainings.

CREATE SEQUENCE IF NOT EXISTS dpsynth.job_ids;
CREATE TABLE IF NOT EXISTS dpsynth.job_store (
    id bigint PRIMARY KEY DEFAULT pg_catalog.nextval('dpsynth.job_ids'),
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    model_name text NOT NULL,
    model dpsynth.relation_id,
    source dpsynth.relation_id,
    epsilon float8 NOT NULL,
    delta float8 NOT NULL,
    method text NOT NULL,
    options jsonb NOT NULL,
    submitted_by dpsynth.role_id NOT NULL,
    session_role dpsynth.role_id NOT NULL,
    settings text[],
    privileged_settings text[],
    submitted_in xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(),
    submitted_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    started_at timestamptz,
    finished_at timestamptz,
    segment bigint,
    error_code text,
    error text,
    error_detail text,
    error_hint text,
    source_schema name,
    replicas int
);
CREATE INDEX IF NOT EXISTS job_store_state_id_idx
    ON dpsynth.job_store (state, id) WHERE state IN ('queued', 'running');
CREATE INDEX IF NOT EXISTS job_store_model_idx ON dpsynth.job_store (model);
CREATE INDEX IF NOT EXISTS job_store_source_idx ON dpsynth.job_store (source);
COMMENT ON TABLE dpsynth.job_store IS 'The rows behind dpsynth.jobs';
COMMENT ON COLUMN dpsynth.job_store.session_role IS 'The session user that submitted it';
COMMENT ON COLUMN dpsynth.job_store.settings IS 'The submitter''s settings, for the worker';
COMMENT ON COLUMN dpsynth.job_store.privileged_settings IS 'Those that only a superuser may set';
COMMENT ON COLUMN dpsynth.job_store.submitted_in IS 'The transaction that submitted it';
COMMENT ON COLUMN dpsynth.job_store.segment IS 'The shared memory that holds its live progress';
COMMENT ON COLUMN dpsynth.job_store.replicas IS 'For dpsynth_replicate_async; NULL for a training';
-- A restored queue would spend budget on every copy of the database.
SELECT pg_catalog.pg_extension_config_dump('dpsynth.job_store', 'WHERE finished_at IS NOT NULL');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.job_ids', '');

CREATE OR REPLACE FUNCTION dpsynth.job_status(
    job bigint, OUT interrupted boolean, OUT pid int, OUT stage text, OUT fraction_done float8
) LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_job_status';
COMMENT ON FUNCTION dpsynth.job_status IS 'The live progress of one of the current user''s jobs';

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE OR REPLACE VIEW dpsynth.jobs WITH (security_barrier) AS
SELECT id, CASE WHEN interrupted THEN 'failed' ELSE state END AS state, stage,
       CASE state WHEN 'done' THEN 1 WHEN 'queued' THEN 0 ELSE fraction_done END AS fraction_done,
       (clock_timestamp() - started_at) * (1 / nullif(fraction_done, 0) - 1) AS time_left,
       model_name, (SELECT oid::regclass FROM pg_class WHERE oid = model) AS model,
       (SELECT oid::regclass FROM pg_class WHERE oid = source) AS source,
       epsilon, delta, method, options,
       nullif(submitted_by::oid, 0)::regrole AS submitted_by,
       submitted_at, started_at, finished_at, pid,
       CASE WHEN interrupted THEN '57P01' ELSE error_code END AS error_code,
       CASE WHEN interrupted THEN 'the job was interrupted' ELSE error END AS error,
       error_detail, error_hint,
       state <> 'queued'
           OR submitted_in IS DISTINCT FROM pg_current_xact_id_if_assigned() AS committed,
       options ->> 'unit' AS unit, source_schema
FROM dpsynth.job_store,
     dpsynth.job_status(CASE WHEN state IN ('queued', 'running') THEN id END)
WHERE pg_has_role(submitted_by::oid, 'USAGE');
SET LOCAL search_path = @extschema@, pg_temp;
COMMENT ON VIEW dpsynth.jobs IS 'The background trainings of the current user';
COMMENT ON COLUMN dpsynth.jobs.id IS 'What dpsynth_train_async returned';
COMMENT ON COLUMN dpsynth.jobs.state IS 'queued, running, done, failed or cancelled';
COMMENT ON COLUMN dpsynth.jobs.stage IS 'What a running job is doing';
COMMENT ON COLUMN dpsynth.jobs.fraction_done IS 'From 0 to 1; it stays 0 while the source is read';
COMMENT ON COLUMN dpsynth.jobs.time_left IS 'An estimate, once the source has been read';
COMMENT ON COLUMN dpsynth.jobs.model_name IS 'The name that was asked for';
COMMENT ON COLUMN dpsynth.jobs.model IS 'The relation that a finished job made';
COMMENT ON COLUMN dpsynth.jobs.source IS 'What it trains on; NULL once that is dropped';
COMMENT ON COLUMN dpsynth.jobs.epsilon IS 'The epsilon that it charges when it starts';
COMMENT ON COLUMN dpsynth.jobs.delta IS 'The delta that it charges when it starts';
COMMENT ON COLUMN dpsynth.jobs.method IS 'The method of training, or replicate';
COMMENT ON COLUMN dpsynth.jobs.options IS 'The options of training';
COMMENT ON COLUMN dpsynth.jobs.submitted_by IS 'The role whose rights it runs with';
COMMENT ON COLUMN dpsynth.jobs.submitted_at IS 'When it was queued';
COMMENT ON COLUMN dpsynth.jobs.started_at IS 'When a worker took it';
COMMENT ON COLUMN dpsynth.jobs.finished_at IS 'When its outcome was recorded';
COMMENT ON COLUMN dpsynth.jobs.pid IS 'The worker of a running job';
COMMENT ON COLUMN dpsynth.jobs.error_code IS 'The SQLSTATE of the error that ended it';
COMMENT ON COLUMN dpsynth.jobs.error IS 'The message of that error';
COMMENT ON COLUMN dpsynth.jobs.error_detail IS 'The detail of that error';
COMMENT ON COLUMN dpsynth.jobs.error_hint IS 'The hint of that error';
COMMENT ON COLUMN dpsynth.jobs.committed IS 'False inside the transaction that submitted it';
COMMENT ON COLUMN dpsynth.jobs.unit IS 'What its epsilon protects; NULL for each row';
COMMENT ON COLUMN dpsynth.jobs.source_schema IS 'The schema that it trains on, in place of a source';

-- Settings may hold an application's secrets, so they are kept no longer than needed.
CREATE OR REPLACE FUNCTION dpsynth.finish_job(
    job bigint, state text, model regclass DEFAULT NULL, error_code text DEFAULT NULL,
    error text DEFAULT NULL, error_detail text DEFAULT NULL, error_hint text DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    UPDATE dpsynth.job_store
    SET state = $2, model = $3, error_code = $4, error = $5, error_detail = $6, error_hint = $7,
        finished_at = clock_timestamp(), segment = NULL, settings = NULL, privileged_settings = NULL
    WHERE id = job
$$;
COMMENT ON FUNCTION dpsynth.finish_job IS 'Records the outcome of a job';

CREATE OR REPLACE FUNCTION dpsynth.next_job(max_jobs bigint) RETURNS bigint LANGUAGE sql AS $$
    -- One worker chooses at a time, so that the count of running jobs holds. Submitting goes on.
    LOCK dpsynth.job_store IN SHARE UPDATE EXCLUSIVE MODE;
    SELECT dpsynth.finish_job(id, state, NULL, error_code, error)
    FROM dpsynth.jobs
    WHERE id = ANY (ARRAY(SELECT id FROM dpsynth.job_store WHERE state = 'running'))
      AND state = 'failed' AND finished_at IS NULL;
    SELECT id FROM dpsynth.job_store
    WHERE state = 'queued'
      AND (SELECT count(*) FROM dpsynth.job_store WHERE state = 'running') < max_jobs
    ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;
$$;
COMMENT ON FUNCTION dpsynth.next_job IS 'Fails interrupted jobs, and locks the next one to run';
REVOKE ALL ON FUNCTION dpsynth.finish_job, dpsynth.next_job FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth.find_job(job bigint) RETURNS dpsynth.jobs
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.jobs;
BEGIN
    SELECT * INTO entry FROM dpsynth.jobs WHERE id = job;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('job %s does not exist', coalesce(job::text, 'NULL')),
            HINT = 'dpsynth.jobs lists your jobs, once their transactions have committed.';
    END IF;
    RETURN entry;
END $$;
COMMENT ON FUNCTION dpsynth.find_job IS 'One row of dpsynth.jobs, or an error';

-- The deadlock detector cannot see a session that polls. A queued job has no worker of its own,
-- and is held up if all the running ones are.
CREATE OR REPLACE FUNCTION dpsynth.is_held_up_by_this_session(worker int) RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE waits(pid, blocker) AS (
        SELECT pid, pid FROM dpsynth.job_store, dpsynth.job_status(id)
        WHERE state = 'running' AND pid = coalesce(worker, pid)
        UNION SELECT pid, unnest(pg_blocking_pids(blocker)) FROM waits
    )
    SELECT bool_and(is_held_up)
    FROM (SELECT bool_or(blocker = pg_backend_pid()) FROM waits GROUP BY pid) AS workers(is_held_up)
$$;
COMMENT ON FUNCTION dpsynth.is_held_up_by_this_session IS
    'Whether a worker waits for a lock of this session, even through others; NULL if none runs';

CREATE OR REPLACE FUNCTION dpsynth.jobs_are_moving() RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_jobs_are_moving';
COMMENT ON FUNCTION dpsynth.jobs_are_moving IS
    'Whether a worker is at work in any database, and so will start the next when it ends';

CREATE OR REPLACE FUNCTION dpsynth_wait(job bigint) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.jobs := dpsynth.find_job(job);
    pause float8 := 0.005;
    is_held_up boolean;
    last_busy timestamptz := clock_timestamp();
BEGIN
    WHILE entry.state IN ('queued', 'running') LOOP
        is_held_up := dpsynth.is_held_up_by_this_session(entry.pid);
        IF pg_is_in_recovery() OR dpsynth.jobs_are_moving() THEN
            last_busy := clock_timestamp();
        END IF;
        IF NOT entry.committed THEN
            RAISE active_sql_transaction USING
                MESSAGE = format('job %s cannot start until this transaction commits', job),
                HINT = 'Commit before waiting, or use dpsynth_train.';
        ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
            RAISE active_sql_transaction USING
                MESSAGE = format('this transaction''s snapshot would never show job %s end', job),
                HINT = 'Wait in a READ COMMITTED transaction.';
        ELSIF is_held_up THEN
            RAISE deadlock_detected USING
                MESSAGE = format('job %s is waiting for a lock that this transaction holds', job),
                HINT = 'Commit before waiting. The job goes on.';
        ELSIF entry.state = 'queued' AND clock_timestamp() - last_busy > interval '10 seconds' THEN
            RAISE configuration_limit_exceeded USING
                MESSAGE = format('no worker is taking job %s, which stays queued', job),
                HINT = 'Raise max_worker_processes, or dpsynth.max_jobs if it is 0.';
        END IF;
        PERFORM pg_sleep(pause);
        pause := least(pause * 1.2, 0.1);
        entry := dpsynth.find_job(job);
    END LOOP;
    IF entry.state <> 'done' THEN
        -- A cancel's own SQLSTATE would pass for a cancel of the wait, and slip past WHEN OTHERS.
        RAISE USING
            ERRCODE = CASE entry.state WHEN 'failed' THEN entry.error_code ELSE '55000' END,
            MESSAGE = CASE entry.state
                      WHEN 'failed' THEN format('job %s failed: %s', job, entry.error)
                      ELSE format('job %s was cancelled', job) END,
            DETAIL = coalesce(entry.error_detail, 'Any charge that it made stays in the ledger.'),
            HINT = coalesce(entry.error_hint, 'Submit it again with dpsynth_train_async.');
    END IF;
    RETURN entry.model;
END $$;
COMMENT ON FUNCTION dpsynth_wait IS 'Waits for a job and returns its model, or raises its error';

CREATE OR REPLACE FUNCTION dpsynth_train_async(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train_async IS
    'Queues a dpsynth_train for a background worker, which starts at commit, and returns its id';

CREATE OR REPLACE FUNCTION dpsynth_train_schema_async(
    target text, source regnamespace, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train_schema_async IS
    'Queues a dpsynth_train_schema for a background worker, and returns its id';

CREATE OR REPLACE FUNCTION dpsynth_cancel(job bigint) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_cancel IS
    'Stops a queued or running job; false if it had already ended';

