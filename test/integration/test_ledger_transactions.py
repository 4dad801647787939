"""The ledger beside the caller's transaction: never a refund, an overspend or a hang."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from psycopg import errors

from clusters import wait_until
from spending import balance, is_blocked, load, one, refused, set_cap, total, train

WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'dpsynth ledger'"


def first_row(session, query):
    return lambda: session.execute(query).fetchone()


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_caps_and_charges_act_at_once_and_outlive_rollback(db, connect, level):
    load(db, "t")
    db.execute(f"BEGIN ISOLATION LEVEL {level}")
    assert balance(db, "t") is None
    set_cap(db, "t", 12)
    train(db, "t", 11)
    assert balance(db, "t") == balance(connect(), "t") == (11, 12)
    db.execute("SAVEPOINT before")
    set_cap(db, "t", 11.5)
    refused(db, "t", 6)
    db.execute("ROLLBACK TO before")
    train(db, "t", 0.5)
    db.execute("ROLLBACK")
    assert balance(db, "t") == (total(11, 0.5), 11.5)
    assert one(db, "SELECT count(*) FROM dpsynth.models") == 0


def test_an_old_snapshot_sees_other_sessions_charges(db, connect):
    load(db, "t")
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    train(connect(), "t", 9)
    refused(db, "t", 6)


@pytest.mark.parametrize("temporary", [False, True])
def test_loading_and_rolling_back_does_not_reset_a_budget(db, temporary):
    db.execute("BEGIN")
    load(db, "t", temporary)
    set_cap(db, "t", 3)
    train(db, "t", 2)
    db.execute("ROLLBACK")
    load(db, "t", temporary)
    assert balance(db, "t") == (2, 3)
    refused(db, "t", 2.5)


def test_a_rolled_back_rename_leaves_the_charge_on_the_old_name(db):
    load(db, "t")
    db.execute("BEGIN; ALTER TABLE t RENAME TO u")
    train(db, "u", 9)
    db.execute("ROLLBACK; DROP TABLE t")
    load(db, "t")
    refused(db, "t", 6)


def test_create_extension_in_the_same_transaction(db):
    load(db, "t")
    db.execute("DROP EXTENSION dpsynth")
    db.execute("BEGIN; CREATE EXTENSION dpsynth")
    assert one(db, "SHOW search_path") == '"$user", public'
    set_cap(db, "t", 3)
    db.execute("SELECT dpsynth_grant_budget('t', 'pg_monitor'); SAVEPOINT before")
    with pytest.raises(errors.ActiveSqlTransaction, match="Commit CREATE EXTENSION first"):
        train(db, "t", 1)
    db.execute("ROLLBACK TO before; COMMIT")
    train(db, "t", 1)
    assert balance(db, "t") == (1, 3)


def test_read_only_transactions_are_refused(db):
    load(db, "t")
    db.execute("SET default_transaction_read_only = on")
    for action in (train, set_cap):
        with pytest.raises(errors.ReadOnlySqlTransaction):
            action(db, "t", 1)
    assert balance(db, "t") is None


def test_database_settings_do_not_stop_or_bend_the_worker(db, database):
    load(db, "t")
    for setting in [
        "default_transaction_read_only = on",
        "default_transaction_isolation = serializable",
        "extra_float_digits = -15",
        "role = pg_monitor",
        "quote_all_identifiers = on",
    ]:
        db.execute(f"ALTER DATABASE {database} SET {setting}")
    train(db, "t", 1.25)
    assert balance(db, "t") == (1.25, 10)


def test_a_caller_that_locked_the_ledger_is_refused(db):
    load(db, "t")
    db.execute("BEGIN; CLUSTER dpsynth.ledger_store USING ledger_store_pkey")
    with pytest.raises(errors.ObjectInUse):
        train(db, "t", 1)


def test_a_lock_queued_behind_the_caller_does_not_stop_the_worker(db, connect):
    load(db, "t")
    locker, observer = connect(), connect()
    db.execute("BEGIN; TABLE dpsynth.ledger")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(locker.execute, "BEGIN; LOCK dpsynth.ledger_store; COMMIT")
        wait_until(lambda: is_blocked(observer, locker))
        try:
            train(db, "t", 1)
        finally:
            db.execute("COMMIT")
        waiting.result()
    assert balance(db, "t") == (1, 10)


def test_waiting_for_a_locked_ledger_obeys_lock_timeout(db, connect):
    load(db, "t")
    locker = connect()
    locker.execute("BEGIN; LOCK dpsynth.ledger_store IN SHARE MODE")
    db.execute("SET lock_timeout = '50ms'")
    with pytest.raises(errors.LockNotAvailable):
        train(db, "t", 1)
    locker.execute("COMMIT")
    assert balance(db, "t") is None


def test_an_open_transaction_does_not_block_other_spenders(db, connect):
    load(db, "t")
    db.execute("BEGIN")
    set_cap(db, "t", 5)
    train(db, "t", 1)
    db.execute("SELECT dpsynth_grant_budget('t', 'pg_monitor')")
    other = connect(options="-c lock_timeout=20s")
    set_cap(other, "t", 6)
    train(other, "t", 1)
    assert balance(db, "t") == (total(1, 1), 6)


def test_a_failing_worker_fails_the_training(db):
    load(db, "t")
    db.execute("ALTER TABLE dpsynth.ledger_store ADD CHECK (epsilon > 1)")
    with pytest.raises(errors.CheckViolation, match="could not write the privacy ledger"):
        train(db, "t", 1)
    assert one(db, "SELECT count(*) FROM dpsynth.models") == 0
    train(db, "t", 2)


@pytest.mark.parametrize("victim", ["caller", "worker"])
def test_interrupting_a_charge_leaves_no_worker_and_no_model(db, connect, victim):
    load(db, "t")
    db.execute(
        "CREATE FUNCTION stall() RETURNS bool RETURN pg_sleep(60) IS NOT NULL;"
        "ALTER TABLE dpsynth.ledger_store ADD CHECK (stall())"
    )
    caller = connect()
    with ThreadPoolExecutor() as pool:
        training = pool.submit(train, caller, "t", 1)
        worker = wait_until(first_row(db, WORKERS + " AND wait_event = 'PgSleep'"))
        if victim == "caller":
            caller.cancel()
        else:
            db.execute("SELECT pg_terminate_backend(%s)", worker)
        expected = errors.QueryCanceled if victim == "caller" else errors.StatementCompletionUnknown
        assert isinstance(training.exception(), expected)
    assert db.execute(WORKERS).fetchone() is None
    assert one(db, "SELECT count(*) FROM dpsynth.models") == 0
    set_cap(db, "t", 1)


def test_a_prepared_transaction_keeps_no_hold_on_the_ledger(new_cluster):
    with new_cluster({"max_prepared_transactions": 1}).connect() as db:
        db.execute("CREATE EXTENSION dpsynth")
        load(db, "t")
        db.execute("BEGIN")
        train(db, "t", 1)
        db.execute("PREPARE TRANSACTION 'first'")
        train(db, "t", 2)
        db.execute("ROLLBACK PREPARED 'first'")
        assert balance(db, "t") == (total(1, 2), 10)


def test_no_row_is_read_until_a_synchronous_standby_has_the_charge(new_cluster):
    cluster = new_cluster({"synchronous_standby_names": "absent", "synchronous_commit": "local"})
    with cluster.connect() as db, cluster.connect() as caller, ThreadPoolExecutor() as pool:
        db.execute("CREATE EXTENSION dpsynth")
        load(db, "t")
        training = pool.submit(train, caller, "t", 1)
        worker = wait_until(first_row(db, WORKERS + " AND wait_event = 'SyncRep'"))
        db.execute("SELECT pg_terminate_backend(%s)", worker)
        assert isinstance(training.exception(), errors.StatementCompletionUnknown)
        assert one(db, "SELECT count(*) FROM dpsynth.models") == 0


def test_no_free_worker_slot_fails_closed(new_cluster):
    with new_cluster({"max_worker_processes": 0}).connect() as db:
        db.execute("CREATE EXTENSION dpsynth")
        load(db, "t")
        with pytest.raises(errors.InsufficientResources, match="max_worker_processes"):
            train(db, "t", 1)
        assert one(db, "SELECT count(*) FROM dpsynth.ledger") == 0
        assert one(db, "SELECT count(*) FROM dpsynth.models") == 0


@pytest.mark.parametrize(("spent_before", "winners"), [([], 3), ([8], 1)])
def test_sixteen_sessions_race_for_the_last_of_a_budget(db, connect, spent_before, winners):
    db.execute(
        "CREATE TABLE t (flag bool) PARTITION BY LIST (flag);"
        "CREATE TABLE part PARTITION OF t DEFAULT; CREATE VIEW v AS TABLE t"
    )
    for epsilon in spent_before:
        train(db, "t", epsilon)
    sessions = [connect() for _ in range(16)]
    start = Barrier(len(sessions))

    def race(number):
        if number % 2:
            sessions[number].execute("SET default_transaction_isolation = 'repeatable read'")
        start.wait()
        try:
            return train(sessions[number], ["t", "part", "v"][number % 3], 5)
        except errors.ConfigurationLimitExceeded:
            return None

    with ThreadPoolExecutor(len(sessions)) as pool:
        models = [model for model in pool.map(race, range(len(sessions))) if model]
    assert len(models) == winners
    assert balance(db, "t") == (total(*spent_before, *[5] * winners), 10)
    charged = "SELECT count(*) FROM dpsynth.models m JOIN dpsynth.ledger l ON l.id = m.ledger_id"
    assert one(db, charged + " WHERE l.epsilon = 5") == winners


def test_a_view_cannot_be_redefined_until_its_training_ends(db, connect):
    load(db, "t")
    db.execute("CREATE VIEW inner_view AS TABLE t; CREATE VIEW v AS TABLE inner_view; BEGIN")
    train(db, "v", 1)
    with pytest.raises(errors.LockNotAvailable):
        connect(options="-c lock_timeout=20ms").execute(
            "CREATE OR REPLACE VIEW inner_view AS TABLE t UNION ALL TABLE t"
        )


def test_a_partition_attached_between_charge_and_scan_is_not_read_for_free(db, connect):
    db.execute("CREATE TABLE t (flag bool, person int) PARTITION BY LIST (flag)")
    load(db, "late")
    db.execute(
        "CREATE FUNCTION gate() RETURNS bool RETURN pg_advisory_xact_lock(1) IS NOT NULL;"
        "ALTER TABLE dpsynth.ledger_store ADD CHECK (gate()); SELECT pg_advisory_lock(1)"
    )
    with ThreadPoolExecutor() as pool:
        training = pool.submit(train, connect(), "t", 1)
        wait_until(
            first_row(db, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
        )
        db.execute("ALTER TABLE t ATTACH PARTITION late DEFAULT")
        db.execute("SELECT pg_advisory_unlock(1)")
        assert isinstance(training.exception(), errors.SerializationFailure)
    assert one(db, "SELECT count(*) FROM dpsynth.models") == 0
