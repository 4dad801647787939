"""Materialized tables, retraining and schedules."""

import re

import pytest
from psycopg import errors

from clusters import wait_until
from trainings import QUICK, create_people, epsilon_spent, new_role, value

CONTENTS = "SELECT string_agg(t::text, '') FROM t"


def train(session):
    create_people(session)
    session.execute(f"SELECT dpsynth_train('m', 'people', 1, {QUICK})")


def test_a_refresh_is_free_and_disturbs_nobody(db, connect):
    train(db)
    analyst = new_role(db)
    assert value(db, "SELECT dpsynth_materialize('m', 't', 500)") == "t"
    db.execute(f"""
        CREATE INDEX ON t (a); CREATE VIEW v AS TABLE t; GRANT SELECT ON t, v TO {analyst};
        ALTER TABLE t ADD id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY""")
    reader = connect(user=analyst, options="-c lock_timeout=1s")
    contents = "SELECT string_agg(a::text, '') FROM v"
    before = value(reader, contents)
    with db.transaction():
        db.execute("SELECT dpsynth_refresh('t')")
        assert value(reader, contents) == before
    assert value(reader, contents) != before
    assert value(reader, "SELECT count(*) FROM t") == 500
    assert epsilon_spent(db) == 1
    for function in ("dpsynth_refresh", "dpsynth_unschedule"):
        with pytest.raises(errors.InsufficientPrivilege):
            reader.execute(f"SELECT {function}('t')")


def test_odd_names_default_size_and_an_ordinary_materialized_view(db):
    train(db)
    db.execute("""
        CREATE SCHEMA "a b"; SELECT dpsynth_materialize('m', '"a b"."t''; %s"');
        ALTER FOREIGN TABLE m RENAME TO "M 2"; ALTER TABLE "a b"."t'; %s" DROP b;
        SELECT dpsynth_refresh(target) FROM dpsynth.materializations;
        CREATE MATERIALIZED VIEW ordinary AS TABLE "M 2"; REFRESH MATERIALIZED VIEW ordinary""")
    counts = [value(db, f"SELECT count(*) FROM {name}") for name in ('"a b"."t\'; %s"', "ordinary")]
    assert counts == [value(db, 'SELECT count(*) FROM "M 2"')] * 2


def test_mistakes_leave_nothing_behind(db, connect):
    train(db)
    for call, error in [
        ("dpsynth_materialize('people', 't', 5)", errors.WrongObjectType),
        ("dpsynth_materialize('m', 'people', 5)", errors.DuplicateTable),
        ("dpsynth_materialize('m', 't', -1)", errors.DataError),
        ("dpsynth_materialize('m', NULL, 5)", errors.NullValueNotAllowed),
        ("dpsynth_materialize('m', 'pg_temp.t', 5)", errors.FeatureNotSupported),
        ("dpsynth_materialize('m', 't', 5, retrain_epsilon => 1)", errors.InvalidParameterValue),
        ("dpsynth_refresh('people')", errors.WrongObjectType),
    ]:
        with pytest.raises(error):
            db.execute(f"SELECT {call}")
    with pytest.raises(errors.InsufficientPrivilege):
        connect(user=new_role(db)).execute("SELECT dpsynth_materialize('m', 't', 5)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="shared_preload_libraries"):
        db.execute("SELECT dpsynth_materialize('m', 't', 5, '@daily')")
    assert value(db, "SELECT count(*) FROM dpsynth.materialization_store") == 0
    assert value(db, "SELECT count(*) FROM people") == 1000

    db.execute("SELECT dpsynth_materialize('m', 't', 5); DROP FOREIGN TABLE m")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="dropped"):
        db.execute("SELECT dpsynth_refresh('t')")
    assert value(db, "SELECT count(*) FROM t") == 5


def test_a_refresh_keeps_foreign_keys_to_the_table(db):
    train(db)
    db.execute("""
        SELECT dpsynth_materialize('m', 't', 1); ALTER TABLE t DROP a, DROP b, ADD id int UNIQUE;
        ALTER TABLE t ADD a int, ALTER id SET DEFAULT 1; UPDATE t SET id = 1;
        CREATE TABLE child (id int REFERENCES t (id)); INSERT INTO child VALUES (1);
        SELECT dpsynth_refresh('t')""")
    assert value(db, "SELECT count(*) FROM child JOIN t USING (id)") == 1


def test_a_private_table_never_gets_rows_that_are_not(db):
    train(db)
    db.execute("""
        SELECT dpsynth_materialize('m', 't', 50);
        SELECT dpsynth_train('m', 'people', 'Infinity', method => 'smote',
                             options => '{"replace": true}');
        SELECT dpsynth_materialize('m', 'secret', 50); SELECT dpsynth_refresh('secret')""")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="no longer private"):
        db.execute("SELECT dpsynth_refresh('t')")
    marked = "SELECT array_agg(private ORDER BY id) FROM dpsynth.materializations"
    assert value(db, marked) == [True, False]


def test_triggers_run_as_the_tables_owner(db, connect):
    train(db)
    role = new_role(db)
    db.execute(f"GRANT SELECT ON m TO {role}")
    owner = connect(user=role)
    owner.execute("""
        SELECT dpsynth_materialize('m', 't', 5);
        CREATE TABLE seen (who name);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO public.seen VALUES (current_user); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT OR DELETE ON t EXECUTE FUNCTION note()""")
    db.execute("SELECT dpsynth_refresh('t')")
    assert db.execute("TABLE seen").fetchall() == [(role,), (role,)]

    owner.execute("""CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED
                     FOR EACH ROW EXECUTE FUNCTION note()""")
    with pytest.raises(errors.InsufficientPrivilege, match="deferred trigger"):
        db.execute("SELECT dpsynth_refresh('t')")
    with pytest.raises(errors.InsufficientPrivilege, match="must be owner"):
        owner.execute("SELECT dpsynth_refresh('t', retrain_epsilon => 1)")


def test_a_refresh_calls_no_overload_that_a_stranger_planted(db, connect):
    train(db)
    db.execute("SELECT dpsynth_materialize('m', 't', 5)")
    connect(user=new_role(db)).execute("""
        CREATE FUNCTION public.dpsynth_sample(m, int) RETURNS SETOF m LANGUAGE plpgsql
            AS 'BEGIN RAISE ''ran as %'', current_user; END'""")
    db.execute("SELECT dpsynth_refresh('t')")
    assert value(db, "SELECT count(*) FROM t") == 5


def test_retraining_keeps_the_options_and_stops_at_the_cap(db):
    create_people(db)
    db.execute("""
        SELECT dpsynth_train('m', 'people', 1, options =>
            '{"epochs": 1, "columns": {"a": {"categories": [2]}}}');
        SELECT dpsynth_materialize('m', 't', 200); CREATE VIEW v AS TABLE m""")
    db.execute("SELECT dpsynth_refresh('t', retrain_epsilon => 6)")
    assert value(db, "SELECT epsilon FROM dpsynth.models") == 6
    assert value(db, "SELECT array_agg(DISTINCT a) FROM v WHERE a IS NOT NULL") == [2]
    before = value(db, CONTENTS)
    with pytest.raises(errors.ConfigurationLimitExceeded, match=r"\b3\b"):
        db.execute("SELECT dpsynth_refresh('t', retrain_epsilon => 6)")
    assert (value(db, CONTENTS), epsilon_spent(db)) == (before, 7)


def test_retraining_reads_the_rows_that_the_training_did(db, connect):
    create_people(db)
    role = new_role(db)
    db.execute(f"""
        ALTER TABLE people ENABLE ROW LEVEL SECURITY; GRANT SELECT ON people TO {role};
        CREATE POLICY tenant ON people
            USING (a = coalesce(current_setting('app.tenant', true)::int, a));
        SELECT dpsynth_set_budget('people', 200), dpsynth_grant_budget('people', '{role}')""")
    connect(user=role, options="-c app.tenant=0").execute(
        f"SELECT dpsynth_train('m', 'people', 1, {QUICK}); SELECT dpsynth_materialize('m', 't')"
    )
    for options in ("", "-c app.tenant=1"):
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="app.tenant"):
            connect(user=role, options=options).execute("SELECT dpsynth_refresh('t', 100)")
    connect(user=role, options="-c app.tenant=0").execute("SELECT dpsynth_refresh('t', 100)")
    assert 200 < value(db, "SELECT count(*) FROM t") < 300
    with pytest.raises(errors.InsufficientPrivilege, match="only its owner"):
        db.execute("SELECT dpsynth_refresh('t', 1)")


def test_an_applications_settings_are_not_stored(db, connect):
    create_people(db)
    db.execute(f"""
        SET app.key = 'hunter2'; SET dpsynth.threads = 2;
        CREATE VIEW keyed AS SELECT a FROM people WHERE current_setting('app.key') <> '';
        SELECT dpsynth_set_budget('keyed', 5);
        SELECT dpsynth_train('of_view', 'keyed', 1, {QUICK});
        SELECT dpsynth_train('m', 'people', 1, {QUICK}); SELECT dpsynth_materialize('m', 't', 5)""")
    stored = value(db, "SELECT string_agg(r::text, '') FROM dpsynth.recipe_store AS r")
    assert "dpsynth.threads=2" in stored and "hunter2" not in stored
    # The table's rows do not depend on the setting, so any session may retrain.
    connect().execute("SELECT dpsynth_refresh('t', 1)")


@pytest.fixture
def cron_cluster(new_cluster, scratch):
    if not value(scratch, "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("this PostgreSQL has no pg_cron")
    settings = {"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"}
    cluster = new_cluster(settings | {"max_worker_processes": 16})
    cluster.connect().execute("CREATE EXTENSION dpsynth")
    return cluster


def run_hint(session, failure):
    session.execute(re.search("run: (.*)", failure.value.diag.message_hint)[1])


def test_pg_cron_refreshes_and_retrains_until_unscheduled(cron_cluster):
    admin = cron_cluster.connect()
    owner = cron_cluster.connect(user=new_role(admin))
    train(owner)
    call = "SELECT dpsynth_materialize('m', 'early', 200, '@reboot', retrain_epsilon => 2)"
    for error in (errors.ObjectNotInPrerequisiteState, errors.InsufficientPrivilege):
        with pytest.raises(error) as failure:
            owner.execute(call)
        run_hint(admin, failure)
    with pytest.raises(errors.InvalidParameterValue, match="invalid schedule"):
        owner.execute("SELECT dpsynth_materialize('m', 't', 5, 'sometimes')")

    # Every other schedule would have the test wait for a full minute.
    owner.execute(f"{call}; ALTER TABLE early RENAME TO t")
    before = value(owner, CONTENTS)
    cron_cluster.stop()
    cron_cluster.start()
    admin = cron_cluster.connect()
    wait_until(lambda: value(admin, CONTENTS) != before)
    assert value(admin, "SELECT epsilon FROM dpsynth.models") == 2

    assert value(admin, "SELECT dpsynth_unschedule('t')")
    assert not value(admin, "SELECT dpsynth_unschedule('t')")
    admin.execute("""
        SELECT dpsynth_materialize('m', name, 5, '@yearly') FROM unnest('{u,v}'::text[]) AS name;
        DROP TABLE u""")
    assert value(admin, "SELECT count(*) FROM cron.job") == 1
    admin.execute("SELECT dpsynth_drop('m')")
    assert value(admin, "SELECT count(*) FROM cron.job") == 0


def test_from_another_database_the_hint_is_what_to_run(cron_cluster):
    admin = cron_cluster.connect()
    admin.execute("CREATE DATABASE other")
    other = cron_cluster.connect(dbname="other")
    other.execute("CREATE EXTENSION dpsynth")
    train(other)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="another database") as failure:
        other.execute("SELECT dpsynth_materialize('m', 't', 200, '@reboot')")
    other.execute("SELECT dpsynth_materialize('m', 't', 200)")
    before = value(other, CONTENTS)
    run_hint(admin, failure)
    cron_cluster.stop()
    cron_cluster.start()
    other = cron_cluster.connect(dbname="other")
    wait_until(lambda: value(other, CONTENTS) != before)
