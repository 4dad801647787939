"""Calendars, residuals, lookups, stand-ins and rules between columns that no constraint declares.

At this epsilon, the noise on each score is over 6 deviations from its threshold, and each share
over 6 from its margin, so a false alarm is rarer than one in a million.
"""

import json
import uuid
from dataclasses import dataclass

import psycopg
import pytest

from samples import fit, load_copy, refused_for_free, share
from spending import one

ROWS = 4000
# Independent whole numbers a to d, from 0 to 65535.
DRAWS = f"""(SELECT hashint4(i) & 65535 AS a, hashint4(-i) & 65535 AS b,
                    hashint8(i + 1e6::int8) & 65535 AS c, hashint8(i + 2e6::int8) & 65535 AS d
             FROM generate_series(1, {ROWS}) AS i) AS draws"""
DAY = "(date '2022-01-03' + a % 700)"
WORKING_HOUR = """(timestamp '2023-01-02 09:00' + (a % 52 * 7 + b % 5) * interval '1 day'
                   + c % 480 * interval '1 minute')"""


@dataclass
class Finding:
    columns: str  # a select list over the draws, whose last column is x
    words: str  # in the reason of x
    rule: str  # of the rows
    option: dict  # that states it
    given: object  # a condition on x,
    meaning: str  # and the same in SQL


FINDINGS = {
    "office hours": Finding(
        f"{WORKING_HOUR} AS x",
        "it keeps its weekday; it keeps its time of day",
        "extract(isodow FROM x) < 6 AND extract(hour FROM x) BETWEEN 9 AND 16",
        {"calendar": True},
        {"min": "2023-03-07 10:00", "max": "2023-03-07 11:00"},
        "x BETWEEN '2023-03-07 10:00' AND '2023-03-07 11:00'",
    ),
    "time zone": Finding(
        f"{WORKING_HOUR} AT TIME ZONE 'America/New_York' AS x",
        "time of day in America/New_York",
        "extract(hour FROM x AT TIME ZONE 'America/New_York') BETWEEN 9 AND 16",
        {"calendar": True, "time_zone": "America/New_York"},
        {"min": "2023-12-01 00:00Z"},
        "x >= '2023-12-01 00:00Z'",
    ),
    "month ends": Finding(
        "(date '2000-01-01' + a % 240 * interval '1 month')::date - 1 AS x",
        "day of the month",
        "extract(day FROM x + 1) = 1",
        {"calendar": True},
        "2010-02-28",
        "x = '2010-02-28'",
    ),
    "product": Finding(
        """2 + a % 9 AS quantity, (2 + b / 100.0)::numeric(6, 2) AS price,
           ((2 + a % 9) * (2 + b / 100.0))::numeric(8, 2) AS x""",
        "x = quantity * price",
        "x = quantity * price",
        {"residual": ["quantity", "price"]},
        {"min": 4000},
        "x >= 4000",
    ),
    "long sum": Finding(
        "a AS net, b / 8 AS tax, c / 16 AS fee, a + b / 8 + c / 16 AS x",
        "x = net + ",
        "x = net + tax + fee",
        {"residual": ["net", "tax", "fee"]},
        {"max": 9000},
        "x <= 9000",
    ),
    "gap": Finding(
        f"{DAY} AS ordered, {DAY} + b % 5 AS x",
        "x = ordered + a learnt gap",
        "x - ordered BETWEEN 0 AND 4",
        {"residual": ["ordered"]},
        "2022-06-15",
        "x = '2022-06-15'",
    ),
    "duration": Finding(
        f"""{WORKING_HOUR} AS start, 1 + d % 90 AS minutes,
            {WORKING_HOUR} + (1 + d % 90) * interval '1 minute' AS x""",
        "x = start + minutes minutes",
        "x = start + minutes * interval '1 minute'",
        {"residual": ["start", "minutes"]},
        {"max": "2023-02-01"},
        "x <= '2023-02-01'",
    ),
    "part of a date": Finding(
        f"{DAY} AS day, extract(month FROM {DAY})::int AS x",
        "x = the month of day",
        "x = extract(month FROM day)",
        {"residual": ["day"]},
        3,
        "x = 3",
    ),
    "lookup": Finding(
        "'zip ' || a % 90 AS zip, 'city ' || a % 90 / 3 AS x",
        "x is given by zip",
        "(zip, x) IN (TABLE t)",
        {"lookup": ["zip"]},
        "city 7",
        "x = 'city 7'",
    ),
    "lookup by a pair": Finding(
        "'from ' || a % 6 AS origin, 'to ' || b % 9 AS goal, a % 6 * 311 + b % 9 * 29 AS x",
        "x is given by origin and goal",
        "(origin, goal, x) IN (TABLE t)",
        {"lookup": ["origin", "goal"]},
        340,
        "x = 340",
    ),
    "range": Finding(
        "chr(65 + a % 8) AS town, 40 + a % 8 + b / 655360.0::float8 AS x",
        "x lies in a range given by town",
        "abs(x - 40 - (ascii(town) - 65)) < 0.3",
        {"lookup": ["town"]},
        {"min": 46.5},
        "x >= 46.5",
    ),
    "scale": Finding(
        "chr(65 + a % 8) AS sensor, 10 ^ (a % 8) * (1 + b / 65536.0)::float8 AS x",
        "x lies in a range given by sensor",
        "x / 10 ^ (ascii(sensor) - 65) BETWEEN 0.1 AND 8",
        {"lookup": ["sensor"]},
        {"max": 3},
        "x <= 3",
    ),
    "stand-in": Finding(
        f"CASE WHEN b % 3 = 0 THEN '9999-12-31' ELSE {DAY} END AS x",
        "its stand-in value is kept apart",
        "x = '9999-12-31' OR x < '2030-01-01'",
        {"stand_ins": True},
        "9999-12-31",
        "x = '9999-12-31'",
    ),
    "shared NULLs": Finding(
        """CASE WHEN a % 4 > 0 THEN 'kind ' || b % 3 END AS kind,
           CASE WHEN a % 4 > 0 THEN c END AS x""",
        "NULL together with",
        "(x IS NULL) = (kind IS NULL)",
        {"null_with": "kind"},
        None,
        "x IS NULL",
    ),
    "order": Finding(
        "least(a, b) AS low, greatest(a, b) AS x",
        "x >= low",
        "x >= low",
        {"at_least": "low"},
        {"max": 20000},
        "x <= 20000",
    ),
}
each_finding = pytest.mark.parametrize("finding", FINDINGS.values(), ids=FINDINGS)


@pytest.fixture(scope="module")
def session():
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(autocommit=True, options=f"-c search_path={name},public") as db:
        db.execute(f"CREATE SCHEMA {name}")
        yield db
        db.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def db(session):
    yield session
    session.execute("DROP FOREIGN TABLE IF EXISTS m; DROP TABLE IF EXISTS t, c")


def create(db, columns):
    db.execute(f"CREATE TABLE t AS SELECT {columns} FROM {DRAWS}")


def reasons(db):
    return one(
        db, "SELECT string_agg(reason, '|') FROM dpsynth.columns WHERE model = 'm'::regclass"
    )


def sample(rows, given=None, first_row=0):
    return f"dpsynth_sample(NULL::m, {rows}, 7, '{json.dumps(given or {})}', {first_row})"


def texts(db, relation):
    return [text for (text,) in db.execute(f"SELECT made::text FROM {relation} AS made")]


@each_finding
def test_it_is_found_and_kept(db, finding):
    create(db, finding.columns)
    fit(db)
    assert finding.words in reasons(db)
    assert share(db, finding.rule, "m") > 0.98
    conditioned = sample(100, {"x": finding.given})
    assert share(db, finding.meaning, conditioned) == 1
    assert share(db, finding.rule, conditioned) > 0.8
    for given in ({}, {"x": finding.given}):
        assert texts(db, sample(60, given))[40:] == texts(db, sample(20, given, first_row=40))


@each_finding
def test_an_option_states_or_forbids_it(db, finding):
    create(db, finding.columns)
    fit(db, discover=False, columns={"x": finding.option})
    assert finding.words in reasons(db)
    assert share(db, finding.rule, "m") > 0.98
    forbidden = {key: False for key in finding.option if key != "time_zone"}
    fit(db, replace=True, columns={"x": forbidden})
    own = "SELECT reason FROM dpsynth.columns WHERE model = 'm'::regclass AND column_name = 'x'"
    assert finding.words not in one(db, own)


def test_independent_columns_get_no_rule(db):
    create(
        db,
        """a, nullif(b % 5, 0) AS b, (c / 100.0)::numeric(6, 2) AS c,
           nullif('kind ' || d % 7, 'kind 0') AS d, 0 AS zero, 0 AS nought, 1 AS one""",
    )
    fit(db)
    assert "together" not in reasons(db) and "=" not in reasons(db)
    assert "given" not in reasons(db)


def test_exceptions_to_a_rule_keep_their_share(db):
    create(db, "a, b, a + b - 500 * (c % 5 = 0)::int AS total")
    fit(db)
    assert 0.75 < share(db, "total = a + b", "m") < 0.85
    assert share(db, "a + b - total IN (0, 500)", "m") > 0.98


def test_amounts_follow_columns_that_are_worked_out(db):
    sales = "(2 + a % 9) * (10 + b % 900)"
    create(
        db,
        f"""2 + a % 9 AS quantity, 10 + b % 900 AS price, {sales} AS sales,
            ({sales} * (c % 40 - 5) / 100.0)::numeric(8, 2) AS profit""",
    )
    fit(db)
    assert "profit = sales * a learnt ratio" in reasons(db)
    assert share(db, "profit BETWEEN -0.1 * sales AND 0.4 * sales", "m") > 0.98
    means = "SELECT (SELECT avg(sales) FROM m) / avg(sales) FROM t"
    assert 0.9 < one(db, means) < 1.1


def test_a_ratio_with_a_fixed_part_becomes_a_gap(db):
    create(db, "100 + a / 16 AS miles, 30 + (100 + a / 16) / 8 + b % 9 AS minutes")
    fit(db, columns={"minutes": {"residual": ["miles"]}})
    assert "minutes = miles * 0.1" in reasons(db)
    assert share(db, "abs(minutes - 34 - miles / 8) < 40", "m") > 0.98


def test_a_narrow_condition_on_a_product_picks_the_rows_that_a_filter_would(db):
    create(db, FINDINGS["product"].columns)
    fit(db)
    means = "SELECT avg(quantity)::float8, avg(price)::float8 FROM {} WHERE x BETWEEN 900 AND 1100"
    filtered = db.execute(means.format(sample(100000))).fetchone()
    conditioned = db.execute(means.format(sample(6000, {"x": {"min": 900, "max": 1100}})))
    assert conditioned.fetchone() == pytest.approx(filtered, rel=0.06)
    db.execute("SET statement_timeout = '20s'")
    assert share(db, "x = 840 AND x = quantity * price", sample(20000, {"x": 840})) == 1
    db.execute("RESET statement_timeout")


def test_constraints_hold_beside_findings(db):
    db.execute(f"""
        CREATE TABLE t (
            id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, zip text NOT NULL,
            city text NOT NULL CHECK (city <> 'city 99'), quantity int NOT NULL, price int NOT NULL,
            total int NOT NULL CHECK (total <= 3000), opened timestamp NOT NULL,
            closed timestamp NOT NULL CHECK (closed >= opened), CHECK (opened < '2024-01-01'));
        INSERT INTO t (zip, city, quantity, price, total, opened, closed)
        SELECT 'zip ' || d % 60, 'city ' || d % 60 / 2, 2 + a % 9, 2 + b % 500,
               (2 + a % 9) * (2 + b % 500), {WORKING_HOUR},
               CASE WHEN d % 7 < 2 THEN '9999-12-31' ELSE {WORKING_HOUR} + '3 hours' END
        FROM {DRAWS} WHERE (2 + a % 9) * (2 + b % 500) <= 3000""")
    fit(db)
    load_copy(db)
    assert share(db, "total = quantity * price AND (zip, city) IN (SELECT zip, city FROM t)") > 0.98
    assert 0.22 < share(db, "closed = '9999-12-31'") < 0.35
    assert "total = quantity * price" in one(db, "SELECT dpsynth_report('m')")


@pytest.mark.parametrize(
    ("columns", "match"),
    [
        ({"n": {"calendar": True}}, "not a date or timestamp"),
        ({"day": {"time_zone": "UTC"}}, "timestamp with time zone"),
        ({"kind": {"stand_ins": True}}, "not learnt as a number"),
        ({"day": {"residual": ["n"]}}, "types of the columns"),
        ({"n": {"at_least": "kind"}}, "types of the columns"),
        ({"n": {"lookup": ["kind"]}, "kind": {"lookup": ["n"]}}, "made from itself"),
        ({"day": {"lookup": ["kind"], "calendar": True}}, "only one of"),
    ],
)
def test_a_statement_that_cannot_hold_is_refused(db, columns, match):
    db.execute("CREATE TABLE t (n int, day date, kind text)")
    refused_for_free(db, "InvalidParameterValue", match, columns=columns)
