"""Dashboard questions for any schema: counts, sums and means by group, in tables and over joins."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from session import Session

T = TypeVar("T")

MOST_CATEGORIES = 150
LEAST_MEASURE_VALUES = 13
MOST_DIMENSIONS = 10
MOST_JOINED_DIMENSIONS = 6
MOST_MEASURES = 6
PAIRS = 5

# Keys say nothing of a row.
COLUMNS = """
    SELECT quote_ident(attname), typcategory::text
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = %s::regclass AND attnum > 0 AND attname <> ALL (%s) AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = attrelid AND attnum = ANY (conkey)
        AND contype IN ('p', 'f') AND cardinality(conkey) = 1)
    ORDER BY attnum
"""
JOINS = """
    SELECT confrelid::regclass::text, string_agg(
        format('own.%%I = {0}.%%I', own.attname, parent.attname), ' AND ')
    FROM pg_constraint k, unnest(conkey, confkey) AS pair(own_number, parent_number),
         pg_attribute own, pg_attribute parent
    WHERE conrelid = %s::regclass AND contype = 'f'
      AND (own.attrelid, own.attnum) = (conrelid, own_number)
      AND (parent.attrelid, parent.attnum) = (confrelid, parent_number)
    GROUP BY k.oid, confrelid ORDER BY k.oid
"""


@dataclass(frozen=True)
class Columns:
    """SQL in which {0} stands for the table."""

    dimensions: list[str]
    measures: list[str]


@dataclass(frozen=True)
class Question:
    """Many groupings in one scan. The last key has a bit for each other that a row lacks."""

    sql: str
    keys: list[str]
    joined_keys: int  # so many of the lowest bits are for columns of other tables

    def is_join(self, ungrouped: int) -> bool:
        return ~ungrouped % (1 << self.joined_keys) != 0


def some(items: list[T], count: int) -> list[T]:
    return random.Random(0).sample(items, min(count, len(items)))


def choose_columns(session: Session, table: str, identifiers: list[str]) -> Columns:
    dimensions, measures = [], []
    for name, category in session.run(COLUMNS, table, identifiers).fetchall():
        values = session.value(f"SELECT count(*) FROM (SELECT DISTINCT {name} FROM {table}) AS v")
        if category == "D":
            days = session.value(f"SELECT max({name})::date - min({name})::date FROM {table}")
            period = "month" if days < 3650 else "decade"
            dimensions.append(f"date_trunc('{period}', {{0}}.{name}::timestamp)")
        elif category == "N" and values >= LEAST_MEASURE_VALUES:
            thirds = f"percentile_disc('{{0.33, 0.67}}'::float8[]) WITHIN GROUP (ORDER BY {name})"
            cuts = session.value(f"SELECT ({thirds})::text FROM {table}")
            dimensions.append(f"width_bucket({{0}}.{name}::float8, ARRAY[{cuts[1:-1]}]::float8[])")
            measures.append(f"{{0}}.{name}::float8")
        elif 1 < values <= MOST_CATEGORIES:
            dimensions.append(f"{{0}}.{name}")
    return Columns(some(dimensions, MOST_DIMENSIONS), some(measures, MOST_MEASURES))


def ask(source: str, own: list[str], joined: list[str], measures: list[str]) -> Question:
    keys = [f"key{number}" for number in range(len(own) + len(joined))]
    pairs = some(list(itertools.combinations(keys, 2)), PAIRS)
    groupings = ", ".join([*keys, *(f"({first}, {second})" for first, second in pairs)])
    inputs = [
        *(f"{sql} AS {key}" for key, sql in zip(keys, own + joined, strict=True)),
        *(f"{sql} AS measure{number}" for number, sql in enumerate(measures)),
    ]
    outputs = [*keys, f"GROUPING({', '.join(keys)}) AS ungrouped", "count(*)"] + [
        f"{function}(measure{number}) AS {function}_{number}"
        for number in range(len(measures))
        for function in ("sum", "avg")
    ]
    sql = (
        f"SELECT {', '.join(outputs)} FROM (SELECT {', '.join(inputs)} FROM {source}) AS inputs"
        f" GROUP BY GROUPING SETS ({groupings})"
    )
    return Question(sql, [*keys, "ungrouped"], len(joined))


def list_questions(
    session: Session, tables: list[str], public: list[str], identifiers: list[str]
) -> Iterator[Question]:
    """They name the tables without a schema, so that the search path chooses real or synthetic."""
    columns = {table: choose_columns(session, table, identifiers) for table in tables}
    for table in tables:
        source, joined = f"{table} AS own", []
        for number, (parent, condition) in enumerate(session.run(JOINS, table).fetchall()):
            alias = f"parent{number}"
            source += f" LEFT JOIN {parent} AS {alias} ON {condition.format(alias)}"
            joined += [sql.format(alias) for sql in columns[parent].dimensions]
        own = [sql.format("own") for sql in columns[table].dimensions]
        measures = [sql.format("own") for sql in columns[table].measures]
        if table not in public and own + joined:
            yield ask(source, own, some(joined, MOST_JOINED_DIMENSIONS), measures)
