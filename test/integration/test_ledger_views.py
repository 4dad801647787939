"""No view escapes a budget, and no non-private row escapes its source's readers."""

import pytest
from psycopg import errors

from spending import balance, load, new_role, one, refused, set_cap, total, train

RELOADS = {
    "replace the view": "CREATE OR REPLACE VIEW v AS TABLE second; DROP TABLE first",
    "keep the old load": "CREATE OR REPLACE VIEW v AS TABLE second",
    "drop both": "DROP TABLE first CASCADE; CREATE VIEW v AS TABLE second",
    "swap views": "CREATE VIEW w AS TABLE second; DROP VIEW v; ALTER VIEW w RENAME TO v",
    "through another view": "CREATE VIEW w AS TABLE second; CREATE OR REPLACE VIEW v AS TABLE w",
    "become a table": "DROP TABLE first CASCADE; ALTER TABLE second RENAME TO v",
}


def test_a_view_keeps_its_spend_and_cap_when_it_is_pointed_at_a_new_load(db):
    for number, reload in enumerate(RELOADS.values()):
        db.execute(f"CREATE SCHEMA s{number}; SET search_path = s{number}, public")
        load(db, "first")
        load(db, "second")
        db.execute("CREATE VIEW v AS TABLE first")
        set_cap(db, "v" if number % 2 else "first", 1)
        train(db, "v", 1)
        assert balance(db, "v") is None, "the table's row says it all"
        db.execute(reload)
        refused(db, "v", 1)
        set_cap(db, "v", 20)
        train(db, "v", 15)
        assert balance(db, "v") == (total(1, 15), 20), reload


def test_a_view_that_takes_a_tables_name_takes_its_spend(db):
    load(db, "t")
    set_cap(db, "t", 1)
    train(db, "t", 1)
    db.execute("CREATE TABLE data AS TABLE t; DROP TABLE t; CREATE VIEW t AS TABLE data")
    assert balance(db, "t") == (1, 1)
    refused(db, "t", 1)


def test_reusing_a_views_name_does_not_drain_the_next_table(db):
    load(db, "a")
    load(db, "b")
    for table, epsilon in [("a", 3), ("b", 2)]:
        db.execute(f"CREATE OR REPLACE VIEW v AS TABLE {table}")
        train(db, "v", epsilon)
    assert [balance(db, name)[0] for name in "abv"] == [3, 2, total(3, 2)]


@pytest.mark.parametrize(
    "definition",
    [
        "VIEW v AS SELECT flag FROM t WHERE now()::date > '2000-01-01'",
        "VIEW v AS SELECT flag FROM t, generate_series(1, 9)",
        "VIEW v AS SELECT * FROM flags()",
        "MATERIALIZED VIEW v AS TABLE t",
    ],
)
def test_a_reader_cannot_spend_by_any_view(db, connect, definition):
    name, reader = new_role(db, connect)
    load(db, "t")
    db.execute(f"GRANT SELECT ON t TO {name}")
    reader.execute(
        "CREATE FUNCTION flags() RETURNS SETOF bool LANGUAGE sql AS 'SELECT flag FROM t'"
    )
    reader.execute(f"CREATE {definition}")
    for action in (set_cap, train):
        with pytest.raises(errors.InsufficientPrivilege, match=r"public\.t\b"):
            action(reader, "v", 1)


def test_a_budget_declared_on_ones_own_table_says_nothing_of_anothers(db, connect):
    name, spender = new_role(db, connect)
    load(db, "t")
    db.execute(f"GRANT SELECT ON t TO {name}; SELECT dpsynth_grant_budget('t', '{name}')")
    load(spender, "own")
    repeated = "CREATE OR REPLACE VIEW v AS SELECT flag FROM {}, generate_series(1, 9)"
    spender.execute(repeated.format("own"))
    set_cap(spender, "v", 100)
    spender.execute(repeated.format("t"))
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="budget of its own"):
        train(spender, "v", 1)
    set_cap(db, "v", 100)
    train(spender, "v", 1)


def test_the_tables_under_a_view_all_pay_or_none_does(db):
    load(db, "a")
    load(db, "b")
    db.execute("CREATE VIEW v AS SELECT a.flag FROM a JOIN b USING (person)")
    set_cap(db, "v", 50)
    set_cap(db, "b", 2)
    assert "public.b" in refused(db, "v", 3)
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == 0
    train(db, "v", 2)
    assert db.execute("SELECT source::text, other_sources FROM dpsynth.ledger").fetchall() == [
        ("v", ["public.a", "public.b"])
    ]
    assert db.execute("SELECT epsilon_spent, protects FROM dpsynth.budgets").fetchall() == [
        (2, ["rows of view public.v"]),
        (2, ["rows of view public.v"]),
        (2, ["single rows"]),
    ]


@pytest.fixture
def copied(db):
    """A non-private model of t, and a table made from it, under default grants to everyone."""
    load(db, "t")
    db.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    db.execute("SELECT dpsynth_train('bare', 't', 'Infinity', method => 'smote')")
    db.execute("SELECT dpsynth_materialize('bare', 'copy', 30)")


@pytest.mark.usefixtures("copied")
def test_a_copy_of_non_private_rows_is_as_secret_as_the_source(db, connect):
    name, reader = new_role(db, connect)
    db.execute("SELECT dpsynth_refresh('copy'); ANALYZE copy")
    with pytest.raises(errors.InsufficientPrivilege, match="not private"):
        reader.execute("TABLE copy")
    assert one(reader, "SELECT count(*) FROM pg_stats WHERE tablename = 'copy'") == 0
    db.execute(f"GRANT SELECT ON t TO {name}")
    assert one(reader, "SELECT count(*) FROM copy") == 30
    db.execute("DROP FOREIGN TABLE bare")
    with pytest.raises(errors.InsufficientPrivilege, match="not private"):
        reader.execute("TABLE copy")
    db.execute("DROP TABLE copy")


@pytest.mark.usefixtures("copied")
def test_a_copy_is_not_opened_by_giving_its_model_another_source(db, connect):
    _, reader = new_role(db, connect)
    load(db, "open")
    db.execute("""SELECT dpsynth_train('bare', 'open', 'Infinity', method => 'smote',
                                       options => '{"replace": true}')""")
    with pytest.raises(errors.InsufficientPrivilege, match="not private"):
        reader.execute("TABLE copy")
    db.execute("SELECT dpsynth_refresh('copy')")
    assert one(reader, "SELECT count(*) FROM copy") == 30


@pytest.mark.usefixtures("copied")
def test_nothing_is_trained_on_non_private_rows(db):
    db.execute(
        "CREATE VIEW filtered AS SELECT flag FROM bare;"
        "CREATE MATERIALIZED VIEW frozen AS TABLE bare;"
        "CREATE TABLE parent (flag bool); ALTER TABLE copy INHERIT parent"
    )
    set_cap(db, "frozen", 10)
    for source in ("bare", "copy", "filtered", "frozen", "parent"):
        for epsilon, method in [("1", "mst"), ("Infinity", "smote")]:
            with pytest.raises(errors.FeatureNotSupported, match="non-private model"):
                db.execute(
                    "SELECT dpsynth_train('m', %s, %s, method => %s)", [source, epsilon, method]
                )
