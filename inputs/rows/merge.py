"""Merges a split's rows into entries, and turns those into the arrays that the statistics take."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.ids import IdProber
from signoff.inputs.columns.labels import MAX_LABELS, Meaning
from signoff.inputs.columns.roles import BASELINE_ANSWER, GROUP, NOT_DUE, TAG, UNPLACED
from signoff.inputs.columns.vocabulary import among
from signoff.inputs.formats.sources import MAX_ENTRIES, too_many_entries
from signoff.metrics.core.cases import BY_SCORE, MAX_CASES, Cases, Categories, Floats, Ints, LeftOut, Mask
from signoff.metrics.core.probes import ScoreProber

RAW_ROWS = 20_000_000  # up to here, sorting rows is quicker than grouping them
FOLD_EVERY = 4_000_000
_SAMPLE = 2**16


class RowBuffer:
    """Gathers one split's rows, and folds identical ones together when there are many."""

    def __init__(self, name: str, keeps_ids: bool, on_grid: bool) -> None:
        self.name, self.keeps_ids = name, keeps_ids
        self.records = self.dropped = self.cases = 0
        self.ids: list[pl.Series] = []
        self._parts: list[pl.DataFrame] = []
        self._entries = 0
        self._fold_at = RAW_ROWS // 2 if on_grid else RAW_ROWS
        self._sampled = False
        self.left_out: RowBuffer | None = None
        self.id_prober, self.score_prober = IdProber(), ScoreProber()

    def add_ids(self, ids: pl.Series) -> None:
        if self.keeps_ids:
            self.ids.append(ids)
            if self.records + len(ids) > MAX_ENTRIES:
                raise DataError(
                    f"{self.name}: more than {MAX_ENTRIES:,} ids, which `resolution` cannot merge. "
                    "Leave `id` out, or pass a Spark frame."
                )

    def add(self, rows: pl.DataFrame, counts: Floats | None, lacking: Mask) -> None:
        """Add rows. Those that are `lacking` a value, or have no label, are set apart in `left_out`.

        Counts are whole, and exact in a double for as long as their total is allowed.
        """
        missing = lacking | rows["label"].is_null().to_numpy() if rows["label"].has_nulls() else lacking
        dropped = int(np.count_nonzero(missing) if counts is None else counts[missing].sum())
        self.dropped += dropped
        self.cases += (len(rows) if counts is None else int(counts.sum())) - dropped
        if self.cases + self.dropped > MAX_CASES:
            raise DataError(f"{self.name}: the counts add up to more than {MAX_CASES:,}. Check `count`.")
        if dropped:
            self.left_out = self.left_out or RowBuffer(self.name, keeps_ids=False, on_grid=False)
            gone = rows if missing.all() else rows.filter(missing)
            self.left_out._keep(gone, None if counts is None else counts[missing], np.zeros(len(gone), bool))
        self._keep(rows, counts, missing)

    def _keep(self, rows: pl.DataFrame, counts: Floats | None, missing: Mask) -> None:
        if counts is not None:
            rows, missing = rows.with_columns(count=counts.astype(np.int64)), missing | (counts == 0)
        self._parts.append(rows.filter(~missing) if missing.any() else rows)
        self._entries += len(self._parts[-1])
        if not self._sampled and self._entries > FOLD_EVERY // 4:
            self._sampled, sample = True, self._stacked().head(_SAMPLE)
            if sample.n_unique() * 16 < len(sample):  # so few that folding is cheap, and saves work later
                self._fold_at = 0
        if self._entries > self._fold_at:
            self._fold()

    def finish(self) -> pl.DataFrame:
        """Return the entries, with a `count` column unless each is one case."""
        half_folded = self._parts[0].width != self._parts[-1].width
        if half_folded or self._entries > MAX_ENTRIES:
            self._fold()
        entries, self._parts = self._stacked(), []
        return entries

    def _stacked(self) -> pl.DataFrame:
        parts = self._parts
        if "count" in parts[0].columns:
            one = pl.lit(1, pl.Int64)
            parts = [part if "count" in part.columns else part.with_columns(count=one) for part in parts]
        return pl.concat(parts)

    def _fold(self) -> None:
        rows, self._parts = self._stacked(), []
        total = pl.col("count").sum() if "count" in rows.columns else pl.len().cast(pl.Int64)
        keys = [pl.nth(at) for at, name in enumerate(rows.columns) if name != "count"]
        folded = rows.lazy().group_by(keys).agg(count=total).collect()
        self._parts, self._entries = [folded], len(folded)
        if self._entries > MAX_ENTRIES:
            raise too_many_entries(self.name)
        self._fold_at = min(self._entries * 3, MAX_ENTRIES) + FOLD_EVERY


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
    return replace(
        _as_read(entries, positive),
        clusters=_numbered(columns["cluster"]) if "cluster" in columns else None,
        baseline_right=baseline_right,
        truth=truth,
        predicted=predicted,
    )


def to_left_out(entries: pl.DataFrame, kept: pl.DataFrame, meaning: Meaning) -> LeftOut:
    """Return what is known of the rows that lack a value."""
    labels = entries["label"]
    labelled, positive = labels.is_not_null(), among(labels, meaning.positives)
    if "prediction" in entries:
        labelled &= entries["prediction"].is_not_null()
        positive = _agree(labels, entries["prediction"], meaning).fill_null(False).to_numpy()
    clusters = unclustered = None
    if "cluster" in entries:  # numbered after those of the kept rows
        unclustered = entries["cluster"].is_null().to_numpy()
        apart = entries["cluster"].fill_null(pl.int_range(len(entries), dtype=pl.UInt64, eager=True))
        clusters = _numbered(pl.concat([kept["cluster"], apart]))[len(kept) :]

    def classes(role: str) -> Categories | None:
        """Code the rows' classes, with -1 where one is missing or no kept row has it."""
        if not (meaning.classes and "prediction" in entries):
            return None
        coded = _respelled(entries[role], meaning.spellings).cast(pl.Enum(meaning.classes), strict=False)
        return Categories(coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(), meaning.classes)

    cases = replace(
        _as_read(entries, positive),
        clusters=clusters,
        baseline_right=np.zeros(len(entries), bool) if meaning.baseline else None,
        truth=classes("label"),
        predicted=classes("prediction"),
    )
    weights, amounts = (
        as_floats(entries[role]) if role in entries else None for role in ("weight", "amount")
    )
    not_due, unplaced = (entries[tag].to_numpy() if tag in entries else None for tag in (NOT_DUE, UNPLACED))
    return LeftOut(
        cases,
        labelled.to_numpy(),
        lack_only_a_label(entries).to_numpy(),
        not_due,
        weights,
        amounts,
        unclustered=unclustered,
        may_be_elsewhere=unplaced,
    )


def _as_read(entries: pl.DataFrame, positive: Mask) -> Cases:
    """Return the cases with the columns that are read alike whether or not the rows lack a value."""
    return Cases(
        scores=as_floats(entries["score"]),
        positive=positive,
        counts=entries["count"].to_numpy(writable=True) if "count" in entries else None,
        groups=groups_of(entries),
        actions=entries["action"].to_numpy() if "action" in entries else None,
        baseline=_baseline_scores(entries),
    )


def lack_only_a_label(entries: pl.DataFrame) -> pl.Series:
    """Say which left-out entries have all that a measure without labels needs."""
    is_unjudged = pl.any_horizontal(
        pl.col(role).is_null() for role in ("label", "prediction") if role in entries
    )
    has_the_rest = [pl.col(role).is_not_null() for role in ("cluster", "amount") if role in entries]
    has_the_rest += [~pl.col(UNPLACED)] if UNPLACED in entries else []
    is_decided = pl.col("score").is_not_nan()
    if "action" in entries:
        is_decided |= pl.col("action") != BY_SCORE
    found = pl.all_horizontal(is_unjudged, is_decided, *has_the_rest)
    return entries.select(found.fill_null(False)).to_series()


def tags_of(entries: pl.DataFrame) -> dict[str, Ints]:
    """Return each tag's numbers by its name."""
    tags = (
        column for column in entries if column.name.startswith(TAG) and column.name not in (NOT_DUE, UNPLACED)
    )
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


def _respelled(coded: pl.Series, spellings: dict[str, str]) -> pl.Series:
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


def _categories(coded: pl.Series, values: tuple[str, ...], spellings: dict[str, str]) -> Categories:
    present = coded.unique()
    texts = _respelled(present, spellings)
    old = present.to_physical().to_numpy()
    codes = np.zeros(old.max(initial=0) + 1, np.int32)
    codes[old] = texts.cast(pl.Enum(values)).to_physical().to_numpy()
    return Categories(pl.Series(codes).gather(coded.to_physical()).to_numpy(writable=True), values)


def _numbered(clusters: pl.Series) -> np.ndarray:
    """Number the clusters from 0, in the order in which they first appear."""
    rows = clusters.to_frame("cluster").lazy()
    numbers = rows.unique(maintain_order=True).with_row_index("number")
    joined = rows.join(numbers, "cluster", how="left", nulls_equal=True, maintain_order="left")
    return (
        joined.select(pl.col("number").cast(pl.Int32))
        .collect(engine="streaming")
        .to_series()
        .to_numpy(writable=True)
    )
