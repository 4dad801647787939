"""Measured results, one JSON file each, so that any part of the benchmark can be rerun alone."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tables import Table


@dataclass
class Run:
    """One synthesizer on one table at one epsilon."""

    synthesizer: str
    table: str
    epsilon: float
    is_peer: bool
    version: str
    cpu_seconds: float
    peak_megabytes: float
    scores: dict[str, float] = field(default_factory=dict)
    spreads: dict[str, float] = field(default_factory=dict)  # largest less smallest of the repeats
    repeats: int = 1
    rows_per_second: float | None = None
    steps_timed: int | None = None
    steps_assumed: int | None = None  # set when cpu_seconds is extrapolated


@dataclass
class Figure:
    """One measurement, and the bound that it should keep, if there is one."""

    label: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Results:
    folder: Path

    def run_path(self, synthesizer: str, table: Table, epsilon: float) -> Path:
        name = f"{table.name}-{table.fingerprint()}-{synthesizer}-{epsilon:g}.json"
        return self.folder / "runs" / name

    def save_run(self, table: Table, run: Run) -> None:
        write_json(self.run_path(run.synthesizer, table, run.epsilon), asdict(run))

    def runs(self, table: Table) -> list[Run]:
        paths = sorted(self.folder.glob(f"runs/{table.name}-{table.fingerprint()}-*.json"))
        return [Run(**json.loads(path.read_text())) for path in paths]

    def save_figures(self, part: str, figures: list[Figure]) -> None:
        write_json(self.folder / f"{part}.json", [asdict(figure) for figure in figures])

    def figures(self, part: str) -> list[Figure]:
        path = self.folder / f"{part}.json"
        return [Figure(**item) for item in json.loads(path.read_text())] if path.exists() else []


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1))
