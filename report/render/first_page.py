"""How much of a result fits on page 1. The PDF checks the real layout, and tightens it if need be."""

from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import east_asian_width

from markupsafe import Markup

from signoff.metrics.core.cells import Cell
from signoff.report.render.markup import plain, user, without_keys
from signoff.report.render.messages import Messages
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.conclusions import Conclusions, GateSummary
from signoff.report.study.judgement import Findings


@dataclass(frozen=True, kw_only=True)
class Allowance:
    gates: int = 40
    warnings: int = 99
    attempts: int = 5
    warning_length: int | None = None
    use_length: int = 400
    run_in: bool = True  # the assumptions follow each other, not each on its line
    remarks: bool = True
    chart: bool = True
    counts: bool = True
    classes: int = 12  # in a confusion matrix. In its place, half as many confusions are listed
    segments: int = 8  # in a table of the policy's thresholds
    assumptions: bool = True  # if not, only the two that most often fail


TIGHTNESS = (
    Allowance(run_in=False),
    Allowance(),
    Allowance(chart=False, classes=8, segments=5),
    Allowance(
        gates=6, warnings=5, attempts=3, classes=6, segments=0, chart=False, remarks=False, assumptions=False
    ),
    *(
        Allowance(
            gates=gates,
            warnings=warnings,
            attempts=warnings,
            warning_length=700,
            use_length=200,
            remarks=False,
            chart=False,
            counts=False,
            segments=0,
            assumptions=False,
        )
        for gates, warnings in ((5, 3), (2, 2), (1, 1))
    ),
)
_MOST_GRADES = 10
MOST_OFTEN_FALSE = ("representative", "labels")


class Room(NamedTuple):
    """How much of several targets fits on page 1."""

    targets: int
    warnings: int = 4
    attempts: int = 3
    assumed: int = 99


def rooms_for(targets: int) -> list[Room]:
    """Return what page 1 tries in turn. It gives up the lesser remarks, and then a few targets at a time."""
    fewer = [count for count in (32, 28, 24, 20, 16, 13, 10, 8, 6, 4) if count < targets]
    counts = fewer if targets > 40 else [targets, *fewer]
    return [Room(counts[0]), *(Room(count, 2, 2, 2) for count in counts), Room(counts[-1], 1, 1, 2)]


@dataclass(frozen=True, kw_only=True)
class FirstPage:
    gates: list[GateSummary]
    hidden_gates: int
    warnings: list[Markup]
    hidden_warnings: int
    abridged: bool  # a warning was left out, or cut
    checked: list[Assumption]
    assumed: list[Assumption]
    broken: list[Assumption]  # violated, with or without an excuse
    hidden_assumptions: int
    long_title: bool  # the name and the lines beside it need a row each
    allowed: Allowance
    shows_confusions: bool  # in place of the counts and a chart
    shows_deciders: bool  # a table of the policy's rules and thresholds
    shows_grades: bool  # in place of a chart
    shows_ranking: bool  # the labels are a fair basis for AP and the curves
    misses: float | None  # in the workload's cases, with the next
    reviewers_misses: float
    chart: str | None  # its name. No later section prints it again


def first_page(messages: Messages, tightness: int) -> FirstPage:
    f: Findings = messages.names["f"]
    c: Conclusions = messages.names["c"]
    allowed, verdict = TIGHTNESS[tightness], messages.names["verdict"]
    gates = list(c.gates)
    if len(gates) > allowed.gates:
        gates = sorted(gates, key=lambda gate: f.gates[gate.results[0]].strength[0])[: allowed.gates]
    every = [
        without_keys(messages.warning(each)) for each in f.warnings if each not in messages.names["told"]
    ]
    longest = allowed.warning_length
    warnings = [
        user(plain(text), longest) if longest and len(plain(text)) > longest else text
        for text in every[: allowed.warnings]
    ]
    name = f.model.name + f.model.version
    wide = sum(east_asian_width(character) in "WF" for character in name)
    beside = max(len(plain(line())) for line in (verdict.rows_judged, verdict.dated))

    def having(*statuses: Status) -> list[Assumption]:
        found = [item for item in f.assumptions if item.status in statuses and f.policy]
        return sorted(found, key=lambda item: item.code not in MOST_OFTEN_FALSE)

    checked, assumed = having(Status.CHECKED), having(Status.ASSUMED)
    if f.basis.draft:  # its settings may still change
        assumed = [item for item in assumed if item.code != "settings"]
    kept = len(assumed) if allowed.assumptions else len(MOST_OFTEN_FALSE)
    shows_confusions = bool(f.policy) and (f.task == "multiclass" or bool(f.settings.costs.confusion))
    shows_ranking = not (c.blind or f.drawn or shows_confusions)
    shows_grades = allowed.chart and shows_ranking and _has_few_grades(f)
    missed, by_reviewers = c.costing.workload.get("missed"), _reviewers_misses(f, c)
    return FirstPage(
        gates=gates,
        hidden_gates=len(c.gates) - len(gates),
        warnings=warnings,
        hidden_warnings=len(every) - len(warnings),
        abridged=warnings != every,
        checked=checked,
        assumed=assumed[:kept],
        broken=having(Status.VIOLATED, Status.EXCUSED),
        hidden_assumptions=len(assumed[kept:]),
        long_title=4.7 * (len(name) + wide) + 1.45 * beside > 168,
        allowed=allowed,
        shows_confusions=shows_confusions,
        shows_deciders=_has_few_segments(f, allowed.segments),
        shows_grades=shows_grades,
        shows_ranking=shows_ranking,
        misses=None if missed is None else missed + by_reviewers,
        reviewers_misses=by_reviewers,
        chart=c.chart if allowed.chart and shows_ranking and not shows_grades else None,
    )


def _has_few_segments(f: Findings, most: int) -> bool:
    """Say whether the policy has several parts, and few enough for a table on page 1."""
    policy = f.policy
    if policy is None or policy.is_plain or not policy.uses_scores:
        return False
    return len(policy.groups or ()) < most


def _has_few_grades(f: Findings) -> bool:
    """Say whether the user divided the score into grades, and into few enough for page 1."""
    are_stated = f.settings.follows_the_score(f.settings.data.score or "")
    return are_stated and f.grades is not None and len(f.grades.grades) <= _MOST_GRADES


def _reviewers_misses(f: Findings, c: Conclusions) -> float:
    """Return the positives that reviewers overlook.

    The miss rate counts these, so the total beside it must too.
    """
    work = c.costing.workload
    positives, flagged, cleared = (work.get(name) for name in ("positives", "true_flags", "missed"))
    if not (positives and f.outcome and f.outcome.cells[Cell.ABSTAINED_POSITIVE]):
        return 0
    return float(f.prices.overlooked) * (positives - (flagged or 0) - (cleared or 0))
