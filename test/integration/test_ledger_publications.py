"""Logical replication neither stops for the catalog nor ships it, unless asked to."""

import pytest
from psycopg import errors

from clusters import wait_until
from spending import load, one, set_cap, train

EVERYTHING = "CREATE PUBLICATION everything FOR ALL TABLES"
METRICS = "SELECT count(*) FROM dpsynth.metric_store"


def refusal():
    return pytest.raises(errors.ObjectNotInPrerequisiteState, match="would replicate the catalog")


def test_an_earlier_publication_goes_on_replicating(new_cluster):
    cluster = new_cluster({"wal_level": "logical"})
    with cluster.connect() as db:
        db.execute("CREATE DATABASE subscriber")
        subscriber = cluster.connect(dbname="subscriber")
        subscriber.execute("CREATE TABLE t (flag bool, person int)")
        load(db, "t")
        db.execute(EVERYTHING)
        db.execute("SELECT pg_create_logical_replication_slot('everything', 'pgoutput')")
        subscriber.execute(
            f"CREATE SUBSCRIPTION everything CONNECTION 'host={cluster.host} dbname=postgres "
            "user=postgres' PUBLICATION everything WITH (create_slot = false, copy_data = false)"
        )
        db.execute("CREATE EXTENSION dpsynth")
        for action in (train, set_cap):
            with refusal():
                action(db, "t", 1)

        # The hint's way out, with the subscription left as it is.
        db.execute(
            "BEGIN; DROP PUBLICATION everything;"
            "CREATE PUBLICATION everything FOR TABLES IN SCHEMA public; COMMIT"
        )
        train(db, "t", 1)
        db.execute("INSERT INTO t VALUES (true, 99)")
        wait_until(lambda: one(subscriber, "SELECT count(*) FROM t WHERE person = 99"))
        assert one(db, METRICS) == 1
        subscriber.close()


def test_a_later_publication_is_refused_and_so_is_an_import_under_one(db):
    load(db, "t")
    train(db, "t", 1, model="m")
    blob = one(db, "SELECT dpsynth_export('m')")
    with refusal():
        db.execute(EVERYTHING)
    db.execute(f"DROP EXTENSION dpsynth CASCADE; CREATE EXTENSION dpsynth; {EVERYTHING}")
    with refusal():
        db.execute("SELECT dpsynth_import('m', %s)", [blob])
    db.execute("ALTER TABLE t RENAME TO u; DROP TABLE u")


@pytest.mark.parametrize(
    "asking",
    [
        f"SET dpsynth.allow_replication = on; {EVERYTHING}",
        "CREATE PUBLICATION p; ALTER PUBLICATION p ADD TABLES IN SCHEMA dpsynth",
    ],
)
def test_a_catalog_that_is_published_on_request_works_and_holds_no_metrics(db, asking):
    load(db, "t")
    train(db, "t", 1)
    db.execute(asking)
    assert one(db, METRICS) == 0
    train(db, "t", 1, model="m")
    assert one(db, "SELECT count(*) FROM dpsynth_evaluate('m')") > 0
    assert one(db, METRICS) == 0
    db.execute("SELECT dpsynth_revoke_budget('t', 'pg_monitor')")
    db.execute("ALTER TABLE t RENAME TO u; DROP TABLE u; DROP FOREIGN TABLE m")
