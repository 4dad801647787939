"""dpsynth_train: interrupts, clean-up, concurrency, settings and remote sources."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg import errors

from clusters import wait_until
from trainings import (
    QUICK,
    create_people,
    epsilon_spent,
    value,
    wait_for_lock_waiters,
)

ENDLESS = """options => '{"epochs": 10000, "batch_size": 1}'"""


def thread_count(session):
    return len(list(Path(f"/proc/{session.info.backend_pid}/task").iterdir()))


def test_a_timeout_in_the_scan_stays_a_timeout_and_stays_charged(db, connect):
    create_people(db)
    connect().execute("SELECT pg_advisory_lock(1)")
    # The timeout starts with the scan, so that a slow charge cannot trip it.
    db.execute("""
        CREATE FUNCTION impatient() RETURNS boolean SET lock_timeout = '10ms'
            RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL;
        CREATE OR REPLACE VIEW gated AS SELECT * FROM people WHERE impatient();
        SELECT dpsynth_set_budget('gated', 10)""")
    with pytest.raises(errors.LockNotAvailable, match="lock timeout"):
        db.execute("SELECT dpsynth_train('m', 'gated', 1)")
    assert epsilon_spent(db) == 1


def test_long_work_reports_progress_and_a_cancel_ends_its_threads(db):
    create_people(db, 20000)
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("SET dpsynth.threads = 2")
    with ThreadPoolExecutor() as pool:
        training = pool.submit(db.execute, f"SELECT dpsynth_train('m', 'people', 1, {ENDLESS})")
        try:
            wait_until(lambda: any("% done: fitting" in notice for notice in notices))
            wait_until(lambda: thread_count(db) == 2)
        finally:
            db.cancel()
        with pytest.raises(errors.QueryCanceled, match="user request"):
            training.result()
    wait_until(lambda: thread_count(db) == 1)


def test_neither_errors_nor_successes_leak_memory(db):
    create_people(db)
    db.execute(f"""
        CREATE VIEW broken AS SELECT a, b, 1 / (3 - a) AS c FROM people;
        SELECT dpsynth_set_budget('broken', 1000, 1e-3), dpsynth_set_budget('people', 1000);
        CREATE FUNCTION memory_after(source regclass, times int) RETURNS bigint
        LANGUAGE plpgsql AS $$
        BEGIN
            FOR attempt IN 1..times LOOP
                BEGIN
                    PERFORM dpsynth_drop(dpsynth_train('m', source, 1, {QUICK}));
                EXCEPTION WHEN division_by_zero THEN
                END;
            END LOOP;
            RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);
        END $$""")
    for source in ("broken", "people"):
        warm = value(db, "SELECT memory_after(%s, 2)", [source])
        assert value(db, "SELECT memory_after(%s, 10)", [source]) < warm + 1_000_000
    assert epsilon_spent(db) == 24


def test_two_trainings_of_one_name_pay_once_and_the_source_stays_locked(db, connect):
    create_people(db)
    db.execute("SELECT pg_advisory_lock(1); SET lock_timeout = '50ms'")
    with ThreadPoolExecutor() as pool:
        sql = f"SELECT dpsynth_train('m', 'gated', 1, {QUICK})"
        trainings = [pool.submit(connect().execute, sql) for _ in range(2)]
        try:
            wait_for_lock_waiters(db, 2)
            with pytest.raises(errors.LockNotAvailable):
                db.execute("ALTER TABLE people ADD c int")
        finally:
            db.execute("SELECT pg_advisory_unlock(1)")
        outcomes = {type(training.exception()) for training in trainings}
    assert outcomes == {type(None), errors.DuplicateTable}
    assert epsilon_spent(db) == 1


def test_a_source_above_the_memory_setting_keeps_its_size_and_shape(db):
    create_people(db, 300000)
    db.execute("SET dpsynth.training_memory = '1MB'")
    db.execute(f"SELECT dpsynth_train('m', 'people', 5, {QUICK})")
    count, share = db.execute("SELECT count(*), avg((a = 0)::int) FROM m").fetchone()
    assert 290000 < count < 310000 and 0.15 < share < 0.35


def test_a_table_partitioned_over_two_other_servers(db, new_cluster):
    db.execute("""
        CREATE EXTENSION postgres_fdw;
        CREATE TABLE visits (region text, person int, spent int) PARTITION BY LIST (region)""")
    shards = {"north": new_cluster(), "south": new_cluster()}
    for region, shard in shards.items():
        shard.connect().execute(f"""
            CREATE TABLE visits AS
            SELECT '{region}' AS region, i % 1000 AS person, i % 7 AS spent
            FROM generate_series(1, 2000) AS i""")
        db.execute(f"""
            CREATE SERVER {region} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host '{shard.host}', dbname 'postgres', fetch_size '1000', async_capable 'true');
            CREATE USER MAPPING FOR postgres SERVER {region};
            CREATE FOREIGN TABLE {region} PARTITION OF visits FOR VALUES IN ('{region}')
                SERVER {region} OPTIONS (table_name 'visits')""")
    db.execute("SELECT dpsynth_set_budget('visits', 200)")

    # Each person has two rows on each server, and only one of the four may count.
    options = '{"epochs": 1, "unit": "person", "max_rows_per_unit": 1}'
    call = "SELECT dpsynth_train(%s, 'visits', 100, options => %s)"
    db.execute(call, ["m", options])
    count, north = db.execute("SELECT count(*), avg((region = 'north')::int) FROM m").fetchone()
    assert 950 < count < 1050 and 0.3 < north < 0.7

    shards["south"].stop()
    with pytest.raises(errors.OperationalError, match="south"):
        db.execute(call, ["unreachable", options])
    assert epsilon_spent(db) == 100
