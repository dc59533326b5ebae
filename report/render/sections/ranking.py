"""Ranking: how well the scores order the cases, whatever the threshold."""

from signoff.metrics.describe.ranking import Area
from signoff.report.render import figures, numbers
from signoff.report.render.view import Cell, Figure, Row, Section, Subject, Table

FEW = 100  # cases of a class, below which approximate intervals cover poorly


def ranking(subject: Subject) -> Section:
    f, words, table = subject.findings, subject.words, subject.tables.judged
    ap, auc, chance = f.ranking.average_precision, f.ranking.roc_auc, f.counts.prevalence
    absent = f"there are no {words.negative if f.counts.positives else words.positive}s"
    finding = f"Ranking cannot be judged, because {absent}."
    precision_recall = roc = None
    if auc.value is not None:
        finding = (
            f"Average precision is {numbers.area(ap.value)}, "
            f"where a constant score would get {numbers.area(chance)}. "
            f"ROC AUC is {numbers.area(auc.value)}."
        )
        caption = (
            f"Precision against recall on {words.judged_rows}, as steps through the real candidates only."
        )
        precision_recall = Figure(
            "precision_recall", figures.precision_recall(f, table), "Precision against recall.", caption
        )
        caption = "The ROC curve. A tie between the classes is a diagonal, and counts as half."
        roc = Figure("roc", figures.roc(f, table), "Recall against the false positive rate.", caption)
    on_grid = f.settings.data.resolution is not None

    def row(name: str, note: str, area: Area) -> Row:
        interval = _range(area.lower, area.upper) or (
            absent
            if area.value is None
            else "withheld for clustered rows"
            if f.settings.data.cluster
            else "none can be estimated"
        )
        before = [_range(*area.grid_range) if area.grid_range else "–"] if on_grid else []
        return Row.of(
            Cell(name, note, "strong"), Cell(numbers.area(area.value), style="strong"), interval, *before
        )

    head = [
        "Measure",
        "Value",
        f"Approximate {words.confidence} interval",
        *["Before rounding to the grid"] * on_grid,
    ]
    rows = [
        row("Average precision", "not interpolated", ap),
        row("ROC AUC", f"chance that a {words.positive} outranks a {words.negative}", auc),
    ]
    few = 0 < min(f.counts.positives, f.counts.negatives) < FEW and auc.lower is not None
    note = "The intervals are two-sided." + (
        f" With under {FEW} cases of a class they are often too narrow." if few else ""
    )
    note += " A right answer is the positive here." if words.selective else ""
    measures = Table("l42 r10 r24 r24" if on_grid else "l52 r16 r32", head, rows, note)
    return Section(
        "ranking",
        "Ranking",
        finding,
        {"precision_recall": precision_recall, "roc": roc, "measures": measures},
    )


def _range(lower: float | None, upper: float | None) -> str:
    return "" if lower is None else f"{numbers.area(lower, 'lower')} to {numbers.area(upper, 'upper')}"
