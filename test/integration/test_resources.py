"""What a server or a foreign server lacks is found before the charge."""

import re
import subprocess
from pathlib import Path

import pytest
from psycopg import errors

from clusters import SERVER_USER
from trainings import QUICK, create_people, epsilon_spent, new_role, value


def leave_memory(session, megabytes):
    pid = session.info.backend_pid
    used = int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
    limit = f"--as={used + (megabytes << 20)}:"
    subprocess.run(
        ["prlimit", f"--pid={pid}", limit], check=True, user=SERVER_USER, group=group(pid)
    )


def group(pid):
    return Path(f"/proc/{pid}/status").stat().st_gid if SERVER_USER else None


def test_no_room_for_openblas_is_an_error_and_little_room_is_enough(db):
    create_people(db)
    db.execute("SET dpsynth.threads = 4")
    train = f"SELECT dpsynth_train('m', 'people', 1, {QUICK})"
    leave_memory(db, 100)
    with pytest.raises(errors.OutOfMemory):
        db.execute(train)
    assert epsilon_spent(db) == 0
    leave_memory(db, 500)
    assert value(db, train) == "m"


@pytest.fixture
def sharded(db):
    """A partitioned table whose foreign partition is read as the role that this returns."""
    remote = new_role(db)
    db.execute(f"""
        CREATE EXTENSION postgres_fdw; CREATE SCHEMA hidden;
        CREATE TABLE far AS SELECT 1 AS shard, i % 5 AS a FROM generate_series(1, 500) AS i;
        CREATE TABLE visits (shard int, a int) PARTITION BY LIST (shard);
        CREATE TABLE near PARTITION OF visits FOR VALUES IN (0);
        CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{db.info.host}', port '{db.info.port}', dbname '{db.info.dbname}');
        CREATE USER MAPPING FOR PUBLIC SERVER self
            OPTIONS (user '{remote}', password_required 'false');
        CREATE FOREIGN TABLE hidden.shard PARTITION OF visits FOR VALUES IN (1)
            SERVER self OPTIONS (schema_name 'public', table_name 'far');
        GRANT SELECT (shard) ON far TO {remote};
        SELECT dpsynth_set_budget('visits', 10)""")
    return remote


def test_a_missing_remote_grant_under_a_partition_costs_nothing(db, connect, sharded):
    role = new_role(db)
    db.execute(f"GRANT SELECT ON visits TO {role}; SELECT dpsynth_grant_budget('visits', '{role}')")
    train = "SELECT dpsynth_train('m', 'visits', 1, method => 'mst')"
    with pytest.raises(errors.InsufficientPrivilege, match="table far"):
        connect(user=role).execute(train)
    assert epsilon_spent(db) == 0
    db.execute(f"GRANT SELECT ON far TO {sharded}")
    assert value(connect(user=role), train) == "m"


def test_a_remote_error_in_the_scan_gives_its_code_and_no_value(db, sharded):
    db.execute(f"""
        DROP TABLE far; CREATE TABLE notes AS SELECT 'hunter2' AS note;
        CREATE VIEW far AS SELECT 1 AS shard, note::int AS a FROM notes;
        GRANT SELECT ON far TO {sharded}""")
    with pytest.raises(errors.InvalidTextRepresentation, match="SQLSTATE 22P02") as failure:
        db.execute("SELECT dpsynth_train('m', 'visits', 1, method => 'mst')")
    assert "hunter2" not in str(failure.value) and "%" not in str(failure.value)
