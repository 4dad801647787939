"""Runs one peer once, on one core, and stores the result.

    peer.py DATA PEER TABLE EPSILON CPU_SECONDS_ALLOWED

Peers keep their default settings, and are given the true ranges and categories for free.
"""

import math
import os
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partialmethod
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from results import PEERS_FILE, Run, record_run
from scoring import Scorer
from tables import DELTA, find_tables

BINS = 32
LEAST_STEPS_TIMED = 5
# AIM chooses its own number of rounds. This is on the low side, which favours it.
AIM_ROUNDS_PER_COLUMN = 2

Sampler = Callable[[int], pd.DataFrame]


class OutOfTime(Exception):
    pass


class StepClock:
    """Notes when each step of a peer starts, and stops a peer that passes its allowance."""

    def __init__(self, allowance: float) -> None:
        self.allowance = allowance
        self.start = time.process_time()
        self.ticks: list[float] = []
        self.steps_expected = 0

    def elapsed(self) -> float:
        return time.process_time() - self.start

    def watch(self, owner: Any, function: str, steps_expected: int) -> None:
        """The peer calls `owner.function` once a step."""
        original = getattr(owner, function)
        self.steps_expected = steps_expected

        def ticking(*arguments: Any, **keywords: Any) -> Any:
            self.ticks.append(self.elapsed())
            if self.ticks[-1] > self.allowance and len(self.ticks) > LEAST_STEPS_TIMED:
                raise OutOfTime
            return original(*arguments, **keywords)

        setattr(owner, function, ticking)

    def extrapolate(self) -> float:
        """The first step is no guide, since it includes compiling."""
        steps_left = max(self.steps_expected - (len(self.ticks) - 1), 0)
        return self.ticks[-1] + steps_left * float(np.median(np.diff(self.ticks)[1:]))


@dataclass
class Coding:
    """A column as whole numbers from 0: its values if they are few, else equal-width bins."""

    column: pd.Series

    def __post_init__(self) -> None:
        self.is_binned = self.column.dtype == float and self.column.nunique() > BINS
        bins = self.column
        if self.is_binned:
            self.low, self.width = bins.min(), (bins.max() - bins.min()) / BINS
            bins = ((bins - self.low) // self.width).clip(upper=BINS - 1)
        self.codes, self.values = pd.factorize(bins, sort=True, use_na_sentinel=False)

    def decode(self, codes: pd.Series) -> Any:
        values = self.values.to_numpy()[codes.to_numpy(dtype=int)]
        if not self.is_binned:
            return values
        return self.rounded(self.low + self.width * (values + np.random.rand(len(values))))

    def rounded(self, numbers: Any) -> Any:
        return np.round(numbers) if (self.column.dropna() % 1 == 0).all() else numbers


def fit_marginals(synthesizer: Any, real: pd.DataFrame) -> Sampler:
    # The default way of drawing rows in mbi 1.1 deals out each column in row order, which ties
    # unrelated columns together and more than doubles the error.
    field = import_module("mbi").MarkovRandomField
    field.synthetic_data = partialmethod(field.synthetic_data, method="sample")
    codings = {name: Coding(real[name]) for name in real}
    coded = pd.DataFrame({name: coding.codes for name, coding in codings.items()})
    synthesizer.fit(coded, categorical_columns=list(coded))
    return lambda count: synthesizer.sample(count).apply(lambda c: codings[c.name].decode(c))


def fit_mst(module: Any, real: pd.DataFrame, epsilon: float, clock: StepClock) -> Sampler:
    return fit_marginals(module.MSTSynthesizer(epsilon, DELTA), real)


def fit_aim(module: Any, real: pd.DataFrame, epsilon: float, clock: StepClock) -> Sampler:
    clock.watch(module, "filter_candidates", AIM_ROUNDS_PER_COLUMN * real.shape[1])
    return fit_marginals(module.AIMSynthesizer(epsilon, DELTA), real)


def dpctgan_steps(gan: Any, rows: int, epsilon: float) -> int:
    """It stops after the first epoch that passes epsilon, and is charged twice a step."""
    analysis = import_module("opacus.privacy_analysis")
    orders = [*np.arange(1.1, 11, 0.1), *range(12, 64)]
    per_epoch = max(rows // gan._batch_size, 1)
    cost = analysis.compute_rdp(min(gan._batch_size / rows, 1), gan.sigma, 2 * per_epoch, orders)
    spends = (analysis.get_privacy_spent(orders, cost * e, DELTA)[0] for e in range(gan._epochs))
    return int(per_epoch * sum(spend <= epsilon for spend in spends))


def gan_input(real: pd.DataFrame) -> tuple[pd.DataFrame, list[str], Callable[[Any], Any]]:
    """Rows without missing values, their discrete columns, and the way back."""
    codings = {name: Coding(real[name]) for name in real}
    discrete = [name for name, coding in codings.items() if not coding.is_binned]
    rows = pd.DataFrame(
        {
            name: coding.codes if name in discrete else real[name].fillna(real[name].median())
            for name, coding in codings.items()
        }
    )

    def restore(column: pd.Series) -> Any:
        coding = codings[column.name]
        return coding.rounded(column.astype(float)) if coding.is_binned else coding.decode(column)

    return rows, discrete, restore


def fit_dpctgan(module: Any, real: pd.DataFrame, epsilon: float, clock: StepClock) -> Sampler:
    rows, discrete, restore = gan_input(real)
    scaler = import_module("snsynth.transform").MinMaxTransformer
    ranges = {
        c: scaler(lower=rows[c].min(), upper=rows[c].max()) for c in rows.drop(columns=discrete)
    }
    gan = module.DPCTGAN(epsilon=epsilon, delta=DELTA, cuda=False, verbose=False)
    clock.watch(module.DataSampler, "sample_data", dpctgan_steps(gan, len(rows), epsilon))
    gan.fit(rows, transformer=ranges, categorical_columns=discrete)
    return lambda count: gan.sample(count).apply(restore)


def fit_ctgan(module: Any, real: pd.DataFrame, epsilon: float, clock: StepClock) -> Sampler:
    rows, discrete, restore = gan_input(real)
    gan = module.CTGAN(epochs=300, enable_gpu=False)
    clock.watch(module.DataSampler, "sample_data", 300 * max(len(rows) // gan._batch_size, 1))
    # Keeps its column fits in this process, where their CPU time is counted.
    with import_module("joblib").parallel_config(backend="sequential"):
        gan.fit(rows, discrete)
    return lambda count: gan.sample(count).apply(restore)


# Name: package, module, and how to fit it.
PEERS = {
    "MST": ("smartnoise-synth", "snsynth.mst.mst", fit_mst),
    "AIM": ("smartnoise-synth", "snsynth.aim.aim", fit_aim),
    "DPCTGAN": ("smartnoise-synth", "snsynth.pytorch.nn.dpctgan", fit_dpctgan),
    "CTGAN": ("ctgan", "ctgan.synthesizers.ctgan", fit_ctgan),
}


def main(data: str, peer: str, table_name: str, epsilon: str, allowance: str) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    table = find_tables(Path(data))[table_name]
    scorer = Scorer(table)
    package, module_name, fit = PEERS[peer]
    module = import_module(module_name)
    version = f"{package} {metadata.version(package)}"
    run = Run(f"peer {peer}", table.name, table.fingerprint(), float(epsilon), version, math.nan)

    clock = StepClock(float(allowance))
    try:
        sample = fit(module, scorer.real, run.epsilon, clock)
    except OutOfTime:
        run.cpu_seconds = clock.extrapolate()
        run.steps_timed, run.steps_assumed = len(clock.ticks) - 1, clock.steps_expected
    else:
        run.cpu_seconds, run.steps_timed = clock.elapsed(), len(clock.ticks)
        run.scores = scorer.score(sample(len(scorer.real)))
    run.peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    record_run(PEERS_FILE, run)


if __name__ == "__main__":
    main(*sys.argv[1:])
