"""A check's warnings, and its doubts about how the rows were sampled."""

import math
from collections.abc import Iterator, Sequence

from signoff.errors import DataError
from signoff.inputs.config.schema import Config
from signoff.metrics.bounds import binomial
from signoff.metrics.core.cells import POSITIVES, Cell
from signoff.metrics.core.measures import follows_prevalence
from signoff.report.study.course import Dated, without_rows
from signoff.report.study.judgement import Caution, Period, Request, Watch
from signoff.report.study.provenance import now
from signoff.report.study.reference import Reference

_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365 / 12, "quarter": 365 / 4, "year": 365}
_OTHER_VOLUME = 1.5  # times the stated one, or as many times fewer
_DOUBT = 0.001  # the error level at which a share of positives is not that of service


def cautions_in_service(watch: Watch, noticed: Sequence[Caution], undated: int) -> tuple[Caution, ...]:
    """Return a check's warnings. `undated` rows were left out for want of a date."""
    return (
        *_of_the_policy(watch),
        *noticed,
        *_of_the_periods(watch, undated),
        *_of_the_calendar(watch, noticed),
    )


def doubts_about_sampling(
    config: Config, periods: Sequence[Period], reference: Reference, request: Request
) -> list[Caution]:
    """Refuse rows that are taken as plain but look sampled like the sign-off's, if a gate depends on it."""
    then, data = reference.sample, config.data
    is_stated = request.sampled is not None or data.weight is not None or data.prevalence is not None
    # Labels that came unevenly, as from a queue, say nothing of how the rows were sampled.
    fair = [
        each.samples.whole
        for each in periods
        if each.samples and each.labelled and not any(flaw.blinds for flaw in each.assumptions)
        if data.missing != "drop" or 10 * each.labelled >= 9 * each.rows
    ]
    if is_stated or not (fair and then.sizes) or then.strata:
        return []
    positives, rows = (sum(each.count(cells) for each in fair) for cells in (POSITIVES, Cell))
    drawn, served = then.count(POSITIVES) / then.count(Cell), then.weight(POSITIVES) / then.weight(Cell)
    share = positives / rows
    could_be_service = (
        binomial.lower_bound(positives, rows, _DOUBT)
        <= served
        <= binomial.upper_bound(positives, rows, _DOUBT)
    )
    sampling, found = (_log_odds(each) - _log_odds(served) for each in (drawn, share))
    if could_be_service or abs(sampling) < math.log(1.5) or found / sampling < 0.5:
        return []
    was = reference.findings and reference.findings.settings.data
    by_label_alone = was and (was.drawn_by == "label" or was.service_prevalence)
    if any(follows_prevalence(gate.measure) or not by_label_alone for gate in config.gates):
        remedy = f"add their column of weights, {was.weight!r}" if was and was.weight else "give --sampled"
        raise DataError(
            f"It is ambiguous how these rows were sampled: {share:.1%} are positive, which is nearer to the "
            f"{drawn:.1%} of the sign-off's sample than to the {served:.1%} that it stood for. If they were "
            f"sampled in the same way, {remedy}. If they are all the cases, or a plain random sample, "
            "give --no-sampled."
        )
    return [Caution("looks-sampled", {"share": share, "served": served})]


def _log_odds(share: float) -> float:
    return math.log((share + 1e-9) / (1 - share + 1e-9))


def _of_the_calendar(f: Watch, noticed: Sequence[Caution]) -> Iterator[Caution]:
    """Name the periods with no rows, and the latest whose volume is far from the stated one."""
    periods = [Dated.of(each, now().date()) for each in (*f.earlier[-1:], *f.periods)]
    named = [
        name for each in noticed if each.code == "no-rows" and each.values for name in each.values["periods"]
    ]
    if empty := [name for name in without_rows(periods) if name not in named]:
        yield Caution("no-rows", {"periods": empty})
    if not (f.model.volume and (days := _DAYS.get(f.model.per or "day"))):
        return
    for at, dated in reversed(list(enumerate(periods[-len(f.periods) :]))):
        length = _DAYS.get(dated.unit, (dated.end - dated.start).days)
        times = dated.period.cases / (f.model.volume * length / days)
        is_whole = 0 < at < len(f.periods) - 1  # the first and the last may be cut short
        if dated.is_dated and (times >= _OTHER_VOLUME or (is_whole and 0 < times <= 1 / _OTHER_VOLUME)):
            yield Caution("volume-changed", {"period": at, "times": times})
            return


def _of_the_policy(f: Watch) -> Iterator[Caution]:
    then = f.sign_off
    if then.draft or then.verdict != "pass":
        yield Caution("never-passed")
    if then.refused:
        yield Caution("refused")
    if (then.model, then.version) != (f.model.name, f.model.version):
        yield Caution("policy-from-other-model")
    if f.policy.uses_scores and then.score != f.settings.data.score:
        yield Caution("policy-for-other-score")
    due = {gate.limit for gate in then.gates or () if f.settings.baseline or not gate.limit.against}
    if f.settings.baseline is None and any(gate.limit.against for gate in then.gates or ()):
        yield Caution("no-baseline")
    if then.gates and due != set(f.settings.gates):
        yield Caution("gates-changed")


def _of_the_periods(f: Watch, undated: int) -> Iterator[Caution]:
    """Yield the warnings about periods, with the places of the periods that they concern."""
    places: dict[tuple[str, str], list[int]] = {}
    for at, period in enumerate(f.periods):
        if period.shares:
            places.setdefault(("rows-of-the-sign-off", period.shares), []).append(at)
        reasons = [each.reason for each in period.assumptions if each.reason != "chose-a-policy"]
        if "nothing-cleared" in reasons:  # which says all that the others would
            reasons = [reason for reason in reasons if reason not in ("uneven", "by-class")]
        for reason in reasons:
            places.setdefault(("assumption-violated", reason), []).append(at)
    for (code, reason), periods in places.items():
        yield Caution(code, {"reason": reason, "periods": periods})
    if at_worst := [
        at
        for at, period in enumerate(f.periods)
        if period.labelled and period.samples and period.samples.whole.gaps
    ]:
        yield Caution("assumption-violated", {"reason": "gaps-at-worst", "periods": at_worst})
    if dropped := undated + sum(period.dropped for period in f.periods):
        yield Caution("rows-dropped", {"dropped": dropped})
