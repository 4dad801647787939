"""Constraints that real rows may break, and catalogs that change after training."""

import pytest

from samples import fit, share, synthesize
from spending import one


@pytest.fixture
def newest(scratch):
    if scratch.info.server_version < 180000:
        pytest.skip("needs PostgreSQL 18")
    return scratch


HALF_NULL = """CREATE TABLE t AS SELECT CASE WHEN i % 2 = 0 THEN 30 + i % 40 END AS age,
               i % 1000 AS n FROM generate_series(1, 4000) AS i"""


def test_an_unvalidated_check_holds_and_moves_no_value(scratch):
    scratch.execute(f"""{HALF_NULL};
        ALTER TABLE t ADD CHECK (age IS NOT NULL) NOT VALID, ADD CHECK (n <= 500) NOT VALID""")
    fit(scratch)
    assert share(scratch, "age IS NOT NULL AND n <= 500", "m") == 1
    assert share(scratch, "age < 20 OR n = 500", "m") < 0.1


def test_an_unvalidated_not_null_keeps_its_nulls(newest):
    newest.execute(f"{HALF_NULL}; ALTER TABLE t ADD NOT NULL age NOT VALID")
    fit(newest)
    assert share(newest, "age IS NULL", "m") == pytest.approx(0.5, abs=0.1)


def test_a_check_that_is_not_enforced_is_ignored(newest):
    synthesize(newest, "n int CHECK (n <= 100) NOT ENFORCED", "i % 1000")
    assert share(newest, "n > 100") > 0.8


def test_infinite_intervals_stay_infinite(newest):
    synthesize(
        newest, "ttl interval", "(ARRAY['infinity', '-infinity', '1 day'])[1 + i % 3]::interval"
    )
    for value in ["infinity", "-infinity"]:
        assert share(newest, f"ttl = '{value}'") == pytest.approx(1 / 3, abs=0.1)


def test_placeholders_meet_checks_on_json_and_uuid_versions(newest):
    synthesize(
        newest,
        """id uuid PRIMARY KEY CHECK (uuid_extract_version(id) = 7),
           doc text NOT NULL CHECK (doc IS JSON OBJECT),
           list text NOT NULL CHECK (list IS JSON ARRAY),
           j jsonb CHECK (JSON_VALUE(j, '$.k' RETURNING int) > 0)""",
        sample=100,
    )
    assert one(newest, "SELECT count(DISTINCT id) FROM c") == 100


def test_a_model_follows_renamed_enum_labels(scratch):
    db = scratch
    db.execute("CREATE TYPE size AS ENUM ('s', 'm', 'l', 'xl')")
    synthesize(
        db,
        "a size NOT NULL, many size[], n int NOT NULL, CHECK (a <> 's' OR n < 5)",
        "(enum_range(NULL::size))[1 + i % 3], '{m,l}', i % 3 * 4",
        rows=600,
        sample=1,
    )
    before = one(db, "SELECT array_agg(concat(a, many, n)) FROM m")
    db.execute("""ALTER TYPE size RENAME VALUE 's' TO 'S'; ALTER TYPE size RENAME VALUE 'm' TO 'M';
                  ALTER TYPE size ADD VALUE 'xxl'""")
    after = one(db, "SELECT array_agg(concat(a, many, n)) FROM m")
    assert after == [row.replace("s", "S").replace("m", "M") for row in before]
    assert share(db, "a = 'S'", """dpsynth_sample(NULL::m, 9, given => '{"a": "S"}')""") == 1
