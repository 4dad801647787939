"""Random schemas with constraints: any sample loads into a copy of the source.

The schemas and rows are seeded; the training noise is not. Each schema is given checks that its
own rows meet, so that valid rows exist. SCHEMAS=1000 in the environment runs more of them.
"""

import os
import random

import pytest

from samples import fit, load_copy

# By family: types, values of row i, and checks on one column that those values meet.
FAMILIES = {
    "number": (
        ["smallint", "int", "bigint", "numeric", "numeric(7,2)", "real", "float8", "positive"],
        ["1 + i % 7", "i", "1 + i * i % 997", "5"],
        ["{} > 0", "{} BETWEEN 1 AND 2000", "{} <> 0", "1 / {} <= 1", "NOT ({} < 1)"],
    ),
    "time": (
        ["date", "timestamp", "timestamptz", "timestamp(0)"],
        ["date '2020-01-01' + i", "timestamp '2001-02-03' + i % 50 * interval '31 hours'"],
        ["{} > '2000-01-01'", "{} < '2030-01-01'::date", "extract(year FROM {}) >= 2001"],
    ),
    "text": (
        ["text", "varchar(12)", "char(10)", "word"],
        ["'ab' || i % 3", "'ab' || i"],
        ["length({}) >= 3", "{} LIKE 'ab%'", "{} = lower({})", "{} ~ '^[a-z]+[0-9]+ *$'"],
    ),
    "flag": (["boolean"], ["i % 2 = 0", "i % 9 = 0"], []),
    "size": (["size"], ["(enum_range(NULL::size))[1 + i % 2]"], ["{} < 'l'", "{} IN ('s', 'm')"]),
    "id": (["uuid"], ["md5(i::text)::uuid", "md5((i % 4)::text)::uuid"], []),
    "other": (["jsonb", "int[]", "bytea"], ["'{}'"], []),
    "span": (["interval", "time"], ["i * interval '1 s'"], ["{} > '0:00'"]),
}
# For a new column y that is worked out from x: its family, its value, and the check between them.
LINKS = [
    ("number", "{x} + 1 + i % 3", "{x} < {y}"),
    ("number", "{x} + i % 3", "{y} - {x} BETWEEN 0 AND 2"),
    ("number", "2 * {x}", "{y} = 2 * {x}"),
    ("number", "3000 - {x}", "{x} + {y} >= 2500"),
    ("time", "{x} + i % 5 * interval '1 day'", "{x} <= {y}"),
    ("time", "{x} - interval '3 days'", "{y} IS NULL OR {y} + interval '1 day' < {x}"),
    ("text", "{x}", "({x} IS NULL) = ({y} IS NULL)"),
    ("flag", "NOT {x}", "{x} <> {y}"),
]


def add_column(rng, name, families, statements):
    family = rng.choice(list(FAMILIES))
    links = [(x, link) for x, its in families.items() for link in LINKS if link[0] == its[0]]
    if links and rng.random() < 0.35:
        x, (family, value, check) = rng.choice(links)
        kind, value, checks = families[x][1], value.format(x=x), [check.format(x=x, y=name)]
    else:
        kinds, values, own = FAMILIES[family]
        kind, value = rng.choice(kinds), rng.choice(values)
        checks = [c.replace("{}", name) for c in rng.sample(own, min(len(own), rng.randrange(3)))]
        families[name] = (family, kind)
        if rng.random() < 0.5:
            checks.append(f"{name} IS NOT NULL")
        else:
            value = f"CASE WHEN i % {rng.randrange(2, 9)} > 0 THEN ({value})::{kind} END"
    statements.append(f"ALTER TABLE t ADD {name} {kind}; UPDATE t SET {name} = ({value})::{kind}")
    for check in checks:
        if check == f"{name} IS NOT NULL":
            statements.append(f"ALTER TABLE t ALTER {name} SET NOT NULL")
        else:
            statements.append(f"ALTER TABLE t ADD CHECK ({check})")


def random_table(rng):
    rows = rng.choice([0, 1, 50, 1500, 1500])
    statements = [f"CREATE TABLE t AS SELECT i FROM generate_series(1, {rows}) AS i"]
    names, families = [f"c{n}" for n in range(rng.randrange(2, 10))], {}
    for name in names:
        add_column(rng, name, families, statements)
    numbers = [name for name, (family, _) in families.items() if family == "number"]
    if numbers and rng.random() < 0.4:
        product = f"{rng.choice(numbers)}::float8 * {rng.choice(numbers)}"
        statements.append(f"ALTER TABLE t ADD g int GENERATED ALWAYS AS ({product}) STORED")

    statements.append("ALTER TABLE t ALTER i SET NOT NULL")
    statements += [f"CREATE UNIQUE INDEX ON t ({key})" for key in random_keys(rng, names)]
    return statements


def random_keys(rng, names):
    """Each holds i, which makes the real rows unique, somewhere among other columns."""
    for _ in range(rng.randrange(3)):
        key = ["i", *rng.sample(names, rng.randrange(3))]
        rng.shuffle(key)
        yield ", ".join(key)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEMAS", "30"))))
def test_a_sample_loads_into_a_copy_of_any_table(scratch, seed):
    rng = random.Random(seed)
    scratch.execute("""
        CREATE TYPE size AS ENUM ('s', 'm', 'l');
        CREATE DOMAIN positive AS numeric(9,3) CHECK (VALUE > 0);
        CREATE DOMAIN word AS varchar(20) CHECK (VALUE <> '')""")
    statements = random_table(rng)
    print(*statements, sep=";\n")
    for statement in statements:
        scratch.execute(statement)
    fit(scratch, epsilon=rng.choice([0.1, 1, 20]))
    load_copy(scratch, rows=1000, seed=seed)
