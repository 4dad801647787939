"""Neighbouring schemas that differ by one person with thousands of rows, two tables down.

The second training is fed the first one's noisy values. It fails if any mechanism is called
differently, or if its input has moved by more than its sensitivity.
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from schemas import create_source
from spending import one
from test_accounting import assert_within_the_gaussian_budget

# Ordinary persons have too few rows for a cap to choose among, which no tape could repeat.
SHOP = """
CREATE TABLE products (code int PRIMARY KEY, price int NOT NULL);
CREATE TABLE people (id int PRIMARY KEY, joined date, city text);
CREATE TABLE orders (id int PRIMARY KEY, person int REFERENCES people, placed timestamp,
    helper int REFERENCES people, total int);
CREATE TABLE lines (order_id int REFERENCES orders, line int, code int REFERENCES products,
    price int, note text, PRIMARY KEY (order_id, line));
INSERT INTO products SELECT i, 1 + i % 9 FROM generate_series(1, 50) i;
INSERT INTO people SELECT i, date '2024-01-01' + i % 200, 'city ' || i % 3
FROM generate_series(1, {people}) i;
INSERT INTO orders SELECT i, 1 + i % {people}, timestamp '2024-08-01' + i * interval '1 h',
    1 + i % 600, 1 + (1 + i % 50) % 9 FROM generate_series(1, 1800) i;
INSERT INTO lines SELECT id, 1, 1 + id % 50, total, 'note ' || id % 2 FROM orders;
"""
HEAVY_PERSON = """
INSERT INTO source.people VALUES (0, '1900-01-01', 'Atlantis');
INSERT INTO source.orders SELECT -i, 0,
    CASE WHEN i > 1 THEN timestamp '2090-01-01' + i * interval '1 s'
    ELSE 'infinity' END, i, 2000000000 FROM generate_series(1, 100) i;
INSERT INTO source.lines SELECT -i, 7 * j, 1 + j % 2, -2000000000, 'canary'
FROM generate_series(1, 100) i, generate_series(1, 50) j;
CLUSTER source.people USING people_pkey;
"""


@pytest.fixture
def taped(db):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        library = Path(shutil.copy(Path(__file__).parents[2] / ".build/taped.so", folder))
        library.chmod(0o755)
        db.execute(f"""
            CREATE FUNCTION taped_train(text, regnamespace, float8, float8, text, jsonb)
            RETURNS regnamespace LANGUAGE c AS '{library}', 'dpsynth_train_schema';
            CREATE FUNCTION tape_start(boolean, integer) RETURNS void LANGUAGE c AS '{library}';
            CREATE FUNCTION tape_finish() RETURNS float8 LANGUAGE c AS '{library}'""")
        yield db


def stored_model(db, discovers, replaying, prior=False):
    tables = dict.fromkeys(["people", "orders", "lines"], {"discover": discovers})
    options = json.dumps(
        {"unit": "people", "public": ["products"], "tables": tables, "prior": prior}
    )
    db.execute("SELECT tape_start(%s, %s::int)", (replaying, int(replaying)))
    db.execute("SELECT taped_train('synth', 'source', 30, 1e-6, 'mst', %s)", (options,))
    model = one(db, "SELECT dpsynth_export('synth.people')")
    mechanisms = one(db, "SELECT mechanisms FROM dpsynth.models LIMIT 1")
    db.execute("SELECT dpsynth_drop('synth.people')")
    return model, mechanisms


# Discovery keeps one row of a person, so there the ordinary ones have a single order.
@pytest.mark.parametrize(("people", "discovers"), [(900, False), (1800, True)])
def test_one_heavy_person_moves_no_input_past_its_sensitivity(taped, people, discovers):
    create_source(taped, SHOP.format(people=people))
    recorded, mechanisms = stored_model(taped, discovers, replaying=False)
    purposes = {entry["purpose"] for entry in mechanisms}
    assert {"rules across tables", "popularity of public keys", "rows without an owner"} < purposes
    assert "weekdays" in purposes
    assert ("shares of rows" in purposes) == (people < 1800)
    assert ("rule" in purposes) == discovers
    assert_within_the_gaussian_budget(mechanisms, 30, 1e-6)
    taped.execute(HEAVY_PERSON)
    assert stored_model(taped, discovers, replaying=True)[0] == recorded
    assert one(taped, "SELECT tape_finish()") > 0.9


def test_a_prior_is_read_without_any_real_row(taped):
    create_source(taped, SHOP.format(people=600))
    taped.execute(
        f"CREATE SCHEMA open; SET search_path = open; {SHOP.format(people=600)}; RESET search_path"
    )
    recorded, _ = stored_model(taped, False, replaying=False, prior={"public": "open"})
    taped.execute(HEAVY_PERSON)
    assert stored_model(taped, False, replaying=True, prior={"public": "open"})[0] == recorded
    assert one(taped, "SELECT tape_finish()") > 0.9
