"""Turns a split's tallied entries into the arrays that the statistics take."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from signoff.inputs.columns.labels import MAX_LABELS, Meaning
from signoff.inputs.columns.roles import BASELINE_ANSWER, GROUP, NOT_DUE, TAG
from signoff.inputs.columns.vocabulary import among
from signoff.metrics.core.cases import Cases, Categories, Floats, Ints, LeftOut


def distinct(columns: Sequence[pl.Series]) -> pl.Series:
    """Return the values of coded columns. Where there are several, the most frequent come first."""
    coded = pl.concat(columns).rename("value")
    values = coded.unique().cast(pl.String).sort()
    if not 2 < len(values) <= MAX_LABELS:
        return values
    counts = coded.value_counts().with_columns(pl.col("value").cast(pl.String))
    return counts.sort(["count", "value"], descending=[True, False])["value"]


def to_cases(entries: pl.DataFrame, meaning: Meaning) -> Cases:
    columns, labels = entries.to_dict(), entries["label"]
    truth = predicted = None
    if "prediction" not in columns:
        positive = among(labels, meaning.positives)
    elif meaning.classes:
        truth, predicted = (
            _categories(columns[role], meaning.classes, meaning.spellings) for role in ("label", "prediction")
        )
        positive = truth.codes == predicted.codes
    elif meaning.spellings:
        positive = _agree(labels, columns["prediction"], meaning).to_numpy()
    else:
        positive = (labels == columns["prediction"]).to_numpy()
    baseline_right = None
    if theirs := meaning.baseline:
        answers = columns[BASELINE_ANSWER]
        baseline_right = (
            _agree(labels, answers, theirs).fill_null(False).to_numpy()
            if theirs.by_label
            else among(answers, theirs.positives)
        )
    return Cases(
        scores=as_floats(columns["score"]),
        positive=positive,
        counts=columns["count"].to_numpy(writable=True) if "count" in columns else None,
        clusters=_numbered(columns["cluster"]) if "cluster" in columns else None,
        groups=groups_of(entries),
        baseline=_baseline_scores(entries),
        baseline_right=baseline_right,
        truth=truth,
        predicted=predicted,
    )


def to_left_out(entries: pl.DataFrame, kept: pl.DataFrame, meaning: Meaning) -> LeftOut:
    """Return what is known of the rows that lack a value, but for their weights and amounts."""
    labels = entries["label"]
    labelled, positive = labels.is_not_null(), among(labels, meaning.positives)
    if "prediction" in entries:
        labelled &= entries["prediction"].is_not_null()
        positive = _agree(labels, entries["prediction"], meaning).fill_null(False).to_numpy()
    clusters = None
    if "cluster" in entries:  # numbered after those of the kept rows
        both = pl.concat([kept["cluster"], entries["cluster"]])
        clusters = _numbered(both.forward_fill().fill_null(0))[len(kept) :]
    cases = Cases(
        scores=as_floats(entries["score"]),
        positive=positive,
        counts=entries["count"].to_numpy() if "count" in entries else None,
        clusters=clusters,
        groups=groups_of(entries),
        baseline=_baseline_scores(entries),
    )
    not_due = entries[NOT_DUE].to_numpy() if NOT_DUE in entries else None
    return LeftOut(cases, labelled.to_numpy(), lack_only_a_label(entries).to_numpy(), not_due)


def lack_only_a_label(entries: pl.DataFrame) -> pl.Series:
    """Say which left-out entries have all that a measure without labels needs."""
    is_unjudged = pl.any_horizontal(
        pl.col(role).is_null() for role in ("label", "prediction") if role in entries
    )
    has_the_rest = [pl.col(role).is_not_null() for role in ("cluster", "amount") if role in entries]
    found = pl.all_horizontal(is_unjudged, pl.col("score").is_not_nan(), *has_the_rest)
    return entries.select(found.fill_null(False)).to_series()


def tags_of(entries: pl.DataFrame) -> dict[str, Ints]:
    """Return each tag's numbers by its name."""
    tags = (column for column in entries if column.name.startswith(TAG) and column.name != NOT_DUE)
    return {column.name.removeprefix(TAG): column.cast(pl.Int64).to_numpy() for column in tags}


def _baseline_scores(entries: pl.DataFrame) -> Floats | None:
    """Return the baseline's scores, with NaN where it lacks either its score or its answer."""
    if "baseline" not in entries:
        return None
    scores = as_floats(entries["baseline"])
    if BASELINE_ANSWER in entries:
        scores[entries[BASELINE_ANSWER].is_null().to_numpy()] = np.nan
    return scores


def _agree(labels: pl.Series, answers: pl.Series, meaning: Meaning) -> pl.Series:
    return _respelled(labels, meaning.spellings) == _respelled(answers, meaning.spellings)


def _respelled(coded: pl.Series, spellings: dict[str, str] | None) -> pl.Series:
    return coded.cast(pl.String).replace(spellings) if spellings else coded.cast(pl.String)


def groups_of(
    entries: pl.DataFrame, tidy: Callable[[pl.Series], pl.Series] = lambda names: names
) -> dict[str, Categories]:
    """Return each group column by its name. Values that `tidy` spells alike are one group."""

    def groups(coded: pl.Series) -> Categories:
        written = coded.unique().cast(pl.String)
        names = dict(zip(written, tidy(written), strict=True))
        return _categories(coded, tuple(sorted(set(names.values()))), names)

    return {
        coded.name.removeprefix(GROUP): groups(coded) for coded in entries if coded.name.startswith(GROUP)
    }


def as_floats(series: pl.Series) -> Floats:
    return np.concatenate([chunk.to_numpy() for chunk in series.get_chunks()])


def _categories(
    coded: pl.Series, values: tuple[str, ...], spellings: dict[str, str] | None = None
) -> Categories:
    present = coded.unique()
    texts = _respelled(present, spellings)
    old = present.to_physical().to_numpy()
    codes = np.zeros(old.max(initial=0) + 1, np.int32)
    codes[old] = texts.cast(pl.Enum(values)).to_physical().to_numpy()
    return Categories(pl.Series(codes).gather(coded.to_physical()).to_numpy(writable=True), values)


def _numbered(clusters: pl.Series) -> np.ndarray:
    """Number the clusters from 0, in the order in which they first appear."""
    rows = clusters.to_frame("cluster").lazy()
    numbers = rows.unique(maintain_order=True).with_row_index("number").collect().lazy()
    numbered = rows.join(numbers, "cluster", how="left", maintain_order="left")
    return numbered.select(pl.col("number").cast(pl.Int32)).collect().to_series().to_numpy(writable=True)
