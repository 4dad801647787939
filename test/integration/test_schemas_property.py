"""Random schemas train, and their rows load under every one of the source's constraints."""

import os
import random
from dataclasses import dataclass, field

import pytest

from schemas import create_source, load_copy, train_schema
from spending import one

SEEDS = range(int(os.environ.get("SCHEMA_SEEDS", "8")))
KEYS = [("int", "i"), ("bigint", "i * 7"), ("text", "'k' || i"), ("uuid", "md5(i::text)::uuid")]
VALUES = [
    ("int CHECK ({} >= 0)", "i % 17"),
    ("numeric(7,2)", "random() * 100"),
    ("boolean NOT NULL", "random() < 0.3"),
    ("text CHECK ({} IN ('a', 'b', 'c'))", "(ARRAY['a', 'b', NULL])[1 + i % 3]"),
    ("date NOT NULL CHECK ({} >= '2020-01-01')", "date '2020-01-01' + i % 700"),
    ("timestamptz", "CASE WHEN i % 5 > 0 THEN timestamptz '2021-01-01' + i * interval '1 h' END"),
    ("varchar(12) UNIQUE", "'u' || i"),
]


@dataclass
class Table:
    name: str
    is_public: bool
    rows: int
    columns: dict = field(default_factory=dict)  # name: (type, value for row i)
    key: list = field(default_factory=list)
    constraints: list = field(default_factory=list)


def add_foreign_key(chance, table, parent, is_first):
    """Its values are those of the parent's row number `pick`."""
    prefix = f"f{len(table.columns)}_"
    is_nullable = parent is table or chance.random() < 0.3
    is_single = is_first and table.rows <= parent.rows and chance.random() < 0.5
    pick = "i" if is_single else f"1 + i * {chance.choice([1, 7, 11])} % {parent.rows}"
    names = [prefix + name for name in parent.key]
    for name, key in zip(names, parent.key, strict=True):
        kind, value = parent.columns[key]
        value = f"(SELECT {value} FROM (SELECT {pick}) AS parent (i))"
        kind = kind.split()[0]
        table.columns[name] = (
            (kind, f"CASE WHEN i % 4 > 0 THEN {value} END")
            if is_nullable
            else (f"{kind} NOT NULL", value)
        )
    listed = ", ".join(names)
    table.constraints.append(f"FOREIGN KEY ({listed}) REFERENCES {parent.name}")
    if is_single:
        table.constraints.append(f"UNIQUE ({listed})")
    return [] if is_nullable else names


def random_table(chance, name, earlier, is_public):
    table = Table(name, is_public, chance.choice([5, 60] if is_public else [200, 600]))
    parents = [other for other in earlier if other.is_public or not is_public]
    required = [
        add_foreign_key(chance, table, chance.choice(parents), is_first=n == 0)
        for n in range(chance.choice([0, 1, 1, 1, 2, 3]) if parents else 0)
    ]
    table.columns["id"] = chance.choice([*KEYS, ("date", "date '2019-01-01' + i")])
    table.key = [*chance.choice([[], *required]), "id"]
    for n in range(chance.randrange(3)):
        kind, value = chance.choice(VALUES)
        table.columns[f"v{n}"] = (kind.format(f"v{n}"), value)
    if chance.random() < 0.25:
        add_foreign_key(chance, table, table, is_first=False)
    return table


def create(table):
    columns = [f"{name} {kind}" for name, (kind, _) in table.columns.items()]
    key = f"PRIMARY KEY ({', '.join(table.key)})"
    values = ", ".join(value for _, value in table.columns.values())
    return f"""CREATE TABLE {table.name} ({", ".join([*columns, key, *table.constraints])});
               INSERT INTO {table.name} SELECT {values} FROM generate_series(1, {table.rows}) i;"""


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rows_of_a_random_schema_load(db, seed):
    chance = random.Random(seed)
    tables = []
    public_count = chance.randrange(3)
    for n in range(public_count + chance.randint(2, 5)):
        tables.append(random_table(chance, f"t{n}", tables, n < public_count))
    sql = "\n".join(map(create, tables))
    print(sql)
    create_source(db, sql)
    unit = tables[public_count]
    public = [table.name for table in tables if table.is_public]
    epsilon = chance.choice([0.1, 50, 50])
    train_schema(db, epsilon, unit=unit.name, public=public)
    load_copy(db)
    for table in tables if epsilon > 1 else []:
        assert one(db, f"SELECT count(*) FROM {table.name}") > table.rows / 5, table.name
