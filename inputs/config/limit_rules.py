"""The rules for one constraint or gate. A fault's place is given within that table."""

from collections.abc import Iterator

from signoff.inputs.config.keys import Fault
from signoff.inputs.config.limits import Constraint, Gate
from signoff.inputs.config.schema import Config
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import OF_CLASSES, RATES, Limit


def limit_faults(config: Config, entry: Constraint) -> Iterator[Fault]:
    names = KINDS[config.kind].gateable
    has_classes = config.kind == "selective" and not config.data.correct
    if has_classes and entry.name in OF_CLASSES:
        if not (isinstance(entry, Gate) and config.names_the_classes(entry.column)):
            yield ("measure",), f'{entry.measure} is of one class here; make it a gate with by = "label"'
    elif entry.name not in names:
        yield (
            ("measure",),
            f"{entry.measure} does not apply to a {config.data.task} task; use {', '.join(names)}",
        )
    if entry.min is None and entry.max is None:
        yield (), "needs a min or a max"
    if entry.min is not None and entry.max is not None and entry.min > entry.max:
        yield ("min",), f"is above max, {entry.max}"
    for limit in entry.limits():
        if cause := _out_of_range(limit):
            yield (limit.side,), f"{limit.value:g} {cause}"
        if not isinstance(entry, Gate) and not limit.steers(config.kind):
            what = "a band's risk" if limit.measure == "risk" else limit.measure
            yield ("measure",), f"{what} cannot be a constraint; make it a [[gate]]"
    if isinstance(entry, Gate):
        yield from _gate(config, entry)


def _out_of_range(limit: Limit) -> str | None:
    """Say what is wrong with a limit that its measure could never reach."""
    if limit.measure == "cost":
        return None
    if limit.measure == "observed_to_expected":
        return None if limit.value > 0 else "is not above 0; a ratio of 1 is perfect, so try 0.8 to 1.25"
    if limit.against:
        return None if -1 < limit.value < 1 else "is not between -1 and 1; write 2 points as 0.02"
    return None if 0 <= limit.value <= 1 else "is not between 0 and 1; write 80% as 0.8"


def _gate(config: Config, gate: Gate) -> Iterator[Fault]:
    data = config.data
    if gate.joint:
        yield ("joint",), "applies only to a [[gate]] that stands beside several [[target]] tables"
    if gate.by and gate.between:
        yield ("between",), "cannot be combined with by; make them two gates"
    if gate.against and gate.between:
        yield (
            ("against",),
            "cannot be combined with between, as each model's largest gap may lie between other groups; "
            "use by with against, or make them two gates",
        )
    if gate.against and gate.name == "precision" and config.names_the_classes(gate.column):
        yield (
            ("against",),
            "cannot apply to the precision of each class, as the two models answer a class on different "
            "rows; gate its recall against the baseline, or its precision alone",
        )
    yield from _groups_of_gate(config, gate)
    if gate.between and gate.min is not None and not gate.ratio and gate.name != "observed_to_expected":
        yield ("min",), "does not apply to a gap between groups; give the most that it may be, as max"
    if gate.against and not config.baseline:
        yield ("against",), "needs a [baseline], with the column of its score"
    if gate.by_amount and not data.amount:
        yield ("by_amount",), "needs the amount column; name it in [data]"
    if gate.by_amount and gate.name not in RATES:
        advice = "; to charge by amount, write a cost as { per_amount = 1 }" if gate.name == "cost" else ""
        yield ("by_amount",), "applies to a rate" + advice
    if gate.name == "observed_to_expected":
        yield from _observed_to_expected(config, gate)
    if gate.name == "roc_auc" and (data.weight or data.cluster):
        yield (
            ("measure",),
            "roc_auc has no valid bound under weights or clusters; gate a rate at the threshold",
        )


def _observed_to_expected(config: Config, gate: Gate) -> Iterator[Fault]:
    if config.data.scale == "score":
        yield ("measure",), 'observed_to_expected needs probabilities; set scale = "probability" in [data]'
    if config.data.action:
        yield ("measure",), "observed_to_expected is of the score alone; judge it in a report without action"
    if config.scores_by_cost:
        yield (
            ("measure",),
            "observed_to_expected cannot be combined with [costs.confusion], whose score is a cost",
        )
    if gate.between or gate.against:
        key = "between" if gate.between else "against"
        yield (
            (key,),
            "does not apply to observed_to_expected, which should be near 1; give min and max, with by",
        )
    if config.sample:
        yield (
            ("measure",),
            "observed_to_expected cannot be combined with [sample]; label a simple random sample",
        )
    if config.data.measured_prevalence:
        yield (
            ("measure",),
            "observed_to_expected cannot allow for a measured prevalence; judge a random sample",
        )


def _groups_of_gate(config: Config, gate: Gate) -> Iterator[Fault]:
    key = "by" if gate.by else "between"
    if not config.names_the_classes(gate.column):
        for column in gate.columns:
            if column not in config.group_columns:
                yield (key,), f"{column!r} is not a group column; add it to groups in [data]"
    elif config.data.correct:
        yield (key,), "a gate on the classes needs prediction or probabilities in [data]"
    elif config.sample:
        yield (key,), "a gate on the classes cannot be combined with [sample]"
    if len(set(gate.columns)) < len(gate.columns):
        yield (key,), "names a column twice"
    if gate.columns[1:] and gate.column in config.group_columns:
        yield (key,), f"would have the name of the group column {gate.column!r}; rename that column"
    if gate.only and gate.excepted:
        yield ("except",), "cannot be combined with only; keep one of them"
    if (gate.only or gate.excepted) and len(gate.columns) != 1:
        yield (
            ("only" if gate.only else "except",),
            "picks values of a single column; name one in by or between",
        )
    if gate.between and gate.only and len(gate.only) < 2:
        yield ("only",), "leaves nothing to compare; list at least two values"
    if gate.ratio and not gate.between:
        yield ("ratio",), "compares groups; name their column in between"
    if gate.ratio and gate.name not in RATES:
        yield ("ratio",), "applies to a rate; remove it, and give the largest gap as max"
    if gate.ratio and gate.max is not None:
        yield (
            ("max",),
            "does not apply to the lowest rate over the highest; give the least that it may be, as min",
        )
