"""Faults at random moments of training. `make faults` runs the long version and shows figures."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, product

import psycopg

from clusters import wait_until
from trainings import REPLACE, reconnect, start_with_people, value

FAULTS = int(os.environ.get("FAULTS", "8"))
SEED = int(os.environ.get("SEED", "1"))
KINDS = list(product(["cancel", "terminate", "kill", "shutdown"], ["session", "job"]))
HANG_SECONDS = 60

# Every scan that gets as far as a row leaves a line in the log, which no crash rolls back.
WITNESSED_SOURCE = """
    CREATE FUNCTION witness() RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        RAISE LOG 'read in round %', current_setting('test.round');
        RETURN true;
    END $$;
    CREATE VIEW witnessed AS SELECT * FROM people WHERE (SELECT witness());
    SELECT dpsynth_set_budget('witnessed', 1000, 0.01)"""


class Round:
    """One training, told apart from the others by its delta."""

    def __init__(self, cluster, number, runner):
        self.cluster, self.number, self.runner = cluster, number, runner
        self.delta = 1e-6 + number * 1e-10
        self.model = f"m{number}" if number % 2 else "replaced"
        self.session, self.observer = reconnect(cluster), cluster.connect()
        self.session.execute(f"SET test.round = {number}")

    def train(self):
        arguments = f"'{self.model}', 'witnessed', 1, {self.delta}, {REPLACE}"
        if self.runner == "session":
            self.session.execute(f"SELECT dpsynth_train({arguments})")
        else:
            job = value(self.session, f"SELECT dpsynth_train_async({arguments})")
            self.session.execute("SELECT dpsynth_wait(%s)", [job])

    def strike(self, fault):
        if fault == "shutdown":
            self.cluster.stop("immediate")
            self.cluster.start()
            return
        pid = self.session.info.backend_pid
        if self.runner == "job":
            pid = value(self.observer, "SELECT max(pid) FROM dpsynth.jobs")
        if fault != "kill":
            self.observer.execute(f"SELECT pg_{fault}_backend(%s)", [pid])
        elif pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self.wait_for_crash_or_exit(pid)

    def wait_for_crash_or_exit(self, pid):
        wait_until(lambda: not os.path.exists(f"/proc/{pid}"))
        # The postmaster answers a connection only after it has dealt with that exit.
        reconnect(self.cluster).close()

    def outcome(self, reported_success):
        """Checks what must hold after any fault, and says how far the training got."""
        self.session.close()
        self.observer.close()
        with reconnect(self.cluster) as db:
            unfinished = "SELECT count(*) FROM dpsynth.jobs WHERE state IN ('queued', 'running')"
            wait_until(lambda: value(db, unfinished) == 0, HANG_SECONDS)
            check_catalog(db)
            charges, models = (
                value(db, f"SELECT count(*) FROM dpsynth.{view} WHERE delta = {self.delta}::float8")
                for view in ("ledger", "models")
            )
        was_read = f"read in round {self.number}\n" in self.cluster.log.read_text()
        assert reported_success <= models <= was_read <= charges <= 1
        return "finished" if models else "charged, no model" if charges else "not charged"


def check_catalog(db):
    relations = value(db, "SELECT array_agg(ftrelid::regclass::text) FROM pg_foreign_table") or []
    charged = """SELECT array_agg(m.model::text) FROM dpsynth.models AS m JOIN dpsynth.ledger AS l
                 ON (l.id, l.epsilon, l.delta) = (m.ledger_id, m.epsilon, m.delta)"""
    assert sorted(value(db, charged) or []) == sorted(relations)
    assert value(db, "SELECT count(*) FROM dpsynth.model_store") == len(relations)
    for relation in relations:
        assert value(db, f"SELECT count(a) FROM dpsynth_sample(NULL::{relation}, 100)") > 50
    # The view and the table under it each pay for every training.
    balanced = """SELECT sum(trainings) = 2 * (SELECT count(*) FROM dpsynth.ledger)
                  FROM dpsynth.budgets"""
    assert value(db, balanced)


def assert_no_crash(cluster):
    assert not re.search(r"PANIC|TRAP|terminated by signal (?!9\b)", cluster.log.read_text())


def test_faults_never_leave_a_model_unpaid_or_half_written(new_cluster):
    cluster, db = start_with_people(new_cluster, {}, rows=50000)
    db.execute(WITNESSED_SOURCE)
    calm = Round(cluster, 0, "session")
    started = time.monotonic()
    calm.train()
    duration = time.monotonic() - started
    assert calm.outcome(True) == "finished"

    chance, outcomes, hits = random.Random(SEED), Counter(), 0
    with ThreadPoolExecutor() as pool:
        for number in count(1):
            fault, runner = KINDS[hits % len(KINDS)]
            attempt = Round(cluster, number, runner)
            training = pool.submit(attempt.train)
            # Squared, because the checks and the charge are a small part of the time.
            time.sleep(duration * chance.random() ** 2)
            attempt.strike(fault)
            error = training.exception(HANG_SECONDS)
            assert error is None or isinstance(error, psycopg.OperationalError), error
            outcome = attempt.outcome(reported_success=error is None)
            if error:
                outcomes[fault, outcome] += 1
                hits += 1
            if hits == FAULTS:
                break
    assert_no_crash(cluster)
    print(f"\n{hits} faults in {number} trainings of {duration:.2f} s, seed {SEED}")
    for (fault, outcome), times in sorted(outcomes.items()):
        print(f"{fault:10} {outcome:18} {times}")


# A model of `sevens` has only 7s and one of `eights` only 8s, so a reader can tell a mixture.
TWO_SOURCES = """
    CREATE TABLE sevens AS SELECT 7 AS a FROM generate_series(1, 500);
    CREATE TABLE eights AS SELECT 8 AS a FROM generate_series(1, 500);
    SELECT dpsynth_set_budget('sevens', 1000), dpsynth_set_budget('eights', 1000)"""
READER = """
    SELECT 1 / (count(DISTINCT a) = 1)::int FROM m;
    SELECT 1 / (count(DISTINCT a) = 1 AND count(*) = 500)::int FROM t;"""


def replace_model(db, digit):
    options = f'{{"epochs": 1, "replace": true, "columns": {{"a": {{"categories": [{digit}]}}}}}}'
    source = "sevens" if digit == 7 else "eights"
    db.execute("SELECT dpsynth_train('m', %s, 5, options => %s)", [source, options])


def test_32_readers_see_whole_models_during_replacements(db, database, tmp_path):
    db.execute(TWO_SOURCES)
    replace_model(db, 7)
    db.execute("SELECT dpsynth_materialize('m', 't', 500)")
    script = tmp_path / "reader.sql"
    script.write_text(READER)
    seconds = max(2, FAULTS // 6)
    command = ["pgbench", "-n", "-c32", "-R500", "-Mprepared", f"-T{seconds}", "-f", script]
    replacements = 0
    with subprocess.Popen([*command, database], stdout=subprocess.PIPE, text=True) as readers:
        while readers.poll() is None and replacements < 150:
            replace_model(db, 8 - replacements % 2)
            db.execute("SELECT dpsynth_refresh('t')")
            replacements += 1
        report = readers.communicate(timeout=HANG_SECONDS)[0]
    assert readers.returncode == 0 and "failed transactions: 0 " in report
    reads = re.search(r"actually processed: (\d+)", report)[1]
    print(f"\n{reads} reads by 32 clients during {replacements} replacements, none failed")
