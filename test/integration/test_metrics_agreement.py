"""dpsynth_compare against scipy, SDMetrics and scikit-learn, on seeded tables."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial import distance
from sdmetrics.column_pairs import ContingencySimilarity, CorrelationSimilarity
from sdmetrics.single_column import KSComplement, MissingValueSimilarity, TVComplement
from sdmetrics.single_table import CategoricalZeroCAP
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

NUMBERS = ["age", "income", "visits"]
CATEGORIES = ["region", "shop", "churned", "tier"]
LEARNERS = {
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def exactly(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9)


def people(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    age = np.round(random.normal(45 + shift, 12, rows))
    region = random.choice(["north", "south", "east", None], rows, p=[0.5, 0.3, 0.15, 0.05])
    income = np.exp(random.normal(10, 0.5, rows) + age / 100)
    risk = (age - 45) / 8 + 1.5 * (region == "south") + random.logistic(size=rows) - 1.5
    return pd.DataFrame(
        {
            "age": age,
            "income": np.where(random.random(rows) < 0.05 + shift / 50, np.nan, income),
            "visits": random.poisson(2, rows).astype(float),
            "region": region,
            "shop": [f"shop {number}" for number in random.zipf(1.3, rows) % 400],
            "churned": np.where(risk > 0, "yes", "no"),
            "tier": np.array(["a", "b", "c"])[
                np.digitize(age + random.normal(0, 8, rows), [40, 55])
            ],
        }
    )


def store(db, **frames):
    for name, frame in frames.items():
        types = {c: "float8" if frame[c].dtype.kind == "f" else "text" for c in frame}
        db.execute(f"CREATE TABLE {name} ({', '.join(f'{c} {t}' for c, t in types.items())})")
        with db.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            copy.write(frame.to_csv(index=False, header=False))


def compare(db, synthetic="synthetic", **options):
    """Values by metric alone, and by metric and columns."""
    query = "SELECT * FROM dpsynth_compare('original', %s, %s)"
    rows = db.execute(query, [synthetic, json.dumps(options)]).fetchall()
    by_columns = {tuple(part for part in row[:3] if part): row[3] for row in rows}
    return by_columns | {row[0]: row[3] for row in rows}


def test_columns_and_pairs(db):
    real, synthetic = people(1500, 1), people(1100, 2, shift=1)
    store(db, original=real, synthetic=synthetic)
    ours = compare(db, metrics=["columns", "pairs"])

    shapes = []
    for name in real:
        first, second = real[name].dropna(), synthetic[name].dropna()
        if name in NUMBERS:
            assert ours["ks", name] == exactly(stats.ks_2samp(first, second).statistic)
            assert ours["ks_p_value", name] == exactly(stats.ks_2samp(first, second).pvalue)
            assert ours["wasserstein", name] == exactly(stats.wasserstein_distance(first, second))
            shapes.append(KSComplement.compute(first, second))
            edges = np.histogram_bin_edges(first)[1:-1]
            first, second = (pd.Series(np.digitize(side, edges)) for side in (first, second))
        else:
            # SDMetrics adds 1e-6 of a row for each category that the real column lacks.
            assert 1 - ours["tvd", name] == pytest.approx(
                TVComplement.compute(first, second), abs=1e-7
            )
        shares = pd.concat([s.value_counts(normalize=True) for s in (first, second)], axis=1)
        p, q = shares.fillna(0).to_numpy().T
        assert ours["jensen_shannon", name] == exactly(distance.jensenshannon(p, q, base=2))
        if name in CATEGORIES:
            assert ours["tvd", name] == exactly(distance.cityblock(p, q) / 2)
            shapes.append(1 - distance.cityblock(p, q) / 2)
        similarity = MissingValueSimilarity.compute(real[name], synthetic[name])
        assert ours["null_rate_error", name] == exactly(1 - similarity)
    assert ours["column_shapes"] == exactly(np.mean(shapes))
    assert 1 - ours["tvd", "region"] == exactly(TVComplement.compute(real.region, synthetic.region))

    trends = []
    for pair in itertools.combinations(real, 2):
        sides = real[list(pair)].copy(), synthetic[list(pair)].copy()
        numbers = [name for name in pair if name in NUMBERS]
        if len(numbers) == 2:
            similarity = CorrelationSimilarity.compute(*sides)
            assert ours["correlation_similarity", *pair] == exactly(similarity)
            trends.append(CorrelationSimilarity.compute(*sides, real_correlation_threshold=0.5))
        else:
            binned = {"continuous_column_names": numbers}
            similarity = ContingencySimilarity.compute(*sides, **binned)
            assert ours["contingency_similarity", *pair] == exactly(similarity)
            trends.append(
                ContingencySimilarity.compute(*sides, **binned, real_association_threshold=0.3)
            )
    assert 1 < np.isfinite(trends).sum() < len(trends)
    assert ours["pair_trends"] == exactly(np.nanmean(trends))


@pytest.mark.parametrize("correlation", [0.99, 0.4])
def test_pair_trends_notices_the_loss_of_the_only_relation(db, correlation):
    random = np.random.default_rng(18)
    real = pd.DataFrame({f"c{i}": random.normal(size=2000) for i in range(8)})
    real["c1"] = correlation * real.c0 + np.sqrt(1 - correlation**2) * real.c1
    store(db, original=real, synthetic=real.assign(c1=random.permutation(real.c1)))
    trends = compare(db, metrics=["pairs"])["pair_trends"]
    assert trends == pytest.approx(1 - correlation / 2, abs=0.03)


@pytest.mark.parametrize("sizes", [(3, 2), (40, 40), (9000, 50), (12000, 11000)])
def test_p_values_from_the_middle_to_the_far_tail(db, sizes):
    random = np.random.default_rng(3)
    standard_error = np.sqrt(1 / sizes[0] + 1 / sizes[1])
    shifts = {f"c{steps}": steps * standard_error for steps in (0, 1, 2, 3, 5, 8, 30)}
    real = pd.DataFrame({name: random.normal(0, 1, sizes[0]) for name in shifts})
    synthetic = pd.DataFrame({name: random.normal(by, 1, sizes[1]) for name, by in shifts.items()})
    store(db, original=real, synthetic=synthetic)
    ours = compare(db, metrics=["columns"])
    for name in shifts:
        assert ours["ks_p_value", name] == exactly(
            stats.ks_2samp(real[name], synthetic[name]).pvalue
        )


def test_identifiability_as_synthcity_defines_it(db):
    """No weights, no scaling, and scikit-learn's nearest neighbours."""
    real, synthetic = (
        people(rows, seed)[NUMBERS].dropna() for rows, seed in [(2000, 4), (1500, 5)]
    )
    real = pd.concat([real, real[:50]])
    store(db, original=real, synthetic=synthetic)
    to_real = NearestNeighbors(n_neighbors=2).fit(real).kneighbors(real)[0][:, 1]
    to_synthetic = NearestNeighbors(n_neighbors=1).fit(synthetic).kneighbors(real)[0][:, 0]
    ours = compare(db, weights="equal", scale=False)
    assert ours["identifiability"] == exactly(np.mean(to_synthetic < to_real))
    assert ours["duplicate_rate"] == exactly(100 / len(real))


def weighted_points(real, frame, weights):
    parts = []
    for name in real:
        weight = weights.get(name, 1 / stats.entropy(real[name].value_counts(dropna=False)))
        if name in NUMBERS:
            scaled = frame[name].fillna(real[name].median()) / (real[name].max() - real[name].min())
            parts += [weight * scaled, weight * frame[name].isna()]
        else:
            parts.append(weight / np.sqrt(2) * pd.get_dummies(frame[name], dummy_na=True))
    return pd.concat(parts, axis=1).to_numpy(float)


@pytest.mark.parametrize("weights", [{}, {"age": 3, "shop": 0}])
def test_weighted_distances(db, weights):
    real = people(700, 6)
    synthetic = pd.concat([people(500, 7), real[:40]])
    store(db, original=real, synthetic=synthetic)
    points = weighted_points(real, pd.concat([real, synthetic], ignore_index=True), weights)
    distances = distance.cdist(points, points[: len(real)])
    np.fill_diagonal(distances, np.inf)
    to_real, across = distances[: len(real)].min(axis=0), distances[len(real) :]

    ours = compare(db, weights=weights)
    assert ours["identifiability"] == exactly(np.mean(across.min(axis=0) < to_real * (1 - 1e-12)))
    for suffix, closest in [("", across.min(axis=1)), ("_baseline", to_real)]:
        assert ours["dcr" + suffix] == exactly(np.median(closest))
        assert ours["dcr_p05" + suffix] == exactly(np.quantile(closest, 0.05))
        assert ours["exact_match_rate" + suffix] == exactly(np.mean(closest == 0))


@pytest.mark.parametrize("columns", [NUMBERS + CATEGORIES, ["age", "visits", "region"]])
@pytest.mark.parametrize("synthetic_rows", [4000, 1000])
def test_baseline_is_what_a_split_of_the_real_rows_scores(db, columns, synthetic_rows):
    real = people(4000 + synthetic_rows, 8)[columns]
    store(db, original=real, synthetic=people(round(len(real) * synthetic_rows / 4000), 9)[columns])
    baseline = compare(db, metrics=["identifiability"])["identifiability_baseline"]
    db.execute("DROP TABLE original, synthetic")
    store(db, original=real[:4000], synthetic=real[4000:])
    split = compare(db, metrics=["identifiability"])["identifiability"]
    assert baseline == pytest.approx(split, abs=0.03)


def test_correct_attribution(db):
    real, synthetic = (people(600, seed).fillna({"region": "none"}) for seed in (10, 11))
    store(db, original=real, synthetic=synthetic)
    fields = {"key_fields": ["region", "shop"], "sensitive_fields": ["tier"]}
    ours = compare(db, keys=["region", "shop"], sensitive="tier")
    assert ours["cap"] == exactly(1 - CategoricalZeroCAP.compute(real, synthetic, **fields))
    assert ours["cap_original"] == exactly(1 - CategoricalZeroCAP.compute(real, real, **fields))
    assert ours["cap_baseline"] == exactly((real.tier.value_counts(normalize=True) ** 2).sum())


def features(frame, target):
    frame = frame.drop(columns=[target]).assign(no_income=frame.income.isna())
    return pd.get_dummies(frame.fillna({"income": frame.income.median()}), dummy_na=True)


@pytest.mark.parametrize("target", ["churned", "tier"])
def test_classifiers_on_a_holdout(db, target):
    frames = {
        name: people(1200, seed, shift).drop(columns="shop")
        for name, seed, shift in [("original", 12, 0), ("synthetic", 13, 6), ("holdout", 14, 0)]
    }
    store(db, **frames)
    ours = compare(db, target=target, holdout="holdout", metrics=["utility"])
    assert ours["test_rows_in_training"] < 0.01
    test, truth = features(frames["holdout"], target), frames["holdout"][target]
    origins = {"real": ["original"], "synthetic": ["synthetic"], "both": ["original", "synthetic"]}
    for (learner, make), (origin, names) in itertools.product(LEARNERS.items(), origins.items()):
        training = pd.concat(frames[name] for name in names)
        model = make().fit(features(training, target), training[target])
        guesses, chances = model.predict(test), model.predict_proba(test)
        if target == "churned":
            auc, f1 = roc_auc_score(truth, chances[:, 1]), f1_score(truth, guesses, pos_label="yes")
        else:
            auc = roc_auc_score(truth, chances, multi_class="ovr")
            f1 = f1_score(truth, guesses, average="macro")
        assert ours[f"roc_auc_{learner}_{origin}"] == pytest.approx(auc, abs=0.02)
        assert ours[f"f1_{learner}_{origin}"] == pytest.approx(f1, abs=0.03)
        accuracy = accuracy_score(truth, guesses)
        assert ours[f"accuracy_{learner}_{origin}"] == pytest.approx(accuracy, abs=0.03)


def test_cross_validation(db):
    real = people(1500, 15).drop(columns="shop")
    store(db, original=real, synthetic=real.assign(churned=real.churned.to_numpy()[::-1]))
    ours = compare(db, target="churned", metrics=["utility"])
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for learner, make in LEARNERS.items():
        theirs = cross_val_score(
            make(), features(real, "churned"), real.churned, cv=folds, scoring="roc_auc"
        )
        assert ours[f"roc_auc_{learner}_real"] == pytest.approx(theirs.mean(), abs=0.02)
    assert ours["roc_auc_forest_synthetic"] == pytest.approx(0.5, abs=0.1)


def test_balancing_and_elimination_see_no_test_row(db):
    """Either of them, run before the split, would find a signal in pure noise."""
    random = np.random.default_rng(16)
    noise = pd.DataFrame({f"c{i}": random.normal(size=120) for i in range(150)})
    store(db, original=noise.assign(label=np.where(np.arange(120) < 36, "rare", "common")))
    for option in [{"smote": True}, {"rfe": 10}]:
        ours = compare(db, "original", target="label", metrics=["utility"], **option)
        assert max(ours["roc_auc_logistic_real"], ours["roc_auc_forest_real"]) < 0.68


def test_balancing_finds_the_rare_class_and_elimination_the_signal(db):
    random = np.random.default_rng(17)
    real = pd.DataFrame({f"c{i}": random.normal(size=600) for i in range(40)})
    real["label"] = np.where(real.c7 + random.normal(0, 1.5, 600) > 2.4, "rare", "common")
    store(db, original=real)
    plain, selected, balanced = (
        compare(db, "original", target="label", metrics=["utility"], **options)
        for options in [{}, {"rfe": 1}, {"rfe": 1, "smote": True}]
    )
    assert selected["roc_auc_logistic_real"] > plain["roc_auc_logistic_real"] + 0.03
    assert balanced["f1_logistic_real"] > selected["f1_logistic_real"] + 0.05
