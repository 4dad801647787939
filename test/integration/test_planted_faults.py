"""`make audit-faults` is too slow for every run; this checks that its faults fit the code."""

import runpy
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FAULTS = runpy.run_path(ROOT / "test/audit/plant_faults.py")["FAULTS"]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_every_fault_can_be_planted_and_compiles(fault):
    planted = fault.planted_in((ROOT / fault.path).read_text())
    assert fault.faulty in planted
    if fault.path.endswith(".c") and not fault.path.startswith("src/pg/"):
        check = ["gcc", "-fsyntax-only", "-Werror=implicit", f"-I{ROOT}/src", "-xc", "-"]
        subprocess.run(check, input=planted, text=True, check=True)
