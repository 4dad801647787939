"""Loads and trains a whole real table, or a whole database."""

import gzip
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psycopg.sql import SQL, Identifier

from session import Cost, Session


@dataclass(frozen=True)
class Source:
    """A table or a database, with what about.json or tables.json says of it."""

    folder: Path
    about: dict[str, Any]

    def load(self, session: Session) -> list[str]:
        """Into the schema `source`. Returns its tables."""
        definition = (self.folder / "schema.sql").read_text()
        session.run(f"CREATE SCHEMA source; SET search_path = source, public; {definition}")
        session.run("SET session_replication_role = replica")  # checks no foreign key
        tables = re.findall(r"CREATE TABLE (\w+)", definition)
        for table in tables:
            rows = self.folder / f"{table}.csv.gz"
            rows = rows if rows.exists() else self.folder / "data.csv.gz"
            statement = SQL("COPY {} FROM STDIN (FORMAT csv, HEADER)").format(Identifier(table))
            with session.connection.cursor().copy(statement) as copy:
                copy.write(gzip.decompress(rows.read_bytes()))
            session.run(f"ANALYZE {table}")
            session.lift_cap(table)
        session.run("RESET session_replication_role")
        return tables

    def train(self, session: Session, table: str, epsilon: float) -> Cost:
        """Into the schema `source_synth`."""
        if "unit" in self.about:
            options = {key: self.about[key] for key in ("unit", "public") if key in self.about}
            call = "SELECT dpsynth_train_schema(%s, 'source', %s::float8, options => %s)"
            return session.measure(call, "source_synth", epsilon, json.dumps(options))
        session.run("CREATE SCHEMA source_synth")
        call = "SELECT dpsynth_train(%s, %s, %s::float8)"
        return session.measure(call, f"source_synth.{table}", f"source.{table}", epsilon)


def read_database(folder: Path) -> Source:
    return Source(folder, json.loads((folder / "about.json").read_text()))
