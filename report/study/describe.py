"""The figures that validators ask for beside the gates: calibration, grades and what a flag is worth."""

from dataclasses import replace

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import Action
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.calibration import Calibration, calibrate
from signoff.metrics.describe.grades import Grades, graded
from signoff.metrics.describe.slope import slope_and_intercept
from signoff.metrics.describe.usefulness import Usefulness, usefulness


def calibration_of(
    config: Config, cases: Cases, table: CountTable, sample: CountedSample, estimator: Estimator
) -> Calibration | None:
    """Describe the probabilities, if the scores are such. Only a sample with `expected` gives intervals."""
    if not (config.scores_are_probabilities and len(table)):
        return None
    found = calibrate(table, config.prices, config.data.resolution is not None)
    if sample.expected is None:
        return found
    two_sided = replace(estimator, delta=min(estimator.delta, config.bounds.alpha / 2))
    ratio = two_sided.named("observed_to_expected", sample)
    return found.with_fit(ratio, *slope_and_intercept(cases, table, config.bounds.alpha))


def grades_of(config: Config, cases: Cases, table: CountTable, estimator: Estimator) -> Grades | None:
    """Return the table by grade if the score has bands, and by tenth if it is a probability."""
    edges = (config.data.bands or {}).get(config.data.score or "", ())
    if not (len(table) and (edges or config.scores_are_probabilities)):
        return None
    return graded(cases, table, edges, estimator, probabilities=config.scores_are_probabilities)


def usefulness_of(config: Config, policy: Policy | None, sample: CountedSample) -> Usefulness | None:
    """Return a binary policy's figures. Net benefit needs stated costs, or else probabilities."""
    if policy is None or config.kind == "selective":
        return None
    probability = policy.threshold if config.data.scale == "probability" and not config.by else None
    if config.costs.false_negative or config.costs.false_positive:
        probability = config.prices.implied_threshold(Action.FLAG, Action.CLEAR)
    has_one_trade_off = config.kind == "threshold" and not config.prices.follows_amounts
    return usefulness(sample, probability if has_one_trade_off else None)
