"""No code that a user wrote runs while a model is trained or sampled."""

import contextlib
import hashlib
import os
import random

import psycopg
import pytest

from samples import fit, refused_for_free, share, synthesize, treatments
from spending import new_role, one

# It fails outright once the table is loaded: an error of this class is never taken for a bad row.
USER_CODE = """
    CREATE FUNCTION is_even(n int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        ASSERT current_setting('test.is_loaded', true) IS DISTINCT FROM 'on', 'user code ran';
        RETURN n % 2 = 0;
    END $$;
    CREATE DOMAIN even AS int CHECK (is_even(VALUE));
    CREATE TYPE pair AS (x even, y text)"""

# The columns of a table, a value for its column a, and any other SQL that it needs first.
PLACES = {
    "check": ("a int NOT NULL CHECK (is_even(a))", "2", ""),
    "constant": ("a int CHECK (a > 0 OR is_even(2))", "2", ""),
    "generated": ("a int, b bool GENERATED ALWAYS AS (is_even(a)) STORED", "2", ""),
    "domain": ("a even", "2", ""),
    "array": ("a even[] CHECK (a <> '{4}')", "'{2,NULL}'", ""),
    "composite": ("a pair[]", """'{"(2,\\"x y\\")"}'""", ""),
    "cast to a domain": ("a int CHECK (a::even > 0)", "2", ""),
    "cast through text": ("a text CHECK ((a::pair).x > 0)", "'(2,x)'", ""),
    "SQL function": (
        "a int CHECK (wraps(a))",
        "2",
        "CREATE FUNCTION wraps(n int) RETURNS bool LANGUAGE sql AS 'SELECT n > 0 AND is_even(2)'",
    ),
    "operator": (
        "a int CHECK (@# a)",
        "2",
        "CREATE OPERATOR @# (FUNCTION = is_even, RIGHTARG = int)",
    ),
    "negator": (
        "a int CHECK (NOT a <# 0)",
        "2",
        """CREATE FUNCTION other(int, int) RETURNS bool LANGUAGE sql RETURN is_even($1);
           CREATE OPERATOR ># (FUNCTION = other, LEFTARG = int, RIGHTARG = int);
           CREATE OPERATOR <# (FUNCTION = int4lt, LEFTARG = int, RIGHTARG = int, NEGATOR = >#)""",
    ),
    "cast inside a built-in": (
        "a mood CHECK (quote_literal(a) <> '')",
        "'ok'",
        """CREATE TYPE mood AS ENUM ('ok');
           CREATE FUNCTION say(mood) RETURNS text LANGUAGE sql RETURN is_even(2)::text;
           CREATE CAST (mood AS text) WITH FUNCTION say""",
    ),
    "extension": (
        "a int CHECK ((populate_record(NULL::pair, hstore('x', a::text))).x > 0)",
        "2",
        "CREATE EXTENSION hstore",
    ),
}
NEWER_PLACES = {
    "JSON_VALUE": ("a int CHECK (JSON_VALUE(a::text::jsonb, '$' RETURNING even) > 0)", "2", ""),
    "JSON_OBJECT": (
        "a mood CHECK (JSON_OBJECT('k': a) IS NOT NULL)",
        "'ok'",
        """CREATE TYPE mood AS ENUM ('ok');
           CREATE FUNCTION say(mood) RETURNS json LANGUAGE sql RETURN to_json(is_even(2));
           CREATE CAST (mood AS json) WITH FUNCTION say""",
    ),
}


def notices_of(db):
    notices = []
    db.add_notice_handler(
        lambda notice: notices.append(
            f"{notice.severity} {notice.message_primary} {notice.message_detail}"
        )
    )
    return notices


def count_rows(db, relation, condition="true"):
    return one(db, f"SELECT count(r) FROM dpsynth_sample(NULL::{relation}, 50) r WHERE {condition}")


@pytest.mark.parametrize("place", PLACES | NEWER_PLACES)
def test_user_code_is_left_out_and_named(scratch, place):
    db = scratch
    if place in NEWER_PLACES and db.info.server_version < 170000:
        pytest.skip("needs PostgreSQL 17")
    columns, value, before = (PLACES | NEWER_PLACES)[place]
    db.execute(f"{USER_CODE}; {before}; CREATE TABLE t ({columns})")
    db.execute(
        f"INSERT INTO t SELECT {value} FROM generate_series(1, 300); SET test.is_loaded = on"
    )
    notices = notices_of(db)
    try:
        fit(db)
        db.execute("SELECT dpsynth_import('copy', dpsynth_export('m'))")
        real = "concat(a) = (SELECT concat(a) FROM t LIMIT 1)"
        assert count_rows(db, "m", real) > 25 < count_rows(db, "copy", real)
        db.execute("SELECT dpsynth_materialize('copy', 'plain', 5)")
    except psycopg.errors.AssertFailure as error:
        raise AssertionError("user code ran") from error
    planned = one(db, "SELECT reason FROM dpsynth_plan('t', 1) WHERE treatment = 'left out'")
    assert any(planned in notice for notice in notices)


# PostgreSQL itself would run these, as it gave a materialized table its source's definition.
DEFINITIONS = """
    CREATE TYPE mood AS ENUM ('ok');
    CREATE FUNCTION say(mood) RETURNS bool IMMUTABLE LANGUAGE sql RETURN is_even(length($1::name));
    CREATE CAST (mood AS bool) WITH FUNCTION say AS ASSIGNMENT;
    CREATE FUNCTION apart(int, int) RETURNS float8 IMMUTABLE LANGUAGE sql
        RETURN is_even($1)::int + $1 - $2;
    CREATE TYPE span AS RANGE (SUBTYPE = int, SUBTYPE_DIFF = apart);
    CREATE TABLE t (
        n int CONSTRAINT kept CHECK (n >= 0), s span, a mood CONSTRAINT hidden_cast CHECK (a),
        p pair DEFAULT '(2,x)' CONSTRAINT literal CHECK (p <> '(4,x)'::pair),
        cast_column bool GENERATED ALWAYS AS (a) STORED,
        checked_column even[] GENERATED ALWAYS AS (ARRAY[2 * n]) STORED);
    INSERT INTO t SELECT i % 3, span(i % 3, 5), 'ok' FROM generate_series(1, 900) AS i;
    CREATE INDEX predicate ON t (n) WHERE a;
    CREATE INDEX distances ON t USING gist (s);
    CREATE INDEX made_distances ON t USING gist (span(n, n + 1));
    CREATE INDEX ON t (s)"""


def test_a_materialized_table_takes_no_user_code_from_its_source(scratch):
    db = scratch
    db.execute(f"{USER_CODE}; {DEFINITIONS}; SET test.is_loaded = on")
    fit(db, epsilon=5)
    notices = notices_of(db)
    db.execute("SELECT dpsynth_materialize('m', 'plain', 900); SELECT dpsynth_refresh('plain')")
    left_out = ['"hidden_cast"', '"literal"', '"predicate"', '"distances"', '"made_distances"']
    left_out += [f"of column {name}" for name in ("p", "cast_column", "checked_column")]
    assert len(notices) == len(left_out)
    assert all(any(f"{part} It uses" in notice for notice in notices) for part in left_out)
    assert one(db, "SELECT count(*) FROM pg_indexes WHERE tablename = 'plain'") == 1


def test_a_refresh_runs_no_cast_that_the_models_owner_chose(db, connect):
    owner, _ = new_role(db, connect)
    synthesize(db, "a int", "2", rows=300, sample=1)
    db.execute(f"""{USER_CODE}; CREATE TYPE mood AS ENUM ('2');
        CREATE FUNCTION say(mood) RETURNS int LANGUAGE sql RETURN is_even(length($1::name))::int;
        CREATE CAST (mood AS int) WITH FUNCTION say AS ASSIGNMENT;
        SELECT dpsynth_materialize('m', 'plain', 5); SET test.is_loaded = on;
        ALTER FOREIGN TABLE m OWNER TO {owner}; ALTER FOREIGN TABLE m ALTER a TYPE mood""")
    with pytest.raises(psycopg.errors.DatatypeMismatch, match="function say"):
        db.execute("SELECT dpsynth_refresh('plain')")
    db.execute("ALTER FOREIGN TABLE m ALTER a TYPE bigint; SELECT dpsynth_refresh('plain')")


def test_a_check_cannot_filter_rows_by_real_ones(scratch):
    db = scratch
    db.execute("""
        CREATE TABLE people AS SELECT 7 * i AS id FROM generate_series(1, 900) AS i;
        CREATE FUNCTION is_known(n int) RETURNS bool IMMUTABLE LANGUAGE sql
            RETURN EXISTS (SELECT FROM people WHERE id = n);
        CREATE TABLE t (a int NOT NULL CHECK (is_known(a))); INSERT INTO t TABLE people""")
    fit(db, epsilon=3)
    assert share(db, "a % 7 = 0", "dpsynth_sample(NULL::m, 200)") < 0.9


def test_a_generated_column_with_user_code_is_learnt_and_a_domain_gives_way(scratch):
    scratch.execute(USER_CODE)
    synthesize(scratch, "a even, b bool GENERATED ALWAYS AS (is_even(a / 2)) STORED", "2", sample=1)
    assert treatments(scratch)["b"] == "category"
    # Loading a copy thus checks the domain, which PostgreSQL would otherwise take on trust.
    assert one(scratch, "SELECT pg_typeof(a)::text FROM m LIMIT 1") == "integer"


def test_user_code_that_arrives_after_training_does_not_run(scratch):
    db = scratch
    db.execute(f"{USER_CODE}; CREATE DOMAIN d AS int")
    synthesize(db, "a d, b d[], c int", "2, '{2}', 2", rows=300, sample=1)
    db.execute("ALTER DOMAIN d ADD CHECK (is_even(VALUE)) NOT VALID; SET test.is_loaded = on")
    assert count_rows(db, "m", "a = 2 AND b::text = '{2}'") > 25
    db.execute("ALTER FOREIGN TABLE m ALTER c TYPE even")
    with pytest.raises(psycopg.errors.CannotCoerce, match="type even"):
        db.execute("SELECT c FROM m")


@pytest.mark.parametrize(
    "body",
    [
        "AS 'SELECT n % m = 0'",
        "STRICT AS $$ SELECT divides.n % $2 = '0'; $$",
        "RETURN n % m = 0",
        "BEGIN ATOMIC SELECT rest(n, m) = 0; END",
    ],
)
def test_a_simple_sql_function_counts_as_it_was_at_training(scratch, body):
    db = scratch
    db.execute(f"""
        CREATE FUNCTION rest(anyelement, int) RETURNS int LANGUAGE sql AS 'SELECT $1 % $2';
        CREATE FUNCTION divides(n int, m int = 3) RETURNS bool LANGUAGE sql {body}""")
    synthesize(db, "a int CHECK (divides(a))", "3 * i", rows=900, sample=200)
    db.execute("DROP FUNCTION divides CASCADE")
    assert share(db, "a % 3 = 0 OR a IS NULL", "m") == 1


def test_a_stated_constraint_may_not_use_user_code(scratch):
    scratch.execute(f"{USER_CODE}; CREATE TABLE t (a int)")
    refused_for_free(scratch, "FeatureNotSupported", "is_even", constraints=["is_even(a)"])


def test_a_reader_needs_no_rights_on_what_the_checks_name(db, connect):
    db.execute("""
        CREATE SCHEMA hidden; CREATE EXTENSION citext SCHEMA hidden;
        SET search_path = public, hidden;
        CREATE TYPE hidden.mood AS ENUM ('ok', 'sad')""")
    synthesize(db, "a mood, b citext, CHECK (a = 'ok' OR b <> 'X')", "'ok', 'x'", 300, 1)
    reader, session = new_role(db, connect)
    db.execute(f"GRANT SELECT ON m TO {reader}")
    assert count_rows(session, "m") == 50


def test_errors_in_checks_leave_nothing_behind(scratch):
    db = scratch
    notices = notices_of(db)
    db.execute("CREATE TYPE address AS (n int, street text)")
    hours = "(f + f + f + f + f + f + f + f + f + f + f) * interval '1 hour'"
    synthesize(
        db,
        "home address, written text, f int NOT NULL",
        "(i % 2, 'q')::address, (ARRAY['(1,q)', '(zz,q)'])[1 + i % 2], i / 2 % 2",
        rows=900,
        sample=500,
        constraints=[
            "(written::address).n > 0",
            f"(timestamp '2024-01-01' + {hours}, f * interval '300000 years')"
            " OVERLAPS (timestamp '2020-01-01', interval '10 years')",
        ],
    )
    assert share(db, "f = 1 OR written = '(zz,q)'") == 0
    assert not [notice for notice in notices if notice.startswith("WARNING")]


def test_a_row_is_the_same_alone_and_among_rows_whose_checks_raise_errors(scratch):
    """One draw in thirty divides by zero, and the key runs out just after the last row."""
    synthesize(
        scratch,
        "id int2 PRIMARY KEY CHECK (id BETWEEN 1 AND 1500), parts int NOT NULL, total int NOT NULL",
        "i, i % 30, i % 7",
        rows=1500,
        sample=1,
        columns={"parts": {"categories": list(range(30))}},
        constraints=["total / parts < 5"],
    )
    together = scratch.execute("SELECT * FROM dpsynth_sample(NULL::m, 1500, 0)").fetchall()
    alone = """SELECT s.* FROM generate_series(0, 1499) AS i,
                    dpsynth_sample(NULL::m, 1, 0, first_row => i) AS s"""
    assert together == scratch.execute(alone).fetchall()
    assert all(parts > 0 and total // parts < 5 for _, parts, total in together)


@pytest.mark.parametrize(
    "call",
    ["array_in('{1}', 23, -1)", "to_json(a)", "pg_read_file('x')", "nextval('t')", "lo_create(0)"],
)
def test_built_in_functions_that_reach_further_are_refused(scratch, call):
    scratch.execute("CREATE TABLE t (a int)")
    refused_for_free(scratch, "FeatureNotSupported", "may not", constraints=[f"{call} IS NOT NULL"])


def sealed(body):
    return body + hashlib.blake2b(body, digest_size=32).digest()


def test_a_stored_model_loses_its_user_code(scratch):
    """Version 0.1.0 stored such checks."""
    db, check = scratch, b"isempty(int4range((a + 1), (a + 1)))"
    db.execute(USER_CODE)
    synthesize(db, f"a int CHECK ({check.decode()})", "3", rows=300, sample=1)
    body = bytes(one(db, "SELECT dpsynth_export('m')"))[:-32]
    assert check in body
    call = one(db, "SELECT current_schema || '.is_even(a)'").encode()
    stored = sealed(body.replace(check, call.ljust(len(check))))
    db.execute("SET test.is_loaded = on")
    try:
        db.execute("SELECT dpsynth_import('old', %s)", [stored])
        assert count_rows(db, "old", "a = 3") > 25
    except psycopg.errors.AssertFailure as error:
        raise AssertionError("user code ran") from error


def test_a_forged_schema_is_refused_or_harmless(scratch):
    db = scratch
    db.execute("CREATE TABLE p (k text PRIMARY KEY); INSERT INTO p VALUES ('a'), ('b')")
    synthesize(
        db,
        """id int PRIMARY KEY, boss int REFERENCES t, k text REFERENCES p, n numeric(4,1), d date,
           e date CHECK (d < e), w varchar(9), x bool, y bool, UNIQUE (k, w),
           g text GENERATED ALWAYS AS (upper(w)) STORED""",
        one_hot=[["x", "y"]],
        columns={"k": {"parent": "public"}},
        sample=1,
    )
    body, rng, imported = bytes(one(db, "SELECT dpsynth_export('m')"))[:-32], random.Random(1), 0
    start, end = body.index(b"UTF8"), body.rindex(b"t_pkey") + 150
    # Kinds, flags and indexes are the small bytes.
    places = [place for place in range(start, min(end, len(body))) if body[place] < 12]
    for _ in range(int(os.environ.get("FORGERIES", "150"))):
        forged = bytearray(body)
        for place in rng.sample(places, 2):
            forged[place] = rng.randrange(12) if body[place] or rng.random() < 0.3 else 0
        with contextlib.suppress(psycopg.Error), db.transaction(force_rollback=True):
            db.execute("SET LOCAL statement_timeout = 100")
            db.execute("SELECT dpsynth_import('forged', %s)", [sealed(bytes(forged))])
            imported += 1
            db.execute("SELECT * FROM dpsynth_sample(NULL::forged, 3)")
            db.execute("""SELECT * FROM dpsynth_sample(NULL::forged, 1, 1, '{"k": "a"}')""")
        assert not db.broken
    assert imported > 0


def test_rows_are_the_same_in_parallel_workers(scratch):
    db = scratch
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    synthesize(
        db,
        """id int PRIMARY KEY CHECK (id % 3 = 0), a int NOT NULL CHECK (6 / (a % 2) > 0),
           moment timestamptz NOT NULL CHECK (extract(hour FROM moment) < 10)""",
        sample=1,
    )
    db.execute("ALTER FOREIGN TABLE m OPTIONS (SET rows '9000'); SET TimeZone = 'UTC'")
    query = "SELECT sum(hashtext(m::text)) FROM m"
    db.execute("SET max_parallel_workers_per_gather = 0; SET default_transaction_read_only = on")
    alone = one(db, query)
    db.execute("""RESET max_parallel_workers_per_gather; SET parallel_leader_participation = off;
                  SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0""")
    assert "Gather" in str(db.execute(f"EXPLAIN {query}").fetchall())
    assert one(db, query) == alone
    db.execute("SET parallel_tuple_cost = 0")
    for rows in ["m", "dpsynth_sample(NULL::m, 500)"]:
        join = f"{rows} LEFT JOIN (SELECT relnatts AS a FROM pg_class GROUP BY 1) AS z USING (a)"
        assert share(db, "a % 2 = 1", join) == 1
    db.execute("RESET default_transaction_read_only")
