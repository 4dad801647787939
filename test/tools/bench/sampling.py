"""The time and memory of sampling."""

from collections.abc import Iterator
from pathlib import Path

from results import Figure
from session import Session
from tables import Workload

CUSTOMERS = Path(__file__).parents[1] / "demo" / "customers.sql"
COPIED_ROWS = 1_000_000


def resize_model(session: Session, rows: int) -> None:
    session.run(f"ALTER FOREIGN TABLE model OPTIONS (SET rows '{rows}')")


def discard(query: str) -> str:
    return f"COPY ({query}) TO '/dev/null'"


def copy_times(session: Session, work: Workload, query: str = "TABLE model") -> tuple[float, float]:
    """CPU seconds for the query, and for the same rows in a stored table. The two take turns."""
    resize_model(session, work.scaled(COPIED_ROWS))
    session.create("stored", query)
    turns = [
        [session.measure(discard(each)).cpu_seconds for each in (query, "TABLE stored")]
        for _ in range(work.repeats)
    ]
    session.run("DROP TABLE stored")
    made, stored = (max(min(times), 0.01) for times in zip(*turns, strict=True))
    return made, stored


def arithmetic_checks(session: Session, table: str) -> list[str]:
    """Two that could overflow, on the table's first integers."""
    first, second = session.value(
        """SELECT (array_agg(quote_ident(attname) ORDER BY attnum))[:2] FROM pg_attribute
           WHERE attrelid = %s::regclass AND attnum > 0
           AND atttypid IN ('int2'::regtype, 'int4'::regtype)""",
        session.quote(table),
    )
    return [f"{first} * 2 <> {second} + 1", f"{second} - {first} <> 7"]


def measure_models_with_rules(session: Session, work: Workload) -> Iterator[Figure]:
    name = work.table.name
    session.train(name, options={"constraints": arithmetic_checks(session, name)})
    made, stored = copy_times(session, work)
    yield Figure("COPY over a stored table's, with two checks", made / stored, "times", 1.3)
    session.drop_model()
    session.run(CUSTOMERS.read_text())
    session.train("customers")
    made, stored = copy_times(session, work)
    yield Figure("The same for `customers`", made / stored, "times", 1.3)
    session.drop_model()
    session.run("DROP TABLE customers")


def measure_sampling(work: Workload) -> Iterator[Figure]:
    rows = work.scaled(COPIED_ROWS)
    with Session() as session:
        session.load(work.table)
        session.drop_model()
        session.train(work.table.name)
        made, stored = copy_times(session, work)
        yield Figure(f"COPY of {rows:,} rows from the relation", rows / made, "rows/s")
        yield Figure("Its time over that of a stored table", made / stored, "times", 1.1)
        made, stored = copy_times(
            session, work, f"SELECT * FROM dpsynth_sample(NULL::model, {rows})"
        )
        yield Figure("The same for `dpsynth_sample`", made / stored, "times")

        def seconds(query: str) -> float:
            return session.measure_warm(work.repeats, query).seconds

        resize_model(session, 10 * rows)
        counting = 10 * rows / seconds("SELECT count(*) FROM model")
        yield Figure("`count(*)` over the relation", counting, "rows/s", at_least=10e6)
        resize_model(session, 2 * rows)
        whole_rows = "SELECT count(model) FROM model"
        serial = seconds(whole_rows)
        session.run("SET max_parallel_workers_per_gather = 1")
        yield Figure(
            "Speed-up of a scan from one parallel worker", serial / seconds(whole_rows), "times"
        )
        session.run("RESET max_parallel_workers_per_gather")

        resize_model(session, 10**9)
        yield Figure("`LIMIT 1` of a billion rows", 1000 * seconds("TABLE model LIMIT 1"), "ms", 10)
    for count in (rows // 100, 5 * rows):
        with Session() as session:
            peak = session.measure(discard(f"TABLE model LIMIT {count}")).peak_megabytes
        yield Figure(f"Peak memory while copying {count:,} rows", peak, "MB")
    with Session() as session:
        yield from measure_models_with_rules(session, work)
