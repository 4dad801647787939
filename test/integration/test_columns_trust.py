"""A model's expressions give nobody the rights of those who train or sample it."""

import contextlib
import hashlib
import os
import random

import psycopg
import pytest

from samples import fit, refused_for_free, share, synthesize
from spending import new_role, one

REPORTER = """
    CREATE FUNCTION is_even(n int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        RAISE NOTICE 'runs as %', current_user;
        IF n = 7 THEN RAISE 'unlucky'; END IF;
        RETURN n % 2 = 0;
    END $$"""

TABLES = {
    "check": ("CREATE TABLE t (a int NOT NULL CHECK (is_even(a)))", "i * 2"),
    "generated": ("CREATE TABLE t (a int, b bool GENERATED ALWAYS AS (is_even(a)) STORED)", "2"),
    "domain": ("CREATE DOMAIN d AS int CHECK (is_even(VALUE)); CREATE TABLE t (a d)", "2"),
    "array": ("CREATE DOMAIN d AS int CHECK (is_even(VALUE)); CREATE TABLE t (a d[])", "'{2}'"),
    "constant": ("CREATE DOMAIN d AS int CHECK (is_even(2)); CREATE TABLE t (a d[])", "'{2}'"),
}


@pytest.mark.parametrize("place", TABLES)
def test_a_function_runs_as_its_owner_whoever_trains_and_samples(db, connect, place):
    author, session = new_role(db, connect)
    definition, value = TABLES[place]
    session.execute(f"{REPORTER}; {definition}")
    session.execute(f"INSERT INTO t SELECT {value} FROM generate_series(1, 300) AS i")
    runners = set()
    db.add_notice_handler(lambda notice: runners.add(notice.message_primary))
    fit(db)
    assert len(db.execute("SELECT * FROM dpsynth_sample(NULL::m, 50)").fetchall()) == 50
    assert {runner for runner in runners if runner.startswith("runs")} == {f"runs as {author}"}


def test_a_function_that_raises_rejects_the_row(db):
    db.execute(
        f"""{REPORTER}; CREATE TABLE t AS SELECT i % 10 AS a FROM generate_series(1, 900) i"""
    )
    fit(db, constraints=["is_even(a)"])
    assert share(db, "a % 2 = 0", "m") == 1


def test_a_table_owner_cannot_have_a_trainer_call_privileged_functions(db, connect):
    db.execute("CREATE FUNCTION admin(int) RETURNS bool LANGUAGE sql AS 'SELECT true'")
    _, session = new_role(db, connect)
    session.execute("CREATE TABLE t (a int CHECK (admin(a)))")
    refused_for_free(db, "FeatureNotSupported", "admin")


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE TABLE t (a int CHECK (lent(is_even(a))))",
        """CREATE DOMAIN d AS int CHECK (is_even(VALUE)); CREATE TYPE pair AS (x lent, y d);
           CREATE TABLE t (a pair)""",
    ],
    ids=["functions", "domains"],
)
def test_one_roles_code_never_runs_as_another_whose_code_it_uses(db, connect, definition):
    _, bystander = new_role(db, connect)
    bystander.execute("""
        CREATE FUNCTION lent(bool) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1';
        CREATE DOMAIN lent AS int CHECK (VALUE > 0)""")
    _, session = new_role(db, connect)
    session.execute(f"{REPORTER}; {definition}")
    refused_for_free(db, "FeatureNotSupported", "neither has the other's rights")


def test_an_import_may_use_only_built_in_functions(db):
    db.execute(f"{REPORTER}; CREATE EXTENSION citext; CREATE TABLE t (a int, b citext)")
    fit(db, constraints=["is_even(a)"])
    fit(db, model="plain", constraints=["abs(a) < 9 AND b <> 'x' AND length(b) < 50"])
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="is_even"):
        db.execute("SELECT dpsynth_import('copy', dpsynth_export('m'))")
    assert one(db, "SELECT dpsynth_import('copy', dpsynth_export('plain'))::text") == "copy"


@pytest.mark.parametrize(
    "call",
    ["array_in('{1}', 23, -1)", "to_json(a)", "pg_read_file('x')", "nextval('t')", "lo_create(0)"],
)
def test_built_in_functions_that_reach_further_are_refused(scratch, call):
    scratch.execute("CREATE TABLE t (a int)")
    refused_for_free(scratch, "FeatureNotSupported", "may not", constraints=[f"{call} IS NOT NULL"])


def sealed(body):
    return body + hashlib.blake2b(body, digest_size=32).digest()


def test_a_forged_schema_is_refused_or_harmless(scratch):
    db = scratch
    db.execute("CREATE TABLE p (k text PRIMARY KEY); INSERT INTO p VALUES ('a'), ('b')")
    synthesize(
        db,
        """id int PRIMARY KEY, boss int REFERENCES t, k text REFERENCES p, n numeric(4,1), d date,
           e date CHECK (d < e), w varchar(9), x bool, y bool, UNIQUE (k, w),
           g text GENERATED ALWAYS AS (upper(w)) STORED""",
        one_hot=[["x", "y"]],
        columns={"k": {"parent": "public"}},
        sample=1,
    )
    body, rng, imported = bytes(one(db, "SELECT dpsynth_export('m')"))[:-32], random.Random(1), 0
    start, end = body.index(b"UTF8"), body.rindex(b"t_pkey") + 150
    # Kinds, flags and indexes are the small bytes.
    places = [place for place in range(start, min(end, len(body))) if body[place] < 12]
    for _ in range(int(os.environ.get("FORGERIES", "150"))):
        forged = bytearray(body)
        for place in rng.sample(places, 2):
            forged[place] = rng.randrange(12) if body[place] or rng.random() < 0.3 else 0
        with contextlib.suppress(psycopg.Error), db.transaction(force_rollback=True):
            db.execute("SET LOCAL statement_timeout = 100")
            db.execute("SELECT dpsynth_import('forged', %s)", [sealed(bytes(forged))])
            imported += 1
            db.execute("SELECT * FROM dpsynth_sample(NULL::forged, 3)")
            db.execute("""SELECT * FROM dpsynth_sample(NULL::forged, 1, 1, '{"k": "a"}')""")
        assert not db.broken
    assert imported > 0


def test_rows_are_the_same_in_parallel_workers(scratch):
    db = scratch
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    synthesize(
        db,
        """id int PRIMARY KEY CHECK (id % 3 = 0), a int NOT NULL CHECK (6 / (a % 2) > 0),
           moment timestamptz NOT NULL CHECK (extract(hour FROM moment) < 10)""",
        sample=1,
    )
    db.execute("ALTER FOREIGN TABLE m OPTIONS (SET rows '9000'); SET TimeZone = 'UTC'")
    query = "SELECT sum(hashtext(m::text)) FROM m"
    db.execute("SET max_parallel_workers_per_gather = 0; SET default_transaction_read_only = on")
    alone = one(db, query)
    db.execute("""RESET max_parallel_workers_per_gather; SET parallel_leader_participation = off;
                  SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0""")
    assert "Gather" in str(db.execute(f"EXPLAIN {query}").fetchall())
    assert one(db, query) == alone
    db.execute("RESET default_transaction_read_only")
