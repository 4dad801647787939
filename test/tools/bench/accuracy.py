"""Trains each method through SQL, with no options but a needed target, and scores its rows."""

import math

import pandas as pd

from results import Results, Run
from scoring import Scorer
from session import DEFAULT_METHOD, Session, median_cost
from tables import Table
from targets import NOT_PRIVATE, TARGETS

COMPARED_METHODS = (DEFAULT_METHOD, "aim", "mst")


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


def run_case(table: Table, scorer: Scorer, method: str, epsilon: float, repeats: int) -> Run:
    costs, scores = [], []
    options = {"target": table.target} if method == "tabsynrl" else None
    with Session() as session:
        session.load(table)
        session.drop_model()
        for _ in range(repeats):
            costs.append(session.train(table.name, epsilon, method, options))
            scores.append(scorer.score(scorer.typed(session.sample(len(scorer.real)))))
        version = session.value("SELECT extversion FROM pg_extension WHERE extname = 'dpsynth'")
    cost, figures = median_cost(costs), pd.DataFrame(scores)
    return Run(
        synthesizer=method,
        table=table.name,
        epsilon=epsilon,
        is_peer=False,
        version=f"dpsynth {version}",
        cpu_seconds=cost.cpu_seconds,
        peak_megabytes=cost.peak_megabytes,
        scores=figures.median().to_dict(),
        spreads=(figures.max() - figures.min()).to_dict(),
        repeats=repeats,
    )


def measure_accuracy(
    table: Table, methods: list[str], epsilons: list[float], repeats: int, results: Results
) -> None:
    scorer = Scorer(table)
    for method, epsilon in list_cases(table, methods, epsilons):
        run = run_case(table, scorer, method, epsilon, repeats)
        results.save_run(table, run)
        figures = "  ".join(f"{name} {value:.4f}" for name, value in run.scores.items())
        print(f"{table.name} {method} {epsilon:g}:  {figures}  {run.cpu_seconds:.2f} s", flush=True)
