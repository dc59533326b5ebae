"""Groups and classes: the one policy on each part of the rows, worst first."""

from collections.abc import Mapping

from signoff.metrics.core.measures import Limit, MeasureName
from signoff.metrics.describe.groups import flaw
from signoff.metrics.designs.outcome import Assessment
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.sections.gates import GateWords
from signoff.report.render.view import Bar, Cell, Row, Section, Subject, Table
from signoff.report.text import quoted, upper_first, user

ROWS_SHOWN = 20
SMALL_GROUP = 30  # cases


def groups(subject: Subject) -> Section | None:
    f = subject.findings
    if not (f.groups and f.outcome):
        return None
    tables = [_table(subject, user(column, 30), parts, "group") for column, parts in f.groups.items()]
    limits = dict.fromkeys(gate.limit for gate in f.gates if gate.limit.by)
    every = ((column, *item) for column, parts in f.groups.items() for item in parts.items())
    column, value, part = max(every, key=lambda entry: _gravity(subject, entry[2]))
    return Section(
        "groups",
        "Groups",
        _finding(subject, f"where {user(column, 30)} is {quoted(value)}", part),
        {
            "tables": tables,
            "gates": [_gate_table(subject, limit) for limit in limits],
            "note": _note(subject, "group"),
        },
    )


def classes(subject: Subject) -> Section | None:
    f = subject.findings
    if not f.classes or f.outcome is None:
        return None
    value, part = max(f.classes.items(), key=lambda item: _gravity(subject, item[1]))
    confused = [
        Row.of(
            user(c.truth, 40),
            user(c.predicted, 40),
            numbers.count(c.count),
            numbers.percent(c.count / f.outcome.errors),
        )
        for c in f.confusions
    ]
    head = ["True class", "Answered as", "Cases", "Share of errors"]
    return Section(
        "classes",
        "Classes",
        _finding(subject, f"for the true class {quoted(value)}", part),
        {
            "table": _table(subject, "True class", f.classes, "class"),
            "note": _note(subject, "class"),
            "confusions": Table("l36 l36 r12 r16", head, confused) if confused else None,
        },
    )


def _fault(subject: Subject, part: Assessment) -> str:
    unserved = "never answered" if subject.words.selective else "always sent to review"
    names = {"unserved": unserved, "backwards": "ranked backwards", "missed": "every positive missed"}
    return names.get(flaw(part, subject.findings.whole) or "", "")


def _gravity(subject: Subject, part: Assessment) -> tuple[bool, bool, float]:
    """Flawed groups first, then by cost. Small ones come last, or noise would lead the list."""
    return bool(_fault(subject, part)), part.counts.rows >= SMALL_GROUP, part.measures["cost"].value or 0


def _finding(subject: Subject, where: str, part: Assessment) -> str:
    words, overall, cost = subject.words, subject.findings.measures["cost"], part.measures["cost"]
    cases = counted(part.counts.rows, "case")
    if fault := _fault(subject, part):
        return f"The total hides a fault {where} ({cases}): {fault}."
    if part.counts.rows < SMALL_GROUP:
        return "Every part has too few cases to say much about."
    apart = (cost.lower or 0) > (overall.upper or 0)
    return (
        f"Among parts with at least {SMALL_GROUP} cases, the cost is highest {where}: "
        f"{words.money(numbers.amount(cost.value))} a case against "
        f"{numbers.amount(overall.value)} overall, "
        f"{'and their bounds do not overlap' if apart else 'though their bounds overlap'}."
    )


def _table(subject: Subject, title: str, parts: Mapping[str, Assessment], noun: str) -> Table:
    f, words = subject.findings, subject.words
    names: list[MeasureName] = (
        ["coverage", "risk"] if words.selective else ["miss_rate", "false_positive_rate"]
    )
    names += ["coverage"] if f.kind == "band" else []
    ranked = sorted(parts.items(), key=lambda item: _gravity(subject, item[1]), reverse=True)
    shown, overall = ranked[:ROWS_SHOWN], f.measures["cost"].value or 0
    # The wide bounds of small groups may run off the track; they must not set its scale.
    costs = [part.measures["cost"] for _, part in shown]
    reach = [overall, *((c.upper if c.n >= SMALL_GROUP else c.value) or 0 for c in costs)]
    scale = min(overall, *((c.lower if c.n >= SMALL_GROUP else c.value) or 0 for c in costs)), max(reach)
    rows = []
    for value, part in shown:
        assert part.outcome
        fault, cost = _fault(subject, part), part.measures["cost"]
        remark = fault or ("too small to judge" if part.counts.rows < SMALL_GROUP else "")
        cells = [
            Cell(
                words.value(name, e.value),
                words.span(name, e.lower, e.upper) if e.n else f"no {words.denominator(name)}s",
            )
            for name in (*names, "cost")
            for e in [part.measures[name]]
        ]
        rows.append(
            Row.of(
                Cell(user(value, 40), remark, "strong" + " fail" * bool(fault)),
                Cell(
                    numbers.count(part.counts.rows),
                    "" if words.selective else f"{part.counts.positives:,} pos.",
                ),
                numbers.count(part.outcome.errors),
                *cells,
                Cell(
                    bar=Bar.on(scale, cost.value, cost.lower, cost.upper, mark=overall),
                    style="fail" * bool(fault),
                ),
            )
        )
    head = [title, "Cases", "Errors", *(words.title(name) for name in (*names, "cost")), "Against overall"]
    hidden = counted(
        len(ranked) - len(shown), f"more {noun}", f"more {noun}{'es' if noun == 'class' else 's'}"
    )
    layout = "l15 r9 r6 r14 r14 r13 r13 c16" if f.kind == "band" else "l20 r9 r7 r15 r15 r14 c20"
    return Table(
        layout, head, rows, f"{upper_first(hidden)}: see result.json." if len(ranked) > len(shown) else ""
    )


def _note(subject: Subject, noun: str) -> str:
    return (
        f"Worst first by cost, with any {noun} of fewer than {SMALL_GROUP} cases last. "
        "Under each value are its "
        f"bounds{subject.star}; among many, a few will be off by chance. {subject.bound_note}"
    )


def _gate_table(subject: Subject, limit: Limit) -> Table:
    words = subject.words
    results = sorted(
        (gate for gate in subject.findings.gates if gate.limit == limit), key=lambda g: g.gravity
    )
    rows = [
        Row.of(
            user(gate.group or "", 40),
            words.tally(gate.measure, gate.estimate),
            said.value,
            said.bound,
            Cell(said.result, style=f"strong {said.result}"),
        )
        for gate in results[:ROWS_SHOWN]
        for said in [GateWords(gate, words)]
    ]
    title = f"Gate: {words.requirement(limit)} by {user(limit.by or '', 20)}"
    note = "A group fails only if its opposite bound, corrected for the number of groups, misses the limit."
    more = f" {len(results) - len(rows):,} more: see result.json." if len(results) > len(rows) else ""
    return Table(
        "l34 l31 r11 r11 r13", [title, "", "Observed", "Bound" + subject.star, "Result"], rows, note + more
    )
