"""What a flag is worth to someone who acts on it: likelihood ratios and net benefit, at the policy."""

from dataclasses import dataclass

from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Cell


@dataclass(frozen=True)
class Usefulness:
    """All as observed. A ratio is None if no negative got that action."""

    positive_ratio: float | None  # how many times likelier a positive is to be flagged than a negative
    negative_ratio: float | None  # and to be cleared
    threshold_probability: float | None = None  # whose odds weigh a false flag against a true one
    net_benefit: float | None = None  # in true flags a case (Vickers and Elkin 2006)
    net_benefit_of_all: float | None = None  # of flagging every case


def usefulness(sample: CountedSample, probability: float | None) -> Usefulness | None:
    """Return the figures of a policy's cells, or None unless they hold both classes."""
    positives, negatives = sample.weight(POSITIVES), sample.weight(NEGATIVES)
    if not (positives and negatives):
        return None
    tp, fp, fn, tn = (sample.weight([cell]) for cell in (Cell.TP, Cell.FP, Cell.FN, Cell.TN))
    flagged, cleared = (
        own * negatives / (other * positives) if other else None for own, other in ((tp, fp), (fn, tn))
    )
    if probability is None or not 0 < probability < 1:
        return Usefulness(flagged, cleared)
    odds, cases = probability / (1 - probability), positives + negatives
    return Usefulness(
        flagged, cleared, probability, (tp - fp * odds) / cases, (positives - negatives * odds) / cases
    )
