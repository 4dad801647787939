"""The default method with and without its critic."""

import statistics
from collections.abc import Iterator

from results import Figure
from scoring import Scorer
from session import Session
from tables import Table, Workload

VARIANTS: dict[str, dict[str, float]] = {"with the critic": {}, "without": {"critic_share": 0}}
PARITY_ROWS, PARITY_COLUMNS = 20_000, 8


def measure_parity(width: int, epsilon: float, repeats: int) -> Iterator[Figure]:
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
                session.train("parity", epsilon, options=options)
                shares.append(session.value(f"SELECT avg((c0 = ({odd}))::int)::float8 FROM model"))
            label = f"Parity of {width} columns, epsilon {epsilon:g}, {name}: rows that obey"
            yield Figure(label, statistics.median(shares), "")
        session.run("DROP TABLE parity")


def measure_table(table: Table, repeats: int) -> Iterator[Figure]:
    scorer = Scorer(table)
    with Session() as session:
        session.load(table)
        session.drop_model()
        for name, options in VARIANTS.items():
            scores = []
            for _ in range(repeats):
                session.train(table.name, options=options)
                scores.append(scorer.score(scorer.typed(session.sample(len(scorer.real)))))
            for figure in [figure for figure in ("pairs", "grid", "auc") if figure in scores[0]]:
                value = statistics.median(score[figure] for score in scores)
                yield Figure(f"{table.name}, epsilon 1, {name}: {figure}", value, "")


def measure_critic(work: Workload) -> Iterator[Figure]:
    yield from measure_table(work.table, work.repeats)
    for width, epsilon in ((4, 1), (5, 1), (5, 3)):
        yield from measure_parity(width, epsilon, work.repeats)
