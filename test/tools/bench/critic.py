"""The default method with and without its critic, at epsilon 1."""

import statistics
from collections.abc import Iterator

from accuracy import median_scores
from results import Figure
from scoring import Scorer
from session import DEFAULT_METHOD, Session
from tables import Workload

VARIANTS: dict[str, dict[str, float]] = {"with the critic": {}, "without": {"critic_share": 0}}
PARITY_ROWS, PARITY_COLUMNS = 20_000, 8


def measure_parity(width: int, repeats: int) -> Iterator[Figure]:
    """Coin flips, of which the first `width` always hold an even number of heads."""
    flips = ", ".join(f"random() < 0.5 AS c{i}" for i in range(1, PARITY_COLUMNS))
    odd = f"({' + '.join(f'c{i}::int' for i in range(1, width))}) % 2 = 1"
    with Session() as session:
        session.drop_model()
        session.create(
            "parity",
            f"SELECT {odd} AS c0, * FROM (SELECT {flips} FROM generate_series(1, {PARITY_ROWS})) t",
        )
        for name, options in VARIANTS.items():
            shares = []
            for _ in range(repeats):
                session.train("parity", options=options)
                shares.append(session.value(f"SELECT avg((c0 = ({odd}))::int)::float8 FROM model"))
            label = f"Parity of {width} columns, {name}: rows that obey"
            yield Figure(label, statistics.median(shares), "")
        session.run("DROP TABLE parity")


def measure_critic(work: Workload) -> Iterator[Figure]:
    scorer = Scorer(work.table)
    for name, options in VARIANTS.items():
        scores = median_scores(scorer, 1, work.repeats, DEFAULT_METHOD, options)
        for figure in ("pairs", "grid"):
            yield Figure(f"{work.table.name}, {name}: {figure}", scores[figure], "")
    for width in (4, 5):
        yield from measure_parity(width, work.repeats)
