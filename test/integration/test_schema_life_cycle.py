"""A schema's model once it is trained: materializing, replacing, moving, dropping, and jobs."""

import json
import socket
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

from clusters import wait_until
from trainings import new_role, value

HERE = Path(__file__).parent
SHOP = (HERE.parent / "tools/demo/shop.sql").read_text()
TABLES = ["products", "customers", "invoices", "invoice_lines"]
OPTIONS = {"unit": "customers", "public": ["products"]}


def load_shop(session):
    session.execute("SET shop.customers = 400")
    session.execute(SHOP)


def train(session, function="dpsynth_train_schema", **options):
    call = f"SELECT {function}('synth', 'shop', 4, method => 'mst', options => %s)"
    return value(session, call, [json.dumps(OPTIONS | options)])


def digest(session, schema):
    parts = (f"(SELECT (count(*), sum(hashtext(t::text))) FROM {schema}.{t} t)" for t in TABLES)
    return value(session, f"SELECT ({', '.join(parts)})::text")


def count(session, table):
    return value(session, f"SELECT count(*) FROM {table}")


def orphans(session, schema):
    return value(
        session,
        f"""SELECT count(*) FROM {schema}.invoice_lines
            LEFT JOIN {schema}.invoices USING (invoice_id)
            LEFT JOIN {schema}.customers c USING (customer_id) WHERE c.email IS NULL""",
    )


@pytest.fixture(scope="module")
def blob():
    with psycopg.connect() as session:
        load_shop(session)
        train(session)
        exported = value(session, "SELECT dpsynth_export('synth.invoices')")
        session.rollback()
    return exported


@pytest.fixture
def imported(db, blob):
    """A database that has the model, and has never seen the shop."""
    db.execute("SELECT dpsynth_import('synth', %s)", [blob])
    return db


def test_jdbc_finds_the_same_keys_and_joins_as_in_the_source(new_cluster, blob):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    db = new_cluster({"listen_addresses": "127.0.0.1", "port": port}).connect(port=port)
    db.execute("CREATE EXTENSION dpsynth")
    load_shop(db)
    db.execute("SELECT dpsynth_import('synth', %s)", [blob])
    db.execute("SELECT dpsynth_materialize_schema('synth', 'staging')")
    last_id = value(db, "SELECT max(customer_id) FROM staging.customers")
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/postgresql.jar"]
    url = f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=postgres"
    command = [*java, HERE / "jdbc/Discover.java", url, "shop", "synth", "staging"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    found = {}
    for line in output.splitlines():
        schema, fact = line.split("|", 1)
        found.setdefault(schema, set()).add(fact)

    assert found["staging"] == found["shop"]
    assert "join|invoices|customer_id|customers|customer_id|0" in found["staging"]
    assert found["synth"] == {
        fact for fact in found["shop"] if fact.startswith(("table", "column"))
    }
    assert found["application"] == {f"inserted|{last_id + 1}"}


def test_scale_multiplies_the_people_and_leaves_public_tables(imported):
    db = imported
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    assert value(db, "SELECT dpsynth_materialize_schema('synth', 'large', 3)::text") == "large"
    assert warnings == []
    assert count(db, "large.customers") == 3 * count(db, "synth.customers")
    assert 2 < count(db, "large.invoice_lines") / count(db, "synth.invoice_lines") < 4.5
    assert count(db, "large.products") == 30
    for table in TABLES:
        db.execute(f"ALTER FOREIGN TABLE synth.{table} OPTIONS (ADD scale '3')")
    assert digest(db, "synth") == digest(db, "large")
    for scale in ("0", "-1", "'NaN'", "'Infinity'"):
        with pytest.raises(errors.InvalidParameterValue, match="scale"):
            db.execute(f"SELECT dpsynth_materialize_schema('synth', 'bad', {scale})")
    with pytest.raises(errors.WrongObjectType):
        db.execute("SELECT dpsynth_materialize_schema('large', 'bad')")
    with pytest.raises(errors.DuplicateTable):
        db.execute("SELECT dpsynth_materialize_schema('synth', 'large')")
    assert value(db, "SELECT to_regnamespace('bad')") is None


@pytest.mark.parametrize("change", ["DROP cancelled", "ALTER total TYPE float8"])
def test_tables_follow_generated_columns_and_changes_to_the_relations(db, change):
    load_shop(db)
    db.execute(
        "ALTER TABLE shop.customers ADD loud text GENERATED ALWAYS AS (upper(country)) STORED"
    )
    train(db)
    db.execute(f"""
        ALTER FOREIGN TABLE synth.customers RENAME country TO land;
        ALTER FOREIGN TABLE synth.invoices {change};
        SELECT dpsynth_materialize_schema('synth', 'copy')""")
    assert digest(db, "copy") == digest(db, "synth")
    assert value(db, "UPDATE copy.customers SET land = 'Peru' RETURNING loud") == "PERU"


def test_a_retraining_and_its_refresh_swap_every_table_at_once(db, connect):
    load_shop(db)
    train(db)
    db.execute("""
        SELECT dpsynth_materialize_schema('synth', 'staging');
        CREATE VIEW on_top AS TABLE synth.invoices;
        CREATE TABLE notes (invoice_id bigint REFERENCES staging.invoices ON DELETE CASCADE);
        INSERT INTO notes SELECT max(invoice_id) FROM staging.invoices;
        ALTER FOREIGN TABLE synth.products RENAME TO goods;
        CREATE VIEW synth.products AS TABLE synth.goods;
        ALTER SCHEMA shop RENAME TO old_shop""")
    db.execute("SET shop.customers = 100")
    db.execute(SHOP)
    reader = connect(options="-c lock_timeout=5s")
    before = [digest(reader, "synth"), digest(reader, "staging")]
    with db.transaction():
        db.execute("SELECT dpsynth_refresh('staging.invoice_lines', retrain_epsilon => 5)")
        assert [digest(reader, "synth"), digest(reader, "staging")] == before
    assert count(reader, "synth.customers") < 250
    priors = value(reader, "SELECT array_agg(DISTINCT priors) FROM dpsynth.models")
    assert priors == ["1 earlier training"]
    assert (orphans(reader, "synth"), orphans(reader, "staging")) == (0, 0)
    kept = (
        "notes JOIN staging.invoices USING (invoice_id) JOIN staging.customers USING (customer_id)"
    )
    assert count(reader, kept) == 1
    assert count(reader, "staging.customers") <= count(reader, "synth.customers") + 1
    assert count(db, "dpsynth.schema_store") == 1


def test_a_replacement_is_whole_or_refused(imported, blob):
    db = imported
    with pytest.raises(errors.DuplicateSchema):
        db.execute("SELECT dpsynth_import('synth', %s)", [blob])
    load_shop(db)
    with pytest.raises(errors.WrongObjectType, match="one table of a schema"):
        db.execute("""SELECT dpsynth_train('synth.products', 'shop.products', 1,
                                           options => '{"replace": true}')""")
    with pytest.raises(errors.InvalidTableDefinition, match='no table "invoice_lines"'):
        train(db, replace=True, skip=["invoice_lines"])
    assert count(db, "dpsynth.ledger") == 0


def test_export_needs_every_table_and_sampling_only_its_own(imported, connect):
    db, role = imported, new_role(imported)
    db.execute(f"GRANT USAGE ON SCHEMA synth TO {role}; GRANT SELECT ON synth.invoices TO {role}")
    analyst = connect(user=role)
    assert count(analyst, "synth.invoices") == count(db, "synth.invoices")
    shown = analyst.execute("SELECT model::text, unit, weights FROM dpsynth.models").fetchall()
    assert shown == [("synth.invoices", "customers", None)]
    treated = "SELECT model::text, treatment FROM dpsynth.columns WHERE ordinal = 2"
    assert analyst.execute(treated).fetchall() == [("synth.invoices", "linked")]
    assert dict(db.execute(treated).fetchall())["synth.products"] == "public"
    db.execute(f"CREATE SCHEMA theirs AUTHORIZATION {role}")
    export = "SELECT dpsynth_export('synth.invoices')"
    for refused in (
        export,
        "TABLE synth.customers",
        "SELECT dpsynth.model_columns('synth.customers'::regclass)",
        "SELECT dpsynth_drop('synth.invoices')",
        "SELECT dpsynth_materialize_schema('synth', 'theirs')",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            analyst.execute(refused)
    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA synth TO {role}")
    analyst.execute("SELECT dpsynth_import('theirs', %s)", [value(analyst, export)])
    assert digest(analyst, "theirs") == digest(db, "synth")

    db.execute("DROP FOREIGN TABLE synth.customers")
    assert count(analyst, "synth.invoices") == count(analyst, "theirs.invoices")
    with pytest.raises(errors.InsufficientPrivilege):
        analyst.execute(export)


def test_an_analyst_needs_no_right_on_the_schema_of_a_type(db, connect):
    db.execute(
        """CREATE SCHEMA shop; CREATE TYPE shop.size AS ENUM ('small', 'large');
           CREATE TYPE shop.fit AS ENUM ('slim', 'wide');
           CREATE TABLE shop.products (id int PRIMARY KEY, size shop.size);
           CREATE TABLE shop.customers (id int PRIMARY KEY, fit shop.fit CHECK (fit < 'wide'));
           CREATE TABLE shop.orders (customer int REFERENCES shop.customers,
                                     product int REFERENCES shop.products);
           INSERT INTO shop.products VALUES (0, 'small'), (1, 'large');
           INSERT INTO shop.customers SELECT i, 'slim' FROM generate_series(1, 500) AS i;
           INSERT INTO shop.orders SELECT id, id % 2 FROM shop.customers"""
    )
    train(db)
    role = new_role(db)
    db.execute(f"GRANT USAGE ON SCHEMA synth TO {role}")
    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA synth TO {role}")
    analyst = connect(user=role)
    orders = count(db, "synth.orders")
    assert count(analyst, "synth.orders JOIN synth.customers ON id = customer") == orders > 0
    assert "<html" in value(analyst, "SELECT dpsynth_report('synth.orders')")
    estimate = "SELECT estimate FROM dpsynth_estimate('SELECT count(*) FROM synth.orders')"
    assert value(analyst, estimate) == orders

    db.execute("ALTER TYPE shop.size RENAME TO measure")
    db.execute("SELECT dpsynth_materialize_schema('synth', 'staging')")
    assert count(db, "staging.orders") == count(analyst, "synth.orders") == orders


def test_dropping_leaves_no_weights_and_only_schemas_that_are_in_use(imported, blob):
    db = imported
    db.execute(
        "SELECT dpsynth_import(name, %s) FROM unnest('{busy,gone,public}'::text[]) name", [blob]
    )
    db.execute("CREATE TABLE busy.notes (); DROP SCHEMA gone CASCADE")
    db.execute("""SELECT dpsynth_drop(to_regclass(name || '.invoices'))
                  FROM unnest('{synth,busy,public}'::text[]) AS name""")
    assert (count(db, "dpsynth.model_store"), count(db, "dpsynth.schema_store")) == (0, 0)
    left = (
        "SELECT ARRAY(SELECT nspname::text FROM pg_namespace WHERE nspname = ANY (%s) ORDER BY 1)"
    )
    assert value(db, left, [["synth", "busy", "public"]]) == ["busy", "public"]


def test_a_job_trains_a_schema_that_a_dump_then_carries_whole(db, connect):
    load_shop(db)
    job = train(db, "dpsynth_train_schema_async")
    assert value(db, "SELECT dpsynth_wait(%s)::text", [job]).startswith("synth.")
    shown = db.execute("SELECT source, source_schema, unit FROM dpsynth.jobs").fetchall()
    assert shown == [(None, "shop", "customers")]
    db.execute("SELECT dpsynth_materialize_schema('synth', 'staging', 0.5)")

    name = f"{db.info.dbname}_copy"
    db.execute(f"CREATE DATABASE {name}")
    dump = subprocess.run(["pg_dump", db.info.dbname], capture_output=True, check=True).stdout
    restore = ["psql", "-qX", "-v", "ON_ERROR_STOP=1", name]
    subprocess.run(restore, input=dump, stdout=subprocess.DEVNULL, check=True)
    with connect(dbname=name) as copy:
        assert digest(copy, "synth") == digest(db, "synth")
        copy.execute("SELECT dpsynth_refresh('staging.customers', 2)")
        assert digest(copy, "staging") != digest(db, "staging")
        assert orphans(copy, "staging") == 0
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_a_schedule_refreshes_a_schema_until_its_last_table_is_dropped(new_cluster, scratch, blob):
    if not value(scratch, "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("this PostgreSQL has no pg_cron")
    settings = {"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"}
    cluster = new_cluster(settings)
    db = cluster.connect()
    db.execute("CREATE EXTENSION dpsynth; CREATE EXTENSION pg_cron")
    db.execute("SELECT dpsynth_import('synth', %s)", [blob])
    db.execute("SELECT dpsynth_materialize_schema('synth', 'staging', schedule => '@reboot')")
    before = digest(db, "staging")
    cluster.stop()
    cluster.start()
    db = cluster.connect()
    wait_until(lambda: digest(db, "staging") != before)
    assert orphans(db, "staging") == 0
    db.execute("DROP TABLE staging.products, staging.customers CASCADE")
    assert count(db, "cron.job") == 1
    db.execute("DROP SCHEMA staging CASCADE")
    assert count(db, "cron.job") == 0
