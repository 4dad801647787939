"""What one release stores, the next can update and open."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest

from spending import balance, load, new_role, one, refused, train

PROJECT = Path(__file__).parents[2]

# An upgrade script like those to come: it changes a store, and adds one.
NEXT_VERSION = """
    ALTER TABLE dpsynth.model_store ADD COLUMN note text;
    CREATE TABLE dpsynth.note_store (note text);
    SELECT pg_catalog.pg_extension_config_dump('dpsynth.note_store', '');
    SELECT dpsynth.guard_catalog();"""


def installed_version(db):
    return one(db, "SELECT extversion FROM pg_extension WHERE extname = 'dpsynth'")


@pytest.fixture
def next_version(db, tmp_path):
    """Gives the server the script as `make install` would."""
    name = f"dpsynth--{installed_version(db)}--next.sql"
    (tmp_path / name).write_text(NEXT_VERSION)
    stage = tmp_path / "stage"
    places = [f"UPGRADE_FOLDER={os.path.relpath(tmp_path, PROJECT)}", f"DESTDIR={stage}"]
    subprocess.run(["make", "-sC", PROJECT, "install", *places], check=True)
    (script,) = stage.rglob(f"extension/{name}")
    shared = Path(one(db, "SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"))
    copy = Path(shutil.copy(script, shared / "extension"))
    yield
    copy.unlink()


def test_an_update_keeps_models_and_ledger_and_closes_new_stores(db, connect, next_version):
    name, writer = new_role(db, connect)
    db.execute(f"GRANT pg_write_all_data TO {name}")
    load(db, "t")
    train(db, "t", 9, model="m")
    sample = "SELECT * FROM dpsynth_sample(NULL::m, 50, 7)"
    before = db.execute(sample).fetchall()

    db.execute("ALTER EXTENSION dpsynth UPDATE TO 'next'")

    assert installed_version(db) == "next"
    assert connect().execute(sample).fetchall() == before
    refused(db, "t", 2)
    train(db, "t", 1)
    assert balance(db, "t") == (10, 10)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        writer.execute("INSERT INTO dpsynth.note_store VALUES ('')")


def test_every_release_has_its_files_and_a_way_to_this_one(db):
    current = installed_version(db)
    releases = PROJECT / "test/releases"
    versions = {dump.stem.removeprefix("dump-") for dump in releases.glob("dump-*.sql")}
    paths = (
        "SELECT source FROM pg_extension_update_paths('dpsynth') WHERE target = %s AND path > ''"
    )
    assert versions == {current, *(source for (source,) in db.execute(paths, [current]))}
    for version in versions:
        assert (releases / f"model-{version}.json").exists()
        assert f"\n## {version}\n" in (PROJECT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(
    "file", sorted(PROJECT.glob("test/releases/model-*.json")), ids=lambda file: file.stem
)
def test_the_model_of_every_release_imports_and_gives_the_same_rows(scratch, file):
    frozen = json.loads(file.read_text())
    scratch.execute("SELECT dpsynth_import('m', %s)", [base64.b64decode(frozen["blob"])])
    sample = "SELECT array_agg(t::text) FROM dpsynth_sample(NULL::m, %s, %s) AS t"
    assert one(scratch, sample, len(frozen["rows"]), frozen["seed"]) == frozen["rows"]
