"""The check on includes notices each kind of fault."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[1] / "tools" / "check_includes.py"
SOUND = {
    "base/low.h": "int low(void);\n",
    "base/low.c": '#include "base/low.h"\nint low(void)\n{\n}\n',
    "base/other.h": "",
    "model/high.h": '#include "base/low.h"\n',
    "methods/a/one.h": "",
    "methods/b/one.h": '#include "methods/a/one.h"\n',
}


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, ""),
        ({"base/other.h": '#include "model/high.h"\n'}, "lies above"),
        ({"base/other.h": '#include "postgres.h"\n'}, "postgres.h"),
        ({"stray/file.h": ""}, "no layer"),
        ({"methods/a/two.h": '#include "methods/b/one.h"\n'}, "a circle"),
        ({"base/other.h": "int low(void);\n", "base/low.h": '#include "base/other.h"\n'}, "circle"),
    ],
)
def test_the_check_finds(tmp_path, changes, fault):
    for name, text in (SOUND | changes).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    ran = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)
    assert ran.returncode == bool(fault) and fault in ran.stderr
