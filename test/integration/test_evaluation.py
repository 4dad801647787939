"""What training and dpsynth_evaluate record, what the report holds, and who sees either."""

import json
import time

import pytest
from psycopg import errors

from reports import Page
from spending import new_role, one, set_cap, train

PEOPLE = """
    CREATE TABLE t (id int PRIMARY KEY, age int, region text, name text, churned bool);
    INSERT INTO t SELECT i, 20 + i % 50, 'region ' || i % 3, md5(i::text), i % 50 > 30
    FROM generate_series(1, 907) AS i
"""
REAL_STATISTICS = "This page holds real statistics"


@pytest.fixture
def model(db):
    db.execute(PEOPLE)
    return train(db, "t", 4, model="m")


def recorded(session):
    query = "SELECT metric, column_name, value FROM dpsynth.metrics WHERE other_column IS NULL"
    return {(metric, column): value for metric, column, value in session.execute(query)}


def evaluate(session, **options):
    return session.execute(
        "SELECT * FROM dpsynth_evaluate('m', %s)", [json.dumps(options)]
    ).fetchall()


def reader(db, connect, *grants):
    name, session = new_role(db, connect)
    for grant in ["SELECT ON m", *grants]:
        db.execute(f"GRANT {grant} TO {name}")
    return name, session


def test_training_records_what_a_comparison_of_the_learnt_columns_gives(db, model):
    brief = recorded(db)
    assert {column for _, column in brief} == {None, "age", "region", "churned"}
    query = (
        """SELECT * FROM dpsynth_compare('t', 'm', '{"columns": ["age", "region", "churned"]}')"""
    )
    full = {(metric, column): value for metric, column, _, value in db.execute(query)}
    assert brief.items() <= full.items()
    assert {metric for metric, _ in brief} >= {
        "ks",
        "tvd",
        "column_shapes",
        "pair_trends",
        "identifiability",
    }


def test_evaluate_records_what_it_returns_until_the_next_training(db, model):
    rows = evaluate(db, target="churned", keys=["age"])
    query = "SELECT metric, column_name, other_column, value, reason FROM dpsynth.metrics"
    assert db.execute(query).fetchall() == rows
    assert ("roc_auc_forest_synthetic", "churned") in recorded(db)
    train(db, "t", 5, model="m", replace=True, target="region")
    assert ("roc_auc_forest_synthetic", "churned") not in recorded(db)
    evaluate(db)
    assert ("roc_auc_forest_synthetic", "region") in recorded(db)
    db.execute("DROP FOREIGN TABLE m")
    assert one(db, "SELECT count(*) FROM dpsynth.metric_store") == 0


@pytest.mark.parametrize("function", ["dpsynth_evaluate", "dpsynth_report"])
def test_what_is_no_model_is_refused_as_such(scratch, function):
    with pytest.raises(errors.WrongObjectType, match="not a dpsynth model"):
        scratch.execute(f"SELECT {function}('pg_class')")
    with pytest.raises(errors.UndefinedTable):
        scratch.execute(f"SELECT {function}(0)")


def test_renamed_and_dropped_columns(db, model):
    before = recorded(db)
    db.execute("ALTER FOREIGN TABLE m RENAME age TO years; ALTER FOREIGN TABLE m DROP region")
    db.execute("ALTER TABLE t DROP churned")
    rows = {(row[0], row[1]): row[3:] for row in evaluate(db)}
    assert rows["ks", "age"] == (before["ks", "age"], None)
    assert rows["tvd", "region"] == (None, "the synthetic relation has no such column")
    assert rows["tvd", "churned"] == (None, "the original has no such column")
    assert "no such column" in Page(db).text


def test_a_comparison_that_fails_does_not_lose_the_model(db):
    db.execute(
        """CREATE VIEW v AS
        SELECT CASE WHEN to_regclass('public.m') IS NOT NULL THEN ('secret' || i)::int END AS x
        FROM generate_series(1, 30) AS i"""
    )
    set_cap(db, "v", 10)
    train(db, "v", 1, model="m")
    rows = dict(
        db.execute("SELECT metric, reason FROM dpsynth.metrics WHERE value IS NULL").fetchall()
    )
    assert set(rows) == {"ks", "column_shapes", "pair_trends", "worst_error", "identifiability"}
    assert "22P02" in rows["ks"] and "secret" not in rows["ks"]


def test_only_those_who_may_read_the_source_now_see_real_statistics(db, connect, model):
    name, session = reader(db, connect, "SELECT (age, region, churned) ON t")

    def sees():
        if not recorded(session):
            with pytest.raises(errors.InsufficientPrivilege):
                evaluate(session)
        assert (REAL_STATISTICS in Page(session).text) == bool(recorded(session))
        return bool(recorded(session))

    assert not sees()
    db.execute(f"GRANT SELECT (name) ON t TO {name}")
    assert sees()
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY young ON t USING (age < 30)")
    assert not sees()
    query = "SELECT value FROM dpsynth_compare('t', 'm', %s) WHERE metric = 'original_rows'"
    assert (
        one(session, query, '{"columns": ["age"]}')
        == one(session, "SELECT count(age) FROM t")
        < 907
    )
    db.execute("DROP TABLE t")
    assert not recorded(db)
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        evaluate(db)


def test_figures_from_a_holdout_need_the_right_to_read_it(db, connect, model):
    db.execute("CREATE TABLE unseen AS SELECT age + 100 AS age, region, churned FROM t")
    evaluate(db, target="churned", holdout="unseen")
    name, session = reader(db, connect, "SELECT ON t")
    utility = ("roc_auc_forest_real", "churned")
    assert ("ks", "age") in recorded(session) and utility not in recorded(session)
    assert "holdout" not in Page(session).text
    db.execute(f"GRANT SELECT ON unseen TO {name}")
    assert utility in recorded(session)
    assert "come from a holdout" in Page(session).text
    db.execute("DROP TABLE unseen")
    assert utility in recorded(db) and utility not in recorded(session)


def row_counts(plan):
    counts = [plan["Actual Rows"], plan["Actual Loops"], plan.get("Rows Removed by Filter")]
    return counts + [row_counts(child) for child in plan.get("Plans", [])]


def test_explain_analyze_counts_no_figure_that_its_role_may_not_see(db, connect, model):
    db.execute("CREATE TABLE unseen AS TABLE t")
    evaluate(db, target="churned", holdout="unseen")
    outsiders = {
        ("original_rows", None): reader(db, connect)[1],
        ("roc_auc_forest_real", "churned"): reader(db, connect, "SELECT ON t")[1],
    }
    for figure, outsider in outsiders.items():
        right, wrong = (
            one(
                outsider,
                "EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM dpsynth.metrics"
                f" WHERE metric = '{figure[0]}' AND value = '{guess!r}'",
            )[0]["Plan"]
            for guess in (recorded(db)[figure], -1)
        )
        assert row_counts(right) == row_counts(wrong)


def test_figures_from_a_foreign_table_stay_with_the_role_that_read_it(db, connect):
    db.execute(PEOPLE)
    train(db, "t", 1, model="remote")
    set_cap(db, "remote", 10)
    train(db, "remote", 1, model="m")
    _, session = reader(db, connect, "SELECT ON remote")
    assert not recorded(session)
    evaluate(session)
    assert recorded(session)


def test_comparing_and_reporting_write_nothing(db, model):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("SET default_transaction_read_only = on")
    db.execute("""SELECT dpsynth_compare('t', 'm', '{"target": "age"}')""")
    assert notices == [
        "18 metrics could not be computed, and are NULL",
        "utility was tested on rows that the generator was trained on",
    ]
    assert REAL_STATISTICS in Page(db).text
    with pytest.raises(errors.ReadOnlySqlTransaction):
        evaluate(db)


@pytest.mark.parametrize("group", ["closeness", "utility"])
def test_a_long_comparison_can_be_cancelled(db, group):
    columns = ", ".join(f"random() AS c{i}" for i in range(20))
    db.execute(
        f"CREATE TABLE t AS SELECT random() < 0.5 AS y, {columns} FROM generate_series(1, 30000)"
    )
    db.execute("SET dpsynth.threads = 2; SET statement_timeout = 300")
    start = time.monotonic()
    with pytest.raises(errors.QueryCanceled):
        db.execute(
            "SELECT dpsynth_compare('t', 't', %s)",
            [json.dumps({"target": "y", "metrics": [group]})],
        )
    assert time.monotonic() - start < 5


def test_the_report_has_every_section_in_order(db, model):
    page = Page(db, target="churned", keys=["age", "region"])
    headings = [
        REAL_STATISTICS,
        "Summary",
        "For sign-off",
        "The worst answers",
        "Cumulative share",
        "Synthetic minus real",
        "principal components",
        "Identifiability",
        "Keys: age, region",
        "also the generator’s training rows",
        "How each column was treated",
        "Where the privacy budget went",
        "Counting the rows",
    ]
    places = [page.text.index(heading) for heading in headings]
    assert places == sorted(places)
    assert f"KS {recorded(db)['ks', 'age']:.3f}" in page.text


def test_the_private_report_does_not_depend_on_the_source(db, connect, model):
    _, analyst = reader(db, connect)
    evaluate(db, target="churned")
    before = Page(analyst).source.partition("Made by")[0]
    assert "holds no real statistics" in before and "region 1" in before
    db.execute("DELETE FROM t WHERE age > 30")
    evaluate(db, target="region")
    assert Page(analyst).source.partition("Made by")[0] == before
    with pytest.raises(errors.InsufficientPrivilege):
        Page(new_role(db, connect)[1])


def test_a_model_that_is_not_private_shows_an_analyst_nothing(db, connect):
    db.execute(PEOPLE)
    db.execute("SELECT dpsynth_train('m', 't', 'Infinity', method => 'smote')")
    assert "Not private" in Page(db).text
    page = Page(reader(db, connect)[1])
    assert "Not private" in page.text and "svg" not in page.tags


def test_user_text_stays_text(db):
    hostile = "</svg><script>\"'&é語%s"
    column = '"' + hostile.replace('"', '""') + '"'
    db.execute(f"CREATE TABLE t ({column} text, x float8)")
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        for i in range(600):
            copy.write_row([hostile + str(i % 2) if i else "held by one row", i])
    train(db, "t", 4, model="m", target=hostile)
    page = Page(db)
    assert hostile + "1" in page.text and "held by one" not in page.text
    assert page.source.isascii()
    assert not page.tags & {"script", "img", "link", "iframe", "object", "use"}
    links = {value for name, value in page.attributes if name == "href"}
    assert links <= {"#" + value for name, value in page.attributes if name == "id"}
    assert "http:" not in page.source and "url(" not in page.source


@pytest.mark.parametrize("rows", [0, 1, 400])
def test_the_report_draws_any_values(db, rows):
    db.execute(
        f"""CREATE TABLE t AS
        SELECT ('{{NaN, inf, -inf, 1.7e308, -1.7e308, 1e-320, 0}}'::float8[])[1 + i % 7] AS wild,
               1e-11 * (i % 3)::float8 AS tiny, 1700000000000 + i AS epoch, 7 AS constant,
               ('{{infinity, 5000000-01-01, 0044-03-15 BC}}'::date[])[1 + i % 3] AS day,
               timestamptz '2020-01-01' + i * interval '1 minute' AS moment,
               i * interval '1 day' AS span, '' AS blank, NULL::text AS nothing
        FROM generate_series(1, {rows}) AS i"""
    )
    train(db, "t", 8, model="m")
    page = Page(db)
    assert "Where the privacy budget went" in page.text
    geometry = [
        value for name, value in page.attributes if name not in ("aria-label", "class", "content")
    ]
    assert not [value for value in geometry if "nan" in value.lower() or "inf" in value.lower()]
    assert "NaN" not in page.text
