"""A run as the ledger keeps it: readable, with no id, score or label that could be read back.

These classes are the stored format. None is the engine's, so no renaming there can change a line. A field
that is added here needs a default, and a field that an older line has beyond these is passed over.
"""

import operator
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class StoredSketch:
    limit: str
    prints: str
    ties: int | None = None


@dataclass(frozen=True, kw_only=True)
class Sketches:
    ids: StoredSketch | None = None
    scores: dict[Literal["rounded", "float32", "exact"], StoredSketch] = field(default_factory=dict)
    labels: str = ""


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """The size of a set of rows, with hashes of its scores and labels, its count table and its ids."""

    rows: int
    positives: int
    signature: str
    counts: str | None = None
    ids: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class SeenRows:
    digest: Fingerprint
    label: str | None = None  # the column. None in a selective task, whose positives change with the model
    id: str | None = None  # likewise
    order: tuple[int, str] | None = None
    as_read: tuple[int, str, str] | None = None  # so many rows, and digests of their scores and their labels
    files: tuple[str, ...] = ()  # digests of their bytes
    part: tuple[str, str] | None = None  # the column that divides those files, and this side of it
    sketches: Sketches | None = None  # only the first line with these rows has them

    @property
    def identity(self) -> tuple[object, ...]:
        return self.digest, self.label, self.id, self.order, self.as_read, self.files, self.part


@dataclass(frozen=True)
class Batch:
    """The rows that one look added to a draw."""

    asked: int
    cells: tuple[int, ...]  # of those that have a label
    labels: str  # a digest, too short to find them by


@dataclass(frozen=True, kw_only=True)
class SampleMark:
    """A draw from a pool, with its labels so far if it was judged."""

    design: str  # its digest
    batches: tuple[Batch, ...] = ()
    pool: StoredSketch | None = None  # of its ids

    @property
    def unanswered(self) -> int:
        return sum(batch.asked - sum(batch.cells) for batch in self.batches)

    def only_adds_to(self, old: "SampleMark") -> bool:
        """Say whether this is the same draw, with no earlier label changed, as far as can be told."""
        return self.design == old.design and all(
            own == then or (own.cells != then.cells and all(map(operator.ge, own.cells, then.cells)))
            for own, then in zip(self.batches, old.batches, strict=False)
        )


@dataclass(frozen=True)
class Easing:
    """A gate of an earlier run that this one eased or dropped."""

    gate: str
    eased_to: str | None = None  # None if it was dropped
    result: Literal["fail", "inconclusive"] | None = None  # if it is known not to have passed


@dataclass(frozen=True, kw_only=True, slots=True)
class Attempt:
    """One target's part in a run. The gates and the verdict are those of the whole run."""

    format: Literal[1, 2, 3]
    date: str | None = None
    model: str
    version: str
    gates: tuple[str, ...] | None = None
    verdict: Literal["pass", "fail", "inconclusive"] | None = None
    unmet: dict[str, Literal["fail", "inconclusive"]] = field(default_factory=dict)  # by the gate
    evidence: str | None = None
    not_passed: int = 0  # earlier tries, which set its error level
    stricter: float = 1  # by how many times that level was below the usual one
    reuse_reason: str | None = None
    broke: tuple[str, ...] = ()  # the rules that made it exploratory, or that its reason excused
    changed: tuple[str, ...] = ()  # the settings, and then the gates, by which it broke them
    eased: tuple[Easing, ...] = ()
    knew: tuple[str, ...] | None = None  # digests of the reasons that stood for it, its own included
    benchmark: bool = False
    target: str | None = None
    cells: tuple[int, ...] = ()
    groups: dict[str, tuple[int, str]] = field(default_factory=dict)  # each gated column's number, and sizes
    period: tuple[str, str] | None = None  # the first and the last day of the judged rows
    dropped: int = 0  # of the judged rows
    at_worst: int = 0  # how many of those counted as the worst case
    overlapped: bool = False  # its two splits did
    sample: SampleMark | None = None
    reading: dict[str, str] = field(default_factory=dict)  # digests of how the model's outputs were read
    digests: dict[str, str]  # of each setting, the policy and the tallies that the gates were judged on
    chose: SeenRows | None  # the rows that a policy was, or could have been, picked from
    judged: SeenRows | None

    @property
    def searched(self) -> bool:
        """Say whether the judged rows also chose the policy."""
        return bool(
            self.chose and self.judged and self.chose.digest == self.judged.digest and not self.overlapped
        )

    @property
    def rows(self) -> Fingerprint:
        """Return the rows that the run showed: the judged ones, or in a draft those that chose."""
        shown = self.judged or self.chose
        assert shown
        return shown.digest

    def differs(self, other: "Attempt", *names: str) -> tuple[str, ...]:
        own, theirs = self.digests.get, other.digests.get
        return tuple([name for name in names if own(name) != theirs(name)])

    def is_known_to_differ(self, other: "Attempt", *names: str) -> bool:
        """Compare only the digests that both runs have."""
        return bool(self.differs(other, *(self.digests.keys() & other.digests.keys() & set(names))))
