"""Since the freeze: how a policy in service fares on new rows."""

from signoff.metrics.bounds import Estimate
from signoff.metrics.measures import MeasureName
from signoff.report.cautions import shift_name
from signoff.report.text import listed, upper_first, user
from signoff.report.view import Cell, Row, Section, Subject, Table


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
        name = Cell(upper_first(shift_name(shift.measure, words)), style="strong")
        rows.append(Row.of(name, cell(shift.measure, shift.then), cell(shift.measure, shift.now), change))
    moved = [shift_name(shift.measure, words) for shift in found.shifts if shift.moved]
    finding = "No measure has moved beyond its bounds since the freeze; smaller changes would not show."
    if moved:
        finding = f"The {listed(moved, 8)} {'has' if len(moved) == 1 else 'have'} moved since the freeze."
    freeze = found.freeze
    note = (
        f"Frozen for {user(freeze.model)} {user(freeze.version)} in result {freeze.result_digest[:16]}, on "
        f"{sum(freeze.outcome.cells):,} cases. A measure has moved when its two ranges do not overlap, "
        "which is a "
        "screen and not a guarantee: figures from rows that chose the policy flatter it. "
        "Both costs are at today’s prices."
    )
    table = Table("l40 r20 r20 r20", ["Measure", "At the freeze", "Now", "Change"], rows, note)
    return Section("drift", "Since the freeze", finding, {"table": table})
