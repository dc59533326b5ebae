"""Calibration: whether declared probabilities can be read as chances."""

from signoff.metrics.describe.calibration import Calibration
from signoff.phrases import counted
from signoff.report.render import figures, numbers
from signoff.report.render.view import Cell, Figure, Row, Section, Subject, Table


def calibration(subject: Subject) -> Section | None:
    f, words, table = subject.findings, subject.words, subject.tables.judged
    found = f.calibration
    if found is None:
        return None
    event = "right" if words.selective else "positive"
    reliability = Figure(
        "reliability",
        figures.reliability_diagram(table, event),
        f"The share that is {event} against the stated probability.",
        "CORP reliability diagram: an isotonic fit, with no bins to choose. Few cases make it jagged.",
    )
    benefit = None
    if not words.selective and f.counts.positives:
        benefit = Figure(
            "net_benefit",
            figures.net_benefit_curves(table, found.cost_threshold, found.net_benefit),
            "Net benefit of the model, of flagging all and of flagging none, by threshold probability.",
            "True flags per case, less false flags weighted by the odds of the threshold.",
        )
    parts = {
        "Brier score": found.brier,
        "= Miscalibration": found.miscalibration,
        "− Discrimination": found.discrimination,
        "+ Uncertainty": found.uncertainty,
        "Log loss": found.log_loss,
    }
    note = "All of this is descriptive, and has no part in the policy or the verdict."
    note += " Log loss is infinite because an outcome that was given no chance occurred." * (
        found.log_loss == float("inf")
    )
    note += f" {counted(found.clipped, 'score')} just outside 0 to 1 had to be clipped." * bool(found.clipped)
    if grid := f.settings.data.resolution:
        note += (
            f" Probabilities were first rounded down to a grid of {numbers.exact(grid)}, "
            "which shifts these figures and rules out the log loss."
        )
    row = Row.of(*(Cell(numbers.amount(value), style="strong") for value in parts.values()))
    return Section(
        "calibration",
        "Calibration",
        f"The stated probabilities average {numbers.percent(found.mean_probability)}, and "
        f"{numbers.percent(f.counts.prevalence)} of the cases are {event}. "
        "Recalibrating on these rows "
        f"would take {numbers.amount(found.miscalibration)} off a Brier score of "
        f"{numbers.amount(found.brier)}.",
        {
            "reliability": reliability,
            "benefit": benefit,
            "scores": Table("l20 l20 l20 l20 l20", list(parts), [row], note),
            "thresholds": _thresholds(subject, found),
        },
    )


def _thresholds(subject: Subject, found: Calibration) -> str:
    words = subject.words
    if found.cost_threshold is None:
        return ""
    implied = f"a threshold of {numbers.amount(found.cost_threshold)}"
    if found.band_thresholds:
        low, high = map(numbers.amount, found.band_thresholds)
        implied = f"flagging from {high} and reviewing from {low}"
    observed = words.thresholds(subject.findings.optimum.policy)
    return (
        f"True probabilities would call for {implied} at these costs. "
        f"The cheapest on {words.choosing_rows} is: {observed}."
    )
