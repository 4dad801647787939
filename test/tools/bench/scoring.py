"""Scores synthetic rows against a real table. docs/benchmarks.md defines the figures."""

from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from tables import Table, typed_like

FIGURES = ("shapes", "pairs", "grid", "corr", "auc")
TRIPLE_LIMIT = 500
FEW_VALUES = 10

Floats = NDArray[np.float64]
Cutter = Callable[[Floats], Floats]
# For each column, the bin numbers, from 0, of the real rows and then of the synthetic ones.
Bins = dict[str, NDArray[np.int64]]


def deciles(values: Floats) -> Floats:
    return np.quantile(values, np.arange(1, 10) / 10, method="lower")


def equal_widths(values: Floats) -> Floats:
    return np.linspace(values.min(), values.max(), 33)[1:-1]


def mean_distance(bins: Bins, real_rows: int, groups: Sequence[tuple[str, ...]]) -> float:
    """The mean total variation distance between the two tables' marginals."""
    sizes = {name: int(column.max()) + 1 for name, column in bins.items()}
    distances = []
    for first, *others in groups:
        cells, size = bins[first], sizes[first]
        for name in others:
            cells, size = cells * sizes[name] + bins[name], size * sizes[name]
        if size > 10 * len(cells):
            cells, size = pd.factorize(cells)[0], len(cells)
        real, synthetic = (
            np.bincount(side, minlength=size) / len(side)
            for side in (cells[:real_rows], cells[real_rows:])
        )
        distances.append(np.abs(real - synthetic).sum() / 2)
    return float(np.mean(distances)) if distances else np.nan


class Scorer:
    def __init__(self, table: Table) -> None:
        training, held_out = table.split()
        self.table = table
        self.text = training.drop(columns=table.identifiers)
        self.real = self.typed(training)
        self.held_out = self.typed(held_out)
        self.numbers = list(self.real.select_dtypes(float))
        self.target = table.target

    def typed(self, rows: pd.DataFrame) -> pd.DataFrame:
        return typed_like(rows, self.text)

    def score(self, synthetic: pd.DataFrame) -> dict[str, float]:
        """Takes typed rows. A figure that the table does not define is left out."""
        by_decile = self.binned(synthetic, deciles)
        triples = list(combinations(self.real, 3))
        order = np.random.RandomState(0).permutation(len(triples))[:TRIPLE_LIMIT]
        count = len(self.real)
        figures = {
            "shapes": fmean([self.shape_error(synthetic, by_decile, c) for c in self.real]),
            "pairs": mean_distance(by_decile, count, list(combinations(self.real, 2))),
            "grid": mean_distance(
                self.binned(synthetic, equal_widths), count, [triples[i] for i in order]
            ),
            "corr": self.correlation_error(synthetic),
            "auc": self.auc(synthetic),
        }
        return {name: float(value) for name, value in figures.items() if not np.isnan(value)}

    def binned(self, synthetic: pd.DataFrame, cut: Cutter) -> Bins:
        stacked = pd.concat([self.real, synthetic], ignore_index=True)
        for name in self.numbers:
            values = self.real[name].dropna().to_numpy()
            distinct = np.unique(values)
            edges = distinct if len(distinct) <= FEW_VALUES else cut(values)
            bins = np.digitize(stacked[name], edges, right=True)
            stacked[name] = np.where(stacked[name].isna(), -1, bins)
        return {name: pd.factorize(stacked[name])[0] for name in stacked}

    def shape_error(self, synthetic: pd.DataFrame, bins: Bins, name: str) -> float:
        if name not in self.numbers:
            return mean_distance(bins, len(self.real), [(name,)])
        samples = (rows[name].fillna(-np.inf) for rows in (self.real, synthetic))
        return float(ks_2samp(*samples, method="asymp").statistic)

    def correlation_error(self, synthetic: pd.DataFrame) -> float:
        varying = [name for name in self.numbers if self.real[name].nunique() > 1]
        if len(varying) < 2:
            return np.nan
        real, made = (np.nan_to_num(rows[varying].corr()) for rows in (self.real, synthetic))
        return float(np.abs(real - made)[np.tri(len(varying), k=-1, dtype=bool)].mean())

    def auc(self, synthetic: pd.DataFrame) -> float:
        """One class against the rest, averaged over the classes of the held-out rows."""
        if self.target is None:
            return np.nan
        inputs = pd.concat([synthetic, self.held_out], ignore_index=True)
        classes = inputs.pop(self.target).astype(str)
        for name in inputs.select_dtypes(object):
            inputs[name] = inputs[name].astype("category").cat.codes
        count = len(synthetic)
        # Placeholders may all differ, and the booster would fit trees to each.
        classes = classes.where(classes.isin(classes[count:]), "placeholder")
        if classes[:count].nunique() == 1:
            return 0.5
        booster = HistGradientBoostingClassifier(
            learning_rate=0.05, max_depth=4, early_stopping=False, random_state=0
        ).fit(inputs[:count], classes[:count])
        chances = pd.DataFrame(booster.predict_proba(inputs[count:]), columns=booster.classes_)
        truth = classes[count:]
        chances = chances.reindex(columns=truth.unique(), fill_value=0)
        return float(np.mean([roc_auc_score(truth == name, chances[name]) for name in chances]))
