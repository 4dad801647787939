"""The time of every call, and how it grows with the rows, columns, categories and tables."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from results import Figure
from session import Session
from tables import Workload

GROWTH = 10
# Sorting and cache misses add something to linear growth. Columns are compared in pairs.
MOST_GROWTH = {"rows": 20, "columns": 100, "categories": 20, "tables": 20}
# Shorter times are mostly noise.
LEAST_SECONDS = 0.005


@dataclass(frozen=True)
class Shape:
    rows: int = 5_000
    columns: int = 8
    categories: int = 1_000
    tables: int = 2


def column_sql(number: int) -> str:
    kinds = ("(random() * 90)::int", "chr(97 + (random() * 5)::int)", "random() < 0.3")
    return f"{kinds[number % len(kinds)]} AS column_{number}"


def create_schema(session: Session, shape: Shape) -> None:
    """`live.people`, whose column `code` has many values, and tables of their children."""
    columns = ", ".join(column_sql(number) for number in range(2, shape.columns))
    session.run(
        f"""CREATE SCHEMA live;
        CREATE TABLE live.people AS
        SELECT i AS id, 'v' || floor(random() * {shape.categories}) AS code, {columns}
        FROM generate_series(1, {shape.rows}) AS i;
        ALTER TABLE live.people ADD PRIMARY KEY (id)"""
    )
    for number in range(1, shape.tables):
        session.run(
            f"""CREATE TABLE live.visits_{number} AS
            SELECT id AS person, date '2024-01-01' + (random() * 300)::int AS day, {column_sql(0)}
            FROM live.people, generate_series(1, id % 3);
            ALTER TABLE live.visits_{number} ADD FOREIGN KEY (person) REFERENCES live.people"""
        )
    session.run("ANALYZE live.people")
    for (table,) in session.run(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'live'"
    ).fetchall():
        session.run("SELECT dpsynth_set_budget(%s, 'Infinity', 1)", f"live.{table}")


def table_calls(shape: Shape) -> dict[str, str]:
    codes = [f"v{number}" for number in range(shape.categories)]
    options = json.dumps({"columns": {"code": {"categories": codes}}})
    training = f"'live.people', 1, method => 'mst', options => '{options}'"
    sample = f"SELECT count(s) FROM dpsynth_sample(NULL::one, {shape.rows}, given => '{{}}') AS s"
    return {
        "`dpsynth_plan`": f"SELECT * FROM dpsynth_plan({training})",
        "`dpsynth_train` with `mst`": f"SELECT dpsynth_train('one', {training})",
        "`dpsynth_sample`": sample.format("{}"),
        "The same, `given` half the categories": sample.format(json.dumps({"code": codes[::2]})),
        "`dpsynth_materialize`": "SELECT dpsynth_materialize('one', 'live.stored')",
        "`dpsynth_evaluate`": "SELECT * FROM dpsynth_evaluate('one')",
        "`dpsynth_report`": "SELECT dpsynth_report('one')",
        "`dpsynth_replicate`": "SELECT dpsynth_replicate('one')",
        "`dpsynth_estimate`": (
            "SELECT * FROM dpsynth_estimate('SELECT code, count(*) FROM one GROUP BY 1', '{code}')"
        ),
        "`dpsynth.estimated_errors`": "TABLE dpsynth.estimated_errors",
        "`dpsynth_export` and `dpsynth_import`": (
            "SELECT dpsynth_drop(dpsynth_import('imported', dpsynth_export('one')))"
        ),
    }


TRAINING = """'live', 1, method => 'mst', options => '{"unit": "people"}'"""
SCHEMA_CALLS = {
    "`dpsynth_plan_schema`": f"SELECT * FROM dpsynth_plan_schema({TRAINING})",
    "`dpsynth_train_schema` with `mst`": f"SELECT dpsynth_train_schema('twin', {TRAINING})",
    "`dpsynth_materialize_schema`": "SELECT dpsynth_materialize_schema('twin', 'staging')",
    "`dpsynth_compare_schema`": "SELECT * FROM dpsynth_compare_schema('live', 'staging')",
    "`dpsynth_report` of a schema": "SELECT dpsynth_report('twin.people')",
}


def time_calls(shape: Shape) -> dict[str, float]:
    with Session() as session:
        create_schema(session, shape)
        times = {call: session.measure(sql).seconds for call, sql in SCHEMA_CALLS.items()}
        session.run("DROP SCHEMA staging, twin CASCADE")
        for call, sql in table_calls(shape).items():
            times[call] = session.measure(sql).seconds
        session.run("DROP FOREIGN TABLE one CASCADE; DROP SCHEMA live CASCADE")
    return times


def measure_calls(work: Workload) -> Iterator[Figure]:
    shape = Shape(rows=work.scaled(Shape.rows))
    small = time_calls(shape)
    large = {
        what: time_calls(replace(shape, **{what: GROWTH * getattr(shape, what)}))
        for what in MOST_GROWTH
    }
    for call, seconds in small.items():
        _, what = max((times[call] / MOST_GROWTH[what], what) for what, times in large.items())
        yield Figure(
            f"{call}: {1000 * seconds:,.0f} ms, and with ten times the {what}",
            large[what][call] / max(seconds, LEAST_SECONDS),
            "times as long",
            MOST_GROWTH[what],
        )
