"""The benchmark. Run it with `make bench`; docs/benchmarks.md describes the parts."""

import argparse
import time
from pathlib import Path

from accuracy import measure_accuracy
from page import figures_table, write_page
from parts import MEASURED_PARTS
from peers import HEADLINE_TABLE, run_peers
from results import Results
from tables import Workload, find_tables

USUAL_PARTS = ["accuracy", *MEASURED_PARTS, "page"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--nist", nargs="*", type=Path, default=[])
    parser.add_argument("--databases", nargs="*", type=Path, default=[])
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--page", type=Path, required=True)
    parser.add_argument("--parts", nargs="*", choices=["peers", *USUAL_PARTS], default=[])
    parser.add_argument("--tables", nargs="*", default=[])
    parser.add_argument("--methods", nargs="*", default=[])
    parser.add_argument("--epsilons", nargs="+", type=float, required=True)
    parser.add_argument("--repeats", type=int, required=True)
    parser.add_argument("--size", type=float, required=True)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    everything = find_tables(arguments.data)
    if unknown := set(arguments.tables) - set(everything):
        raise SystemExit(f"no table {', '.join(unknown)}; there are {', '.join(everything)}")
    tables = {name: everything[name] for name in arguments.tables or everything}
    headline = everything.get(HEADLINE_TABLE) or next(iter(everything.values()))
    results = Results(arguments.cache)
    work = Workload(
        headline, tables, arguments.repeats, arguments.nist, arguments.databases, arguments.size
    )

    for part in arguments.parts or USUAL_PARTS:
        start = time.monotonic()
        if part == "peers":
            run_peers(tables, arguments.epsilons)
        elif part == "accuracy":
            for table in tables.values():
                measure_accuracy(
                    table, arguments.methods, arguments.epsilons, arguments.repeats, results
                )
        elif part == "page":
            write_page(arguments.page, list(everything.values()), headline, results)
        else:
            figures = list(MEASURED_PARTS[part](work))
            results.save_figures(part, figures)
            print(figures_table(figures))
        print(f"{part} took {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
