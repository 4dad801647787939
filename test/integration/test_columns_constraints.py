"""Checks, generated columns and the options that shape columns."""

import re

import psycopg
import pytest

from samples import distinct, fit, load_copy, refused_for_free, share, synthesize, treatments
from spending import one


@pytest.fixture
def db(scratch):
    return scratch


COLUMN_A = r"\ba\b(?!-)"
TEXT_CHECKS = [
    "length(a) = 5",
    "char_length(a) BETWEEN 20 AND 22",
    "length(trim(a)) > 0 AND octet_length(a) < 9",
    "a = upper(a)",
    "a LIKE 'INV-%'",
    "a ILIKE '%@%.org'",
    r"a ~* '^[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}$'",
    r"a ~ '^[A-Z]{2}-\d{4}(-[a-f]{2})?$'",
    r"a ~ '^\+[1-9]\d{7,14}$' AND length(a) < 11",
    r"a ~ '^[^@\s]+@corp\.(com|org)$'",
    "a SIMILAR TO '(AB|CD)[0-9]{6}'",
    "starts_with(a, 'sk_')",
    "position('@' IN a) > 1",
    "a !~ '[0-9_]'",
    "a::bigint % 7 = 3",
]


def test_placeholders_and_keys_meet_checks_on_text(db):
    columns = [
        f"{name} text NOT NULL {key} CHECK ({re.sub(COLUMN_A, name, check)})"
        for n, check in enumerate(TEXT_CHECKS)
        for name, key in ((f"p{n}", ""), (f"k{n}", "UNIQUE"))
    ]
    synthesize(db, ", ".join(columns))


def test_placeholders_meet_checks_on_containers(db):
    synthesize(
        db,
        """a jsonb NOT NULL CHECK (jsonb_typeof(a) = 'object' AND a ?& ARRAY['id', 'kind']),
           b jsonb NOT NULL CHECK (jsonb_typeof(b) = 'array'),
           d int[] NOT NULL CHECK (cardinality(d) > 0),
           r tstzrange NOT NULL CHECK (r <> 'empty')""",
    )


ROW_CHECKS = [
    "a + b = x",
    "a + b + x = 100",
    "x = round(a * b / 3.0, 1)",
    "a <> b AND a % 10 = 0",
    "a / b > 2",
    "a * b BETWEEN 1000 AND 1100",
    "a < b AND b < x AND x < a + 5",
    "num_nonnulls(u, v) = 1",
    "(u IS NULL) = (a > 3) AND (v IS NULL) <> (a > 3)",
    "CASE u WHEN 'mail' THEN v LIKE '%@%' ELSE v ~ '^[0-9]{5}$' END AND num_nulls(u, v) = 0",
    "u = v || '!' AND v IS NOT NULL",
    "a IN (3, 5) OR b > 1000000",
    "x > 1e9 OR x < -1e9",
]


@pytest.mark.parametrize("check", ROW_CHECKS)
def test_checks_hold_when_nothing_was_learnt(db, check):
    columns = "a int NOT NULL, b int NOT NULL, x numeric NOT NULL, u text, v text"
    synthesize(db, f"{columns}, CHECK ({check})", sample=300, epsilon=1)


def test_the_schema_is_free_knowledge(db):
    db.execute("CREATE TYPE size AS ENUM ('s', 'm', 'l')")
    synthesize(
        db,
        """a size NOT NULL CHECK (a <> 'l'), b varchar(9) NOT NULL CHECK (b IN ('x', 'y')),
           n int NOT NULL CHECK (n = 10 OR n = 20), flag bool NOT NULL,
           r real CHECK (r IS NOT NULL AND 0.25 < r AND r <= 0.5)""",
        epsilon=0.1,
    )
    listed = "SELECT column_name FROM dpsynth_plan('t', 1) WHERE reason LIKE '%lists its values'"
    assert distinct(db, "*", f"({listed}) AS listed") == {"a", "b", "n", "flag"}
    assert "placeholder" not in treatments(db).values()


def test_column_options(db):
    columns = {
        "age": {"min": 18, "max": 65},
        "day": {"min": "2020-02-01"},
        "state": {"categories": ["CA", "NY"]},
        "rate": {"categories": [1.5, 2]},
        "plan": {"categories": "public"},
        "note": {"skip": True},
        "memo": {"skip": True},
    }
    synthesize(
        db,
        "age float8, day date, state text, rate numeric, plan text, note text, memo text NOT NULL",
        """CASE WHEN i % 9 = 0 THEN 'Infinity' ELSE (i % 100)::float8 END,
           date '2020-01-01' + i % 90,
           (ARRAY['CA', 'NY', 'TX'])[1 + i % 3], CASE WHEN i % 4 = 0 THEN 1.50 ELSE 2.00 END,
           'plan ' || i % 200, 'secret', 'secret'""",
        columns=columns,
    )
    assert share(db, "age BETWEEN 18 AND 65 AND day >= '2020-02-01'") == 1
    assert distinct(db, "state") == {"CA", "NY"}
    assert share(db, "rate = 2") == pytest.approx(0.75, abs=0.05)
    assert share(db, "plan LIKE 'plan %'") == 1
    assert len(distinct(db, "plan")) > 150
    assert share(db, "note IS NULL AND memo LIKE 'memo%'") == 1
    assert distinct(db, "column_name", "dpsynth.columns WHERE assumed_public") == {"plan"}


def test_generated_columns_are_recomputed_and_never_overflow(db):
    synthesize(
        db,
        """a int NOT NULL, b int NOT NULL, total smallint GENERATED ALWAYS AS (a * b) STORED,
           label varchar(4) GENERATED ALWAYS AS (a::text || 'x') STORED CHECK (label <> '7x')""",
        "CASE i % 2 WHEN 0 THEN 900 ELSE 8 + i % 20 END,"
        " CASE i % 2 WHEN 0 THEN i % 30 ELSE 999 END",
    )
    assert share(db, "total = a * b AND label = a || 'x'", "m") == 1


def test_a_sum_keeps_its_parts_and_its_nulls(db):
    synthesize(
        db,
        "net int, tax int, gross int, CHECK (net + tax = gross)",
        "i, i % 100, CASE WHEN i % 4 > 0 THEN i + i % 100 END",
    )
    assert share(db, "gross IS NULL") == pytest.approx(0.25, abs=0.05)
    assert share(db, "net < 2000") == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("definition", "constraints"),
    [
        ("a timestamptz NOT NULL, b timestamptz NOT NULL, CHECK (b >= a)", []),
        ("a timestamptz, b timestamptz", ["b >= a"]),
        ("a timestamptz, b timestamptz NOT NULL", ["a IS NULL OR a < b"]),
        ("a date, b timestamp", ["b - a >= interval '0'"]),
        ("a date, b date", ["b BETWEEN a AND a + 400"]),
        ("a timestamptz UNIQUE, b timestamptz", ["a <= b"]),
    ],
)
def test_gaps_are_realistic(db, definition, constraints):
    start = "timestamptz '2015-01-01' + i * interval '1 day'"
    select = f"{start}, {start} + random() * interval '2 days'"
    synthesize(db, definition, select, constraints=constraints, epsilon=3)
    assert share(db, "b >= a") > 0.99
    assert share(db, "b <= a + interval '10 days'") > 0.9


def test_a_chain_of_gaps_with_missing_links(db):
    synthesize(
        db,
        "a date NOT NULL, b date, d date, CHECK (a <= d), CHECK (a <= b), CHECK (b <= d)",
        """date '2015-01-01' + i, CASE WHEN i % 4 > 0 THEN date '2015-01-01' + i + i % 30 END,
           date '2015-01-01' + i + i % 30 + 1""",
    )
    assert share(db, "d - b = 1", "c WHERE b IS NOT NULL AND d IS NOT NULL") > 0.9
    assert share(db, "d IS NULL") < 0.1


def test_one_hot_groups(db):
    synthesize(
        db,
        "a smallint, b bool, d numeric(2,1)",
        "(i % 6 < 3)::int, i % 6 IN (3, 4), (i % 6 = 5)::int",
        one_hot=[["a", "b", "d"]],
    )
    assert share(db, "a + b::int + d = 1 AND a IN (0, 1) AND d IN (0, 1)") == 1
    assert share(db, "a = 1") == pytest.approx(0.5, abs=0.05)


def test_a_check_on_the_clock_is_judged_as_at_training(db):
    synthesize(db, "born date CHECK (born < current_date), seen timestamptz CHECK (seen <= now())",
               "current_date - 1 - i % 3, now() - i * interval '1 ms'")  # fmt: skip
    assert share(db, "born > current_date - 10") > 0.9


def test_rows_do_not_depend_on_the_columns_asked_for(db):
    synthesize(db, "a int, b int CHECK (a * b % 7 = 3 OR a = 0), w text, x float8", "0, i, i, i",
               constraints=["a > 0"])  # fmt: skip
    for column in "abwx":
        alone = one(db, f"SELECT array_agg({column}) FROM m")
        assert alone == one(
            db, f"WITH a AS MATERIALIZED (TABLE m) SELECT array_agg({column}) FROM a"
        )


def test_an_impossible_check_is_named(db):
    db.execute(
        "CREATE TABLE t (a int NOT NULL, b int NOT NULL,"
        " CONSTRAINT never CHECK (a % 2 = b % 2 + 5))"
    )
    fit(db)
    with pytest.raises(psycopg.errors.CheckViolation, match='"never"'):
        load_copy(db)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"columns": {"aeg": {"skip": True}}}, "UndefinedColumn", 'mean "age"'),
        ({"target": "aeg"}, "UndefinedColumn", 'mean "age"'),
        ({"unit": "aeg"}, "UndefinedColumn", 'mean "age"'),
        ({"constraints": ["agee > 0"]}, "UndefinedColumn", 'mean "age"'),
        ({"columns": {"age": {"min": "young"}}}, "InvalidTextRepresentation", 'column "age"'),
        ({"target": "id"}, "InvalidParameterValue", "cannot be the target"),
        ({"columns": {"word": {"min": 1}}}, "InvalidParameterValue", "does not apply"),
        ({"columns": {"age": {"max": -5}}}, "InvalidParameterValue", "in range"),
        ({"columns": {"age": {"min": "old"}}}, "InvalidTextRepresentation", "old"),
        ({"columns": {"age": {"categories": [-1]}}}, "InvalidParameterValue", "breaks"),
        (
            {"columns": {"id": {"categories": "public"}}},
            "InvalidParameterValue",
            "cannot be public",
        ),
        ({"columns": {"age": {"parent": "public"}}}, "InvalidParameterValue", "no foreign key"),
        ({"columns": {"word": {"categories": ["x" * 2000]}}}, "ProgramLimitExceeded", "longer"),
        ({"one_hot": [["age", "word"]]}, "InvalidParameterValue", "0 and 1"),
        ({"constraints": ["age"]}, "DatatypeMismatch", "boolean"),
        ({"constraints": ["true; DROP TABLE t"]}, "SyntaxError", ";"),
        ({"constraints": ["true FROM t"]}, "SyntaxError", "one expression"),
        ({"constraints": ["age > (SELECT avg(age) FROM t)"]}, "FeatureNotSupported", "subquery"),
        ({"constraints": ["age > random()"]}, "FeatureNotSupported", "random"),
        ({"constraints": ["word = current_setting('port')"]}, "FeatureNotSupported", "current_set"),
    ],
)
def test_bad_options_are_refused_before_the_charge(db, options, error, match):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, age int CHECK (age >= 0), word text)")
    refused_for_free(db, error, match, **options)


def test_too_many_columns_are_refused_before_the_charge(db):
    db.execute(f"CREATE TABLE t ({', '.join(f'c{n} bool' for n in range(1001))})")
    refused_for_free(db, "ProgramLimitExceeded", "at most 1000")


def test_a_whole_number_may_be_written_with_decimals(scratch):
    columns = {"age": {"min": 18.0, "max": 1e2}, "grade": {"categories": [1.0, 2]}}
    synthesize(scratch, "age int NOT NULL, grade int2 NOT NULL", "i % 99, 1", 500, columns=columns)
    assert share(scratch, "age BETWEEN 18 AND 100 AND grade IN (1, 2)") == 1
