"""The rules that tie one part of a configuration to another."""

import codecs
import math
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
        "data": ("positive", "negative", "prevalence"),
        "costs": ("false_positive", "false_negative", "true_positive", "true_negative"),
        "sensitivity": ("prevalence",),
    },
    "selective": {"data": ("correct", "prediction", "probabilities"), "costs": ("error",)},
}
_NEEDS = {
    "max_weight": "weight",
    "drawn_by": "weight",
    "max_amount": "amount",
    "max_cluster": "cluster",
    "test_from": "time",
    "label_delay": "time",
}


def faults(config: Config) -> Iterator[Fault]:
    other_task = "binary" if config.data.task == "selective" else "selective"
    for table, keys in _ONLY_FOR[other_task].items():
        for key in keys:
            if getattr(getattr(config, table), key) not in (None, ()):
                yield (table, key), f'applies only to task = "{other_task}"; remove it or change the task'
    yield from _data(config.data)
    yield from _division(config.data)
    yield from _sampling(config.data)
    yield from _costs(config)
    if config.model.per and not config.model.volume:
        yield ("model", "per"), "is the period of a volume; give volume too"
    if config.review and config.kind != "band":
        yield ("review",), "applies only to a review band; set abstain in the [costs] of a binary task"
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


def _division(data: Data) -> Iterator[Fault]:
    ways = [key for key in ("split", "test_share", "test_from") if getattr(data, key)]
    if len(ways) > 1:
        yield ("data", ways[1]), f"divides the file, and so does {ways[0]}; keep one of them"
    if ways and (data.validation or data.test):
        yield ("data", ways[0]), "divides a single file; remove it, or give file in place of the two splits"
    if data.test_share and data.count and not data.cluster:
        yield (
            ("data", "test_share"),
            "cannot divide the cases of a counted row; tally each split, and use split",
        )


def _sampling(data: Data) -> Iterator[Fault]:
    for key, needed in _NEEDS.items():
        if getattr(data, key) is not None and not getattr(data, needed):
            yield ("data", key), f"needs the {needed} column; name it, or remove this"
    if data.weight == "":
        yield ("data", "weight"), "must be the name of a column, or false"
    if data.weight and data.prevalence:
        yield ("data", "prevalence"), "follows from the weights; give either weight or prevalence"
    if data.weight and data.weight == data.count:
        yield ("data", "count"), "is the weight column too; a row is either one drawn case or several"
    if not all(math.isfinite(edge) and on_grid(edge, data.resolution) for edge in data.band_edges):
        yield ("data", "drawn_by"), "must list finite scores, and multiples of the resolution if there is one"


def _costs(config: Config) -> Iterator[Fault]:
    each, per_amount = config.costs.parts()
    if config.kind == "selective" and "abstain" not in each:
        yield ("costs", "abstain"), "is required in a selective task: what does declining to answer cost?"
    for name in per_amount if not config.data.amount else ():
        yield ("costs", name), "has a cost per amount; name the amount column in [data]"

    def cheaper(name: str, than: str) -> bool:
        """Whatever the amount."""
        own = each.get(name, 0 if name == "abstain" else 1), per_amount.get(name, 0)
        other = each.get(than, 0), per_amount.get(than, 0)
        return own != other and own[0] <= other[0] and own[1] <= other[1]

    for wrong, right in (
        ("false_positive", "true_negative"),
        ("false_negative", "true_positive"),
        ("error", ""),
    ):
        if cheaper(wrong, right):
            yield ("costs", wrong), f"must cost at least as much as the right decision, {each.get(right, 0)}"
    if all(cheaper("abstain", right) for right in ("true_positive", "true_negative", "")):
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
    if isinstance(entry, Gate) and entry.by_amount and not config.data.amount:
        yield ("by_amount",), "needs the amount column; name it in [data]"
    if isinstance(entry, Gate) and entry.by_amount and entry.measure == "cost":
        yield ("by_amount",), "applies to a rate; to charge by amount, write a cost as { per_amount = 1 }"
