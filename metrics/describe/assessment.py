"""One set of rows under one policy: first as tallied, then with its measures."""

from dataclasses import dataclass, replace

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.ranking import Ranker, Ranking
from signoff.metrics.designs.design import Design
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.outcome import Counts, Outcome
from signoff.metrics.designs.sample import NOTHING, Sample


@dataclass(frozen=True)
class Tally:
    """All that takes the rows themselves."""

    counts: Counts
    ranking: Ranking
    sample: Sample | None  # None when there is no policy
    answered_as: Sample | None = None  # for a true class, the cases whose answer it is

    @property
    def ranked_sample(self) -> Sample:
        """With its AUC. Empty if there is no policy."""
        sample, area = self.sample or NOTHING, self.ranking.roc_auc
        if area.value is None:
            return sample
        return replace(sample, roc_auc=(area.value, *(area.grid_range or (area.value, area.value))))

    def assessed(self, estimator: Estimator) -> "Assessment":
        if self.sample is None:
            return Assessment(self.counts, self.ranking, None, {})
        outcome = Outcome.of(self.sample, estimator.prices)
        found = Assessment(self.counts, self.ranking, outcome, estimator.every_measure(self.ranked_sample))
        if self.answered_as is None:
            return found
        of_class: dict[MeasureName, Estimate] = {
            "recall": estimator.named("recall", self.sample),
            "precision": estimator.named("precision", self.answered_as),
        }
        return replace(
            found,
            measures=found.measures | of_class,
            answered_as=Outcome.of(self.answered_as, estimator.prices),
        )


@dataclass(frozen=True)
class Assessment:
    """All that is measured on the judged rows, or on a group of them."""

    counts: Counts
    ranking: Ranking
    outcome: Outcome | None
    measures: dict[MeasureName, Estimate]
    answered_as: Outcome | None = None


@dataclass(frozen=True)
class Tallier:
    policy: Policy | None
    design: Design
    ranker: Ranker

    def tally(
        self, cases: Cases, table: CountTable, dropped: int = 0, unlabelled: Cases | None = None
    ) -> Tally:
        sample = None
        if self.policy and unlabelled is not None:
            sample = self.design.with_unlabelled(cases, unlabelled, self.policy)
        elif self.policy:
            sample = self.design.sample(cases, table, self.policy)
        return Tally(Counts.of(table, dropped), self.ranker.rank(table, sample), sample)
