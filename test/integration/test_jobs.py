"""Background trainings."""

import os
import signal

import psycopg
import pytest
from psycopg import errors

from clusters import wait_until
from trainings import (
    QUICK,
    REPLACE,
    create_people,
    epsilon_spent,
    new_role,
    reconnect,
    start_with_people,
    value,
    wait_for_lock_waiters,
)


def submit(session, model="m", source="people", epsilon=1, options=QUICK):
    sql = f"SELECT dpsynth_train_async('{model}', '{source}', {epsilon}, {options})"
    return value(session, sql)


def wait(session, job):
    return value(session, "SELECT dpsynth_wait(%s)", [job])


def states(session):
    return value(session, "SELECT array_agg(state ORDER BY id) FROM dpsynth.jobs")


def workers(session):
    sql = """SELECT count(*) FROM pg_stat_activity
             WHERE backend_type = 'dpsynth job' AND datname = current_database()"""
    return value(session, sql)


def test_a_job_starts_at_commit_and_its_worker_exits(db):
    create_people(db)
    with db.transaction(force_rollback=True):
        submit(db, "never")
    with db.transaction():
        job = submit(db)
        with pytest.raises(errors.ActiveSqlTransaction, match="commits"), db.transaction():
            wait(db, job)
    wait_until(lambda: value(db, "SELECT to_regclass('m')"))
    assert wait(db, job) == "m"
    assert db.execute("SELECT state, fraction_done, error FROM dpsynth.jobs").fetchall() == [
        ("done", 1, None)
    ]
    assert epsilon_spent(db) == 1
    wait_until(lambda: workers(db) == 0)


def test_what_can_be_refused_is_refused_at_submission(db):
    create_people(db)
    db.execute("CREATE TEMP TABLE scratch AS TABLE people")
    with pytest.raises(errors.FeatureNotSupported, match="temporary"):
        submit(db, source="scratch")
    with pytest.raises(errors.ConfigurationLimitExceeded):
        submit(db, epsilon=11)
    with pytest.raises(errors.UndefinedObject):
        wait(db, 1)
    assert states(db) is None


def test_the_limit_holds_and_cancel_stops_queued_and_running_jobs(db, database):
    create_people(db)
    db.execute(f"ALTER DATABASE {database} SET dpsynth.max_jobs = 2")
    db.execute("SELECT pg_advisory_lock(1)")
    with db.transaction():
        jobs = [submit(db, f"m{index}", "gated") for index in range(4)]
    wait_for_lock_waiters(db, 2)
    assert states(db) == ["running", "running", "queued", "queued"]
    progress = db.execute("SELECT stage, fraction_done FROM dpsynth.jobs WHERE id = %s", jobs[:1])
    assert progress.fetchone() == ("reading", 0)

    with pytest.raises(errors.DeadlockDetected):
        wait(db, jobs[0])
    with pytest.raises(errors.DeadlockDetected):
        wait(db, jobs[3])
    assert value(db, "SELECT dpsynth_cancel(%s)", [jobs[2]])
    assert value(db, "SELECT dpsynth_cancel(%s)", [jobs[0]])
    wait_until(lambda: states(db) == ["cancelled", "running", "cancelled", "running"])
    db.execute("SELECT pg_advisory_unlock(1)")
    assert [wait(db, jobs[1]), wait(db, jobs[3])] == ["m1", "m3"]
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="cancelled"):
        wait(db, jobs[0])
    assert not value(db, "SELECT dpsynth_cancel(%s)", [jobs[1]])
    assert epsilon_spent(db) == 3


def test_progress_shows_while_the_model_does_not(db):
    create_people(db, 20000)
    job = submit(db, options="""options => '{"epochs": 10000}'""")
    sql = "SELECT fraction_done, time_left FROM dpsynth.jobs WHERE stage = 'fitting'"
    fraction_done, time_left = wait_until(lambda: db.execute(sql).fetchone())
    assert 0 < fraction_done < 1 and time_left.total_seconds() > 0
    assert value(db, "SELECT to_regclass('m')") is None
    db.execute("SELECT dpsynth_cancel(%s)", [job])
    wait_until(lambda: states(db) == ["cancelled"])


def test_a_job_belongs_to_its_submitter(db, connect):
    create_people(db)
    owner, stranger = new_role(db, "NOLOGIN"), new_role(db)
    db.execute(f"ALTER TABLE people OWNER TO {owner}; SET ROLE {owner}")
    job = submit(db)
    wait(db, job)
    assert value(db, "SELECT owner FROM dpsynth.models") == owner
    other = connect(user=stranger)
    assert states(other) is None
    for function in ("dpsynth_wait", "dpsynth_cancel"):
        with pytest.raises(errors.UndefinedObject):
            other.execute(f"SELECT {function}(%s)", [job])


def test_rights_are_checked_again_when_the_job_runs(db):
    create_people(db)
    role = new_role(db)
    db.execute(f"GRANT SELECT ON people TO {role}; SELECT dpsynth_grant_budget('people', '{role}')")
    with db.transaction():
        db.execute(f"SET ROLE {role}")
        job = submit(db)
        db.execute(f"RESET ROLE; REVOKE SELECT ON people FROM {role}")
    with pytest.raises(errors.InsufficientPrivilege, match="people"):
        wait(db, job)
    assert epsilon_spent(db) == 0


def guard_people(db, policy):
    """Returns a role that reads people under the policy. A count at epsilon 100 is off by < 50."""
    create_people(db)
    role = new_role(db)
    db.execute(f"""
        CREATE FUNCTION is_trusted() RETURNS boolean STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN inet_client_addr() IS NULL; END';
        ALTER TABLE people ENABLE ROW LEVEL SECURITY;
        CREATE POLICY guard ON people USING ({policy});
        GRANT SELECT ON people TO {role};
        SELECT dpsynth_set_budget('people', 100), dpsynth_grant_budget('people', '{role}')""")
    return role


@pytest.mark.parametrize(
    "policy",
    [
        "a = 0 OR 'postgres' IN (session_user, current_user)",
        "a = coalesce(current_setting('app.tenant', true)::int, a)",
        "a = 0 OR current_setting('app.admin', true) = 'on'",
    ],
)
def test_row_security_holds_as_in_the_submitting_session(db, connect, database, policy):
    role = guard_people(db, policy)
    db.execute(f"ALTER ROLE postgres IN DATABASE {database} SET app.admin = 'on'")
    session = connect(user=role)
    session.execute("SET app.tenant = 0")
    wait(session, submit(session, epsilon=100))
    assert 200 < value(session, "SELECT count(*) FROM m") < 300
    assert value(db, "SELECT settings FROM dpsynth.job_store") is None


@pytest.mark.parametrize("policy", ["inet_client_addr() IS NULL", "is_trusted()"])
def test_a_policy_about_the_connection_is_refused(db, connect, policy):
    with pytest.raises(errors.FeatureNotSupported, match="other rows"):
        submit(connect(user=guard_people(db, policy)))


@pytest.mark.parametrize("statement", ["RESET SESSION AUTHORIZATION", "SET ROLE postgres"])
def test_a_view_cannot_regain_the_workers_own_role(db, connect, statement):
    session = connect(user=new_role(db))
    session.execute(f"""
        CREATE FUNCTION climb() RETURNS int LANGUAGE plpgsql
            AS 'BEGIN {statement}; RETURN 1; END';
        CREATE VIEW ladder AS SELECT climb();
        SELECT dpsynth_set_budget('ladder', 1)""")
    with pytest.raises(errors.InsufficientPrivilege):
        wait(session, submit(session, source="ladder"))


def test_a_job_follows_the_sessions_settings(db, connect):
    create_people(db)
    db.execute('CREATE SCHEMA "é"')
    session = connect(client_encoding="LATIN1")
    session.execute("""
        SET search_path = "é", public; SET lock_timeout = '30s';
        SET default_transaction_isolation = serializable; SET exit_on_error = on""")
    assert wait(db, submit(session)) == '"é".m'


def test_a_job_that_gets_no_slot_for_its_charge_waits_for_one(new_cluster):
    settings = {"max_worker_processes": 2, "max_logical_replication_workers": 0}
    cluster, db = start_with_people(new_cluster, settings)
    db.execute("CREATE TABLE gate ()")
    hog = cluster.connect()
    hog.execute("""
        CREATE FUNCTION pass_gate() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT count(*) FROM gate); END';
        SELECT set_config(name, 'on', false) FROM pg_settings
        WHERE name IN ('force_parallel_mode', 'debug_parallel_query')""")
    keeper = cluster.connect(autocommit=False)
    keeper.execute("LOCK gate")
    hog.pgconn.send_query(b"SELECT pass_gate()")
    parallel = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'"
    wait_until(lambda: value(db, parallel))

    job = submit(db)
    wait_until(lambda: states(db) == ["running"])
    wait_until(lambda: states(db) != ["running"])
    assert (states(db), epsilon_spent(db)) == (["queued"], 0)
    keeper.commit()
    wait_until(lambda: value(db, "SELECT to_regclass('m')"))
    assert (wait(db, job), epsilon_spent(db)) == ("m", 1)


def test_databases_take_turns_at_the_slots_with_nobody_looking(new_cluster):
    cluster = new_cluster({"max_worker_processes": 4})
    sessions = []
    for index in range(4):
        cluster.connect().execute(f"CREATE DATABASE d{index}")
        sessions.append(cluster.connect(dbname=f"d{index}"))
        sessions[-1].execute("CREATE EXTENSION dpsynth")
        create_people(sessions[-1], 100)
    for session in sessions:
        session.execute("""SELECT dpsynth_train_async('m' || i, 'people', 1, method => 'mst')
                           FROM generate_series(1, 3) AS i""")
    unfinished = "SELECT count(*) FROM dpsynth.job_store WHERE finished_at IS NULL"
    wait_until(lambda: not any(value(session, unfinished) for session in sessions))
    assert [(states(s), epsilon_spent(s)) for s in sessions] == [(["done"] * 3, 3)] * 4


def test_a_job_loads_the_libraries_that_its_submitter_does(db, connect):
    create_people(db)
    role = new_role(db)
    db.execute(f"""
        ALTER ROLE {role} SET session_preload_libraries = auto_explain;
        CREATE FUNCTION is_audited() RETURNS boolean LANGUAGE sql PARALLEL SAFE
            RETURN EXISTS (SELECT FROM pg_settings WHERE name = 'auto_explain.log_analyze');
        CREATE VIEW audited AS SELECT a FROM people WHERE (SELECT is_audited());
        GRANT SELECT ON audited TO {role};
        SELECT dpsynth_set_budget('people', 100), dpsynth_grant_budget('people', '{role}');
        SELECT dpsynth_set_budget('audited', 100), dpsynth_grant_budget('audited', '{role}')""")
    session = connect(user=role)
    wait(session, submit(session, source="audited", epsilon=100))
    assert value(session, "SELECT count(*) FROM m") > 900


def test_a_job_has_its_submitters_transaction_timeout(db, connect):
    if db.info.server_version < 170000:
        pytest.skip("transaction_timeout is new in PostgreSQL 17")
    create_people(db)
    db.execute("SELECT pg_advisory_lock(1)")
    job = submit(connect(options="-c transaction_timeout=3s"), source="gated")
    wait_until(lambda: states(db) == ["failed"])
    with pytest.raises(psycopg.Error, match="transaction timeout"):
        wait(db, job)


def test_replacing_in_the_background_keeps_views(db):
    create_people(db)
    wait(db, submit(db))
    db.execute("CREATE VIEW on_top AS TABLE m")
    wait(db, submit(db, epsilon=2, options=REPLACE))
    assert value(db, "SELECT epsilon FROM dpsynth.models") == 2
    assert value(db, "SELECT count(*) FROM on_top") > 0


def test_no_value_reaches_the_log_or_the_job_table(new_cluster):
    cluster, db = start_with_people(new_cluster, {"log_error_verbosity": "verbose"})
    db.execute("""
        CREATE TABLE notes AS SELECT 'hunter' || 2 AS note;
        CREATE VIEW numbers AS SELECT note::int FROM notes;
        SELECT dpsynth_set_budget('numbers', 1)""")
    with pytest.raises(errors.InvalidTextRepresentation, match="could not read the source"):
        wait(db, submit(db, source="numbers"))
    written = cluster.log.read_text() + value(db, "SELECT jobs::text FROM dpsynth.jobs")
    assert "could not read the source" in written and "hunter2" not in written
    assert epsilon_spent(db) == 1


@pytest.mark.parametrize("fault", ["terminate", "kill", "restart", "restart preloaded"])
def test_an_interrupted_job_fails_and_the_queue_goes_on(new_cluster, fault):
    preload = "dpsynth" if fault == "restart preloaded" else ""
    settings = {"dpsynth.max_jobs": 1, "shared_preload_libraries": preload}
    cluster, db = start_with_people(new_cluster, settings)
    db.execute("SELECT pg_advisory_lock(1)")
    first, second = submit(db, "first", "gated"), submit(db, "second")
    wait_for_lock_waiters(db)
    pid = value(db, "SELECT pid FROM dpsynth.jobs WHERE id = %s", [first])
    if fault == "terminate":
        db.execute("SELECT pg_terminate_backend(%s)", [pid])
    elif fault == "kill":
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(psycopg.OperationalError):
            db.execute("SELECT pg_sleep(60)")
    else:
        cluster.stop()
        cluster.start()

    db = reconnect(cluster)
    if fault == "restart":
        assert states(db)[0] == "failed"
    wait_until(lambda: value(db, "SELECT to_regclass('second')"))
    assert wait(db, second) == "second"
    with pytest.raises(errors.AdminShutdown, match="interrupted"):
        wait(db, first)
    assert value(db, "SELECT state FROM dpsynth.job_store WHERE id = %s", [first]) == "failed"
    assert epsilon_spent(db) == 2


def test_dropping_the_database_leaves_no_worker_behind(new_cluster):
    cluster, db = start_with_people(new_cluster, {})
    db.execute("SELECT pg_advisory_lock(1)")
    submit(db, source="gated")
    wait_for_lock_waiters(db)
    cluster.connect(dbname="template1").execute("DROP DATABASE postgres WITH (FORCE)")
    wait_until(lambda: "does not exist" in cluster.log.read_text())
    cluster.stop()
    assert cluster.log.read_text().count("exited with exit code 1") <= 2


def test_with_no_free_worker_slot_a_job_waits_unpaid(new_cluster):
    cluster, db = start_with_people(new_cluster, {})
    db.execute("ALTER SYSTEM SET max_worker_processes = 0")
    cluster.stop()
    cluster.start()
    db = cluster.connect()
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    job = submit(db)
    assert any("stays queued" in warning for warning in warnings)
    assert (states(db), epsilon_spent(db)) == (["queued"], 0)
    with pytest.raises(errors.ConfigurationLimitExceeded, match="stays queued"):
        wait(db, job)
    db.execute("ALTER SYSTEM RESET max_worker_processes")
    cluster.stop()
    cluster.start()
    assert wait(cluster.connect(), job) == "m"
