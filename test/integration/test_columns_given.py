"""Sampling under conditions."""

import json

import psycopg
import pytest

from samples import share, synthesize
from spending import one

CONDITIONS = [
    ({"region": "north"}, "region = 'north'"),
    ({"region": ["north", None]}, "region = 'north' OR region IS NULL"),
    ({"region": {"min": "f", "max": "o"}}, "region = 'north'"),
    ({"region": ["south", "east", "south", {"max": "f"}]}, "region IN ('south', 'east')"),
    ({"region": {}}, "region IS NOT NULL"),
    ({"age": 53, "active": True}, "age = 53 AND active"),
    ({"age": {"min": 29.5, "max": 39}}, "age BETWEEN 30 AND 39"),
    ({"age": [20, {"min": 60}]}, "age = 20 OR age >= 60"),
    ({"price": {"min": 1.005, "max": "1.1"}}, "price BETWEEN 1.01 AND 1.10"),
    ({"grade": {"min": 2}}, "grade IN (2, 3)"),
    ({"size": {"max": "m"}}, "size <= 'm'"),
    ({"joined": {"min": "2020-03-01", "max": "2020-03-31"}}, "to_char(joined, 'YYMM') = '2003'"),
    ({"ended": None}, "ended IS NULL"),
    ({"ended": "2020-06-01"}, "ended = '2020-06-01'"),
    ({"double_age": {"max": 50}, "region": "east"}, "age <= 25 AND region = 'east'"),
    ({"is_a": 0}, "is_a = 0 AND is_b = 1"),
]

REFUSED = [
    ({"aeg": 3}, "UndefinedColumn", '"age"'),
    ({"region": "atlantis"}, "InvalidParameterValue", "no rows"),
    ({"region": ["north", "East"]}, "InvalidParameterValue", 'column "region" is "East"'),
    ({"age": [20, 2000]}, "InvalidParameterValue", 'column "age" is "2000"'),
    ({"region": []}, "InvalidParameterValue", "no rows"),
    ({"age": {"min": 50, "max": 40}}, "InvalidParameterValue", "no rows"),
    ({"age": None}, "InvalidParameterValue", "no rows"),
    ({"is_a": 1, "is_b": 1}, "InvalidParameterValue", "no rows"),
    ({"double_age": 51}, "InvalidParameterValue", "no rows"),
    ({"age": 70, "active": False}, "CheckViolation", "old_are_active"),
    ({"age": "old"}, "InvalidTextRepresentation", "old"),
    ({"age": {"least": 3}}, "InvalidParameterValue", "other than"),
    ({"age": [[1]]}, "InvalidParameterValue", "nested"),
    ({"id": 5}, "InvalidParameterValue", "not learnt"),
    ([1], "InvalidParameterValue", "object"),
]


def sample(given):
    return f"dpsynth_sample(NULL::m, 300, 1, '{json.dumps(given)}')"


def test_conditions(db):
    db.execute("CREATE TYPE size AS ENUM ('s', 'm', 'l')")
    synthesize(
        db,
        """id int PRIMARY KEY, region text, age int NOT NULL, active bool, price numeric(5,2),
           grade int CHECK (grade IN (1, 2, 3)), size size, joined date NOT NULL,
           ended date CHECK (ended >= joined), is_a int, is_b int,
           double_age int GENERATED ALWAYS AS (2 * age) STORED,
           CONSTRAINT old_are_active CHECK (active OR age < 65)""",
        """i, (ARRAY['north', 'east', 'south'])[i % 4], 18 + i % 61, i % 61 > 20, i % 300 / 100.0,
           1 + i % 3, (enum_range(NULL::size))[1 + i % 3], date '2020-01-01' + i % 365,
           CASE WHEN i % 7 > 2 THEN date '2020-01-01' + i % 365 + i % 11 END, i % 2, 1 - i % 2""",
        one_hot=[["is_a", "is_b"]],
    )
    for given, condition in CONDITIONS:
        assert share(db, condition, sample(given)) == 1, given
        assert one(db, f"SELECT count(DISTINCT id) FROM {sample(given)}") == 300
    for given, error, match in REFUSED:
        expected = (getattr(psycopg.errors, error), psycopg.errors.InvalidParameterValue)
        with pytest.raises(expected, match=f"{match}|no rows" if "active" in given else match):
            db.execute(f"SELECT * FROM {sample(given)}")


def test_other_columns_follow_the_condition(db):
    synthesize(db, "kind text, amount int", "'k' || i % 2, i % 2 * 1000 + i % 100")
    assert share(db, "amount >= 1000", sample({"kind": "k1"})) > 0.9
    assert share(db, "kind = 'k0'", sample({"amount": {"max": 99}})) > 0.9
