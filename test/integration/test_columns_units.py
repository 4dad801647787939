"""Where a foreign key shows that a person may have several rows, the user must say who that is."""

import json
import re

import psycopg
import pytest

from samples import fit, load_copy, refused_for_free, share, treatments

SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, town text);
    CREATE TABLE items ("Code" text PRIMARY KEY);
    INSERT INTO customers SELECT 700000 + i FROM generate_series(0, 99) AS i;
    INSERT INTO items VALUES ('tea');
    CREATE TABLE orders (
        id serial PRIMARY KEY, customer int NOT NULL REFERENCES customers,
        "it's" text REFERENCES items, low int CHECK (low >= 3), high int, CHECK (low < high),
        twice int GENERATED ALWAYS AS (2 * low) STORED);
    INSERT INTO orders (customer, "it's", low, high)
    SELECT 700000 + i % 100, 'tea', 3 + i % 9, 12 + i % 7 FROM generate_series(1, 600) AS i"""

SEVERAL_ROWS = {
    "view": "CREATE VIEW t AS SELECT customer AS who, low FROM orders WHERE high > 0",
    "view without the key": "CREATE VIEW t AS SELECT low FROM orders",
    "view of a view": "CREATE VIEW v AS TABLE orders; CREATE VIEW t AS SELECT * FROM (TABLE v) s",
    "materialized view": "CREATE MATERIALIZED VIEW t AS TABLE orders",
    "join": "CREATE VIEW t AS SELECT town, low FROM orders JOIN customers c ON c.id = customer",
    "union": "CREATE VIEW t AS WITH o AS (TABLE orders) SELECT low FROM o UNION ALL SELECT 1",
    "wider key": "CREATE TABLE t (a int REFERENCES customers, b int, PRIMARY KEY (a, b))",
    "one to one with such rows": """CREATE TABLE parcels (id int PRIMARY KEY REFERENCES orders);
                                    CREATE TABLE t (a int UNIQUE REFERENCES parcels)""",
    "partial index": """CREATE TABLE t (a int REFERENCES customers, b bool);
                        CREATE UNIQUE INDEX ON t (a) WHERE b""",
    "partition": """CREATE TABLE t (a int) PARTITION BY LIST (a);
                    CREATE TABLE p PARTITION OF t (FOREIGN KEY (a) REFERENCES customers) DEFAULT""",
}

ONE_ROW = {
    "one to one": "CREATE TABLE t (a int UNIQUE REFERENCES customers)",
    "one to one both ways": """CREATE TABLE t (a int UNIQUE REFERENCES customers);
                               ALTER TABLE customers ADD a int UNIQUE REFERENCES t (a)""",
    "self-reference": "CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)",
    "grouped": "CREATE VIEW t AS SELECT sum(low) FROM orders GROUP BY customer",
}


@pytest.fixture
def shop(scratch):
    scratch.execute(SHOP)
    return scratch


@pytest.mark.parametrize("source", SEVERAL_ROWS)
def test_a_repeating_key_is_refused_before_the_charge(shop, source):
    shop.execute(SEVERAL_ROWS[source])
    refused_for_free(shop, "InvalidParameterValue", 'needs the option "unit"')


@pytest.mark.parametrize("source", ONE_ROW)
def test_other_keys_need_no_unit(shop, source):
    shop.execute(ONE_ROW[source])
    assert shop.execute("SELECT * FROM dpsynth_plan('t', 1)").fetchall()


def test_each_hint_can_be_pasted(shop):
    with pytest.raises(psycopg.errors.InvalidParameterValue) as refusal:
        shop.execute("SELECT dpsynth_plan('orders', 1)")
    pasted = re.findall(r"options => '.*'", refusal.value.diag.message_hint)
    assert [list(json.loads(text[12:-1].replace("''", "'"))) for text in pasted] == [
        ["unit"],
        ["unit"],
        ["columns"],
        ["unit"],
    ]
    for text in pasted:
        assert shop.execute(f"SELECT * FROM dpsynth_plan('orders', 1, {text})").fetchall()


def test_one_public_parent_does_not_excuse_another(shop):
    public = {"it's": {"parent": "public"}}
    refused_for_free(shop, "InvalidParameterValue", "customers", source="orders", columns=public)


def test_a_model_with_a_parent_is_imported_without_it(shop):
    shop.execute("""CREATE VIEW t AS SELECT low, "it's" FROM orders""")
    fit(shop, unit=None, columns={"it's": {"parent": "public"}})
    shop.execute("DROP TABLE items CASCADE; SELECT dpsynth_import('moved', dpsynth_export('m'))")
    assert share(shop, """"it's" = 'tea'""", "moved") > 0.5


def test_a_view_of_one_table_keeps_its_keys_and_constraints(shop):
    shop.execute("""CREATE VIEW t AS SELECT twice, high AS top, low, customer AS who, id, "it's"
                    FROM orders WHERE low < 99""")
    fit(shop, unit=None, columns={"it's": {"parent": "public"}})
    assert treatments(shop) == {
        "id": "key",
        "who": "placeholder",
        "it's": "category",
        "low": "number",
        "top": "gap",
        "twice": "computed",
    }
    load_copy(shop, 500)
    assert share(shop, "who < 700000 AND (low >= 3 AND top > low) IS NOT FALSE") == 1
