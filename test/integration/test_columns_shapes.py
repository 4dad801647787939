"""Shapes of data that have broken other synthesizers."""

import pytest

from samples import distinct, fit, load_copy, share, synthesize, treatments
from spending import one


@pytest.fixture
def db(scratch):
    return scratch


@pytest.mark.parametrize("kind", ["money", "numeric(10,2)", "float8", "int"])
def test_mostly_zero_and_never_negative(db, kind):
    synthesize(
        db, f"a {kind}", "(CASE WHEN i % 25 < 2 THEN 5 + 900 * random() ELSE 0 END)::numeric"
    )
    assert share(db, "a::numeric = 0") == pytest.approx(0.92, abs=0.03)
    assert share(db, "a::numeric < 0") == 0


@pytest.mark.parametrize("method", ["mst", "dpctgan"])
@pytest.mark.parametrize("check", ["", "CHECK ((ended IS NULL) = active)"])
def test_a_date_that_is_null_exactly_when_a_flag_is_set(db, check, method):
    synthesize(
        db,
        f"active bool NOT NULL, ended date {check}",
        "i % 4 = 0, CASE WHEN i % 4 > 0 THEN date '2020-01-01' + i % 300 END",
        method=method,
    )
    assert share(db, "(ended IS NULL) = active") > 0.95
    assert share(db, "active") == pytest.approx(0.25, abs=0.05)


def test_constant_and_all_null_columns(db):
    synthesize(
        db,
        "a int, b text, x float8, d timestamptz, e int, f text, g bool",
        "7, 'same', 0.3, '2021-05-06 07:08:09 UTC', NULL, NULL, NULL",
    )
    assert share(db, "a = 7 AND b = 'same' AND x = 0.3 AND d = '2021-05-06 07:08:09 UTC'") > 0.97
    assert share(db, "num_nulls(e, f, g) = 3") > 0.97


def test_single_extreme_values_neither_fail_nor_show(db):
    odd = "CASE i WHEN 1 THEN '{}' WHEN 2 THEN '{}' WHEN 3 THEN '{}' ELSE {} END"
    synthesize(
        db,
        "x float8, r real, n numeric, d date, s timestamp, span interval",
        ", ".join(
            [
                odd.format("NaN", "Infinity", "1e308", "10 + random()"),
                odd.format("NaN", "-Infinity", "3e38", "10 + random()"),
                odd.format("NaN", "Infinity", "1e1000", "10 + random()::numeric"),
                odd.format("infinity", "-infinity", "5874897-12-31", "date '2020-01-01' + i"),
                odd.format("infinity", "4713-01-01 BC", "294276-12-31", "timestamp '2020-01-01'"),
                odd.format("178000000 years", "-178000000 years", "0", "i * interval '1 s'"),
            ]
        ),
    )
    assert share(db, "x BETWEEN 9 AND 12 AND r BETWEEN 9 AND 12 AND n BETWEEN 9 AND 12") > 0.99
    assert share(db, "d BETWEEN '2010-01-01' AND '2040-01-01' AND span < '1 day'") > 0.99


def test_common_infinities_and_nans_are_kept(db):
    synthesize(
        db,
        "x float8, n numeric(4,1), d date",
        """CASE WHEN i % 4 = 0 THEN 'NaN' ELSE random() END,
           CASE WHEN i % 4 = 0 THEN 'NaN' ELSE 1.5 END,
           CASE WHEN i % 4 = 0 THEN 'infinity' ELSE date '2020-01-01' + i END""",
    )
    for condition in ("x = 'NaN'", "n = 'NaN'", "d = 'infinity'"):
        assert share(db, condition) == pytest.approx(0.25, abs=0.05)


def test_tiny_values(db):
    synthesize(
        db, "x float8, n numeric, f numeric(20,16)", ", ".join(["(1 + random()) * 1e-11"] * 3)
    )
    for column in "xnf":
        assert share(db, f"{column} BETWEEN 1e-11 AND 1.5e-11") == pytest.approx(0.5, abs=0.1)


def test_epoch_milliseconds_spanning_five_hours(db):
    synthesize(db, "a bigint, x float8", "1700000000000 + i * 4500, 1700000000000 + i * 4500")
    for column in "ax":
        assert share(db, f"{column} BETWEEN 1700000000000 AND 1700018000000") > 0.9
        assert share(db, f"{column} < 1700009000000") == pytest.approx(0.5, abs=0.1)


def test_whole_numbers_among_fractions(db):
    synthesize(
        db, "x float8", "CASE WHEN i % 2 = 0 THEN floor(100 * random()) ELSE 100 * random() END"
    )
    assert share(db, "x = round(x)") == pytest.approx(0.5, abs=0.12)


def test_an_ordered_pair_one_step_apart(db):
    synthesize(
        db,
        "a numeric(4,2) NOT NULL, b numeric(4,2) NOT NULL, CHECK (a < b)",
        "99.98 - i % 300 / 100.0, 99.99 - i % 300 / 100.0",
    )
    assert share(db, "b - a = 0.01") > 0.95


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
def test_a_date_compared_with_a_timestamptz(db, zone):
    db.execute(f"SET TimeZone = '{zone}'")
    synthesize(
        db,
        "day date NOT NULL, moment timestamptz NOT NULL, CHECK (day <= moment)",
        "date '2020-01-01' + i % 900, date '2020-01-01' + i % 900 + random() * interval '20 h'",
    )
    assert share(db, "moment::date = day") > 0.85
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    again = "SELECT count(*) FROM (TABLE c EXCEPT SELECT * FROM dpsynth_sample(NULL::m, 3000, 1)) d"
    assert one(db, again) == 0


def test_300000_distinct_strings(db):
    synthesize(db, "email text NOT NULL", "md5(i::text) || '@real.org'", rows=300_000, epsilon=1)
    assert share(db, r"email ~ '^user\d+@example.com$'") == 1
    assert treatments(db) == {"email": "placeholder"}


def test_a_long_tail_keeps_its_share(db):
    synthesize(
        db, "city text", "'c' || floor(2001 ^ random())", rows=40_000, sample=20_000, epsilon=1
    )
    released = "city IN (SELECT city FROM c WHERE city NOT LIKE 'city%')"
    tail = share(db, "city LIKE 'city%'")
    assert tail > 0.2
    assert tail == pytest.approx(1 - share(db, released, "t"), abs=0.05)
    assert share(db, "city = 'c1'") == pytest.approx(share(db, "city = 'c1'", "t"), abs=0.02)
    listed = one(db, "SELECT placeholder_share FROM dpsynth.columns WHERE model = 'm'::regclass")
    assert listed == pytest.approx(tail, abs=0.02)


def test_awkward_labels(db):
    labels = [
        "",
        " ",
        "it's",
        'say "hi"',
        "a\\b",
        "a,b\n",
        "NULL",
        "日本語",
        "Привет",
        "🙂",
        "\x01\x02",
    ]
    db.execute("CREATE TABLE t (a text NOT NULL)")
    db.execute("INSERT INTO t SELECT unnest(%s::text[]) FROM generate_series(1, 300)", [labels])
    fit(db)
    load_copy(db)
    assert set(labels) <= distinct(db, "a")


def test_overlong_values_are_never_released(db):
    synthesize(
        db, "a text, b bytea", "repeat('x', 1024 + i % 2), repeat('y', 50000)::bytea", rows=900
    )
    assert share(db, "length(a) = 1024") == pytest.approx(0.5, abs=0.1)
    assert share(db, "length(a) > 1024 OR length(b) > 100") == 0


@pytest.mark.parametrize("rows", [0, 1, 50])
def test_tiny_tables_give_valid_rows(db, rows):
    synthesize(
        db,
        """id int PRIMARY KEY, email text NOT NULL CHECK (email LIKE '%_@_%.__%'),
           age int NOT NULL CHECK (age BETWEEN 18 AND 99),
           price numeric(6,2) NOT NULL CHECK (price > 0),
           starts date NOT NULL, ends date NOT NULL CHECK (ends > starts + 30),
           paid bool NOT NULL, paid_at timestamptz, CHECK (paid = (paid_at IS NOT NULL)),
           lots int NOT NULL CHECK (lots % 12 = 5), CHECK (price * lots > 1000)""",
        "i, 'a@b.cd', 30, 99, '2020-01-01', '2020-03-01', false, NULL, 17",
        rows=rows,
        epsilon=1,
    )
    assert one(db, "SELECT count(*) FROM m") < 2000


def test_five_hundred_columns(db):
    kinds = [
        ("int", "i % 7"),
        ("text", "'v' || i % 3"),
        ("bool", "i % 2 = 0"),
        ("text UNIQUE", "i"),
    ]
    columns = [kinds[n % 3 if n % 50 else 3] for n in range(500)]
    definition = ", ".join(f"c{n} {kind}" for n, (kind, _) in enumerate(columns))
    synthesize(db, definition, ", ".join(value for _, value in columns), rows=200, sample=100)
    assert len(treatments(db)) == 500
