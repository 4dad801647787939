"""Helpers for tests of how columns are treated."""

import json
import os

import psycopg
import pytest

from spending import one

# With this much budget, noise is far inside every margin that these tests allow.
EPSILON = 50


def fit(db, source="t", model="m", epsilon=EPSILON, method="mst", **options):
    """Trains with the quickest method, unless the environment names another in METHOD."""
    db.execute("SELECT dpsynth_set_budget(%s, 'Infinity', 1)", [source])
    method = os.environ.get("METHOD", method)
    db.execute(
        "SELECT dpsynth_train(%s, %s, %s, method => %s, options => %s)",
        [model, source, epsilon, method, json.dumps(options)],
    )


def load_copy(db, rows=3000, source="t", model="m", copy="c", seed=1):
    """Loads a sample into a table that has all of the source's constraints."""
    names = one(
        db,
        "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attnum > 0"
        " AND attrelid = %s::regclass AND NOT attisdropped AND attgenerated = ''",
        source,
    )
    db.execute(f"DROP TABLE IF EXISTS {copy}; CREATE TABLE {copy} (LIKE {source} INCLUDING ALL)")
    loaded = db.execute(
        f"INSERT INTO {copy} ({names}) OVERRIDING SYSTEM VALUE"
        f" SELECT {names} FROM dpsynth_sample(NULL::{model}, {rows}, {seed})"
    )
    assert loaded.rowcount == rows


def synthesize(db, definition, select=None, rows=4000, sample=3000, **options):
    """Makes table t from a select list over i, model m of it, and a loaded sample c."""
    db.execute(f"SELECT setseed(0.25); CREATE TABLE t ({definition})")
    if select:
        db.execute(f"INSERT INTO t SELECT {select} FROM generate_series(1, {rows}) AS i")
    fit(db, **options)
    load_copy(db, sample)


def share(db, condition, relation="c"):
    return one(db, f"SELECT avg((({condition}) IS TRUE)::int)::float8 FROM {relation}")


def distinct(db, expression, relation="c"):
    return {value for (value,) in db.execute(f"SELECT DISTINCT {expression} FROM {relation}")}


def treatments(db, model="m"):
    query = "SELECT column_name, treatment FROM dpsynth.columns WHERE model = %s::regclass"
    return dict(db.execute(query, [model]))


def refused_for_free(db, error, match, **options):
    charges = one(db, "SELECT count(*) FROM dpsynth.ledger")
    with pytest.raises(getattr(psycopg.errors, error), match=match):
        fit(db, **options)
    assert one(db, "SELECT count(*) FROM dpsynth.ledger") == charges
