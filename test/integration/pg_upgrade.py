"""pg_upgrade from the PostgreSQL in OLD_BINDIR. It needs two servers: `make test-pg-upgrade`."""

import os

from spending import new_role, refused, train
from test_backups import contents, populate


def test_pg_upgrade_keeps_models_and_ledger(new_cluster):
    old, new = new_cluster(bindir=os.environ["OLD_BINDIR"]), new_cluster()
    with old.connect() as db:
        db.execute("CREATE EXTENSION dpsynth")
        name, trainer = new_role(db, old.connect)
        with trainer:
            populate(db, name, trainer)
        before, old_version = contents(db), db.info.server_version
    old.stop()
    new.stop()

    new.run("pg_upgrade", "-b", old.bindir, "-B", new.bindir, "-d", old.data, "-D", new.data, "-N")

    new.start()
    with new.connect() as db, new.connect(user=name) as trainer:
        assert db.info.server_version > old_version
        assert contents(db) == before
        refused(trainer, "whole", 10)
        train(trainer, "whole", 1)
        db.execute("SELECT dpsynth_refresh('plain_copy'); ALTER TABLE reloaded RENAME TO renamed")
        refused(db, "renamed", 6, unit="person")
