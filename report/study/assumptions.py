"""What the bounds assume, and what is known of each assumption.

The page prints this list, and the evidence level, the standing of each bound and the verdict all follow
from it. A violated assumption takes away every claim, unless it names the measures that it spares.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Any

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Doubts
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cells import CLEARED, UNLABELLED, Action
from signoff.metrics.core.kinds import KINDS, MEASURE_NAMES, MeasureName
from signoff.metrics.core.measures import OF_CLASSES, Limit, cells_of, follows_prevalence, needs_labels
from signoff.metrics.gates.results import GateJudge
from signoff.metrics.gates.samples import Samples
from signoff.report.study.basis import EvidenceLevel, RowUse
from signoff.report.study.count import Evidence

_OF_EVIDENCE = ("separate", "unseen", "settings")
OF_THE_ROWS = (*_OF_EVIDENCE, "independent", "labels", "mix")  # whichever score and label they are read for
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
    message: str = ""

    def undermines(self, measure: MeasureName) -> bool:
        return self.status is Status.VIOLATED and measure not in self.spares


def supported(listed: Iterable[Assumption]) -> frozenset[MeasureName]:
    return frozenset(MEASURE_NAMES).difference(*(filter(each.undermines, MEASURE_NAMES) for each in listed))


def blind(listed: Iterable[Assumption]) -> frozenset[MeasureName]:
    return frozenset(MEASURE_NAMES) - supported(each for each in listed if each.blinds)


def level(listed: Iterable[Assumption], use: RowUse) -> EvidenceLevel:
    if any(each.status is Status.VIOLATED and each.code in _OF_EVIDENCE for each in listed):
        return "exploratory"
    if use.history.benchmark_uses:
        return "benchmark"
    return "certified" if use.searched else "held-out" if use.origin == "validation" else "prespecified"


def assumptions(
    config: Config, evidence: Evidence, use: RowUse, doubts: Doubts, *, certified: bool
) -> tuple[Assumption, ...]:
    """List what a sign-off assumes. `certified` says that the search proved the policy to meet its gates."""
    return (
        _separate(config, use, certified),
        _unseen(use),
        *_untuned(config, use),
        _independent(config, evidence, None if evidence.drawn else doubts.related),
        _settings(use),
        *_complete(config, evidence, use.searched),
        *_errors_can_show(config, evidence),
        *survives_float32(config, evidence, use),
        *_as_stated(config, evidence, use, doubts.truth),
    )


def violated_in_service(config: Config, evidence: Evidence) -> list[Assumption]:
    """List the assumptions that one period's rows show to be false."""
    listed = (
        _independent(config, evidence),
        *_complete(config, evidence, False),
        *_errors_can_show(config, evidence),
    )
    return [each for each in listed if each.status is Status.VIOLATED]


def _as_stated(
    config: Config, evidence: Evidence, use: RowUse, other_truth: str | None
) -> Iterator[Assumption]:
    """Yield what rests on the user's word."""
    data, scale = config.data, evidence.whole.counts.scale
    drawn = "weighted" if data.weight else "by-class" if data.service_prevalence else "sampling"
    if data.drawn_by == "label" and drawn == "sampling" and not evidence.drawn:
        within_a_class = tuple(name for name in MEASURE_NAMES if not follows_prevalence(name))
        yield Assumption("mix", Status.VIOLATED, "by-label", spares=within_a_class, blinds=True)
    yield Assumption("representative", Status.ASSUMED, "pool" if evidence.drawn else drawn)
    if recurring := use.overlap.recurring or (evidence.drawn and evidence.drawn.design.recurring):
        yield Assumption("recurring", Status.ASSUMED, "clusters-recur", {"share": recurring})
    if scale and not evidence.drawn and (scale.only_seen or data.max_weight or data.max_amount):
        yield Assumption("capped", Status.ASSUMED, "caps")
    if config.kind == "band":
        yield Assumption("reviewers", Status.ASSUMED, "reviewers")
    if other_truth:
        yield Assumption("labels", Status.VIOLATED, "two-truths", {"column": other_truth})
        return
    yield Assumption(
        "labels", Status.ASSUMED, "labelling" if data.label_delay is None or evidence.drawn else "settled"
    )


def _separate(config: Config, use: RowUse, certified: bool) -> Assumption:
    searched_for = [gate for gate in config.gates if not gate.is_free_of_policy]
    proved = bool(config.gates) and all(map(config.certificate_for, searched_for))
    if searched_for:
        proved &= certified
    if use.overlap.found:
        return Assumption("separate", Status.VIOLATED, "overlap")
    if use.searched and proved and not use.draft:
        return Assumption("separate", Status.CHECKED, "certified")
    if use.searched and not (use.draft or config.has_certificates):
        return Assumption("separate", Status.VIOLATED, "undivided")
    if use.searched or use.draft:
        return Assumption("separate", Status.VIOLATED, "same-rows")
    if use.origin != "validation":
        return Assumption("separate", Status.ASSUMED, use.origin)
    if config.data.test_from:
        return Assumption("separate", Status.CHECKED, "by-time")
    if use.overlap.recurring:
        return Assumption("separate", Status.CHECKED, "later")
    if config.data.id or config.data.cluster:
        return Assumption("separate", Status.CHECKED, "keys-apart")
    if use.overlap.copied_scores is False:
        return Assumption("separate", Status.CHECKED, "scores-apart")
    return Assumption("separate", Status.ASSUMED, "no-ids")


def _unseen(use: RowUse) -> Assumption:
    history = use.history
    if history.reuse:
        return Assumption("unseen", Status.EXCUSED if history.excused else Status.VIOLATED, history.reuse)
    if history.reasons:
        return Assumption("unseen", Status.EXCUSED, "reason-stands")
    assumed = {
        "draft": use.draft,
        "benchmark": history.benchmark_uses,
        "planned-look": history.seen_before and history.look > 1 and history.stricter == 1,
        "tried-before": history.seen_before,
        "familiar": history.maybe_rescored,
        "no-record": history.ledger != "checked",
        "cannot-tell": history.compared_by is None,
    }
    if reason := next((reason for reason, applies in assumed.items() if applies), None):
        return Assumption("unseen", Status.ASSUMED, reason)
    return Assumption("unseen", Status.CHECKED, f"no-shared-{history.compared_by}")


def _untuned(config: Config, use: RowUse) -> Iterator[Assumption]:
    """Yield what a benchmark assumes, where a reason has taken its place. No reason makes it needless."""
    is_benchmark = config.data.benchmark or use.history.benchmark_uses
    if is_benchmark and _unseen(use).status is Status.EXCUSED:
        yield Assumption("untuned", Status.ASSUMED, "benchmark")


def _independent(config: Config, evidence: Evidence, related: str | None = None) -> Assumption:
    if evidence.flaws.twin_files:
        return Assumption("independent", Status.VIOLATED, "twin-files")
    if evidence.flaws.repeated:
        return Assumption("independent", Status.VIOLATED, "repeated")
    if related:
        return Assumption("independent", Status.VIOLATED, "related", {"column": related})
    return Assumption("independent", Status.ASSUMED, "clustered" if config.data.cluster else "independent")


def _settings(use: RowUse) -> Assumption:
    history = use.history
    if set(history.changed) - {"costs"}:
        return Assumption("settings", Status.EXCUSED if history.excused else Status.VIOLATED, "changed")
    if any(each.changed for each in history.excuses):
        return Assumption("settings", Status.EXCUSED, "changed-before")
    if history.revised:
        return Assumption("settings", Status.ASSUMED, "revised")
    if _unseen(use).status is Status.CHECKED:
        return Assumption("settings", Status.CHECKED, "unchanged")
    return Assumption("settings", Status.ASSUMED, "set-in-advance")


def _complete(config: Config, evidence: Evidence, searched: bool) -> Iterator[Assumption]:
    sample, spoilt = evidence.whole.sample, set[MeasureName]()
    if evidence.drawn and evidence.drawn.dropped:
        at_worst = config.data.missing == "drop"
        yield Assumption("complete", Status.CHECKED if at_worst else Status.ASSUMED, "pool-gaps")
        return
    if evidence.drawn:
        yield Assumption(
            "complete", Status.CHECKED, "worst-case" if evidence.drawn.unanswered else "all-labelled"
        )
        return
    if config.data.ignore:
        yield Assumption("complete", Status.ASSUMED, "ignored")
    if not evidence.whole.counts.dropped:
        if not config.data.ignore:
            yield Assumption("complete", Status.CHECKED, "all-counted")
        return
    if config.data.missing == "drop":
        yield Assumption("complete", Status.CHECKED, "gaps-at-worst")
        return
    # A certificate is found on the labelled rows alone.
    all_counted = not searched and sample.count(UNLABELLED.values()) == evidence.whole.counts.dropped
    unbiased = {name for name in MEASURE_NAMES if all_counted and _counts_unlabelled(config, sample, name)}
    for at, uneven in enumerate(evidence.flaws.uneven):
        biased = _spanning(config, [*KINDS[config.kind].gateable, *OF_CLASSES], uneven.actions) - unbiased
        if biased - spoilt:
            yield Assumption(
                "complete", Status.VIOLATED, "uneven", {"which": at}, _all_but(biased), blinds=True
            )
        spoilt |= biased
    for at, group in enumerate(evidence.flaws.uneven_groups):
        if biased := _gated(config, group.column, group.value, group.found.actions) - spoilt - unbiased:
            yield Assumption("complete", Status.VIOLATED, "uneven-group", {"which": at}, _all_but(biased))
            spoilt |= biased
    if not spoilt:
        yield Assumption("complete", Status.ASSUMED, "dropped")


def _counts_unlabelled(config: Config, sample: CountedSample, name: MeasureName) -> bool:
    """Say whether a measure, and each gate on it, counts the rows that have no label.

    Such a row is in no class, and it can be compared only if the baseline has scored them all.
    """
    gates = [gate for gate in config.gates if gate.measure == name]
    are_compared = sample.rival is not None and sample.rival.sample.count(UNLABELLED.values()) > 0
    left_out = any(gate.needs_labels or (gate.against and not are_compared) for gate in gates)
    return not (needs_labels(name) or left_out)


def _gated(config: Config, column: str, value: str, actions: tuple[Action, ...]) -> set[MeasureName]:
    """Return the measures that are gated in one group, and span these actions."""
    gated = {gate.measure for gate in config.gates if gate.column == column and gate.covers(value)}
    return _spanning(config, gated, actions)


def _spanning(config: Config, names: Iterable[MeasureName], actions: tuple[Action, ...]) -> set[MeasureName]:
    """Return those of the measures that are taken over rows with each of these actions."""
    return {name for name in names if {cell.action for cell in cells_of(name, config.kind)} >= set(actions)}


def _errors_can_show(config: Config, evidence: Evidence) -> Iterator[Assumption]:
    judged = evidence.whole
    if judged.ranking.backwards and (evidence.policy is None or evidence.policy.uses_scores):
        yield Assumption("informative", Status.VIOLATED, "backwards")
    if config.data.task != "binary" or judged.outcome is None:
        return
    if evidence.drawn:  # its bound allows for every row of the pool that has no label
        if not any(each.rows and each.actions[0] == Action.CLEAR for each in judged.sample.strata):
            yield _nothing_cleared(set())
        else:
            yield from _groups_not_cleared(config, evidence)
        return
    sample, counts = judged.sample, judged.counts
    # Positives that were picked by their label alone are no queue, even if all of them are flagged.
    may_be_a_queue = config.data.drawn_by != "label" or counts.negatives > 0
    if sample.count(CLEARED):
        yield from _groups_not_cleared(config, evidence)
    elif may_be_a_queue and (counts.rows or not sample.count([UNLABELLED[Action.CLEAR]])):
        yield _nothing_cleared(_shown_without_labels(config, sample, sample))
    if counts.rows and not (counts.positives and counts.negatives):
        yield _one_class(config, lacks_positives=not counts.positives)


def _nothing_cleared(still_shown: set[MeasureName]) -> Assumption:
    spared = tuple(name for name in MEASURE_NAMES if name == "precision" or name in still_shown)
    return Assumption("informative", Status.VIOLATED, "nothing-cleared", spares=spared, blinds=True)


def _shown_without_labels(config: Config, whole: CountedSample, part: CountedSample) -> set[MeasureName]:
    """Return the measures that unlabelled cleared rows let this part of the whole show."""
    has_cleared = part.count([UNLABELLED[Action.CLEAR]])
    return {name for name in MEASURE_NAMES if has_cleared and _counts_unlabelled(config, whole, name)}


def _groups_not_cleared(config: Config, evidence: Evidence) -> Iterator[Assumption]:
    """Yield, for each column, the first gated group that looks like a queue of flagged cases."""
    for column, parts in evidence.groups.items():
        if config.follows_the_score(column):  # a high grade is meant to be flagged
            continue
        # A group may hold only positives, and have them all flagged.
        queues = (
            (value, part.sample, gated)
            for value, part in parts.items()
            if part.counts.negatives >= _FEW_NEGATIVES and not part.sample.count(CLEARED)
            if not any(each.rows and each.actions[0] == Action.CLEAR for each in part.sample.strata)
            if (gated := _gated(config, column, value, (Action.CLEAR,)))
        )
        for value, sample, gated in islice(queues, 1):
            if hidden := gated - _shown_without_labels(config, evidence.whole.sample, sample):
                where = {"column": column, "value": value}
                yield Assumption("informative", Status.VIOLATED, "group-not-cleared", where, _all_but(hidden))


def _one_class(config: Config, *, lacks_positives: bool) -> Assumption:
    needing = {
        name
        for name in MEASURE_NAMES
        if needs_labels(name)
        and any(cell.positive == lacks_positives for cell in cells_of(name, config.kind))
    }
    values = {"absent": "positive" if lacks_positives else "negative"}
    return Assumption("informative", Status.VIOLATED, "one-class", values, _all_but(needing), blinds=True)


def survives_float32(config: Config, evidence: Evidence, use: RowUse) -> Iterator[Assumption]:
    """Yield what is known of the gates if the scores are deployed in float32.

    A threshold that was typed must pass both ways. One that was chosen is stated in double precision.
    """
    if not evidence.in_float32:
        return
    design, every = config.design_named(evidence.design), frozenset(MEASURE_NAMES)
    estimator = Estimator(design=design, prices=config.prices, delta=config.bounds.delta, supported=every)
    judge = GateJudge(estimator=estimator)

    def passed(samples: Samples) -> set[Limit]:
        gates = (gate for gate in config.gates if not gate.is_free_of_policy)
        return {gate for gate in gates if all(each.result == "pass" for each in judge.results(gate, samples))}

    as_written = passed(evidence.samples)
    broken = {gate.measure for samples in evidence.in_float32 for gate in as_written - passed(samples)}
    if broken and use.origin in ("fixed", "frozen"):
        yield Assumption("deployed", Status.VIOLATED, "float32", spares=_all_but(broken))
    elif broken:
        yield Assumption("deployed", Status.ASSUMED, "float32")
    elif as_written:
        yield Assumption("deployed", Status.CHECKED, "both-ways")


def _all_but(names: set[MeasureName]) -> tuple[MeasureName, ...]:
    return tuple(name for name in MEASURE_NAMES if name not in names)
