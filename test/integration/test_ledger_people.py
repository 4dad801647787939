"""What each charge protected, and a person's total over all of them."""

import math

import pytest
from psycopg import errors

from spending import load, new_role, one, set_cap, total, train

SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, flag bool);
    CREATE TABLE profiles (customer int UNIQUE REFERENCES customers, flag bool);
    CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers, flag bool);
    CREATE TABLE lines (ordered int REFERENCES orders, flag bool)"""


def people(db):
    shown = "SELECT person, epsilon, releases, unprotected_releases FROM dpsynth.people"
    return {person: tuple(rest) for person, *rest in db.execute(shown)}


def test_a_unit_may_follow_single_rows_and_the_catalog_tells_them_apart(db):
    load(db, "t")
    train(db, "t", 1)
    assert people(db) == {"public.t": (1, [1], [])}
    train(db, "t", 2, unit="person")
    kinds = ["single rows", "all rows of one person"]
    assert one(db, "SELECT array_agg(protects ORDER BY id) FROM dpsynth.ledger") == kinds
    assert db.execute("SELECT unit, protects, epsilon_spent FROM dpsynth.budgets").fetchall() == [
        (None, sorted(kinds), total(1, 2))
    ]
    assert people(db) == {"public.t.person": (math.inf, [1, 2], [1])}
    assert one(db, "SELECT guarantee FROM dpsynth.people").startswith("none for a whole person")
    train(db, "t", 1)
    with pytest.raises(errors.InvalidParameterValue, match='protecting unit "person"'):
        train(db, "t", 1, unit="flag")


def test_a_persons_total_spans_their_tables(db):
    db.execute(SHOP)
    train(db, "customers", 1)
    train(db, "orders", 2, unit="customer")
    train(db, "profiles", 3)
    whole = {"public.customers": (total(1, 2, 3), [1, 2, 3], [])}
    assert people(db) == whole
    db.execute("BEGIN; ALTER TABLE customers RENAME TO clients")
    assert people(db) == {"public.clients": whole["public.customers"]}
    db.execute("ROLLBACK; BEGIN; DROP TABLE orders CASCADE")
    assert people(db) == whole
    db.execute("DROP TABLE customers, profiles, lines;" + SHOP)
    assert people(db) == whole
    db.execute("ROLLBACK")

    train(db, "lines", 1, unit="ordered")
    assert people(db)["public.customers"] == (math.inf, [1, 2, 3, 4], [4])


def test_a_release_through_a_join_is_no_guarantee_for_a_person(db):
    db.execute(SHOP + "; CREATE VIEW v AS SELECT o.flag FROM orders o, lines")
    db.execute("SELECT dpsynth_set_budget('v', 5)")
    train(db, "orders", 1, unit="customer")
    train(db, "v", 1, unit=None)
    assert people(db)["public.customers"] == (math.inf, [1, 2], [2])


def train_schema(session, epsilon):
    query = "SELECT dpsynth_train_schema(%s, 'public', %s, method => 'mst', options => %s)"
    session.execute(query, [f"synth_{epsilon}", epsilon, '{"unit": "customers"}'])


def test_a_schema_is_one_charge_that_all_its_tables_pay_or_none(db, connect):
    db.execute(SHOP)
    load(db, "unowned")
    set_cap(db, "lines", 2)
    with pytest.raises(errors.ConfigurationLimitExceeded, match=r"public\.lines"):
        train_schema(db, 3)
    name, spender = new_role(db, connect)
    db.execute(f"GRANT pg_read_all_data TO {name}")
    db.execute(f"GRANT CREATE ON DATABASE {db.info.dbname} TO {name}")
    db.execute("SELECT dpsynth_grant_budget('customers', %s)", [name])
    with pytest.raises(errors.InsufficientPrivilege, match="spend"):
        train_schema(spender, 1)
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == 0

    train_schema(db, 2)
    assert db.execute("SELECT source::text, epsilon FROM dpsynth.ledger").fetchall() == [
        ("customers", 2)
    ]
    owned = ["each row of public.customers, with the rows it owns"]
    shown = "SELECT source::text, protects FROM dpsynth.budgets WHERE epsilon_spent = 2"
    assert dict(db.execute(shown).fetchall()) == dict.fromkeys(
        ["customers", "profiles", "orders", "lines"], owned
    ) | {"unowned": ["single rows"]}

    train(db, "orders", 1, unit="customer")
    train(db, "unowned", 1)
    assert people(db)["public.customers"] == (total(2, 1), [1, 2], [])
    train(db, "profiles", 1, unit="flag")
    assert people(db)["public.customers"] == (math.inf, [1, 2, 4], [4])
