"""Warnings, assumptions, the choice, forecasts and descriptions. `verify` never works these out again.

Codes are plain text here, so a release may add or retire one without a new format.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from signoff.report.record.schema.base import Score, Shape, Status, Verdict
from signoff.report.record.schema.claims import Estimate, Gate, Limit
from signoff.report.record.schema.evidence import Counts, Outcome, Policy, RowsDigest


class Caution(Shape):
    """A warning. `values` is null if only its sentence was kept."""

    code: str
    values: dict[str, Any] | None = None
    message: str


class Assumption(Shape):
    """Once violated, it takes away the claim on every measure that it does not spare."""

    code: str
    status: Literal["checked", "assumed", "excused", "violated"]
    reason: str
    values: dict[str, Any] = Field(default_factory=dict)
    spares: tuple[str, ...] = ()
    blinds: bool = False
    message: str = ""


# Which rows did which job


class Overlap(Shape):
    ids: int = 0
    clusters: int = 0
    same_counts: bool = False
    matching_scores: int = 0
    copied_scores: bool | None = None
    row_numbers: bool = False
    recurring: float | None = None


class EarlierRun(Shape):
    date: str | None
    model: str
    version: str
    gates: tuple[str, ...] | None
    verdict: Verdict | None
    rows: int
    same_rows: bool


class EasedGate(Shape):
    """`eased_to` is null for a dropped gate. `result` is null unless the gate is known not to have passed."""

    gate: str
    eased_to: str | None
    result: Verdict | None


class Excuse(Shape):
    """A reason for using rows again, with all that changed in the run that gave it."""

    reason: str
    rules: tuple[str, ...]
    changed: tuple[str, ...]
    eased: tuple[EasedGate, ...]


class History(Shape):
    ledger: str = "none"
    compared_by: str | None = None
    not_passed: int = 0
    stricter: float = 1
    seen_before: bool = False
    reuse: str | None = None
    conflict: EarlierRun | None = None
    changed: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()
    excused: bool = False
    reasons: tuple[str, ...] = ()
    excuses: tuple[Excuse, ...] = ()
    look: int = 1
    benchmark_uses: int = 0
    earlier_tests: int = 0
    attempts: tuple[EarlierRun, ...] = ()
    idle_draws: int = 0
    maybe_rescored: bool = False


class Basis(Shape):
    """`origin` says where the policy came from. With "same-rows", the judged rows chose it."""

    origin: Literal["validation", "same-rows", "fixed", "frozen"]
    draft: bool
    choosing_rows: RowsDigest
    test_rows: RowsDigest | None
    overlap: Overlap
    history: History
    test_unused: bool = False
    halved: bool = False


class Labels(Shape):
    positive: str | None
    negatives: tuple[str, ...]


class Timing(Shape):
    periods: tuple[tuple[str, str] | None, ...]
    unsettled: int = 0
    settled_until: str | None = None


# What the screens found


class Share(Shape):
    name: str
    left_out: int
    rows: int


class Unevenness(Shape):
    across: str
    actions: tuple[int, ...]
    more: Share
    fewer: Share


class UnevenGroup(Shape):
    column: str
    value: str
    found: Unevenness


class Flaws(Shape):
    repeated: int = 0
    twin_files: tuple[str, ...] = ()
    uneven: tuple[Unevenness, ...] = ()
    uneven_groups: tuple[UnevenGroup, ...] = ()


class SinglePrecision(Shape):
    safer: Policy


# The choice of the policy


class Optimum(Shape):
    threshold: Score | None
    abstain_from: Score | None
    total_cost: float
    ties: int
    tied: tuple[Policy, ...]


class Conflict(Shape):
    limit: Limit
    nearest: float | None


class Selection(Shape):
    constrained: Optimum | None
    chosen: Optimum | None
    tier: str | None = None
    conflicts: tuple[Conflict, ...] = ()
    certified_flag_cuts: tuple[tuple[int, int], ...] = ()
    certified_clear_cuts: tuple[tuple[int, int], ...] = ()
    bare: Optimum | None = None
    rows_with_room: int | None = None


class Outlook(Shape):
    test_rows: int | None
    chance: float | None
    by_gate: tuple[float, ...]
    rows_needed: int | None = None
    cost_then: float | None = None
    hopeless: bool = False


class CapOption(Shape):
    """What a cap on amounts would count of the money, and the chance of passing every gate under it."""

    max_amount: float
    share: float
    chance: float | None


class PriceRange(Shape):
    name: str
    lowest: float
    highest: float | None
    ratio_lowest: float | None
    ratio_highest: float | None


class PriceScenario(Shape):
    name: str
    factor: float
    price: float
    best: Policy
    best_cost: float
    policy_cost: float
    regret: float
    per_amount: float | None = None


class Choice(Shape):
    """The rows that choose the policy, and what was found on them."""

    counts: Counts
    selection: Selection | None
    outlook: Outlook | None = None
    caps: tuple[CapOption, ...] = ()
    shares: tuple[Limit, ...] = ()
    outcome: Outcome | None
    measures: dict[str, Estimate]
    trivial_costs: dict[str, float]
    price_ranges: tuple[PriceRange, ...]
    price_scenarios: tuple[PriceScenario, ...]


# Descriptions of the judged rows


class Confusion(Shape):
    truth: str
    predicted: str
    count: int
    share: float
    cost: float | None = None


class Averages(Shape):
    balanced_accuracy: float
    macro_f1: float


class Picture(Shape):
    classes: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    shares: tuple[tuple[float, ...], ...]


class Calibration(Shape):
    brier: float
    miscalibration: float
    discrimination: float
    uncertainty: float
    log_loss: Score | None
    mean_probability: float
    cost_threshold: float | None
    band_thresholds: tuple[float, float] | None
    net_benefit: float | None
    clipped: int
    far_off: bool
    observed_to_expected: Estimate | None = None
    slope: Estimate | None = None
    intercept: Estimate | None = None


class Grade(Shape):
    start: Score | None
    end: Score | None
    rate: Estimate
    mean_probability: float | None


class Grades(Shape):
    grades: tuple[Grade, ...]
    order: str


class Usefulness(Shape):
    positive_ratio: float | None
    negative_ratio: float | None
    threshold_probability: float | None = None
    net_benefit: float | None = None
    net_benefit_of_all: float | None = None


class AtPrevalence(Shape):
    prevalence: float
    best_threshold: Score | None
    best: Policy | None
    best_cost: float | None
    precision: Estimate
    cost: Estimate


# A policy from an earlier report


class Freeze(Shape):
    """Where a policy came from, and what it did then."""

    model: str
    version: str
    score: str
    result_digest: str
    chosen_on: tuple[RowsDigest, ...]
    outcome: Outcome


class Shift(Shape):
    measure: str
    then: Estimate
    now: Estimate
    moved: bool


class Drift(Shape):
    freeze: Freeze
    shifts: tuple[Shift, ...]


# A check in service


class ScoreSpread(Shape):
    low: Score
    median: Score
    high: Score
    shift: float | None = None
    moved: bool | None = None
    psi: float | None = None


class Approval(Shape):
    """The sign-off that a checked policy comes from."""

    model: str
    version: str
    result_digest: str
    verdict: Verdict | None
    draft: bool
    score: str
    issued: datetime | None = None
    signed: bool = False
    refused: bool = False
    gates: tuple[Gate, ...] | None = None
    scores: ScoreSpread | None = None


class Change(Shape):
    size: float
    direction: Literal["up", "down", "none"]
    moved: bool


class Course(Shape):
    """How the periods went. The numbers are places among them."""

    status: Status
    latest: int | None
    leading_gate: int | None
    broke: int | None
    last_held: int | None
    breaches: tuple[int, ...]


class Request(Shape):
    every: str | None
    batch: str | None
    as_of: str | None
    targets: int | None = None
    sampled: bool | None = None
