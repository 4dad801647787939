"""Helpers for tests of budgets, privileges and backups."""

import json
import uuid

import psycopg
import pytest

QUICK = {"epochs": 1, "latent_points": 16}


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:10]}"


def one(session, query, *parameters):
    return session.execute(query, parameters or None).fetchone()[0]


def load(session, table, temporary=False):
    session.execute(
        f"CREATE {'TEMP' if temporary else ''} TABLE {table} AS"
        " SELECT i % 2 = 0 AS flag, i % 10 AS person FROM generate_series(1, 20) AS i"
    )


def train(session, source, epsilon, delta=1e-6, model=None, **options):
    query = "SELECT dpsynth_train(%s, %s, %s::float8, %s, options => %s)"
    return one(
        session, query, model or unique("m"), source, epsilon, delta, json.dumps(QUICK | options)
    )


def set_cap(session, source, epsilon, delta=None):
    session.execute("SELECT dpsynth_set_budget(%s, %s, %s)", [source, epsilon, delta])


def balance(session, source):
    """The epsilon spent and its cap."""
    query = "SELECT epsilon_spent, epsilon_cap FROM dpsynth.budgets WHERE source = %s::regclass"
    return session.execute(query, [source]).fetchone()


def refused(session, source, epsilon, **options):
    """Asserts that the cap stops a training, and returns the message."""
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded) as caught:
        train(session, source, epsilon, **options)
    return caught.value.diag.message_primary


def new_role(admin, connect):
    """A role that may create tables in public, and a session of it."""
    name = unique("role")
    admin.execute(f"CREATE ROLE {name} LOGIN; GRANT CREATE ON SCHEMA public TO {name}")
    return name, connect(user=name)


def is_blocked(observer, session):
    return one(observer, "SELECT pg_blocking_pids(%s) <> '{}'", session.info.backend_pid)
