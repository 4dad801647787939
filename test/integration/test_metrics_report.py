"""The report's verdicts, its worst answers and its sign-off, and the private estimates."""

import json

import pytest
from psycopg import errors

from reports import Page
from spending import new_role, one, set_cap, total

# Trainings here have so large an epsilon that their noise decides no assertion.
SALES = """
    SELECT setseed(0.5);
    CREATE TABLE t AS
    SELECT region, CASE WHEN random() < 0.8 THEN region ELSE 'east' END AS depot,
           (20 + random() * 50)::int AS amount, random() < 0.5 AS gift
    FROM (SELECT (ARRAY['north', 'south', 'east'])[1 + i % 3] AS region
          FROM generate_series(1, 6000) AS i) AS regions
"""


def train(session, epsilon, model="m", **options):
    query = "SELECT dpsynth_train(%s, 't', %s::float8, method => 'mst', options => %s)"
    session.execute(query, [model, epsilon, json.dumps(options)])


def analyst_of(db, connect):
    name, session = new_role(db, connect)
    db.execute(f"GRANT SELECT ON m TO {name}")
    return name, session


def test_the_verdict_follows_the_worst_answer_however_good_the_mean(db):
    db.execute(SALES)
    set_cap(db, "t", 100)
    train(db, 50)
    assert Page(db).verdict("Answers") == "Close"
    db.execute("ALTER FOREIGN TABLE m OPTIONS (SET rows '18000')")
    assert Page(db).verdict("Answers") == "Close"

    db.execute("UPDATE t SET amount = 5000 WHERE random() < 0.01")
    page = Page(db)
    scores = dict(db.execute("SELECT metric, value FROM dpsynth_evaluate('m')").fetchall())
    assert scores["column_shapes"] > 0.97
    assert page.verdict("Answers") == "Poor"
    assert page.answers()[0][0].startswith("Sum of amount by")
    assert "too low" in page.section("answers")


def test_the_sql_of_each_worst_answer_runs_on_any_types(db):
    db.execute(
        """CREATE TABLE t AS
        SELECT i % 40 AS "Who""s", date '2020-01-01' + i AS day, i::money AS price,
               timestamptz '2020-01-01' + i * interval '7 min' AS moment, i % 9 * 0.1::real AS part,
               time '08:00' + i * interval '1 min' AS clock, i * interval '1 day' AS span,
               json_build_array(i % 3) AS list, i % 3 AS third, i % 7 AS seventh,
               i % 3 * (i % 7) AS product, timestamp '2020-01-01' + i * interval '25 h' AS due
        FROM generate_series(1, 600) AS i"""
    )
    train(db, 0.5, unit='Who"s')
    titles = set()
    for columns in (["day", "due", "span"], ["moment", "clock"], ["price", "part", "third"], None):
        for title, sql in Page(db, columns=columns, metrics=["questions"]).answers():
            titles.add(title)
            assert db.execute(sql).rowcount > 0, sql
    assert len(titles) > 20


def test_a_guarantee_for_rows_is_not_called_strong_for_people(db, connect):
    db.execute(
        """CREATE TABLE t AS SELECT i AS id, i % 50 AS patient_id, 'N' || i % 300 AS plate,
                  i % 3 AS ward_id, chr(65 + i % 26) || chr(97 + i % 23) AS name
           FROM generate_series(1, 600) AS i"""
    )
    train(db, 1, model="first", columns={"patient_id": {"skip": True}, "plate": {"skip": True}})
    db.execute("ALTER TABLE t RENAME TO visits; CREATE TABLE t AS SELECT id, name FROM visits")
    train(db, 1)
    assert Page(db).verdict("Privacy guarantee").endswith("for single rows")
    assert "Warning" not in Page(db).section("sign-off")

    db.execute("DROP FOREIGN TABLE m; DROP TABLE t; ALTER TABLE visits RENAME TO t")
    train(db, 1)
    for session in (db, analyst_of(db, connect)[1]):
        assert Page(session).verdict("Privacy guarantee") == "Protects rows, not people"
        assert "patient_id looks like an id" in Page(session).section("sign-off")
        assert ("is in 12 rows" in Page(session).text) == (session is db)
    warning = Page(db).section("sign-off")
    assert "plate looks" in warning and "ward_id" not in warning and "name looks" not in warning

    train(db, 1, unit="patient_id", replace=True)
    page = Page(db)
    assert page.verdict("Privacy guarantee") == "Other releases protect less"
    assert "for all the rows of one patient_id" in page.section("sign-off")
    assert "Warning" not in page.section("sign-off")


def test_the_model_alone_shows_that_codes_repeat(db, connect):
    db.execute("CREATE TABLE t AS SELECT 'N' || i % 300 AS plate FROM generate_series(1, 9000) i")
    set_cap(db, "t", 100)
    train(db, 50)
    assert "plate looks like an id" in Page(analyst_of(db, connect)[1]).section("sign-off")


def test_sign_off_is_the_same_for_a_role_that_cannot_read_the_source(db, connect):
    db.execute(SALES)
    train(db, 1, model="earlier")
    train(db, 1, columns={"region": {"categories": "public"}, "depot": {"categories": ["east"]}})
    name, analyst = analyst_of(db, connect)
    stranger, _ = new_role(db, connect)
    facts = Page(analyst).section("sign-off")
    assert facts == Page(db).section("sign-off")
    assert f"ε = {total(1, 1).expected:.3g}" in facts and "2 trainings" in facts
    assert "Which values may occur in region, depot." in facts
    assert name in facts and stranger not in facts
    assert one(db, "SELECT dpsynth_export('m')")[-32:].hex() in facts
    assert Page(analyst).verdict("Privacy guarantee") == "Moderate for single rows"
    db.execute("GRANT SELECT ON m TO PUBLIC")
    assert "Every role" in Page(db).section("sign-off")


def test_estimates_follow_the_real_error_and_need_no_right_on_the_source(db, connect):
    """Noise at 0.02 is a thousand times that at 20, so no run can put them in the wrong order."""
    db.execute(SALES)
    set_cap(db, "t", 100)
    lists = {name: {"categories": ["north", "south", "east"]} for name in ("region", "depot")}
    train(db, 0.02, model="noisy", columns=lists)
    train(db, 20, columns=lists)
    _, analyst = analyst_of(db, connect)
    query = "SELECT column_name, other_column, error FROM dpsynth.estimated_errors WHERE model = "
    good = {row[:2]: row[2] for row in analyst.execute(query + "'m'::regclass")}
    assert good.keys() == {("region", "depot")} | {
        (name, None) for name in ("region", "depot", "amount", "gift")
    }
    assert max(good.values()) < 0.03
    assert max(row[2] for row in db.execute(query + "'noisy'::regclass")) > 0.04

    assert not analyst.execute(query + "'noisy'::regclass").fetchall()
    with pytest.raises(errors.InsufficientPrivilege):
        analyst.execute("SELECT dpsynth.estimate_errors('noisy')")
    page = Page(analyst)
    assert page.verdict("Single columns") == page.verdict("Related columns") == "Private estimate"
    assert "region and depot" in page.section("pairs") and "Not measured" not in page.text


def test_a_schema_is_judged_whole_and_only_by_those_who_may_read_all_of_it(db, connect):
    db.execute(
        """CREATE SCHEMA shop;
        CREATE TABLE shop.items (id int PRIMARY KEY, price int);
        CREATE TABLE shop.people (id int PRIMARY KEY, young bool);
        CREATE TABLE shop.sales (person int REFERENCES shop.people, line int,
                                 item int REFERENCES shop.items, PRIMARY KEY (person, line));
        INSERT INTO shop.items SELECT i, 5 * i FROM generate_series(0, 3) AS i;
        INSERT INTO shop.people SELECT i, i % 2 = 0 FROM generate_series(1, 900) AS i;
        INSERT INTO shop.sales SELECT id, line, id % 4
        FROM shop.people, generate_series(1, 1 + id % 3) AS line;
        SELECT dpsynth_train_schema('twin', 'shop', 9, method => 'mst',
                                    options => '{"unit": "people", "public": ["items"]}')"""
    )
    asked = {row[:3] for row in db.execute("SELECT * FROM dpsynth_evaluate('twin.people')")}
    assert asked >= {
        ("tvd", "sales: item", None),
        ("fanout_error", "people: count(sales)", None),
        ("join_error", "sales: item", "people.young"),
        ("history_error", "sales: item", "previous item"),
        ("rule_error", "sales: line = row_number()", None),
        ("worst_error", None, None),
    }
    page = Page(db, "twin.sales")
    assert all(db.execute(sql).rowcount > 0 for _, sql in page.answers())
    assert not any("JOIN shop.items" in sql and "price" not in sql for _, sql in page.answers())
    assert "Every row of items" in page.section("sign-off")
    assert "for one row of people" in page.section("sign-off")

    name, reader = new_role(db, connect)
    db.execute(f"GRANT USAGE ON SCHEMA shop, twin TO {name}")
    db.execute(f"GRANT SELECT ON twin.items, twin.people, twin.sales, shop.people TO {name}")
    assert one(reader, "SELECT count(*) FROM dpsynth.metrics") == 0
    with pytest.raises(errors.InsufficientPrivilege):
        reader.execute("SELECT dpsynth_evaluate('twin.people')")
    page = Page(reader, "twin.people")
    assert "holds no real statistics" in page.text
    assert all(word in page.section("tables") for word in ("items", "people", "sales", "person"))
    db.execute(f"GRANT SELECT ON shop.sales, shop.items TO {name}")
    assert one(reader, "SELECT count(DISTINCT model) FROM dpsynth.metrics") == 2

    db.execute("CREATE FUNCTION public.lag(int) RETURNS int RETURN 0")
    db.execute("UPDATE shop.sales SET line = line + 3")
    db.execute("INSERT INTO shop.sales SELECT 1, i, 0 FROM generate_series(10, 2000) AS i")
    assert Page(db, "twin.items").verdict("Answers") == "Poor"
