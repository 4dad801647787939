"""Related tables: the demo's shop beside its tables trained apart, and schemas at scale."""

import json
from collections.abc import Iterator
from pathlib import Path

from results import Figure
from session import Cost, Session
from tables import Workload

SHOP = Path(__file__).parents[1] / "demo/shop.sql"
SHOP_OPTIONS = {"unit": "customers", "public": ["products"]}
EPSILON = 3
QUESTIONS = {
    "revenue by country": """SELECT country, sum(total)
        FROM invoices JOIN customers USING (customer_id)""",
    "revenue by category": """SELECT category, sum(amount)
        FROM invoice_lines JOIN products USING (product_id)""",
    "invoices by their lines": """SELECT lines, count(*)
        FROM (SELECT count(*) AS lines FROM invoice_lines GROUP BY invoice_id) AS sizes""",
}
APART = {
    "customers": {},
    "invoices": {"unit": "customer_id", "columns": {"customer_id": {"parent": "apart.customers"}}},
    "invoice_lines": {
        "unit": "invoice_id",
        "columns": {"invoice_id": {"parent": "apart.invoices"}, "product_id": {"parent": "public"}},
    },
}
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


def error_of(session: Session, schema: str, question: str) -> float:
    """The sum of the absolute errors of the groups, over the real total."""
    answers = []
    for path in ("shop", f"{schema}, shop"):
        session.run(f"SET search_path = {path}")
        answers.append(dict(session.run(f"{question} GROUP BY 1").fetchall()))
    session.run("RESET search_path")
    real, synthetic = answers
    errors = (abs(real.get(group, 0) - synthetic.get(group, 0)) for group in {*real, *synthetic})
    return float(sum(errors) / sum(real.values()))


def measure_shop() -> Iterator[Figure]:
    with Session() as session:
        session.run(SHOP.read_text())
        yield Figure(
            "Shop: training", train_schema(session, "shop", SHOP_OPTIONS).cpu_seconds, "s", 20
        )
        first_row = session.measure("SELECT * FROM shop_synth.invoice_lines LIMIT 1")
        yield Figure("Shop: first row of a grandchild", 1000 * first_row.seconds, "ms", 100)
        session.run("CREATE SCHEMA apart")
        for table, options in APART.items():
            session.run(
                "SELECT dpsynth_train(%s, %s, %s::float8, options => %s)",
                *(f"apart.{table}", f"shop.{table}", EPSILON / len(APART), json.dumps(options)),
            )
        for label, question in QUESTIONS.items():
            for schema, way in (("shop_synth", "together"), ("apart", "apart")):
                error = error_of(session, schema, question)
                yield Figure(f"Shop, trained {way}: error of {label}", 100 * error, "%")
        session.run("DROP SCHEMA shop, shop_synth, apart CASCADE")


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
        session.run("DROP SCHEMA large, large_synth CASCADE")
    yield Figure(f"{label}: training", cost.cpu_seconds, "s", 180)
    yield Figure(f"{label}: peak memory", cost.peak_megabytes, "MB", 1024)


def measure_schemas(work: Workload) -> Iterator[Figure]:
    yield from measure_shop()
    sizes = [work.scaled(rows) for rows in (10_000, *[20_000] * 29)]
    yield from measure_tree(f"30 tables, {sum(sizes):,} rows", sizes, branches=5)
    sizes = [work.scaled(rows) for rows in (500_000, 2_500_000, 7_000_000)]
    yield from measure_tree(f"3 tables, {sum(sizes):,} rows", sizes, branches=1)
