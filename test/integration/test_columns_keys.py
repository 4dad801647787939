"""Unique keys, foreign keys and the unit of privacy."""

import psycopg
import pytest

from samples import distinct, fit, load_copy, refused_for_free, share, synthesize, treatments
from spending import one


@pytest.fixture
def db(scratch):
    return scratch


KEYED = [
    "a serial PRIMARY KEY, b uuid UNIQUE",
    "a varchar(4) PRIMARY KEY, b numeric(5,2) NOT NULL UNIQUE",
    "a bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY CHECK (a > 1e17), x real NOT NULL UNIQUE",
    "a date PRIMARY KEY, b timestamptz NOT NULL UNIQUE",
    "x float8 PRIMARY KEY CHECK (x BETWEEN 0 AND 1), e macaddr NOT NULL UNIQUE",
    "a inet PRIMARY KEY, b bytea NOT NULL UNIQUE, d jsonb NOT NULL UNIQUE",
    "a int PRIMARY KEY CHECK (a % 10 = 7), b int NOT NULL UNIQUE CHECK (b < 0)",
    "a int PRIMARY KEY, b int NOT NULL UNIQUE CHECK (a <> b)",
    "a char(2), b bool, d smallint CHECK (d BETWEEN 1 AND 12), PRIMARY KEY (a, b, d)",
    "a int, b int, d smallint, PRIMARY KEY (a, b), UNIQUE (b, d), CHECK (a < b)",
    "a char(1) UNIQUE, b char(1), d int, UNIQUE NULLS NOT DISTINCT (b, d)",
    "a text NOT NULL); CREATE UNIQUE INDEX ON t (lower(a)",
    "a text NOT NULL); CREATE UNIQUE INDEX ON t (right(a, 4)",
    "a timestamp NOT NULL); CREATE UNIQUE INDEX ON t ((a::date)",
    "a int); CREATE UNIQUE INDEX ON t (coalesce(a, 0)",
    "a int NOT NULL, b int NOT NULL); CREATE UNIQUE INDEX ON t (least(a, b), greatest(a, b)",
    "a bool NOT NULL, b bool NOT NULL); CREATE UNIQUE INDEX ON t (a) WHERE (b",
    "a bool NOT NULL CHECK (a OR b > 5), b int); CREATE UNIQUE INDEX ON t ((true)) WHERE (a",
    "a text NOT NULL, b text GENERATED ALWAYS AS (upper(a)) STORED UNIQUE",
    "a tstzrange NOT NULL, EXCLUDE USING gist (a WITH &&)",
    "a int NOT NULL, b daterange NOT NULL, EXCLUDE USING gist (a WITH =, b WITH &&)",
    "a timestamp, b timestamp CHECK (a < b), EXCLUDE USING gist (tsrange(a, b) WITH &&)",
    "k bool, a date, b date, EXCLUDE USING gist (k WITH =, daterange(a, b, '[]') WITH &&)",
]


@pytest.mark.parametrize("definition", KEYED)
def test_keys_are_unique(db, definition):
    db.execute("CREATE EXTENSION IF NOT EXISTS btree_gist SCHEMA public")
    synthesize(db, definition, sample=12_000, epsilon=1)


def test_keys_are_never_learnt_but_their_nulls_and_companions_are(db):
    synthesize(
        db,
        "tenant text, id int, day date, email text UNIQUE, PRIMARY KEY (tenant, id, day)",
        "'real', 777777 + i % 2, date '2020-01-01' + i, CASE WHEN i % 4 > 0 THEN i END",
    )
    assert share(db, "tenant = 'real' OR id > 700000") == 0
    assert share(db, "day BETWEEN '2019-01-01' AND '2032-01-01'") > 0.95
    assert share(db, "email IS NULL") == pytest.approx(0.25, abs=0.05)


def test_a_key_lasts_as_long_as_its_type(db):
    synthesize(db, "id smallint CONSTRAINT short PRIMARY KEY", sample=65536)
    with pytest.raises(psycopg.errors.UniqueViolation, match='"short" leaves room for only 65536'):
        load_copy(db, 65537)


def test_any_range_of_rows_has_the_same_keys(db):
    synthesize(db, "id int PRIMARY KEY CHECK (id % 3 = 0)", sample=100)
    later = "SELECT array_agg(id) FROM dpsynth_sample(NULL::m, 3, 1, first_row => 51)"
    assert set(one(db, later)) <= distinct(db, "id") - set(range(100))


@pytest.fixture
def shop(db):
    db.execute("""
        CREATE TABLE people (id bigint PRIMARY KEY, age int);
        INSERT INTO people SELECT 5000000 + i, i % 80 FROM generate_series(1, 1500) AS i;
        CREATE TABLE lands (code text PRIMARY KEY);
        INSERT INTO lands VALUES ('fr'), ('de'), ('jp');
        CREATE TABLE shelves (aisle uuid, level int, PRIMARY KEY (aisle, level));
        INSERT INTO shelves SELECT md5(i::text)::uuid, i % 4 FROM generate_series(1, 40) AS i""")
    fit(db, "people", "fake_people")


def test_foreign_keys_are_not_copied_unasked(db, shop):
    synthesize(
        db,
        "person bigint REFERENCES people, land text REFERENCES lands",
        "5000001, 'fr'",
        unit=None,
    )
    assert share(db, "person = 5000001 OR land = 'fr'") == 0
    assert set(treatments(db).values()) == {"placeholder"}


def test_foreign_keys_join_their_parents(db, shop):
    synthesize(
        db,
        """person bigint REFERENCES people, land text NOT NULL REFERENCES lands,
           aisle uuid NOT NULL, level int NOT NULL,
           FOREIGN KEY (aisle, level) REFERENCES shelves""",
        "CASE WHEN i % 5 > 0 THEN 5000001 END, CASE WHEN i % 4 > 0 THEN 'fr' ELSE 'jp' END,"
        " md5('1')::uuid, 1",
        columns={
            "person": {"parent": "fake_people"},
            "land": {"parent": "public"},
            "level": {"parent": "public"},
        },
        unit=None,
    )
    assert share(db, "person IS NULL OR person IN (SELECT id FROM fake_people)") == 1
    assert share(db, "person IS NULL") == pytest.approx(0.2, abs=0.05)
    assert len(distinct(db, "person")) > 500
    assert share(db, "land IN (TABLE lands) AND (aisle, level) IN (TABLE shelves)") == 1
    assert share(db, "land = 'fr'") == pytest.approx(0.75, abs=0.05)
    given = """dpsynth_sample(NULL::m, 50, given => '{"person": [3, 4], "level": 2}')"""
    assert (
        share(db, "person IN (3, 4) AND level = 2 AND (aisle, level) IN (TABLE shelves)", given)
        == 1
    )


def test_a_link_table_uses_every_pair(db, shop):
    synthesize(
        db,
        "person bigint REFERENCES people, land text REFERENCES lands, PRIMARY KEY (person, land)",
        columns={"person": {"parent": "public"}, "land": {"parent": "public"}},
        sample=4500,
    )
    assert share(db, "person IN (SELECT id FROM people) AND land IN (TABLE lands)") == 1
    load_copy(db, 300)
    assert len(distinct(db, "land")) == 3


def test_a_link_table_of_one_parent_with_a_check(db, shop):
    synthesize(
        db,
        "a bigint REFERENCES people, b bigint REFERENCES people, PRIMARY KEY (a, b), CHECK (a < b)",
        columns={"a": {"parent": "fake_people"}, "b": {"parent": "fake_people"}},
        unit=None,
    )
    assert share(db, "b IN (SELECT id FROM fake_people)") == 1


def test_a_one_to_one_child_is_no_larger_than_its_parent(db, shop):
    db.execute("""CREATE TABLE t (land text PRIMARY KEY, x int);
                  INSERT INTO t SELECT i, i FROM generate_series(1, 500) AS i;
                  ALTER TABLE t ADD FOREIGN KEY (land) REFERENCES lands NOT VALID""")
    fit(db, columns={"land": {"parent": "public"}})
    assert one(db, "SELECT array_agg(land ORDER BY land) FROM m") == ["de", "fr", "jp"]


def test_the_real_parent_is_not_taken_for_a_model(db, shop):
    db.execute("CREATE TABLE t (person bigint REFERENCES people)")
    refused_for_free(db, "WrongObjectType", "people", columns={"person": {"parent": "people"}})


def test_a_self_reference_stays_inside_the_sample(db):
    synthesize(
        db, "id int PRIMARY KEY, boss bigint REFERENCES t CHECK (boss <> id)", "i, nullif(i / 2, 0)"
    )
    db.execute("ALTER TABLE c ADD FOREIGN KEY (boss) REFERENCES c")
    assert share(db, "boss IS NOT NULL") > 0.9


def test_a_unit_is_never_learnt_and_counts_once(db):
    synthesize(
        db,
        "person text, hobby text",
        "CASE WHEN i <= 3000 THEN 'busy' ELSE 'p' || i END,"
        " CASE WHEN i <= 3000 THEN 'secret' ELSE 'common' END",
        unit="person",
        max_rows_per_unit=3,
        epsilon=5,
    )
    assert share(db, "person = 'busy' OR hobby = 'secret'") == 0
    assert share(db, "hobby = 'common'") > 0.9
    assert one(db, "SELECT count(*) FROM m") == pytest.approx(1003, abs=300)
