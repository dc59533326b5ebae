"""Which rows did which job, and what is known of their past. The assumptions follow from it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from signoff.metrics.bounds.outcome import Outcome
from signoff.metrics.core.counts import RowsDigest
from signoff.metrics.gates.results import Verdict
from signoff.metrics.screens.unevenness import Unevenness

EvidenceLevel: TypeAlias = Literal["held-out", "prespecified", "certified", "benchmark", "exploratory"]
Origin: TypeAlias = Literal["validation", "same-rows", "fixed", "frozen"]


@dataclass(frozen=True)
class Overlap:
    """What the validation and test rows have in common."""

    ids: int = 0
    clusters: int = 0
    same_counts: bool = False
    matching_scores: int = 0  # that occur once in each, if that is too many for chance
    copied_scores: bool | None = None  # None if the scores are too coarse to tell
    row_numbers: bool = False  # most ids are shared, and yet the scores are not
    recurring: float | None = None  # the share of clusters seen before, in test rows that are wholly later

    @property
    def found(self) -> bool:
        return bool(self.ids or self.clusters or self.same_counts or self.copied_scores)


@dataclass(frozen=True, kw_only=True)
class EarlierRun:
    date: str | None  # a line of format 1 has no date, gates or verdict
    model: str
    version: str
    gates: tuple[str, ...] | None
    verdict: Verdict | None
    rows: int
    same_rows: bool  # it overlaps the judged rows


@dataclass(frozen=True)
class EasedGate:
    gate: str  # as it is typed on the command line
    eased_to: str | None  # None if it was dropped
    result: Verdict | None  # if it is known not to have passed


@dataclass(frozen=True, kw_only=True)
class Excuse:
    """A reuse_reason, with all that changed in the run that gave it, whether it speaks of that or not."""

    reason: str
    rules: tuple[str, ...]  # those that the run broke. Formats 1 and 2 did not keep them
    changed: tuple[str, ...]  # settings
    eased: tuple[EasedGate, ...]


@dataclass(frozen=True, kw_only=True)
class History:
    """What is known of earlier looks at the judged rows."""

    ledger: Literal["none", "new", "checked"] = "none"
    compared_by: Literal["ids", "scores"] | None = None  # None if some earlier rows could have gone unnoticed
    not_passed: int = 0  # earlier tries of this version, or on these rows
    stricter: float = 1  # by how many times those put this try's error level below the usual one
    seen_before: bool = False  # some of these rows were judged before
    reuse: str | None = None  # the first rule that this run breaks
    conflict: EarlierRun | None = None  # the run that `reuse` speaks of
    changed: tuple[str, ...] = ()  # settings that had to be fixed before the first look, and were not
    revised: tuple[str, ...] = ()  # the gates or the costs, if an earlier run on these rows had others
    excused: bool = False  # by a reuse_reason that is new to these rows
    reasons: tuple[str, ...] = ()  # all that stand for these rows, this run's own included
    excuses: tuple[Excuse, ...] = ()  # the same, each with what the ledger knows it to cover
    look: int = 1  # of those planned
    benchmark_uses: int = 0  # before this one
    earlier_tests: int = 0  # of this model version
    attempts: tuple[EarlierRun, ...] = ()  # the latest of those
    idle_draws: int = 0  # other samples that were drawn for this version, and never judged
    maybe_rescored: bool = False  # an earlier run had as many cases of each class, with other scores

    def may_top_up(self, looks: int) -> bool:
        """Say whether another of so many planned looks may follow this one."""
        return self.look < looks and (self.excused or not self.reuse)


@dataclass(frozen=True)
class UnevenGroup:
    column: str
    value: str
    found: Unevenness


@dataclass(frozen=True, kw_only=True)
class RowFlaws:
    """What the judged rows themselves give away."""

    repeated: int = 0  # about how many are copies, if that is evident
    twin_files: tuple[str, ...] = ()  # two parts with the same bytes
    uneven: tuple[Unevenness, ...] = ()
    uneven_groups: tuple[UnevenGroup, ...] = ()  # the first of each column that a gate applies to


@dataclass(frozen=True)
class RowUse:
    """The judged rows, and those that chose the policy."""

    origin: Origin
    draft: bool
    choosing_rows: RowsDigest
    test_rows: RowsDigest | None  # None when one set of rows does both jobs
    overlap: Overlap
    history: History
    test_unused: bool = False  # there were test rows, but no policy to judge on them
    halved: bool = False  # signoff held out half of the rows, as no certificate covers the gates

    @property
    def judged_rows(self) -> RowsDigest:
        return self.test_rows or self.choosing_rows

    @property
    def searched(self) -> bool:
        """Say whether the judged rows also chose the policy."""
        return self.origin == "same-rows"


@dataclass(frozen=True)
class Labels:
    positive: str | None
    negatives: tuple[str, ...]


@dataclass(frozen=True)
class Freeze:
    """Where a policy came from, and what it did then."""

    model: str
    version: str
    score: str  # the column
    result_digest: str
    chosen_on: tuple[RowsDigest, ...]
    outcome: Outcome
