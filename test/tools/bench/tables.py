"""The real tables of a benchmark, and their split into training and held-out rows."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pandas as pd

HOLD_OUT_EVERY = 5
DELTA = 1e-5


def read_rows(source: Path | IO[bytes]) -> pd.DataFrame:
    """Every cell as text; only an empty cell is missing."""
    return pd.read_csv(source, dtype=str, keep_default_na=False, na_values=[""])


@dataclass(frozen=True)
class Table:
    folder: Path
    target: str | None
    identifiers: list[str]

    @property
    def name(self) -> str:
        return self.folder.name

    def fingerprint(self) -> str:
        return hashlib.sha256((self.folder / "data.csv.gz").read_bytes()).hexdigest()[:8]

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        rows = read_rows(self.folder / "data.csv.gz")
        held_out = (rows.index + 1) % HOLD_OUT_EVERY == 0
        return rows[~held_out].reset_index(drop=True), rows[held_out].reset_index(drop=True)


@dataclass(frozen=True)
class Workload:
    table: Table  # the headline one
    tables: dict[str, Table]
    repeats: int
    excerpts: list[Path]  # of NIST's census data
    databases: list[Path]  # folders of related tables
    size: float  # scales the generated tables and samples; 1 for the real benchmark

    def scaled(self, rows: int) -> int:
        return max(round(rows * self.size), 100)


def find_tables(data: Path) -> dict[str, Table]:
    """By name, largest first."""
    listing = data / "tables.json"
    described = json.loads(listing.read_text()) if listing.exists() else {}
    tables = {}
    for rows in sorted(data.glob("*/data.csv.gz"), key=lambda path: -path.stat().st_size):
        about = described.get(rows.parent.name, {})
        tables[rows.parent.name] = Table(
            rows.parent, about.get("target"), about.get("identifiers", [])
        )
    if not tables:
        raise SystemExit(f"{data} has no folder with a data.csv.gz")
    return tables


def is_temporal(text: pd.Series) -> bool:
    return bool(text.dropna().str.contains(r"^\d{4}-\d{2}-\d{2}").all())


def is_quantity(text: pd.Series) -> bool:
    return is_temporal(text) or pd.to_numeric(text, errors="coerce").count() == text.count()


def typed_like(rows: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """The reference's columns: floats where it holds numbers or dates (seconds), else text."""
    typed = {}
    for name in reference:
        if is_temporal(reference[name]):
            moments = pd.to_datetime(rows[name], format="ISO8601", utc=True)
            typed[name] = (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)
        elif is_quantity(reference[name]):
            typed[name] = rows[name].astype(float)
        else:
            spellings = {"t": "true", "True": "true", "f": "false", "False": "false"}
            typed[name] = rows[name].fillna("").replace(spellings).astype(object)
    return pd.DataFrame(typed)
