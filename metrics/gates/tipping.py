"""How many of the rows that are taken to be missing by chance would have to be errors to undo a pass."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.gaps import with_unknown_rows
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.choice.certify import MONOTONE, certifies_at_worst
from signoff.metrics.gates.results import GateResult
from signoff.metrics.gates.samples import Samples


def errors_to_lose(passed: Sequence[GateResult], samples: Samples, estimator: Estimator, dropped: int) -> int:
    """Return the fewest errors that put some bound past its limit, or `dropped` + 1 if all of them do not."""

    def is_lost(gate: GateResult, group: str | None, errors: int) -> bool:
        limit = gate.limit
        if group is None or limit.column is None:
            worse = replace(samples, whole=_with_errors(samples.whole, errors))
        else:
            parts = samples.by(limit.column)
            parts = parts | {group: _with_errors(parts[group], errors)}
            worse = replace(samples, groups={limit.column: parts}, classes=parts, answers=parts)
        if gate.certificate == MONOTONE:
            gates = len({each.limit for each in passed if each.certificate})
            found = worse.measured(limit, gate.group, estimator.divided(gates)).estimate
            return not limit.met_by(found.bound(limit.side))
        if gate.certificate:
            ways = sum(each.certificate is not None for each in passed)
            return not certifies_at_worst(worse.whole, limit, estimator.delta / ways)
        return not limit.met_by(worse.measured(limit, gate.group, estimator).estimate.bound(limit.side))

    fewest = dropped + 1
    for gate in sorted(passed, key=lambda gate: gate.margin):
        for group in _groups(gate, samples):
            if fewest > 1 and is_lost(gate, group, fewest - 1):
                fewest = 1 + bisect_left(range(1, fewest - 1), True, key=partial(is_lost, gate, group))
    return fewest


def _groups(gate: GateResult, samples: Samples) -> Iterator[str | None]:
    """Yield the groups in which errors would count against this result."""
    limit = gate.limit
    yield from samples.judged(limit) if limit.between else [gate.group]


def _with_errors(sample: CountedSample, errors: int) -> CountedSample:
    rival = sample.rival and replace(sample.rival, joint=with_unknown_rows(sample.rival.joint, errors))
    return replace(with_unknown_rows(sample, errors), rival=rival)
