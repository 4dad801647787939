"""Scores synthetic related tables against the real ones. docs/benchmarks.md defines the figures.

Each table's real rows are stacked on its synthetic ones, so that both are cut into the same groups.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import ks_2samp

from scoring import Bins, deciles, mean_distance

COMMON_LABELS = 50
FEW_NUMBERS = 24
DAY = 86_400
GAP_SECONDS = [0, 60, 3600, *(DAY * days for days in (1, 3, 7, 30, 90, 366, 732, 1830))]
GAP_STEPS = range(5)

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Key:
    table: str
    columns: list[str]
    parent: str
    parent_columns: list[str]


@dataclass
class Stack:
    rows: pd.DataFrame  # numbers as floats, times as datetimes, and all else as text
    real_count: int
    primary_key: list[str]

    @property
    def is_real(self) -> NDArray[np.bool_]:
        return np.arange(len(self.rows)) < self.real_count


def is_time(column: pd.Series) -> bool:
    return bool(pd.api.types.is_datetime64_any_dtype(column))


def as_numbers(column: pd.Series) -> pd.Series:
    return (column - pd.Timestamp(0, tz="UTC")).dt.total_seconds() if is_time(column) else column


def cut(column: pd.Series, real_count: int, is_label: bool) -> Numbers:
    """NULL is group 0."""
    real = column[:real_count].dropna()
    if is_label or column.dtype != float:
        groups = real.value_counts().index[:COMMON_LABELS].get_indexer(column) + 1
    else:
        edges = real if real.nunique() <= FEW_NUMBERS else deciles(real.to_numpy())
        groups = np.digitize(column, np.unique(edges), right=True)
    return np.where(column.isna(), 0, groups + 1)


class JoinedScorer:
    def __init__(self, stacks: dict[str, Stack], keys: list[Key], about: dict[str, Any]) -> None:
        self.stacks, self.keys, self.about = stacks, keys, about
        self.private = [name for name in stacks if name not in about.get("public", [])]
        self.dimensions = {name: self.cut_table(name) for name in stacks}
        self.errors: dict[str, list[float]] = defaultdict(list)

    def cut_table(self, name: str) -> Bins:
        stack = self.stacks[name]
        labels, unscored = set(self.about.get("labels", [])), set(self.about.get("identifiers", []))
        unscored.update(stack.primary_key if len(stack.primary_key) == 1 else [])
        for key in (key for key in self.keys if key.table == name):
            if key.parent in self.private:
                unscored.update(key.columns)
            elif len(key.columns) == 1:
                labels.update(key.columns)
        bins = {}
        for title, column in stack.rows.drop(
            columns=list(unscored - labels), errors="ignore"
        ).items():
            bins[title] = cut(as_numbers(column), stack.real_count, title in labels)
            if is_time(column):
                bins[f"{title} weekday"] = column.dt.weekday.fillna(7).to_numpy(int)
            if is_time(column) and column[: stack.real_count].dt.hour.nunique() > 1:
                bins[f"{title} hour"] = column.dt.hour.fillna(24).to_numpy(int)
        return bins

    def parents(self, key: Key) -> Numbers:
        """The place of each row's parent in its stack, or -1."""
        child, parent = (
            pd.MultiIndex.from_frame(stack.rows[columns].assign(is_real=stack.is_real))
            for stack, columns in (
                (self.stacks[key.table], key.columns),
                (self.stacks[key.parent], key.parent_columns),
            )
        )
        return np.asarray(parent.get_indexer(child))

    def joined(self, name: str, depth: int = 2) -> Bins:
        bins = {}
        for key in (key for key in self.keys if key.table == name and depth > 0):
            places = self.parents(key)
            above = self.dimensions[key.parent] | self.joined(key.parent, depth - 1)
            for title, groups in above.items():
                bins[f"{key.columns}.{title}"] = np.append(groups, 0)[places]
        return bins

    def add_distances(
        self, figure: str, bins: Bins, real_count: int, groups: Iterable[tuple[str, ...]]
    ) -> None:
        for group in groups:
            own = {title: bins[title] for title in group}
            has_rows = len(own[group[0]]) > real_count
            self.errors[figure].append(mean_distance(own, real_count, [group]) if has_rows else 1)

    def score_rows(self, name: str) -> None:
        stack, own, above = self.stacks[name], self.dimensions[name], self.joined(name)
        self.errors["rows"].append(abs(len(stack.rows) / stack.real_count - 2))
        self.add_distances("pairs", own, stack.real_count, combinations(own, 2))
        self.add_distances("joins", own | above, stack.real_count, product(own, above))
        measures = [stack.rows[title].fillna(0) for title in self.about["measures"].get(name, [])]
        for amounts, groups in product([1, *measures], (own | above).values()):
            real = np.bincount(groups, amounts * stack.is_real)
            made = np.bincount(groups, amounts * ~stack.is_real)
            self.errors["totals"].append(min(abs(made - real).sum() / abs(real).sum(), 2))

    def score_children(self, key: Key) -> None:
        parent, places = self.stacks[key.parent], self.parents(key)
        counts = np.bincount(places[places >= 0], minlength=len(parent.rows))
        sides = counts[parent.is_real], counts[~parent.is_real]
        self.errors["fanout"].append(ks_2samp(*sides, method="asymp").statistic)
        own = self.dimensions[key.parent]
        doublings = {"children": np.frexp(counts)[1].astype(np.int64)}
        self.add_distances("joins", own | doublings, parent.real_count, product(own, doublings))
        if column := self.about.get("order", {}).get(f"{key.table}.{key.columns[-1]}"):
            self.score_history(key.table, column, places)

    def score_history(self, name: str, column: str, parents: Numbers) -> None:
        stack = self.stacks[name]
        times = as_numbers(stack.rows[column]).to_numpy()
        order = np.lexsort((times, parents))
        order = order[parents[order] >= 0]
        are_siblings = np.diff(parents[order]) == 0
        earlier, later = order[:-1][are_siblings], order[1:][are_siblings]
        real_count = int(stack.is_real[earlier].sum())
        edges = GAP_SECONDS if is_time(stack.rows[column]) else GAP_STEPS
        gaps = np.digitize(times[later] - times[earlier], edges, right=True)
        self.add_distances("history", {"gap": gaps}, real_count, [("gap",)])
        for groups in self.dimensions[name].values():
            steps = {"earlier": groups[earlier], "later": groups[later]}
            self.add_distances("history", steps, real_count, [tuple(steps)])

    def score(self) -> dict[str, float]:
        for name in self.private:
            self.score_rows(name)
        for key in (key for key in self.keys if key.parent in self.private):
            self.score_children(key)
        return {figure: fmean(errors) for figure, errors in self.errors.items()}
