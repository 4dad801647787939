"""Real rows are reachable only from src/privacy, so that reading that folder is enough."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"
# Any header of src/privacy that is not listed here counts as a way to the rows or the noise.
OPEN_HEADERS = {
    f"privacy/{name}.h"
    for name in [
        "accountant",
        "axes",
        "budget",
        "cell",
        "curator",
        "guarantee",
        "histograms",
        "intake",
        "losses",
        "marginals",
        "moments",
        "normal",
        "prior",
        "scores",
        "sgd",
        "tuples",
        "unit_sums",
        "votes",
    ]
}
TEXTS = {str(path.relative_to(SOURCE)): path.read_text() for path in SOURCE.rglob("*.[ch]")}
OUTSIDE = {name: text for name, text in TEXTS.items() if not name.startswith("privacy/")}


def included_by(name):
    direct = set(re.findall(r'#include "(.+)"', TEXTS[name])) & TEXTS.keys()
    return direct.union(*map(included_by, direct))


def test_only_non_private_methods_include_the_rows():
    for name, text in OUTSIDE.items():
        closed = {h for h in included_by(name) if h.startswith("privacy/")} - OPEN_HEADERS
        if re.search(r"const Method \w+ = \{(?![^}]*is_private = true)", text):
            closed -= {"privacy/rows.h", "privacy/coded_rows.h"}
        assert not closed, name
        assert "curator_coded_rows(" not in text, name


def test_no_include_can_slip_past_by_its_spelling():
    for name, text in OUTSIDE.items():
        for line in re.findall(r"#\s*include.*privacy/.*", text):
            assert re.fullmatch(r'#include "privacy/\w+\.h"', line), name


def test_mechanisms_use_no_seeded_randomness():
    for name in TEXTS.keys() - OUTSIDE.keys():
        assert not re.search(r"\b(random_\w+|rand|random|drand48)\(", TEXTS[name]), name
