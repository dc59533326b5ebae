"""Page 1: enough to decide on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import east_asian_width

from signoff.metrics.core.measures import MeasureName
from signoff.metrics.core.policy import Policy
from signoff.phrases import counted
from signoff.report.render import figures, numbers
from signoff.report.render.sections import baseline, drift, verdict
from signoff.report.render.sections.assumptions import Assumption, assumptions
from signoff.report.render.sections.gates import gate_table, gravest_per_gate
from signoff.report.render.sections.results import measure_table
from signoff.report.render.view import Figure, Section, Subject, Table
from signoff.report.render.words import EVIDENCE_NAMES, KEY_MEASURES, Words
from signoff.report.text import listed, quoted, upper_first, user

SIGNERS = ("Model owner", "Independent validator", "Approver")
# Not strftime, whose names follow the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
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
    headline, gates = verdict.headline(f, words), gravest_per_gate(f)
    hidden_gates = max(0, len(gates) - most_gates)
    if hidden_gates:
        gates = sorted(gates, key=lambda gate: gate.gravity[0])[:most_gates]
    key: list[MeasureName] = [*KEY_MEASURES[f.kind]]
    table = gate_table(subject, gates) if gates else measure_table(subject, key) if f.outcome else None
    warnings = [user(warning.message, 700 if squeeze > 2 else None) for warning in f.warnings[:most_warnings]]

    remarks = " ".join(_remarks(subject))
    room = _room_left(subject, len(headline.lead + headline.reason), table, warnings)
    room -= 2 + 4 * math.ceil(len(remarks) / 130) if remarks else 0
    figure = None
    if not squeeze and room >= 42:
        chart = figures.cost(f, subject.tables.judged, min(room - 10, 70), choosing=f.basis.test_rows is None)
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
            "remarks": remarks,
            "figure": figure,
            "figure_note": (
                "What each threshold would have cost on "
                f"{words.judged_rows}{words.unit and f', in {words.unit}'}. "
                "Far higher costs may run off the top."
            ),
            "warnings": warnings,
            "hidden_warnings": len(f.warnings) - len(warnings),
            "abridged": warnings != [user(warning.message) for warning in f.warnings],
            "assumptions": _leading_assumptions(subject) if squeeze < 4 and f.policy else [],
            "signers": _signature_rows(signers(subject)),
            "title_style": "long" if _has_long_title(subject) else "",
        },
    )


def _leading_assumptions(subject: Subject) -> list[Assumption]:
    """Three of them, and none that is violated is passed over for one that is not."""
    every = assumptions(subject.findings, subject.words)
    leading = sorted(every, key=lambda item: item.status != "violated")[:3]
    return [item for item in every if item in leading]


def _remarks(subject: Subject) -> Iterator[str]:
    """What later sections found that bears on the decision, and is no warning."""
    f, words = subject.findings, subject.words
    selection = f.choice.selection
    if (
        selection
        and selection.constrained
        and selection.chosen
        and selection.chosen.total_cost > f.optimum.total_cost
    ):
        least, allowed, chosen = (
            step.total_cost for step in (f.optimum, selection.constrained, selection.chosen)
        )
        limits = listed(["constraints"] * (allowed > least) + ["gates"] * (chosen > allowed))
        extra = words.per_case(chosen - least, f.choice.counts.rows)
        yield (
            f"To meet the {limits}, it costs {extra} a case more than the cheapest on {words.choosing_rows}."
        )
    if f.comparison and f.comparison.cost and (f.comparison.cost.difference or 0) <= 0:
        yield baseline.finding(subject, f.comparison)
    if f.drift and not words.moved():
        yield drift.STEADY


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
    rows = counted(counts.rows, "test case" if f.basis.test_rows else "case")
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
            f"With {subject.words.confidence} confidence each limit holds; no better figure is claimed. Dot: "
            "observed."
        )
    if f.evidence == "exploratory":
        return "No gate can be met on exploratory evidence, whatever its bound (bar). Dot: observed."
    return f"A gate is met only when its {level} bound (bar){approximate} clears the limit. Dot: observed."


def _rule(policy: Policy, words: Words) -> list[Fact]:
    flag, otherwise = upper_first(words.flag), "otherwise abstain" if words.selective else "otherwise clear"
    reviews = policy.review_from is not None
    if policy.threshold is None:
        first = Fact(
            flag,
            "nothing",
            "" if reviews else "abstain on every case" if words.selective else "clear every case",
        )
    else:
        first = Fact(f"{flag} when", words.comparison(policy, policy.threshold), "" if reviews else otherwise)
    if policy.review_from is None:
        return [first]
    return [first, Fact("Else review when", words.comparison(policy, policy.review_from), otherwise)]


def _facts(subject: Subject) -> list[Fact]:
    f, words = subject.findings, subject.words
    rows, outcome = f.counts.rows, f.outcome
    if outcome is None:
        return [
            Fact(upper_first(words.trivial(name)), words.per_case(total, rows), "a case")
            for name, total in f.trivial_costs.items()
        ]
    name, trivial = f.cheapest_trivial
    against = f"{words.trivial(name)}: {numbers.amount(trivial / rows)}"
    if 0 <= outcome.total_cost < trivial:
        against = f"{numbers.percent(1 - outcome.total_cost / trivial)} below {words.trivial(name)}"

    if outcome.total_cost < 0:
        against = f"a gain; {against}"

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
            "Reviews per 1,000", per_thousand(outcome.abstained), f"{per_thousand(tp + fp)} more are flagged"
        )
        return [cost, reviews] if outcome.abstained else [cost, reviews, missed]
    return [
        cost,
        Fact("Flags per 1,000", per_thousand(tp + fp), f"{per_thousand(tp)} of them positive"),
        missed,
    ]
