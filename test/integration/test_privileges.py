"""Every cell of the matrix in docs/privileges.md, and ways to get around it that must not work."""

import json
import re
from pathlib import Path

import pytest
from psycopg import errors

from spending import QUICK, balance, load, new_role, one, set_cap, total, train

ROLES = ["superuser", "owner", "trainer", "analyst", "stranger"]
OPTIONS = json.dumps(QUICK)
REPLACING = json.dumps(QUICK | {"replace": True})
SHOP_OPTIONS = """method => 'mst', options => '{"unit": "buyers"}'"""

# A role passes if the query returns a row.
PROBES = {
    "dpsynth_set_budget": "SELECT dpsynth_set_budget('t', 9)",
    "dpsynth_grant_budget": "SELECT dpsynth_grant_budget('t', 'pg_monitor')",
    "dpsynth_revoke_budget": "SELECT dpsynth_revoke_budget('t', 'pg_monitor')",
    "dpsynth_train": f"SELECT dpsynth_train('new', 't', 1, options => '{OPTIONS}')",
    "dpsynth_train, replacing the model": (
        f"SELECT dpsynth_train('m', 't', 1, options => '{REPLACING}')"
    ),
    "dpsynth_plan": "SELECT FROM dpsynth_plan('t', 1)",
    "dpsynth_train_schema": f"SELECT dpsynth_train_schema('synth', 'shop', 1, {SHOP_OPTIONS})",
    "dpsynth_train_schema_async": (
        f"SELECT dpsynth_train_schema_async('synth', 'shop', 1, {SHOP_OPTIONS})"
    ),
    "dpsynth_materialize_schema": "SELECT dpsynth_materialize_schema('shared', 'synth')",
    "dpsynth.scaled_rows": "SELECT FROM dpsynth.scaled_rows(NULL::m, 1, 0)",
    "dpsynth_plan_schema": f"SELECT FROM dpsynth_plan_schema('shop', 1, {SHOP_OPTIONS})",
    "dpsynth_train_async": "SELECT dpsynth_train_async('new', 't', 1)",
    "dpsynth_wait": "SELECT dpsynth_wait(1)",
    "dpsynth_cancel": "SELECT dpsynth_cancel(1)",
    "dpsynth_sample, by name": "SELECT FROM dpsynth_sample('m', 1) AS s(flag bool)",
    "dpsynth_sample, by row type": "SELECT FROM dpsynth_sample(NULL::m, 1)",
    "dpsynth_export": "SELECT dpsynth_export('m')",
    "dpsynth_import": "SELECT dpsynth_import('new', blob) FROM exported",
    "dpsynth_import, replacing the model": "SELECT dpsynth_import('m', blob, true) FROM exported",
    "dpsynth_drop": "SELECT dpsynth_drop('m')",
    "dpsynth_materialize": "SELECT dpsynth_materialize('m', 'new', 1)",
    "dpsynth_refresh": "SELECT dpsynth_refresh('plain')",
    "dpsynth_schedule": "SELECT dpsynth_schedule('plain', '@daily')",
    "dpsynth_unschedule": "SELECT dpsynth_unschedule('plain')",
    "dpsynth_compare": "SELECT FROM dpsynth_compare('t', 'm')",
    "dpsynth_compare_verbose": "SELECT FROM dpsynth_compare_verbose('t', 'm')",
    "dpsynth_compare_schema": "SELECT FROM dpsynth_compare_schema('public', 'twin')",
    "dpsynth_evaluate": "SELECT FROM dpsynth_evaluate('m')",
    "dpsynth_report": "SELECT dpsynth_report('m')",
    "dpsynth_report, with real statistics": (
        "SELECT WHERE pg_catalog.textlike(dpsynth_report('m'), '%holds real%')"
    ),
    "dpsynth_estimate": "SELECT FROM dpsynth_estimate('SELECT pg_catalog.count(*) FROM m')",
    "dpsynth_replicate": "SELECT dpsynth_replicate('m')",
    "dpsynth_replicate_async": "SELECT dpsynth_replicate_async('m')",
    "dpsynth_epsilon": "SELECT dpsynth_epsilon(1, 10, 1, 1e-6)",
    "the model's relation": "SELECT pg_catalog.count(*) FROM m",
    "dpsynth.models": "TABLE dpsynth.models",
    "dpsynth.columns": "TABLE dpsynth.columns",
    "dpsynth.metrics": "TABLE dpsynth.metrics",
    "dpsynth.estimated_errors": "TABLE dpsynth.estimated_errors",
    "dpsynth.estimate_errors": "SELECT dpsynth.estimate_errors('m')",
    "dpsynth.budgets": "TABLE dpsynth.budgets",
    "dpsynth.ledger": "TABLE dpsynth.ledger",
    "dpsynth.people": "TABLE dpsynth.people",
    "dpsynth.visible_people": "SELECT FROM dpsynth.visible_people()",
    "dpsynth.retrainings": "SELECT FROM dpsynth.retrainings('m', 1, '') WHERE retrainings_left > 0",
    "dpsynth.require_source_reader": "SELECT dpsynth.require_source_reader('plain')",
    "dpsynth.jobs_are_moving": "SELECT dpsynth.jobs_are_moving()",
    "dpsynth.jobs": "TABLE dpsynth.jobs",
    "dpsynth.materializations": "TABLE dpsynth.materializations",
    "dpsynth.may_read_source": "SELECT WHERE dpsynth.may_read_source('t', NULL)",
    "dpsynth.may_see_real_values": "SELECT WHERE dpsynth.may_see_real_values('m', 't', '{flag}')",
    "dpsynth.reads_foreign_table": "SELECT dpsynth.reads_foreign_table('t')",
    "dpsynth.visible_budgets": "SELECT FROM dpsynth.visible_budgets()",
    "dpsynth.visible_ledger": "SELECT FROM dpsynth.visible_ledger()",
    "dpsynth.model_columns": "SELECT FROM exported, dpsynth.model_columns(blob)",
    "dpsynth.find_job": "SELECT dpsynth.find_job(1)",
    "dpsynth.job_status": "SELECT dpsynth.job_status(1)",
    "dpsynth.is_held_up_by_this_session": "SELECT dpsynth.is_held_up_by_this_session(0)",
    "dpsynth.sample_rows": "SELECT FROM dpsynth.sample_rows(NULL::m, 1)",
    "dpsynth.cron_command": "SELECT dpsynth.cron_command(pg_catalog.gen_random_uuid())",
    "dpsynth.require_cron": "SELECT dpsynth.require_cron('plain', '@daily', 1, NULL)",
    "dpsynth.schedule_problem": "SELECT dpsynth.schedule_problem(NULL)",
    "dpsynth.refresh_on_schedule, without a job's token": (
        "SELECT dpsynth.refresh_on_schedule(pg_catalog.gen_random_uuid())"
    ),
    "dpsynth.create_table": "SELECT dpsynth.create_table('public.new', 'm', NULL)",
    (
        "those that alter a table: dpsynth.describe_relation, dpsynth.add_parts, "
        "dpsynth.drop_lapsed_rules, dpsynth.advance_sequences"
    ): """SELECT dpsynth.describe_relation('m', '{"comment": "new"}', false)""",
    (
        "those that compose SQL: dpsynth.column_names, dpsynth.present_names, "
        "dpsynth.name_beside, dpsynth.keys_match, dpsynth.needed_rows_query, "
        "dpsynth.rows_to_keep, dpsynth.allowed_expression, dpsynth.allowed_index_key, "
        "dpsynth.value_clause, "
        "dpsynth.index_key_list, dpsynth.index_statement, dpsynth.deferral_clause, "
        "dpsynth.foreign_key_action, dpsynth.foreign_key_statement, dpsynth.part_statement, "
        "dpsynth.rule_of, dpsynth.warn_left_out"
    ): "SELECT dpsynth.allowed_expression('m', 'flag')",
    "dpsynth.relation_id_in, dpsynth.relation_id_out": "SELECT 't'::dpsynth.relation_id",
    "dpsynth.role_id_in, dpsynth.role_id_out": "SELECT 'pg_monitor'::dpsynth.role_id",
}

# What a role may not see is refused as missing.
HIDDEN_AS = {
    "dpsynth_wait": errors.UndefinedObject,
    "dpsynth_cancel": errors.UndefinedObject,
    "dpsynth.find_job": errors.UndefinedObject,
    "dpsynth.refresh_on_schedule, without a job's token": errors.UndefinedObject,
}

# Everything of the extension that the role can use in any way.
REACHABLE = """
    SELECT oid::regproc::text FROM pg_proc
    WHERE (pronamespace = 'dpsynth'::regnamespace OR proname LIKE 'dpsynth%%')
      AND has_function_privilege(%(role)s, oid, 'EXECUTE')
    UNION SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'dpsynth'::regnamespace AND relkind IN ('r', 'v', 'S')
      AND has_table_privilege(%(role)s, oid, 'SELECT')
    UNION SELECT 'write to ' || oid::regclass FROM pg_class
    WHERE relnamespace = 'dpsynth'::regnamespace AND relkind IN ('r', 'v', 'S')
      AND has_table_privilege(%(role)s, oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
    UNION SELECT 'create in dpsynth' WHERE has_schema_privilege(%(role)s, 'dpsynth', 'CREATE')
"""


def documented_matrix():
    page = (Path(__file__).parents[2] / "docs/privileges.md").read_text().replace("`", "")
    rows = re.findall(r"^\| ([^|]+) \|((?: (?:yes|no) \|){5})$", page, re.MULTILINE)
    return {label: re.findall("yes|no", cells) for label, cells in rows}


def attempt(session, label):
    try:
        with session.transaction(force_rollback=True):
            return "yes" if session.execute(PROBES[label]).fetchall() else "no"
    except (errors.InsufficientPrivilege, HIDDEN_AS.get(label, errors.InsufficientPrivilege)):
        return "no"
    except errors.ObjectNotInPrerequisiteState as error:
        # The role got as far as needing pg_cron, which this cluster has not loaded.
        assert "pg_cron" in str(error)
        return "yes"


@pytest.fixture
def cast(db, connect):
    """The sessions of the five roles, around source t and model m."""
    names, sessions = {}, {"superuser": db}
    for role in ROLES[1:]:
        names[role], sessions[role] = new_role(db, connect)
    owner, trainer = sessions["owner"], sessions["trainer"]
    db.execute("CREATE SCHEMA shop; CREATE SCHEMA synth; GRANT ALL ON SCHEMA shop, synth TO PUBLIC")
    for table in ("t", "shop.buyers"):
        load(owner, table)
        owner.execute(f"GRANT SELECT ON {table} TO {names['trainer']}")
        owner.execute("SELECT dpsynth_grant_budget(%s, %s)", [table, names["trainer"]])
    job = one(trainer, f"SELECT dpsynth_train_async('m', 't', 1, options => '{OPTIONS}')")
    trainer.execute("SELECT dpsynth_wait(%s)", [job])
    trainer.execute(
        "SELECT dpsynth_materialize('m', 'plain', 5);"
        f"GRANT SELECT ON m TO {names['owner']}; GRANT SELECT ON m, plain TO {names['analyst']};"
        "CREATE TABLE exported AS SELECT dpsynth_export('m') AS blob;"
        "GRANT SELECT ON exported TO PUBLIC"
    )
    db.execute(f"""
        SELECT dpsynth_train_schema('shared', 'shop', 1, {SHOP_OPTIONS});
        GRANT SELECT ON shared.buyers TO {names["owner"]}, {names["trainer"]}, {names["analyst"]};
        GRANT USAGE ON SCHEMA shared TO PUBLIC""")
    db.execute(
        "CREATE SCHEMA twin CREATE TABLE t (flag bool) GRANT SELECT ON t TO PUBLIC;"
        "GRANT USAGE ON SCHEMA twin TO PUBLIC"
    )
    return sessions


def try_every_cell(cast):
    return {label: [attempt(cast[role], label) for role in ROLES] for label in PROBES}


def test_every_cell_of_the_matrix(cast):
    assert try_every_cell(cast) == documented_matrix()
    assert one(cast["superuser"], "SELECT count(*) FROM dpsynth.ledger") == 2 + 3 + 2 + 3


@pytest.mark.parametrize("default_privileges", [False, True])
def test_the_matrix_lists_all_that_a_role_can_reach(db, connect, default_privileges):
    name, _ = new_role(db, connect)
    if default_privileges:
        for kind in ("TABLES", "SEQUENCES", "FUNCTIONS", "SCHEMAS"):
            db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO PUBLIC, {name}")
        db.execute("DROP EXTENSION dpsynth; CREATE EXTENSION dpsynth")
    reachable = {row[0].removeprefix("public.") for row in db.execute(REACHABLE, {"role": name})}
    assert reachable == set(re.findall(r"dpsynth[._]\w+", " ".join(documented_matrix())))


def test_pg_write_all_data_cannot_edit_the_catalog(db, connect):
    name, writer = new_role(db, connect)
    db.execute(f"GRANT pg_write_all_data TO {name}")
    stores = "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'dpsynth'::regnamespace"
    for (store,) in db.execute(stores + " AND relkind = 'r'"):
        for statement in (f"DELETE FROM {store}", f"INSERT INTO {store} DEFAULT VALUES"):
            with pytest.raises(errors.InsufficientPrivilege, match="Only a superuser"):
                writer.execute(statement)


def test_reading_is_not_spending_and_spending_is_not_reading(db, connect):
    name, session = new_role(db, connect)
    group, _ = new_role(db, connect)
    load(db, "t")
    db.execute(f"GRANT {group} TO {name}; GRANT SELECT ON t TO {name}")
    session.execute("CREATE VIEW own AS TABLE t")
    for source in ("t", "own"):
        for action in (train, set_cap):
            with pytest.raises(errors.InsufficientPrivilege, match="privacy budget"):
                action(session, source, 1)

    db.execute(f"SELECT dpsynth_grant_budget('t', '{group}')")
    train(session, "own", 1)
    db.execute(f"BEGIN; SELECT dpsynth_revoke_budget('t', '{group}'); ROLLBACK")
    db.execute(f"REVOKE SELECT ON t FROM {name}")
    with pytest.raises(errors.InsufficientPrivilege, match="denied for table t"):
        train(session, "t", 1)
    db.execute(f"SELECT dpsynth_revoke_budget('t', '{group}'); GRANT SELECT ON t TO {name}")
    with pytest.raises(errors.InsufficientPrivilege, match="privacy budget"):
        train(session, "t", 1)
    assert balance(db, "t") == (1, 10)
    assert balance(session, "t") is None
    assert one(session, "SELECT count(*) FROM dpsynth.ledger") == 1


# Raises if it ever runs with a superuser's rights.
TRIPWIRE = """
    CREATE FUNCTION public.tripwire() RETURNS bool LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
        ASSERT NOT (SELECT rolsuper FROM pg_catalog.pg_roles
                    WHERE rolname OPERATOR(pg_catalog.=) current_user), 'ran as a superuser';
        RETURN true;
    END $$
"""


def plant_decoys(session):
    """Fills schema public with look-alikes of what the extension's SQL calls."""
    sources = (Path(__file__).parents[2] / "sql").glob("[0-9]*.sql")
    called = re.findall(r"\b([a-z_]+)\(", " ".join(path.read_text() for path in sources))
    types = ["text[]", "name[]", "bigint[]", "oid[]", "int[]", "regclass", "name", "oid"]
    overloads = """
        SELECT DISTINCT proname, arguments
        FROM pg_proc, unnest(ARRAY[oidvectortypes(proargtypes), 'text, name', 'text, name, name',
                                   'regclass, text'] || %s::text[]) AS arguments
        WHERE pronamespace = 'pg_catalog'::regnamespace AND proname = ANY (%s)
          AND arguments !~ 'any|internal|cstring|record'
    """
    body = "RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''a decoy was called''; END'"
    statements = [
        f'CREATE FUNCTION public."{name}"({arguments}) {body}'
        for name, arguments in session.execute(overloads, [types, called])
    ]
    for left in ("oid", "regclass", "regrole", "name", "text", "bigint"):
        for right in ("oid", "regclass", "int", "text", "bigint"):
            statements.append(f"CREATE FUNCTION public.decoy({left}, {right}) {body}")
            statements += [
                f"CREATE OPERATOR public.{operator} "
                f"(FUNCTION = public.decoy, LEFTARG = {left}, RIGHTARG = {right})"
                for operator in ("=", "<>", "||")
            ]
    session.execute(";".join(statements))


def test_a_hostile_search_path_changes_no_cell(cast):
    plant_decoys(cast["stranger"])
    for session in cast.values():
        session.execute("SET search_path = public, pg_temp, pg_catalog")
        for catalog in ("pg_class", "pg_inherits", "pg_roles", "pg_extension", "pg_attribute"):
            session.execute(f"CREATE TEMP TABLE {catalog} ()")
    assert try_every_cell(cast) == documented_matrix()


def test_create_extension_binds_to_nothing_that_users_planted(db, connect):
    name, stranger = new_role(db, connect)
    db.execute("DROP EXTENSION dpsynth")
    plant_decoys(stranger)
    db.execute("CREATE EXTENSION dpsynth")
    # Without CASCADE, this fails if anything depends on a decoy.
    db.execute(f"DROP OWNED BY {name}")
    assert one(db, "SELECT count(*) FROM dpsynth.models") == 0


def test_a_views_functions_and_policies_run_as_the_trainer(db, connect):
    _, trainer = new_role(db, connect)
    load(trainer, "t")
    trainer.execute(TRIPWIRE)
    trainer.execute(
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
        "CREATE POLICY watched ON t USING (tripwire());"
        "CREATE VIEW v AS SELECT flag FROM t WHERE tripwire()"
    )
    set_cap(trainer, "v", 5)
    train(trainer, "v", 1, model="m")
    job = one(trainer, f"SELECT dpsynth_train_async('n', 'v', 1, options => '{OPTIONS}')")
    trainer.execute("SELECT dpsynth_wait(%s)", [job])
    assert balance(db, "v") == (total(1, 1), 5)
    with pytest.raises(errors.AssertFailure):
        db.execute("TABLE v")


def test_a_non_private_model_is_logged_not_counted_and_as_secret_as_its_source(cast):
    owner, trainer, analyst = cast["owner"], cast["trainer"], cast["analyst"]
    set_cap(owner, "t", 0)
    trainer.execute(
        "SELECT dpsynth_train('bare', 't', 'Infinity', method => 'smote');"
        "GRANT SELECT ON bare TO PUBLIC; CREATE VIEW over_bare AS TABLE bare;"
        "GRANT SELECT ON over_bare TO PUBLIC"
    )
    assert balance(owner, "t") == (1, 0)
    logged = "SELECT epsilon FROM dpsynth.ledger WHERE model = 'bare' AND NOT private"
    assert one(owner, logged) == float("inf")

    def readers(query):
        return [role for role in ROLES if succeeds(cast[role], query)]

    ways_in = [
        "TABLE bare",
        "TABLE over_bare",
        "SELECT FROM dpsynth_sample(NULL::bare, 1)",
        "SELECT dpsynth_export('bare')",
        "SELECT FROM dpsynth.models WHERE NOT private AND weights IS NOT NULL",
    ]
    assert [readers(query) for query in ways_in] == [["superuser", "owner", "trainer"]] * 5
    assert one(analyst, "SELECT count(*) FROM dpsynth.models WHERE NOT private") == 1
    owner.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert [readers(query) for query in ways_in] == [["superuser", "owner"]] * 5
    owner.execute("DROP TABLE t")
    assert [readers(query) for query in ways_in] == [["superuser", "trainer"]] * 5


def test_the_planner_keeps_the_size_of_a_non_private_model_secret(db, connect):
    db.execute("CREATE TABLE t AS SELECT i AS a FROM generate_series(1, 4321) AS i")
    db.execute("SELECT dpsynth_train('bare', 't', 'Infinity', method => 'smote')")
    _, stranger = new_role(db, connect)
    stranger.execute("SET debug_print_plan = on; SET client_min_messages = log")
    plans = []
    stranger.add_notice_handler(lambda notice: plans.append(notice.message_detail))
    assert not succeeds(stranger, "TABLE bare")
    assert plans and not any(":plan_rows 4321" in plan for plan in plans)


def test_a_non_private_model_of_a_foreign_table_stays_with_its_owner(db, connect, new_cluster):
    remote = new_cluster()
    load(remote.connect(), "t")
    name, unmapped = new_role(db, connect)
    db.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{remote.host}', dbname 'postgres');
        CREATE USER MAPPING FOR postgres SERVER remote;
        CREATE TABLE whole (flag bool, person int) PARTITION BY LIST (flag);
        CREATE FOREIGN TABLE t PARTITION OF whole DEFAULT SERVER remote;
        CREATE VIEW v WITH (security_invoker) AS TABLE whole;
        GRANT SELECT ON t, whole, v TO {name}""")
    for source in ("t", "whole", "v"):
        model = f"bare_{source}"
        db.execute("SELECT dpsynth_train(%s, %s, 'Infinity', method => 'smote')", [model, source])
        db.execute(f"GRANT SELECT ON {model} TO {name}")
        with pytest.raises(errors.UndefinedObject, match="user mapping"):
            unmapped.execute(f"TABLE {source}")
        assert succeeds(db, f"TABLE {model}") and not succeeds(unmapped, f"TABLE {model}")


def succeeds(session, query):
    try:
        return bool(session.execute(query).fetchall())
    except errors.InsufficientPrivilege:
        return False
