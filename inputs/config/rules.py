"""The rules that tie one key of a configuration to another. Those of a gate are in `limit_rules`."""

import codecs
import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations, pairwise

from signoff.inputs.config.data import ANSWER_KEYS, Data
from signoff.inputs.config.keys import Fault, KeyPath
from signoff.inputs.config.limit_rules import limit_faults
from signoff.inputs.config.limits import Constraint
from signoff.inputs.config.schema import ANY_TARGET, Baseline, Config, FixedPolicy
from signoff.metrics.core.kinds import FREE_OF_POLICY, KINDS

_ONLY_FOR: dict[str, dict[str, tuple[str, ...]]] = {
    "binary": {
        "data": ("prevalence",),
        "costs": ("false_positive", "false_negative", "true_positive", "true_negative"),
        "sensitivity": ("prevalence",),
    },
    "selective": {
        "data": ("correct", "probabilities"),
        "costs": ("error", "confusion"),
        "baseline": ("correct", "prediction"),
    },
}
_OWN_TABLES = ("costs", "baseline", *ANSWER_KEYS)  # what can make a fault hold for one target only
_NEEDS = {
    "actions": "action",
    "max_weight": "weight",
    "drawn_by": "weight",
    "max_amount": "amount",
    "max_cluster": "cluster",
    "test_from": "time",
    "label_delay": "time",
}


def faults(config: Config) -> Iterator[Fault]:
    yield from _of_targets(config) if config.target else _of_one(config)
    is_gated = config.gate or any(target.gate for target in config.target)
    if config.sample and not (is_gated or config.sample.budget):
        yield ("sample",), "needs a gate to plan for, or a budget"


def _of_targets(config: Config) -> Iterator[Fault]:
    data = config.data
    for key in ("prevalence", "drawn_by"):
        if getattr(data, key) not in (None, "sample"):
            yield ("data", key), "cannot hold for every [[target]] at once; remove it, and give only weight"
    yield from _joint_gates(config)
    names = [target.name.casefold() for target in config.target]
    if ANY_TARGET in names:
        yield ("target", names.index(ANY_TARGET), "name"), "is the name of all targets as one; choose another"
    if repeated := [at for at, name in enumerate(names) if name in names[:at]]:
        yield (
            ("target", repeated[0], "name"),
            f"{config.target[repeated[0]].name!r} is repeated; give each its own",
        )
        return
    inherited_gates = [at for at, gate in enumerate(config.gate) if not gate.joint]
    for at, (target, own) in enumerate(zip(config.target, config.by_target().values(), strict=True)):
        for key, instead in (
            ("score", own.data.probabilities or own.data.action or not own.has_threshold),
            ("label", own.data.correct),
        ):
            if not (getattr(target, key) or instead):
                yield ("target", at, key), "is required; name this target's own column"
        for place, cause in _of_one(own):
            in_target = place[1:] if place[0] == "data" else place  # its columns have no table of their own
            if getattr(target, str(in_target[0]), None) is not None:
                place = ("target", at, *in_target)
            elif any(getattr(target, key) for key in (ANSWER_KEYS if place[0] == "data" else _OWN_TABLES)):
                cause += f" (for the target {target.name!r})"
            if place[0] == "gate":  # the joint gates before it are not the target's
                place = ("gate", inherited_gates[int(place[1])], *place[2:])
            yield place, cause


def _joint_gates(config: Config) -> Iterator[Fault]:
    together = config.together()
    for at, gate in enumerate(config.gate):
        if not gate.joint:
            continue
        if together is None:
            yield ("gate", at, "joint"), 'applies only to task = "binary", in which targets flag; remove it'
        elif gate.against or gate.name in FREE_OF_POLICY:
            what = "a baseline" if gate.against else "a score to rank by"
            yield ("gate", at, "joint"), f"cannot apply here, as only each target has {what}; remove it"
        else:
            yield from _within(("gate", at), limit_faults(together, gate.model_copy(update={"joint": None})))


def _of_one(config: Config) -> Iterator[Fault]:
    other_task = "selective" if config.data.task == "binary" else "binary"
    for table, keys in _ONLY_FOR[other_task].items():
        for key in keys:
            if getattr(getattr(config, table), key, None) not in (None, ()):
                tasks = '"binary"' if other_task == "binary" else '"selective" or "multiclass"'
                yield (table, key), f"applies only to task = {tasks}; remove it or change the task"
    for rule in (_data, _classes, _division, _sampling):
        yield from rule(config.data)
    data = config.data
    has_probabilities = data.scale == "probability" or data.probabilities or data.scores_top_label
    if data.direction == "lower" and has_probabilities and not config.scores_by_cost:
        yield ("data", "direction"), 'must be "higher" for probabilities; give those of the positive class'
    yield from _costs(config)
    yield from _confusion(config)
    yield from _abstention(config)
    for at, section in enumerate(config.report.section):
        if (section.file is None) == (section.text is None):
            yield ("report", "section", at), "needs either file or text; give one of them"
    if config.model.per and not config.model.volume:
        yield ("model", "per"), "is the period of a volume; give volume too"
    if config.review and config.kind != "band":
        yield ("review",), "applies only to a review band; set abstain in the [costs] of a binary task"
    yield from _actions(config)
    if config.policy:
        yield from _policy(config, config.policy)
    if config.sample:
        yield from _sample(config)
    if config.baseline:
        yield from _baseline(config, config.baseline)
    for place, entry in _limits(config):
        yield from _within(place, limit_faults(config, entry))


def _limits(config: Config) -> Iterator[tuple[KeyPath, Constraint]]:
    """Yield each constraint and each gate, after its place."""
    for table, entries in (("constraint", config.constraint), ("gate", config.gate)):
        yield from (((table, at), entry) for at, entry in enumerate(entries))


def _within(table: KeyPath, found: Iterator[Fault]) -> Iterator[Fault]:
    return (((*table, *place), cause) for place, cause in found)


def _costs(config: Config) -> Iterator[Fault]:
    each, per_amount = config.costs.parts()
    if config.data.task == "selective" and "abstain" not in each:
        yield (
            ("costs", "abstain"),
            "is required in a selective task: what does declining to answer cost? "
            'If the model always answers, set task = "multiclass"',
        )
    for name in per_amount if not config.data.amount else ():
        yield ("costs", name), "has a cost per amount; name the amount column in [data]"

    def cheaper(name: str, than: str) -> bool:
        """Say whether one outcome costs less than another, whatever the amount."""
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


def _actions(config: Config) -> Iterator[Fault]:
    data, names = config.data, KINDS[config.kind].action_names.values()
    for name in (name for name in data.actions or () if name not in names):
        is_review = (name, config.kind) == ("review", "threshold")
        remedy = (
            "set abstain in [costs], which is what one costs" if is_review else f"use {' or '.join(names)}"
        )
        yield ("data", "actions"), f"{name} is no action of this policy; {remedy}"
    words = [word for own in (data.actions or {}).values() for word in set(map(str.lower, own))]
    if twice := [word for word in words if words.count(word) > 1]:
        yield ("data", "actions"), f"lists {twice[0]!r} for two actions; keep one"
    if not (data.score or data.action):
        yield ("data", "score"), "can be false only if every row has an action; name that column as action"
    stated = config.policy and config.policy.threshold is not None
    of_scores = {
        "a threshold": config.by or stated,
        "a constraint": config.constraint,
        "a gate on roc_auc": "roc_auc" in config.gated_extras,
        "bands of score in drawn_by": data.band_edges,
        "probabilities": data.probabilities or data.scores_top_label,
    }
    for what in (what for what, is_used in of_scores.items() if is_used and not data.score):
        yield ("data", "score"), f"is needed for {what}; name the column of scores, or remove that"
    gives_classes = data.task == "multiclass" or config.costs.confusion
    if gives_classes and not config.has_plain_policy:
        yield (
            ("data", "action") if data.action else ("policy", "by"),
            'cannot be combined with task = "multiclass" or [costs.confusion]; remove one',
        )
    if config.sample and not config.has_plain_policy:
        yield (
            ("sample",),
            "cannot be combined with action or by, as its strata follow one threshold; "
            "label a simple random sample, and give it as test",
        )


def _confusion(config: Config) -> Iterator[Fault]:
    data, place, table = config.data, ("costs", "confusion"), config.costs.confusion
    if not table:
        return
    if data.correct or (config.baseline and config.baseline.correct):
        yield place, "needs the classes; give prediction or probabilities in place of correct"
    if data.amount or config.sample:
        yield place, f"cannot be combined with {'amount' if data.amount else '[sample]'}; remove one"
    if config.scores_by_cost and config.baseline and config.baseline.score:
        yield ("baseline", "score"), "is no expected cost, as this model's score is; give only its prediction"
    for truth, row in table.items():
        if row.get(truth):
            yield (*place, truth), "gives the right answer a cost; make that 0, or remove it"


def _abstention(config: Config) -> Iterator[Fault]:
    """Name the keys that do not go with whether the model may abstain."""
    if config.has_threshold:
        gives_classes = config.data.task == "multiclass" or config.scores_by_cost
        if gives_classes and "abstain" in (config.data.probabilities or ()):
            yield (
                ("data", "probabilities"),
                "has a class 'abstain', which could not be told from no answer; rename it",
            )
        return
    remedy = "applies only if the model may abstain; remove it, or set abstain in [costs]"
    if config.policy and config.policy.threshold not in (None, config.open_threshold):
        yield ("policy", "threshold"), remedy
    if config.baseline and config.baseline.score:
        yield ("baseline", "score"), remedy
    if config.data.band_edges and not config.data.probabilities:
        yield ("data", "drawn_by"), remedy
    for place, entry in _limits(config):
        if entry.name in ("coverage", "abstain_rate", "roc_auc"):
            yield (*place, "measure"), f"{entry.measure} {remedy}"


def _policy(config: Config, policy: FixedPolicy) -> Iterator[Fault]:
    edges = policy.threshold, policy.abstain_from
    if policy.frozen and any(isinstance(edge, float) for edge in edges):
        yield ("policy", "from"), "give either from or the thresholds, not both"
    if not (policy.frozen or policy.by or policy.rule) and edges == (None, None):
        yield ("policy",), "needs a threshold, by or from; remove the table to have the policy chosen"
    if policy.rule and not (config.data.action or policy.frozen):
        yield (
            ("policy", "rule"),
            "is not applied to any row; name the column of its actions as action in [data]",
        )
    if policy.by and policy.by in (config.data.label, config.data.correct):
        yield ("policy", "by"), "is the label column, which is unknown in service; name another"
    if policy.by in (config.data.bands or ()):
        yield (
            ("policy", "by"),
            "has bands, which decide and sql do not apply; write each row's band in a column, and name that",
        )
    threshold, abstain_from = edges
    if not isinstance(threshold, dict):
        if policy.by and threshold is not None:
            yield (
                ("policy", "threshold"),
                "needs one for each value of by, as in { north = 0.6, south = 0.4 }",
            )
        elif isinstance(abstain_from, dict):
            yield ("policy", "abstain_from"), "is a table, and so needs by and a table of thresholds"
        else:
            yield from _thresholds(config, "policy", threshold, abstain_from, config.data.resolution)
        return
    if not policy.by:
        yield ("policy", "threshold"), "is a table; name the column of its values as by"
    reviews = abstain_from if isinstance(abstain_from, dict) else dict.fromkeys(threshold, abstain_from)
    for value in sorted(reviews.keys() | threshold.keys()):
        own = _thresholds(config, "policy", threshold.get(value), reviews.get(value), config.data.resolution)
        yield from ((place, f"for {value!r}, {cause}") for place, cause in own)


def _sample(config: Config) -> Iterator[Fault]:
    data, baseline = config.data, config.baseline
    assert config.sample
    if not data.id:
        yield ("sample",), "needs the id column, by which rows are drawn; name it in [data]"
    for key in ("test", "split", "test_share", "test_from", "benchmark"):
        if getattr(data, key):
            yield (
                ("data", key),
                "cannot be combined with [sample], whose pool gives the test rows; remove one",
            )
    if data.count:
        yield (
            ("data", "count"),
            "cannot be combined with [sample], which draws single cases; give a row for each",
        )
    names = [name.casefold() for name in (*(config.sample.raters or ()), data.id or "", data.label_column)]
    if config.sample.raters and len(set(names)) < len(names):
        yield ("sample", "raters"), "must name two columns of their own, beside the id and the label"
    if config.sample.proxy == data.label_column:
        yield ("sample", "proxy"), "is the label column; name the column of the cheap guess"
    if "roc_auc" in config.gated_extras:
        yield ("sample",), "cannot show a gate on roc_auc; gate a rate at the threshold"
    if baseline and (baseline.correct or baseline.prediction):
        yield ("sample",), "cannot judge a baseline with answers of its own; label a simple random sample"


def _baseline(config: Config, baseline: Baseline) -> Iterator[Fault]:
    if not baseline.score and config.data.task != "multiclass":
        yield ("baseline", "score"), "is required"
    elif not baseline.score and not (baseline.prediction or baseline.correct):
        yield ("baseline",), "needs prediction, the column of its answers"
    elif not baseline.score and baseline.threshold != config.open_threshold:
        yield ("baseline", "threshold"), "needs the baseline's score; name that column, or remove this"
    if baseline.correct and baseline.prediction:
        yield ("baseline", "prediction"), "give either correct or prediction, not both"
    elif baseline.prediction and config.data.correct:
        yield (
            ("baseline", "prediction"),
            "needs the true classes, and [data] has only correct; use correct here too",
        )
    yield from _thresholds(config, "baseline", baseline.threshold, baseline.abstain_from, baseline.resolution)


def _thresholds(
    config: Config,
    table: str,
    threshold: float | None,
    abstain_from: float | None,
    resolution: Decimal | None,
) -> Iterator[Fault]:
    for key, edge in (("threshold", threshold), ("abstain_from", abstain_from)):
        if not on_grid(edge, resolution):
            yield (table, key), f"must be a multiple of the resolution, {resolution}"
    if abstain_from is None:
        return
    place, higher = (table, "abstain_from"), config.data.direction == "higher"
    if config.kind == "selective":
        yield place, "does not apply to a selective task, which abstains below the threshold; remove it"
    elif config.kind == "threshold":
        yield place, "needs the cost of a review; set abstain in [costs]"
    elif threshold is None:
        yield place, "needs a threshold beside it"
    elif abstain_from > threshold if higher else abstain_from < threshold:
        yield place, f"must not be {'above' if higher else 'below'} the threshold, {threshold}"


def _data(data: Data) -> Iterator[Fault]:
    if data.file and (data.validation or data.test):
        yield ("data", "file"), "give either file, or validation and test"
    answers = [key for key in ANSWER_KEYS if getattr(data, key)]
    if data.task == "selective" and len(answers) != 1:
        yield ("data", "task"), "a selective task needs exactly one of correct, prediction and probabilities"
    if data.task == "multiclass" and answers not in (["prediction"], ["probabilities"]):
        yield ("data", "task"), "a multiclass task needs either prediction or probabilities"
    if data.scale == "log" and not data.probabilities:
        yield ("data", "scale"), '"log" applies only to probabilities; remove it, as one score needs no scale'
    if len(set(data.groups)) < len(data.groups):
        yield ("data", "groups"), "names a column twice"
    for column, edges in (data.bands or {}).items():
        for low, high in pairwise(edges):
            if low >= high:
                yield (
                    ("data", "bands"),
                    f"has {low:g} before {high:g} for {column!r}; list the edges in rising order",
                )
        if column == data.score and not all(on_grid(edge, data.resolution) for edge in edges):
            yield (
                ("data", "bands"),
                f"must divide the score at multiples of the resolution, {data.resolution}",
            )
    try:
        b"a".decode(codecs.lookup(data.encoding).name, "replace")
    except (LookupError, ValueError):
        yield ("data", "encoding"), f'{data.encoding!r} is not a text encoding; try "cp1252" or "utf-16"'


def _classes(data: Data) -> Iterator[Fault]:
    lists = {
        "positive": data.positives,
        "negative": data.negative or (),
        "ignore": data.ignore or (),
        "missing_values": data.missing_values or (),
    }
    for key in ("positive", "negative"):
        if lists[key] and data.task != "binary" and not data.correct:
            yield ("data", key), f"in a {data.task} task, applies only to the values of correct; remove it"
    for first, second in combinations(lists, 2):
        if twice := [value for value in lists[second] if value in lists[first]]:
            what = (
                f"the positive class {twice[0]!r}"
                if first == "positive"
                else f"{twice[0]!r}, as {first} does"
            )
            yield ("data", second), f"lists {what}; remove it"


def _division(data: Data) -> Iterator[Fault]:
    ways = data.dividing_keys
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
        if getattr(data, key) not in (None, "label") and not getattr(data, needed):
            yield ("data", key), f"needs the {needed} column; name it, or remove this"
    if data.weight == "":
        yield ("data", "weight"), "must be the name of a column, or false"
    if data.weight and data.prevalence:
        yield ("data", "prevalence"), "follows from the weights; give either weight or prevalence"
    if data.weight and data.weight == data.count:
        yield ("data", "count"), "is the weight column too; a row is either one drawn case or several"
    if not all(math.isfinite(edge) and on_grid(edge, data.resolution) for edge in data.band_edges):
        yield ("data", "drawn_by"), "must list finite scores, and multiples of the resolution if there is one"


def on_grid(threshold: float | None, resolution: Decimal | None) -> bool:
    """Say whether a threshold is on the grid. Off it, rounded scores would count on the wrong side."""
    if threshold is None or resolution is None:
        return True
    multiple = Decimal(repr(threshold)) / resolution
    return multiple == multiple.to_integral_value()
