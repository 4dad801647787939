"""What the GANs must show beyond their scores, on the public tables of these names."""

import math
import statistics
from collections.abc import Iterator

from results import Figure
from session import Session
from tables import Table, Workload

LAMBDAS = (0, 0.1, 1, 10)
FALLING_WITH_INCOME = ("poverty", "unemployment")


def measure_identifiability(session: Session, table: Table, repeats: int) -> Iterator[Figure]:
    def identifiability(weight: float) -> float:
        session.train(table.name, math.inf, "adsgan", {"lambda": weight})
        return float(
            session.value(
                """SELECT value FROM dpsynth.metrics
                   WHERE model = 'model'::regclass AND metric = 'identifiability'"""
            )
        )

    previous = None
    for weight in LAMBDAS:
        value = statistics.median(identifiability(weight) for _ in range(repeats))
        label = f"`adsgan`, {table.name}, lambda {weight:g}: identifiability"
        yield Figure(label, value, "", at_most=previous)
        previous = value


def measure_signs(session: Session, table: Table, repeats: int) -> Iterator[Figure]:
    def correlations(relation: str) -> dict[str, float]:
        return {
            column: session.value(f"SELECT corr(income, {column}) FROM {relation}")
            for column in FALLING_WITH_INCOME
        }

    for column, value in correlations(table.name).items():
        yield Figure(f"Real {table.name}: correlation of income and {column}", value, "")
    for method in ("gan", "cgan", "wgan"):
        trials = []
        for _ in range(repeats):
            session.train(table.name, math.inf, method)
            trials.append(correlations("model"))
        for column in FALLING_WITH_INCOME:
            value = statistics.median(trial[column] for trial in trials)
            yield Figure(f"`{method}`: income and {column}", value, "", at_most=0)


def measure_gans(work: Workload) -> Iterator[Figure]:
    for name, measure in (("pima", measure_identifiability), ("census_county", measure_signs)):
        if name in work.tables:
            with Session() as session:
                session.load(work.tables[name])
                session.drop_model()
                yield from measure(session, work.tables[name], work.repeats)
