"""How well synthetic rows train a classifier, alone and beside the real ones."""

import statistics
from collections.abc import Iterator

import pandas as pd

from accuracy import draw_samples, median_scores
from results import Figure
from scoring import Scorer
from tables import Workload

# Table, epsilon, and the least auc of tabsynrl.
CASES = (("ifood", 3, 0.865), ("adult", 1, 0.912))
MOST_PAIRS_RATIO = 1.3
AUGMENTED_TABLES = ("churn", "npha", "obesity", "adult", "pima", "credit")
AUGMENTATION_EPSILON = 3


def measure_prediction(work: Workload) -> Iterator[Figure]:
    for name, epsilon, least_auc in CASES:
        if name not in work.tables:
            continue
        table = work.tables[name]
        scorer, target = Scorer(table), {"target": table.target}
        plain, aimed, rewarded = (
            median_scores(scorer, epsilon, work.repeats, method, options)
            for method, options in (("dpctgan", {}), ("dpctgan", target), ("tabsynrl", target))
        )
        case = f"{name}, epsilon {epsilon:g}"
        yield Figure(f"{case}: auc with no options", plain["auc"], "")
        for way, scores, bounds in (
            ("`target`", aimed, (None, None)),
            ("`tabsynrl`", rewarded, (least_auc, MOST_PAIRS_RATIO)),
        ):
            yield Figure(f"{case}: auc with {way}", scores["auc"], "", at_least=bounds[0])
            ratio = scores["pairs"] / plain["pairs"]
            yield Figure(
                f"{case}: growth of the error on pairs with {way}", ratio, "times", bounds[1]
            )


def measure_augmentation(work: Workload) -> Iterator[Figure]:
    """TabSynRL's published measure."""
    for table in (work.tables[name] for name in AUGMENTED_TABLES if name in work.tables):
        scorer, target = Scorer(table), {"target": table.target}
        samples = draw_samples(scorer, AUGMENTATION_EPSILON, work.repeats, "tabsynrl", target)
        aucs = [scorer.auc(pd.concat([scorer.real, rows])) for rows, _ in samples]
        yield Figure(f"{table.name}: real rows", scorer.auc(scorer.real), "")
        yield Figure(f"{table.name}: real and synthetic rows", statistics.median(aucs), "")
