"""What was counted. Every claim follows from this and from the threshold tables."""

from fractions import Fraction
from typing import Any, Literal

from pydantic import Field

from signoff.report.record.schema.base import Score, Shape


class Edges(Shape):
    threshold: Score | None
    abstain_from: Score | None = None


def unless_unused() -> Any:
    """Return a field that is written only if it has a value, so that a plain policy keeps its digests."""
    return Field(None, exclude_if=lambda value: value is None)


class Policy(Shape):
    """The `action` column decides, else the edges in `groups`, else the overall ones unless `closed`."""

    kind: Literal["threshold", "band", "selective"]
    direction: Literal["higher", "lower"]
    threshold: Score | None
    abstain_from: Score | None = None
    by: str | None = unless_unused()
    groups: dict[str, Edges] | None = unless_unused()
    closed: bool | None = unless_unused()
    action: str | None = unless_unused()
    spellings: dict[str, tuple[str, ...]] | None = unless_unused()
    rule: str | None = unless_unused()


class Segment(Shape):
    """The rows of one value that their scores decided, with the lowest and highest score of each action."""

    value: str | None
    cells: tuple[int, ...]
    spans: tuple[tuple[Score, Score] | None, ...]


class Deciders(Shape):
    """The cells of the rows that the rules decided, and of those that each segment's edges did."""

    rules: tuple[int, ...]
    segments: tuple[Segment, ...]


class RowsDigest(Shape):
    """Recognises a set of rows. `counts` is the SHA-256 of its threshold table."""

    rows: int
    positives: int
    signature: str
    counts: str | None = None
    ids: str | None = None


class Scale(Shape):
    """The units in which weights and amounts are counted, and how large either can be."""

    total: int
    weight_unit: float | None
    edges: tuple[float, ...]
    heaviest: tuple[tuple[int, int], ...]
    by_class: bool
    amount_unit: Fraction
    largest_amount: float | None
    only_seen: tuple[str, ...]
    of_answers: bool | None = None
    shift: float | None = None


class Counts(Shape):
    rows: int
    positives: int
    negatives: int
    distinct_scores: int
    tied_rows: int
    largest_tie: int
    dropped: int = 0
    share_in_service: float | None = None
    scale: Scale | None = None


class Pool(Shape):
    """Rows or clusters of about the same weights and amounts, with their sums and sums of products."""

    units: int
    columns: tuple[int, ...]
    sums: tuple[int | float, ...]
    products: tuple[float, ...]


class Scaled(Shape):
    """The units above the cap, with their amounts in these cells scaled down to it, if that changes any."""

    cells: tuple[int, ...]
    pools: tuple[Pool, ...]


class Capped(Shape):
    """The units above the cap. Their pools follow `small_pools`, and none exceeds `largest` in a cell."""

    small_pools: int
    scaled: tuple[Scaled, ...]
    largest: tuple[int, ...]


class Sizes(Shape):
    """The weight and the amount in each cell."""

    weights: tuple[int, ...]
    amounts: tuple[int, ...]
    heaviest: tuple[int, ...]
    scale: Scale
    pools: tuple[Pool, ...]
    capped: Capped | None = None


class Reach(Shape):
    """The most that a drawn unit with a row in some stratum can stand for."""

    weight: float
    money: float | None = None
    cases: int = 1
    largest_cluster: int | None = None


class Stratum(Shape):
    """Rows of a pool that all had the same chance of being drawn or, with a `reach`, at least that chance."""

    cells: tuple[int, int]
    actions: tuple[int, int]
    chance: float
    belief: float | None
    rows: int
    positives: int
    negatives: int
    unanswered: int
    reach: Reach | None = unless_unused()


class Cells(Shape):
    """The cases that were flagged, abstained on and cleared, with positives before negatives in each.

    Each row of `clusters` has one kind of cluster's cases in each cell, and then the number of such clusters.
    """

    cells: tuple[int, ...]
    clusters: tuple[tuple[int, ...], ...] | None = None
    sizes: Sizes | None = None
    strata: tuple[Stratum, ...] = ()
    gaps: "Gaps | None" = None
    pool_clusters: tuple[tuple[int, ...], ...] | None = unless_unused()


class GapKind(Shape):
    """Rows that lack a value, and the cells that each could be in. -1 stands for none of them."""

    cells: tuple[int, ...]
    lacks_amount: bool = False


class Gaps(Shape):
    """The cells once more, followed by one for each kind of gap. Bounds fill those in as the worst case."""

    sample: Cells
    kinds: tuple[GapKind, ...]


class Outcome(Cells):
    """The cells, and the totals that are read from them. `unlabelled` has such rows for each action."""

    unlabelled: tuple[int, ...] = ()
    tp: int | None
    fp: int | None
    fn: int | None
    tn: int | None
    accepted: int
    errors: int
    abstained: int
    total_cost: float


# For a gate on the ROC AUC, each kind of block: its rightly ranked pairs in halves, its pairs, its number.
Blocks = tuple[tuple[int, int, int], ...]


# Each pool's units, and their sums of observed, expected, observed², observed × expected and expected².
Pools = tuple[tuple[int, float, float, float, float, float], ...]


class Expected(Shape):
    """The positives and the probabilities of the rows or clusters, pooled where they are about alike.

    `at_least` and `at_most` have missing and rounded values at each of their extremes.
    """

    pools: Pools
    at_least: Pools = ()
    at_most: Pools = ()


class Sample(Cells):
    """The cells, with what a gate on the ROC AUC or against the baseline needs."""

    roc_auc: tuple[float, float, float] | None = None
    rival: "Rival | None" = None
    expected: Expected | None = None
    blocks: Blocks = ()


class Rival(Shape):
    """The baseline's cells on the same rows, and the cells of both models together."""

    sample: Sample
    joint: Sample
    blocks: Blocks = ()


class Samples(Shape):
    """All that gates are judged on: the rows, their groups, and their true and answered classes."""

    design: str
    whole: Sample
    groups: dict[str, dict[str, Sample]] = Field(default_factory=dict)
    classes: dict[str, Sample] = Field(default_factory=dict)
    answers: dict[str, Sample] = Field(default_factory=dict)


class Layout(Shape):
    policy: Policy
    baseline: Policy | None = None
    edges: tuple[Score, ...]
    hints: int = 1
    amounts: tuple[float, ...] = ()


class LabelForecast(Shape):
    look: int
    labels: int
    chance: float | None
    with_every_label: float | None
    simple_labels: int | None
    between: tuple[float, float] | None = None
    is_guessed: bool = False
    open_group: str | None = None


class Weighing(Shape):
    usual_cluster: int = 1
    largest_cluster: int | None = None
    max_amount: float | None = None


class Plan(Shape):
    layout: Layout
    beliefs: tuple[float, ...]
    chances: tuple[tuple[float, ...], ...]
    forecast: LabelForecast
    weighing: Weighing | None = None


class Hints(Shape):
    values: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    by_agreement: bool = False


class FirstSheet(Shape):
    seed: int
    labels: int
    one_in: int
    pool_digest: str


class SampleDesign(Shape):
    """Which rows of a pool are to be labelled. Its digest leaves out the fields that have their default."""

    digest: str
    model: str
    version: str
    seed: int
    pool_rows: int
    pool_digest: str
    sets_aside: bool
    validation: RowsDigest | None
    settings: dict[str, str]
    test_worth: int
    slivers: tuple[Policy, ...]
    hints: Hints | None
    plan: Plan
    stricter: float = 1
    first: FirstSheet | None = None
    ceiling: int | None = None
    salt: str | None = None
    recurring: float | None = None
    target: str | None = None
    others: tuple["SampleDesign", ...] = ()


class DrawFile(Shape):
    """signoff-sample.json. `sheets` has the hash of each sheet as it was written, unless 0.2.0 wrote it.

    While the first sheet is out, the look is 0, and `first` stands in place of the design.
    """

    format: Literal[2, 3] = 3
    look: int
    design: SampleDesign | None
    first: FirstSheet | None = unless_unused()
    sheets: tuple[str, ...] = ()


class Round(Shape):
    asked: int
    cells: tuple[int, ...]
    labels: str


class Drawn(Shape):
    design: SampleDesign
    batches: tuple[Round, ...]
    set_aside: int
    dropped: int = 0
    rated: int = 0
    agreed: int = 0
