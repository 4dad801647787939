"""Every type and kind of relation goes in, and comes out valid and alike."""

import psycopg
import pytest

from samples import distinct, fit, load_copy, share, synthesize, treatments
from spending import one, unique


@pytest.fixture
def db(scratch):
    return scratch


ORDERED = {
    "smallint": "i % 500 - 100",
    "integer": "i * 1000",
    "bigint": "4e18::bigint + i * 1e12::bigint",
    "numeric": "i / 8.0",
    "numeric(8,3)": "i / 7.0",
    "numeric(38,18)": "i / 4.0",
    "numeric(40,0)": "i * 1e30",
    "numeric(5,-2)": "i * 100",
    "real": "i / 10.0",
    "float8": "sqrt(i)",
    "money": "i / 4.0",
    "date": "date '2020-01-01' + i",
    "timestamp": "timestamp '2020-01-01' + i * interval '61.5 min'",
    "timestamp(0)": "timestamp '1969-12-01' + i * interval '1 hour'",
    "timestamptz(3)": "timestamptz '2020-01-01 UTC' + i * interval '1000.123 s'",
    "time": "time '08:00' + i * interval '7 s'",
    "timetz": "timetz '08:00+00' + i * interval '7 s'",
    "interval": "i * interval '50 min'",
    "interval year to month": "i / 20 * interval '1 month'",
}

LABELLED = {
    "boolean": "i % 2 = 0",
    "mood": "(enum_range(NULL::mood))[1 + i % 2]",
    "char(4)": "'a' || i % 2",
    'varchar(3) COLLATE "POSIX"': "'b' || i % 2",
    "citext": "'Ab' || i % 2",
    "name": "'n' || i % 2",
    '"char"': 'chr(97 + i % 2)::"char"',
    "uuid": "md5((i % 2)::text)::uuid",
    "jsonb": "jsonb_build_object('k', i % 2)",
    "integer[]": "ARRAY[1, i % 2]",
    "timestamptz[]": "ARRAY[timestamptz '2020-03-04 UTC' + i % 2 * interval '1 day']",
    "inet": "inet '10.0.0.1' + i % 2",
    "bytea": "int4send(i % 2)",
    "bit(3)": "(i % 2)::bit(3)",
    "daterange": "daterange('2020-01-02', date '2020-02-03' + i % 2)",
    "pair": "ROW(i % 2, NULL)::pair",
    "code": "'C' || i % 2",
    "code[]": "ARRAY[('C' || i % 2)::code]",
}

MADE_UP = [
    *("text", "char(5)", "varchar(6)", "citext", "name", "uuid", "json", "jsonb", "bytea", "inet"),
    *("cidr", "macaddr", "macaddr8", "text[]", "int[]", "uuid[]", "date[]", "bit(20)", "varbit"),
    *("point", "box", "circle", "polygon", "path", "lseg", "line", "xml", "tsvector", "pg_lsn"),
    *("int4range", "daterange", "tstzrange", "int4multirange", "oid", "pair", "code", "code[]"),
]


@pytest.fixture
def types(db):
    db.execute("""
        CREATE EXTENSION IF NOT EXISTS citext SCHEMA public;
        CREATE TYPE mood AS ENUM ('sad', 'glad', 'never used');
        CREATE TYPE pair AS (a int, b text);
        CREATE DOMAIN code AS varchar(8) CHECK (VALUE ~ '^[A-Z][0-9]+$')""")


def table_of(db, cases):
    definition = ", ".join(f"c{n} {name}" for n, name in enumerate(cases))
    synthesize(db, definition, ", ".join(cases.values()))


def column_types(db, relation):
    query = """SELECT attname, atttypid, atttypmod, attcollation FROM pg_attribute
               WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
    return db.execute(query, [relation]).fetchall()


def test_ordered_types_keep_their_quartiles(db):
    table_of(db, ORDERED)
    assert column_types(db, "m") == column_types(db, "t")
    for n, name in enumerate(ORDERED):
        for level in (0.25, 0.75):
            real = f"(SELECT percentile_disc({level}) WITHIN GROUP (ORDER BY c{n}) FROM t)"
            assert share(db, f"c{n} <= {real}") == pytest.approx(level, abs=0.1), name


def test_other_types_keep_their_values(db, types):
    table_of(db, LABELLED)
    assert column_types(db, "m") == column_types(db, "t")
    for n, name in enumerate(LABELLED):
        assert share(db, f"c{n} IN (SELECT c{n} FROM t)") > 0.95, name
        assert 0.35 < share(db, f"c{n} = (SELECT c{n} FROM t LIMIT 1)") < 0.65, name


def test_every_type_has_a_placeholder(db, types):
    synthesize(db, ", ".join(f"c{n} {name} NOT NULL" for n, name in enumerate(MADE_UP)))
    assert set(treatments(db).values()) == {"placeholder"}


def test_a_type_without_equality_is_null_where_it_may_be(db):
    synthesize(db, "a json, b json NOT NULL", """'["secret"]', '["secret"]'""")
    assert treatments(db) == {"a": "null", "b": "placeholder"}
    assert share(db, "a IS NULL AND b::text LIKE '%placeholder%'") == 1


def test_settings_change_neither_the_model_nor_its_rows(db):
    foreign = """SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY';
                 SET IntervalStyle = sql_standard; SET extra_float_digits = -10;
                 SET bytea_output = escape; SET standard_conforming_strings = off"""
    db.execute(foreign)
    synthesize(
        db,
        "d date CHECK (d > '2020-02-01'), ds date[], spans interval[], fs float8[], b bytea",
        """date '2020-03-04', ARRAY[date '2020-03-04'], ARRAY[interval '-1 day +2 hours'],
           ARRAY[pi()], int4send(200)""",
    )
    db.execute("RESET ALL")
    load_copy(db, copy="c2")
    assert one(db, "SELECT count(*) FROM (TABLE c EXCEPT ALL TABLE c2) AS different") == 0
    assert share(db, "c IS NOT NULL AND (d, ds, spans, fs, b) IN (TABLE t)") > 0.9


def test_labels_are_bytes_even_where_the_type_ignores_case(db, types):
    synthesize(db, "a citext", "CASE i WHEN 1 THEN 'SeCReT' ELSE 'secret' END")
    assert "SeCReT" not in distinct(db, "a::text")


def test_quoted_names_and_dropped_columns(db):
    db.execute('''
        CREATE SCHEMA "Odd Schema";
        CREATE TABLE "Odd Schema"."a ""table""" (gone int, "select" int PRIMARY KEY,
            "Ünï ""x"".y" int CHECK ("Ünï ""x"".y" < "b;--"), "b;--" int, "50%" text);
        INSERT INTO "Odd Schema"."a ""table"""
            SELECT 0, i, i % 5, 9, i FROM generate_series(1, 999) i;
        ALTER TABLE "Odd Schema"."a ""table""" DROP gone''')
    source = '"Odd Schema"."a ""table"""'
    fit(db, source)
    load_copy(db, source=source)
    assert list(treatments(db)) == ["select", 'Ünï "x".y', "b;--", "50%"]


ROWS = "SELECT i AS id, i % 2 * 10 AS x FROM generate_series(1, 2000) AS i"
KINDS = {
    "unlogged": f"CREATE UNLOGGED TABLE t AS {ROWS}",
    "temporary": f"CREATE TEMPORARY TABLE t AS {ROWS}",
    "view": f"CREATE TABLE base AS {ROWS}; CREATE VIEW t AS TABLE base",
    "materialized": f"CREATE MATERIALIZED VIEW t AS {ROWS}; CREATE UNIQUE INDEX ON t (id)",
    "same transaction": f"BEGIN; CREATE TABLE t AS {ROWS}",
    "partitioned": f"""
        CREATE TABLE t (id int PRIMARY KEY, x int) PARTITION BY HASH (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t {ROWS}""",
    "foreign": """
        CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE t (id int, x int NOT NULL) SERVER files
            OPTIONS (program 'echo 0,; seq 1000 | sed "s/.*/&,0\\n&,10/"', format 'csv')""",
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_relation(db, kind):
    db.execute(KINDS[kind])
    fit(db)
    load_copy(db)
    assert 0.4 < share(db, "x = 10") < 0.6


def test_a_model_outlives_its_source_and_the_renaming_of_its_types(db, types):
    synthesize(db, "a mood NOT NULL, b int CHECK (b > 0)", "'glad', i")
    db.execute("DROP TABLE t; ALTER TYPE mood RENAME TO humour")
    assert share(db, "a = 'glad' AND b > 0", "m") > 0.9


def test_a_domain_that_is_tightened_later_still_holds(db):
    db.execute("CREATE DOMAIN small AS int CHECK (VALUE < 100)")
    synthesize(db, "a small", "i % 100")
    db.execute("DROP TABLE t, c; ALTER DOMAIN small ADD CHECK (VALUE < 50)")
    assert share(db, "a < 50", "m") == 1


def test_a_model_moves_between_encodings(db):
    name = unique("latin")
    db.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'LATIN1'")
    with psycopg.connect(dbname=name, autocommit=True) as latin:
        latin.execute("CREATE EXTENSION dpsynth")
        synthesize(
            latin,
            "année varchar(4) CHECK (année <> 'ÿ'), prénom text UNIQUE",
            "(ARRAY['éèêë', 'Ångs'])[1 + i % 2], i",
        )
        rows = latin.execute("SELECT * FROM dpsynth_sample(NULL::m, 200, 1)").fetchall()
        assert {"éèêë", "Ångs"} <= {year for year, _ in rows}
        db.execute("SELECT dpsynth_import('m', %s)", [one(latin, "SELECT dpsynth_export('m')")])
        assert db.execute("SELECT * FROM dpsynth_sample(NULL::m, 200, 1)").fetchall() == rows

        db.execute("CREATE TABLE t AS SELECT '日本語' AS word FROM generate_series(1, 500)")
        fit(db, model="japanese")
        blob = one(db, "SELECT dpsynth_export('japanese')")
        with pytest.raises(psycopg.errors.UntranslatableCharacter):
            latin.execute("SELECT dpsynth_import('japanese', %s)", [blob])
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_a_column_list_casts_and_suggests(db):
    synthesize(db, "amount numeric(5,2), word text", "12.75, 'abcd'")
    sample = "SELECT mode() WITHIN GROUP (ORDER BY {}) FROM dpsynth_sample('m', 50) AS s({} {})"
    assert one(db, sample.format("amount", "amount", "int")) == 13
    assert one(db, sample.format("amount", "amount", "text")) == "12.75"
    with pytest.raises(psycopg.errors.StringDataRightTruncation):
        one(db, sample.format("word", "word", "varchar(2)"))
    with pytest.raises(psycopg.errors.CannotCoerce):
        one(db, sample.format("amount", "amount", "date"))
    with pytest.raises(psycopg.errors.UndefinedColumn, match='"amount"'):
        one(db, sample.format("amuont", "amuont", "int"))
