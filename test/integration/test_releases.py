"""What one release stores, the next can update and open."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest

from spending import balance, load, one, train

PROJECT = Path(__file__).parents[2]
RELEASES = PROJECT / "test/releases"
OLD_SCRIPTS = [
    script
    for script in sorted(RELEASES.glob("dpsynth--*.sql"))
    if f"'{script.stem.removeprefix('dpsynth--')}'" not in (PROJECT / "dpsynth.control").read_text()
]
SAMPLE = "SELECT * FROM dpsynth_sample(NULL::people_synth, 20, 7)"

# Every member of the extension with its definition, privileges and comments. Columns go by name,
# and in order only where the order shows, which is in views.
CATALOG = """
    WITH members AS (
        SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name FROM pg_depend
        WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'dpsynth')
    ), relations AS (
        SELECT name, c.* FROM members JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid))
    SELECT name, d.description FROM members
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (classid, objid, 0)
    UNION ALL
    SELECT name, (pg_get_functiondef(oid), proacl)::text
    FROM members JOIN pg_proc ON (tableoid, oid) = (classid, objid)
    UNION ALL
    SELECT name, (relacl, reloptions, relpersistence, relreplident, pg_get_viewdef(oid))::text
    FROM relations
    UNION ALL
    SELECT name, (attname, format_type(atttypid, atttypmod), attnotnull, attstorage, attacl,
                  pg_get_expr(adbin, adrelid), col_description(attrelid, attnum))::text
    FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    UNION ALL
    SELECT name, pg_get_indexdef(indexrelid) FROM relations JOIN pg_index ON indrelid = oid
    UNION ALL
    SELECT name, pg_get_constraintdef(c.oid)
    FROM relations r JOIN pg_constraint c ON conrelid = r.oid
    UNION ALL
    SELECT name, (pg_get_triggerdef(t.oid), tgenabled)::text
    FROM relations r JOIN pg_trigger t ON tgrelid = r.oid
    UNION ALL
    SELECT evtname, (evtevent, evtfoid::regproc, evtenabled, evttags)::text FROM pg_event_trigger
    UNION ALL
    SELECT dumped::regclass::text, condition
    FROM pg_extension, unnest(extconfig, extcondition) AS config(dumped, condition)
    WHERE extname = 'dpsynth'
"""


def installed_version(db):
    return one(db, "SELECT extversion FROM pg_extension WHERE extname = 'dpsynth'")


@pytest.fixture(params=OLD_SCRIPTS, ids=lambda script: script.stem)
def old_version(request, db):
    """Lets the server install an earlier release, from the script that it shipped."""
    shared = Path(one(db, "SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"))
    version = request.param.stem.removeprefix("dpsynth--")
    copy = Path(shutil.copy(request.param, shared / "extension"))
    yield version
    copy.unlink()


def test_an_update_gives_the_catalog_of_a_new_install(db, old_version):
    new = set(db.execute(CATALOG))
    db.execute("DROP EXTENSION dpsynth")
    db.execute(f"CREATE EXTENSION dpsynth VERSION '{old_version}'")
    db.execute("ALTER EXTENSION dpsynth UPDATE")
    assert set(db.execute(CATALOG)) == new


def restore_into_old_catalog(db, version):
    db.execute(f"DROP EXTENSION dpsynth; CREATE EXTENSION dpsynth VERSION '{version}'")
    command = ["psql", "-X1", "-v", "ON_ERROR_STOP=1", "-f", RELEASES / f"dump-{version}.sql"]
    subprocess.run([*command, db.info.dbname], check=True, stdout=subprocess.DEVNULL)


def test_an_update_keeps_models_ledger_and_the_users_views_and_grants(db, old_version):
    restore_into_old_catalog(db, old_version)
    views = "SELECT viewname FROM pg_views WHERE schemaname = 'dpsynth'"
    before = {}
    for (view,) in db.execute(views).fetchall():
        db.execute(f"CREATE VIEW own_{view} AS TABLE dpsynth.{view}")
        before[view] = db.execute(f"TABLE own_{view}").fetchall()
    db.execute("REVOKE SELECT ON dpsynth.budgets, dpsynth.models FROM PUBLIC")
    db.execute("GRANT SELECT ON dpsynth.budgets TO pg_monitor")
    db.execute("REVOKE EXECUTE ON FUNCTION dpsynth_export FROM PUBLIC")

    db.execute("ALTER EXTENSION dpsynth UPDATE")

    assert {view: db.execute(f"TABLE own_{view}").fetchall() for view in before} == before
    assert all(before.values())
    allowed = "SELECT has_table_privilege(%s, %s, 'SELECT')"
    assert one(db, allowed, "pg_monitor", "dpsynth.budgets")
    assert not one(db, allowed, "pg_monitor", "dpsynth.models")
    assert db.execute(SAMPLE).fetchall() == db.execute("TABLE seeded").fetchall()
    assert not one(
        db, "SELECT has_function_privilege('public', 'dpsynth_export'::regproc, 'EXECUTE')"
    )
    db.execute("SELECT dpsynth_refresh('people_plain', retrain_epsilon => 1)")
    assert one(db, "SELECT releases FROM dpsynth.people") == [1, 2]


def test_before_the_update_all_works_or_asks_for_it(db, old_version):
    restore_into_old_catalog(db, old_version)
    assert db.execute(SAMPLE).fetchall() == db.execute("TABLE seeded").fetchall()
    assert one(db, "SELECT count(*) FROM people_synth") > 0
    for statement in [
        "SELECT dpsynth_train('m', 'people', 1, options => '{\"unit\": \"person\"}')",
        "SELECT dpsynth_train_async('m', 'people', 1, options => '{\"unit\": \"person\"}')",
        "SELECT dpsynth_plan('people', 1)",
        "SELECT dpsynth_set_budget('people', 6)",
        "SELECT dpsynth_import('m', dpsynth_export('people_synth'))",
        "SELECT dpsynth_evaluate('people_synth')",
        "SELECT dpsynth_compare('people', 'people_synth')",
        "SELECT dpsynth_report('people_synth')",
        "SELECT dpsynth_materialize('people_synth', 'copy', 1)",
        "SELECT dpsynth_refresh('people_plain')",
        "SELECT dpsynth_unschedule('people_plain')",
        "SELECT dpsynth_wait(1), dpsynth_cancel(1)",
        "SELECT dpsynth_drop('people_synth')",
    ]:
        try:
            db.execute(statement)
        except psycopg.Error as error:
            assert "ALTER EXTENSION dpsynth UPDATE" in str(error), statement

    db.execute(
        "CREATE TABLE whole (LIKE people) PARTITION BY LIST (active);"
        "ALTER TABLE whole ATTACH PARTITION people DEFAULT;"
        "ALTER TABLE whole DETACH PARTITION people;"
        "ALTER TABLE people RENAME TO renamed; DROP TABLE renamed"
    )
    load(db, "renamed")
    db.execute("ALTER EXTENSION dpsynth UPDATE")
    assert balance(db, "renamed") == (5, 6)
    train(db, "renamed", 1, unit="person")


def test_every_release_has_its_files_and_a_way_to_this_one(db):
    current = installed_version(db)
    versions = {dump.stem.removeprefix("dump-") for dump in RELEASES.glob("dump-*.sql")}
    paths = (
        "SELECT source FROM pg_extension_update_paths('dpsynth') WHERE target = %s AND path > ''"
    )
    assert versions == {current, *(source for (source,) in db.execute(paths, [current]))}
    for version in versions:
        assert (RELEASES / f"model-{version}.json").exists()
        assert (RELEASES / f"dpsynth--{version}.sql").exists()
        assert f"\n## {version}\n" in (PROJECT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(
    "file", sorted(PROJECT.glob("test/releases/model-*.json")), ids=lambda file: file.stem
)
def test_the_model_of_every_release_imports_and_gives_the_same_rows(scratch, file):
    frozen = json.loads(file.read_text())
    scratch.execute("SELECT dpsynth_import('m', %s)", [base64.b64decode(frozen["blob"])])
    sample = "SELECT array_agg(t::text) FROM dpsynth_sample(NULL::m, %s, %s) AS t"
    assert one(scratch, sample, len(frozen["rows"]), frozen["seed"]) == frozen["rows"]


@pytest.mark.parametrize("file", sorted(RELEASES.glob("schema-*.json")), ids=lambda file: file.stem)
def test_the_schema_of_every_release_imports_and_gives_the_same_rows(db, file):
    frozen = json.loads(file.read_text())
    db.execute("SELECT dpsynth_import('shop', %s)", [base64.b64decode(frozen["blob"])])
    for table, rows in frozen["rows"].items():
        assert one(db, f"SELECT ARRAY(SELECT t::text FROM shop.{table} AS t LIMIT 20)") == rows
