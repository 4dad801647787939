"""Many trainings on one budget: more fit than by plain sums, and never more than the cap."""

import json
import random
from decimal import Decimal

import pytest
from psycopg import errors

from spending import QUICK, balance, load, one, refused, set_cap, total, train
from test_accounting import recompute_epsilon

# A charge with no training behind it. Without mu it is one that 0.1.0 made.
CHARGE = """
    INSERT INTO dpsynth.ledger_store (budgets, source_name, trained_on, model, method, epsilon,
                                      delta, mu, trainer, charged_by)
    SELECT '{1}', '', '', '', '', %(epsilon)s, %(delta)s,
           CASE WHEN NOT %(is_old)s THEN dpsynth.gaussian_mu(%(epsilon)s, %(delta)s) END,
           0::oid, ''"""
FITS = "SELECT dpsynth.fits('{1}', '{1}', %s, %s, 1)"


def charge(db, epsilon, delta, is_old=False):
    db.execute(CHARGE, {"epsilon": epsilon, "delta": delta, "is_old": is_old})


def epsilon_left(db):
    return one(db, "SELECT epsilon_left FROM dpsynth.budgets")


def train_until_refused(db, trainings):
    """Returns how many of them fitted, and all their mechanisms."""
    mechanisms = []
    for count, (method, epsilon, delta) in enumerate(trainings):
        options = json.dumps({"replace": True} | (QUICK if method == "dpctgan" else {}))
        try:
            db.execute(
                "SELECT dpsynth_train('m', 't', %s, %s, %s, %s)", [epsilon, delta, method, options]
            )
        except errors.ConfigurationLimitExceeded:
            return count, mechanisms
        mechanisms += one(db, "SELECT mechanisms FROM dpsynth.models")
    return len(trainings), mechanisms


def test_eighty_trainings_fit_the_default_cap_and_together_keep_to_it(db):
    load(db, "t")
    count, mechanisms = train_until_refused(db, [("mst", 1, 1e-6)] * 100)
    assert 80 <= count < 100
    assert balance(db, "t") == (total(*[1] * count), 10)
    assert recompute_epsilon(mechanisms, count * 1e-6) <= balance(db, "t")[0] <= 10


def test_unequal_trainings_that_use_up_a_cap_together_keep_to_it(db):
    db.execute(
        "CREATE TABLE t AS SELECT i % 70 AS a, i % 3 AS b FROM generate_series(1, 2000) AS i"
    )
    set_cap(db, "t", 4, 2e-5)
    sizes = [("dpctgan", 2, 1e-5), ("aim", 0.3, 1e-9), ("dpctgan", 1.5, 1e-7), ("mst", 1, 5e-6)]
    count, mechanisms = train_until_refused(db, sizes)
    assert count == len(sizes)
    left = epsilon_left(db)
    refused(db, "t", left + 2e-4)
    count, last = train_until_refused(db, [("mst", left, 1e-6), ("mst", 0.3, 1e-9)])
    assert count == 1
    spent = db.execute("SELECT epsilon_spent, delta_spent FROM dpsynth.budgets").fetchone()
    assert 3.6 < recompute_epsilon(mechanisms + last, spent[1]) <= spent[0] <= 4


@pytest.mark.parametrize("count", [1, 2, 7])
def test_whatever_fits_by_plain_sums_fits(db, count):
    """Also by the Gaussian rule alone, so the plain sums admit nothing more than rounding."""
    load(db, "t")
    draw = random.Random(count)
    for _ in range(12):
        asks = [
            (
                Decimal(f"{10 ** draw.uniform(-3, 3):.3g}"),
                Decimal(f"{10 ** draw.uniform(-12, -2):.2g}"),
            )
            for _ in range(count)
        ]
        cap = [float(sum(amounts)) for amounts in zip(*asks, strict=True)]
        set_cap(db, "t", *cap)
        for epsilon, delta in asks:
            assert one(db, FITS, epsilon, delta), asks
            charge(db, epsilon, delta)
        squares = "SELECT sum(mu * mu) / dpsynth.gaussian_mu(%s, %s) ^ 2 FROM dpsynth.ledger_store"
        assert one(db, squares, *cap) <= 1 + 1e-12, asks
        assert not one(db, FITS, 0.001, 1e-12), "delta is used up"
        db.execute("DELETE FROM dpsynth.ledger_store")


def test_epsilon_left_is_the_largest_training_that_fits(db):
    load(db, "t")
    draw = random.Random(1)
    for _ in range(40):
        cap = 10 ** draw.uniform(-1, 3)
        set_cap(db, "t", cap, 10 ** draw.uniform(-5, -1))
        for _ in range(draw.randrange(4)):
            charge(
                db, cap * draw.uniform(0.01, 0.33), 10 ** draw.uniform(-10, -6), draw.random() < 0.3
            )
        left = epsilon_left(db)
        assert one(db, FITS, left, 1e-6) and not one(db, FITS, left * 1.000001 + 1e-4, 1e-6)
        db.execute("DELETE FROM dpsynth.ledger_store")


def test_the_charges_of_0_1_0_come_off_the_cap_plainly(db):
    load(db, "t")
    set_cap(db, "t", 10, 1e-5)
    for _ in range(3):
        charge(db, 2, 3e-6, is_old=True)
    assert (balance(db, "t"), epsilon_left(db)) == ((6, 10), 4)
    refused(db, "t", 4.001)
    refused(db, "t", 1, delta=2e-6)
    train(db, "t", 3, delta=5e-7)
    refused(db, "t", 3, delta=5e-7)
    assert balance(db, "t") == (9, 10)


def test_the_retrainings_left_are_those_that_then_succeed(db):
    load(db, "t")
    set_cap(db, "t", 2.5)
    db.execute("SELECT dpsynth_train('m', 't', 1, method => 'mst')")
    db.execute("SELECT dpsynth_materialize('m', 'plain', 1)")
    shown = "SELECT retrainings_left, runs_out_at FROM dpsynth.materializations"
    assert db.execute(shown).fetchone() == (None, None)
    db.execute("UPDATE dpsynth.materialization_store SET retrain_epsilon = 1")
    db.execute("UPDATE dpsynth.materialization_store SET schedule = '0 0 1 1 *'")
    left, runs_out_at = db.execute(shown).fetchone()
    assert left >= 3
    assert (
        runs_out_at.year == one(db, "SELECT extract(year FROM now() AT TIME ZONE 'GMT')") + left + 1
    )
    for remaining in reversed(range(left)):
        db.execute("SELECT dpsynth_refresh('plain', 1)")
        assert one(db, shown) == remaining
    with pytest.raises(errors.ConfigurationLimitExceeded):
        db.execute("SELECT dpsynth_refresh('plain', 1)")


def test_the_nth_run_of_a_schedule(scratch):
    scratch.execute("SET TIME ZONE 'GMT'")
    nth = "SELECT to_char(dpsynth.nth_run(%s, %s, '2030-01-15 10:30:20'), 'YYYY-MM-DD HH24:MI')"
    for schedule, n, expected in [
        ("* * * * *", 1, "2030-01-15 10:31"),
        ("*/20 9-11 * * *", 5, "2030-01-16 09:00"),
        ("0 3 1 * *", 13, "2031-02-01 03:00"),
        ("@monthly", 2, "2030-03-01 00:00"),
        ("15 6 * * SUN", 2, "2030-01-27 06:15"),
        ("0 0 * * 7", 1, "2030-01-20 00:00"),
        ("0 0 * feb,Jun mon-fri", 21, "2030-06-03 00:00"),
        ("0 0 17 * 1", 3, "2030-01-28 00:00"),
        ("0 12 $ * *", 2, "2030-02-28 12:00"),
        ("0 0 29 2 *", 1, "2032-02-29 00:00"),
        ("30 seconds", 4, "2030-01-15 10:32"),
        ("0 0 30 2 *", 1, None),
        ("never", 1, None),
    ]:
        assert one(scratch, nth, schedule, n) == expected, schedule
