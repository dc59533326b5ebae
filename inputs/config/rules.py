"""The rules that tie one part of a configuration to another."""

import codecs
from collections.abc import Iterator
from decimal import Decimal
from typing import TypeAlias

from signoff.inputs.config.schema import Baseline, Config, Constraint, Data, FixedPolicy, Gate
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import RATES

Place: TypeAlias = tuple[str | int, ...]
Fault: TypeAlias = tuple[Place, str]

_ONLY_FOR = {
    "binary": {
        "data": ("positive", "negative"),
        "costs": ("false_positive", "false_negative", "true_positive", "true_negative"),
        "sensitivity": ("prevalence",),
    },
    "selective": {"data": ("correct", "prediction", "probabilities"), "costs": ("error",)},
}


def faults(config: Config) -> Iterator[Fault]:
    other_task = "binary" if config.data.task == "selective" else "selective"
    for table, keys in _ONLY_FOR[other_task].items():
        for key in keys:
            if getattr(getattr(config, table), key) not in (None, ()):
                yield (table, key), f'applies only to task = "{other_task}"; remove it or change the task'
    yield from _data(config.data)
    yield from _costs(config)
    if config.policy:
        yield from _policy(config, config.policy)
    if config.baseline:
        yield from _thresholds(config, "baseline", config.baseline)
    for table, entries in (("constraint", config.constraint), ("gate", config.gate)):
        for index, entry in enumerate(entries):
            yield from (((table, index, *key), text) for key, text in _limit(config, entry))


def _data(data: Data) -> Iterator[Fault]:
    if data.file and (data.validation or data.test):
        yield ("data", "file"), "give either file, or validation and test"
    if data.split and (data.validation or data.test):
        yield ("data", "split"), "divides a single file; remove it, or give file in place of the two splits"
    answers = [key for key in _ONLY_FOR["selective"]["data"] if getattr(data, key)]
    if data.task == "selective" and len(answers) != 1:
        yield ("data", "task"), "a selective task needs exactly one of correct, prediction and probabilities"
    if data.direction == "lower" and (data.scale == "probability" or data.probabilities):
        yield ("data", "direction"), 'must be "higher" for probabilities; give those of the positive class'
    if data.positive and data.positive in (data.negative or ()):
        yield ("data", "negative"), f"lists the positive class {data.positive!r}; remove it"
    if len(set(data.groups)) < len(data.groups):
        yield ("data", "groups"), "names a column twice"
    try:
        b"a".decode(codecs.lookup(data.encoding).name, "replace")
    except (LookupError, ValueError):
        yield ("data", "encoding"), f'{data.encoding!r} is not a text encoding; try "cp1252" or "utf-16"'


def _costs(config: Config) -> Iterator[Fault]:
    costs = config.costs
    if config.kind == "selective" and costs.abstain is None:
        yield ("costs", "abstain"), "is required in a selective task: what does declining to answer cost?"
    for wrong, right in (
        ("false_positive", costs.true_negative),
        ("false_negative", costs.true_positive),
        ("error", None),
    ):
        cost = getattr(costs, wrong)
        if (1 if cost is None else cost) < (right or 0):
            yield ("costs", wrong), f"must cost at least as much as the right decision, {right or 0}"
    cheapest = min(costs.true_positive or 0, costs.true_negative or 0)
    if costs.abstain is not None and costs.abstain < min(cheapest, 0):
        yield ("costs", "abstain"), "is a gain larger than that of any right decision; check its sign"


def _policy(config: Config, policy: FixedPolicy) -> Iterator[Fault]:
    if policy.frozen and (policy.threshold is not None or policy.abstain_from is not None):
        yield ("policy", "from"), "give either from or the thresholds, not both"
    if not policy.frozen and policy.threshold is None and policy.abstain_from is None:
        yield ("policy",), "needs a threshold or from; remove the table to have the policy chosen"
    yield from _thresholds(config, "policy", policy)


def _thresholds(config: Config, table: str, fixed: FixedPolicy | Baseline) -> Iterator[Fault]:
    resolution = fixed.resolution if isinstance(fixed, Baseline) else config.data.resolution
    for key in ("threshold", "abstain_from"):
        if not on_grid(getattr(fixed, key), resolution):
            yield (table, key), f"must be a multiple of the resolution, {resolution}"
    if fixed.abstain_from is None:
        return
    place, higher = (table, "abstain_from"), config.data.direction == "higher"
    if config.kind == "selective":
        yield place, "does not apply to a selective task, which abstains below the threshold; remove it"
    elif config.kind == "threshold":
        yield place, "needs the cost of a review; set abstain in [costs]"
    elif fixed.threshold is None:
        yield place, "needs a threshold beside it"
    elif fixed.abstain_from > fixed.threshold if higher else fixed.abstain_from < fixed.threshold:
        yield place, f"must not be {'above' if higher else 'below'} the threshold, {fixed.threshold}"


def on_grid(threshold: float | None, resolution: Decimal | None) -> bool:
    """Off the grid, rounded scores would be counted on the wrong side of a threshold."""
    if threshold is None or resolution is None:
        return True
    multiple = Decimal(repr(threshold)) / resolution
    return multiple == multiple.to_integral_value()


def _limit(config: Config, entry: Constraint) -> Iterator[Fault]:
    names = KINDS[config.kind].measures
    if entry.measure not in names:
        yield ("measure",), f"{entry.measure} does not apply to a selective task; use {', '.join(names)}"
    if entry.min is None and entry.max is None:
        yield (), "needs a min or a max"
    if entry.min is not None and entry.max is not None and entry.min > entry.max:
        yield ("min",), f"is above max, {entry.max}"
    for limit in entry.limits():
        if entry.measure in RATES and not 0 <= limit.value <= 1:
            yield (limit.side,), f"{limit.value:g} is not between 0 and 1; write 80% as 0.8"
        if not isinstance(entry, Gate) and not limit.steers(config.kind):
            what = "cost" if entry.measure == "cost" else "a band's risk"
            yield ("measure",), f"{what} cannot be a constraint; make it a [[gate]]"
    if isinstance(entry, Gate) and entry.by and entry.by not in config.data.groups:
        yield ("by",), f"{entry.by!r} is not a group column; add it to groups in [data]"
