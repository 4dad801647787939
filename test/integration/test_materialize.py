"""Materialized tables, their refreshing and retraining."""

import re

import pytest
from psycopg import errors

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


@pytest.mark.parametrize("action", ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL"])
def test_a_refresh_leaves_children_alone_even_if_the_parent_shrinks(db, action):
    db.execute(f"""
        CREATE TABLE people (id int PRIMARY KEY, boss int REFERENCES people ON DELETE {action},
                             a int);
        INSERT INTO people SELECT i, nullif(i / 2, 0), i % 4 FROM generate_series(1, 1000) AS i;
        SELECT dpsynth_train('m', 'people', 3, method => 'mst', options => '{{"unit": null}}');
        SELECT dpsynth_materialize('m', 't');
        CREATE TABLE child (id int REFERENCES t ON DELETE {action});
        INSERT INTO child SELECT id FROM t WHERE id % 100 = 0""")
    children = db.execute("TABLE child").fetchall()
    before = value(db, CONTENTS)
    db.execute("SELECT dpsynth_refresh('t')")
    assert value(db, CONTENTS) != before
    assert value(db, "SELECT count(*) FROM t") == value(db, "SELECT count(*) FROM m")

    db.execute("DELETE FROM people WHERE id > 300; SELECT dpsynth_refresh('t', 3)")
    assert db.execute("SELECT id FROM child JOIN t USING (id) ORDER BY 1").fetchall() == children
    assert value(db, "SELECT count(*) FROM t WHERE boss NOT IN (SELECT id FROM t)") == 0
    assert value(db, "SELECT count(*) FROM t") < 600
    db.execute("DELETE FROM child; SELECT dpsynth_refresh('t')")
    assert value(db, "SELECT count(*) FROM t") == value(db, "SELECT count(*) FROM m")


def test_a_refresh_spares_children_that_the_owner_cannot_see(db, connect):
    role = new_role(db)
    owner = connect(user=role)
    owner.execute("""
        CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people SELECT generate_series(1, 500);
        SELECT dpsynth_train('m', 'people', 3, method => 'mst');
        SELECT dpsynth_materialize('m', 't')""")
    db.execute(
        "CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child TABLE t"
    )
    children = value(db, "SELECT count(*) FROM child")
    owner.execute("ALTER FOREIGN TABLE m OPTIONS (SET rows '10'); SELECT dpsynth_refresh('t')")
    assert value(db, "SELECT count(*) FROM child JOIN t USING (id)") == children > 10


DESCRIPTION = """
    SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attcollation, attgenerated,
            pg_get_expr(adbin, adrelid), attidentity, col_description(attrelid, attnum))::text
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %(t)s::regclass AND attnum > 0
    UNION SELECT (conname, pg_get_constraintdef(oid), obj_description(oid))::text
    FROM pg_constraint WHERE conrelid = %(t)s::regclass
    UNION SELECT (pg_get_indexdef(indexrelid), obj_description(indexrelid))::text
    FROM pg_index WHERE indrelid = %(t)s::regclass
    UNION SELECT obj_description(%(t)s::regclass)"""


def describe(session, table):
    rows = session.execute(DESCRIPTION, {"t": table})
    return {re.sub(r"\b(source|copy)\.", "", text or "") for (text,) in rows}


def test_a_table_is_defined_as_its_source_even_after_an_export(db):
    db.execute("""
        CREATE SCHEMA source; CREATE SCHEMA copy;
        CREATE TABLE source.staff (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            "E'mail %s" text COLLATE "POSIX" NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED,
            boss bigint REFERENCES source.staff ON DELETE SET NULL,
            pay numeric(8, 2) NOT NULL DEFAULT 10 CHECK (pay >= 0),
            yearly numeric GENERATED ALWAYS AS (pay * 12) STORED,
            team text DEFAULT 'new' CHECK (team IN ('new', 'o''ld')),
            token uuid DEFAULT gen_random_uuid(),
            hired date DEFAULT CURRENT_DATE CHECK (hired > '2000-01-13' AND hired <= CURRENT_DATE));
        CREATE INDEX by_pay ON source.staff (pay DESC NULLS LAST, hired)
            INCLUDE (team) WHERE pay > 5;
        CREATE INDEX by_team ON source.staff (lower(team) text_pattern_ops, team COLLATE "POSIX");
        CREATE INDEX hashed ON source.staff USING hash (boss);
        COMMENT ON TABLE source.staff IS 'Who''s here';
        COMMENT ON COLUMN source.staff.pay IS 'Monthly';
        COMMENT ON INDEX source.by_pay IS 'For payroll';
        COMMENT ON CONSTRAINT staff_pkey ON source.staff IS 'Badge';
        COMMENT ON CONSTRAINT staff_pay_check ON source.staff IS 'No debts';
        INSERT INTO source.staff ("E'mail %s", boss, pay, hired)
        SELECT i, nullif(i / 2, 0), i % 50, date '2020-01-01' + i FROM generate_series(1, 500) AS i;
        SET datestyle = 'SQL, DMY';
        SELECT dpsynth_train('m', 'source.staff', 3, method => 'mst', options => '{"unit": null}');
        RESET datestyle;
        SELECT dpsynth_import('moved', dpsynth_export('m'));
        SELECT dpsynth_materialize('moved', 'copy.staff', 700);
        SELECT dpsynth_refresh('copy.staff')""")
    assert describe(db, "copy.staff") == describe(db, "source.staff")
    hire = """INSERT INTO copy.staff ("E'mail %s") VALUES ('new') RETURNING id"""
    assert value(db, hire) == 701
    of_model = """SELECT attnotnull, col_description(attrelid, attnum), obj_description(attrelid)
                  FROM pg_attribute WHERE attrelid = 'moved'::regclass AND attname = 'pay'"""
    assert db.execute(of_model).fetchone() == (True, "Monthly", "Who's here")


def test_a_definition_follows_the_relation_and_leaves_out_users_code(db):
    db.execute("""
        CREATE FUNCTION odd(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
        CREATE TABLE people (id serial PRIMARY KEY, a int NOT NULL CHECK (a < 9),
                             b int DEFAULT odd(1), gone int, CONSTRAINT coded CHECK (odd(b) > 0));
        CREATE INDEX by_code ON people (odd(a)); CREATE INDEX by_gone ON people (gone);
        INSERT INTO people (a) SELECT i % 4 FROM generate_series(1, 500) AS i;
        SELECT dpsynth_train('m', 'people', 3, method => 'mst');
        ALTER FOREIGN TABLE m RENAME a TO z; ALTER FOREIGN TABLE m RENAME id TO a;
        ALTER FOREIGN TABLE m DROP gone;
        CREATE OR REPLACE FUNCTION odd(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN ASSERT false; END'""")
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    db.execute("SELECT dpsynth_materialize('m', 't', 20)")
    left_out = {warning.split()[-1].strip('"') for warning in warnings}
    assert left_out == {"b", "coded", "by_code", "by_gone"}
    rules = """SELECT pg_get_constraintdef(oid) FROM pg_constraint
               WHERE conrelid = 't'::regclass AND contype <> 'n' ORDER BY 1"""
    assert db.execute(rules).fetchall() == [("CHECK ((z < 9))",), ("PRIMARY KEY (a)",)]
    assert value(db, "INSERT INTO t (z) VALUES (1) RETURNING a") == 21


def test_retraining_lifts_the_rules_that_the_source_has_lost(db):
    db.execute("""
        CREATE TABLE people (a int NOT NULL CONSTRAINT small CHECK (a < 5),
                             b int CHECK (b > 0), c int);
        CREATE UNIQUE INDEX once ON people (c);
        INSERT INTO people SELECT i % 3, 1, i FROM generate_series(1, 1500) AS i;
        SELECT dpsynth_train('m', 'people', 3, method => 'mst');
        SELECT dpsynth_materialize('m', 't');
        ALTER TABLE people ALTER a DROP NOT NULL, DROP CONSTRAINT small; DROP INDEX once;
        UPDATE people SET a = nullif(a, 0) * 7, c = 1;
        SELECT dpsynth_refresh('t', 3)""")
    for table in ("m", "t"):
        assert value(db, f"SELECT count(*) FROM {table} WHERE a IS NULL") > 50
    with pytest.raises(errors.CheckViolation):
        db.execute("INSERT INTO t (b) VALUES (0)")


def test_children_take_the_keys_of_a_retrained_parent(db):
    db.execute("""
        CREATE TABLE people (id int PRIMARY KEY);
        INSERT INTO people SELECT generate_series(1, 3000);
        CREATE TABLE cards (id int PRIMARY KEY REFERENCES people); INSERT INTO cards TABLE people;
        CREATE TABLE uses (card int REFERENCES cards); INSERT INTO uses TABLE people;
        SELECT dpsynth_train('p', 'people', 2, method => 'mst');
        SELECT dpsynth_train('c', 'cards', 2, 1e-6, 'mst', '{"columns": {"id": {"parent": "p"}}}');
        SELECT dpsynth_train('u', 'uses', 2, 1e-6, 'mst',
                             '{"unit": null, "columns": {"card": {"parent": "c"}}}');
        CREATE TABLE saved AS SELECT dpsynth_export('p') AS blob;
        ALTER FOREIGN TABLE p RENAME TO renamed; SELECT dpsynth_materialize('renamed', 't');
        TRUNCATE people CASCADE; INSERT INTO people SELECT generate_series(1, 700)""")
    orphans = """SELECT (SELECT count(*) FROM c WHERE id NOT IN (SELECT id FROM renamed))
                      + (SELECT count(*) FROM u WHERE card NOT IN (SELECT id FROM c))"""
    db.execute("SELECT dpsynth_refresh('t', 2)")
    assert value(db, "SELECT count(*) FROM renamed") < 1500 < value(db, "SELECT count(*) FROM u")
    assert value(db, orphans) == 0
    db.execute("SELECT dpsynth_import('renamed', blob, true) FROM saved")
    assert value(db, orphans) == 0

    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    db.execute(f"ALTER FOREIGN TABLE c OWNER TO {new_role(db)}")
    db.execute("SELECT dpsynth_import('renamed', blob, true) FROM saved")
    assert any("public.c keeps the old keys" in warning for warning in warnings)


def test_retraining_follows_a_swap_and_a_rename(db):
    db.execute("""
        CREATE TABLE k AS SELECT 1 AS a FROM generate_series(1, 1000);
        SELECT dpsynth_train('m', 'k', 2, method => 'mst');
        SELECT dpsynth_materialize('m', 't', 99)""")
    load = "CREATE TABLE {} AS SELECT {} AS a FROM generate_series(1, 1000);"
    swap = "ALTER TABLE k RENAME TO k_old; ALTER TABLE k_new RENAME TO k"
    for change, expected in [
        (load.format("k_new", 2) + swap, 2),
        ("DROP TABLE k;" + load.format("k", 3), 3),
        ("ALTER TABLE k RENAME TO renamed; UPDATE renamed SET a = 4", 4),
    ]:
        db.execute(f"{change}; SELECT dpsynth_refresh('t', 2)")
        assert value(db, "SELECT mode() WITHIN GROUP (ORDER BY a) FROM t") == expected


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
    assert value(
        db, "SELECT (round(epsilon), priors) = (6, '1 earlier training') FROM dpsynth.models"
    )
    assert value(db, "SELECT array_agg(DISTINCT a) FROM v WHERE a IS NOT NULL") == [2]
    before = value(db, CONTENTS)
    with pytest.raises(errors.ConfigurationLimitExceeded):
        db.execute("SELECT dpsynth_refresh('t', retrain_epsilon => 9)")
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
