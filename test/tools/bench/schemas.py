"""Related tables: materializing the demo's shop, and training schemas at scale."""

import json
from collections.abc import Iterator
from pathlib import Path

from results import Figure
from session import Cost, Session
from tables import Workload

SHOP = Path(__file__).parents[1] / "demo/shop.sql"
SHOP_OPTIONS = {"unit": "customers", "public": ["products"]}
EPSILON = 3
SHOP_SCALE = 10
CONSTRAINTS = """
    SELECT format('ALTER TABLE copied.%s ADD %s', conrelid::regclass, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE connamespace = 'stored'::regnamespace AND contype <> 'n'
    ORDER BY contype = 'f'"""
INDEXES = """
    SELECT replace(indexdef, ' ON stored.', ' ON copied.') FROM pg_indexes
    WHERE schemaname = 'stored' AND indexname NOT IN (SELECT conname FROM pg_constraint)"""
CHILD = """
    CREATE UNLOGGED TABLE large.{name} AS
    SELECT i AS id, 1 + (i * 7919::bigint % {parents})::int AS parent,
           date '2020-01-01' + (random() * 1000)::int AS day, 'kind ' || i % 5 AS kind,
           (random() * 100)::numeric(6, 2) AS amount
    FROM generate_series(1, {rows}) AS i;
    ALTER TABLE large.{name} ADD PRIMARY KEY (id), ALTER parent SET NOT NULL, ALTER day SET NOT NULL
"""


def train_schema(session: Session, source: str, options: object) -> Cost:
    session.run(
        "SELECT dpsynth_set_budget(oid, 'Infinity', 1) FROM pg_class"
        " WHERE relnamespace = %s::regnamespace AND relkind = 'r'",
        source,
    )
    train = "SELECT dpsynth_train_schema(%s, %s, %s::float8, options => %s)"
    return session.measure(train, f"{source}_synth", source, EPSILON, json.dumps(options))


def copy_stored(session: Session) -> float:
    """The CPU seconds to copy the schema `stored`, with keys that are added after the rows."""
    session.run("CREATE SCHEMA copied; SET search_path = stored")
    tables = session.run("SELECT tablename FROM pg_tables WHERE schemaname = 'stored'")
    steps = [f"CREATE TABLE copied.{name} AS TABLE stored.{name}" for (name,) in tables]
    steps += [step for query in (CONSTRAINTS, INDEXES) for (step,) in session.run(query)]
    return session.measure(
        f"SET search_path = copied; {'; '.join(steps)}; RESET search_path"
    ).cpu_seconds


def measure_shop(work: Workload) -> Iterator[Figure]:
    with Session() as session:
        session.run(SHOP.read_text())
        cost = train_schema(session, "shop", SHOP_OPTIONS)
        yield Figure("Shop: training", cost.cpu_seconds, "s", 20)
        call = "SELECT dpsynth_materialize_schema('shop_synth', 'stored', %s::float8)"
        cost = session.measure(call, SHOP_SCALE * work.size)
        lines = session.value("SELECT count(*) FROM stored.invoice_lines")
        label = f"Shop with {lines:,} lines: materializing"
        yield Figure(label, cost.cpu_seconds, "s")
        ratio = cost.cpu_seconds / max(copy_stored(session), 0.01)
        yield Figure(f"{label}, against copying stored tables", ratio, "times", 2)
        session.run("DROP SCHEMA shop, shop_synth, stored, copied CASCADE")


def measure_tree(label: str, sizes: list[int], branches: int) -> Iterator[Figure]:
    """Table n has `sizes[n]` rows, and each table has up to `branches` tables of children."""
    with Session() as session:
        session.run("CREATE SCHEMA large")
        for number, rows in enumerate(sizes):
            parent = max(number - 1, 0) // branches
            session.run(CHILD.format(name=f"t{number}", parents=sizes[parent], rows=rows))
            if number > 0:
                session.run(
                    f"ALTER TABLE large.t{number} ADD FOREIGN KEY (parent)"
                    f" REFERENCES large.t{parent} NOT VALID"
                )
            session.run(f"VACUUM (FREEZE, ANALYZE) large.t{number}")
    with Session() as session:
        cost = train_schema(session, "large", {"unit": "t0"})
    with Session() as session:
        first_row = session.measure(f"TABLE large_synth.t{len(sizes) - 1} LIMIT 1")
        session.run("DROP SCHEMA large, large_synth CASCADE")
    yield Figure(f"{label}: training", cost.cpu_seconds, "s", 180)
    yield Figure(f"{label}: peak memory", cost.peak_megabytes, "MB", 1024)
    yield Figure(f"{label}: first row of a grandchild", 1000 * first_row.seconds, "ms", 100)


def measure_schemas(work: Workload) -> Iterator[Figure]:
    yield from measure_shop(work)
    sizes = [work.scaled(rows) for rows in (10_000, *[20_000] * 29)]
    yield from measure_tree(f"30 tables, {sum(sizes):,} rows", sizes, branches=5)
    sizes = [work.scaled(rows) for rows in (500_000, 2_500_000, 7_000_000)]
    yield from measure_tree(f"3 tables, {sum(sizes):,} rows", sizes, branches=1)
