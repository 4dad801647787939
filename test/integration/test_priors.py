"""The option `prior`: what is refused, what the guarantee becomes, and what a prior is good for."""

import json
import uuid
from pathlib import Path

import psycopg
import pytest

from spending import one

VISITS = """
    CREATE TABLE visits AS
    SELECT i / 2 AS person, 'ward ' || i % 8 AS ward, 'lift ' || i % 8 AS lift,
           (20 + i % 41)::int AS age
    FROM generate_series(1, 4000) AS i;
    CREATE TABLE open_visits AS TABLE visits;
    SELECT dpsynth_set_budget('visits', 'Infinity', 1)"""
SHOP = """
    CREATE SCHEMA {0};
    CREATE TABLE {0}.people AS SELECT i AS id, 'city ' || i % 3 AS city
    FROM generate_series(1, 600) AS i;
    CREATE TABLE {0}.orders AS SELECT i AS id, 1 + i % 600 AS buyer, 1 + i % 7 AS seller,
        'item ' || i % 6 AS item, 'box ' || i % 6 AS box FROM generate_series(1, 1200) AS i;
    ALTER TABLE {0}.people ADD PRIMARY KEY (id);
    ALTER TABLE {0}.orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (buyer) REFERENCES {0}.people,
        ADD FOREIGN KEY (seller) REFERENCES {0}.people;
    SELECT dpsynth_set_budget(name::regclass, 'Infinity', 1)
    FROM unnest(ARRAY['{0}.people', '{0}.orders']) AS name"""


@pytest.fixture
def visits(scratch):
    scratch.execute(VISITS)
    return scratch


def train(db, model, epsilon=1, method="mst", source="visits", **options):
    db.execute(
        "SELECT dpsynth_train(%s, %s, %s::float8, 1e-6, %s, %s)",
        (model, source, epsilon, method, json.dumps({"discover": False} | options)),
    )


def stated(db, model):
    query = "SELECT epsilon, delta, priors FROM dpsynth.models WHERE model = %s::regclass"
    return db.execute(query, (model,)).fetchone()


def spent(db, source="visits"):
    query = "SELECT epsilon_spent, delta_spent FROM dpsynth.budgets WHERE source = %s::regclass"
    return db.execute(query, (source,)).fetchone()


def test_the_guarantee_is_the_combined_one_and_is_charged_once(visits):
    train(visits, "first", 2)
    plan = """SELECT reason FROM dpsynth_plan('visits', 1, options => '{"prior": "first"}')
              WHERE treatment = 'prior'"""
    assert "1 earlier training, the model has epsilon 2.2" in one(visits, plan)
    train(visits, "second", prior="first")
    train(visits, "third", prior="second")
    epsilon, delta, priors = stated(visits, "third")
    assert (epsilon, delta) == pytest.approx(spent(visits), rel=1e-5)
    assert 2.2 < stated(visits, "second")[0] < epsilon < 2.6
    assert priors == "2 earlier trainings"
    charges = "SELECT array_agg(epsilon ORDER BY id) FROM dpsynth.ledger"
    assert one(visits, f"{charges} WHERE source = 'visits'::regclass") == [2, 1, 1]
    report = one(visits, "SELECT dpsynth_report('third')")
    assert f"&epsilon; = {epsilon:g} <small>" in report and priors in report

    visits.execute("SELECT dpsynth_import('copy', dpsynth_export('third'))")
    assert stated(visits, "copy") == (epsilon, delta, priors)
    train(visits, "fourth", prior="copy")
    assert "not verified" in stated(visits, "fourth")[2]
    assert "Claimed, not verified" in one(visits, "SELECT dpsynth_report('fourth')")

    train(visits, "third", replace=True)
    assert stated(visits, "third") == (1, 1e-6, None)


def test_a_prior_for_persons_counts_twice_for_rows(visits):
    train(visits, "persons", unit="person")
    train(visits, "again", unit="person", prior="persons")
    assert 1.3 < stated(visits, "again")[0] < 1.5
    train(visits, "single", source="open_visits", prior="persons")
    assert stated(visits, "single")[0] == 3


def test_what_cannot_be_a_prior_is_refused_before_the_charge(visits):
    train(visits, "single")
    train(visits, "wards", source="open_visits", unit="ward", max_rows_per_unit=2)
    train(visits, "exact", "Infinity", "smote")
    visits.execute("""
        CREATE VIEW young AS SELECT * FROM visits WHERE age < 30;
        CREATE TABLE huge AS SELECT 1e20 AS age;
        SELECT dpsynth_materialize('exact', 'kept', 10)""")
    before = spent(visits)
    for options, cause in [
        ({"prior": "exact"}, "it is not private"),
        ({"prior": "single", "unit": "person"}, "it protected single rows"),
        ({"prior": "wards", "unit": "person"}, 'it protected the unit "ward"'),
        ({"prior": "open_visits"}, "is not a model"),
        ({"prior": "absent"}, "does not exist"),
        ({"prior": {"public": "visits"}}, "must protect"),
        ({"prior": {"public": "young"}}, "must protect"),
        ({"prior": {"public": "exact"}}, "come from a model"),
        ({"prior": {"public": "kept"}}, "come from a model"),
        ({"prior": {"public": "huge"}}, "integer out of range"),
        ({"prior": True}, "must be the name of a model"),
        ({"prior": "single", "epsilon": "Infinity", "method": "smote"}, "needs a private method"),
    ]:
        with pytest.raises(psycopg.Error, match=cause):
            train(visits, "refused", **options)
    with pytest.raises(psycopg.Error, match="it is not private"):
        visits.execute(
            """SELECT dpsynth_train_async('no', 'visits', 1, options => '{"prior": "exact"}')"""
        )
    assert spent(visits) == before


def test_a_prior_needs_the_right_to_read_all_of_it(visits):
    train(visits, "first")
    role, schema = f"trainer_{uuid.uuid4().hex[:8]}", one(visits, "SELECT current_schema()")
    plan = "SELECT dpsynth_plan('visits', 1, options => %s)"
    with visits.transaction(force_rollback=True):
        visits.execute(f"""CREATE ROLE {role}; GRANT USAGE ON SCHEMA {schema} TO {role};
            GRANT SELECT ON visits TO {role}; GRANT SELECT (ward) ON first TO {role};
            SET LOCAL ROLE {role}""")
        for prior in ("first", {"public": "open_visits"}):
            with pytest.raises(psycopg.errors.InsufficientPrivilege), visits.transaction():
                visits.execute(plan, (json.dumps({"prior": prior}),))
        visits.execute(f"RESET ROLE; GRANT SELECT ON first TO {role}; SET LOCAL ROLE {role}")
        visits.execute(plan, ('{"prior": "first"}',))


def test_a_prior_with_other_columns_is_not_used(visits):
    warnings = []
    visits.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    visits.execute("CREATE TABLE other AS SELECT 1 AS ward, 2 AS height")
    train(visits, "model", prior={"public": "other"})
    assert stated(visits, "model") == (1, 1e-6, None)
    assert "the prior has no column of the source, and is not used" in warnings


def test_a_retraining_takes_the_model_that_it_replaces(visits):
    train(visits, "model", prior={"public": "open_visits"})
    assert stated(visits, "model") == (1, 1e-6, "data declared public")
    visits.execute("DROP TABLE open_visits; SELECT dpsynth_materialize('model', 'plain', 10)")
    for _ in range(2):
        visits.execute("SELECT dpsynth_refresh('plain', 1)")
    epsilon, delta, priors = stated(visits, "model")
    assert (epsilon, delta) == pytest.approx(spent(visits), rel=1e-5)
    assert (delta, priors) == (pytest.approx(3e-6), "2 earlier trainings, and data declared public")

    train(visits, "model", prior=False, replace=True)
    visits.execute("SELECT dpsynth_refresh('plain', 1)")
    assert stated(visits, "model") == (1, 1e-6, None)


def test_a_model_of_the_first_release_adds_plainly(scratch):
    frozen = json.loads((Path(__file__).parents[1] / "releases/model-0.1.0.json").read_text())
    scratch.execute("SELECT dpsynth_import('old', decode(%s, 'base64'))", (frozen["blob"],))
    scratch.execute("CREATE TABLE source AS TABLE old; SELECT dpsynth_set_budget('source', 10)")
    train(scratch, "new", source="source", prior="old")
    assert stated(scratch, "new")[0] == stated(scratch, "old")[0] + 1


# The noise is a few dozen rows, and each margin hundreds: false alarms are under one in a million.
def test_a_good_prior_helps_and_changes_still_show(visits):
    matching = "SELECT avg((right(ward, 1) = right(lift, 1))::int) FROM model WHERE ward < 'x'"
    visits.execute("UPDATE visits SET ward = 'x-ray', age = age + 30 WHERE person % 3 = 0")
    train(visits, "model", 3, "dpctgan", prior={"public": "open_visits"}, replace=True)
    assert one(visits, matching) > 0.85
    assert one(visits, "SELECT avg((ward = 'x-ray')::int)::float8 FROM model") == pytest.approx(
        0.33, abs=0.08
    )
    assert one(visits, "SELECT avg(age)::float8 FROM model") == pytest.approx(50, abs=4)

    visits.execute("UPDATE open_visits SET lift = 'lift ' || (right(ward, 1)::int + 1) % 8")
    train(visits, "model", 3, "dpctgan", prior={"public": "open_visits"}, replace=True)
    assert one(visits, matching) > 0.8


def test_schemas_take_priors_with_the_same_owners(db):
    db.execute(SHOP.format("shop") + ";" + SHOP.format("open_shop"))

    def train_shop(target, owner="buyer", **options):
        tables = {"people": {"epochs": 1}, "orders": {"owner": owner, "epochs": 1}}
        options = {"unit": "people", "tables": tables} | options
        db.execute(
            "SELECT dpsynth_train_schema(%s, 'shop', 2, options => %s)",
            (target, json.dumps(options)),
        )

    train_shop("first", prior={"public": "open_shop"})
    assert stated(db, "first.orders") == (2, 1e-6, "data declared public")
    train_shop("second", prior="first")
    db.execute("SELECT dpsynth_materialize_schema('second', 'staging')")
    db.execute("SELECT dpsynth_refresh('staging.people', 2)")
    total = spent(db, "shop.people")
    for table in ("second.people", "second.orders"):
        assert stated(db, table)[:2] == pytest.approx(total, rel=1e-5)
    for options, cause in [
        ({"prior": "first", "owner": "seller"}, 'did not protect the rows of "orders"'),
        ({"prior": "open_shop"}, "is not the model of a schema"),
        ({"prior": {"public": "shop"}}, "must protect"),
        ({"prior": {"public": "staging"}}, "come from a model"),
    ]:
        with pytest.raises(psycopg.Error, match=cause):
            train_shop("refused", **options)
    assert spent(db, "shop.people") == total
