"""The [data] table."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from signoff.inputs.config.keys import (
    Classes,
    CountedShare,
    Edges,
    Keys,
    Labels,
    Positive,
    Resolution,
    Score,
    Share,
    Text,
    Texts,
    as_moment,
    as_number,
    as_paths,
    unless_false,
)
from signoff.metrics.core.cases import Direction
from signoff.metrics.core.measured import MeasuredRate, rate_in

ANSWER_KEYS = ("correct", "prediction", "probabilities")  # the ways to give a model's answers

Probabilities: TypeAlias = Annotated[dict[str, Text], Field(min_length=2)]
_Several: TypeAlias = Annotated[tuple[str, ...], Field(min_length=1)]
_Words: TypeAlias = Annotated[Texts, Field(min_length=1)]
_Paths: TypeAlias = Annotated[str | _Several, BeforeValidator(as_paths)]


class TwoFiles(Keys):
    """Scores and labels apart, joined on `id` or else by position."""

    scores: _Paths
    labels: _Paths


Source: TypeAlias = Annotated[str | _Several | TwoFiles, BeforeValidator(as_paths)]


class Data(Keys):
    """Where the rows are, and what their columns mean."""

    file: Source | None = None
    """The only source; with `split`, it holds both splits."""
    validation: Source | None = None
    """The rows that choose the policy."""
    test: Source | None = None
    """The rows that it is judged on."""
    split: Text | None = None
    """A column whose values are validation and test. Train rows are left out."""
    test_share: Share | None = None
    """Or the share of the file to set aside as test rows, the same way each time."""
    test_from: Annotated[str, BeforeValidator(as_moment)] | None = None
    """Or the time from which rows are test rows."""
    time: Text | None = None
    """A column of dates or timestamps."""
    label_delay: Annotated[float, Field(ge=0, le=36_500), BeforeValidator(as_number)] | None = None
    """Rows within so many days of the last time are left out, as their labels may still change."""
    task: Literal["binary", "selective", "multiclass"] = "binary"
    """A multiclass task is a selective one that abstains only if `abstain` has a cost."""
    score: Annotated[Literal[False] | Text, BeforeValidator(unless_false)] = "score"
    """False says that there is none, as every row has an action."""
    action: Text | None = None
    """The action that a row takes whatever its score. Where it is empty, the threshold decides."""
    actions: dict[Literal["flag", "review", "clear", "answer", "abstain"], _Words] | None = None
    """The words that this column has for each action, if they are not its name."""
    label: Text = "label"
    positive: Classes | None = None
    """One class or several, or what `correct` calls right. Not needed for 0/1, -1/1 and true/false."""
    negative: Labels | None = None
    """Needed when there are more than two label values. Here and in `positive`, "" names a blank label."""
    ignore: Texts | None = None
    """Label values whose rows are not cases. They are left out, and counted."""
    direction: Direction = "higher"
    scale: Literal["score", "probability", "log"] = "score"
    """Probabilities turn calibration on. With log, `probabilities` are logits or log-probabilities."""
    correct: Text | None = None
    prediction: Text | None = None
    """The predicted class. In a binary task, the score is then the probability of that class."""
    probabilities: Probabilities | None = None
    """Each class and the column of its probability."""
    id: Text | None = None
    cluster: Annotated[Literal[False] | Text, BeforeValidator(unless_false)] | None = None
    """Rows with the same value here are not independent. False says that no column ties rows together."""
    max_cluster: Annotated[int, Field(ge=1, le=10**15), BeforeValidator(as_number)] | None = None
    """The most cases that a cluster can have. By default, the most that were seen."""
    prevalence: Share | Literal["sample"] | CountedShare | None = None
    """The share of positives in service, if the rows were drawn by class; or counts, such as "26/3000"."""
    weight: Annotated[Literal[False] | str, BeforeValidator(unless_false)] | None = None
    """A column of one over each row's chance of being drawn. False says that no column is one."""
    max_weight: Positive | None = None
    """The most that any row could weigh. A gate on weighted rows needs this or `drawn_by`."""
    drawn_by: Literal["label"] | Annotated[tuple[Score, ...], Field(min_length=1, max_length=50)] | None = (
        None
    )
    """The weight depends only on the label, or only on the band of score between these edges.

    With no weight, "label" says that the rows were picked by their label alone, such as a set of attacks.
    """
    amount: Text | None = None
    """A column with each case's size, for costs per amount and gates by amount."""
    max_amount: Positive | None = None
    """The most that one case counts for or, with `cluster`, one cluster. A gate on amounts needs it."""
    count: Text | None = None
    """The row stands for this many identical, independent cases."""
    groups: Texts = ()
    bands: dict[str, Edges] | None = None
    """The edges that divide a column of numbers into groups, or the score into grades."""
    missing: Literal["refuse", "drop", "random"] = "refuse"
    """Whether a row that lacks a value stops the run, counts as the worst case, or is missing by chance."""
    missing_values: Texts | None = None
    """More spellings of a missing value, such as -999."""
    header: bool | None = None
    """False if there is none: the columns are then "0", "1" and so on. True if it looks like data."""
    encoding: str = "utf-8"
    sheet: Text | None = None
    resolution: Resolution | None = None
    """Thresholds only on this grid, for very large data."""
    reuse_reason: Annotated[str, Field(pattern=r"\w", max_length=2000)] | None = None
    """Why rows that were seen before may be used again. It stands for later runs, and page 1 prints it."""
    benchmark: bool = False
    """These rows judge each new version. It may be set at any time."""
    synthetic: bool = False
    """Marks every page as made from synthetic data."""

    def grouping(self, columns: Iterable[str]) -> dict[str, Any]:
        """Return the keys `groups` and `bands`, as far as they concern these columns."""
        wanted = set(columns)
        bands = {column: edges for column, edges in (self.bands or {}).items() if column in wanted}
        return {"groups": tuple(column for column in self.groups if column in wanted), "bands": bands or None}

    @property
    def positives(self) -> tuple[str, ...]:
        return (self.positive,) if isinstance(self.positive, str) else self.positive or ()

    @property
    def label_column(self) -> str:
        """Return the column that people fill in, which is `correct` if that is set."""
        return self.correct or self.label

    @property
    def scores_top_label(self) -> bool:
        """Say whether the score is the probability of whichever of two classes was predicted."""
        return self.task == "binary" and self.prediction is not None

    @property
    def service_prevalence(self) -> float | None:
        if not isinstance(self.prevalence, str):
            return self.prevalence
        return None if self.prevalence == "sample" else float(rate_in(self.prevalence))

    @property
    def measured_prevalence(self) -> MeasuredRate | None:
        return MeasuredRate.of(self.prevalence)

    @property
    def band_edges(self) -> tuple[float, ...]:
        """Return the edges in `drawn_by`, in the order of flagging."""
        edges = self.drawn_by if isinstance(self.drawn_by, tuple) else ()
        return tuple(sorted(set(edges), reverse=self.direction == "higher"))

    @property
    def dividing_keys(self) -> list[str]:
        """Return the stated keys that divide one source into the two splits. Only one is allowed."""
        return [key for key in ("split", "test_share", "test_from") if getattr(self, key)]

    @property
    def divider(self) -> str | None:
        """Return what divides one source into the two splits, if anything does."""
        if self.test_share:
            return f"test_share = {self.test_share}"
        return f"test_from = {self.test_from}" if self.test_from else self.split
