"""Whose rows are whose: no person's rows shape another's, and doubtful owners are announced.

Every margin is over six times the noise and the sampling error together.
"""

import pytest
from psycopg import errors
from pytest import approx

from schemas import create_source, train_schema
from spending import new_role, one


def test_siblings_with_no_order_of_their_own_do_not_take_the_sorts(scratch):
    """One row that is out of place would change how a sort leaves everybody's ties."""
    scratch.execute("""
        CREATE TABLE t AS SELECT i / 8 AS person, i % 2 = 0 AS flag FROM generate_series(0, 7999) i;
        SELECT dpsynth_set_budget('t', 100);
        SELECT dpsynth_train('m', 't', 50, method => 'mst', options => '{"unit": "person"}')""")
    changes = """SELECT avg((flag <> before)::int)::float8
                 FROM (SELECT flag, lag(flag) OVER () AS before FROM m) AS pairs"""
    assert one(scratch, changes) == approx(4 / 7, abs=0.15)


def test_rows_of_the_unit_that_share_a_stated_key_are_one_person(db):
    create_source(
        db,
        """
        CREATE TABLE people AS SELECT i % 1000 AS id, 'usual' AS kind
            FROM generate_series(1, 2000) i;
        INSERT INTO people SELECT -1, 'canary' FROM generate_series(1, 1000);
        INSERT INTO people SELECT NULL, 'nameless' FROM generate_series(1, 500);
        CREATE TABLE visits AS SELECT i % 1000 AS person FROM generate_series(1, 2000) i;
        """,
    )
    key = {"columns": ["person"], "references": "people", "referenced_columns": ["id"]}
    train_schema(db, unit="people", tables={"visits": {"foreign_keys": [key]}})
    kinds = dict(db.execute("SELECT kind, count(*) FROM synth.people GROUP BY 1").fetchall())
    assert (kinds.get("canary", 0), kinds["usual"]) == (0, approx(1000, rel=0.2))
    assert kinds["nameless"] == approx(500, rel=0.2)
    assert one(db, "SELECT count(*) FROM synth.visits") == approx(2000, rel=0.3)


def test_tables_that_may_be_another_persons_are_announced(db):
    create_source(
        db,
        """
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE orders (id int PRIMARY KEY, buyer int NOT NULL REFERENCES users);
        CREATE TABLE lines (order_id int NOT NULL REFERENCES orders, packer int REFERENCES users);
        CREATE TABLE clicks (user_id int);
        """,
    )
    details = []
    db.add_notice_handler(
        lambda notice: details.append((notice.message_primary, notice.message_detail))
    )
    train_schema(db, unit="users")
    lines = dict(details)["a person's guarantee may not cover their rows in some tables"]
    assert [line.split(":")[0] for line in lines.splitlines()] == ["clicks", "lines"]
    assert "order_id leads to a person too" in lines
    units = dict(db.execute("SELECT model::text, unit FROM dpsynth.models").fetchall())
    assert (units["synth.clicks"], units["synth.orders"]) == (None, "users")
    report = one(db, "SELECT dpsynth_report('synth.clicks')")
    assert "one row of <b>users</b>" in report
    assert "In <b>clicks</b> it covers only single rows" in report


def test_a_policy_that_reads_another_private_table_is_refused(db, connect):
    create_source(
        db,
        """
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE blocks (blocker int NOT NULL REFERENCES users, blocked int);
        ALTER TABLE users ENABLE ROW LEVEL SECURITY;
        CREATE POLICY unblocked ON users USING (id NOT IN (SELECT blocked FROM blocks));
        """,
    )
    role, trainer = new_role(db, connect)
    db.execute(f"""
        GRANT CREATE ON DATABASE {db.info.dbname} TO {role}; GRANT USAGE ON SCHEMA source TO {role};
        GRANT SELECT ON source.users, source.blocks TO {role};
        SELECT dpsynth_grant_budget('source.users', '{role}')""")
    with pytest.raises(errors.FeatureNotSupported, match='reads other rows of "blocks"'):
        train_schema(trainer, unit="users")
    train_schema(trainer, unit="users", skip=["blocks"])
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == 1


def test_a_key_over_a_period_is_refused(db):
    if db.info.server_version < 180000:
        pytest.skip("such keys came with PostgreSQL 18")
    create_source(
        db,
        """
        CREATE TABLE people (id int4range, valid daterange,
            PRIMARY KEY (id, valid WITHOUT OVERLAPS));
        CREATE TABLE jobs (person int4range, valid daterange,
            FOREIGN KEY (person, PERIOD valid) REFERENCES people);
        """,
    )
    with pytest.raises(errors.FeatureNotSupported, match="over a period"):
        train_schema(db, unit="people")
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == 0
