"""How often the intervals of dpsynth_estimate hold the real answer, and how wide they are."""

from collections.abc import Iterator

import pandas as pd

from questions import Question, list_questions
from results import Figure
from session import Session
from sources import Source, read_database
from tables import Workload

EPSILONS = (1, 3)
REPLICAS = 20
LEAST_GROUP_ROWS = 200
KINDS = {"count": "Counts", "sum": "Sums", "avg": "Means"}
ESTIMATE = """SELECT key::text, (key ->> 'ungrouped')::int, figure, estimate, high - estimate
              FROM dpsynth_estimate(%s, %s)"""


def answer(session: Session, schema: str, question: Question) -> pd.DataFrame:
    session.run(f"SET search_path = {schema}, public")
    rows = session.run(ESTIMATE, question.sql, question.keys).fetchall()
    frame = pd.DataFrame(rows, columns=["key", "ungrouped", "figure", "value", "half_width"])
    return frame.astype({"value": float, "half_width": float})


def real_answers(session: Session, question: Question) -> pd.DataFrame:
    real = answer(session, "source", question).drop(columns="half_width").dropna()
    large = real.key[(real.figure == "count") & (real.value >= LEAST_GROUP_ROWS)]
    real = real[real.key.isin(large)]
    kinds = real.figure.str.partition("_")[0].map(KINDS)
    places = real.ungrouped.map(question.is_join).map({False: " in a table", True: " over a join"})
    return real.assign(kind=kinds + places, question=question.sql)


def try_source(source: Source, replicas: int) -> Iterator[pd.DataFrame]:
    with Session() as session:
        session.run("SET work_mem = '64MB'")
        tables = source.load(session)
        lists = (source.about.get(key, []) for key in ("public", "identifiers"))
        questions = list(list_questions(session, tables, *lists))
        reals = [real_answers(session, question) for question in questions]
        for epsilon in EPSILONS:
            source.train(session, tables[0], epsilon)
            session.run("SELECT dpsynth_replicate(%s, %s)", f"source_synth.{tables[0]}", replicas)
            for question, real in zip(questions, reals, strict=True):
                found = answer(session, "source_synth", question)
                both = real.merge(found, "left", ["key", "figure"], suffixes=("", "_found"))
                error = (both.value_found - both.value).abs()
                yield both.assign(source=source.folder.name, epsilon=epsilon, error=error)
            session.run("DROP SCHEMA source_synth CASCADE")
        session.run("DROP SCHEMA source CASCADE")


def summarise(label: str, answers: pd.DataFrame) -> Iterator[Figure]:
    """Sources weigh the same. Widths are compared within each figure, which has one unit."""
    given = answers.dropna(subset="half_width")
    held = (given.error <= given.half_width).groupby(given.source).mean().mean()
    medians = given.groupby(["source", "question", "figure"])[["half_width", "error"]].median()
    ratio = (medians.half_width / medians.error).groupby("source").median().median()
    yield Figure(f"{label}: intervals that hold", 100 * held, "%", at_least=90)
    yield Figure(f"{label}: half-width", ratio, "times the error", at_most=5)


def measure_error_bars(work: Workload) -> Iterator[Figure]:
    sources = [
        *(Source(each.folder, {"identifiers": each.identifiers}) for each in work.tables.values()),
        *map(read_database, work.databases),
    ]
    replicas = max(round(REPLICAS * min(work.size, 1)), 5)
    answers = pd.concat(
        [frame for source in sources for frame in try_source(source, replicas)], ignore_index=True
    )
    yield Figure("Answers", len(answers), "")
    yield Figure("Answers without an interval", 100 * answers.half_width.isna().mean(), "%")
    for column in ("kind", "source"):
        for (name, epsilon), group in answers.groupby([column, "epsilon"]):
            yield from summarise(f"{name}, epsilon {epsilon}", group)
