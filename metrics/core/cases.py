"""Scored cases as columns: what the readers hand to the statistics."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.scale import Scale

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Direction: TypeAlias = Literal["higher", "lower"]

TRUTHS, ANSWERS = "\0truth", "\0answer"  # name a selective task's classes, where a group column would be
BY_SCORE = -1  # in a column of actions, where the row has none and its score decides
BLOCK = 2**16  # entries
MAX_CASES = 10**15  # below 2**53, so every count is exact as a float too


def flagging_sign(direction: Direction) -> float:
    """Return the factor that makes scores ascend in the order of flagging."""
    return -1.0 if direction == "higher" else 1.0


def blocks(size: int) -> list[slice]:
    """Return slices that fit the processor's cache. Whole-column temporaries cost both time and memory."""
    return [slice(start, start + BLOCK) for start in range(0, size, BLOCK)]


def renumbered(clusters: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return clusters with numbers below that of the rows. A group holds only some of the clusters."""
    is_sparse = len(clusters) and int(clusters.max()) >= len(clusters)
    return np.unique(clusters, return_inverse=True)[1] if is_sparse else clusters


@dataclass(frozen=True)
class Categories:
    """A text column: entry i is `values[codes[i]]`. The values are sorted."""

    codes: NDArray[np.int32]
    values: tuple[str, ...]

    def __getitem__(self, entries: Ints) -> "Categories":
        return Categories(self.codes[entries], self.values)

    @property
    def present(self) -> set[str]:
        return {self.values[code] for code in np.flatnonzero(np.bincount(self.codes))}

    def has(self, value: str) -> Mask:
        return np.asarray(self.codes == (self.values.index(value) if value in self.values else -1))


@dataclass(frozen=True)
class Cases:
    """Equally long columns, in any order. An entry is one row, or a tally of identical rows.

    A score is NaN only where the row has an action. Counts are at least 1.
    In a selective task `positive` means correct.
    """

    scores: Floats
    positive: Mask
    counts: Ints | None = None
    clusters: NDArray[np.int32] | None = None  # numbered from 0
    groups: dict[str, Categories] = field(default_factory=dict)
    baseline: Floats | None = None  # NaN where the baseline gave no score
    baseline_right: Mask | None = None  # in a selective task, if the baseline has answers of its own
    truth: Categories | None = None  # a selective task's classes; both share the same values
    predicted: Categories | None = None
    weights: Ints | None = None  # of each case, in the scale's units
    amounts: Ints | None = None  # times the weight
    baseline_amounts: Ints | None = None  # if amounts are the costs of answers, and it has its own
    scale: Scale | None = None  # with either of those
    actions: NDArray[np.int8] | None = None  # the `Action` that a rule gives, or else BY_SCORE
    segments: Categories | None = None  # the group column whose values have thresholds of their own

    def take(self, entries: Ints) -> "Cases":
        """Take these entries of every column, so that a new column cannot be left behind."""
        columns = {name: column for name, column in vars(self).items() if column is not None}
        groups = {name: column[entries] for name, column in columns.pop("groups").items()}
        scale = columns.pop("scale", None)
        return Cases(
            **{name: column[entries] for name, column in columns.items()}, groups=groups, scale=scale
        )

    def column(self, name: str) -> Categories:
        return {TRUTHS: self.truth, ANSWERS: self.predicted}.get(name) or self.groups[name]

    def as_baseline(self) -> "Cases":
        """Return the same cases, with the baseline's scores and answers in place of this model's."""
        assert self.baseline is not None
        scale = self.scale and self.scale.without_bands()
        if self.baseline_right is None:
            return replace(self, scores=self.baseline, scale=scale)
        scale = scale and scale.without_classes()
        amounts = self.amounts if self.baseline_amounts is None else self.baseline_amounts
        return replace(self, scores=self.baseline, positive=self.baseline_right, amounts=amounts, scale=scale)

    def scored_by_baseline(self) -> "Cases":
        assert self.baseline is not None
        gaps = np.isnan(self.baseline)
        return self.take(np.flatnonzero(~gaps)) if gaps.any() else self

    def scored(self) -> "Cases":
        """Return the cases that have a score."""
        gaps = None if self.actions is None else np.isnan(self.scores)
        return self if gaps is None or not gaps.any() else self.take(np.flatnonzero(~gaps))

    def joined(self, other: "Cases") -> "Cases":
        """Return both sets of cases, with the columns that a sample counts."""

        def both(own: Any, others: Any) -> Any:
            return None if own is None or others is None else np.concatenate([own, others])

        return Cases(
            both(self.scores, other.scores),
            both(self.positive, other.positive),
            None if self.counts is None and other.counts is None else both(self.each, other.each),
            both(self.clusters, other.clusters),
            weights=both(self.weights, other.weights),
            amounts=both(self.amounts, other.amounts),
            scale=self.scale,
            actions=both(self.actions, other.actions),
        )

    def count_by(self, codes: NDArray[np.integer], size: int) -> Ints:
        """Count the cases that have each code from 0 to size - 1."""
        if self.counts is None and size < BLOCK:  # `bincount` first makes a wide copy of the codes
            found = (np.bincount(codes[block], minlength=size) for block in blocks(len(codes)))
            return sum(found, np.zeros(size, np.int64))
        return np.bincount(codes, self.counts, size).astype(np.int64, copy=False)

    @property
    def each(self) -> Ints:
        """Return how many cases each entry stands for."""
        return np.ones(len(self.scores), np.int64) if self.counts is None else self.counts

    def total(self, among: Mask) -> int:
        return int(np.count_nonzero(among) if self.counts is None else self.counts[among].sum())


@dataclass(frozen=True)
class LeftOut:
    """The rows that lack a value, as far as they are known. A missing score is NaN."""

    cases: Cases
    labelled: Mask  # elsewhere `positive` means nothing
    only_unlabelled: Mask  # these lack nothing else, so measures that need no label count them
    not_due: Mask | None = None  # in a check, the rows whose labels are still to come
    weights: Floats | None = None  # as the rows state them
    amounts: Floats | None = None  # NaN where one is missing
    weighs_by_class: bool = False  # so a row's weight would follow from its label
    unclustered: Mask | None = None  # these lack their cluster, and have been given one each
    may_be_elsewhere: Mask | None = None  # these may be of another class, split or period

    @property
    def placed(self) -> Mask:
        """Say which rows have a known cluster. Any other must add no evidence, so nothing of it is known."""
        return np.ones(len(self.labelled), bool) if self.unclustered is None else ~self.unclustered

    @property
    def due(self) -> "LeftOut":
        """Return the rows that should have had their values by now."""
        return self if self.not_due is None else self._take(np.flatnonzero(~self.not_due))

    def where(self, column: str, value: str) -> "LeftOut":
        """Return the rows that have this group or class, and those whose class is unknown."""
        values = self.cases.column(column)
        is_unknown = values.codes < 0
        elsewhere = is_unknown if self.may_be_elsewhere is None else is_unknown | self.may_be_elsewhere
        marked = replace(self, may_be_elsewhere=elsewhere)
        return marked._take(np.flatnonzero(values.has(value) | is_unknown))

    @property
    def waiting(self) -> Cases | None:
        """Return the rows that lack only a label that is not yet due, if there are any."""
        rows = () if self.not_due is None else np.flatnonzero(self.not_due & self.only_unlabelled)
        return self.cases.take(np.asarray(rows)) if len(rows) else None

    def as_baseline(self) -> "LeftOut":
        """Return the same rows with the baseline's scores. Whether its own answers were right is unknown."""
        labelled = self.labelled & (self.cases.baseline_right is None)
        return replace(self, cases=self.cases.as_baseline(), labelled=labelled)

    def _take(self, entries: Ints) -> "LeftOut":
        columns: dict[str, Any] = {
            name: each[entries] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, cases=self.cases.take(entries), **columns)

    @property
    def unlabelled(self) -> Cases:
        if self.only_unlabelled.all():
            return self.cases
        return self.cases.take(np.flatnonzero(self.only_unlabelled))
