"""One budget through partitions, renames, reloads and changes of owner."""

import pytest
from psycopg import errors

from spending import balance, load, new_role, one, refused, set_cap, total, train

PARTITIONED = "CREATE TABLE whole (flag bool, person int) PARTITION BY LIST (flag)"
COPY = "CREATE TABLE fresh AS TABLE s.t;"

# Each script starts from s.t, and ends with its rows in the table that is named second.
MOVES = {
    "rename": ("ALTER TABLE s.t RENAME TO u", "s.u"),
    "set schema": ("ALTER TABLE s.t SET SCHEMA public", "t"),
    "reload": ("DROP TABLE s.t; CREATE TABLE s.t (flag bool)", "s.t"),
    "reload the schema": ("DROP SCHEMA s CASCADE; CREATE SCHEMA s CREATE TABLE t (a bool)", "s.t"),
    "rename, reload": (
        "ALTER INDEX s.t RENAME TO u; DROP TABLE s.u; SELECT true AS flag INTO s.u",
        "s.u",
    ),
    "rename the schema, reload": (
        "ALTER SCHEMA s RENAME TO z; DROP TABLE z.t; CREATE TABLE z.t (flag bool)",
        "z.t",
    ),
    "swap": (
        COPY + "ALTER TABLE s.t RENAME TO old; ALTER TABLE fresh RENAME TO t;"
        "ALTER TABLE t SET SCHEMA s; DROP TABLE s.old; ALTER TABLE s.t RENAME TO last",
        "s.last",
    ),
    "swap schemas": (
        "CREATE SCHEMA staging; CREATE TABLE staging.t AS TABLE s.t;"
        "ALTER SCHEMA s RENAME TO old; ALTER SCHEMA staging RENAME TO s",
        "s.t",
    ),
    "attach": (PARTITIONED + "; ALTER TABLE whole ATTACH PARTITION s.t DEFAULT", "whole"),
    "attach, move the rows on, detach": (
        PARTITIONED + "; ALTER TABLE whole ATTACH PARTITION s.t FOR VALUES IN (true, false);"
        "CREATE TABLE rest PARTITION OF whole DEFAULT; UPDATE whole SET flag = NULL;"
        "ALTER TABLE whole DETACH PARTITION rest; DROP TABLE whole",
        "rest",
    ),
    "inherit": ("CREATE TABLE parent (flag bool); ALTER TABLE s.t INHERIT parent", "parent"),
    "inherit beside it, and leave": (
        "CREATE TABLE parent (flag bool); CREATE TABLE sibling () INHERITS (parent);"
        "ALTER TABLE s.t INHERIT parent; ALTER TABLE sibling NO INHERIT parent",
        "sibling",
    ),
    "second parent": (
        "CREATE TABLE other (); CREATE TABLE child () INHERITS (s.t, other)",
        "other",
    ),
    "as a replica, on an old snapshot": (
        "SET session_replication_role = replica; ALTER TABLE s.t RENAME TO u; DROP TABLE s.u;"
        "CREATE TABLE s.u (flag bool)",
        "s.u",
    ),
}


@pytest.mark.parametrize("move", MOVES)
def test_spend_and_cap_follow_the_rows(db, connect, move):
    script, result = MOVES[move]
    db.execute("CREATE SCHEMA s")
    load(db, "s.t")
    if "old snapshot" in move:
        db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    spender = connect()
    set_cap(spender, "s.t", 3)
    train(spender, "s.t", 2)
    db.execute(script)
    assert balance(db, result) == (2, 3)
    refused(db, result, 2.5)


def test_partitions_share_one_budget_and_keep_it_when_detached(db):
    db.execute(
        PARTITIONED + "; CREATE TABLE yes PARTITION OF whole FOR VALUES IN (true);"
        "CREATE TABLE others PARTITION OF whole FOR VALUES IN (false) PARTITION BY LIST (person);"
        "CREATE TABLE leaf PARTITION OF others DEFAULT"
    )
    set_cap(db, "yes", 5)
    train(db, "yes", 1)
    train(db, "leaf", 2)
    assert db.execute("SELECT source::text, epsilon_spent FROM dpsynth.budgets").fetchall() == [
        ("whole", total(1, 2))
    ]
    assert db.execute("SELECT source::text, trained_on FROM dpsynth.ledger").fetchall() == [
        ("whole", "public.yes"),
        ("whole", "public.leaf"),
    ]
    db.execute("ALTER TABLE whole DETACH PARTITION yes CONCURRENTLY")
    train(db, "yes", 1.5)
    assert (balance(db, "yes"), balance(db, "whole")) == ((total(1, 2, 1.5), 5), (total(1, 2), 5))
    db.execute("ALTER TABLE whole ATTACH PARTITION yes FOR VALUES IN (true)")
    assert balance(db, "whole") == (total(1, 2, 1.5), 5)


def test_an_attached_cap_holds_until_the_owner_sets_another(db):
    db.execute(PARTITIONED)
    load(db, "t")
    set_cap(db, "t", 1)
    set_cap(db, "whole", 50)
    db.execute("ALTER TABLE whole ATTACH PARTITION t DEFAULT")
    assert balance(db, "whole") == (0, 1)
    set_cap(db, "whole", 40)
    assert balance(db, "whole") == (0, 40)


def test_a_reload_keeps_cap_spenders_and_ledger(db):
    load(db, "t")
    set_cap(db, "t", 50)
    db.execute("SELECT dpsynth_grant_budget('t', 'pg_monitor')")
    train(db, "t", 20, model="m")
    shown = """SELECT source::text, source_name, epsilon_cap - epsilon_spent, spenders
               FROM dpsynth.budgets"""
    for _ in range(3):
        db.execute("DROP TABLE t")
        assert db.execute(shown).fetchall() == [(None, "public.t", 30, ["pg_monitor"])]
        assert one(db, "SELECT source FROM dpsynth.ledger") is None
        load(db, "t")
        assert db.execute(shown).fetchall() == [("t", "public.t", 30, ["pg_monitor"])]
        assert one(db, "SELECT source::text FROM dpsynth.ledger") == "t"
    assert one(db, "SELECT count(*) FROM dpsynth.link_store") == 2


def test_both_sides_of_a_swap_draw_on_one_budget(db):
    load(db, "staged")
    load(db, "t")
    train(db, "staged", 1)
    train(db, "t", 2)
    db.execute("ALTER TABLE t RENAME TO old; ALTER TABLE staged RENAME TO t")
    train(db, "t", 4)
    assert (balance(db, "t"), balance(db, "old")) == ((total(1, 2, 4), 10), (total(2, 4), 10))


def test_taking_another_owners_name_gives_no_hold_on_their_budget(db, connect):
    _, owner = new_role(db, connect)
    stranger_name, stranger = new_role(db, connect)
    load(owner, "t")
    set_cap(owner, "t", 20)
    train(owner, "t", 4)
    owner.execute("ALTER TABLE t RENAME TO kept")
    load(stranger, "t")
    assert balance(stranger, "t") == (4, 10)
    set_cap(stranger, "t", 1000)
    stranger.execute("SELECT dpsynth_grant_budget('t', %s)", [stranger_name])
    train(stranger, "t", 500)
    assert balance(owner, "kept") == (4, 20)
    owner.execute("GRANT SELECT ON kept TO PUBLIC")
    with pytest.raises(errors.InsufficientPrivilege, match="spend"):
        train(stranger, "kept", 1)


def test_a_budget_passes_to_a_new_owner(db, connect):
    _, former = new_role(db, connect)
    heir_name, heir = new_role(db, connect)
    load(former, "t")
    set_cap(former, "t", 20)
    former.execute("DROP TABLE t")
    load(former, "t")
    db.execute(f"ALTER TABLE t OWNER TO {heir_name}")
    assert balance(heir, "t") == (0, 20)
    heir.execute("ALTER TABLE t RENAME TO kept")
    load(former, "t")
    set_cap(former, "t", 1000)
    assert balance(heir, "kept") == (0, 20)


@pytest.mark.parametrize("first", ["former", "heir"])
def test_a_budget_follows_reassign_owned(db, connect, first):
    former_name, former = new_role(db, connect)
    heir_name, heir = new_role(db, connect)
    load(former, "old")
    set_cap(former, "old", 20)
    former.execute("DROP TABLE old")
    load(former, "old")
    former.execute("ALTER TABLE old RENAME TO t; DROP TABLE t")
    load(former, "t")
    db.execute(f"REASSIGN OWNED BY {former_name} TO {heir_name}")
    if first == "heir":
        heir.execute("DROP TABLE t")
    load(former, "old")
    set_cap(former, "old", 1000)
    if first == "heir":
        load(heir, "t")
    assert balance(heir, "t") == (0, 20)


def test_links_grow_with_the_partitions_and_not_with_their_square(db):
    db.execute("CREATE TABLE whole (flag bool, person int) PARTITION BY LIST (person)")
    for number in range(12):
        db.execute(f"CREATE TABLE part_{number} (LIKE whole)")
        set_cap(db, f"part_{number}", 3 + number)
        db.execute(f"ALTER TABLE whole ATTACH PARTITION part_{number} FOR VALUES IN ({number})")
    train(db, "whole", 1)
    assert one(db, "SELECT count(*) FROM dpsynth.link_store") <= 3 * 12 + 1
    db.execute("ALTER TABLE whole DETACH PARTITION part_11")
    assert balance(db, "part_11") == (1, 3)


def test_a_partitions_owner_does_not_control_the_budget(db, connect):
    name, tenant = new_role(db, connect)
    db.execute(f"{PARTITIONED}; CREATE TABLE t PARTITION OF whole DEFAULT")
    db.execute(f"ALTER TABLE t OWNER TO {name}")
    set_cap(db, "whole", 2)
    for action in (set_cap, train):
        with pytest.raises(errors.InsufficientPrivilege):
            action(tenant, "t", 1)
    db.execute("ALTER TABLE whole DETACH PARTITION t")
    set_cap(tenant, "t", 1000)
    assert balance(db, "whole") == (0, 2)


def test_temporary_tables_of_different_roles_are_apart(db, connect):
    _, other = new_role(db, connect)
    same_role = connect()
    for session in (db, other, same_role):
        load(session, "t", temporary=True)
    train(db, "t", 9)
    train(other, "t", 9)
    refused(same_role, "t", 9)


def test_the_unit_follows_renames_and_views_and_is_never_mixed(db):
    load(db, "t")
    db.execute("ALTER TABLE t ADD other int")
    train(db, "t", 1, unit="person")
    db.execute("ALTER TABLE t RENAME person TO who; ALTER TABLE t RENAME other TO person")
    db.execute(
        "CREATE VIEW v AS SELECT flag, a AS b, a / 2 AS half FROM (SELECT flag, who AS a FROM t) s"
    )
    train(db, "v", 1, unit="b")
    for source, options, message in [
        ("t", {}, 'protecting unit "who", not single rows'),
        ("t", {"unit": "person"}, 'protecting unit "who", not unit "person"'),
        ("v", {"unit": "half"}, "not a plain column"),
    ]:
        with pytest.raises(errors.InvalidParameterValue, match=message):
            train(db, source, 1, **options)
    assert db.execute("SELECT unit, epsilon_spent FROM dpsynth.budgets").fetchall() == [
        ("who", total(1, 1))
    ]


def test_dropping_and_renaming_leave_the_catalog_right(db, connect):
    name, owner = new_role(db, connect)
    db.execute(f"CREATE SCHEMA s AUTHORIZATION {name}")
    load(owner, "t")
    for model in ("s.kept", "s.dropped", "last"):
        train(owner, "t", 1, model=model)
    models = "SELECT model::text, source::text FROM dpsynth.models ORDER BY 1"
    stored = """
        SELECT ARRAY[(SELECT count(*) FROM dpsynth.model_store),
                     (SELECT count(*) FROM dpsynth.metric_store),
                     (SELECT count(*) FROM dpsynth.recipe_store),
                     (SELECT count(*) FROM dpsynth.materialization_store)]
    """
    owner.execute("SELECT dpsynth_materialize('last', 's.plain', 1)")

    owner.execute("DROP FOREIGN TABLE s.dropped; ALTER TABLE s.kept RENAME TO m")
    db.execute("ALTER SCHEMA s RENAME TO z; ALTER TABLE t RENAME TO u")
    assert db.execute(models).fetchall() == [("last", "u"), ("z.m", "u")]
    assert one(db, stored) == [2, 2, 2, 1]
    owner.execute("DROP TABLE u; DROP SCHEMA z CASCADE")
    assert db.execute(models).fetchall() == [("last", None)]
    assert one(db, stored) == [1, 1, 1, 0]
    db.execute(f"DROP OWNED BY {name}; DROP ROLE {name}")
    assert one(db, stored) == [0, 0, 0, 0]
    assert (
        db.execute("SELECT source, charged_by FROM dpsynth.ledger").fetchall() == [(None, name)] * 3
    )
    assert db.execute("SELECT source_name, epsilon_spent FROM dpsynth.budgets").fetchall() == [
        ("public.u", total(1, 1, 1))
    ]


def test_a_source_dropped_on_an_old_snapshot_is_shown_as_gone(db, connect):
    load(db, "t")
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    train(connect(), "t", 9)
    db.execute("DROP TABLE t; COMMIT")
    for view in ("models", "ledger", "budgets", "people"):
        assert db.execute(f"SELECT source FROM dpsynth.{view}").fetchall() == [(None,)], view
    load(db, "t")
    assert balance(db, "t") == (9, 10)


def test_unrelated_ddl_works_and_waits_for_nobody(db, connect):
    load(db, "t")
    train(db, "t", 1)
    db.execute("BEGIN; ALTER TABLE t RENAME TO u; DROP TABLE u")
    _, stranger = new_role(connect(), connect)
    for statement in [
        "SET lock_timeout = '5s'",
        PARTITIONED,
        "CREATE TABLE part PARTITION OF whole DEFAULT",
        "CREATE TABLE IF NOT EXISTS part ()",
        "ALTER TABLE IF EXISTS missing ADD a int",
        "CREATE INDEX CONCURRENTLY i ON part (person)",
        "ALTER INDEX i RENAME TO j",
        "DROP INDEX CONCURRENTLY j",
        "ALTER TABLE whole RENAME person TO who",
        "CREATE MATERIALIZED VIEW mv AS TABLE whole",
        "DROP TABLE whole CASCADE",
    ]:
        stranger.execute(statement)
    assert one(db, "SELECT count(DISTINCT relation_name) FROM dpsynth.link_store") == 2


def test_drop_extension_leaves_nothing_behind(db):
    load(db, "t")
    train(db, "t", 1, model="m")
    db.execute("DROP EXTENSION dpsynth CASCADE")
    db.execute("ALTER TABLE t RENAME TO u; DROP TABLE u")
    assert one(db, "SELECT to_regnamespace('dpsynth') IS NULL AND to_regclass('m') IS NULL")
    assert one(db, "SELECT count(*) FROM pg_event_trigger") == 0


def test_a_temporary_model_leaves_no_metrics_behind(db):
    load(db, "t")
    train(db, "t", 1, model="pg_temp.passing")
    db.execute("DISCARD TEMP")
    train(db, "t", 1, model="m")
    for store in ("model_store", "metric_store", "recipe_store"):
        assert db.execute(f"SELECT model::text FROM dpsynth.{store}").fetchall() == [("public.m",)]
