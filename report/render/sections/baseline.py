"""Against the baseline: paired differences on the same rows, and where the two disagree."""

from collections.abc import Callable

from signoff.metrics.judging.contrasts import Difference
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.sections.ranking import FEW
from signoff.report.render.sections.results import matrix_layout
from signoff.report.render.view import Bar, Cell, Row, Section, Subject, Table
from signoff.report.study.findings import Comparison
from signoff.report.text import quoted


def baseline(subject: Subject) -> Section | None:
    f, words = subject.findings, subject.words
    found, stated = f.comparison, f.settings.baseline
    if found is None or stated is None:
        return None
    rule = "No policy for it meets the constraints."
    if found.policy:
        how = (
            "as stated"
            if stated.threshold is not None
            else f"chosen by the same rule on {words.choosing_rows}"
        )
        rule = f"Its policy, {how}: {words.rule(found.policy)}."
    same_answers = " It ranks the same answers by another confidence." if words.selective else ""
    return Section(
        "baseline",
        "Against the baseline",
        finding(subject, found),
        {
            "introduction": f"The baseline is the score in {quoted(stated.score)}.{same_answers} {rule}",
            "differences": _differences(subject, found),
            "disagreement": _disagreement(subject, found),
            "mcnemar": _mcnemar(found, "*" * _bounds_void(subject)),
        },
    )


def _bounds_void(subject: Subject) -> bool:
    """As for any bound; and also when the baseline's threshold was picked on the judged rows."""
    f = subject.findings
    stated = f.settings.baseline
    return not f.bounds_hold or bool(stated and stated.threshold is None and not f.basis.test_rows)


def finding(subject: Subject, found: Comparison) -> str:
    cost, ap = found.cost, found.average_precision.difference or 0
    if cost is None or cost.difference is None:
        return "Only the rankings can be compared, since one of the two has no policy."
    if not cost.difference:
        return "This model and the baseline cost the same on these rows."
    gap = subject.words.money(numbers.amount(abs(cost.difference)))
    opening = (
        f"This model costs {gap} a case {'more' if cost.difference > 0 else 'less'} than "
        f"{subject.words.baseline}"
    )
    strength = "which is more than chance explains"
    if _bounds_void(subject):
        strength = "as observed; no bound applies"
    elif (cost.lower or 0) <= 0 <= (cost.upper or 0):
        strength = "but chance could explain that"
    owner = "This model" if ap > 0 else "The baseline"
    twist = (
        f" {owner} has the higher average precision, yet is the costlier one."
        if ap * cost.difference > 0
        else ""
    )
    return f"{opening}, {strength}.{twist}"


def _differences(subject: Subject, found: Comparison) -> Table:
    f, other = subject.findings, found.baseline
    star = "*" if _bounds_void(subject) and found.cost else ""

    def row(
        name: Cell,
        own: float | None,
        theirs: float | None,
        gap: Difference,
        show: Callable[..., str],
        better: int,
    ) -> Row:
        interval, bar = "withheld" if f.settings.data.cluster else "none", None
        if gap.lower is not None and gap.upper is not None:
            interval = f"{numbers.plus(show(gap.lower, 'lower'))} to {numbers.plus(show(gap.upper, 'upper'))}"
            reach = 1.1 * max(abs(gap.lower), abs(gap.upper)) * better
            bar = Bar.on((-reach, reach), gap.difference, gap.lower, gap.upper, mark=0)
        difference = numbers.UNDEFINED if gap.difference is None else numbers.plus(show(gap.difference))
        test = "" if gap.p is None else numbers.p_value(gap.p)
        return Row.of(
            name,
            show(own),
            show(theirs),
            Cell(difference, style="strong"),
            Cell(interval, test),
            Cell(bar=bar),
        )

    rows = []
    if found.cost and found.errors and f.outcome and other.outcome:
        kind = f"{subject.words.bound_level} bounds{star}" + (
            ", approximate" if f.settings.data.cluster else ""
        )
        costs = f.measures["cost"].value, other.measures["cost"].value
        errors = f.outcome.errors / f.counts.rows, other.outcome.errors / f.counts.rows
        rows.append(row(Cell("Cost per case", kind, "strong"), *costs, found.cost, numbers.amount, -1))
        rows.append(row(Cell("Errors per case", kind, "strong"), *errors, found.errors, numbers.percent, -1))
    for title, key in (("Average precision", "average_precision"), ("ROC AUC", "roc_auc")):
        name = Cell(title, f"approximate {subject.words.confidence} interval", "strong")
        values = getattr(f.ranking, key).value, getattr(other.ranking, key).value
        rows.append(row(name, values[0], values[1], getattr(found, key), numbers.area, 1))
    note = "* Not guaranteed: a threshold was chosen on these rows, or they were seen before." if star else ""
    if min(f.counts.positives, f.counts.negatives) < FEW and found.roc_auc.lower is not None:
        note += f" With under {FEW} cases of a class the approximate intervals are often too narrow."
    head = ["Paired, on the same rows", "This model", "Baseline", "Difference", "Range", "worse ← 0 → better"]
    return Table("l26 r11 r10 r11 r21 c21", head, rows, note)


def _disagreement(subject: Subject, found: Comparison) -> Table | None:
    if found.joint is None:
        return None
    words, columns = subject.words, matrix_layout(subject.words)[0]
    rows = [
        Row.of(
            own, other, *(numbers.count(found.joint[2 * action + negative][theirs]) for negative in (0, 1))
        )
        for own, action in columns
        for other, theirs in columns
        if action != theirs and (found.joint[2 * action][theirs] or found.joint[2 * action + 1][theirs])
    ]
    head = ["This model", "Baseline", f"{words.positive.capitalize()}s", f"{words.negative.capitalize()}s"]
    return Table("l30 l30 r20 r20", head, rows) if rows else None


def _mcnemar(found: Comparison, star: str) -> str:
    if (test := found.mcnemar) is None:
        return ""
    result = (
        "McNemar’s test is withheld for clustered rows"
        if test.p is None
        else f"exact McNemar test, {numbers.p_value(test.p)}{star}"
    )
    return (
        f"Only this model is wrong on {counted(test.only_model_wrong, 'case')}, "
        "and only the baseline on "
        f"{test.only_baseline_wrong:,} ({result}). A case that is not decided is not wrong."
    )
