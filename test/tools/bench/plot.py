"""Error against time on the headline table, and against epsilon on all tables."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from results import Run

COLOURS = {"dpctgan": "#c2410c", "aim": "#1d4ed8", "mst": "#047857", "peer MST": "#6b7280"}
OTHER_COLOUR = "#6b7280"


def draw_error_by_time(axes: Axes, runs: list[Run]) -> None:
    for run in runs:
        colour = COLOURS.get(run.synthesizer, OTHER_COLOUR)
        if run.scores:
            point = (run.cpu_seconds, run.scores["grid"])
            axes.scatter(*point, color=colour)
            axes.annotate(run.synthesizer, point, (0, 6), textcoords="offset points", ha="center")
        else:
            axes.axvline(run.cpu_seconds, color=colour, linestyle=":")
            axes.annotate(
                f"{run.synthesizer}, extrapolated",
                (run.cpu_seconds, 0.03),
                xycoords=("data", "axes fraction"),
                rotation=90,
                ha="right",
            )
        axes.set_title(f"{run.table}, epsilon {run.epsilon:g}")
    axes.margins(0.12, 0.4)
    axes.set(xscale="log", xlabel="CPU seconds to train", ylabel="grid error")


def draw_error_by_epsilon(axes: Axes, runs: list[Run]) -> None:
    records = [
        (run.table, run.epsilon, run.synthesizer, run.scores["grid"])
        for run in runs
        if run.synthesizer in COLOURS and "grid" in run.scores
    ]
    errors = pd.DataFrame(records, columns=["table", "epsilon", "name", "grid"])
    # Only tables that have every result, so that the points are comparable.
    complete = errors.pivot(index="table", columns=["name", "epsilon"], values="grid").dropna()
    means = np.exp(np.log(complete).mean()).unstack("name")
    for name in means:
        axes.plot(means.index, means[name], "o-", color=COLOURS[name], label=name)
    axes.margins(y=0.2)
    axes.set(xscale="log", xlabel="epsilon", title=f"Geometric mean of {len(complete)} tables")
    axes.set_xticks(means.index)
    axes.legend(frameon=False)


def draw_plot(path: Path, headline_runs: list[Run], runs: list[Run]) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_error_by_time(left, headline_runs)
    draw_error_by_epsilon(right, runs)
    for axes in (left, right):
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.spines[["top", "right"]].set_visible(False)
    # The same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "dpsynth", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
