"""Dumps and standbys keep the whole catalog, and the same rows for the same seed."""

import json
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

from clusters import wait_until
from spending import QUICK, balance, load, new_role, one, refused, set_cap, total, train, unique

CONTENTS = [
    "SELECT (m.*)::text FROM dpsynth.models m ORDER BY model::text",
    "SELECT (l.*)::text FROM dpsynth.ledger l",
    "SELECT (b.*)::text FROM dpsynth.budgets b",
    "SELECT (p.*)::text FROM dpsynth.people p",
    "SELECT id, state, model::text, source::text, finished_at FROM dpsynth.jobs ORDER BY id",
    "SELECT (m.*)::text FROM dpsynth.materializations m",
    'TABLE "Odd schema"."Model 1"',
    "TABLE orphan",
    "TABLE frozen",
    "TABLE plain_copy",
    "SELECT * FROM dpsynth_sample(NULL::m, 50, 7)",
    "SELECT * FROM dpsynth_estimate('SELECT avg(flag::int) FROM m')",
]


def populate(db, trainer_name, trainer):
    """Models of a partitioned, a reloaded, a dropped and a temporary source."""
    db.execute(
        'CREATE SCHEMA "Odd schema";'
        "CREATE TABLE whole (flag bool, person int) PARTITION BY LIST (flag);"
        "CREATE TABLE part PARTITION OF whole DEFAULT;"
        "INSERT INTO whole SELECT i % 3 = 0, i FROM generate_series(1, 200) AS i;"
        f"GRANT SELECT ON whole TO {trainer_name};"
        f"SELECT dpsynth_grant_budget('whole', '{trainer_name}')"
    )
    set_cap(db, "whole", 12)
    train(db, "part", 5, model='"Odd schema"."Model 1"')
    train(trainer, "whole", 5, model="m")
    for table in ("reloaded", "dropped"):
        load(db, table)
    load(db, "passing", temporary=True)
    train(db, "reloaded", 9, unit="person")
    train(db, "dropped", 9, model="orphan")
    db.execute("DROP TABLE reloaded, dropped")
    load(db, "reloaded")
    set_cap(db, "passing", 1000)
    db.execute("DISCARD TEMP")
    submit = "SELECT dpsynth_train_async('queued', 'whole', 1, options => %s)"
    db.execute("SELECT dpsynth_wait(%s)", [one(db, submit, json.dumps(QUICK))])
    db.execute("SELECT dpsynth_replicate('m', 5)")
    db.execute("CREATE MATERIALIZED VIEW frozen AS TABLE m")
    db.execute("SELECT dpsynth_materialize('m', 'plain_copy', 30)")


def contents(session):
    found = [session.execute(query).fetchall() for query in CONTENTS]
    assert all(found[:6])
    return found


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def restore(db, database, connect, tmp_path):
    """Dumps the test's database, restores it into a new one, and returns that one's name."""
    copy = unique("copy")
    db.execute(f"CREATE DATABASE {copy} TEMPLATE template0")

    def dump_and_restore(form, *flags):
        file = tmp_path / "dump"
        run("pg_dump", "--no-sync", "-F", form, "-f", file, *flags, database)
        if form == "plain":
            run("psql", "-X1", "-v", "ON_ERROR_STOP=1", "-f", file, copy)
        else:
            run("pg_restore", "--exit-on-error", "-j", "4", "-d", copy, file)
        return copy

    yield dump_and_restore
    db.execute(f"DROP DATABASE {copy} WITH (FORCE)")


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_a_restored_database_is_whole_and_goes_on(db, connect, restore, form):
    name, trainer = new_role(db, connect)
    populate(db, name, trainer)
    gone, leaver = new_role(db, connect)
    load(leaver, "left_behind")
    train(leaver, "left_behind", 1)
    db.execute(f"SELECT dpsynth_grant_budget('whole', '{gone}')")
    db.execute(f"DROP OWNED BY {gone}; DROP ROLE {gone}")

    database = restore(form)
    copy = connect(dbname=database)
    assert contents(copy) == contents(db)

    trainer = connect(dbname=database, user=name)
    refused(trainer, "whole", 10)
    train(trainer, "whole", 1)
    trainer.execute("SELECT count(*) FROM m")
    copy.execute("SELECT dpsynth_refresh('plain_copy'); ALTER TABLE reloaded RENAME TO renamed")
    refused(copy, "renamed", 6, unit="person")
    load(copy, "dropped")
    refused(copy, "dropped", 6)
    load(copy, "unrelated")
    train(copy, "unrelated", 1)
    assert balance(copy, "unrelated") == (1, 10)


def test_a_dump_may_leave_out_the_source(db, connect, restore):
    load(db, "t")
    train(db, "t", 9, model="m")
    copy = connect(dbname=restore("plain", "-T", "t"))
    assert copy.execute("TABLE m").fetchall() == db.execute("TABLE m").fetchall()
    assert one(copy, "SELECT source FROM dpsynth.models") is None
    load(copy, "t")
    refused(copy, "t", 6)


def test_exact_metrics_leave_in_no_dump(db, connect, restore):
    load(db, "t")
    train(db, "t", 1, model="m")
    recorded = "SELECT count(*) FROM dpsynth.metric_store"
    copy = connect(dbname=restore("plain", "--exclude-table-data", "t"))
    assert (one(db, recorded), one(copy, recorded)) == (1, 0)


def test_pg_read_all_data_can_dump_one_schema_with_the_catalog(db, connect, restore):
    name, _ = new_role(db, connect)
    db.execute(f"GRANT pg_read_all_data TO {name}; CREATE SCHEMA s")
    load(db, "s.t")
    train(db, "s.t", 1, model="s.m")
    copy = connect(dbname=restore("custom", "-U", name, "-n", "s", "-e", "dpsynth"))
    assert copy.execute("TABLE s.m").fetchall() == db.execute("TABLE s.m").fetchall()
    assert balance(copy, "s.t") == (1, 10)


def test_a_dump_restores_where_its_roles_do_not_exist(db, connect):
    name, owner = new_role(db, connect)
    load(owner, "t")
    set_cap(owner, "t", 20)
    train(owner, "t", 15, model="m")
    dumped = subprocess.run(
        ["pg_dump", "--no-owner", "--no-acl", db.info.dbname], check=True, capture_output=True
    ).stdout
    db.execute(f"DROP OWNED BY {name}; DROP ROLE {name}; DROP EXTENSION dpsynth")
    subprocess.run(
        ["psql", "-X1q", "-v", "ON_ERROR_STOP=1", db.info.dbname], input=dumped, check=True
    )
    assert balance(db, "t") == (15, 20)
    assert one(db, "SELECT charged_by FROM dpsynth.ledger") == name


def test_the_dump_of_every_release_restores(db):
    dumps = list((Path(__file__).parents[1] / "releases").glob("dump-*.sql"))
    assert dumps
    for dump in dumps:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        run("psql", "-X1", "-v", "ON_ERROR_STOP=1", "-f", dump, db.info.dbname)
        sampled = db.execute("SELECT * FROM dpsynth_sample(NULL::people_synth, 20, 7)").fetchall()
        assert sampled == db.execute("TABLE seeded").fetchall()
        budgets = db.execute("SELECT epsilon_spent, unit, spenders FROM dpsynth.budgets")
        assert budgets.fetchall() == [(5, "person", ["pg_monitor"])]
        assert one(db, "SELECT dpsynth_wait(1)") == "people_synth"
        db.execute("SELECT dpsynth_refresh('people_plain', retrain_epsilon => 1)")
        assert balance(db, "people") == (6 if "0.1.0" in dump.name else total(5, 1), 6)


def test_a_standby_serves_everything_and_takes_over_the_ledger(new_cluster):
    primary = new_cluster()
    standby = new_cluster(standby_of=primary)
    with primary.connect() as db, standby.connect() as replica:
        db.execute("CREATE EXTENSION dpsynth")
        name, trainer = new_role(db, primary.connect)
        with trainer:
            populate(db, name, trainer)
        written = one(db, "SELECT pg_current_wal_lsn()")
        wait_until(lambda: one(replica, "SELECT pg_last_wal_replay_lsn() >= %s", written))
        assert contents(replica) == contents(db)
        assert one(replica, "SELECT count(*) FROM dpsynth.metrics") > 0
        for action in (train, set_cap):
            with pytest.raises(errors.ReadOnlySqlTransaction):
                action(replica, "whole", 1)

        replica.execute("SELECT pg_promote()")
        refused(replica, "whole", 10)
        train(replica, "whole", 1)


def test_a_charge_survives_a_crash_although_commits_are_asynchronous(new_cluster):
    cluster = new_cluster({"synchronous_commit": "off", "wal_writer_delay": "10s"})
    db = cluster.connect()
    db.execute("CREATE EXTENSION dpsynth")
    load(db, "t")
    db.execute("BEGIN")
    train(db, "t", 9)
    cluster.stop("immediate")
    with pytest.raises(psycopg.OperationalError):
        db.execute("COMMIT")
    cluster.start()
    with cluster.connect() as db:
        assert balance(db, "t") == (9, 10)
