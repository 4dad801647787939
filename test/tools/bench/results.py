"""Measured results, stored so that any part of the benchmark can be rerun alone."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tables import Table

# The peers take hours, so their runs are kept with the source.
PEERS_FILE = Path(__file__).with_name("peers.jsonl")


@dataclass
class Run:
    """One synthesizer on one table at one epsilon."""

    synthesizer: str
    table: str
    fingerprint: str  # of the table's rows
    epsilon: float
    version: str
    cpu_seconds: float
    peak_megabytes: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    spreads: dict[str, float] = field(default_factory=dict)  # largest less smallest of the repeats
    steps_timed: int | None = None
    steps_assumed: int | None = None  # set when cpu_seconds is extrapolated

    @property
    def case(self) -> tuple[str, str, float]:
        return self.synthesizer, self.table, self.epsilon


def read_runs(path: Path) -> list[Run]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [Run(**json.loads(line)) for line in lines]


def record_run(path: Path, run: Run) -> None:
    """Replaces any earlier run of the same case."""
    runs = {each.case: each for each in (*read_runs(path), run)}
    records = (
        {k: v for k, v in asdict(runs[case]).items() if v not in (None, {})}
        for case in sorted(runs)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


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

    def save_run(self, run: Run) -> None:
        record_run(self.folder / "runs.jsonl", run)

    def runs(self, table: Table) -> list[Run]:
        """Ours, and then the peers'."""
        runs = read_runs(self.folder / "runs.jsonl") + read_runs(PEERS_FILE)
        wanted = table.name, table.fingerprint()
        return [run for run in runs if (run.table, run.fingerprint) == wanted]

    def save_figures(self, part: str, figures: list[Figure]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{part}.json").write_text(json.dumps([asdict(each) for each in figures]))

    def figures(self, part: str) -> list[Figure]:
        path = self.folder / f"{part}.json"
        return [Figure(**item) for item in json.loads(path.read_text())] if path.exists() else []
