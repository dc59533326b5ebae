"""A run as the ledger keeps it: readable, with no id, score or label that could be read back."""

import operator
from dataclasses import dataclass, field
from typing import Literal

from signoff.metrics.core.counts import RowsDigest
from signoff.metrics.core.probes import Precision
from signoff.metrics.gates.results import Verdict
from signoff.metrics.screens.overlap import Sketch
from signoff.report.study.basis import EvidenceLevel
from signoff.report.study.draw import Round


@dataclass(frozen=True, kw_only=True)
class Sketches:
    ids: Sketch | None = None
    scores: dict[Precision, Sketch] = field(default_factory=dict)
    labels: str = ""

    def checked(self) -> "Sketches":
        """Raises ValueError if a stored one is damaged."""
        bytes.fromhex(self.labels)
        for sketch in filter(None, (self.ids, *self.scores.values())):
            sketch.decoded()
        return self


@dataclass(frozen=True, kw_only=True)
class SeenRows:
    digest: RowsDigest
    distinct: int = 0  # scores
    label: str | None = None  # the column. None in a selective task, whose positives change with the model
    id: str | None = None  # likewise
    order: tuple[int, str] | None = None
    as_read: tuple[int, str, str] | None = (
        None  # so many rows, and digests of their scores and labels in order
    )
    files: tuple[str, ...] = ()  # digests of their bytes
    part: tuple[str, str] | None = None  # the column that divides those files, and this side of it
    sketches: Sketches | None = None  # only the first line with these rows has them

    @property
    def identity(self) -> tuple[object, ...]:
        return self.digest, self.label, self.id, self.order, self.as_read, self.files, self.part


@dataclass(frozen=True, kw_only=True)
class SampleMark:
    """A draw from a pool, with its labels so far if it was judged."""

    design: str  # its digest
    batches: tuple[Round, ...] = ()
    pool: Sketch | None = None  # of its ids

    @property
    def unanswered(self) -> int:
        return sum(batch.asked - sum(batch.cells) for batch in self.batches)

    def only_adds_to(self, old: "SampleMark") -> bool:
        """Whether this is the same draw, with none of its earlier labels changed, as far as can be told."""
        return self.design == old.design and all(
            own == then or (own.cells != then.cells and all(map(operator.ge, own.cells, then.cells)))
            for own, then in zip(self.batches, old.batches, strict=False)
        )


@dataclass(frozen=True, kw_only=True)
class Attempt:
    format: Literal[1, 2]
    date: str | None = None
    model: str
    version: str
    gates: tuple[str, ...] | None = None
    verdict: Verdict | None = None
    evidence: EvidenceLevel | None = None
    reuse_reason: str | None = None
    benchmark: bool = False
    fault: str | None = None  # in the rows, which kept this run from showing anything
    cells: tuple[int, ...] = ()
    cuts: tuple[int, int] | None = None  # of the policy, among the choosing rows' candidates
    dropped: int = 0  # of the judged rows
    clustered: bool = False
    overlapped: bool = False
    shared_ids: int = 0  # between the splits
    renumbered: bool = False  # those ids are evidently just row numbers
    sample: SampleMark | None = None
    target: str | None = None
    is_sibling: bool = False  # another target of the same run stands for it among the attempts
    digests: dict[str, str]  # of each setting, the policy and the tallies that the gates were judged on
    chose: SeenRows | None  # the rows that a policy was, or could have been, picked from
    judged: SeenRows | None

    @property
    def searched(self) -> bool:
        """Whether the judged rows also chose the policy."""
        return bool(
            self.chose and self.judged and self.chose.digest == self.judged.digest and not self.overlapped
        )

    @property
    def pool(self) -> RowsDigest | None:
        """Both splits together, if there are two."""
        return (
            self.chose.digest + self.judged.digest
            if self.chose and self.judged and not self.searched
            else None
        )

    def differs(self, other: "Attempt", *names: str) -> tuple[str, ...]:
        return tuple(name for name in names if self.digests.get(name) != other.digests.get(name))
