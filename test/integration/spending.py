"""Helpers for tests of budgets, privileges and backups."""

import json
import math
import uuid

import psycopg
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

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


def gaussian_delta(mu, epsilon):
    return norm.sf(epsilon / mu - mu / 2) - math.exp(epsilon + norm.logsf(epsilon / mu + mu / 2))


def mu_of(epsilon, delta=1e-6):
    """A tenth of each delta is kept for what is not Gaussian."""
    return brentq(lambda mu: gaussian_delta(mu, epsilon) - 0.9 * delta, 1e-6, 100, xtol=1e-14)


def total(*epsilons):
    """What trainings at the default delta spend together, worked out apart from the extension."""
    mu = math.hypot(*map(mu_of, epsilons))
    delta = 0.9e-6 * len(epsilons)
    return pytest.approx(brentq(lambda e: gaussian_delta(mu, e) - delta, 0, 1e4), abs=3e-6)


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
