"""Page 1: enough to decide on."""

import math
from dataclasses import dataclass, replace
from unicodedata import east_asian_width

from signoff.metrics.gates import GateResult
from signoff.metrics.measures import MeasureName
from signoff.metrics.policy import Policy
from signoff.report import charts, numbers
from signoff.report.sections import verdict
from signoff.report.sections.assumptions import assumptions
from signoff.report.sections.results import measure_table
from signoff.report.text import quoted, upper_first, user
from signoff.report.view import Bar, Cell, Figure, Row, Section, Subject, Table
from signoff.report.words import EVIDENCE_NAMES, KEY_MEASURES, Words

SIGNERS = ("Model owner", "Independent validator", "Approver")
# Not strftime, whose names follow the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
RESULT_NAMES = {"pass": "✓ Met", "fail": "✕ Failed", "inconclusive": "Inconclusive"}
# How many gates and warnings are listed as the page gets tighter. The chart goes first.
SQUEEZES = ((20, 99), (20, 99), (6, 5), (4, 3), (2, 2), (1, 1))


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    note: str

    @property
    def style(self) -> str:
        """A threshold keeps all of its digits, so a long one is set smaller."""
        return "long" if len(self.value) > 15 else ""


def signers(subject: Subject) -> tuple[str, ...]:
    return () if subject.findings.basis.draft else subject.findings.model.signers or SIGNERS


def summary(subject: Subject, squeeze: int = 0) -> Section:
    f, words = subject.findings, subject.words
    most_gates, most_warnings = SQUEEZES[squeeze]
    headline, gates = verdict.headline(f, words), verdict.gravest_per_gate(f)
    hidden_gates = max(0, len(gates) - most_gates)
    if hidden_gates:
        gates = sorted(gates, key=lambda gate: ["fail", "inconclusive", "pass"].index(gate.result))[
            :most_gates
        ]
    key: list[MeasureName] = [*KEY_MEASURES[f.kind]]
    table = gate_table(subject, gates) if gates else measure_table(subject, key) if f.outcome else None
    warnings = [user(warning.message, 700 if squeeze > 2 else None) for warning in f.warnings[:most_warnings]]

    room = _room_left(subject, len(headline.lead + headline.reason), table, warnings)
    figure = None
    if not squeeze and room >= 46:
        chart = charts.cost(f, subject.tables.judged, min(room - 10, 70), choosing=f.basis.test_rows is None)
        figure = Figure(
            "cost", chart, f"Cost per case at each threshold on {words.judged_rows}, with the policy marked."
        )
    return Section(
        "summary",
        "Decision summary",
        "",
        {
            "headline": headline,
            "evidence": EVIDENCE_NAMES[f.evidence],
            "evidence_note": verdict.evidence_in_brief(f),
            "meta": _meta(subject),
            "table": table,
            "table_title": "Gates" if gates else "Measures",
            "table_note": _table_note(subject, bool(gates)),
            "hidden_gates": hidden_gates,
            "prices": words.prices(),
            "rule": _rule(f.policy, words) if f.policy else [],
            "facts": _facts(subject),
            "figure": figure,
            "figure_note": f"On {words.judged_rows}{words.unit and f', in {words.unit}'}. Descriptive.",
            "warnings": warnings,
            "hidden_warnings": len(f.warnings) - len(warnings),
            "abridged": warnings != [user(warning.message) for warning in f.warnings],
            "assumptions": assumptions(f)[:3] if squeeze < 4 else [],
            "signers": _signature_rows(signers(subject)),
            "title_style": "long" if _has_long_title(subject) else "",
        },
    )


def _signature_rows(roles: tuple[str, ...]) -> list[list[tuple[int, str]]]:
    boxes = [(index, user(role, 60)) for index, role in enumerate(roles)]
    return [boxes[:3], boxes[3:]] if len(boxes) > 4 else [boxes] * bool(boxes)


def _has_long_title(subject: Subject) -> bool:
    """Whether the name and the lines beside it need a row each."""
    model = subject.findings.model
    wide = sum(east_asian_width(character) in "WF" for character in model.name)
    return 4.7 * (len(model.name + model.version) + wide) + 1.45 * max(map(len, _meta(subject))) > 168


def _room_left(subject: Subject, reason: int, table: Table | None, warnings: list[str]) -> float:
    """About how many mm a chart could take. The PDF checks the real layout, and squeezes if need be."""
    f = subject.findings
    used = (
        120
        + 4.8 * max(3, math.ceil(reason / 80))
        + 4 * _has_long_title(subject)
        + 11 * ("logo" in f.provenance.sources.get("report", ()))
    )
    used += 14 + 10.2 * len(table.rows) + 4.5 * bool(subject.star) if table else 0
    used += 10 + sum(1 + 4.2 * math.ceil(len(warning) / 120) for warning in warnings) if warnings else 0
    used += (25 if len(signers(subject)) > 4 else 0) - (28 if f.basis.draft else 0) - (0 if f.policy else 10)
    return (259 if f.settings.report.paper == "A4" else 241) - used


def _meta(subject: Subject) -> list[str]:
    f = subject.findings
    counts = f.counts
    rows = numbers.counted(counts.rows, "test row" if f.basis.test_rows else "row")
    share = f"{counts.positives:,} positive ({quoted(f.labels.positive or '', 24)})"
    if subject.words.selective:
        share = f"{counts.positives:,} right"
    dropped = f", {counts.dropped:,} more dropped" if counts.dropped else ""
    issued = f"{f.issued.day} {_MONTHS[f.issued.month - 1]} {f.issued.year}"
    return [
        f"{rows}, {share}{dropped}",
        f"{user(f.model.period, 40)} · issued {issued}" if f.model.period else f"Issued {issued}",
    ]


def _table_note(subject: Subject, gated: bool) -> str:
    f, level = subject.findings, subject.words.bound_level
    approximate = ", approximate for clusters," if f.settings.data.cluster else ""
    if not gated:
        return f"Dot: observed. Bar: from the lower to the upper {level} bound{subject.star}."
    if f.evidence == "certified":
        return (
            f"Each is shown at its limit, and no further, with {subject.words.confidence} confidence. Dot: "
            "observed."
        )
    if f.evidence == "exploratory":
        return "No gate can be met on exploratory evidence, whatever its bound (bar). Dot: observed."
    return f"A gate is met only when its {level} bound (bar){approximate} clears the limit. Dot: observed."


def gate_table(subject: Subject, gates: list[GateResult]) -> Table:
    f = subject.findings
    starred = "*" if f.evidence == "exploratory" else ""
    head = [
        "Measure",
        "Limit",
        "Observed",
        "Bound" + starred,
        "worse ← limit → better",
        "" if f.basis.draft else "Result",
    ]
    rows = [_gate_row(subject, gate) for gate in gates]
    return Table("l33 r10 r10 r11 c23 r13", head, rows, subject.star_note if starred else "")


def _gate_row(subject: Subject, gate: GateResult) -> Row:
    f, words, limit, estimate = subject.findings, subject.words, gate.limit, gate.estimate
    name, note = words.title(gate.measure), words.tally(gate.measure, estimate)
    if limit.by:
        peers = [other for other in f.gates if other.limit == limit]
        name += f", each {user(limit.by, 20)}"
        note = (
            f"{sum(p.result == 'pass' for p in peers):,} of {len(peers):,} met; "
            f"worst is {quoted(gate.group or '', 24)}: {note}"
        )
    elif f.kind == "band" and gate.measure in ("recall", "miss_rate"):
        note += " outright, not counting reviews" if gate.measure == "recall" else " without review"
    certified = f.evidence == "certified"
    bound = (
        Cell("certified", "at the limit", "strong")
        if certified
        else Cell(verdict.printed_bound(gate, words) if estimate.n else "–", style="strong")
    )
    bar = None
    if estimate.value is not None and gate.bound is not None:
        reach = 1.15 * max(abs(estimate.value - limit.value), abs(gate.bound - limit.value))
        reach *= 1 if limit.side == "min" else -1
        scale = limit.value - reach, limit.value + reach
        bar = Bar.on(scale, estimate.value, limit.value if certified else gate.bound, mark=limit.value)
    tone = "neutral" if f.basis.draft else gate.result
    return Row.of(
        Cell(name, note, "strong"),
        words.limit(limit),
        words.value(gate.measure, estimate.value, limit=limit),
        bound,
        Cell(style=tone, bar=bar and replace(bar, good_side=True)),
        Cell("" if f.basis.draft else RESULT_NAMES[gate.result], style=f"strong {tone}"),
    )


def _rule(policy: Policy, words: Words) -> list[Fact]:
    flag, otherwise = upper_first(words.flag), "otherwise abstain" if words.selective else "otherwise clear"
    reviews = policy.abstain_from is not None and policy.abstain_from != policy.threshold
    if policy.threshold is None:
        first = Fact(
            flag,
            "nothing",
            "" if reviews else "abstain on every case" if words.selective else "clear every case",
        )
    else:
        first = Fact(f"{flag} when", words.comparison(policy, policy.threshold), "" if reviews else otherwise)
    if policy.abstain_from is None or not reviews:
        return [first]
    return [first, Fact("Else review when", words.comparison(policy, policy.abstain_from), otherwise)]


def _facts(subject: Subject) -> list[Fact]:
    f, words = subject.findings, subject.words
    rows, outcome = f.counts.rows, f.outcome
    if outcome is None:
        return [
            Fact(upper_first(words.trivial(name)), words.per_case(total, rows), "a case")
            for name, total in f.trivial_costs.items()
        ]
    name, trivial = min(f.trivial_costs.items(), key=lambda item: item[1])
    against = f"{words.trivial(name)}: {numbers.amount(trivial / rows)}"
    if 0 <= outcome.total_cost < trivial:
        against = f"{numbers.percent(1 - outcome.total_cost / trivial)} below {words.trivial(name)}"

    def per_thousand(number: int) -> str:
        return numbers.amount(1000 * number / rows)

    cost = Fact("Cost per case", words.per_case(outcome.total_cost, rows), against)
    if words.selective:
        return [
            cost,
            Fact(
                "Abstentions per 1,000",
                per_thousand(outcome.abstained),
                f"{per_thousand(outcome.accepted)} are answered",
            ),
            Fact(
                "Wrong answers per 1,000",
                per_thousand(outcome.errors),
                f"{per_thousand(f.counts.negatives)} if all were answered",
            ),
        ]
    tp, fp, fn = outcome.tp or 0, outcome.fp or 0, outcome.fn or 0
    missed = Fact("Misses per 1,000", per_thousand(fn), f"of {per_thousand(f.counts.positives)} positives")
    if f.kind == "band":
        reviews = Fact(
            "Reviews per 1,000", per_thousand(outcome.abstained), f"beside {per_thousand(tp + fp)} flags"
        )
        return [cost, reviews] if outcome.abstained else [cost, reviews, missed]
    return [
        cost,
        Fact("Flags per 1,000", per_thousand(tp + fp), f"{per_thousand(tp)} of them positive"),
        missed,
    ]
