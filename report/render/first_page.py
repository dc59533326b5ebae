"""How much of a result fits on page 1. The PDF checks the real layout, and tightens it if need be."""

import math
from dataclasses import dataclass
from unicodedata import east_asian_width

from markupsafe import Markup

from signoff.report.render.markup import plain, user
from signoff.report.render.messages import Messages
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.conclusions import GateSummary
from signoff.report.study.evidence import EarlierRun
from signoff.report.study.findings import Findings


@dataclass(frozen=True, kw_only=True)
class Allowance:
    gates: int = 40
    warnings: int = 99
    attempts: int = 5
    warning_length: int | None = None
    chart: bool = False
    assumptions: bool = True


TIGHTNESS = (
    Allowance(chart=True),
    Allowance(),
    Allowance(gates=6, warnings=5),
    Allowance(gates=4, warnings=3, attempts=3, warning_length=700),
    Allowance(gates=2, warnings=2, attempts=2, warning_length=700, assumptions=False),
    Allowance(gates=1, warnings=1, attempts=1, warning_length=700, assumptions=False),
)
_LEAST_CHART, _MOST_CHART = 32, 70  # mm
_PAGE = {"A4": 259, "Letter": 241}


@dataclass(frozen=True, kw_only=True)
class FirstPage:
    gates: list[GateSummary]
    hidden_gates: int
    warnings: list[Markup]
    hidden_warnings: int
    abridged: bool  # a warning was left out, or cut
    attempts: tuple[EarlierRun, ...]
    assumptions: list[Assumption]
    long_title: bool  # the name and the lines beside it need a row each
    chart_height: float | None


def first_page(f: Findings, messages: Messages, signers: int, tightness: int) -> FirstPage:
    allowed, verdict = TIGHTNESS[tightness], messages.names["verdict"]
    gates = list(f.conclusions.gates)
    if len(gates) > allowed.gates:
        gates = sorted(gates, key=lambda gate: f.gates[gate.results[0]].strength[0])[: allowed.gates]
    every = [messages.warning(each) for each in f.warnings if each not in messages.names["told"]]
    longest = allowed.warning_length
    warnings = [
        user(plain(text), longest) if longest and len(plain(text)) > longest else text
        for text in every[: allowed.warnings]
    ]
    attempts = f.basis.history.attempts[-allowed.attempts :]
    name = f.model.name + f.model.version
    wide = sum(east_asian_width(character) in "WF" for character in name)
    beside = max(len(plain(verdict.rows_judged())), len(plain(verdict.dated())))
    long_title = 4.7 * (len(name) + wide) + 1.45 * beside > 168

    def lines(text: Markup, width: int) -> int:
        return math.ceil(len(plain(text)) / width)

    table_rows = len(gates) or (len(f.traits.key_measures) if f.policy else 0)
    heights = [  # mm, each if it is there
        (120 + 4.8 * max(3, lines(verdict.lead() + verdict.reason(), 80)), True),
        (4, long_title),
        (11, "logo" in f.provenance.sources.get("report", ())),
        (14 + 10.2 * table_rows, table_rows),
        (4 * lines(messages.names["say"].prices(), 115) - 4 + 4 * bool(f.model.volume), True),
        (7 + 3.5 * table_rows, f.counts.share_in_service is not None),
        (4.5, table_rows and not f.bounds_hold),
        (10 + sum(1 + 4.2 * lines(text, 120) for text in warnings), warnings),
        (2 + 4 * lines(verdict.remarks(), 130), verdict.remarks()),
        (10 + 4.6 * len(attempts), attempts),
        (25, signers > 4),
        (-28, not signers),
        (-10, not f.policy),
    ]
    room = _PAGE[f.settings.report.paper] - 10 - sum(height for height, present in heights if present)
    return FirstPage(
        gates=gates,
        hidden_gates=len(f.conclusions.gates) - len(gates),
        warnings=warnings,
        hidden_warnings=len(every) - len(warnings),
        abridged=warnings != every,
        attempts=attempts,
        assumptions=_leading(f.assumptions) if allowed.assumptions and f.policy else [],
        long_title=long_title,
        chart_height=min(room, _MOST_CHART)
        if allowed.chart and not f.drawn and room >= _LEAST_CHART
        else None,
    )


def _leading(assumptions: tuple[Assumption, ...]) -> list[Assumption]:
    """Three of them: what is violated, then how the rows were drawn if they are no simple sample."""
    leading = sorted(
        assumptions,
        key=lambda item: (
            item.status not in (Status.VIOLATED, Status.EXCUSED),
            item.reason not in ("weighted", "by-class", "pool"),
        ),
    )[:3]
    return [item for item in assumptions if item in leading]
