"""What the bounds assume, and what is known of each assumption.

The page prints this list, and the evidence level, the standing of each bound and the verdict all follow
from it. A violated assumption takes away every claim, unless it names the measures that it spares.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from signoff.inputs.config.schema import Config
from signoff.metrics.core.cells import CLEARED, UNLABELLED, Action
from signoff.metrics.core.kinds import KINDS, MEASURE_NAMES, MeasureName
from signoff.metrics.core.measures import OF_CLASSES, Limit, cells_of, needs_labels
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.differences import Rival
from signoff.metrics.judging.gates import Judge
from signoff.report.study.evidence import Evidence, RowUse

if TYPE_CHECKING:
    from signoff.report.study.findings import Findings
    from signoff.report.study.tallies import Tallies

_OF_EVIDENCE = ("separate", "unseen", "settings")
# Faults that lie in the rows and can be put right. A run that has one had no chance to pass.
_MENDABLE = (
    "overlap",
    "repeated",
    "twin-files",
    "uneven",
    "uneven-group",
    "nothing-cleared",
    "group-not-cleared",
    "one-class",
    "backwards",
)
_FEW_NEGATIVES = 3


class Status(StrEnum):
    CHECKED = "checked"
    ASSUMED = "assumed"
    EXCUSED = "excused"  # violated, with a stated reason for the signers to weigh
    VIOLATED = "violated"


@dataclass(frozen=True)
class Assumption:
    code: str
    status: Status
    reason: str  # the code of the sentence that explains the status
    values: dict[str, Any] = field(default_factory=dict)
    spares: tuple[MeasureName, ...] = ()
    blinds: bool = False  # it biases what is observed, so that a gate cannot fail either

    def undermines(self, measure: MeasureName) -> bool:
        return self.status is Status.VIOLATED and measure not in self.spares


def supported(listed: Iterable[Assumption]) -> frozenset[MeasureName]:
    return frozenset(MEASURE_NAMES).difference(*(filter(each.undermines, MEASURE_NAMES) for each in listed))


def blind(listed: Iterable[Assumption]) -> frozenset[MeasureName]:
    return frozenset(MEASURE_NAMES) - supported(each for each in listed if each.blinds)


def level(listed: Iterable[Assumption], use: RowUse) -> Evidence:
    if any(each.status is Status.VIOLATED and each.code in _OF_EVIDENCE for each in listed):
        return "exploratory"
    if use.history.benchmark_uses:
        return "benchmark"
    return "certified" if use.searched else "held-out" if use.origin == "validation" else "prespecified"


def mendable_fault(f: "Findings") -> str | None:
    """What kept every gate that did not pass from showing anything, if one thing did."""
    unmet = [gate for gate in f.gates if gate.result != "pass"]
    for each in f.assumptions:
        # Backward scores fail for a reason that is plain. Any other failure stands.
        excused = each.reason == "backwards" or f.basis.draft or f.verdict != "fail"
        if (
            each.reason in _MENDABLE
            and excused
            and unmet
            and all(each.undermines(gate.measure) for gate in unmet)
        ):
            return each.reason
    return None


def assumptions(config: Config, tallies: "Tallies") -> tuple[Assumption, ...]:
    return (
        _separate(config, tallies),
        _unseen(tallies.use),
        _independent(config, tallies),
        _settings(tallies.use),
        *_complete(config, tallies),
        *_errors_can_show(config, tallies),
        *_survives_float32(config, tallies),
        *_as_stated(config, tallies),
    )


def _as_stated(config: Config, tallies: "Tallies") -> Iterator[Assumption]:
    """What no row can show to be false."""
    data, scale = config.data, tallies.judged.counts.scale
    drawn = "weighted" if data.weight else "by-class" if data.service_prevalence else "sampling"
    yield Assumption("representative", Status.ASSUMED, "pool" if tallies.drawn else drawn)
    if scale and not tallies.drawn and (scale.only_seen or data.max_weight or data.max_amount):
        yield Assumption("capped", Status.ASSUMED, "caps")
    if config.kind == "band":
        yield Assumption("reviewers", Status.ASSUMED, "reviewers")
    yield Assumption(
        "labels", Status.ASSUMED, "labelling" if data.label_delay is None or tallies.drawn else "settled"
    )


def _separate(config: Config, tallies: "Tallies") -> Assumption:
    use, selection = tallies.use, tallies.search.selection
    searched_for = [gate for gate in config.gates if not gate.is_free_of_policy]
    proved = bool(config.gates) and all(gate.certifiable(config.prices) for gate in searched_for)
    if searched_for:
        proved &= selection is not None and selection.tier == "certified"
    if use.overlap.found:
        return Assumption("separate", Status.VIOLATED, "overlap")
    if use.searched and proved and not use.draft:
        return Assumption("separate", Status.CHECKED, "certified")
    if use.searched or use.draft:
        return Assumption("separate", Status.VIOLATED, "same-rows")
    if use.origin != "validation":
        return Assumption("separate", Status.ASSUMED, use.origin)
    if config.data.test_from:
        return Assumption("separate", Status.CHECKED, "by-time")
    if config.data.id or config.data.cluster:
        return Assumption("separate", Status.CHECKED, "keys-apart")
    if use.overlap.copied_scores is False:
        return Assumption("separate", Status.CHECKED, "scores-apart")
    return Assumption("separate", Status.ASSUMED, "no-ids")


def _unseen(use: RowUse) -> Assumption:
    history = use.history
    if history.reuse:
        return Assumption("unseen", Status.EXCUSED if history.excused else Status.VIOLATED, history.reuse)
    assumed = {
        "draft": use.draft,
        "planned-look": history.look > 1,
        "benchmark": history.benchmark_uses,
        "mended": history.mended,
        "familiar": history.maybe_rescored,
        "no-record": history.ledger != "checked",
        "cannot-tell": history.compared_by is None,
    }
    if reason := next((reason for reason, applies in assumed.items() if applies), None):
        return Assumption("unseen", Status.ASSUMED, reason)
    return Assumption("unseen", Status.CHECKED, f"no-shared-{history.compared_by}")


def _independent(config: Config, tallies: "Tallies") -> Assumption:
    if tallies.flaws.twin_files:
        return Assumption("independent", Status.VIOLATED, "twin-files")
    if tallies.flaws.repeated:
        return Assumption("independent", Status.VIOLATED, "repeated")
    return Assumption("independent", Status.ASSUMED, "clustered" if config.data.cluster else "independent")


def _settings(use: RowUse) -> Assumption:
    history = use.history
    if set(history.changed) - {"costs"}:
        return Assumption("settings", Status.EXCUSED if history.excused else Status.VIOLATED, "changed")
    if _unseen(use).status is Status.CHECKED:
        return Assumption("settings", Status.CHECKED, "unchanged")
    return Assumption("settings", Status.ASSUMED, "set-in-advance")


def _complete(config: Config, tallies: "Tallies") -> Iterator[Assumption]:
    sample, spoilt = tallies.judged.sample, set[MeasureName]()
    if tallies.drawn and tallies.drawn.dropped:
        yield Assumption("complete", Status.ASSUMED, "pool-gaps")
        return
    if tallies.drawn:
        yield Assumption(
            "complete", Status.CHECKED, "worst-case" if tallies.drawn.unanswered else "all-labelled"
        )
        return
    if config.data.ignore:
        yield Assumption("complete", Status.ASSUMED, "ignored")
    if not tallies.judged.counts.dropped:
        if not config.data.ignore:
            yield Assumption("complete", Status.CHECKED, "all-counted")
        return
    # A certificate is found on the labelled rows alone.
    all_counted = (
        sample
        and not tallies.use.searched
        and sample.count(UNLABELLED.values()) == tallies.judged.counts.dropped
    )
    for at, uneven in enumerate(tallies.flaws.uneven):
        biased = {
            name
            for name in dict.fromkeys([*KINDS[config.kind].gateable, *OF_CLASSES])
            if {cell.action for cell in cells_of(name, config.kind)} >= set(uneven.actions)
            and not (all_counted and _counts_unlabelled(config, name))
        }
        if biased - spoilt:
            yield Assumption(
                "complete", Status.VIOLATED, "uneven", {"which": at}, _all_but(biased), blinds=True
            )
        spoilt |= biased
    for at, group in enumerate(tallies.flaws.uneven_groups):
        if biased := _gated(config, group.column, group.found.actions) - spoilt:
            yield Assumption("complete", Status.VIOLATED, "uneven-group", {"which": at}, _all_but(biased))
            spoilt |= biased
    if not spoilt:
        yield Assumption("complete", Status.ASSUMED, "dropped")


def _counts_unlabelled(config: Config, name: MeasureName) -> bool:
    """A row with no label is in no class, and has no part in a comparison with the baseline."""
    gates = (gate for gate in config.gates if gate.measure == name)
    return not (needs_labels(name) or any(gate.against or gate.needs_labels for gate in gates))


def _gated(config: Config, column: str, actions: tuple[Action, ...]) -> set[MeasureName]:
    """The measures with a gate for each value of a column, which span these actions."""
    gated = {gate.measure for gate in config.gates if gate.column == column}
    return {name for name in gated if {cell.action for cell in cells_of(name, config.kind)} >= set(actions)}


def _errors_can_show(config: Config, tallies: "Tallies") -> Iterator[Assumption]:
    judged = tallies.judged
    if judged.ranking.backwards:
        yield Assumption("informative", Status.VIOLATED, "backwards")
    if config.data.task != "binary" or judged.sample is None:
        return
    if tallies.drawn:  # its bound allows for every row of the pool that has no label
        if not any(each.rows and each.actions[0] == Action.CLEAR for each in judged.sample.strata):
            yield Assumption(
                "informative", Status.VIOLATED, "nothing-cleared", spares=("precision",), blinds=True
            )
        return
    if not judged.sample.count(CLEARED):
        has_unlabelled = judged.sample.count([UNLABELLED[Action.CLEAR]])
        spared = tuple(
            name
            for name in MEASURE_NAMES
            if name == "precision" or (has_unlabelled and _counts_unlabelled(config, name))
        )
        yield Assumption("informative", Status.VIOLATED, "nothing-cleared", spares=spared, blinds=True)
    for column, parts in tallies.groups.items() if judged.sample.count(CLEARED) else ():
        # A group may hold only positives, and have them all flagged.
        queues = (
            value
            for value, part in parts.items()
            if part.sample and part.counts.negatives >= _FEW_NEGATIVES and not part.sample.count(CLEARED)
        )
        if (gated := _gated(config, column, (Action.CLEAR,))) and (value := next(queues, None)) is not None:
            where = {"column": column, "value": value}
            yield Assumption("informative", Status.VIOLATED, "group-not-cleared", where, _all_but(gated))
    if not (judged.counts.positives and judged.counts.negatives):
        absent = not judged.counts.positives
        needing = {
            name
            for name in MEASURE_NAMES
            if needs_labels(name) and any(cell.positive == absent for cell in cells_of(name, config.kind))
        }
        values = {"absent": "positive" if absent else "negative"}
        yield Assumption("informative", Status.VIOLATED, "one-class", values, _all_but(needing), blinds=True)


def _survives_float32(config: Config, tallies: "Tallies") -> Iterator[Assumption]:
    """A threshold that was typed must pass both ways. One that was chosen is stated in double precision."""
    found, sample = tallies.single_precision, tallies.judged.sample
    if found is None or sample is None:
        return
    every = frozenset(MEASURE_NAMES)
    judge = Judge(
        estimator=Estimator(
            design=tallies.design(config), prices=config.prices, delta=config.bounds.delta, supported=every
        )
    )

    def passed(whole: Sample, groups: Mapping[str, Mapping[str, Sample]], rival: Rival | None) -> set[Limit]:
        return {
            gate
            for gate in config.gates
            if not gate.is_free_of_policy
            and all(r.result == "pass" for r in judge.judge([gate], whole, groups, rival))
        }

    groups = {column: tallies.samples_by(column) for column in config.gated_columns}
    rival = tallies.baseline.rival if tallies.baseline else None
    as_written = passed(sample, groups, rival)
    broken = {
        gate.measure
        for variant in found.variants
        for gate in as_written
        - passed(variant.sample, variant.groups, rival and replace(rival, joint=variant.joint or rival.joint))
    }
    if broken and tallies.search.selection is None:
        yield Assumption("deployed", Status.VIOLATED, "float32", spares=_all_but(broken))
    elif broken:
        yield Assumption("deployed", Status.ASSUMED, "float32")
    elif as_written:
        yield Assumption("deployed", Status.CHECKED, "both-ways")


def _all_but(names: set[MeasureName]) -> tuple[MeasureName, ...]:
    return tuple(name for name in MEASURE_NAMES if name not in names)
