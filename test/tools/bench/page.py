"""Writes the stored results into the benchmark's page, each section between its two markers."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from accuracy import COMPARED_METHODS
from parts import MEASURED_PARTS
from peers import HEADLINE_EPSILON
from plot import draw_plot
from results import Figure, Results, Run
from scoring import FIGURES
from session import DEFAULT_METHOD
from tables import Table
from targets import TARGETS, Target

COMPARED_FIGURES = ("pairs", "grid", "auc")


def markdown_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{digits}g}"


def score(run: Run, figure: str) -> str:
    return f"{run.scores[figure]:.3f}" if figure in run.scores else "-"


def figures_table(figures: Iterable[Figure]) -> str:
    rows = []
    for figure in figures:
        target, is_met = "", True
        if figure.at_most is not None:
            target, is_met = f"at most {number(figure.at_most)}", figure.value <= figure.at_most
        if figure.at_least is not None:
            target, is_met = f"at least {number(figure.at_least)}", figure.value >= figure.at_least
        value = f"{number(figure.value, 3 if is_met else 4)} {figure.unit}".strip()
        rows.append([figure.label, value, target if is_met else f"{target}: **missed**"])
    return markdown_table(["Measure", "Result", "Target"], rows)


def target_figures(runs: list[Run], targets: Iterable[Target]) -> Iterator[Figure]:
    by_case = {run.case: run for run in runs}
    for target in targets:
        run = by_case.get((target.method, target.table, target.epsilon))
        if run is None:
            continue
        case = f"`{target.method}`, {target.table}"
        case += f", epsilon {target.epsilon:g}" if target.epsilon < math.inf else ""
        for name, bound in target.scores.items():
            bounds = {"at_least" if name == "auc" else "at_most": bound}
            yield Figure(f"{case}: {name}", run.scores[name], "", **bounds)
        if target.cpu_seconds:
            yield Figure(f"{case}: CPU time", run.cpu_seconds, "s", target.cpu_seconds)
        for name, times in target.speed_ups.items():
            if peer := by_case.get((f"peer {name}", target.table, target.epsilon)):
                unit = "times (extrapolated)" if peer.steps_assumed else "times"
                ratio = peer.cpu_seconds / run.cpu_seconds
                yield Figure(f"{case}: speed over peer {name}", ratio, unit, at_least=times)


def runs_table(runs: Iterable[Run]) -> str:
    rows = []
    for run in runs:
        seconds = number(run.cpu_seconds)
        if run.steps_assumed:
            seconds += f" (extrapolated from {run.steps_timed} of {run.steps_assumed:,} steps)"
        peak = number(run.peak_megabytes) if run.peak_megabytes else "-"
        scores = (score(run, figure) for figure in FIGURES)
        rows.append([run.table, run.synthesizer, *scores, seconds, peak])
    return markdown_table(["Table", "Synthesizer", *FIGURES, "CPU seconds", "Peak MB"], rows)


def shortfalls(ours: Run, rivals: list[Run]) -> str:
    """Where a rival leads by more than the spread of either's repeats."""
    found = []
    for figure in (figure for figure in COMPARED_FIGURES if figure in ours.scores):
        sign = 1 if figure == "auc" else -1
        leaders = [
            rival.synthesizer
            for rival in rivals
            if sign * (rival.scores[figure] - ours.scores[figure])
            > max(ours.spreads[figure], rival.spreads.get(figure, 0))
        ]
        if leaders:
            found.append(f"{figure} ({', '.join(leaders)})")
    return ", ".join(found)


def comparison_table(runs: list[Run]) -> str:
    names = [*COMPARED_METHODS, "peer MST", "peer AIM"]
    cases: dict[tuple[str, float], dict[str, Run]] = {}
    for run in runs:
        if run.synthesizer in names and run.scores:
            cases.setdefault((run.table, run.epsilon), {})[run.synthesizer] = run
    rows = []
    for (table, epsilon), case in sorted(cases.items()):
        if DEFAULT_METHOD not in case:
            continue
        cells = [
            " ".join(score(case[name], figure) for figure in COMPARED_FIGURES)
            + f" ({number(case[name].cpu_seconds)} s)"
            if name in case
            else ""
            for name in names
        ]
        behind = shortfalls(case[DEFAULT_METHOD], list(case.values()))
        rows.append([table, f"{epsilon:g}", *cells, behind])
    return markdown_table(["Table", "Epsilon", *names, f"{DEFAULT_METHOD} is behind on"], rows)


def describe_setup(runs: list[Run]) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(sorted({run.version for run in runs}))
    name = processor[1] if processor else os.uname().machine
    return f"Measured on {os.cpu_count()} cores of {name}, with {versions}."


def write_page(page: Path, tables: list[Table], headline: Table, results: Results) -> None:
    runs = [run for table in tables for run in results.runs(table)]
    headline_runs = [run for run in results.runs(headline) if run.epsilon == HEADLINE_EPSILON]
    other_runs = (
        run
        for run in runs
        if run.synthesizer not in (*COMPARED_METHODS, "peer MST", "peer AIM")
        and run not in headline_runs
    )
    sections = {
        "setup": describe_setup(runs),
        "headline": runs_table(headline_runs),
        "targets": figures_table(target_figures(runs, TARGETS[:1])),
        "other targets": figures_table(target_figures(runs, TARGETS[1:])),
        "comparison": comparison_table(runs),
        "others": runs_table(other_runs),
        **{
            part: figures_table(found)
            for part in MEASURED_PARTS
            if (found := results.figures(part))
        },
    }
    text = page.read_text()
    for name, content in sections.items():
        before, start, rest = text.partition(f"<!-- {name} -->\n")
        _, end, after = rest.partition(f"<!-- end of {name} -->")
        if not end:
            raise SystemExit(f"{page} lacks the markers of section {name}")
        text = f"{before}{start}{content}\n{end}{after}"
    page.write_text(text)
    if any(run.synthesizer == DEFAULT_METHOD for run in runs):
        draw_plot(page.with_suffix(".svg"), headline_runs, runs)
