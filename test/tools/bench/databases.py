"""Real databases, trained in one call and with each table apart, and scored across their joins."""

import io
import json
import statistics
from collections.abc import Iterator

import pandas as pd

from joined_scores import JoinedScorer, Key, Stack
from results import Figure
from session import Session
from sources import Source, read_database
from tables import Workload, read_rows

FIGURES = ("rows", "pairs", "totals", "fanout", "joins", "history", "rules")
TARGETS = {
    "retail": dict(zip(FIGURES, (0.03, 0.10, 0.15, 0.04, 0.10, 0.13, 0.03), strict=True)),
    "lahman": dict(zip(FIGURES, (0.02, 0.06, 0.10, 0.02, 0.07, 0.12, 0.04), strict=True)),
    "stats": dict(zip(FIGURES, (0.06, 0.08, 0.28, 0.04, 0.17, 0.12, 0.04), strict=True)),
    "flights": {"pairs": 0.025, "totals": 0.025, "rules": 0.03},
}
MOST_SECONDS = 20
PERSON_EPSILON, ROW_EPSILON = 3, 1

KEYS = """
    WITH names AS (SELECT attrelid, attnum, attname::text FROM pg_attribute)
    SELECT conrelid::regclass::text,
           ARRAY(SELECT attname FROM unnest(conkey) WITH ORDINALITY AS key (attnum, place)
                 JOIN names USING (attnum) WHERE attrelid = conrelid ORDER BY place),
           confrelid::regclass::text,
           ARRAY(SELECT attname FROM unnest(confkey) WITH ORDINALITY AS key (attnum, place)
                 JOIN names USING (attnum) WHERE attrelid = confrelid ORDER BY place)
    FROM pg_constraint WHERE connamespace = 'source'::regnamespace AND contype = %s ORDER BY oid"""
CATEGORIES = """
    SELECT attname, typcategory::text FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = %s::regclass AND attnum > 0"""


class Database:
    """Its tables are loaded into the schema `source`, and synthetic ones copied to `made`."""

    def __init__(self, session: Session, source: Source) -> None:
        self.session, self.about = session, source.about
        self.names = source.load(session)
        self.private = [name for name in self.names if name not in self.about.get("public", [])]
        self.keys = [Key(*row) for row in session.run(KEYS, "f")]
        self.primary_keys = {row[0]: row[1] for row in session.run(KEYS, "p")}
        self.real = {name: self.read(name) for name in self.names}
        self.real_shares = self.rule_shares()

    def read(self, name: str) -> pd.DataFrame:
        with self.session.connection.cursor().copy(
            f"COPY {name} TO STDOUT CSV HEADER".encode()
        ) as copy:
            rows = read_rows(io.BytesIO(b"".join(copy)))
        for column, category in self.session.run(CATEGORIES, name):
            if category == "N":
                rows[column] = rows[column].astype(float)
            elif category == "D":
                rows[column] = pd.to_datetime(
                    rows[column], format="ISO8601", utc=True, errors="coerce"
                )
        return rows

    def rule_shares(self) -> list[float]:
        share = "SELECT coalesce(avg(holds::int), 0)::float8 FROM ({}) AS rule (holds)"
        rules = self.about["rules"].values()
        return [self.session.value(share.format(rule.format(real="source"))) for rule in rules]

    def train_apart(self) -> float:
        """On equal parts of epsilon. A row's unit is its parent, which protects a person less."""
        self.session.run("CREATE SCHEMA source_synth")
        seconds = 0.0
        for name in self.private:
            keys = [key for key in self.keys if key.table == name]
            parents = {
                key.columns[-1]: f"source_synth.{key.parent}"
                if key.parent in self.private
                else "public"
                for key in keys
            }
            units = [key.columns[-1] for key in keys if key.parent in self.private]
            options = {
                "columns": {column: {"parent": parent} for column, parent in parents.items()}
            }
            seconds += self.session.measure(
                "SELECT dpsynth_train(%s, %s, %s::float8, options => %s)",
                *(f"source_synth.{name}", f"source.{name}", PERSON_EPSILON / len(self.private)),
                json.dumps(options | ({"unit": units[0]} if units else {})),
            ).cpu_seconds
        return seconds

    def score(self) -> dict[str, float]:
        """Drops the models."""
        self.session.run("CREATE SCHEMA made; SET search_path = made, source, public")
        for name in self.private:
            self.session.run(f"CREATE UNLOGGED TABLE {name} AS TABLE source_synth.{name}")
            self.session.run(f"ANALYZE {name}")
        stacks = {
            name: Stack(
                pd.concat([real, self.read(name)], ignore_index=True),
                len(real),
                self.primary_keys.get(name, []),
            )
            for name, real in self.real.items()
        }
        shares = zip(self.real_shares, self.rule_shares(), strict=True)
        rules = statistics.fmean(max(real - made, 0) for real, made in shares)
        self.session.run("DROP SCHEMA made, source_synth CASCADE")
        return JoinedScorer(stacks, self.keys, self.about).score() | {"rules": rules}


def measure_database(source: Source, repeats: int) -> Iterator[Figure]:
    has_people, runs, apart = "unit" in source.about, [], {}
    with Session() as session:
        session.run("SET work_mem = '256MB'")
        database = Database(session, source)
        for _ in range(repeats):
            epsilon = PERSON_EPSILON if has_people else ROW_EPSILON
            cost = source.train(session, database.names[0], epsilon)
            runs.append({"training": cost.cpu_seconds} | database.score())
        if has_people:
            apart = {"training": database.train_apart()} | database.score()
        session.run("DROP SCHEMA source CASCADE")
    title = source.folder.name
    targets = TARGETS.get(title, {}) | ({"training": MOST_SECONDS} if has_people else {})
    for name in (name for name in (*FIGURES, "training") if name in runs[0]):
        median = round(statistics.median(run[name] for run in runs), 3)
        beside = f" (trained apart: {apart[name]:.3g})" if apart else ""
        unit = "s" if name == "training" else ""
        yield Figure(f"{title}: {name}", median, f"{unit}{beside}".strip(), targets.get(name))


def measure_databases(work: Workload) -> Iterator[Figure]:
    for folder in work.databases:
        yield from measure_database(read_database(folder), work.repeats)
