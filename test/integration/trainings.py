"""What the tests of training, jobs and materialized tables share."""

import uuid

import psycopg

from clusters import wait_until

QUICK = """options => '{"epochs": 1, "latent_points": 16}'"""
REPLACE = """options => '{"epochs": 1, "latent_points": 16, "replace": true}'"""


def value(session, sql, parameters=None):
    return session.execute(sql, parameters).fetchone()[0]


def create_people(session, rows=1000):
    """A table, and a view of it whose scan waits while any session holds advisory lock 1."""
    session.execute(f"""
        CREATE TABLE people AS
            SELECT i % 4 AS a, i % 2 = 0 AS b FROM generate_series(1, {rows}) AS i;
        CREATE VIEW gated AS
            SELECT * FROM people WHERE pg_advisory_xact_lock_shared(1) IS NOT NULL;
        SELECT dpsynth_set_budget('gated', 10)""")


def new_role(session, attributes="LOGIN"):
    name = f"role_{uuid.uuid4().hex[:8]}"
    session.execute(f"CREATE ROLE {name} {attributes}; GRANT CREATE ON SCHEMA public TO {name}")
    return name


def wait_for_lock_waiters(session, count=1):
    sql = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    wait_until(lambda: value(session, sql) == count)


def epsilon_spent(session):
    return value(session, "SELECT coalesce(sum(epsilon), 0) FROM dpsynth.ledger")


def start_with_people(new_cluster, settings, rows=1000):
    cluster = new_cluster(settings)
    session = cluster.connect()
    session.execute("CREATE EXTENSION dpsynth")
    create_people(session, rows)
    return cluster, session


def reconnect(cluster):
    """Waits for recovery to end."""

    def attempt():
        try:
            return cluster.connect()
        except psycopg.OperationalError:
            return None

    return wait_until(attempt)
