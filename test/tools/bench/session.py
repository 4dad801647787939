"""A session on the throw-away cluster, with its backend's CPU time and memory (Linux only)."""

import io
import json
import os
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psycopg
from psycopg.sql import SQL, Identifier

from tables import DELTA, Table, read_rows

DEFAULT_METHOD = "dpctgan"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # of the backend since it started, shared buffers included


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*(vars(cost).values() for cost in costs), strict=True)))


class Session:
    def __init__(self) -> None:
        self.connection = psycopg.connect(autocommit=True, prepare_threshold=None)
        self.process = Path(f"/proc/{self.connection.info.backend_pid}")
        self.run("SET max_parallel_workers_per_gather = 0; SET jit = off; SET dpsynth.threads = 1")

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *failure: object) -> None:
        self.connection.close()

    def quote(self, name: str) -> str:
        return Identifier(name).as_string(self.connection)

    def run(self, query: str, *parameters: object) -> psycopg.Cursor[tuple[Any, ...]]:
        return self.connection.execute(query.encode(), parameters or None)

    def value(self, query: str, *parameters: object) -> Any:
        return self.run(query, *parameters).fetchall()[0][0]

    def cpu_seconds(self) -> float:
        fields = (self.process / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        return int((self.process / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    def measure(self, query: str, *parameters: object) -> Cost:
        cpu_before, start = self.cpu_seconds(), time.perf_counter()
        self.run(query, *parameters)
        seconds = time.perf_counter() - start
        return Cost(seconds, self.cpu_seconds() - cpu_before, self.peak_megabytes())

    def measure_warm(self, repeats: int, query: str, *parameters: object) -> Cost:
        self.run(query, *parameters)
        return median_cost([self.measure(query, *parameters) for _ in range(repeats)])

    def lift_cap(self, source: str) -> None:
        self.run("SELECT dpsynth_set_budget(%s, 'Infinity', 1)", self.quote(source))

    def load(self, table: Table) -> None:
        """Creates the table with its training rows, unless that has been done."""
        if self.value("SELECT to_regclass(%s)", self.quote(table.name)):
            return
        self.run((table.folder / "schema.sql").read_text())
        statement = SQL("COPY {} FROM STDIN (FORMAT csv, HEADER)").format(Identifier(table.name))
        with self.connection.cursor().copy(statement) as copy:
            copy.write(table.split()[0].to_csv(index=False))
        self.run(f"VACUUM FREEZE {self.quote(table.name)}")
        self.lift_cap(table.name)

    def create(self, name: str, query: str) -> None:
        self.run(f"CREATE UNLOGGED TABLE {name} AS {query}")
        self.run(f"VACUUM FREEZE {name}")
        self.lift_cap(name)

    def train(
        self,
        source: str,
        epsilon: float = 1,
        method: str = DEFAULT_METHOD,
        options: Mapping[str, object] | None = None,
    ) -> Cost:
        """The model is called `model`."""
        text = json.dumps({"replace": True, **(options or {})})
        return self.measure(
            "SELECT dpsynth_train('model', %s, %s::float8, %s, %s, %s)",
            *(self.quote(source), epsilon, DELTA, method, text),
        )

    def sample(self, count: int) -> pd.DataFrame:
        statement = SQL(
            "COPY (SELECT * FROM dpsynth_sample(NULL::model, {})) TO STDOUT (FORMAT csv, HEADER)"
        ).format(count)
        with self.connection.cursor().copy(statement) as copy:
            return read_rows(io.BytesIO(b"".join(copy)))

    def drop_model(self) -> None:
        self.run("DROP FOREIGN TABLE IF EXISTS model")


def train_afresh(source: str, repeats: int, threads: int = 1) -> Cost:
    """The default method, each time in a new backend, so that its peak memory is its own."""
    costs = []
    for _ in range(repeats):
        with Session() as session:
            session.drop_model()
            session.run(f"SET dpsynth.threads = {threads}")
            costs.append(session.train(source))
    return median_cost(costs)
