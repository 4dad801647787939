"""Trains dpsynth's methods through SQL, and scores their rows."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from results import Results, Run
from scoring import Scorer
from session import DEFAULT_METHOD, Cost, Session, median_cost
from tables import Table
from targets import NOT_PRIVATE, TARGETS

COMPARED_METHODS = (DEFAULT_METHOD, "aim", "mst")

Options = Mapping[str, object]


def draw_samples(
    scorer: Scorer, epsilon: float, repeats: int, method: str, options: Options
) -> Iterator[tuple[pd.DataFrame, Cost]]:
    """Each from a training of its own, with as many rows as the scorer's table."""
    with Session() as session:
        session.load(scorer.table)
        session.drop_model()
        for _ in range(repeats):
            cost = session.train(scorer.table.name, epsilon, method, options)
            yield scorer.typed(session.sample(len(scorer.real))), cost


def median_scores(
    scorer: Scorer, epsilon: float, repeats: int, method: str, options: Options
) -> dict[str, float]:
    samples = draw_samples(scorer, epsilon, repeats, method, options)
    return dict(pd.DataFrame(scorer.score(rows) for rows, _ in samples).median())


def list_cases(table: Table, methods: list[str], epsilons: list[float]) -> list[tuple[str, float]]:
    """Without a choice of methods: the compared ones, and each other where it has a target."""
    cases = [
        (method, epsilon)
        for method in methods or COMPARED_METHODS
        for epsilon in ([math.inf] if method in NOT_PRIVATE else epsilons)
    ]
    if not methods:
        others = (target for target in TARGETS if target.method not in COMPARED_METHODS)
        cases += [(t.method, t.epsilon) for t in others if t.table == table.name]
    return cases


def run_case(scorer: Scorer, method: str, epsilon: float, repeats: int) -> Run:
    table = scorer.table
    options = {"target": table.target} if method == "tabsynrl" else {}
    samples, costs = zip(*draw_samples(scorer, epsilon, repeats, method, options), strict=True)
    cost, figures = median_cost(list(costs)), pd.DataFrame(map(scorer.score, samples))
    with Session() as session:
        version = session.value("SELECT extversion FROM pg_extension WHERE extname = 'dpsynth'")
    return Run(
        synthesizer=method,
        table=table.name,
        fingerprint=table.fingerprint(),
        epsilon=epsilon,
        version=f"dpsynth {version}",
        cpu_seconds=cost.cpu_seconds,
        peak_megabytes=cost.peak_megabytes,
        scores=figures.median().to_dict(),
        spreads=(figures.max() - figures.min()).to_dict(),
    )


def measure_accuracy(
    table: Table, methods: list[str], epsilons: list[float], repeats: int, results: Results
) -> None:
    scorer = Scorer(table)
    for method, epsilon in list_cases(table, methods, epsilons):
        run = run_case(scorer, method, epsilon, 1 if method in NOT_PRIVATE else repeats)
        results.save_run(run)
        figures = "  ".join(f"{name} {value:.4f}" for name, value in run.scores.items())
        print(f"{table.name} {method} {epsilon:g}:  {figures}  {run.cpu_seconds:.2f} s", flush=True)
