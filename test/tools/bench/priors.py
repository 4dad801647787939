"""What a prior gains when it is right, and costs when it is wrong."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from statistics import fmean, median

import numpy as np

from nist import load_excerpt, read_excerpt, score_model
from results import Figure
from scoring import Scorer, deciles, mean_distance
from session import Session
from tables import Workload

RETRAININGS = 4
NEW_SHARE, SHIFT_DEVIATIONS = 0.05, 0.25


def pair_error(session: Session, scorer: Scorer) -> float:
    bins = scorer.binned(scorer.typed(session.sample(len(scorer.real))), deciles)
    return mean_distance(bins, len(scorer.real), list(combinations(scorer.real, 2)))


def misleading_tables(source: str, columns: list[str], rows: int) -> dict[str, str]:
    """Queries for tables that have the source's columns."""
    names = ", ".join(columns)
    shuffled = ", ".join(f"array_agg({column} ORDER BY random())" for column in columns)
    distinct = ", ".join(f"array_agg(DISTINCT {column})" for column in columns)
    in_step = ", ".join(f"{c}[1 + i * cardinality({c})::int8 / {rows}] AS {c}" for c in columns)
    return {
        "its columns shuffled": f"SELECT row.* FROM (SELECT {shuffled} FROM {source})"
        f" AS lists ({names}), unnest({names}) AS row ({names})",
        "other shares and relations": f"SELECT {in_step} FROM (SELECT {distinct} FROM {source})"
        f" AS lists ({names}), generate_series(0, {rows - 1}) AS i",
        "one end of it": f"TABLE {source} ORDER BY {columns[-1]} DESC LIMIT {rows // 5}",
    }


def measure_retraining(session: Session, work: Workload, scorer: Scorer) -> Iterator[Figure]:
    name, errors = work.table.name, []
    for _ in range(work.repeats):
        for number in range(RETRAININGS + 1):
            session.train(name, options={"prior": "model"} if number else {})
            errors.append(pair_error(session, scorer))
    first, *later = np.reshape(errors, (work.repeats, -1)).mean(axis=0).tolist()
    yield Figure(f"{name} at epsilon 1, without a prior: pairs", first, "")
    yield Figure("The first retraining: pairs, as a ratio to that", later[0] / first, "")
    yield Figure("The fourth retraining: the same", later[-1] / first, "", at_most=0.8)

    columns = [session.quote(column) for column in scorer.real]
    for kind, query in misleading_tables(session.quote(name), columns, len(scorer.real)).items():
        session.create("misleading", query)
        errors = []
        for _ in range(work.repeats):
            session.train(name, options={"prior": {"public": "misleading"}})
            errors.append(pair_error(session, scorer))
        session.run("DROP TABLE misleading")
        yield Figure(f"A prior with {kind}: the same", fmean(errors) / first, "", at_most=1.1)


def measure_changes(session: Session, work: Workload, scorer: Scorer) -> Iterator[Figure]:
    """The prior is the table before the changes, and so as convincing as one can be."""
    texts = [column for column in scorer.real if column not in scorer.numbers]
    if not texts or not scorer.numbers:
        return
    label, number = session.quote(texts[0]), session.quote(scorer.numbers[0])
    source = session.quote(work.table.name)
    shift = max(round(SHIFT_DEVIATIONS * scorer.real[scorer.numbers[0]].std()), 1)
    session.create("changed", f"TABLE {source}")
    session.run(f"ALTER TABLE changed ALTER {label} TYPE text")
    session.run(f"UPDATE changed SET {label} = 'new' WHERE random() < {NEW_SHARE}")
    session.run(f"UPDATE changed SET {number} = {number} + {shift}")
    session.drop_model()
    session.train("changed", options={"prior": {"public": source}})
    shown = f"SELECT avg(({label} = 'new' IS TRUE)::int)::float8, avg({number})::float8 FROM {{}}"
    (share, mean), (true_share, true_mean) = (
        session.run(shown.format(relation)).fetchall()[0] for relation in ("model", "changed")
    )
    yield Figure("A new category: the part of it that shows", share / true_share, "", at_least=0.8)
    moved = 1 + (mean - true_mean) / shift
    yield Figure("A shifted mean: the part of it that shows", moved, "", at_least=0.8)
    session.drop_model()
    session.run("DROP TABLE changed")


def measure_census(session: Session, earlier: Path, later: Path, repeats: int) -> Figure:
    load_excerpt(session, read_excerpt(earlier))
    session.train("excerpt", 10)
    session.run("ALTER FOREIGN TABLE model RENAME TO earlier; DROP TABLE excerpt")
    real, scores = read_excerpt(later), []
    load_excerpt(session, real)
    for _ in range(repeats):
        session.train("excerpt", options={"prior": "earlier"})
        scores.append(score_model(session, real))
    session.run("DROP TABLE excerpt; DROP FOREIGN TABLE earlier, model")
    label = "national2019 at epsilon 1, after national2018 at 10: score"
    return Figure(label, median(scores), "", at_least=905)


def measure_priors(work: Workload) -> Iterator[Figure]:
    scorer = Scorer(work.table)
    years = [path for path in sorted(work.excerpts) if path.name.startswith("national201")]
    with Session() as session:
        session.load(work.table)
        session.drop_model()
        yield from measure_retraining(session, work, scorer)
        yield from measure_changes(session, work, scorer)
        session.drop_model()
        if [path.name for path in years] == ["national2018.csv.gz", "national2019.csv.gz"]:
            yield measure_census(session, years[0], years[1], work.repeats)
