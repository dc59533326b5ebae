"""What the earlier runs mean for this one: whether it repeats one, which try it is, and what it needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from signoff.inputs.config.schema import Model
from signoff.metrics.gates.tries import stricter_after
from signoff.report.ledger import rules
from signoff.report.ledger.entry import Attempt, Easing, SeenRows
from signoff.report.ledger.recognition import Relation, both_splits, matches
from signoff.report.ledger.rules import RULES, Pair, has_gates, has_stood, is_same_version, reason_key
from signoff.report.study.basis import EarlierRun, EasedGate, Excuse, History

ATTEMPTS_KEPT = 10
_OF_ROWS = {"rows-removed", "rows-changed"}  # a reason for either puts its rows in place of the earlier ones
Line = Sequence[Attempt]  # one run, with a part for each of its targets


class Past:
    """The earlier runs, as they bear on one target. Each set of rows is compared once, so time is linear."""

    def __init__(
        self,
        now: Attempt,
        lines: Sequence[Line],
        *,
        relate: Callable[[SeenRows], Relation],
        shares_pool: Callable[[Attempt], bool],
        as_then: Callable[[Attempt], Attempt],
    ) -> None:
        """Find the earlier runs that saw these rows.

        `as_then` gives this run at an earlier one's error level, and chosen for its size of test.
        """
        self._now, self._relate, self._shares_pool, self._as_then = now, relate, shares_pool, as_then
        self._relations: dict[tuple[object, ...], Relation] = {}
        self._both_splits = both_splits(now)
        self._runs: list[Attempt] = []  # of each line, the part that bears on this target
        self._pairs: dict[int, Pair] = {}  # by their place, the runs that saw these rows
        for at, line in enumerate(lines):
            own_first = sorted(line, key=lambda each: each.target != now.target)
            pair = next(filter(None, map(self._pair, own_first)), None)
            self._runs.append(pair.old if pair else own_first[0])
            if pair:
                self._pairs[at] = pair

    def same_tests(self) -> set[int]:
        """Return the places of the runs from which nothing that matters has changed."""
        if self._now.judged is None:
            return {at for at, old in enumerate(self._runs) if self._is_same_draft(old)}
        return {at for at, pair in self._pairs.items() if self._is_same_test(pair)}

    def not_passed(self, before: int) -> set[int]:
        """Return the places of the tries that did not pass, of this version or on these rows.

        A run that had no verdict counts if it showed how other scores do here. A test that was run twice
        counts once, as it last ended, and so does a look at a draw whose labels were still coming in.
        """
        now, tries = self._now, {}
        for at, old in enumerate(self._runs[:before]):
            pair = self._pairs.get(at)
            is_try = old.judged and has_gates(old) and (pair or is_same_version(now, old))
            if is_try or (pair and not pair.chose and rules.has_other_scores(pair)):
                tries[at] = old
        latest = _latest(tries)
        if (own := latest.get(_look_of(now))) is not None and _awaited_labels(tries[own], now):
            del latest[_look_of(now)]
        return {at for at in latest.values() if tries[at].verdict != "pass"}

    def history(self, now: Attempt, before: int, has_chosen_here: bool) -> tuple[History, "Ruling"]:
        """Hold this run, as counted at its own error level, against the rules and the runs before that place.

        `has_chosen_here` says that a frozen policy's own file names these rows as those that chose it.
        """
        earlier = self._runs[:before]
        # A version's own drafts are no record of anything else.
        others = [old for old in earlier if old.judged or not is_same_version(now, old)]
        own = [(at, old) for at, old in enumerate(earlier) if is_same_version(now, old)]
        attempts = [(at, old) for at, old in own if old.judged and not _awaited_labels(old, now)]
        judged_draws = {old.sample.design for _, old in attempts if old.sample} | {
            now.sample and now.sample.design
        }
        pairs = [pair for at, pair in self._pairs.items() if at < before]
        if now is not self._now:
            pairs = [replace(pair, now=now) for pair in pairs]
        ruling = _ruling(now, pairs, has_chosen_here)
        code, conflict = next(iter(ruling.broken.items()), (None, None))
        other_models = {pair.old.rows for pair in pairs if now.benchmark and rules.has_other_scores(pair)}
        is_fresh = now.judged is not None and not pairs
        history = History(
            ledger="checked" if others else "new",
            compared_by=self._compared_by(others) if is_fresh else None,
            maybe_rescored=is_fresh and any(map(self._resembles, others)),
            seen_before=any(pair.old.judged and not _awaited_labels(pair.old, now) for pair in pairs),
            reuse=code,
            conflict=_summary(conflict.old, same_rows=True) if conflict else None,
            changed=ruling.changed,
            revised=rules.revised_settings(pairs),
            excused=ruling.is_excused,
            reasons=tuple(run.reuse_reason or "" for run in ruling.reasons),
            excuses=tuple(map(_excuse, ruling.reasons)),
            benchmark_uses=len(other_models),
            earlier_tests=len(attempts),
            attempts=tuple(_summary(old, at in self._pairs) for at, old in attempts[-ATTEMPTS_KEPT:]),
            idle_draws=len({old.sample.design for _, old in own if old.sample} - judged_draws),
        )
        return history, ruling

    def _pair(self, old: Attempt) -> Pair | None:
        """Return None if the earlier run saw none of the judged rows."""
        now = self._now
        if now.judged is None or (old.judged is None and self._has_our_validation_rows(old)):
            return None
        relation = self._relation(old.judged or old.chose)
        was_shown = relation.overlaps or self._shares_pool(old)
        chose = self._chose(old, was_shown)
        if not (was_shown or chose):
            return None
        return Pair(now=now, old=old, relation=relation, chose=chose, recount=self._as_then)

    def _relation(self, rows: SeenRows | None) -> Relation:
        if rows is None:
            return Relation(False)
        if (identity := rows.identity) not in self._relations:
            self._relations[identity] = self._relate(rows)
        return self._relations[identity]

    def _chose(self, old: Attempt, was_shown: bool) -> bool:
        """Say whether the rows were there to choose from, however they are divided now."""
        now, split = self._now, self._both_splits
        if was_shown and (old.searched or old.judged is None):
            return False
        if self._has_our_validation_rows(old):
            return False
        if self._relation(old.chose).overlaps:
            return True
        wholes = [both_splits(old), *(rows.digest for rows in (old.chose, old.judged) if rows and split)]
        return not was_shown and any(matches(split or now.rows, whole) for whole in wholes)

    def _has_our_validation_rows(self, old: Attempt) -> bool:
        """Say whether an earlier run chose on this run's validation rows, in a run that has both splits.

        Those need no sketch: they were compared in full with this run's test rows.
        """
        own = self._now.chose
        return bool(self._both_splits and own and old.chose and own.digest == old.chose.digest)

    def _is_same_test(self, pair: Pair) -> bool:
        now, old = self._now, pair.old
        if not old.judged or now.differs(old, "gates", "costs", *rules.SETTINGS):
            return False
        if (now.searched, now.overlapped, now.rows.rows) != (old.searched, old.overlapped, old.rows.rows):
            return False
        is_regrouped = any(now.groups.get(column, then) != then for column, then in old.groups.items())
        if is_regrouped or now.dropped < old.at_worst:
            return False
        same_cases = now.rows.signature == old.rows.signature
        if old.format == 1:  # it kept no tallies
            return same_cases and rules.has_policy_of(now, old)
        is_same_model = same_cases or (is_same_version(now, old) and pair.same_scores)
        return is_same_model and not pair.as_then().differs(old, "tallies")

    def _is_same_draft(self, old: Attempt) -> bool:
        now = self._now
        same_rows = old.judged is None and old.rows == now.rows and now.sample == old.sample
        return same_rows and is_same_version(now, old) and not now.differs(old, "gates", *rules.SETTINGS)

    def _compared_by(self, others: list[Attempt]) -> Literal["ids", "scores"] | None:
        """Name the weakest way in which the others' rows were compared, or None if some were not.

        Scores show nothing of rows that another version scored.
        """
        ways = {
            None if way == "scores" and not is_same_version(self._now, old) else way
            for old in others
            for rows in filter(None, (old.chose, old.judged))
            for way in [self._relation(rows).compared_by]
        }
        return None if not ways or None in ways else "scores" if "scores" in ways else "ids"

    def _resembles(self, old: Attempt) -> bool:
        """Say whether it had as many cases of each class, and no ids to tell whether they are the same."""
        now = self._now
        assert now.judged
        return old.model == now.model and any(
            (rows.digest.rows, rows.digest.positives) == (now.rows.rows, now.rows.positives)
            and rows.label == now.judged.label
            and self._relation(rows).compared_by != "ids"
            and not (self._relation(rows).overlaps or (now.chose and matches(rows.digest, now.chose.digest)))
            for rows in filter(None, (old.chose, old.judged))
        )


def not_passed_by(model: Model, runs: Sequence[Attempt]) -> int:
    """Return how many tries of a version did not pass, for a plan that knows no rows yet."""
    tries = {
        at: run
        for at, run in enumerate(runs)
        if run.judged and has_gates(run) and (run.model, run.version) == (model.name, model.version)
    }
    return sum(tries[at].verdict != "pass" for at in _latest(tries).values())


def level_of(now: Attempt, lines: Sequence[Line], not_passed: Iterable[int], looks: int) -> tuple[int, float]:
    """Return how many tries did not pass, and how many times stricter that makes this one."""
    counted = [lines[at][0] for at in not_passed]
    count, as_planned = len(counted), not any(now.differs(old, "bounds") for old in counted)
    if now.judged is None and now.benchmark:  # a draft reads no test row, so it expects the last ones again
        judged = (line[0] for line in reversed(lines) if line[0].judged and line[0].model == now.model)
        if last := next(judged, None):
            count = max(count, last.not_passed + (last.verdict != "pass"))
    return count, stricter_after(count, looks, as_planned)


@dataclass(frozen=True)
class Ruling:
    broken: dict[str, Pair | None]  # each rule that this run breaks, in order, with the run that shows it
    changed: tuple[str, ...]  # the settings that had to be fixed before the first look, and were not
    eased: tuple[Easing, ...]
    is_excused: bool  # by a reason that is new to these rows
    reasons: list[Attempt]  # the runs whose reasons stand, which may end with this one


def _ruling(now: Attempt, pairs: list[Pair], has_chosen_here: bool) -> Ruling:
    """Apply each rule. Once a reason has excused it, only that run and those that knew of it are compared."""
    amended, used = list[tuple[int, Attempt]](), set[str | None]()
    for at, old in enumerate(pair.old for pair in pairs):
        if old.judged and old.reuse_reason and (key := reason_key(old)) not in used:
            used.add(key)
            needed_it = bool(old.broke) if old.format > 2 else at > 0
            if needed_it and has_stood(old):
                amended.append((at, old))
    broken: dict[str, Pair | None] = {}
    eased: tuple[Easing, ...] = ()
    for rule in RULES:
        # Format 2 did not keep what a reason excused, so there it stands for every rule.
        codes = _OF_ROWS if rule.code in _OF_ROWS else {rule.code}
        excusing = [(at, old) for at, old in amended if old.format < 3 or codes.intersection(old.broke)]
        since = pairs
        if excusing:
            at, key = excusing[-1][0], reason_key(excusing[-1][1])
            since = [pair for pair in pairs[at:] if pair.old.knew is None or key in pair.old.knew]
        if conflict := next(filter(rule.is_broken, reversed(rule.against(since))), None):
            broken[rule.code] = conflict
            if rule.code == "gate-eased":
                eased = rules.eased_gates(rule.against(since))
        elif rule is RULES[0] and has_chosen_here and not excusing:
            broken[rule.code] = None
    is_excused = bool(broken) and reason_key(now) not in {None, *used}
    changed = _changed(broken)
    own = replace(now, broke=tuple(broken), changed=changed, eased=eased)
    return Ruling(broken, changed, eased, is_excused, [*(old for _, old in amended), *[own] * is_excused])


def _changed(broken: dict[str, Pair | None]) -> tuple[str, ...]:
    gates = ("gates",) if broken.keys() & {"first-gates", "gate-eased"} else ()
    pair = broken.get("settings-changed")
    return gates + (rules.changed_settings(pair) if pair else ())


def _excuse(run: Attempt) -> Excuse:
    eased = tuple(EasedGate(each.gate, each.eased_to, each.result) for each in run.eased)
    return Excuse(reason=run.reuse_reason or "", rules=run.broke, changed=run.changed, eased=eased)


def _latest(tries: dict[int, Attempt]) -> dict[object, int]:
    """Return the place of each test's last run. A look that lacked labels gives way to the finished one."""
    latest: dict[object, int] = {}
    for at, run in tries.items():
        if (own := latest.pop(_look_of(run), None)) is not None and not _awaited_labels(tries[own], run):
            latest[own] = own  # its labels were changed, so it stays a try
        settings = map(run.digests.get, ("policy", "tallies", "gates", "costs", *rules.SETTINGS))
        latest[_look_of(run) if run.sample and run.sample.unanswered else (run.rows, *settings)] = at
    return latest


def _look_of(run: Attempt) -> tuple[str, int] | None:
    return (run.sample.design, len(run.sample.batches)) if run.sample else None


def _awaited_labels(old: Attempt, now: Attempt) -> bool:
    """Say whether an earlier run lacked labels of a draw that this one only adds to.

    With labels missing, a run could pass only if the finished one does.
    """
    return bool(old.sample and now.sample and old.sample.unanswered and now.sample.only_adds_to(old.sample))


def _summary(old: Attempt, same_rows: bool) -> EarlierRun:
    return EarlierRun(
        date=old.date,
        model=old.model,
        version=old.version,
        gates=old.gates,
        verdict=old.verdict,
        rows=old.rows.rows,
        same_rows=same_rows,
    )
