"""Fails unless the includes under src run one way, between folders and between modules.

Usage: check_includes.py [folder]
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePath

# Each may include only those after it. docs/internals/architecture.md says what they are for.
LAYERS = [
    "pg/api",
    "pg/jobs",
    "pg/train",
    "pg/report",
    "pg/evaluate",
    "pg/estimate",
    "pg/scan",
    "pg/generate",
    "pg/introspect",
    "pg/store",
    "pg/ledger",
    "pg/transforms",
    "pg/expr",
    "pg/types",
    "pg/util",
    "options",
    "methods",
    "marginals",
    "metrics",
    "discovery",
    "model",
    "domain",
    "privacy",
    "nn",
    "base",
]
HOST = "base/host.h"  # the program that links the code defines these functions
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
DECLARED = re.compile(r"^(?!static|typedef|#)\w[^=(;{]*?(\w+)\(", re.MULTILINE)

Graph = dict[str, set[str]]


def module_of(path: str) -> str:
    return path.rsplit(".", 1)[0]


def layer_of(module: str) -> int | None:
    return next((i for i, name in enumerate(LAYERS) if module.startswith(f"{name}/")), None)


def read_modules(sources: dict[str, str]) -> Graph:
    """What each module uses. A header that declares another module's function uses that module."""
    definers = {
        name: module_of(path)
        for path, text in sources.items()
        if path.endswith(".c")
        for name in DECLARED.findall(text)
    }
    uses: Graph = {module_of(path): set() for path in sources}
    for path, text in sources.items():
        used = {module_of(header) for header in INCLUDE.findall(text) if header in sources}
        if path.endswith(".h") and path != HOST:
            used |= {definers[name] for name in DECLARED.findall(text) if name in definers}
        uses[module_of(path)] |= used - {module_of(path)}
    return uses


def by_folder(uses: Graph) -> Graph:
    folders: Graph = {}
    for module, used in uses.items():
        folder = PurePath(module).parent
        others = {PurePath(other).parent for other in used}
        folders.setdefault(str(folder), set()).update(str(other) for other in others - {folder})
    return folders


def find_faults(sources: dict[str, str]) -> Iterator[str]:
    for path, text in sources.items():
        if not path.startswith("pg/") and "postgres.h" in INCLUDE.findall(text):
            yield f"{path} includes postgres.h"

    uses = read_modules(sources)
    for module, used in uses.items():
        layer = layer_of(module)
        if layer is None:
            yield f"{module} is in no layer"
            continue
        for other in sorted(used):
            if layer_of(other) in range(layer):
                yield f"{module} uses {other}, which lies above it"

    for graph in (uses, by_folder(uses)):
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            yield f"a circle: {' uses '.join(reversed(error.args[1]))}"


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "src"
    sources = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.[ch]")}
    faults = sorted(find_faults(sources))
    sys.stderr.writelines(f"{fault}\n" for fault in faults)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
