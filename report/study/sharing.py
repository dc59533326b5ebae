"""Gives each target a share of a joint gate, so that the thresholds that are chosen apart pass together.

A share is a constraint: the gate's limit, with less room for error. It rests on the validation rows alone,
and not on the test's size, so that a top-up or a draw leaves it as it was.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from signoff.inputs.config.schema import Config
from signoff.metrics.core.measures import Limit
from signoff.report.study.choose import Chosen, Prospect, choose, stated_policy
from signoff.report.study.count import Ranked
from signoff.report.study.sign_off import SignOffRun, Together, chosen_for

# Tests to forecast, in validation rows. A larger one is tried only if a smaller is more likely to fail.
_GROWTHS = (1, 4, 16)


@dataclass(frozen=True)
class _Trial:
    """The chances of passing if every target keeps to some shares."""

    shares: tuple[Limit, ...]
    of_targets: float
    of_joint_gates: dict[Limit, float]

    @property
    def chance(self) -> float:
        return self.of_targets * math.prod(self.of_joint_gates.values())


def with_shares(runs: Sequence[SignOffRun], validation: Together) -> list[SignOffRun]:
    """Return the runs with the shares under which the whole model is likeliest to pass, if it needs any."""
    rows = [
        Ranked(run.dataset.first, run.config.data.direction, run.dataset.first.unlabelled) for run in runs
    ]
    best = None
    for growth in _GROWTHS:
        trials = _trials(partial(_tried, runs, rows, validation, growth), validation.config, len(runs))
        # Among equal chances the first, which leaves the most room.
        best = max(trials, key=lambda trial: round(trial.chance, 2), default=None)
        if best is None or best.chance >= 1 / 2:
            break
    shares = best.shares if best else ()
    return [run if run.config.fixes_policy else replace(run, shares=shares) for run in runs]


def _trials(
    tried: Callable[[tuple[Limit, ...]], _Trial | None], joint: Config, targets: int
) -> Iterator[_Trial]:
    """Try no shares, and then smaller and smaller ones until the joint gates are likely to pass."""
    if not (trial := tried(())):
        return
    yield trial
    aim, chances = joint.bounds.chance, trial.of_joint_gates
    at_risk = [gate for gate in chances if gate.steers(joint.kind) and chances[gate] < aim]
    # The last part is under half of an equal one, to leave a margin.
    parts = [2 ** (-step / 2) for step in range(2 * math.ceil(math.log2(2 * targets)) + 1)]
    for part in parts if at_risk else ():
        if not (trial := tried(tuple(_share(gate, part) for gate in at_risk))):
            return
        yield trial
        if all(trial.of_joint_gates[gate] >= aim for gate in at_risk):
            return


def _share(gate: Limit, part: float) -> Limit:
    """Return a limit that leaves a part of the gate's room for error, to two digits."""
    room = float(f"{part * (gate.value if gate.side == 'max' else 1 - gate.value):.2g}")
    return replace(gate, value=room if gate.side == "max" else round(1 - room, 12))


def _tried(
    runs: Sequence[SignOffRun],
    ranked: Sequence[Ranked],
    validation: Together,
    growth: int,
    shares: tuple[Limit, ...],
) -> _Trial | None:
    """Forecast a test of `growth` times the validation rows. Return None if some target has no policy."""
    chosen = [
        chosen_for(
            replace(run, shares=shares, prospect=Prospect(rows=growth * rows.split.size), draft=False), rows
        )[0]
        for run, rows in zip(runs, ranked, strict=True)
    ]
    targets = [(run.config, own.policy) for run, own in zip(runs, chosen, strict=True) if own.policy]
    dataset = validation.read(targets) if len(targets) == len(runs) else None
    if dataset is None:
        return None
    config, rows = validation.config, Ranked(dataset.first, "higher")
    joint = choose(
        config,
        rows.table,
        rows.split.cases,
        rows=rows.split.size,
        fixed=stated_policy(config, config.policy),
        prospect=Prospect(rows=growth * rows.split.size),
        on_grid=False,
    )
    assert joint.outlook
    by_gate = dict(zip(config.gates, joint.outlook.by_gate, strict=True))
    return _Trial(shares, math.prod(map(_chance, chosen)), by_gate)


def _chance(chosen: Chosen) -> float:
    """Return a target's chance of passing, which is 1 if it has no gates of its own."""
    return 1 if chosen.outlook is None else chosen.outlook.chance or 0
