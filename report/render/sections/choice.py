"""Choice of policy: the optimum, and what constraints and gates cost."""

from signoff.metrics.choice.search import Optimum
from signoff.metrics.describe.sensitivity import PriceRange
from signoff.report.render import figures, numbers
from signoff.report.render.sections.verdict import conflict
from signoff.report.render.view import Cell, Figure, Row, Section, Subject, Table
from signoff.report.render.words import Words
from signoff.report.text import listed, upper_first


def choice(subject: Subject, page_one: Figure | None) -> Section:
    f, words = subject.findings, subject.words
    chart = page_one.chart if page_one and not f.basis.test_rows else None
    figure = Figure(
        "choice",
        chart or figures.cost(f, subject.tables.choosing, figures.HEIGHT, choosing=True),
        (
            f"Cost per case at each threshold on {words.choosing_rows}, "
            "with the policy and the cheapest point marked."
        ),
        f"Cost per case on {words.choosing_rows}. The threshold axis gives half of its length to each class, "
        "and costs far above the minimum may run off the top. Descriptive.",
    )
    return Section(
        "choice",
        "Choice of policy",
        _finding(subject),
        {
            "figure": figure,
            "policies": _policies(subject),
            "steering": _steering(subject),
            "ties": _ties(f.optimum, words),
            "ranges": " ".join(_price_range(found, words) for found in f.choice.price_ranges),
            "constraints": _constraints(subject),
        },
    )


def _finding(subject: Subject) -> str:
    f, words = subject.findings, subject.words
    rows, outcome, selection = f.choice.counts.rows, f.choice.outcome, f.choice.selection
    if outcome is None or f.outcome is None:
        assert selection
        return f"No policy meets the constraints. {conflict(selection.conflicts, words)}"
    opening = f"On {words.choosing_rows} the policy costs {words.per_case(outcome.total_cost, rows)} a case"
    gap = "and no candidate costs less"
    if outcome.total_cost > f.optimum.total_cost:
        gap = (
            f"{numbers.amount((outcome.total_cost - f.optimum.total_cost) / rows)} more than the cheapest "
            "candidate"
        )
    tested = (
        f" On the test rows it costs {words.per_case(f.outcome.total_cost, f.counts.rows)}."
        if f.basis.test_rows
        else ""
    )
    return f"{opening}, {gap}.{tested}"


def _policies(subject: Subject) -> Table:
    f, words = subject.findings, subject.words
    selection, rows, tested = f.choice.selection, f.choice.counts.rows, f.basis.test_rows is not None
    stages = [("Cheapest of all", f.optimum.policy, f.optimum.total_cost)]
    if selection and selection.constrained and f.settings.constraints:
        stages.append(
            (
                "Cheapest within the constraints",
                selection.constrained.policy,
                selection.constrained.total_cost,
            )
        )
    if f.policy and f.choice.outcome and (not selection or selection.tier != "cheapest"):
        name = {
            "certified": "Cheapest certified for the gates",
            "observed": "Cheapest meeting the gates as observed",
        }
        stages.append(
            (
                name[selection.tier or ""] if selection else "Fixed beforehand",
                f.policy,
                f.choice.outcome.total_cost,
            )
        )

    def row(name: Cell, total: float, on_test: float | None, style: str = "") -> Row:
        extra = (total - f.optimum.total_cost) / rows
        cells = [
            numbers.exact(total),
            numbers.amount(total / rows),
            numbers.plus(numbers.amount(extra)) if extra else "–",
        ]
        cells += ["" if on_test is None else numbers.amount(on_test / f.counts.rows)] if tested else []
        return Row.of(name, *cells, style=style)

    lines = []
    for index, (label, policy, total) in enumerate(stages):
        own = f.outcome.total_cost if f.outcome and index == len(stages) - 1 else None
        cell = Cell(label + ("" if own is None else " (the policy)"), words.thresholds(policy))
        lines.append(row(cell, total, own, "" if own is None else "chosen"))
    for key, total in f.choice.trivial_costs.items():
        lines.append(row(Cell(upper_first(words.trivial(key))), total, f.trivial_costs[key]))
    head = [
        f"Cost{words.unit and f' in {words.unit}'} on {words.choosing_rows}",
        "Total",
        "Per case",
        "Above cheapest",
    ]
    return Table(
        "l45 r15 r12 r14 r14" if tested else "l52 r18 r14 r16", head + ["Per test case"] * tested, lines
    )


def _steering(subject: Subject) -> str:
    f, words = subject.findings, subject.words
    selection, gates = f.choice.selection, f.settings.gates
    if selection is None:
        return (
            "The policy was fixed beforehand. The cheapest candidate is shown for comparison only; "
            "deploying it instead would need fresh test rows."
        )
    if selection.chosen is None or not gates:
        return ""
    idle = listed(
        list(
            dict.fromkeys(
                words.requirement(g) + (" for each group" if g.by else "")
                for g in gates
                if not g.steers(f.kind)
            )
        )
    )
    aside = f" Judged, but with no say in the choice: {idle}." if idle else ""
    if not any(gate.steers(f.kind) for gate in gates):
        return aside.strip()
    if selection.tier == "certified":
        certified = f"The policy is the cheapest that {words.choosing_rows} certify for the gates"
        return f"{certified}, at {words.confidence} confidence and allowing for the search.{aside}"
    risk = "Such a policy may well fail on other rows."
    if selection.tier == "cheapest":
        return (
            "No candidate meets the gates even as observed, so the policy is simply the cheapest allowed. "
            f"{risk}{aside}"
        )
    obstacle = words.why_uncertifiable([gate for gate in gates if gate.steers(f.kind)])
    cause = (
        f"Certification was not tried, because {obstacle}" if obstacle else "No candidate could be certified"
    )
    return (
        f"{cause}. The policy is the cheapest that meets the gates as observed, "
        f"with no allowance for chance. {risk}{aside}"
    )


def _ties(optimum: Optimum, words: Words) -> str:
    if optimum.ties == 1:
        return "The minimum is unique."
    tied = [words.thresholds(policy) for policy in optimum.tied]
    more = f"; and {optimum.ties - len(tied):,} more" if optimum.ties > len(tied) else ""
    return (
        f"{optimum.ties:,} candidates share the minimum exactly, in order of preference: "
        f"{'; '.join(tied)}{more}."
    )


def _price_range(found: PriceRange, words: Words) -> str:
    def between(low: float | None, high: float | None) -> str:
        # Rounded inward, so that the printed range holds.
        if high is None:
            return f"at least {numbers.amount(low, 'upper')}"
        if low is not None and high - low < 0.02 * abs(high):
            return f"about {numbers.amount(high)}"
        return f"from {numbers.amount(low, 'upper')} to {numbers.amount(high, 'lower')}"

    ratio = f" times as much as {words.priced('error')}" if found.ratio_lowest is not None else ""
    if found.ratio_lowest is not None and words.findings.prices.price("error") != 1:
        ratio = f" ({between(found.ratio_lowest, found.ratio_highest)} times {words.priced('error')})"
    opening = (
        "With the other costs held, the cheapest candidate stays so"
        if found.name == words.findings.prices.varied[0]
        else "It also does"
    )
    return f"{opening} while {words.priced(found.name)} costs {between(found.lowest, found.highest)}{ratio}."


def _constraints(subject: Subject) -> Table | None:
    f, words = subject.findings, subject.words
    if not (f.settings.constraints and f.outcome):
        return None
    splits = (
        {"Validation": f.choice.measures, "Test": f.measures}
        if f.basis.test_rows
        else {"Observed": f.measures}
    )
    rows = []
    for limit in f.settings.constraints:
        values = [measures[limit.measure].value for measures in splits.values()]
        cells = [
            Cell(words.value(limit.measure, v, limit=limit), style="" if limit.met_by(v) else "fail")
            for v in values
        ]
        rows.append(Row.of(words.title(limit.measure), words.limit(limit), *cells))
    layout = "l58 r14 r14 r14" if len(splits) == 2 else "l70 r14 r16"
    return Table(
        layout,
        ["Constraint", "Limit", *splits],
        rows,
        "A constraint is checked as observed; only a gate is shown by a bound.",
    )
