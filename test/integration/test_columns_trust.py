"""A model's expressions give nobody the rights of those who train or sample it."""

import psycopg
import pytest
from samples import fit, refused_for_free, share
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


def test_an_import_may_use_only_built_in_functions(db):
    db.execute(f"{REPORTER}; CREATE EXTENSION citext; CREATE TABLE t (a int, b citext)")
    fit(db, constraints=["is_even(a)"])
    fit(db, model="plain", constraints=["abs(a) < 9 AND b <> 'x' AND length(b) < 50"])
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="is_even"):
        db.execute("SELECT dpsynth_import('copy', dpsynth_export('m'))")
    assert one(db, "SELECT dpsynth_import('copy', dpsynth_export('plain'))::text") == "copy"
