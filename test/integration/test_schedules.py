"""Refreshing through pg_cron. SLOW_TESTS=1 adds the tests that wait for a full minute."""

import os
import re
import socket
import subprocess
import time

import pytest
from psycopg import errors

from clusters import wait_until
from trainings import QUICK, create_people, epsilon_spent, new_role, value

CONTENTS = "SELECT string_agg(t::text, '') FROM t"
PROBLEM = "SELECT schedule_problem FROM dpsynth.materializations"
RUNS = "SELECT count(*) FROM cron.job_run_details WHERE status = %s"


def train(session):
    create_people(session)
    session.execute(f"SELECT dpsynth_train('m', 'people', 1, {QUICK})")


@pytest.fixture(autouse=True)
def needs_pg_cron(scratch):
    if not value(scratch, "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("this PostgreSQL has no pg_cron")


@pytest.fixture
def cron_cluster(new_cluster):
    settings = {"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"}
    cluster = new_cluster(settings | {"max_worker_processes": 16})
    cluster.connect().execute("CREATE EXTENSION dpsynth")
    return cluster


def run_hint(session, failure):
    session.execute(re.search("run: (.*)", failure.value.diag.message_hint)[1])


def test_pg_cron_refreshes_and_retrains_until_unscheduled(cron_cluster):
    admin = cron_cluster.connect()
    owner = cron_cluster.connect(user=new_role(admin))
    train(owner)
    call = "SELECT dpsynth_materialize('m', 'early', 200, '@reboot', retrain_epsilon => 2)"
    for error in (errors.ObjectNotInPrerequisiteState, errors.InsufficientPrivilege):
        with pytest.raises(error) as failure:
            owner.execute(call)
        run_hint(admin, failure)
    with pytest.raises(errors.InvalidParameterValue, match="invalid schedule"):
        owner.execute("SELECT dpsynth_materialize('m', 't', 5, 'sometimes')")

    # Every other schedule would have the test wait for a full minute.
    owner.execute(f"{call}; ALTER TABLE early RENAME TO t")
    before = value(owner, CONTENTS)
    cron_cluster.stop()
    cron_cluster.start()
    admin = cron_cluster.connect()
    wait_until(lambda: value(admin, CONTENTS) != before)
    assert 2 < value(admin, "SELECT epsilon FROM dpsynth.models") < 3

    assert value(admin, "SELECT dpsynth_unschedule('t')")
    assert not value(admin, "SELECT dpsynth_unschedule('t')")
    admin.execute("""
        SELECT dpsynth_materialize('m', name, 5, '@yearly') FROM unnest('{u,v}'::text[]) AS name;
        DROP TABLE u""")
    assert value(admin, "SELECT count(*) FROM cron.job") == 1
    admin.execute("SELECT dpsynth_drop('m')")
    assert value(admin, "SELECT count(*) FROM cron.job") == 0


def test_from_another_database_the_hint_is_what_to_run(cron_cluster):
    admin = cron_cluster.connect()
    admin.execute("CREATE DATABASE other")
    other = cron_cluster.connect(dbname="other")
    other.execute("CREATE EXTENSION dpsynth")
    train(other)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="another database") as failure:
        other.execute("SELECT dpsynth_materialize('m', 't', 200, '@reboot')")
    other.execute("SELECT dpsynth_materialize('m', 't', 200)")
    before = value(other, CONTENTS)
    run_hint(admin, failure)
    cron_cluster.stop()
    cron_cluster.start()
    other = cron_cluster.connect(dbname="other")
    wait_until(lambda: value(other, CONTENTS) != before)


class CronServer:
    """A cluster whose pg_cron has its defaults, and so logs in over TCP."""

    def __init__(self, new_cluster, settings=None):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        basics = {"shared_preload_libraries": "pg_cron", "listen_addresses": "localhost"}
        self.cluster = new_cluster(basics | {"port": self.port} | (settings or {}))

    def connect(self):
        return self.cluster.connect(port=self.port)

    def restart(self):
        self.cluster.stop()
        self.cluster.start()
        return self.connect()

    def prepare(self):
        db = self.connect()
        db.execute("CREATE EXTENSION dpsynth; CREATE EXTENSION pg_cron")
        train(db)
        return db

    def copy_to(self, other):
        def place(server):
            return ["-h", server.cluster.host, "-p", str(server.port)]

        dump = subprocess.run(["pg_dump", *place(self)], capture_output=True, check=True).stdout
        restore = ["psql", "-qX", "-v", "ON_ERROR_STOP=1", *place(other)]
        subprocess.run(restore, input=dump, stdout=subprocess.DEVNULL, check=True)


def test_a_schedule_that_could_not_log_in_is_refused(new_cluster):
    server = CronServer(new_cluster)
    db = server.prepare()
    rules = "local all all trust\nhost all all all scram-sha-256\n"
    (server.cluster.data / "pg_hba.conf").write_text(rules)
    db = server.restart()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="(?s)cannot log in.*password"):
        db.execute("SELECT dpsynth_materialize('m', 't', 5, '* * * * *')")
    assert value(db, "SELECT count(*) FROM cron.job") == 0


@pytest.mark.parametrize("workers", ["off", "on"])
def test_a_restored_copy_spends_nothing_anywhere_until_it_is_resumed(new_cluster, workers):
    original = CronServer(new_cluster)
    copy = CronServer(new_cluster, {"cron.use_background_workers": workers})
    first = original.prepare()
    first.execute("SELECT dpsynth_materialize('m', 't', 50, '@reboot', 2)")
    original.copy_to(copy)
    db = copy.restart()
    wait_until(lambda: value(db, RUNS, ["failed"]))
    assert (epsilon_spent(first), epsilon_spent(db)) == (1, 1)
    assert "paused" in value(db, PROBLEM)

    db.execute("SELECT dpsynth_schedule('t', '@reboot', 3)")
    db = copy.restart()
    wait_until(lambda: value(db, RUNS, ["succeeded"]))
    assert (epsilon_spent(first), epsilon_spent(db), value(db, PROBLEM)) == (1, 4, None)


def test_a_job_that_outlives_the_extension_touches_no_table(cron_cluster):
    db = cron_cluster.connect()
    db.execute("CREATE EXTENSION pg_cron")
    train(db)
    db.execute("SELECT dpsynth_materialize('m', 'old', 50, '@yearly')")
    db.execute("DROP EXTENSION dpsynth CASCADE; CREATE EXTENSION dpsynth")
    db.execute(
        f"SELECT dpsynth_train('m', 'people', 1, {QUICK}); SELECT dpsynth_materialize('m', 't')"
    )
    before = value(db, CONTENTS)
    with pytest.raises(errors.UndefinedObject, match="has ended"):
        db.execute(value(db, "SELECT command FROM cron.job"))
    assert value(db, CONTENTS) == before


@pytest.mark.skipif(not os.environ.get("SLOW_TESTS"), reason="it takes up to three minutes")
def test_every_minute_until_the_budget_ends_and_never_for_a_copy(new_cluster):
    original, copy = CronServer(new_cluster), CronServer(new_cluster)
    db = original.prepare()
    db.execute("SELECT dpsynth_materialize('m', 't', 50, '* * * * *', 2)")
    original.copy_to(copy)
    wait_until(lambda: value(db, RUNS, ["succeeded"]), 150)
    wait_until(lambda: value(copy.connect(), RUNS, ["failed"]), 150)
    time.sleep(1)
    assert epsilon_spent(db) == 1 + 2 * value(db, RUNS, ["succeeded"])
    db.execute("SELECT dpsynth_set_budget('people', 1)")
    assert "budget" in wait_until(lambda: value(db, PROBLEM), 150)
