"""dpsynth_compare beside SDMetrics and scikit-learn, in CPU seconds on one core."""

import json
import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sdmetrics.reports import QualityReport
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from results import Figure
from session import Session
from tables import Table, Workload, typed_like

UTILITY_ROWS = 10_000


def timed(work: Callable[[], float]) -> tuple[float, float]:
    start = time.process_time()
    value = work()
    return value, time.process_time() - start


def compare(session: Session, table: Table, **options: object) -> tuple[dict[str, float], float]:
    """The figures, and the time of a second run. Reading the tables counts for dpsynth only."""
    query = "SELECT metric, value FROM dpsynth_compare(%s, 'synthetic', %s)"
    parameters = session.quote(table.name), json.dumps(options)
    figures = dict(session.run(query, *parameters).fetchall())
    return figures, session.measure(query, *parameters).cpu_seconds


def is_number(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "f")


def quality_report(real: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    kinds = {
        name: {"sdtype": "numerical" if is_number(real[name]) else "categorical"} for name in real
    }
    report = QualityReport()
    sides = ({"table": side.replace("", None)} for side in (real, synthetic))
    report.generate(*sides, {"tables": {"table": {"columns": kinds}}}, verbose=False)
    return float(report.get_properties().set_index("Property").Score["Column Shapes"])


def weighted_matrix(real: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Euclidean distance in it is the distance of docs/metrics.md."""
    parts = []
    for name in real.columns[real.nunique(dropna=False) > 1]:
        weight = 1 / entropy(real[name].value_counts(dropna=False))
        if is_number(real[name]):
            centred = (rows[name] - real[name].median()).fillna(0)
            parts.append(weight * centred / (real[name].max() - real[name].min()))
            if rows[name].hasnans:
                parts.append(weight * rows[name].isna())
        else:
            parts.append(weight / np.sqrt(2) * pd.get_dummies(rows[name]))
    return pd.concat(parts, axis=1).astype(float)


def identifiability(points: pd.DataFrame, real_rows: int) -> float:
    real, synthetic = np.split(np.ascontiguousarray(points), [real_rows])
    to_real = NearestNeighbors(n_neighbors=2).fit(real).kneighbors(real)[0][:, 1]
    to_synthetic = NearestNeighbors(n_neighbors=1).fit(synthetic).kneighbors(real)[0][:, 0]
    return float(np.mean(to_synthetic < to_real))


def classifier_gaps(session: Session, table: Table, real: pd.DataFrame) -> Iterator[Figure]:
    ours, _ = compare(session, table, metrics=["utility"], target=table.target)
    real = real.sample(min(len(real), UTILITY_ROWS), random_state=0)
    features = pd.get_dummies(
        real.drop(columns=table.target).fillna(real.median(numeric_only=True))
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, model in {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "forest": RandomForestClassifier(random_state=0),
    }.items():
        theirs = cross_val_score(
            model, features, real[table.target], cv=folds, scoring="roc_auc_ovr"
        )
        gap = abs(ours[f"roc_auc_{name}_real"] - theirs.mean())
        yield Figure(f"AUC of `{name}`: distance from scikit-learn's", gap, "", at_most=0.02)


def speed_figures(
    metric: str, ours: tuple[dict[str, float], float], theirs: tuple[float, float], speed_up: float
) -> Iterator[Figure]:
    (figures, seconds), (value, peer_seconds) = ours, theirs
    yield Figure(f"`{metric}`: CPU time", seconds, "s")
    yield Figure("Speed over the peer", peer_seconds / max(seconds, 0.01), "times", None, speed_up)
    yield Figure("Distance from the peer's value", abs(figures[metric] - value), "")


def measure(session: Session, table: Table) -> Iterator[Figure]:
    session.load(table)
    session.drop_model()
    session.train(table.name)
    text = table.split()[0]
    real, synthetic = typed_like(text, text), typed_like(session.sample(len(text)), text)
    session.run(f"CREATE TABLE synthetic (LIKE {session.quote(table.name)})")
    with session.connection.cursor().copy("COPY synthetic FROM STDIN (FORMAT csv)") as copy:
        copy.write(synthetic.to_csv(index=False, header=False, float_format="%.17g"))

    ours = compare(session, table, metrics=["columns", "pairs"])
    yield from speed_figures(
        "column_shapes", ours, timed(lambda: quality_report(real, synthetic)), 10
    )
    points = weighted_matrix(real, pd.concat([real, synthetic], ignore_index=True))
    ours = compare(session, table, metrics=["identifiability"], risk_rows=len(real))
    yield from speed_figures(
        "identifiability", ours, timed(lambda: identifiability(points, len(real))), 2
    )
    if table.target:
        yield from classifier_gaps(session, table, real)


def measure_metrics(work: Workload) -> Iterator[Figure]:
    with Session() as session:
        yield from measure(session, work.table)
