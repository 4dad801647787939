"""The time and memory of sampling, and of every other call."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from results import Figure
from session import Session
from tables import Workload

CUSTOMERS = Path(__file__).parents[1] / "demo" / "customers.sql"


def resize_model(session: Session, rows: int) -> None:
    session.run(f"ALTER FOREIGN TABLE model OPTIONS (SET rows '{rows}')")


def discard(query: str) -> str:
    return f"COPY ({query}) TO '/dev/null'"


def measure_sampling(work: Workload) -> Iterator[Figure]:
    rows = work.scaled(1_000_000)
    with Session() as session:
        session.load(work.table)
        session.drop_model()
        session.train(work.table.name)
        resize_model(session, rows)
        session.create("stored", "TABLE model")

        def seconds(query: str) -> float:
            return session.measure_warm(work.repeats, query).seconds

        stored, relation = seconds(discard("TABLE stored")), seconds(discard("TABLE model"))
        function = seconds(discard(f"SELECT * FROM dpsynth_sample(NULL::model, {rows})"))
        session.run("DROP TABLE stored")
        yield Figure(f"COPY of {rows:,} rows from the relation", rows / relation, "rows/s")
        yield Figure("Its time over that of a stored table", relation / stored, "times", 1.5)
        yield Figure("The same for `dpsynth_sample`", function / stored, "times", 2.5)

        resize_model(session, 10 * rows)
        counting = 10 * rows / seconds("SELECT count(*) FROM model")
        yield Figure("`count(*)` over the relation", counting, "rows/s", at_least=10e6)
        whole_rows = "SELECT count(model) FROM model"
        serial = seconds(whole_rows)
        session.run("SET max_parallel_workers_per_gather = 1")
        yield Figure(
            "Speed-up of a scan from one parallel worker", serial / seconds(whole_rows), "times"
        )
        session.run("RESET max_parallel_workers_per_gather")

        resize_model(session, 10**9)
        yield Figure("`LIMIT 1` of a billion rows", 1000 * seconds("TABLE model LIMIT 1"), "ms", 10)
    for count in (rows // 100, 10 * rows):
        with Session() as session:
            peak = session.measure(discard(f"TABLE model LIMIT {count}")).peak_megabytes
        yield Figure(f"Peak memory while copying {count:,} rows", peak, "MB")


def start_job(session: Session, source: str) -> tuple[float, float]:
    """Seconds until the call returns, and until a worker has taken the job."""
    start = time.perf_counter()
    job = session.value(
        """SELECT dpsynth_train_async('queued', %s, 1, options => '{"replace": true}')""", source
    )
    returned = time.perf_counter() - start
    while session.value("SELECT state = 'queued' FROM dpsynth.jobs WHERE id = %s", job):
        time.sleep(0.002)
    taken = time.perf_counter() - start
    session.run("SELECT dpsynth_wait(%s)", job)
    session.run("SELECT dpsynth_drop('queued')")
    return returned, taken


def time_calls(session: Session, source: str, rows: int, repeats: int) -> dict[str, float]:
    def seconds(query: str, *parameters: object) -> float:
        return session.measure_warm(repeats, query, *parameters).seconds

    sample = f"SELECT count(s) FROM dpsynth_sample(NULL::model, {rows}, given => %s) s"
    session.drop_model()
    times = {
        "`dpsynth_plan`": seconds("SELECT * FROM dpsynth_plan(%s, 1)", source),
        "`dpsynth_train`": session.train(source).seconds,
        "`dpsynth_sample`": seconds(sample, None),
        "`dpsynth_sample` with `given`": seconds(
            sample, '{"churned": false, "age": {"min": 30, "max": 39}}'
        ),
        "`dpsynth_evaluate`": seconds("SELECT * FROM dpsynth_evaluate('model')"),
        "`dpsynth_report`": seconds("SELECT dpsynth_report('model')"),
        "`dpsynth_export` and `dpsynth_import`": seconds(
            "SELECT dpsynth_drop(dpsynth_import('imported', dpsynth_export('model')))"
        ),
    }
    session.train(source, options={"constraints": ["income > 500 * age"]})
    times["`dpsynth_sample` with a constraint"] = seconds(sample, None)
    returned, taken = zip(*(start_job(session, source) for _ in range(repeats)), strict=True)
    times["`dpsynth_train_async` returns"] = statistics.median(returned)
    times["Its job starts"] = statistics.median(taken)
    return times


def measure_calls(work: Workload) -> Iterator[Figure]:
    with Session() as session:
        session.run(CUSTOMERS.read_text())
        columns = "age, region, plan, income, joined_on, left_on, churned"
        timings = {}
        for source, rows in (("few", 2_000), ("many", 2_000 + work.scaled(998_000))):
            session.run(f"CREATE TABLE {source} (LIKE customers INCLUDING ALL)")
            session.run(
                f"INSERT INTO {source} (email, {columns}) SELECT copy || email, {columns}"
                f" FROM generate_series(1, 1000) copy, customers LIMIT {rows}"
            )
            session.run(f"VACUUM FREEZE {source}")
            session.lift_cap(source)
            timings[rows] = time_calls(session, source, rows, work.repeats)
    for call in timings[2_000]:
        for rows, times in timings.items():
            yield Figure(f"{call}, {rows:,} rows", 1000 * times[call], "ms")
