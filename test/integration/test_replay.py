"""The replay of test/unit/test_replay.c, from the scan of a real table to the model's relation."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from spending import one
from test_accounting import assert_within_the_gaussian_budget

SCHEMA = """
    CREATE TYPE tier AS ENUM ('free', 'paid', 'gold');
    CREATE TABLE orders (
        id int PRIMARY KEY, person int NOT NULL, email text UNIQUE, city varchar(20), tier tier,
        price numeric(10, 2), score float8, tags text[], extra jsonb, web int, shop int,
        ordered timestamptz, shipped timestamptz, CHECK (shipped >= ordered));
    CREATE TABLE ordinary (LIKE orders);
    INSERT INTO ordinary
    SELECT i, 1 + i % 500, i || '@example.com', 'city ' || i % 3,
           (enum_range(NULL::tier))[1 + i % 2], i % 97 * 1.25, sin(i), ARRAY['t' || i % 2],
           jsonb_build_object('k', i % 2), i % 2, 1 - i % 2, start, start + i % 48 * interval '1 h'
    FROM generate_series(1, 1200) AS i,
         LATERAL (SELECT timestamptz '2024-01-01 00:00Z' + i * interval '7 h') AS dates (start)
"""

# All but the id, the person and the e-mail address.
AWKWARD_ROWS = [
    """'Atlantis', 'gold', 99999999.99, 1e308, '{new}', '{"new": 1}', 1, 1,
       '0001-01-01', '9999-01-01'""",
    "NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL",
    """'', 'free', 'NaN', 'NaN', ARRAY[repeat('x', 100000)], 'null', 0, -7,
       '-infinity', 'infinity'""",
]


@pytest.fixture
def taped(db):
    """A session with taped_train, which is dpsynth_train from a library that has the tape."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        library = Path(shutil.copy(Path(__file__).parents[2] / ".build/taped.so", folder))
        library.chmod(0o755)
        db.execute(f"""
            CREATE FUNCTION taped_train(text, regclass, float8, float8, text, jsonb)
            RETURNS regclass LANGUAGE c AS '{library}', 'dpsynth_train';
            CREATE FUNCTION tape_start(boolean, integer) RETURNS void LANGUAGE c AS '{library}';
            CREATE FUNCTION tape_finish() RETURNS float8 LANGUAGE c AS '{library}';
            {SCHEMA}; SELECT dpsynth_set_budget('orders', 1000, 0.1)""")
        yield db


def all_that_shows(db, options, ordinary_rows, awkward_row, replaying):
    """Trains on the first ordinary rows, after a unit of the awkward row if there is one."""
    repeats = 40 if "unit" in options else 1
    db.execute("TRUNCATE orders")
    if awkward_row:
        db.execute(f"""INSERT INTO orders SELECT -i, 0, 'canary' || i, {awkward_row}
                       FROM generate_series(1, {repeats}) AS i""")
    db.execute("INSERT INTO orders SELECT * FROM ordinary LIMIT %s", (ordinary_rows,))
    db.execute("ANALYZE orders")

    notices = []

    def keep(notice):
        notices.append((notice.message_primary, notice.message_detail, notice.message_hint))

    db.add_notice_handler(keep)
    db.execute("SELECT tape_start(%s, %s::int)", (replaying, int(bool(awkward_row))))
    options = options | {"epochs": 1, "latent_points": 32, "one_hot": [["web", "shop"]]}
    db.execute(
        "SELECT taped_train('model', 'orders', 20, 1e-6, 'dpctgan', %s)", (json.dumps(options),)
    )
    db.remove_notice_handler(keep)
    shown = db.execute("""
        SELECT dpsynth_export('model'), (SELECT array_agg(model::text) FROM model),
               (SELECT array_agg(columns::text) FROM dpsynth.columns),
               (SELECT to_jsonb(models) - '{created_at,ledger_id}'::text[] FROM dpsynth.models)
    """).fetchone()
    db.execute("SELECT dpsynth_drop('model')")
    return notices, *shown


@pytest.mark.parametrize(
    ("options", "ordinary_rows"),
    [
        ({}, 1200),
        ({"unit": "person", "max_rows_per_unit": 3}, 1200),
        ({}, 0),
        ({"prior": {"public": "ordinary"}}, 1200),
    ],
    ids=["rows", "units", "empty", "prior"],
)
def test_neighbouring_tables_show_the_same(taped, options, ordinary_rows):
    recorded = all_that_shows(taped, options, ordinary_rows, None, replaying=False)
    for awkward_row in AWKWARD_ROWS:
        replayed = all_that_shows(taped, options, ordinary_rows, awkward_row, replaying=True)
        assert taped.execute("SELECT tape_finish()").fetchone()[0] > 0.3
        assert [a == b for a, b in zip(recorded, replayed, strict=True)] == [True] * len(recorded)


CONTENTS = """
    CREATE TABLE logs AS
    SELECT i / 2 AS person, 7000 + i AS entry_no, to_char(day, 'DD/MM/YYYY') AS day,
           to_char(day, 'YYYYMMDD')::int AS day_key, '$' || i || '.50' AS price,
           json_build_object('n', i, 'in', json_build_object('b', i % 2 = 0))::text AS doc,
           ARRAY['t' || i % 7, 'u' || i % 11, 'v' || i % 13] AS tags
    FROM generate_series(2, 1500) AS i, LATERAL (SELECT date '2020-01-01' + i) AS days (day);
    SELECT dpsynth_set_budget('logs', 1000, 0.1)"""

# One repeats an id, and each has formats, keys and elements that no other row has.
ODD_ENTRIES = [
    """7002, '12/31/2020', 20201399, '1.000,00 EUR', '{"mine": {"a": 1}, "n": "x"}', '{mine}'""",
    """-1, 'never', 0, '$1,000.123', '{"in": 5, "broken', '{t1,NULL,t1}'""",
]


@pytest.mark.parametrize("options", [{}, {"unit": "person", "max_rows_per_unit": 2}])
def test_what_is_found_in_columns_does_not_depend_on_one_unit(taped, options):
    taped.execute(CONTENTS)

    def model_with(entry):
        taped.execute("CREATE TEMP TABLE kept AS TABLE logs; TRUNCATE logs")
        for _ in range(options.get("max_rows_per_unit", 1) if entry else 0):
            taped.execute(f"INSERT INTO logs VALUES (0, {entry})")
        taped.execute("INSERT INTO logs SELECT * FROM kept WHERE person > 0; DROP TABLE kept")
        taped.execute("SELECT tape_start(%s, %s::int)", (bool(entry), int(bool(entry))))
        train = "SELECT taped_train('model', 'logs', 50, 1e-6, 'mst', %s)"
        taped.execute(train, (json.dumps(options),))
        shown = taped.execute("""
            SELECT dpsynth_export('model'), array_agg(treatment) FROM dpsynth.columns""").fetchone()
        taped.execute("SELECT dpsynth_drop('model')")
        return shown

    recorded = model_with(None)
    assert recorded[1][1:] == ["key", "formatted", "formatted", "formatted", "document", "set"]
    for entry in ODD_ENTRIES:
        assert model_with(entry) == recorded
        assert taped.execute("SELECT tape_finish()").fetchone()[0] > 0.3


RULES = """
    CREATE TABLE sales (zip text, city text, quantity int, price int, total int, sold timestamptz,
        shipped date, refund int, reason text, fee int, low int, high int, kind text, size float8,
        depth float8);
    CREATE TABLE usual AS
    SELECT 'zip ' || i % 60 AS zip, 'city ' || i % 60 / 2 AS city, quantity, price,
           quantity * price AS total, sold,
           CASE WHEN i % 7 = 0 THEN '9999-12-31' ELSE sold::date + i % 4 END AS shipped,
           CASE WHEN i % 11 < 3 THEN i % 13 END AS refund,
           CASE WHEN i % 11 < 3 THEN 'late ' || i % 9 END,
           300 + greatest(x, y) / 8 + i % 17 AS fee, least(x, y) AS low, greatest(x, y) AS high,
           chr(65 + x % 7) AS kind, 10 ^ (x % 7) * (1 + y / 65536.0) AS size,
           40 + x % 7 + i % 97 / 970.0 AS depth
    FROM generate_series(1, 4000) AS i,
         LATERAL (SELECT 2 + hashint4(i) & 7, 10 + hashint4(-i) & 255,
                         timestamptz '2023-01-01 09:00Z' + i % 701 * interval '24 h 20 s',
                         hashint4(i + 5000) & 65535, hashint4(i + 10000) & 65535)
             AS drawn (quantity, price, sold, x, y);
    SELECT dpsynth_set_budget('sales', 1000, 0.1)"""

# The first breaks every rule, the second keeps them with new values, and the third overflows.
ODD_SALES = [
    """'zip 1', 'Atlantis', 3, 7, -1, '2023-06-03 03:00Z', '1900-01-01', 5, NULL,
       -9, 2, 1, 'A', 1e9, -3""",
    """'zip 0', 'city 0', 40000, 50000, 2000000000, '2023-06-01 09:00Z', '2023-06-02', NULL, NULL,
       250000050, 1, 2, 'Z', 1e-9, 90""",
    """NULL, NULL, -2147483648, -2147483648, 2147483647, 'infinity', '5874897-12-31', NULL, '',
       NULL, NULL, 0, 'B', 1.7e308, 'NaN'""",
]


def test_the_rules_that_are_found_do_not_depend_on_one_row(taped):
    taped.execute(RULES)

    def model_with(sale):
        taped.execute("TRUNCATE sales")
        if sale:
            taped.execute(f"INSERT INTO sales VALUES ({sale})")
        taped.execute("INSERT INTO sales TABLE usual")
        taped.execute("SELECT tape_start(%s, %s::int)", (bool(sale), int(bool(sale))))
        taped.execute("SELECT taped_train('model', 'sales', 30, 1e-6, 'mst', '{}')")
        shown = taped.execute("""
            SELECT dpsynth_export('model'), string_agg(reason, ';'),
                   (SELECT mechanisms FROM dpsynth.models)
            FROM dpsynth.columns""").fetchone()
        taped.execute("SELECT dpsynth_drop('model')")
        return shown

    recorded = model_with(None)
    rules = ["total = ", "is given by zip", "stand-in", "time of day", "NULL together", "fee = "]
    for finding in [*rules, "high >= low", "size lies in a range", "depth lies in a range"]:
        assert finding in recorded[1]
    assert_within_the_gaussian_budget(recorded[2], 30, 1e-6)
    for sale in ODD_SALES:
        assert model_with(sale) == recorded
        assert one(taped, "SELECT tape_finish()") > 0.9
