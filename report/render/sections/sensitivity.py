"""Sensitivity: to the prices and to the prevalence."""

from signoff.metrics.core.costs import PriceName
from signoff.report.render import numbers
from signoff.report.render.view import Bar, Cell, Row, Section, Subject, Table


def sensitivity(subject: Subject) -> Section | None:
    f = subject.findings
    scenarios = f.choice.price_scenarios
    moves = len({scenario.best for scenario in scenarios}) > 1
    if not (moves or f.prevalence):
        return None
    names = dict.fromkeys(scenario.name for scenario in scenarios) if moves else {}
    return Section(
        "sensitivity",
        "Sensitivity",
        " ".join(filter(None, [_price_finding(subject) if moves else "", _prevalence_finding(subject)])),
        {"prices": [_price_table(subject, name) for name in names], "prevalence": _prevalence_table(subject)},
    )


def _price_finding(subject: Subject) -> str:
    words, scenarios = subject.words, subject.findings.choice.price_scenarios
    near = [s for s in scenarios if s.name == scenarios[0].name and 0.5 <= s.factor <= 2]
    opening = f"At half or twice the cost of {words.priced(scenarios[0].name)}, the policy"
    if regret := max((scenario.regret for scenario in near), default=0):
        return (
            f"{opening} would cost up to {words.money(numbers.amount(regret, 'upper'))} a case more than "
            "the cheapest candidate."
        )
    return f"{opening} would still be the cheapest candidate."


def _prevalence_finding(subject: Subject) -> str:
    found = min(subject.findings.prevalence, key=lambda at: at.prevalence, default=None)
    if found is None:
        return ""
    name, value = "precision", numbers.percent(found.precision.value)
    if found.precision.value is None:
        name, value = "cost per case", subject.words.money(numbers.amount(found.cost.value))
    return (
        f"If {numbers.exact_percent(found.prevalence)} of cases were positive, its {name} would be {value}."
    )


def _price_table(subject: Subject, name: PriceName) -> Table:
    words = subject.words
    scenarios = [scenario for scenario in subject.findings.choice.price_scenarios if scenario.name == name]
    scale = 0, max(scenario.regret for scenario in scenarios) or 1
    rows = [
        Row.of(
            f"{numbers.exact(s.price)} "
            + ("(as stated)" if s.factor == 1 else f"(× {numbers.exact(s.factor)})"),
            words.thresholds(s.best),
            *map(numbers.amount, (s.best_cost, s.policy_cost, s.regret)),
            Cell(bar=Bar.on(scale, s.regret, 0)),
            style="chosen" * (s.factor == 1),
        )
        for s in scenarios
    ]
    head = [f"Cost of {words.priced(name)}", "Cheapest candidate", "Its cost", "Policy’s", "Regret", ""]
    note = (
        f"Costs per case on {words.choosing_rows}, with no constraints or gates. "
        "Regret is the policy’s excess. Descriptive."
    )
    return Table(
        "l19 l39 r9 r9 r9 c15",
        head,
        rows,
        note if name == subject.findings.choice.price_scenarios[-1].name else "",
    )


def _prevalence_table(subject: Subject) -> Table | None:
    f, words = subject.findings, subject.words
    if not f.prevalence:
        return None
    rows = [
        Row.of(
            Cell(numbers.exact_percent(at.prevalence), style="strong"),
            Cell(
                numbers.percent(at.precision.value),
                words.span("precision", at.precision.lower, at.precision.upper),
            ),
            Cell(numbers.amount(at.cost.value), words.span("cost", at.cost.lower, at.cost.upper)),
            words.thresholds(at.best),
            numbers.amount(at.best_cost),
        )
        for at in f.prevalence
    ]
    note = (
        f"From {words.judged_rows}, where the prevalence is "
        f"{numbers.percent(f.counts.prevalence)}. "
        "This assumes that the scores within each class keep their distribution. "
        f"{subject.bound_note} The cheapest candidates are descriptive."
    )
    head = [
        "Prevalence",
        "Precision" + subject.star,
        "Cost per case" + subject.star,
        "Cheapest candidate there",
        "Its cost",
    ]
    return Table("l12 r17 r17 i44 r10", head, rows, note)
