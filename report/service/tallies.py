"""From each period's rows to its tallies: every step that needs the rows, and none that needs a bound."""

from dataclasses import dataclass, replace

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, SourceFile
from signoff.inputs.periods import Period, Rows
from signoff.metrics.core.cells import Action
from signoff.metrics.core.policy import Policy
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.drift import ScoreSpread, spread_of
from signoff.report.service.findings import PERIODS_COVERED, Request, SharedRows, SignOff
from signoff.report.service.reference import Reference
from signoff.report.service.settings import as_counted
from signoff.report.study.findings import Provenance
from signoff.report.study.search import Spread
from signoff.report.study.tallies import Run, Tallied, Tallies, tally

_NO_SPREAD = Spread(score_range=(0, 0), trivial_costs={}, calibration=None, cheapest=[])
_NO_PROVENANCE = Provenance(sources={}, files=(), records=(), notes=(), score_type="", versions={})


@dataclass(frozen=True)
class View:
    """Some of a period's rows, as the study tallied them."""

    tallies: Tallies
    weighed: bool  # as the settings say; otherwise each row stands for itself

    @property
    def sample(self) -> Sample:
        assert self.tallies.judged.sample
        return self.tallies.judged.sample


@dataclass(frozen=True, kw_only=True)
class PeriodTallies:
    name: str
    days: tuple[str, str] | None
    labels_due: str | None
    labelled: View | None  # the rows whose labels are due
    whole: View | None  # every row, for what needs no label. None if `labelled` has them all
    scores: ScoreSpread | None
    shares: SharedRows | None


@dataclass(frozen=True, kw_only=True)
class CheckTallies:
    """What a check's findings follow from. It is stored, so that `verify` can work them out again."""

    policy: Policy
    sign_off: SignOff
    sample_then: Sample
    periods: tuple[PeriodTallies, ...]
    undated: int
    request: Request


class PeriodTallier:
    def __init__(self, config: Config, reference: Reference, files: tuple[SourceFile, ...]) -> None:
        self._config = config.with_data(time=None, label_delay=None)
        self._reference, self._files = reference, files
        self.score_type = "float64"

    def tally(self, period: Period) -> PeriodTallies:
        labelled = whole = None
        # A few days of a month would leave it open, and so hide what the month before had shown.
        if period.settled and 2 * len(period.settled) >= len(period.rows) and period.settled.has_labels:
            labelled = self._tallied(self._with_labels(period.settled))
        if not labelled or period.settled is not period.rows or labelled.judged.split.dropped:
            whole = self._tallied(self._without_labels(period.rows))
        every = whole or labelled
        assert every
        table, profile = every.judged.table, self._reference.profile
        plain_rows = every.judged.split.cases.weights is None and not self._config.data.cluster
        delta = self._config.bounds.delta / PERIODS_COVERED
        return PeriodTallies(
            name=period.name,
            days=period.days,
            labels_due=period.labels_due,
            labelled=_view(labelled) if labelled else None,
            whole=_view(whole) if whole else None,
            scores=profile.compared(table, plain_rows, delta) if profile else spread_of(table),
            shares=self._reference.shared_with(every, period.days),
        )

    def _with_labels(self, rows: Rows) -> Dataset:
        config = self._config.with_data(missing="drop")
        try:
            dataset = rows.read(config)
        except DataError:
            if not config.data.service_prevalence:
                raise
            dataset = rows.read(as_counted(config))  # one class cannot be weighed. Any other fault recurs
        if config.data.service_prevalence and self._is_a_queue(dataset):
            dataset = rows.read(as_counted(config))
        then, now = self._reference.positive, dataset.positive
        if then != now and {then, now} != {"1", "true"}:
            raise ConfigError(
                f"The policy flags {then!r}, but the positive class here is {now!r}. "
                "Use the same labels as at the sign-off."
            )
        return dataset

    def _is_a_queue(self, dataset: Dataset) -> bool:
        """Labels on no cleared case, among rows that were therefore not drawn by class."""
        split, policy = dataset.first, self._reference.policy
        if split.left_out is None:
            return False
        labelled, unlabelled = (
            (policy.actions(cases.scores) == Action.CLEAR).any()
            for cases in (split.cases, split.left_out.unlabelled)
        )
        return bool(unlabelled and not labelled)

    def _without_labels(self, rows: Rows) -> Dataset:
        """This also refuses a gap in any other column, unless the configuration allows those."""
        data = self._config.data
        drawn_by = None if data.drawn_by == "label" else data.drawn_by
        config = self._config.with_data(prevalence=None, drawn_by=drawn_by)
        dataset = rows.labelled_alike(config).read(config)
        if data.service_prevalence and rows.has_labels:
            by_class = self._with_labels(rows)  # settled or not, they are the labels that rows were drawn by
            if by_class.first.cases.weights is not None and 2 * by_class.first.dropped < by_class.first.size:
                return by_class
        return dataset

    def _tallied(self, dataset: Dataset) -> Tallied:
        cases, self.score_type = dataset.first.cases, dataset.score_type
        if not any(gate.of_classes for gate in self._config.gates):
            cases = replace(cases, truth=None, predicted=None)
        config = as_counted(self._config) if cases.weights is None else self._config
        return tally(
            Run(
                config=config.with_data(scale="score"),  # a check says nothing of calibration
                dataset=replace(dataset, first=replace(dataset.first, cases=cases, files=self._files)),
                draft=False,
                prospect=None,
                frozen=(self._reference.policy, self._reference.freeze),
                other_files=(),
            )
        )


def _view(tallied: Tallied) -> View:
    """Without what only describes. The scores are those of service, so their precision is not in doubt."""
    tallies = tallied.tallies
    return View(
        replace(
            tallies,
            search=replace(tallies.search, price_ranges=(), price_scenarios=()),
            choosing=None,
            spread=_NO_SPREAD,
            confusions=(),
            picture=None,
            single_precision=None,
            freeze=None,
            provenance=_NO_PROVENANCE,
        ),
        weighed=tallied.judged.split.cases.weights is not None,
    )
