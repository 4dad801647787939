"""dpsynth's accounting, held to Google's dp-accounting."""

import json
import math
import re
from collections import Counter

import psycopg
import pytest
from dp_accounting.pld import privacy_loss_distribution as pld
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

SGD_SETTINGS = [
    (rate, noise_multiplier, steps, delta)
    for rate in (0.001, 0.04, 0.5, 1)
    for noise_multiplier in (0.6, 1.5, 12)
    for steps, delta in ((1, 1e-5), (40, 1e-11), (2000, 1e-6))
]


def reference_sgd(rate, noise_multiplier, steps, interval, upper=True):
    return pld.from_gaussian_mechanism(
        noise_multiplier,
        sampling_prob=rate,
        value_discretization_interval=interval,
        pessimistic_estimate=upper,
        use_connect_dots=upper,
    ).self_compose(steps)


def epsilon_of(db, *arguments):
    return db.execute("SELECT dpsynth_epsilon(%s, %s, %s, %s)", arguments).fetchone()[0]


def test_epsilon_lies_between_the_lower_bound_and_just_above_the_estimate(db):
    for rate, noise_multiplier, steps, delta in SGD_SETTINGS:
        epsilon = epsilon_of(db, rate, noise_multiplier, steps, delta)
        interval = min(epsilon, 5 * math.sqrt(epsilon)) / (100 * math.sqrt(steps + 16))
        lower, estimate = (
            reference_sgd(rate, noise_multiplier, steps, interval, upper).get_epsilon_for_delta(
                delta
            )
            for upper in (False, True)
        )
        setting = (rate, noise_multiplier, steps, delta)
        assert lower <= epsilon, setting
        assert 0.999 * estimate <= epsilon <= 1.005 * estimate, setting


def test_epsilon_of_nothing_is_zero(db):
    assert epsilon_of(db, 0.0, 1.0, 100, 1e-6) == 0
    assert epsilon_of(db, 0.1, 1.0, 0, 1e-6) == 0
    assert epsilon_of(db, 1e-300, 1e300, 1, 1e-6) == 0


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((1.5, 1.0, 1, 1e-6), "sampling_rate"),
        ((math.nan, 1.0, 1, 1e-6), "sampling_rate"),
        ((0.1, 0.0, 1, 1e-6), "noise_multiplier"),
        ((0.1, math.inf, 1, 1e-6), "noise_multiplier"),
        ((0.1, 1.0, -1, 1e-6), "steps"),
        ((0.1, 1.0, 10**12, 1e-6), "steps"),
        ((0.1, 1.0, 1, 0.0), "delta"),
        ((0.1, 1.0, 1, 1.0), "delta"),
    ],
)
def test_epsilon_refuses_what_is_out_of_range(db, arguments, named):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=named) as refusal:
        epsilon_of(db, *arguments)
    assert refusal.value.diag.message_hint


def add_up(mechanisms):
    """From the catalog's list alone: mu squared, the thresholds' delta, and the runs of DP-SGD."""
    mu_squared = threshold_delta = 0
    runs = Counter()
    for entry in mechanisms:
        times, sensitivity = entry["times"], entry["sensitivity"]
        match entry["mechanism"]:
            case "gaussian":
                mu_squared += times * (sensitivity / entry["sigma"]) ** 2
            case "thresholded_gaussian":
                mu_squared += times * (sensitivity / entry["sigma"]) ** 2
                margin = (entry["threshold"] - sensitivity) / entry["sigma"]
                threshold_delta += times * sensitivity * norm.sf(margin)
            case "exponential":
                mu_squared += times * (2 * norm.isf(expit(-sensitivity / entry["scale"]))) ** 2
            case "subsampled_gaussian":
                runs[entry["sampling_rate"], entry["sigma"] / sensitivity] += times
            case unknown:
                pytest.fail(f"no rule for the mechanism {unknown}")
    return mu_squared, threshold_delta, runs


def compose(mechanisms):
    """The privacy loss distribution of all the mechanisms, and the delta of their thresholds."""
    mu_squared, threshold_delta, runs = add_up(mechanisms)
    interval = math.sqrt(mu_squared) / 2000
    losses = reference_sgd(1, 1 / math.sqrt(mu_squared), 1, interval)
    for (rate, noise_multiplier), steps in runs.items():
        losses = losses.compose(reference_sgd(rate, noise_multiplier, steps, interval))
    return losses, threshold_delta


def recompute_epsilon(mechanisms, delta):
    losses, threshold_delta = compose(mechanisms)
    return losses.get_epsilon_for_delta(delta - threshold_delta)


def gaussian_delta(mu, epsilon):
    return norm.sf(epsilon / mu - mu / 2) - math.exp(epsilon) * norm.sf(epsilon / mu + mu / 2)


def assert_within_the_gaussian_budget(mechanisms, epsilon, delta):
    """What the ledger relies on: the whole curve, and not just its point at this delta."""
    mu = brentq(lambda mu: gaussian_delta(mu, epsilon) - 0.9 * delta, 1e-4, 100)
    losses, threshold_delta = compose(mechanisms)
    for point in (epsilon * tenths / 10 for tenths in range(16)):
        found = losses.get_delta_for_epsilon(point) + threshold_delta
        assert found <= 1.001 * gaussian_delta(mu, point) + 0.1001 * delta, point


def train_every_private_method(db, source, epsilon, delta, options):
    """Yields each method's name, once a model of that name is trained."""
    db.execute("SELECT dpsynth_set_budget(%s, 1000, 0.1)", (source,))
    train = "SELECT dpsynth_train(%s, %s, %s, %s, %s, %s)"
    with pytest.raises(psycopg.errors.InvalidParameterValue) as unknown:
        db.execute(train, ("model", source, epsilon, delta, "?", "{}"))
    methods = re.findall(r"(\w+)[,.]", unknown.value.diag.message_hint)
    assert "dpctgan" in methods
    for method in methods:
        settings = options | {"epochs": 1} | ({"target": "ward"} if method == "tabsynrl" else {})
        try:
            db.execute(train, (method, source, epsilon, delta, method, json.dumps(settings)))
        except psycopg.errors.InvalidParameterValue as refusal:
            assert "gives no privacy" in str(refusal)
        else:
            yield method


@pytest.mark.parametrize(
    ("epsilon", "delta", "options"),
    [(1, 1e-5, {}), (12, 1e-9, {"unit": "person", "max_rows_per_unit": 3})],
)
def test_the_listed_mechanisms_add_up_to_the_epsilon_charged(db, epsilon, delta, options):
    db.execute("""
        CREATE TABLE visits AS
        SELECT i / 4 AS person, i % 70 AS age, 'ward ' || i % 5 AS ward, i % 3 = 0 AS urgent
        FROM generate_series(1, 4000) AS i""")
    for method in train_every_private_method(db, "visits", epsilon, delta, options):
        mechanisms, *charge = db.execute(
            """SELECT mechanisms, ledger.epsilon, ledger.delta
               FROM dpsynth.models JOIN dpsynth.ledger ON ledger.id = ledger_id
               WHERE models.method = %s""",
            (method,),
        ).fetchone()
        assert charge == [epsilon, delta]
        assert 0.95 * epsilon <= recompute_epsilon(mechanisms, delta) <= epsilon, method
        assert_within_the_gaussian_budget(mechanisms, epsilon, delta)


# The chance that a canary passes a threshold is under 1e-8 for each model.
def test_nothing_of_one_odd_person_shows_in_a_model(db):
    db.execute("""
        CREATE TABLE patients AS
        SELECT i AS person, 'ward ' || i % 5 AS ward, (i % 90)::float8 AS weight
        FROM generate_series(1, 5000) AS i
        UNION ALL SELECT 0, 'canary', 987654321 FROM generate_series(1, 5000)""")
    notices = []
    db.add_notice_handler(
        lambda notice: notices.append(f"{notice.message_primary} {notice.message_detail}")
    )
    options = {"unit": "person", "max_rows_per_unit": 2}
    for method in train_every_private_method(db, "patients", 10, 1e-8, options):
        blob = db.execute("SELECT dpsynth_export(%s)", (method,)).fetchone()[0]
        assert b"ward 3" in blob and b"canary" not in blob, method
        rows, heavy = db.execute(
            f"SELECT count(*), count(*) FILTER (WHERE weight BETWEEN 5e8 AND 2e9) FROM {method}"
        ).fetchone()
        assert 4000 < rows < 6000 and heavy == 0, method
    assert not re.search("canary|987654321|10000|5001", " ".join(notices))


def test_finding_what_columns_hold_is_inside_the_charge(db):
    db.execute("""
        CREATE TABLE logs AS
        SELECT i AS entry_no, (date '2020-01-01' + i % 900)::text AS day,
               '{"n": ' || i || '}' AS doc
        FROM generate_series(1, 4000) AS i;
        SELECT dpsynth_train('model', 'logs', 8, 1e-6, 'mst')""")
    found = db.execute("SELECT array_agg(treatment) FROM dpsynth.columns").fetchone()[0]
    assert found == ["key", "formatted", "document"]
    mechanisms = db.execute("SELECT mechanisms FROM dpsynth.models").fetchone()[0]
    assert 0.95 * 8 <= recompute_epsilon(mechanisms, 1e-6) <= 8
    assert_within_the_gaussian_budget(mechanisms, 8, 1e-6)


def test_a_model_states_what_it_and_its_priors_add_up_to(db):
    db.execute("""CREATE TABLE visits AS SELECT i % 70 AS age, 'ward ' || i % 5 AS ward
                  FROM generate_series(1, 2000) AS i""")
    chain, options = [], {"epochs": 1, "replace": True}
    for own in (2, 1, 0.5):
        db.execute(
            "SELECT dpsynth_train('model', 'visits', %s, options => %s)", (own, json.dumps(options))
        )
        options["prior"] = "model"
        mechanisms, epsilon, delta = db.execute(
            "SELECT mechanisms, epsilon, delta FROM dpsynth.models"
        ).fetchone()
        assert_within_the_gaussian_budget(mechanisms, own, 1e-6)
        chain += mechanisms
    assert 0.93 * epsilon <= recompute_epsilon(chain, delta) <= epsilon
    assert_within_the_gaussian_budget(chain, epsilon, delta)
