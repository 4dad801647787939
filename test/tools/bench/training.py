"""The time and memory of the whole dpsynth_train call, with the default method."""

import math
from collections.abc import Iterator

from results import Figure
from session import Session, train_afresh
from tables import Table, Workload

# Rows, columns, and the bound on seconds.
SHAPES = ((1_000, 15, 0.5), (5_000, 1_000, 30), (10_000_000, 15, 15))
HUGE_ROWS = 100_000_000
# The default of dpsynth.training_memory, and as much again for the model and shared buffers.
MOST_MEGABYTES = 512


def enlarge(session: Session, table: Table, rows: int, columns: int) -> None:
    """Makes `enlarged` by repeating the table's rows, and its columns with the rows shifted."""
    training = table.split()[0].drop(columns=table.identifiers)
    names, count = [session.quote(name) for name in training], len(training)
    session.run(
        "CREATE TEMPORARY TABLE numbered AS SELECT *, row_number() OVER () - 1 AS row_place"
        f" FROM {session.quote(table.name)}; ANALYZE numbered"
    )
    outputs = ", ".join(
        f"copy_{i // len(names)}.{names[i % len(names)]} AS column_{i}" for i in range(columns)
    )
    joins = " ".join(
        f"JOIN numbered copy_{i} ON copy_{i}.row_place = (copy_0.row_place + {i * 101}) % {count}"
        for i in range(1, math.ceil(columns / len(names)))
    )
    session.run(f"CREATE TEMPORARY TABLE widened AS SELECT {outputs} FROM numbered copy_0 {joins}")
    repeats = f"generate_series(1, {math.ceil(rows / count)})"
    session.create("enlarged", f"SELECT widened.* FROM {repeats}, widened LIMIT {rows}")


def measure_training(work: Workload) -> Iterator[Figure]:
    with Session() as session:
        session.load(work.table)
    one, two = (train_afresh(work.table.name, work.repeats, threads).seconds for threads in (1, 2))
    yield Figure(f"{work.table.name}", one, "s", at_most=2)
    yield Figure(f"{work.table.name}, with two threads", two, "s")
    for full_rows, columns, most_seconds in SHAPES:
        rows = work.scaled(full_rows)
        with Session() as session:
            session.run("SET work_mem = '64MB'")
            enlarge(session, work.table, rows, columns)
            cost = train_afresh("enlarged", repeats=1)
            session.run("DROP TABLE enlarged")
        label = f"{rows:,} rows by {columns:,} columns"
        yield Figure(label, cost.seconds, "s", most_seconds)
        yield Figure(f"{label}: peak memory", cost.peak_megabytes, "MB", MOST_MEGABYTES)


def measure_huge(work: Workload) -> Iterator[Figure]:
    """From a view, which takes no disk."""
    name, rows = work.table.name, len(work.table.split()[0])
    copies = math.ceil(work.scaled(HUGE_ROWS) / rows)
    with Session() as session:
        session.load(work.table)
        source = f"generate_series(1, {copies}), {session.quote(name)} AS original"
        session.run(f"CREATE VIEW huge AS SELECT original.* FROM {source}")
        session.lift_cap("huge")
        cost = train_afresh("huge", repeats=1)
        session.run("DROP VIEW huge")
    label = f"{copies * rows:,} rows"
    yield Figure(label, cost.seconds, "s")
    yield Figure(f"{label}: peak memory", cost.peak_megabytes, "MB", MOST_MEGABYTES)
