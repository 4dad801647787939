"""Which peers run on which tables. Each run is a process of its own."""

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tables import Table

HEADLINE_TABLE, HEADLINE_EPSILON = "adult", 1.0
NON_PRIVATE_TABLE = "ifood"
NARROW_TABLE_COLUMNS = 15

# CPU seconds after which a peer that works in steps is stopped and extrapolated.
TO_TIME_STEPS = 60
TO_FINISH = 400

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def schedule(
    tables: dict[str, Table], epsilons: list[float]
) -> Iterator[tuple[str, Table, float, int]]:
    """Peer, table, epsilon and allowance, the most telling first."""
    if HEADLINE_TABLE in tables and HEADLINE_EPSILON in epsilons:
        for peer in ("MST", "DPCTGAN", "AIM"):
            yield peer, tables[HEADLINE_TABLE], HEADLINE_EPSILON, TO_TIME_STEPS
    if NON_PRIVATE_TABLE in tables:
        yield "CTGAN", tables[NON_PRIVATE_TABLE], math.inf, TO_FINISH
    for epsilon in epsilons:
        for table in tables.values():
            yield "MST", table, epsilon, TO_FINISH
    if HEADLINE_EPSILON in epsilons:
        for table in reversed(tables.values()):
            if table.split()[0].shape[1] <= NARROW_TABLE_COLUMNS:
                yield "AIM", table, HEADLINE_EPSILON, TO_FINISH


def run_peers(tables: dict[str, Table], epsilons: list[float]) -> None:
    for peer, table, epsilon, allowance in schedule(tables, epsilons):
        print(f"{peer} on {table.name} at epsilon {epsilon:g}", flush=True)
        program = Path(__file__).with_name("peer.py")
        arguments = [table.folder.parent, peer, table.name, epsilon, allowance]
        outcome = subprocess.run(
            [sys.executable, program, *map(str, arguments)],
            env={**os.environ, **ONE_THREAD},
            capture_output=True,
            text=True,
        )
        if outcome.returncode != 0:
            print(
                f"  failed with status {outcome.returncode}:\n{outcome.stderr[-1000:]}", flush=True
            )
