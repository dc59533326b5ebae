"""Abstention: risk against coverage, and what becomes of the cases that are not decided."""

from signoff.metrics.core.policy import CLEAR, FLAG
from signoff.report.render import figures, numbers
from signoff.report.render.view import Figure, Row, Section, Subject, Table


def abstention(subject: Subject) -> Section | None:
    f, words = subject.findings, subject.words
    if f.kind == "threshold":
        return None
    curve = Figure(
        "risk_coverage",
        figures.risk_coverage(f, subject.tables.judged),
        "Risk against coverage, with the policy marked.",
        f"Risk against coverage on {words.judged_rows}, unsmoothed; it need not fall as coverage does. "
        "Far higher risks run off the top. Descriptive.",
    )
    size = None
    if f.outcome and f.outcome.accepted:
        clustered = " The line is for independent rows; this sample’s bound respects its clusters."
        size = Figure(
            "bound_by_size",
            figures.bound_by_size(f, f.outcome),
            "The upper bound on the risk against the number of answered cases.",
            (
                f"The {words.bound_level} bound that a fixed policy would get at the same observed risk, "
                "by sample size."
            )
            + (clustered if f.outcome.clusters else ""),
        )
    aurc = f.ranking.aurc.value
    return Section(
        "abstention",
        "Abstention" if words.selective else "Review band",
        _finding(subject),
        {
            "curve": curve,
            "size": size,
            "aurc": None if aurc is None else numbers.area(aurc),
            "aurc_chance": numbers.area(f.counts.negative_share),
            "alternatives": _alternatives(subject) if f.kind == "band" else None,
        },
    )


def _finding(subject: Subject) -> str:
    f, words = subject.findings, subject.words
    everything = f"Answering every case would have a risk of {numbers.percent(f.counts.negative_share)}."
    if f.outcome is None or not f.outcome.accepted:
        opening = (
            "The policy decides no case itself, so its risk is undefined."
            if f.outcome
            else "There is no policy."
        )
        return f"{opening} {everything}" if words.selective else opening
    risk, coverage = (numbers.percent(f.measures[name].value) for name in ("risk", "coverage"))
    if words.selective:
        return f"At a coverage of {coverage} the risk is {risk}. {everything}"
    return (
        f"The policy decides {coverage} of the cases without review, and {risk} of those decisions are wrong."
    )


def _alternatives(subject: Subject) -> Table | None:
    """The band's own outcome assumes that reviews end well; these show the two extremes."""
    f = subject.findings
    if f.outcome is None or not f.outcome.abstained:
        return None
    rows = []
    for name, outcome in (
        ("Left to review", f.outcome),
        ("All counted as flagged", f.outcome.with_reviews_as(FLAG, f.prices)),
        ("All counted as cleared", f.outcome.with_reviews_as(CLEAR, f.prices)),
    ):
        measures = outcome.measures(f.prices, f.settings.bounds.delta)
        rows.append(
            Row.of(
                name,
                *(numbers.count(cell or 0) for cell in (outcome.tp, outcome.fp, outcome.fn, outcome.tn)),
                *(subject.words.value(key, measures[key].value) for key in ("recall", "precision", "cost")),
            )
        )
    head = ["Reviewed cases", "TP", "FP", "FN", "TN", "Recall", "Precision", "Cost per case"]
    note = (
        "The first row prices a review at its stated cost and charges nothing for a reviewer’s errors. "
        "Descriptive."
    )
    return Table("l23 r10 r10 r10 r12 r10 r11 r14", head, rows, note)
