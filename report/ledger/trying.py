"""Judges a run as the try that it is. All of its targets share one error level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from signoff.metrics.screens.overlap import FALSE_ALARM
from signoff.report.ledger.attempt import attempts_of
from signoff.report.ledger.entry import Attempt, SampleMark, SeenRows
from signoff.report.ledger.past import Line, Past, level_of
from signoff.report.ledger.recognition import Recogniser, Relation, sketch_of
from signoff.report.ledger.rules import has_gates, has_stood, is_same_version, reason_key
from signoff.report.study import sign_off
from signoff.report.study.basis import History
from signoff.report.study.choose import Prospect
from signoff.report.study.judgement import Findings
from signoff.report.study.sign_off import Counted


def tried(
    parts: Sequence[Counted], lines: Sequence[Line] | None, draw: SampleMark | None
) -> tuple[list[Findings], list[Attempt]]:
    """Return each target's findings, and what to enter in the ledger, which is nothing for a repeat.

    `parts` were counted at the usual error level, which is enough to tell which try this is. A later try is
    chosen and counted again at its own. `lines` is None if no ledger is kept.
    """
    if lines is None:
        return [_judged(each, _without_a_ledger(each)) for each in parts], []

    @cache
    def counted_at(stricter: float, size: int | None) -> tuple[Sequence[Counted], list[Attempt]]:
        again = [_counted_again(each, stricter, size) for each in parts]
        return again, attempts_of(again, draw)

    def as_then(target: int) -> Callable[[Attempt], Attempt]:
        def run(old: Attempt) -> Attempt:
            # A stated policy is the same at any level, unless the baseline's is chosen.
            if parts[target].chosen.selection is None and "baseline_chosen" not in usual[target].digests:
                return usual[target]
            is_resized = old.rows.rows != usual[target].rows.rows
            return counted_at(old.stricter, old.rows.rows + old.dropped if is_resized else None)[1][target]

        return run

    usual = counted_at(1, None)[1]
    # Only the first line with a set of rows has its sketches.
    every = (rows for line in lines for old in line for rows in (old.chose, old.judged) if rows)
    sketched = {rows.identity: rows for rows in every if rows.sketches}
    false_alarm = min(FALSE_ALARM, 10 * FALSE_ALARM / max(len(sketched) * len(parts), 1))  # in all the ledger
    pasts = [
        _past(usual[at], lines, each, sketched, false_alarm, as_then(at)) for at, each in enumerate(parts)
    ]
    this = _which_try(usual[0], lines, pasts, parts[0].run.config.bounds.looks)
    judged = [_judged_as(this, *each) for each in zip(pasts, *counted_at(this.stricter, None), strict=True)]
    return [findings for findings, _ in judged], [] if this.is_entered else [entry for _, entry in judged]


@dataclass(frozen=True, kw_only=True)
class _Try:
    """Where a run stands among those in the ledger."""

    before: int  # only the lines before this place count against it
    not_passed: int
    stricter: float
    ended: Attempt | None  # its first run, if it repeats one whose end is known
    is_entered: bool  # the ledger has it already


def _which_try(now: Attempt, lines: Sequence[Line], pasts: Sequence[Past], looks: int) -> _Try:
    # Doing the same test again shows nothing new, so only what came before its first run counts.
    same = sorted(set.intersection(*(past.same_tests() for past in pasts)))
    stood = [at for at in same if now.judged and all(map(has_stood, lines[at]))]
    on_same_grounds = [at for at in same if now.judged and _has_same_grounds(now, lines[at][0])]
    before = next(iter(stood or on_same_grounds), len(lines))
    first = lines[before][0] if stood else None
    not_passed, stricter = 0, 1.0
    if first:
        not_passed, stricter = first.not_passed, first.stricter
    elif has_gates(now):
        # An exploratory run of this very test could not have passed, so it does not count against it.
        places = set().union(*(past.not_passed(before) for past in pasts)) - set(same)
        not_passed, stricter = level_of(now, lines, places, looks)
    return _Try(
        before=before,
        not_passed=not_passed,
        stricter=stricter,
        ended=first if first and first.format > 1 else None,  # format 1 did not keep how a run ended
        # The same test under another version's name is entered too, so that the history lists it.
        is_entered=any(is_same_version(now, lines[at][0]) for at in same if at >= before or not now.judged),
    )


def _judged_as(this: _Try, past: Past, counted: Counted, now: Attempt) -> tuple[Findings, Attempt]:
    """Judge one target, which was counted at this try's error level. Return its entry too."""
    # A repeat ends as it did, even if a merge has since put another branch's lines before it.
    if this.ended:
        now = replace(now, reuse_reason=this.ended.reuse_reason, benchmark=this.ended.benchmark)
    has_chosen_here = _has_chosen_here(counted)
    history, ruling = past.history(now, this.before, has_chosen_here)
    broke, knew = tuple(ruling.broken), tuple(filter(None, map(reason_key, ruling.reasons)))
    if this.ended and not (history.excused or has_chosen_here):
        history, broke = replace(history, reuse=None, conflict=None, changed=()), ()
    if broke:
        now = replace(now, changed=ruling.changed, eased=ruling.eased)
    return (
        _judged(counted, replace(history, not_passed=this.not_passed, stricter=this.stricter)),
        replace(now, not_passed=this.not_passed, stricter=this.stricter, broke=broke, knew=knew),
    )


def _has_same_grounds(now: Attempt, old: Attempt) -> bool:
    """Say whether an exploratory run would be one again. The rules that formats 1 and 2 knew were others."""
    return old.format > 2 and (reason_key(now), now.benchmark) == (reason_key(old), old.benchmark)


def _counted_again(counted: Counted, stricter: float, size: int | None) -> Counted:
    """Choose and count at another error level and, with `size`, for a test of so many rows."""
    run = replace(counted.run, config=counted.run.config.made_stricter(stricter))
    if size and run.prospect and not run.pool:
        run = replace(run, prospect=Prospect(rows=size))
    elif stricter == 1:
        return counted
    return sign_off.count(run, at_hand=(counted.choosing, counted.judged))


def _past(
    now: Attempt,
    lines: Sequence[Line],
    counted: Counted,
    sketched: dict[tuple[object, ...], SeenRows],
    false_alarm: float,
    as_then: Callable[[Attempt], Attempt],
) -> Past:
    pool, recogniser = counted.run.pool, Recogniser(counted.judged)

    def relate(old: SeenRows) -> Relation:
        assert now.judged
        return recogniser.relation(now.judged, sketched.get(old.identity, old), false_alarm)

    def shares_pool(old: Attempt) -> bool:
        sketch = old.sample.pool if old.sample and old.model == now.model else None
        return bool(pool and sketch and sketch_of(sketch).compare(pool.probe).shows_overlap(false_alarm))

    return Past(now, lines, relate=relate, shares_pool=shares_pool, as_then=as_then)


def _has_chosen_here(counted: Counted) -> bool:
    """Say whether a frozen policy's own file names the judged rows as those that chose it."""
    use, frozen = counted.use, counted.run.frozen
    return bool(frozen and not use.draft and any(map(use.judged_rows.matches, frozen[1].chosen_on)))


def _without_a_ledger(counted: Counted) -> History:
    if not _has_chosen_here(counted):
        return History()
    reason = counted.run.config.data.reuse_reason
    return History(reuse="chose-a-policy", excused=bool(reason), reasons=(reason,) if reason else ())


def _judged(counted: Counted, history: History) -> Findings:
    drawn, looks = counted.evidence.drawn, counted.run.config.bounds.looks
    by_tries = min(history.not_passed + 1, looks) if history.stricter == 1 else looks
    look = drawn.look if drawn else by_tries
    return sign_off.judge(counted, replace(history, look=look))
