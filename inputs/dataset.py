"""What reading the data yields, whatever the source or the engine."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from signoff.metrics.core.cases import Cases, Ints, LeftOut
from signoff.metrics.core.probes import Marks

ScoreType: TypeAlias = Literal["float64", "float32", "float16", "integer"]

MISSING_GROUP = "(missing)"


@dataclass(frozen=True)
class SourceFile:
    name: str  # never an absolute path
    size: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Timing:
    """When the rows are from, in days of UTC."""

    periods: tuple[tuple[str, str] | None, ...]  # the first and the last day of each split
    unsettled: int = 0  # rows left out for `label_delay`
    settled_until: str | None = None


@dataclass(frozen=True)
class Split:
    """One set of rows, with each row that was read accounted for."""

    cases: Cases
    records: int  # data rows in the source, dropped ones and those with a count of 0 included
    dropped: int = 0  # cases left out for a missing value, each row as often as its count
    ignored: int = 0  # rows left out for a label in `ignore`
    id_digest: str | None = None  # SHA-256 of the sorted ids
    left_out: LeftOut | None = None  # the dropped cases
    confusion_signature: int = 0  # tells it from other rows, if it has no scores to do that
    marks: Marks = field(default_factory=Marks)  # with scores only if a grid has since moved them
    files: tuple[SourceFile, ...] = ()  # those that gave it scores
    tags: dict[str, Ints] = field(default_factory=dict)  # of each entry of `cases`, if the source has any

    @property
    def unlabelled(self) -> Cases | None:
        """Return the rows that lack only a label, unless their weights would follow from it."""
        if self.left_out is None or not self.left_out.only_unlabelled.any():
            return None
        cases = self.left_out.unlabelled
        return cases if (cases.weights is None) == (self.cases.weights is None) else None

    @property
    def size(self) -> int:
        """Count its cases, dropped ones too, which needs no look at any score or label."""
        return self.dropped + (
            len(self.cases.scores) if self.cases.counts is None else int(self.cases.counts.sum())
        )


@dataclass(frozen=True)
class Doubts:
    """Columns that are not used, and suggest that they should be."""

    related: str | None = None  # it shows that rows belong together
    truth: str | None = None  # it may be the real label


@dataclass(frozen=True)
class Dataset:
    first: Split  # the validation rows, or the only rows
    test: Split | None = None  # None with a single split, and in a draft
    positive: str | None = None  # the positive class; None in a selective task
    negatives: tuple[str, ...] = ()
    score_type: ScoreType = "float64"
    shared_ids: int = 0  # how many ids, and clusters, are in both splits
    shared_clusters: int = 0
    test_clusters: int = 0
    is_test_later: bool = False  # the times show that every test row follows every validation row
    doubts: Doubts = field(default_factory=Doubts)
    files: tuple[SourceFile, ...] = ()
    group_values: dict[str, set[str]] = field(default_factory=dict)  # in any row read, dropped ones too
    notes: tuple[str, ...] = ()  # what was passed over in the files, such as a title or empty lines
    timing: Timing | None = None
    equal_weights: bool = False  # the weight column says nothing, so the cases have none

    @property
    def splits(self) -> list[Split]:
        return [split for split in (self.first, self.test) if split]

    def has_positive(self, name: str | None) -> bool:
        """Say whether this names the positive class. Labels may be written as 1 or as true."""
        return name == self.positive or {name, self.positive} == {"1", "true"}
