"""Fixtures for tests that need several sessions, real commits or clusters of their own."""

import os
import uuid

import psycopg
import pytest

from clusters import Cluster


def pytest_sessionstart():
    """Otherwise the tests would create and drop things on whichever server libpq finds."""
    if "DPSYNTH_BINDIR" not in os.environ:
        pytest.exit("Run the tests through test/tools/with_cluster.sh, or with make test.")


@pytest.fixture
def database():
    """The name of a new database, with the extension, in the shared cluster."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        with psycopg.connect(dbname=name, autocommit=True) as session:
            session.execute("CREATE EXTENSION dpsynth")
        yield name
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def connect(database):
    """Opens autocommit sessions on the test's database."""
    sessions = []

    def open_session(**parameters):
        sessions.append(psycopg.connect(**{"dbname": database, "autocommit": True, **parameters}))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


@pytest.fixture
def db(connect):
    """One superuser session."""
    return connect()


@pytest.fixture
def scratch():
    """A session in a new schema of the shared database: far cheaper than a new database."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(autocommit=True, options=f"-c search_path={name},public") as session:
        session.execute(f"CREATE SCHEMA {name}")
        yield session
        session.rollback()
        session.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def new_cluster():
    """Starts clusters that the test may configure, crash or replicate."""
    clusters = []

    def start(settings=None, standby_of=None, bindir=None):
        clusters.append(Cluster(bindir))
        clusters[-1].create(settings or {}, standby_of)
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.remove()
