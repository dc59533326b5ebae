"""Each bound with the method that gives it, and each gate with its result."""

from typing import Literal

from signoff.report.record.schema.base import Shape, Status, Verdict
from signoff.report.record.schema.evidence import (
    Blocks,
    Counts,
    Expected,
    Gaps,
    Outcome,
    Policy,
    Rival,
    Sizes,
    Stratum,
)


class Estimate(Shape):
    """A value with its bounds. `formula` names the method and its revision, as in clopper-pearson/1."""

    k: int | None = None
    n: int
    value: float | None
    lower: float | None = None
    upper: float | None = None
    delta: float
    method: str
    formula: str
    standing: Literal["guaranteed", "approximate", "nominal", "descriptive"]
    largest_unit: int | None = None
    largest_weight: float | None = None
    largest_amount: float | None = None
    max_amount: float | None = None
    above_cap: float | None = None


class Area(Estimate):
    variance: float | None = None
    grid_range: tuple[float, float] | None = None
    blocks: Blocks = ()


class Difference(Estimate):
    difference: float | None = None
    z: float | None = None
    p: float | None = None


class Ranking(Shape):
    average_precision: Area
    roc_auc: Area
    aurc: Area
    backwards: bool = False
    gini: float | None = None
    ks: float | None = None


class Measured(Shape):
    counts: Counts
    ranking: Ranking
    outcome: Outcome | None
    measures: dict[str, Estimate]
    expected: Expected | None = None


class Assessment(Measured):
    """What was measured on one group or class, or for the baseline."""

    answered_as: Outcome | None = None
    rival: Rival | None = None


class Limit(Shape):
    measure: str
    side: Literal["min", "max"]
    value: float
    by: str | None = None
    by_amount: bool = False
    against: Literal["baseline"] | None = None
    between: str | None = None
    of_classes: bool | None = None
    ratio: bool = False
    only: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()
    typed: str | None = None


class Side(Shape):
    group: str | None
    value: float | None


class Gap(Shape):
    """The largest gap between two groups of a column, among those with at least `least_cases`."""

    measure: str
    estimate: Estimate
    sides: tuple[Side, ...]
    least_cases: int = 0


class FreshSample(Shape):
    cases: int
    rows: int
    clusters: int | None


class Gate(Shape):
    """`certificate` names the method that proved it on the rows that chose the policy, if one did."""

    measure: str
    group: str | None
    result: Verdict
    limit: Limit
    estimate: Estimate
    certificate: str | None = None
    fresh_sample: FreshSample | None = None
    remedy: str | None = None
    driver: str | None = None
    sides: tuple[Side, ...] = ()


class Run(Shape):
    """A gate over several periods: a bound on their pooled rows, or else their combined p-value."""

    periods: tuple[str, ...]
    limit: Limit
    group: str | None
    delta: float
    estimate: Estimate | None = None
    p: float | None = None


class PeriodGate(Gate):
    """`at_best` is the opposite bound, on which a breach is judged. Or else `run` shows the breach."""

    status: Status
    at_best: float | None
    change: float | None
    blind: bool
    run: Run | None = None


class McNemar(Shape):
    only_model_wrong: int
    only_baseline_wrong: int
    p: float | None


class Comparison(Shape):
    """This model minus the baseline. `joint` has a row for each of this model's cells."""

    policy: Policy | None
    baseline: Assessment
    own: Assessment | None = None
    average_precision: Difference
    roc_auc: Difference
    cost: Difference | None = None
    errors: Difference | None = None
    mcnemar: McNemar | None = None
    joint: tuple[tuple[int, ...], ...] | None = None
    joint_clusters: tuple[tuple[int, ...], ...] | None = None
    joint_sizes: Sizes | None = None
    joint_strata: tuple[Stratum, ...] = ()
    joint_blocks: Blocks = ()
    joint_gaps: Gaps | None = None
