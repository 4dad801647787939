"""Plants privacy faults one at a time in a scratch copy, and shows that the checks catch each.

Usage: plant_faults.py [word ...]    Plants only the faults whose names hold one of the words.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]

AUDIT = "make -s .build/unit/audit && .build/unit/audit"
CHECKS = {
    "noise": "make -s test-unit ONLY=noise",
    "curator": "make -s test-unit ONLY=curator",
    "accountant": "make -s test-unit ONLY=accountant",
    "scores": "make -s test-unit ONLY=scores",
    "sums": "make -s test-unit ONLY=unit_sums",
    "replay": "make -s test-unit ONLY=replay",
    "SQL replay": "make -s test-integration ONLY=replay",
    "schema replay": "make -s test-integration ONLY=schemas_replay",
    "ownership": "make -s test-integration ONLY=schemas_ownership",
    "accounting": "make -s test-integration ONLY=accounting",
    "user code": "make -s test-integration ONLY=columns_trust",
    "filter": "make -s test-integration ONLY=ledger_filter",
    "views": "make -s test-integration ONLY=ledger_views",
    "white-box": f"{AUDIT} gradients",
    "black-box": f"{AUDIT} trainings mst",
    "schema audit": "make -s audit-schemas",
}
# A crash or a failed build is not the check's doing.
VERDICTS = (
    "error: Failure!",
    "VIOLATED",
    "replay: ",
    "could not read categories",
    "AssertionError",
    "DID NOT RAISE",
)


@dataclass(frozen=True)
class Fault:
    name: str
    path: str
    original: str
    faulty: str
    caught_by: tuple[str, ...]

    def planted_in(self, text: str) -> str:
        if text.count(self.original) != 1:
            raise ValueError(f"{self.name}: {self.path} must hold {self.original!r} exactly once")
        faulty = text.replace(self.original, self.faulty)
        if self.path.endswith(".sql"):
            return faulty
        return faulty.replace("\n\n", '\n#include "privacy/rows.h"\n', 1)


RELEASE = "src/privacy/release.c"
INTAKE = "src/privacy/intake.c"
METHOD = "src/methods/method.c"
SOURCE = "src/pg/train/source.c"
FILTER = "sql/24_filter.sql"
SCORES = "src/privacy/scores.c"
REAL_ROWS = "src/pg/train/cascade/real_rows.c"
SGD = "src/privacy/sgd.c"
NOISE = "normals[i] * (sigma * per_step)"
BEFORE_DOMAIN = "    curator_calibrate(curator, plan);"

FAULTS = [
    Fault("no noise", RELEASE, NOISE, "0", ("noise", "white-box", "black-box")),
    Fault("half the noise", RELEASE, NOISE, f"{NOISE} / 2", ("noise", "white-box")),
    Fault(
        "noise that never reaches the update",
        SGD,
        "release_gradient(sgd->curator, sgd->total, count);",
        "release_gradient(sgd->curator, duplicate(sgd->total, count, sizeof(double)), count);",
        ("replay", "white-box"),
    ),
    Fault(
        "clipping per batch",
        SGD,
        "    for (int row = 0; row < sgd->pending_rows; row++)",
        """float mean = 0;
        for (int row = 0; row < sgd->pending_rows; row++)
            mean += norms[row] / sgd->pending_rows;
        for (int row = 0; row < sgd->pending_rows; row++)
            norms[row] = mean;
        for (int row = 0; row < sgd->pending_rows; row++)""",
        ("replay",),
    ),
    Fault(
        "rows clipped instead of units",
        SGD,
        "GRADIENT_CLIP / (float)curator_max_rows_per_unit(curator)",
        "GRADIENT_CLIP",
        ("replay", "white-box"),
    ),
    Fault(
        "batches of a fixed size",
        RELEASE,
        "secret_geometric(curator->budget->secret, scale);",
        "count ? floor(scale) : secret_below(curator->budget->secret, scale + 1);",
        ("noise",),
    ),
    Fault(
        "exact row count",
        METHOD,
        "llround(source_rows)",
        "curator_coded_rows(curator)->row_count",
        ("replay", "black-box"),
    ),
    Fault(
        "exact bounds",
        METHOD,
        BEFORE_DOMAIN,
        BEFORE_DOMAIN
        + """
        const CodedRows *rows = curator_coded_rows(curator);
        for (int feature = 0; feature < rows->feature_count; feature++) {
            Feature *own = &schema->features[feature];
            double max = 1;
            for (size_t row = 0; own->kind == FEATURE_NUMBER && row < rows->row_count; row++)
                max = fmax(max, fmin(rows->cells[feature][row].number, own->max));
            own->max = max;
        }""",
        ("replay", "black-box"),
    ),
    Fault(
        "no category threshold",
        RELEASE,
        "if (count < threshold)",
        "if (count < -INFINITY)",
        ("curator", "replay", "black-box"),
    ),
    Fault(
        "exact category frequencies",
        "src/privacy/histograms.c",
        "    return fetch_labels(curator, frequent.passed,",
        """for (int i = 0; i < frequent.count; i++) {
            frequent.passed[i].count = 0;
            for (size_t row = 0; row < curator->rows.row_count; row++)
                frequent.passed[i].count +=
                    curator->rows.cells[feature][row].key == frequent.passed[i].key;
        }
        return fetch_labels(curator, frequent.passed,""",
        ("replay",),
    ),
    Fault(
        "a generator loss on real rows",
        "src/privacy/marginals.c",
        "    return counts;",
        """for (int cell = 0; cell < cells; cell++)
            counts[cell] = 0.999 * counts[cell] + 0.001 * sealed->counts[cell];
        return counts;""",
        ("replay",),
    ),
    Fault(
        "a unit cap that is not enforced",
        INTAKE,
        "intake->unit_is_held && position < cap",
        "intake->unit_is_held",
        ("curator", "replay", "white-box"),
    ),
    Fault(
        "a memory limit on the exact count",
        INTAKE,
        "holding_rate(intake, curator->source_rows)",
        "holding_rate(intake, (double)intake->counted)",
        ("curator", "replay"),
    ),
    Fault(
        "a choice that ignores the unit",
        "src/privacy/marginals.c",
        "heaviest * curator->max_rows_per_unit",
        "heaviest",
        ("replay",),
    ),
    Fault(
        "an accountant that rounds losses down",
        "src/privacy/losses.c",
        "fmin(fmax((with - exp(loss) * without) / gap, 0), with)",
        "0",
        ("accountant",),
    ),
    Fault(
        "a row count that is not paid for",
        RELEASE,
        "    return rows + curator->count_noise;",
        "curator->left.cost = curator->granted; return rows + curator->count_noise;",
        ("curator",),
    ),
    Fault(
        "a share that the budget keeps too",
        "src/privacy/curator.c",
        "add_allowance(&budget->left, -1, curator->left);",
        "",
        ("curator",),
    ),
    Fault(
        "DP-SGD held to the budget at one epsilon only",
        "src/privacy/losses.c",
        "(Question){epsilon, delta, mu, excess_over_budget});",
        "(Question){mu, gaussian_delta(mu, mu), 0, delta_at_epsilon}) / gaussian_delta(mu, mu);",
        ("accountant", "accounting"),
    ),
    Fault(
        "a scan that splits units",
        SOURCE,
        "DatumGetInt64(values[0]) != reader->unit_number",
        "true",
        ("SQL replay",),
    ),
    Fault(
        "a message with the exact row count",
        SOURCE,
        "    intake_close(reader.intake);\n}\n\n",
        """intake_close(reader.intake);
        elog(NOTICE, "read %zu rows", curator_coded_rows(curator)->row_count); }\n""",
        ("SQL replay",),
    ),
    Fault("discovery with unclamped terms", SCORES, "CLAMP(term, -1, 1)", "term", ("scores",)),
    Fault(
        "discovery that pays for twins as for pairs",
        SCORES,
        "scores->sensitivity = TWIN_SENSITIVITY;",
        "scores->sensitivity = PAIR_SENSITIVITY;",
        ("scores",),
    ),
    Fault(
        "discovery that confirms a rule exactly",
        SCORES,
        "    return sum;",
        "return scores->sums[candidate];",
        ("scores",),
    ),
    Fault(
        "discovery that lists exact counts",
        "src/privacy/tuples.c",
        "released.tuples[i].count = frequent.passed[i].count;",
        "released.tuples[i].count = key_table_count(&table, frequent.passed[i].key);",
        ("SQL replay",),
    ),
    Fault(
        "a person split at each of their orders",
        REAL_ROWS,
        "row->starts_unit = is_new;",
        "row->starts_unit = row->starts_siblings;",
        ("schema replay",),
    ),
    Fault(
        "a heavy customer whose every row is a unit",
        REAL_ROWS,
        "row->starts_unit = is_new;",
        "row->starts_unit = true;",
        ("schema audit",),
    ),
    Fault(
        "a person whose votes grow with their rows",
        "src/privacy/unit_sums.c",
        "sqrt(squares) * (1 + 1e-9)",
        "1 + 0 * squares",
        ("sums", "schema replay"),
    ),
    Fault(
        "a person's row that follows another's",
        REAL_ROWS,
        "record->previous = reader->row.starts_siblings ? NULL : &reader->previous;",
        "record->previous = &reader->previous;",
        ("schema replay",),
    ),
    Fault(
        "a person's rows in the order of a sort",
        REAL_ROWS,
        "if (may_tie)",
        "if (0)",
        ("ownership",),
    ),
    Fault(
        "a person with several rows under a stated key",
        "src/pg/introspect/graph/graph.c",
        "keep_one_parent(owner_key(lfirst(cell)));",
        "continue;",
        ("ownership",),
    ),
    Fault(
        "a user's function in a check",
        "src/pg/types/allowed.c",
        "return function->prolang == ClanguageId;",
        "return true;",
        ("user code",),
    ),
    Fault(
        "a user's function in a stored model",
        "src/pg/expr/row.c",
        "    if (forbidden_part(tree))\n",
        "    if (!tree)\n",
        ("user code",),
    ),
    Fault(
        "a filter that forgets earlier charges",
        FILTER,
        "ELSE spent.mu_squared + times",
        "ELSE times",
        ("filter",),
    ),
    Fault(
        "a filter that leaves out the new charge",
        FILTER,
        "spent.mu_squared + times *",
        "spent.mu_squared + (times - 1) *",
        ("filter",),
    ),
    Fault(
        "a filter that ignores delta",
        FILTER,
        "WHEN spent.delta + deltas > cap.delta",
        "WHEN deltas > cap.delta",
        ("filter",),
    ),
    Fault(
        "a filter that forgets the charges of 0.1.0",
        FILTER,
        "SELECT cap.epsilon - spent.plain_epsilon,",
        "SELECT cap.epsilon,",
        ("filter",),
    ),
    Fault(
        "a filter that is charged less than the training spends",
        "src/pg/ledger/ledger.c",
        "dpsynth.gaussian_mu($9, $10)",
        "dpsynth.gaussian_mu($9, $10 / 2)",
        ("filter",),
    ),
    Fault(
        "a view whose tables do not pay",
        "src/pg/ledger/payers.c",
        "origin.obstacle ? holders_under(origin.relation) : NIL",
        "NIL",
        ("views",),
    ),
]


def passes(copy: Path, check: str) -> bool:
    ran = subprocess.run(CHECKS[check], shell=True, cwd=copy, capture_output=True, text=True)
    output = ran.stdout + ran.stderr
    if ran.returncode != 0 and not any(verdict in output for verdict in VERDICTS):
        sys.exit(f"{check} ended without a verdict:\n{output}")
    return ran.returncode == 0


def main() -> int:
    words = sys.argv[1:] or [""]
    faults = [fault for fault in FAULTS if any(word in fault.name for word in words)]
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "dpsynth")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*"))
        if (ROOT / ".build/unit").exists():
            shutil.copytree(ROOT / ".build/unit", copy / ".build/unit")
        for check in sorted({check for fault in faults for check in fault.caught_by}):
            if not passes(copy, check):
                sys.exit(f"{check} fails with no fault planted")
        for fault in faults:
            path = copy / fault.path
            sound = path.read_text()
            path.write_text(fault.planted_in(sound))
            escaped = [check for check in fault.caught_by if passes(copy, check)]
            path.write_text(sound)
            missed += len(escaped)
            verdict = "MISSED by" if escaped else "caught by"
            print(f"{fault.name:56}{verdict} {', '.join(escaped or fault.caught_by)}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
