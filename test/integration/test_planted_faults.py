"""`make audit-faults` is too slow for every run; this checks that its faults fit the code."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_fault_can_be_planted():
    for fault in runpy.run_path(ROOT / "test/audit/plant_faults.py")["FAULTS"]:
        sound = (ROOT / fault.path).read_text()
        assert fault.faulty in fault.planted_in(sound)
