"""Which changes make a run exploratory, on rows that were seen before.

`RULES` has a row for each row of the table under "Trying again" in docs/report.md, in the same order.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from signoff.report.ledger.entry import Attempt, Easing
from signoff.report.ledger.recognition import Relation
from signoff.report.record.canonical import digest
from signoff.report.record.digests import SHORT

SETTINGS = ("bounds", "cluster", "sampling")
_NO_GATES, _NOT_STATED = digest([])[:SHORT], digest(None)[:SHORT]
_TYPED_GATE = re.compile(r"(.*?\w)(>=|<=)(-?[\d.e+-]+)( .*)?", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Pair:
    """This run, beside an earlier one that saw some of its judged rows."""

    now: Attempt
    old: Attempt
    relation: Relation  # to the rows that the earlier run showed
    chose: bool  # these rows were among those from which it chose a policy for other rows
    recount: Callable[[Attempt], Attempt]

    def as_then(self) -> Attempt:
        """Return this run at the earlier one's error level, and chosen for its size of test."""
        return self.recount(self.old)

    @property
    def grew(self) -> bool:
        return self.now.rows.rows > self.old.rows.rows

    @property
    def is_window(self) -> bool:
        """Say whether these are a benchmark's rows, and both begin and end later than they did."""
        now, then = self.now.period, self.old.period
        return bool(self.now.benchmark and now and then and now[0] > then[0] and now[1] > then[1])

    @property
    def reread(self) -> set[str]:
        """Name the settings by which this run reads the same outputs of the model in another way."""
        now, old, same_model = self.now, self.old, self.relation.same_model
        if now.reading == old.reading:
            return set()
        changed = {name for name, then in old.reading.items() if now.reading.get(name, then) != then}
        if same_model:
            return changed - {"scores"}
        if same_model is False and "scores" not in changed:
            return set()
        # The scores cannot tell whether the model is the same, so its name or its files do.
        files = now.judged.files if now.judged else ()
        same_files = files and old.judged and old.judged.files == files and not now.differs(old, "outputs")
        return changed if same_files or is_same_version(now, old) else set()

    @property
    def same_scores(self) -> bool:
        """Say whether the model gave the shared rows what it gave them before, but for rounding."""
        if self.reread:
            return True
        # Scores that are too coarse to tell are taken to be the same in a top-up of the same version.
        if self.relation.same_model is None:
            return self.grew and is_same_version(self.now, self.old)
        return self.relation.same_model


def _rows_chose_the_policy(pair: Pair) -> bool:
    now, old = pair.now, pair.old
    was_searched = old.searched and not now.searched and pair.same_scores
    only_chose = old.judged is None and not now.searched
    overlap_remains = old.overlapped and old.rows.signature == now.rows.signature
    return pair.chose or was_searched or only_chose or overlap_remains


def _first_gates(pair: Pair) -> bool:
    return has_gates(pair.now) and not has_gates(pair.old)


def _gate_eased(pair: Pair) -> bool:
    """Say whether a gate may have been eased.

    A gate on the cost is eased by other costs too, for all that the ledger can tell.
    """
    now, old = pair.now, pair.old
    if now.differs(old, "costs") and any(re.match(r"(.*: )?cost[<>]", gate) for gate in old.gates or ()):
        return True
    if now.is_known_to_differ(old, "joined"):  # a joint gate of other targets is another gate
        return True
    if not (now.differs(old, "gates") and has_gates(old)):
        return False
    if old.gates is None or set(old.gates) == set(now.gates or ()):  # then nothing says which way they went
        return True
    return bool(_easings(pair))


def _easings(pair: Pair) -> list[Easing]:
    limits, old = _limits(pair.now.gates or ()), pair.old
    return [
        Easing(gate, limits[name][1] if name in limits else None, old.unmet.get(gate))
        for name, (limit, gate) in _limits(old.gates or ()).items()
        if name not in limits or limits[name][0] < limit
    ]


def _settings_changed(pair: Pair) -> bool:
    return bool(changed_settings(pair))


def _rows_removed(pair: Pair) -> bool:
    if pair.is_window or pair.now.sample:
        return False
    if pair.now.rows.rows < pair.old.rows.rows or pair.relation.lost_some:
        return True
    if pair.now.rows.rows + pair.now.dropped < pair.old.rows.rows + pair.old.at_worst:
        return True
    if pair.reread:
        return False
    # Under the same policy, a top-up can only add to each cell.
    if not (pair.grew and pair.same_scores and has_policy_of(today := pair.as_then(), pair.old)):
        return False
    return any(own < then for own, then in zip(today.cells, pair.old.cells, strict=False))


def _rows_changed(pair: Pair) -> bool:
    now, old = pair.now, pair.old
    if now.sample and old.sample:
        return now.sample.design == old.sample.design and not now.sample.only_adds_to(old.sample)
    if pair.is_window or now.rows.rows < old.rows.rows:
        return False
    regrouped = any(
        now.groups[column][0] < then[0] or (now.groups[column] != then and not pair.grew)
        for column, then in old.groups.items()
        if column in now.groups
    )
    # What is left is a change of weights, amounts, clusters or the baseline's scores.
    same_question = old.judged and not now.differs(old, "policy", "gates", "costs", "baseline", *SETTINGS)
    same_cases = now.rows.signature == old.rows.signature and now.dropped == old.dropped
    # 0.2.0 may have chosen another threshold for the baseline, which changes the tallies of the same rows.
    are_comparable = old.format > (2 if "baseline_chosen" in now.digests else 1)
    recounted = bool(same_question and same_cases and are_comparable and now.differs(old, "tallies"))
    return _is_relabelled(pair) or regrouped or recounted


def _is_relabelled(pair: Pair) -> bool:
    now, old = pair.now, pair.old
    has_labels = bool(now.judged and now.judged.label)  # otherwise the positives change with the model
    are_possible = 0 <= now.rows.positives - old.rows.positives <= now.rows.rows - old.rows.rows
    if now.is_known_to_differ(old, *(name for name in old.digests if name.startswith("label "))):
        return True
    same_rows = now.rows.ids == old.rows.ids and (now.rows.ids or pair.same_scores)
    if same_rows and now.rows.rows == old.rows.rows and now.is_known_to_differ(old, "classes"):
        return True
    return pair.relation.relabelled or (has_labels and not are_possible) or "right" in pair.reread


def _another_policy(pair: Pair) -> bool:
    """Say whether another policy is being tried.

    A policy that moved only because the test grew, or the try is stricter, is not another policy.
    """
    now, old = pair.now, pair.old
    if "baseline" in now.digests.keys() & old.digests.keys() and now.differs(old, "baseline"):
        return True
    if pair.reread - {"right"}:
        return True
    if _baseline_moved(pair):
        return True
    if has_policy_of(now, old):
        return False
    were_chosen = now.digests["stated"] == old.digests.get("stated") == _NOT_STATED
    if were_chosen and now.chose and old.chose and not now.differs(old, "costs", "constraints"):
        is_certified = now.searched and old.searched  # a certificate holds for every threshold at once
        both_splits_grew = pair.grew and now.chose.digest.rows > old.chose.digest.rows
        same_question = not (now.differs(old, "gates") or now.is_known_to_differ(old, "form"))
        if is_certified or (both_splits_grew and same_question):
            return False
    return not has_policy_of(pair.as_then(), old)


def _baseline_moved(pair: Pair) -> bool:
    """Say whether a new gate, cost or constraint made signoff choose another policy for the baseline."""
    now, old = pair.now, pair.old
    is_another_question = bool(now.differs(old, "gates", "costs", "constraints"))
    has_moved = is_another_question and now.is_known_to_differ(old, "baseline_policy")
    return has_moved and pair.as_then().is_known_to_differ(old, "baseline_policy")


def _other_scores(pair: Pair) -> bool:
    return not pair.now.benchmark and has_other_scores(pair)


@dataclass(frozen=True)
class Rule:
    code: str  # of the sentence that the page prints
    is_broken: Callable[[Pair], bool]
    against: Callable[[list[Pair]], list[Pair]]  # picks the earlier runs to compare with


def _every_run(pairs: list[Pair]) -> list[Pair]:
    return pairs


def _runs_that_stood(pairs: list[Pair]) -> list[Pair]:
    """Leave out exploratory runs, so that undoing a change is enough. The first sight always counts."""
    return [pair for pair in pairs if pair is pairs[0] or has_stood(pair.old)]


def _first_with_these_scores(pairs: list[Pair]) -> list[Pair]:
    """Pick the one run whose policy was set before these scores had been judged."""
    first = next((pair for pair in pairs if pair.old.judged and pair.same_scores), None)
    return [first] if first else []


RULES = (
    Rule("chose-a-policy", _rows_chose_the_policy, _every_run),
    Rule("first-gates", _first_gates, _runs_that_stood),
    Rule("gate-eased", _gate_eased, _runs_that_stood),
    Rule("settings-changed", _settings_changed, _runs_that_stood),
    Rule("rows-removed", _rows_removed, _runs_that_stood),
    Rule("rows-changed", _rows_changed, _runs_that_stood),
    Rule("judged-another-policy", _another_policy, _first_with_these_scores),
    Rule("another-version", _other_scores, _runs_that_stood),
)


def changed_settings(pair: Pair) -> tuple[str, ...]:
    """Name the settings that differ. Another draw from a pool is a change of the sampling."""
    now, old = pair.now, pair.old
    is_another_draw = (now.sample and now.sample.design) != (old.sample and old.sample.design)
    changed = now.differs(old, *SETTINGS)
    return (*changed, "sampling") if is_another_draw and "sampling" not in changed else changed


def eased_gates(pairs: list[Pair]) -> tuple[Easing, ...]:
    """Return each gate of these runs that is now eased or dropped, with those that had failed first."""
    latest = {each.gate: each for pair in pairs for each in _easings(pair)}
    return tuple(sorted(latest.values(), key=lambda each: (each.result != "fail", each.result is None)))


def revised_settings(pairs: list[Pair]) -> tuple[str, ...]:
    """Name the settings that are not as they were at every earlier sight of these rows."""
    found = set[str]()
    for pair in _runs_that_stood(pairs):
        changed = pair.now.differs(pair.old, "gates", "costs")
        found.update(
            "harder-gates" if name == "gates" and not _gate_eased(pair) else name for name in changed
        )
    return tuple(name for name in ("gates" if "gates" in found else "harder-gates", "costs") if name in found)


def has_other_scores(pair: Pair) -> bool:
    """Say whether the model differs, if only on a few rows that the same policy now decides otherwise."""
    now, old = pair.now, pair.old
    if now.sample and old.sample and now.sample.design == old.sample.design:
        return False
    is_comparable = now.rows.rows == old.rows.rows  # with rules or segments, even if the scores are the same
    is_patched = is_comparable and has_policy_of(now, old) and bool(old.cells) and now.cells != old.cells
    # Other labels, or another reading of the outputs, move rows between cells too.
    return (is_patched and not (pair.reread or _is_relabelled(pair))) or not pair.same_scores


def has_gates(run: Attempt) -> bool:
    return run.digests["gates"] != _NO_GATES if run.gates is None else bool(run.gates)


def has_stood(run: Attempt) -> bool:
    """Say whether a run broke no rule, or was excused. Formats 1 and 2 kept only the evidence."""
    if run.format < 3:
        return run.evidence != "exploratory"
    return not run.broke or (reason_key(run) in (run.knew or ()) and run.evidence != "exploratory")


def is_same_version(now: Attempt, old: Attempt) -> bool:
    return (old.model, old.version) == (now.model, now.version)


def reason_key(run: Attempt) -> str | None:
    """Return a digest of a reason's words. Another number, letter case or full stop makes no new reason."""
    text = re.sub(r"\b[a-z]?\d+(st|nd|rd|th|[a-z])?\b", "", (run.reuse_reason or "").casefold())
    letters = "".join(filter(str.isalpha, text))
    return digest(letters)[:SHORT] if run.reuse_reason else None


def has_policy_of(now: Attempt, old: Attempt) -> bool:
    """Say whether two runs have one policy. Format 1 put each edge on a score, and not between two."""
    return old.digests["policy"] in (now.digests["policy"], now.digests.get("policy_on_scores"))


def _limits(gates: tuple[str, ...]) -> dict[tuple[str, ...], tuple[float, str]]:
    """Return each limit with its gate, under all else that it says. Of two, the stricter is the larger."""
    limits: dict[tuple[str, ...], tuple[float, str]] = {}
    for gate in gates:
        typed = _TYPED_GATE.fullmatch(gate)
        measure, side, value, scope = typed.groups("") if typed else (gate, "", "0", "")
        limit = (float(value) if side == ">=" else -float(value), gate)
        limits[measure, side, scope] = max(limit, limits.get((measure, side, scope), limit))
    return limits
