"""What the user is told: the plan, the notice and the catalog."""

import json
import re

import psycopg
import pytest

from samples import fit, treatments
from spending import new_role, one

EXPECTED = {
    "id": "key",
    "name": "category",
    "born": "number",
    "died": "gap",
    "days": "computed",
    "extra": "null",
}


@pytest.fixture
def table(db):
    db.execute("""
        CREATE TABLE t (id serial, name text, born date, died date CHECK (died > born),
                        days int GENERATED ALWAYS AS (died - born) STORED, extra json);
        INSERT INTO t (name, born)
        SELECT md5(i::text), '2000-01-01' FROM generate_series(1, 500) AS i""")


def plan(db, epsilon=1, options="{}"):
    return db.execute(
        "SELECT * FROM dpsynth_plan('t', %s, options => %s)", [epsilon, options]
    ).fetchall()


def test_a_plan_is_free_and_knows_nothing_of_the_rows(db, table):
    full = plan(db)
    assert {row[0]: row[2] for row in full[:-1]} == EXPECTED
    db.execute("TRUNCATE t; ANALYZE t")
    assert plan(db) == full
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == 0


def test_a_plan_judges_size_from_what_is_stated_or_paid_for(db, table):
    assert "expected_rows" in plan(db)[-1][4]
    assert "too small" in plan(db, options='{"expected_rows": 40}')[-1][4]
    assert "enough" in plan(db, options='{"expected_rows": 40000}')[-1][4]
    fit(db)
    paid = one(db, "SELECT row_count FROM dpsynth.models")
    assert f"{paid} rows, as model m counted, the table is too small" in plan(db, 0.05)[-1][4]


def test_training_says_which_columns_are_made_up(db, table):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_detail or ""))
    fit(db)
    assert "name gets placeholders: no value is shared by enough rows" in "".join(notices)
    assert treatments(db) == EXPECTED | {"name": "placeholder"}


def test_strangers_see_neither_plan_nor_treatments(db, connect, table):
    fit(db)
    role, stranger = new_role(db, connect)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        plan(stranger)
    assert treatments(stranger) == {}
    db.execute(f"GRANT SELECT ON m TO {role}")
    assert treatments(stranger).keys() == EXPECTED.keys()


def test_rows_that_fit_no_listed_category_are_announced(scratch):
    db, notices = scratch, []
    db.add_notice_handler(lambda notice: notices.append(notice.message_detail or ""))
    db.execute("""CREATE TABLE t AS SELECT (ARRAY['north', 'south', 'East', 'East'])[1 + i % 4]
                  AS area FROM generate_series(1, 4000) AS i""")
    options = {"columns": {"area": {"categories": ["north", "south", "east"]}}}
    assert "letter case" in plan(db, options=json.dumps(options))[0][4]
    fit(db, **options)
    assert re.search(r"area: about (4[5-9]|5[0-5])% of the rows", "".join(notices))
