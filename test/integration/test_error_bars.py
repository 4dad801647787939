"""dpsynth_estimate and dpsynth_replicate. The benchmark measures coverage on real tables."""

import base64
import json
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

from schemas import create_source, train_schema
from spending import new_role, one, unique

SOURCE = """
    CREATE TABLE kinds AS SELECT i AS kind, 10 * i AS price FROM generate_series(1, 3) AS i;
    CREATE TABLE people AS
    SELECT i AS id, (random() * 3)::int AS region, 20 + (random() * 50)::int AS age,
           random() < 0.4 AS flag FROM generate_series(1, 1500) AS i;
    CREATE TABLE visits AS
    SELECT id AS person, 1 + (random() * 2)::int AS kind, (random() * age)::int AS minutes
    FROM people, generate_series(1, id % 3);
    ALTER TABLE kinds ADD PRIMARY KEY (kind);
    ALTER TABLE people ADD PRIMARY KEY (id);
    ALTER TABLE visits ADD FOREIGN KEY (person) REFERENCES people,
        ADD FOREIGN KEY (kind) REFERENCES kinds
"""
BY_REGION = "SELECT region, count(*), sum(age), avg(age) FROM m GROUP BY 1 ORDER BY 1"
BY_JOIN = """SELECT region, count(*), sum(price), avg(minutes) FROM {0}.visits
             JOIN {0}.people ON id = person JOIN {0}.kinds USING (kind) GROUP BY 1"""


def train(db, model, epsilon, method="mst"):
    call = "SELECT dpsynth_train(%s, 'source.people', %s::float8, method => %s, options => %s)"
    db.execute(call, [model, epsilon, method, '{"replace": true}'])


@pytest.fixture(scope="module")
def database():
    """Shared by the tests, none of which changes the models `m` and `synth`."""
    name = unique("test")
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        with psycopg.connect(dbname=name, autocommit=True) as db:
            db.execute("CREATE EXTENSION dpsynth")
            create_source(db, SOURCE)
            train(db, "m", 10, "dpctgan")
            train_schema(db, 20, unit="people", public=["kinds"])
        yield name
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def estimate(db, query, *keys):
    call = "SELECT * FROM dpsynth_estimate(%s, %s::text[])"
    return db.execute(call, [query, list(keys)]).fetchall()


def with_intervals(db, query, *keys):
    return {figure for _, figure, _, low, _ in estimate(db, query, *keys) if low is not None}


@pytest.mark.parametrize(
    ("synthetic", "real"),
    [
        (BY_REGION, BY_REGION.replace(" m ", " source.people ")),
        (BY_JOIN.format("synth"), BY_JOIN.format("source")),
    ],
    ids=["table", "join"],
)
def test_intervals_surround_the_models_answer_and_reach_the_real_one(db, synthetic, real):
    """Four half-widths are 8 deviations by t with 20 degrees: a false alarm in ten million."""
    spent = one(db, "SELECT count(*) FROM dpsynth.ledger")
    served, truth = (
        {row[0]: [float(value) for value in row[1:]] for row in db.execute(query)}
        for query in (synthetic, real)
    )
    found = estimate(db, synthetic, "region")
    assert len(found) == 3 * len(served)
    for key, figure, value, low, high in found:
        region, place = key["region"], ["count", "sum", "avg"].index(figure)
        assert value == pytest.approx(served[region][place])
        if region in truth:
            assert 0 < low < value < high
            assert abs(truth[region][place] - value) < 4 * (high - value)
    assert estimate(db, synthetic, "region") == found
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == spent


def test_less_budget_gives_wider_intervals(db):
    """The logarithm of their ratio is 2.6 +- 0.33, so the bound is over 6 deviations away."""
    widths = []
    for epsilon in (0.1, 100):
        train(db, "noisy", epsilon)
        ((*_, low, high),) = estimate(db, "SELECT count(*) FROM noisy WHERE flag")
        widths.append(high - low)
    assert widths[0] > 1.5 * widths[1]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT count(id) AS n, min(age), max(age), count(DISTINCT age) AS ages FROM m", {"n"}),
        ("SELECT avg(age)::numeric::money AS mean, sum(id), max(age) - avg(age) FROM m", {"mean"}),
        ("SELECT * FROM (SELECT sum(age), max(age) FROM m) AS s JOIN (SELECT) t ON true", {"sum"}),
        ("WITH s AS (SELECT sum(age), max(age) FROM m) SELECT (SELECT sum FROM s); -- ;", {"sum"}),
        ("WITH s AS (SELECT sum(age), max(age) FROM m) SELECT (SELECT max FROM s)", set()),
        ("SELECT sum(age) FROM m INTERSECT SELECT greatest(max(age), sum(age)) FROM m", set()),
        ("SELECT count(*) FROM (SELECT DISTINCT age, region, flag FROM m) AS s", set()),
        ("SELECT avg(n) FROM (SELECT count(*) n FROM synth.visits GROUP BY person) s", {"avg"}),
        ("SELECT avg(age) FROM dpsynth_sample(NULL::m, 500, 1)", {"avg"}),
        ("SELECT avg(age) FROM dpsynth_sample('m', 500, 1) AS s(age int)", {"avg"}),
        ("SELECT avg((s).age) FROM (SELECT dpsynth_sample(NULL::m, 500, 1) AS s) AS t", {"avg"}),
        ("SELECT age FROM m LIMIT 1", set()),
        ("SELECT count(*), avg(age) FROM m WHERE age < -1000", set()),
        ("SELECT sum(price) FROM synth.kinds", set()),
        ("SELECT avg(random()) FROM source.people", set()),
    ],
)
def test_only_totals_that_vary_with_a_model_get_intervals(db, query, expected):
    assert with_intervals(db, query) == expected


def test_groups_get_no_interval_if_replicas_lack_them_or_their_keys_are_made_up(db):
    assert not with_intervals(db, "SELECT id, avg(age) FROM m WHERE id < 9 GROUP BY 1", "id")
    assert not with_intervals(db, "SELECT avg(age) AS mean, count(*) FROM m", "mean")


def test_models_without_measurements_get_no_intervals(db):
    frozen = json.loads((Path(__file__).parents[1] / "releases/model-0.1.0.json").read_text())
    db.execute("SELECT dpsynth_import('old', %s)", [base64.b64decode(frozen["blob"])])
    train(db, "open", "Infinity", "smote")
    for model in ("old", "open"):
        assert not with_intervals(db, f"SELECT avg(age) + (SELECT avg(age) FROM m) FROM {model}")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="can have no replicas"):
            db.execute("SELECT dpsynth_replicate(%s)", [model])


@pytest.mark.parametrize(
    ("query", "keys", "message"),
    [
        ("", [], "one SELECT"),
        ("SELECT 1; SELECT 2", [], "one SELECT"),
        ("SELECT 1 AS n INTO made", [], "one SELECT"),
        ("DELETE FROM source.visits RETURNING 1", [], "one SELECT"),
        ("WITH d AS (DELETE FROM source.visits) SELECT 1", [], "one SELECT"),
        ("SELECT 1) AS a, (SELECT 2", [], "syntax error"),
        ("SELECT dpsynth_replicate('m') IS NULL, 1", [], "read-only"),
        ("SELECT count(*) FROM dpsynth_estimate('SELECT 1')", [], "cannot be called"),
        ("SELECT 'a'", [], "no numeric column"),
        (BY_REGION, [], "do not tell the rows"),
        (BY_REGION, ["country"], 'no column "country"'),
        (BY_REGION, [None], "null array element"),
        ("SELECT 1 AS a, 2 AS a", ["a"], "several columns"),
        (None, [], "must not be NULL"),
    ],
)
def test_bad_queries_are_refused(db, query, keys, message):
    with pytest.raises(psycopg.Error, match=message):
        estimate(db, query, *keys)


def test_no_replica_outlives_the_call(db):
    before = db.execute(BY_REGION).fetchall()
    db.execute("""
        CREATE FUNCTION leave_cursor() RETURNS int LANGUAGE plpgsql AS $$
        DECLARE rows CURSOR FOR TABLE m;
        BEGIN OPEN rows; PERFORM set_config('my.mark', 'set', false); RETURN 0; END $$""")
    on_replicas_only = f"1 / (sum(age) = {one(db, 'SELECT sum(age) FROM m')})::int"
    with db.transaction():
        assert with_intervals(db, "SELECT count(*) + sum(age) + leave_cursor() FROM m")
        with pytest.raises(errors.DivisionByZero, match=r"replica \d"), db.transaction():
            estimate(db, f"SELECT {on_replicas_only} FROM m")
        assert one(db, "SELECT count(*) FROM pg_cursors WHERE name <> ''") == 0
        assert not one(db, "SELECT current_setting('my.mark', true)")
        assert one(db, "SHOW transaction_read_only") == "off"
        assert db.execute(BY_REGION).fetchall() == before


def test_parallel_plans_and_read_only_transactions_give_the_same_intervals(db):
    serial = estimate(db, BY_REGION, "region")
    db.execute("""SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
                  SET parallel_leader_participation = off""")
    db.execute("SET default_transaction_read_only = on")
    assert estimate(db, BY_REGION, "region") == serial


def test_the_query_has_the_callers_rights_and_works_through_views(db, connect):
    name, analyst = new_role(db, connect)
    db.execute(f"CREATE VIEW shared AS {BY_REGION}; GRANT SELECT ON shared TO {name}")
    assert estimate(analyst, "TABLE shared", "region") == estimate(db, BY_REGION, "region")
    for table in ("m", "source.people"):
        with pytest.raises(errors.InsufficientPrivilege):
            estimate(analyst, f"SELECT count(*) FROM {table}")


def test_a_role_chooses_its_own_replicas_and_otherwise_has_the_owners(db, connect):
    name, analyst = new_role(db, connect)
    db.execute("SELECT dpsynth_import('copy', dpsynth_export('synth.people'))")
    db.execute(f"GRANT USAGE ON SCHEMA copy TO {name}; GRANT SELECT ON copy.people TO {name}")
    query = "SELECT avg(age) FROM copy.people"
    usual = estimate(db, query)
    assert usual == estimate(db, "SELECT avg(age) FROM synth.people")

    job = one(db, "SELECT dpsynth_replicate_async('copy.visits', 5)")
    assert one(db, "SELECT dpsynth_wait(%s)", job) == "copy.visits"
    few = estimate(db, query)
    assert estimate(analyst, query) == few != usual
    analyst.execute("SELECT dpsynth_replicate('copy.people')")
    assert (estimate(analyst, query), estimate(db, query)) == (usual, few)

    with pytest.raises(errors.InvalidParameterValue, match="from 5 to 200"):
        db.execute("SELECT dpsynth_replicate('copy.people', 4)")
    db.execute("SELECT dpsynth_drop('copy.people')")
    assert one(db, "SELECT count(*) FROM dpsynth.replica_store") == 0
