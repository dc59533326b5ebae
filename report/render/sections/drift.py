"""Since the freeze: how a policy in service fares on new rows."""

from signoff.metrics.core.measures import MeasureName
from signoff.metrics.designs.design import Estimate
from signoff.phrases import counted
from signoff.report.render.view import Cell, Row, Section, Subject, Table
from signoff.report.study.findings import DIGEST_SHOWN
from signoff.report.text import upper_first, user

STEADY = "No measure has moved beyond its bounds since the freeze; smaller changes would not show."


def drift(subject: Subject) -> Section | None:
    words, found = subject.words, subject.findings.drift
    if found is None:
        return None

    def cell(measure: str, estimate: Estimate) -> Cell:
        shown_as: MeasureName = "cost" if measure == "cost" else "risk"
        return Cell(
            words.value(shown_as, estimate.value), words.span(shown_as, estimate.lower, estimate.upper)
        )

    rows = []
    for shift in found.shifts:
        change = Cell("within the bounds" if shift.then.n and shift.now.n else "cannot be compared")
        if shift.moved:
            change = Cell(
                "higher" if (shift.now.value or 0) > (shift.then.value or 0) else "lower",
                style="strong inconclusive",
            )
        name = Cell(upper_first(words.shift(shift.measure)), style="strong")
        rows.append(Row.of(name, cell(shift.measure, shift.then), cell(shift.measure, shift.now), change))
    freeze = found.freeze
    origin = f"{user(freeze.model)} {user(freeze.version)} in result {freeze.result_digest[:DIGEST_SHOWN]}"
    note = (
        f"Frozen for {origin}, on {counted(sum(freeze.outcome.cells), 'case')}. A measure has moved when its "
        "two ranges do not overlap; this is a screen, not a guarantee. Both costs are at today’s prices."
    )
    table = Table("l40 r20 r20 r20", ["Measure", "At the freeze", "Now", "Change"], rows, note)
    return Section("drift", "Since the freeze", words.moved() or STEADY, {"table": table})
