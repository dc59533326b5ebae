"""Results and bounds: the confusion matrix, each measure, and the assumptions."""

from signoff.metrics.core.measures import MeasureName, measure_names
from signoff.metrics.core.policy import ABSTAIN, CLEAR, FLAG, FN, FP, TN, TP
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.sections.assumptions import assumptions
from signoff.report.render.sections.gates import GateWords, gravest_per_gate
from signoff.report.render.view import Bar, Cell, Row, Section, Subject, Table
from signoff.report.render.words import Words
from signoff.report.text import listed, upper_first


def results(subject: Subject, gates: Table | None) -> Section | None:
    """`gates` is the whole table of gates, when page 1 has no room for it."""
    f, words = subject.findings, subject.words
    if f.outcome is None:
        return None
    open_gates = [GateWords(gate, words) for gate in gravest_per_gate(f) if gate.result == "inconclusive"]
    table = measure_table(subject, shown_measures(words))
    marked = [
        Row.of(Cell(item.name, style="strong"), Cell(item.status, style=f"strong {item.style}"), item.detail)
        for item in assumptions(f, words)
    ]
    return Section(
        "results",
        "Results and bounds",
        _finding(subject),
        {
            "matrix": confusion_matrix(words, f.outcome.cells),
            "measures": Table(table.layout, table.head, table.rows, subject.bound_note + _zero_note(subject)),
            "gates": gates,
            "open_gates": [
                f"{gate.why_open()} {gate.what_settles()}" for gate in open_gates if f.bounds_hold
            ],
            "assumptions": Table("l26 l15 l59", ["Assumption", "Status", ""], marked),
        },
    )


def shown_measures(words: Words) -> list[MeasureName]:
    """A single threshold decides every case, so its coverage says nothing."""
    idle = ("coverage", "abstain_rate") if words.kind == "threshold" else ()
    return [name for name in measure_names(words.kind) if name not in idle]


def _finding(subject: Subject) -> str:
    f, words = subject.findings, subject.words
    outcome, opening = f.outcome, f"On {words.judged_rows} the policy"
    assert outcome
    if words.selective:
        wrong = f" and gets {outcome.errors:,} of those wrong" if outcome.accepted else ""
        return f"{opening} answers {outcome.accepted:,} of {counted(f.counts.rows, 'case')}{wrong}."
    classes = (
        ("misses", outcome.fn, f.counts.positives, "positive"),
        ("wrongly flags", outcome.fp, f.counts.negatives, "negative"),
    )
    acts = [f"{verb} {errors:,} of {counted(cases, noun)}" for verb, errors, cases, noun in classes if cases]
    acts += [f"sends {counted(outcome.abstained, 'case')} to review"] if f.kind == "band" else []
    return f"{opening} {listed(acts)}."


def matrix_layout(words: Words) -> tuple[list[tuple[str, int]], dict[int, str]]:
    """The column titles with their actions, and the short names of the cells."""
    if words.selective:
        return [("Answered", FLAG), ("Not answered", ABSTAIN)], {}
    review = [("Review", ABSTAIN)] if words.kind == "band" else []
    return [("Flagged", FLAG), *review, ("Cleared", CLEAR)], {TP: "TP", FP: "FP", FN: "FN", TN: "TN"}


def confusion_matrix(words: Words, cells: tuple[int, ...]) -> Table:
    columns, names = matrix_layout(words)
    rows = []
    for negative, truth in enumerate((words.positive, words.negative)):
        places = [2 * action + negative for _, action in columns]
        styles = {TP: "right", TN: "right", FP: "wrong", FN: "wrong"}
        shown = [
            Cell(numbers.count(cells[at]), names.get(at, ""), f"cell-{at} {styles.get(at, '')}")
            for at in places
        ]
        rows.append(
            Row.of(
                Cell(upper_first(truth), style="strong"),
                *shown,
                numbers.count(sum(cells[at] for at in places)),
            )
        )
    width = 80 // (len(columns) + 1)
    return Table(
        " ".join(["l20", *[f"c{width}"] * (len(columns) + 1)]),
        ["Truth", *(title for title, _ in columns), "All"],
        rows,
    )


def measure_table(subject: Subject, names: list[MeasureName]) -> Table:
    f, words = subject.findings, subject.words
    rows = []
    for name in names:
        estimate = f.measures[name]
        bar = None if name == "cost" else Bar.on((0, 1), estimate.value, estimate.lower, estimate.upper)
        bounds = [words.value(name, estimate.lower, "lower"), words.value(name, estimate.upper, "upper")]
        rows.append(
            Row.of(
                Cell(words.title(name), words.tally(name, estimate), "strong"),
                Cell(words.value(name, estimate.value), style="strong"),
                *(bounds if estimate.n else ["–", "–"]),
                Cell(bar=bar),
            )
        )
    head = ["Measure", "Observed", "Lower" + subject.star, "Upper" + subject.star, "0% to 100%"]
    return Table("l40 r12 r12 r12 c24", head, rows, subject.star_note)


def _zero_note(subject: Subject) -> str:
    f, words = subject.findings, subject.words
    for name in ("risk", "miss_rate", "false_positive_rate"):
        estimate = f.measures.get(name)
        if estimate and estimate.n and not estimate.k:
            upper = numbers.percent(estimate.upper, "upper")
            return f" Although none was seen, the {words.name(name)} could be up to {upper}."
    return ""
