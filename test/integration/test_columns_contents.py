"""Dates and numbers kept as text, JSON documents, sets of tags, and ids without a constraint."""

import json

import psycopg
import pytest

from samples import fit, refused_for_free, share, treatments
from spending import one

MOMENTS = """(SELECT i, timestamp '2023-01-01' + i * interval '3:07:01.237' AS t,
              (i * 7919 % 500000) / 100.0 AS n FROM generate_series(1, 3000) AS i) AS moments"""

TIME_FORMATS = [
    "YYYY-MM-DD",
    "DD/MM/YYYY",
    "MM/DD/YYYY",
    "FMMM/FMDD/YY",
    "DD.MM.YYYY HH24:MI",
    "DD-MON-YY",
    "FMMonth FMDD, YYYY",
    "YYYYMMDD",
    'YYYY-MM-DD"T"HH24:MI:SS.FF3"Z"',
    'Dy, DD Mon YYYY HH24:MI:SS" +0100"',
    "FMMM/FMDD/YYYY FMHH12:MI AM",
    "HH24:MI:SS",
]
NUMBER_FORMATS = {
    "$#,##0.00": ("to_char(n, 'FM$9,990.00')", r"\$(\d,)?\d{1,3}\.\d\d"),
    "#.##0,00 €": (
        "translate(to_char(n, 'FM9,990.00'), ',.', '.,') || ' €'",
        r"(\d\.)?\d{1,3},\d\d €",
    ),
    "#0.#": ("trim_scale(round(n - 900, 1))::text", r"-?\d+(\.[1-9])?"),
    "#0%": ("i % 101 || '%'", r"\d+%"),
}


def make(db, columns, **options):
    select = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    db.execute(f"CREATE TABLE t AS SELECT {select} FROM {MOMENTS}")
    fit(db, **options)


def reasons(db):
    return dict(
        db.execute("SELECT column_name, reason FROM dpsynth.columns WHERE model = 'm'::regclass")
    )


def given(conditions):
    return f"dpsynth_sample(NULL::m, 200, 1, '{json.dumps(conditions)}')"


def test_formats_are_found_and_written_back(scratch):
    db = scratch
    times = {f"t{i}": pattern for i, pattern in enumerate(TIME_FORMATS)}
    numbers = {f"n{i}": pattern for i, pattern in enumerate(NUMBER_FORMATS)}
    columns = {name: f"to_char(t, '{pattern}')" for name, pattern in times.items()}
    make(db, columns | {name: NUMBER_FORMATS[pattern][0] for name, pattern in numbers.items()})
    found = {
        name: reason.partition("written as ")[2].split(";")[0]
        for name, reason in reasons(db).items()
    }
    assert found == times | numbers
    for name, pattern in times.items():
        read = f"to_timestamp({name}, '{pattern}')"
        assert share(db, f"to_char({read}, '{pattern}') = {name}", "m") > 0.99, pattern
        if "YY" in pattern:
            assert share(db, f"{read} BETWEEN '2022-12-01' AND '2024-03-01'", "m") > 0.95, pattern
    for name, pattern in numbers.items():
        assert share(db, f"{name} ~ '^{NUMBER_FORMATS[pattern][1]}$'", "m") > 0.99, pattern


def test_codes_and_measurements_are_left_as_they_are(scratch):
    make(
        scratch,
        {
            "padded": "lpad(i::text, 6, '0')",
            "fixed": "(10000 + i * 17 % 900)::text",
            "product_code": "(i % 700)::text",
            "version": "'3.' || i % 12",
            "school": "CASE WHEN i % 5 = 0 THEN 9 + i % 4 || 'th' ELSE chr(65 + i % 26) END",
            "few_days": "'2024-01-0' || 1 + i % 3",
            "bytes": "19000000 + i * i / 3 + 5 * i",
            "account_id": "i / 2",
        },
    )
    assert not {"formatted", "key"} & set(treatments(scratch).values())


def test_other_values_among_dates_keep_their_share(scratch):
    db = scratch
    day = "to_char(t, 'DD/MM/YYYY')"
    make(
        db,
        {
            "day": f"CASE i % 5 WHEN 0 THEN 'n/a' WHEN 1 THEN NULL ELSE {day} END",
            "shipped": "CASE WHEN i % 3 = 0 THEN 0 ELSE to_char(t, 'YYYYMMDD')::int END",
            "late": "t > '2023-07-01'",
        },
    )
    db.execute("CREATE TABLE c AS TABLE m")
    assert share(db, "day = 'n/a'") == pytest.approx(0.2, abs=0.06)
    assert share(db, "day IS NULL") == pytest.approx(0.2, abs=0.06)
    assert share(db, "shipped = 0") == pytest.approx(1 / 3, abs=0.07)
    assert share(db, "shipped = 0 OR to_date(shipped::text, 'YYYYMMDD') > '2022-01-01'") > 0.99

    in_winter = "day ~ '/(12/2023|01/2024)$'"
    winter = {"min": "01/12/2023", "max": "2024-01-31"}
    assert share(db, in_winter, given({"day": winter})) == 1
    assert share(db, "late", given({"day": winter})) > 0.7
    assert share(db, "day = '09/03/2023'", given({"day": "09/03/2023"})) == 1
    assert share(db, "day = 'n/a'", given({"day": "n/a"})) == 1
    assert share(db, "day IS NULL", given({"day": None})) == 1
    mixed = given({"day": [winter, "n/a"]})
    assert share(db, f"{in_winter} OR day = 'n/a'", mixed) == 1 > share(db, in_winter, mixed) > 0
    march = {"shipped": {"min": 20230300, "max": 20230399}}
    assert share(db, "shipped / 100 = 202303", given(march)) == 1
    for condition in [["09/03/2023", "N/A"], {"min": "spring"}, "01/01/1950"]:
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            db.execute(f"SELECT * FROM {given({'day': condition})}")


DOCUMENT = """jsonb_build_object(
    'plan', CASE WHEN i % 2 = 0 THEN 'free' ELSE 'pro' END, 'visits', i % 2 * 5000 + i % 997,
    'at', to_char(t, 'YYYY-MM-DD'), 'coupon', CASE WHEN i % 3 = 0 THEN 'x"y' END,
    'user', jsonb_build_object('email', i || '@real.org',
                               'geo', jsonb_build_object('x', round(n, 2))),
    'only ' || i, 1) || CASE WHEN i % 4 = 0 THEN '{"beta": true}'::jsonb ELSE '{}' END"""


@pytest.mark.parametrize("type_name", ["jsonb", "json", "text"])
def test_a_document_keeps_its_frequent_keys(scratch, type_name):
    db = scratch
    make(db, {"doc": f"CASE WHEN i % 10 < 9 THEN {DOCUMENT} END::{type_name}"})
    assert reasons(db)["doc"].startswith(
        "it holds JSON with the keys at, beta, coupon, plan, user.email, user.geo.x, visits"
    )
    db.execute("CREATE TABLE c AS SELECT doc::jsonb FROM m WHERE doc IS NOT NULL")
    assert share(db, "doc IS NULL", "m") == pytest.approx(0.1, abs=0.05)
    assert share(db, "doc ?& '{plan,visits,at,coupon,user}'") > 0.85
    assert share(db, "doc::text ~ 'only|real'") == 0
    assert share(db, "doc ? 'beta'") == pytest.approx(0.28, abs=0.08)
    assert share(db, "doc -> 'coupon' = 'null'") == pytest.approx(2 / 3, abs=0.08)
    assert share(db, "doc #>> '{user,email}' LIKE '%@example.com'") > 0.85
    assert share(db, "(doc ->> 'at')::date BETWEEN '2022-12-01' AND '2024-03-01'") > 0.85
    assert share(db, "((doc ->> 'visits')::int >= 5000) = (doc ->> 'plan' = 'pro')") > 0.8

    chosen = given({"doc": {"plan": "pro", "user": {"geo": {"x": {"max": 900}}}}})
    holds = "doc::jsonb @@ '$.plan == \"pro\" && $.user.geo.x <= 900'"
    assert share(db, holds, chosen) == 1
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="plna"):
        db.execute(f"SELECT * FROM {given({'doc': {'plna': 1}})}")


def test_an_array_of_many_combinations_is_a_set(scratch):
    db = scratch
    tags = (
        "ARRAY(SELECT 'tag ' || k FROM generate_series(1, 14) k WHERE hashint4(i * 16 + k) % 3 = 0)"
    )
    make(db, {"tags": tags})
    assert treatments(db) == {"tags": "set"}
    assert share(db, "'tag 7' = ANY (tags)", "m") == pytest.approx(1 / 3, abs=0.08)
    chosen = given({"tags": {"tag 1": True, "tag 2": False}})
    assert share(db, "tags @> '{tag 1}' AND NOT tags @> '{tag 2}'", chosen) == 1


def test_unique_identifiers_become_keys(scratch):
    columns = {
        "running": "300000 + i",
        "orderId": "i::int8 * 1000003",
        "handle": "md5(i::text)::uuid",
        "invoice_no": "CASE WHEN i % 2 = 0 THEN 'INV-' || i END",
    }
    make(scratch, columns)
    assert treatments(scratch) == dict.fromkeys(columns, "key")
    for name in columns:
        assert one(scratch, f'SELECT count(DISTINCT "{name}") = count("{name}") FROM m')
    assert share(scratch, "invoice_no IS NULL", "m") == pytest.approx(0.5, abs=0.07)


def test_options_state_and_forbid(scratch):
    db = scratch
    day, doc = "to_char(t, 'YYYY-MM-DD')", "jsonb_build_object('a', i, 'b', i % 2 = 0)"
    stated = {
        "odd": {"format": '"day" DDD "of" YYYY'},
        "doc": {"keys": {"b": "boolean not null"}},
        "tags": {"elements": ["x"]},
        "n": {"unique": True},
    }
    forbidden = {"day": {"format": False}, "other": {"keys": False}, "id": {"unique": False}}
    columns = {
        "odd": """to_char(t, '"day" DDD "of" YYYY')""",
        "doc": doc,
        "tags": "'{x,y}'::text[]",
    }
    columns |= {"n": "i % 2", "day": day, "other": doc, "id": "i"}
    select = ", ".join(f"{value} AS {name}" for name, value in columns.items())
    db.execute(f"CREATE TABLE t AS SELECT {select} FROM {MOMENTS}")
    fit(db, columns=stated | forbidden)
    found = treatments(db)
    assert [found[name] for name in stated] == ["formatted", "document", "set", "key"]
    assert {found[name] for name in forbidden} <= {"category", "placeholder", "number"}
    rows_fit = r"odd ~ '^day \d{3} of 202\d$' AND doc - 'b' = '{}' AND doc ? 'b' AND tags = '{x}'"
    assert share(db, rows_fit, "m") > 0.98


@pytest.mark.parametrize(
    ("column", "option", "match"),
    [
        ("s", {"format": "hello"}, "cannot both write and read"),
        ("s", {"format": "#x"}, "cannot both write and read"),
        ("n", {"format": "YYYY-MM-DD"}, "digits alone"),
        ("d", {"format": "YYYY"}, "neither text nor integers"),
        ("n", {"keys": {"a": "text"}}, "neither JSON nor text"),
        ("s", {"keys": {"a": "txet"}}, "txet"),
        ("s", {"keys": ["a"]}, "an object such as"),
        ("s", {"elements": ["a"]}, "not an array"),
        ("s", {"format": "YYYY", "unique": True}, "the only one"),
        ("s", {"format": "YYYY", "skip": True}, "skip"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(scratch, column, option, match):
    scratch.execute("CREATE TABLE t (s text, n int, d date)")
    refused_for_free(scratch, "InvalidParameterValue", match, columns={column: option})


def test_no_value_makes_training_fail(scratch):
    db = scratch
    odd = [
        "",
        "2024-02-30",
        "0000-00-00",
        "99999999999999-01-01",
        "9" * 200,
        "$" + "9" * 15 + ".999",
        '{"a": "\\u0000"}',
        '{"a": 1e999999}',
        '{"a": 1e400, "\\u0001": 1}',
        '{"a":' * 30000 + "1" + "}" * 30000,
        "{" + "é" * 2000,
        "{" + ",".join(f'"{key}": 1e131071' for key in range(50000)) + "}",
    ]
    db.execute(f"""CREATE TABLE t AS SELECT t::date::varchar(10) AS short, t::date::text AS day,
                   '$' || round(n, 2) AS price, '{{"a": ' || i || '}}' AS doc FROM {MOMENTS}""")
    db.execute("INSERT INTO t SELECT left(v, 10), v, v, v FROM unnest(%s::text[]) AS v", [odd])
    fit(db)
    assert set(treatments(db).values()) == {"formatted", "document"}
    assert share(db, "day::date > '2022-01-01' AND doc::jsonb ? 'a'", "m") > 0.95


def test_constraints_still_hold(scratch):
    db = scratch
    db.execute(f"""
        CREATE TABLE t (ordered int NOT NULL CHECK (ordered >= 20230101), shipped int NOT NULL,
                        price varchar(8) NOT NULL, doc jsonb NOT NULL CHECK (doc ? 'a'),
                        CHECK (shipped >= ordered));
        INSERT INTO t SELECT to_char(t, 'YYYYMMDD')::int, to_char(t::date + i % 9, 'YYYYMMDD')::int,
                             '$' || round(2 * n, 2), jsonb_build_object('a', i) FROM {MOMENTS}""")
    fit(db)
    assert set(treatments(db).values()) == {"formatted", "document"}
    db.execute("CREATE TABLE c (LIKE t INCLUDING ALL); INSERT INTO c TABLE m")
    assert share(db, "to_date(shipped::text, 'YYYYMMDD') < '2024-06-01'") > 0.95
