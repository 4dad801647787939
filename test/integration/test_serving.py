"""Model relations and dpsynth_sample across sessions, roles, drivers and servers."""

import pandas as pd
import psycopg
import pyodbc
import pytest
import sqlalchemy
from psycopg import errors

from clusters import wait_until
from spending import one, unique

SOURCE = """
    CREATE TABLE source AS
    SELECT i % 50 AS amount, (ARRAY['red', 'green', 'blue'])[1 + i % 3] AS colour,
           date '2020-01-01' + i % 300 AS day
    FROM generate_series(1, 3000) AS i
"""
TRAIN = """SELECT dpsynth_train('m', 'source', 2,
    options => '{"replace": true, "epochs": 1, "latent_points": 256}')"""
DIGEST = "SELECT count(*), sum(hashtext(m::text)) FROM m"


def rows(session, query="SELECT * FROM m"):
    return session.execute(query).fetchall()


def install(session, blob):
    session.execute("SELECT dpsynth_import('m', %s, replace => true)", [blob])


@pytest.fixture(scope="module")
def blobs():
    """Two models of the same table."""
    with psycopg.connect() as session:
        session.execute("CREATE SCHEMA serving; SET search_path = serving, public")
        session.execute(SOURCE)
        exported = []
        for _ in range(2):
            session.execute(TRAIN)
            exported.append(one(session, "SELECT dpsynth_export('m')"))
        session.rollback()
    return exported


@pytest.fixture
def model(db, blobs):
    """A superuser's session, with the model m."""
    install(db, blobs[0])
    return db


@pytest.fixture
def analyst(db, connect):
    """The session of a role with no grants."""
    name = unique("analyst")
    db.execute(f"CREATE ROLE {name} LOGIN")
    return connect(user=name)


def grant(db, privilege, session):
    db.execute(f"GRANT {privilege} TO {session.info.user}")


def assert_denied(session, *queries):
    for query in queries:
        with pytest.raises(errors.InsufficientPrivilege):
            session.execute(query)


def test_select_on_the_relation_is_the_right_to_sample(model, analyst):
    queries = [
        "SELECT * FROM m",
        "SELECT count(*) FROM dpsynth_sample(NULL::m, 1)",
        "SELECT dpsynth_sample(NULL::m, 1)",
        "SELECT * FROM dpsynth_sample('m', 1) AS t(amount int)",
        "SELECT dpsynth_export('m')",
    ]
    assert_denied(analyst, *queries)
    assert rows(analyst, "SELECT FROM dpsynth.models") == []
    grant(model, "SELECT ON m", analyst)
    assert all(rows(analyst, query) for query in queries)
    assert one(analyst, "SELECT weights = dpsynth_export('m') FROM dpsynth.models")
    assert_denied(
        analyst, "SELECT dpsynth_drop('m')", "ALTER FOREIGN TABLE m OPTIONS (SET seed '1')"
    )


def test_column_privileges_cover_outputs_conditions_and_weights(model, analyst):
    grant(model, "SELECT (amount) ON m", analyst)
    assert len(rows(analyst, "SELECT amount FROM dpsynth_sample(NULL::m, 5)")) == 5
    assert_denied(
        analyst,
        "SELECT colour FROM m",
        "SELECT s FROM dpsynth_sample(NULL::m, 1) s",
        "SELECT amount FROM dpsynth_sample(NULL::m, 1) WHERE colour = 'red'",
        "SELECT * FROM dpsynth_sample('m', 1) AS t(colour text)",
        """SELECT amount FROM dpsynth_sample(NULL::m, 1, given => '{"colour": "red"}')""",
        "SELECT dpsynth_export('m')",
    )
    assert one(analyst, "SELECT weights FROM dpsynth.models") is None


def test_a_schema_is_all_that_a_model_needs_and_it_opens_no_other(model, analyst, blobs):
    assert_denied(analyst, f"SELECT dpsynth_import('public.mine', '\\x{blobs[0].hex()}')")
    model.execute(f"CREATE SCHEMA AUTHORIZATION {analyst.info.user}")
    analyst.execute("SELECT dpsynth_import('mine', %s)", [blobs[1]])
    assert rows(analyst, "SELECT * FROM mine")
    with pytest.raises(errors.InsufficientPrivilege):
        analyst.execute("SELECT dpsynth_import('public.m', %s, true)", [blobs[1]])

    analyst.execute("CREATE FOREIGN TABLE m (amount int) SERVER dpsynth")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="no weights"):
        analyst.execute("SELECT * FROM m")


def test_a_model_that_is_not_private_is_as_secret_as_its_source(db, analyst):
    db.execute(SOURCE)
    db.execute("SELECT dpsynth_train('m', 'source', 'Infinity', method => 'smote')")
    db.execute("SELECT dpsynth_import('copy', dpsynth_export('m'))")
    db.execute("CREATE VIEW v AS SELECT * FROM m; ANALYZE m")
    grant(db, "SELECT ON m, v, copy", analyst)
    queries = [
        "SELECT * FROM m",
        "SELECT count(*) FROM v",
        "EXPLAIN SELECT * FROM m",
        "SELECT * FROM dpsynth_sample(NULL::m, 1)",
        "SELECT dpsynth_export('m')",
    ]
    assert_denied(analyst, *queries)
    listed = "SELECT private, weights, row_count FROM dpsynth.models"
    assert rows(analyst, listed) == [(False, None, None)] * 2
    assert rows(db, "SELECT FROM pg_stats WHERE tablename = 'm'") == []

    grant(db, "SELECT ON source", analyst)
    assert all(rows(analyst, query) for query in queries)
    assert_denied(analyst, "SELECT * FROM copy")
    db.execute("DROP TABLE source")
    assert_denied(analyst, *queries)
    db.execute(f"ALTER FOREIGN TABLE m OWNER TO {analyst.info.user}")
    assert rows(analyst)


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_readers_see_a_replacement_as_they_would_an_update(model, analyst, blobs, isolation):
    model.execute("CREATE VIEW v AS SELECT * FROM m; SET lock_timeout = '5s'")
    grant(model, "SELECT ON v", analyst)
    old = rows(model)
    analyst.execute(f"BEGIN ISOLATION LEVEL {isolation} READ ONLY")
    analyst.execute("DECLARE c CURSOR FOR SELECT * FROM v")
    first = rows(analyst, "FETCH 10 FROM c")

    install(model, blobs[1])
    new = rows(model)
    assert new != old
    assert rows(analyst, "SELECT * FROM v") == (new if isolation == "READ COMMITTED" else old)
    assert first + rows(analyst, "FETCH ALL FROM c") == old
    analyst.execute("COMMIT")
    assert rows(analyst, "SELECT * FROM v") == new


def test_a_model_is_read_in_the_block_and_the_statement_that_made_it(db, blobs):
    db.execute("""
        CREATE TABLE parent AS SELECT i AS id FROM generate_series(1, 300) AS i;
        ALTER TABLE parent ADD PRIMARY KEY (id);
        CREATE TABLE child (id int PRIMARY KEY REFERENCES parent); INSERT INTO child TABLE parent;
        DO $$ BEGIN
            PERFORM dpsynth_train('p', 'parent', 2, method => 'mst');
            ASSERT (SELECT count(*) FROM p) > 0;
            PERFORM dpsynth_train('c', 'child', 2, method => 'mst',
                                  options => '{"columns": {"id": {"parent": "p"}}}');
            ASSERT (SELECT count(*) FROM c JOIN p USING (id)) > 0;
        END $$""")
    for blob in blobs:
        sample = "SELECT * FROM dpsynth_sample({}, 50, 1) AS t(amount int)"
        imported = sample.format("dpsynth_import('m', %s, true)::text")
        assert db.execute(imported, [blob]).fetchall() == rows(db, sample.format("'m'"))


@pytest.mark.parametrize(
    "sample",
    [
        "SELECT m::text FROM dpsynth_sample(NULL::m, 1, 0 * g) AS m",
        "SELECT dpsynth_sample(NULL::m, 1, 0 * g)::text",
    ],
)
def test_one_statement_sees_one_model(model, connect, blobs, sample):
    reader = connect()
    model.execute("SELECT pg_advisory_lock(2)")
    reader.pgconn.send_query(
        f"""SELECT count(DISTINCT drawn)
            FROM (SELECT g, pg_advisory_lock_shared(g) FROM generate_series(1, 2) g) AS gate,
                 LATERAL ({sample}) AS sample(drawn)""".encode()
    )
    wait_until(lambda: one(model, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
    install(model, blobs[1])
    model.execute("SELECT pg_advisory_unlock(2)")
    assert reader.pgconn.get_result().get_value(0, 0) == b"1"


def test_a_replacement_that_is_rolled_back_leaves_no_trace(model, blobs):
    old = rows(model)
    with model.transaction(force_rollback=True):
        install(model, blobs[1])
        assert rows(model) != old
    assert rows(model) == old


def test_a_replacement_that_cannot_serialize_is_refused_before_the_charge(model, connect, blobs):
    model.execute(SOURCE)
    trainer = connect()
    trainer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    install(model, blobs[1])
    with pytest.raises(errors.SerializationFailure):
        trainer.execute(TRAIN)
    assert rows(model, "SELECT FROM dpsynth.ledger") == []


def test_the_cache_keeps_one_version_of_a_model(model, blobs):
    for turn in range(10):
        install(model, blobs[turn % 2])
        rows(model, "SELECT * FROM m LIMIT 1")
    cached = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'dpsynth model'"
    assert 1 <= one(model, cached) <= 2


def test_a_parallel_scan_gives_the_same_rows(model):
    model.execute("ALTER FOREIGN TABLE m OPTIONS (SET rows '200001', SET first_row '7')")
    assert "Parallel Foreign Scan" in str(rows(model, "EXPLAIN " + DIGEST))
    assert "Parallel" not in str(rows(model, "EXPLAIN SELECT * FROM m"))
    parallel = rows(model, DIGEST)
    model.execute("SET max_parallel_workers_per_gather = 0")
    assert rows(model, DIGEST) == parallel


def test_odbc_discovers_and_reads_a_model(model, analyst):
    grant(model, "SELECT ON m", analyst)
    info = analyst.info
    odbc = pyodbc.connect(
        driver="PostgreSQL Unicode",
        servername=info.host,
        database=info.dbname,
        username=info.user,
        UseDeclareFetch=1,
        Fetch=100,
        readonly=True,
    )
    cursor = odbc.cursor()
    assert [table.table_name for table in cursor.tables(schema="public")] == ["m"]
    columns = [(column.column_name, column.type_name) for column in cursor.columns("m")]
    assert columns == [("amount", "int4"), ("colour", "text"), ("day", "date")]
    assert [tuple(row) for row in cursor.execute("SELECT * FROM m")] == rows(model)
    sample = "SELECT * FROM dpsynth_sample(?, ?) AS t(colour text)"
    assert len(cursor.execute(sample, "m", 7).fetchall()) == 7
    odbc.close()


def test_sqlalchemy_and_pandas_read_a_model(model, analyst):
    grant(model, "SELECT ON m", analyst)
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: analyst)
    assert sqlalchemy.inspect(engine).get_foreign_table_names() == ["m"]
    table = sqlalchemy.Table("m", sqlalchemy.MetaData(), autoload_with=engine)
    frame = pd.read_sql(sqlalchemy.select(table), engine)
    assert list(frame.itertuples(index=False, name=None)) == rows(model)


def test_a_standby_serves_the_same_rows_and_follows_a_replacement(new_cluster, blobs):
    primary = new_cluster()
    with primary.connect() as writer:
        writer.execute("CREATE EXTENSION dpsynth")
        install(writer, blobs[0])
        with new_cluster(standby_of=primary).connect() as reader:
            sample = "SELECT * FROM dpsynth_sample(NULL::m, 100, 5)"
            assert rows(reader) == rows(writer)
            assert rows(reader, sample) == rows(writer, sample)
            install(writer, blobs[1])
            wait_until(lambda: rows(reader, DIGEST) == rows(writer, DIGEST))


def test_servers_each_make_their_own_range_of_rows(model, new_cluster, blobs):
    model.execute("ALTER FOREIGN TABLE m OPTIONS (SET rows '10000')")
    model.execute("CREATE EXTENSION postgres_fdw")
    for part in range(2):
        cluster = new_cluster()
        with cluster.connect() as server:
            server.execute("CREATE EXTENSION dpsynth")
            install(server, blobs[0])
            server.execute(
                f"ALTER FOREIGN TABLE m OPTIONS (SET rows '5000', SET first_row '{part * 5000}')"
            )
        model.execute(f"""
            CREATE SERVER s{part} FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '{cluster.host}', dbname 'postgres');
            CREATE USER MAPPING FOR CURRENT_USER SERVER s{part};
            CREATE SCHEMA part{part};
            IMPORT FOREIGN SCHEMA public FROM SERVER s{part} INTO part{part}""")
    assert rows(model, "TABLE part0.m UNION ALL TABLE part1.m") == rows(model)


def test_a_model_moves_between_encodings(db, connect):
    db.execute("CREATE TABLE source AS SELECT 'café' AS größe FROM generate_series(1, 1000)")
    db.execute(TRAIN)
    name = f"{db.info.dbname}_latin"
    db.execute(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    with connect(dbname=name) as latin:
        latin.execute("CREATE EXTENSION dpsynth")
        install(latin, one(db, "SELECT dpsynth_export('m')"))
        assert one(latin, "SELECT mode() WITHIN GROUP (ORDER BY größe) FROM m") == "café"
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")
