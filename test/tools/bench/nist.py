"""The default method on NIST's census excerpts, by the k-marginal score of SDNist 2.3."""

import io
import statistics
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from results import Figure
from scoring import Bins, mean_distance
from session import Session
from tables import Workload

LEAST_SCORES = {1: 890, 10: 935, 100: 950}  # by epsilon
EXCERPT_WITH_TARGETS = "national2019"

UNSCORED = ("INDP", "PWGTP", "WGTP")
TYPES = {"puma": "text", "density": "numeric", "pincp": "numeric"}  # the others are int
# SDNist's bins: twentieths by rank, with top codes apart, and density by its logarithm.
TOP_CODES = {"agep": np.inf, "pincp": np.inf, "povpip": 501}
RANK_BINS = 20
DENSITY_EDGES = np.append(150, np.geomspace(10, 53_364.7, 21)[8:])


def read_excerpt(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, na_values="N", usecols=lambda name: name not in UNSCORED)
    return rows.rename(columns=str.lower)


def rank_edges(values: pd.Series) -> list[float]:
    """The largest value of each bin but the last. Equal values go by their mean rank."""
    bins = (RANK_BINS * values.rank() // len(values)).clip(upper=RANK_BINS - 1)
    return [values[bins == number].max() for number in np.unique(bins)[:-1]]


def k_marginal_score(real: pd.DataFrame, synthetic: pd.DataFrame) -> int:
    """Out of 1,000, over the marginals of the area and any two other columns."""
    stacked = pd.concat([real, synthetic], ignore_index=True)
    stacked["density"] = np.digitize(stacked["density"], DENSITY_EDGES, right=True)
    for name, top in TOP_CODES.items():
        edges = rank_edges(real[name][real[name] < top])
        is_ranked = stacked[name].notna() & (stacked[name] != top)
        stacked[name] = stacked[name].mask(is_ranked, np.digitize(stacked[name], edges, right=True))
    bins: Bins = {name: pd.factorize(stacked[name].fillna(-1))[0] for name in stacked}
    triples = [("puma", *pair) for pair in combinations(real.columns.drop("puma"), 2)]
    return int(1000 * (1 - mean_distance(bins, len(real), triples)))


def load_excerpt(session: Session, real: pd.DataFrame) -> None:
    """Into the table `excerpt`."""
    columns = ", ".join(f"{column} {TYPES.get(column, 'int')}" for column in real)
    session.run(f"CREATE TABLE excerpt ({columns})")
    with session.connection.cursor().copy("COPY excerpt FROM STDIN (FORMAT csv)") as copy:
        copy.write(real.to_csv(index=False, header=False, float_format="%.17g"))
    session.lift_cap("excerpt")


def score_model(session: Session, real: pd.DataFrame) -> float:
    text = session.sample(len(real)).to_csv(index=False)
    return k_marginal_score(real, pd.read_csv(io.StringIO(text)))


def measure_excerpt(path: Path, repeats: int) -> Iterator[Figure]:
    name, real = path.name.removesuffix(".csv.gz"), read_excerpt(path)
    with Session() as session:
        load_excerpt(session, real)
        session.drop_model()
        for epsilon, least in LEAST_SCORES.items():
            scores = []
            for _ in range(repeats):
                session.train("excerpt", epsilon)
                scores.append(score_model(session, real))
            target = least if name == EXCERPT_WITH_TARGETS else None
            yield Figure(f"{name}, epsilon {epsilon}", statistics.median(scores), "", None, target)
        session.run("DROP TABLE excerpt")
    resampled = real.sample(frac=1, replace=True, random_state=0)
    yield Figure(
        f"{name}: real rows, drawn with replacement", k_marginal_score(real, resampled), ""
    )


def measure_nist(work: Workload) -> Iterator[Figure]:
    for path in work.excerpts:
        yield from measure_excerpt(path, work.repeats if EXCERPT_WITH_TARGETS in path.name else 1)
