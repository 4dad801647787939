"""TabSynRL's published measure: whether synthetic rows help a classifier that has the real ones."""

import statistics
from collections.abc import Iterator

import pandas as pd

from results import Figure
from scoring import Scorer
from session import Session
from tables import Table, Workload

EPSILON = 3


def measure_table(table: Table, repeats: int) -> Iterator[Figure]:
    scorer = Scorer(table)
    yield Figure(f"{table.name}: auc from real rows", scorer.auc(scorer.real), "")
    aucs = []
    with Session() as session:
        session.load(table)
        session.drop_model()
        for _ in range(repeats):
            session.train(table.name, EPSILON, "tabsynrl", {"target": table.target})
            synthetic = scorer.typed(session.sample(len(scorer.real)))
            aucs.append(scorer.auc(pd.concat([scorer.real, synthetic], ignore_index=True)))
    label = f"{table.name}: with as many rows from `tabsynrl` at epsilon {EPSILON}"
    yield Figure(label, statistics.median(aucs), "")


def measure_augmentation(work: Workload) -> Iterator[Figure]:
    for table in work.tables.values():
        if table.target is not None:
            yield from measure_table(table, work.repeats)
