"""Helpers for tests of whole schemas: `source` is trained into `synth`, and loaded into `copy`."""

import json

TABLES = """SELECT relname FROM pg_class
            WHERE relnamespace = %s::regnamespace AND relkind = 'f' ORDER BY 1"""
COLUMNS = """SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attnum > 0
             AND attrelid = ('source.' || quote_ident(%s))::regclass
             AND NOT attisdropped AND attgenerated = ''"""
FOREIGN_KEYS = """SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
                  WHERE contype = 'f' AND connamespace = 'source'::regnamespace
                      AND conparentid = 0"""


def create_source(db, sql):
    """With no cap on the budgets, so that noise can be far inside every margin."""
    db.execute(f"CREATE SCHEMA source; SET search_path = source; SELECT setseed(0.5); {sql}")
    db.execute("RESET search_path")
    db.execute(
        "SELECT dpsynth_set_budget(oid, 'Infinity', 1) FROM pg_class"
        " WHERE relnamespace = 'source'::regnamespace AND relkind IN ('r', 'p')"
        " AND NOT relispartition"
    )


def train_schema(db, epsilon=50, target="synth", method="mst", **options):
    db.execute(
        "SELECT dpsynth_train_schema(%s, 'source', %s, method => %s, options => %s)",
        [target, epsilon, method, json.dumps(options)],
    )


def load_copy(db):
    """Fails unless the rows meet every constraint of the source. Leaves `copy` on the path."""
    db.execute("DROP SCHEMA IF EXISTS copy CASCADE; CREATE SCHEMA copy")
    tables = [name for (name,) in db.execute(TABLES, ["synth"])]
    for name in tables:
        (columns,) = db.execute(COLUMNS, [name]).fetchone()
        db.execute(
            f'CREATE TABLE copy."{name}" (LIKE source."{name}" INCLUDING ALL);'
            f'INSERT INTO copy."{name}" ({columns}) OVERRIDING SYSTEM VALUE'
            f' SELECT {columns} FROM synth."{name}"'
        )
    db.execute("SET search_path = source")
    keys = db.execute(FOREIGN_KEYS).fetchall()
    db.execute("SET search_path = copy, public")
    for table, definition in keys:
        if table.strip('"') in tables:
            db.execute(f"ALTER TABLE {table} ADD {definition.removesuffix(' NOT VALID')}")


def on_both(db, query):
    """The query's one value on the real tables and on their loaded copy."""
    values = []
    for schema in ("source", "copy"):
        db.execute(f"SET search_path = {schema}, public")
        values.append(float(db.execute(query).fetchone()[0]))
    return values
