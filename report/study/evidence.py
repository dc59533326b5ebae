"""The evidence level: what the way the rows were used allows a report to claim."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from signoff.inputs.config.schema import Config
from signoff.metrics.choice.selection import Selection
from signoff.metrics.core.counts import CountTable

Evidence: TypeAlias = Literal["held-out", "prespecified", "certified", "exploratory"]
Origin: TypeAlias = Literal["validation", "same-rows", "fixed", "frozen"]
Reuse: TypeAlias = Literal[
    "chose-a-policy", "judged-another-policy", "overlapped-before", "seen-under-other-gates"
]


@dataclass(frozen=True)
class RowsDigest:
    """Recognises a set of rows without holding any of them."""

    rows: int
    positives: int
    signature: str
    counts: str | None = None  # the table's SHA-256; a union has none
    ids: str | None = None

    @classmethod
    def of(cls, table: CountTable, ids: str | None) -> "RowsDigest":
        return cls(table.rows, table.positives, f"{table.signature:016x}", table.digest, ids)

    def __add__(self, other: "RowsDigest") -> "RowsDigest":
        signature = (int(self.signature, 16) + int(other.signature, 16)) % 2**64
        return RowsDigest(self.rows + other.rows, self.positives + other.positives, f"{signature:016x}")

    def matches(self, other: "RowsDigest | None") -> bool:
        if other is None:
            return False
        return self.signature == other.signature or (self.ids is not None and self.ids == other.ids)

    def resembles(self, other: "RowsDigest") -> bool:
        """Other scores on as many cases of each class, and no ids to tell whether they are the same cases."""
        same_classes = (self.rows, self.positives) == (other.rows, other.positives)
        return same_classes and not self.matches(other) and not (self.ids and other.ids)


@dataclass(frozen=True)
class Overlap:
    """What the validation and test rows have in common."""

    ids: int = 0
    clusters: int = 0
    same_counts: bool = False
    matching_scores: int = 0  # too many for chance; a sign of overlap, but no proof

    @property
    def found(self) -> bool:
        return bool(self.ids or self.clusters or self.same_counts)


@dataclass(frozen=True)
class History:
    """What is known of earlier looks at the judged rows."""

    ledger: Literal["none", "new", "checked"] = "none"
    reuse: Reuse | None = None
    changed: tuple[str, ...] = ()  # settings that differ from an earlier test of these rows
    earlier_tests: int = 0  # of this model version, on other rows or by other means
    maybe_rescored: bool = False  # an earlier run seems to have had the same cases, with other scores


@dataclass(frozen=True)
class RowUse:
    """Which rows did which job, and what is known of them. The evidence level follows from it."""

    origin: Origin
    draft: bool
    choosing_rows: RowsDigest
    test_rows: RowsDigest | None  # None when one set of rows does both jobs
    overlap: Overlap
    history: History
    test_unused: bool = False  # there were test rows, but no policy to judge on them

    @property
    def judged_rows(self) -> RowsDigest:
        return self.test_rows or self.choosing_rows

    @property
    def searched(self) -> bool:
        """Whether the judged rows also chose the policy."""
        return self.origin == "same-rows"


def certifies(config: Config, selection: Selection | None) -> bool:
    """Whether the search proved every gate on the rows that it searched."""
    proved = selection is not None and selection.tier == "certified"
    return proved and all(gate.certifiable(config.kind) for gate in config.gates)


def level(basis: RowUse, config: Config, selection: Selection | None) -> Evidence:
    if basis.draft or basis.overlap.found or (basis.history.reuse and not config.data.reuse_reason):
        return "exploratory"
    if basis.origin == "same-rows":
        return "certified" if certifies(config, selection) else "exploratory"
    return "held-out" if basis.origin == "validation" else "prespecified"
