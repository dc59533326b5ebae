"""The verdict in words: what happened, why, and what to do next. Page 1 and the terminal share it."""

from dataclasses import dataclass

from signoff.metrics.choice.selection import Conflict
from signoff.metrics.core.measures import Limit, MeasureName
from signoff.metrics.judging.gates import GateResult
from signoff.report.render.sections.gates import GateWords, gravest_per_gate
from signoff.report.render.words import EVIDENCE_NAMES, KEY_MEASURES, REUSE, Words
from signoff.report.study.findings import Findings
from signoff.report.text import listed, plain, upper_first, user

_OPEN = "Not yet demonstrated"


@dataclass(frozen=True)
class Headline:
    tone: str  # pass, fail, inconclusive or neutral
    title: str
    lead: str
    reason: str


def headline(f: Findings, words: Words) -> Headline:
    gates, selection = gravest_per_gate(f), f.choice.selection
    if f.policy is None:
        assert selection
        tone, title = ("neutral", "Draft: no policy") if f.basis.draft else ("fail", "Failed: no policy")
        reason = f"{conflict(selection.conflicts, words)} Relax a constraint, or improve the model."
        return Headline(tone, title, "No policy meets the constraints.", reason)
    if f.basis.draft:
        return Headline("neutral", "Draft", "This is an exploration, and has no verdict.", _draft(f, gates))
    if f.verdict is None:
        title = "Recommended policy" if selection else "Policy measured"
        reason = _idle(f, words) or _supported(f, words)
        return Headline("neutral", title, "No gates were set, so there is no verdict.", reason)
    if f.verdict == "pass":
        lead = {1: "The gate is met.", 2: "Both gates are met."}.get(
            len(gates), f"All {len(gates)} gates are met."
        )
        return Headline("pass", "Passed", lead, f"{_why_passed(f, words, gates)} {_idle(f, words)}".strip())
    culprits = [GateWords(gate, words) for gate in gates if gate.result == f.verdict]
    if f.verdict == "fail":
        lead = (
            "The gate has failed."
            if len(gates) == 1
            else f"{_some(len(culprits), gates, 'has', 'have')} failed."
        )
        advice = "Do not approve on this evidence; a changed model or policy needs fresh test rows."
        return Headline("fail", "Failed", lead, f"{culprits[0].observed}. {advice}")
    if f.evidence == "exploratory":
        lead = "Inconclusive: these rows cannot confirm a gate."
        return Headline("inconclusive", _OPEN, lead, _why_exploratory(f, words, gates))
    lead = "Inconclusive: nothing has failed, but the evidence falls short."
    if met := len(gates) - len(culprits):
        lead = f"Inconclusive: {_some(met, gates, 'is', 'are')} met, and none has failed."
    return Headline("inconclusive", _OPEN, lead, f"{culprits[0].why_open()} {culprits[0].what_settles()}")


def _some(number: int, gates: list[GateResult], singular: str, plural: str) -> str:
    return f"{number} of {len(gates)} gates {singular if number == 1 else plural}"


def conflict(conflicts: tuple[Conflict, ...], words: Words) -> str:
    needs = [words.requirement(found.limit) for found in conflicts]
    nearest = [
        (
            f"{words.name(found.limit.measure)} "
            f"{words.value(found.limit.measure, found.nearest, limit=found.limit)}"
        )
        for found in conflicts
        if found.nearest is not None
    ]
    if len(conflicts) > 1:
        options = f" Easing just one, the best to be had is {', or '.join(nearest)}." if nearest else ""
        return f"{upper_first(listed(needs, 20))} cannot hold together on {words.choosing_rows}.{options}"
    absent = words.denominator(conflicts[0].limit.measure)
    best = f"the best to be had is {nearest[0]}" if nearest else f"there are no {absent}s"
    return f"{upper_first(needs[0])} cannot hold on {words.choosing_rows}: {best}."


def _draft(f: Findings, gates: list[GateResult]) -> str:
    outlook = "A gate is not met even here, so a test would likely fail. "
    return (outlook if any(gate.result == "fail" for gate in gates) else "") + (
        "Separate test rows, if there are any, were not opened, so costs and gates may still change. "
        "If there are none, these gates are now final. Run without --draft for a verdict."
    )


def _idle(f: Findings, words: Words) -> str:
    """Says so if the policy makes no use of the scores."""
    assert f.outcome
    action = f.outcome.only_action
    if action is None or f.counts.rows == 1:
        return ""
    done = (
        f"{words.flag}s every",
        f"{'abstains on' if words.selective else 'reviews'} every",
        "clears every",
    )
    return f"The policy {done[action]} case on {words.judged_rows}, so the model adds nothing there."


def _why_passed(f: Findings, words: Words, gates: list[GateResult]) -> str:
    if f.evidence == "certified":
        limits = upper_first(listed([words.requirement(gate.limit) for gate in gates], 3))
        return f"{limits}: certified at the limit {words.surely}, allowing for the search over thresholds."

    def room(gate: GateResult) -> float:
        """The margin, in units of the bound's own reach."""
        return gate.margin / (abs((gate.bound or 0) - (gate.estimate.value or 0)) or 1e-300)

    tightest = GateWords(min(gates, key=room), words)
    limit: Limit = tightest.gate.limit
    opening = tightest.subject + (", the closest to its limit," if len(gates) > 1 else "")
    bound = f"at {'least' if limit.side == 'min' else 'most'} {tightest.bound}"
    return f"{opening} is {tightest.value} and, {words.surely}, {bound}; the {tightest.limit}."


def _why_exploratory(f: Findings, words: Words, gates: list[GateResult]) -> str:
    basis = f.basis
    if basis.overlap.found:
        return (
            f"{words.overlap()}, so the test is not independent. Test on rows that had no part in the choice."
        )
    if basis.history.reuse and not f.settings.data.reuse_reason:
        return (
            f"{REUSE[basis.history.reuse]}, so the result may flatter. "
            "Keep this policy and judge it on fresh rows."
        )
    hardest = max(gates, key=lambda gate: gate.fresh_sample.rows if gate.fresh_sample else float("inf"))
    obstacle = words.why_uncertifiable(f.settings.gates) or "nothing can be certified on them"
    plan = GateWords(hardest, words).what_settles()
    return f"They also chose the policy, and {obstacle}. Judge this policy on fresh rows. {plan}"


def _supported(f: Findings, words: Words) -> str:
    """With no gates: what the data can and cannot support."""
    basis = f.basis
    if not f.bounds_hold:
        cause = "The policy was chosen on the rows that it is measured on"
        if basis.overlap.found:
            cause = words.overlap()
        elif basis.history.reuse and basis.origin != "same-rows":
            cause = REUSE[basis.history.reuse]
        return (
            f"{cause}, so the figures may flatter it. For a result that can be signed, "
            "set gates and judge on fresh rows."
        )
    name: MeasureName = next((key for key in KEY_MEASURES[f.kind] if f.measures[key].n), "cost")
    estimate = f.measures[name]
    bound = f"at most {words.value(name, estimate.upper, 'upper')}"
    if name in ("recall", "precision", "coverage"):
        bound = f"at least {words.value(name, estimate.lower, 'lower')}"
    observed = f"{words.title(name)} is {words.value(name, estimate.value)}"
    return f"{observed} and, {words.surely}, {bound}. The data do not say whether that is good enough."


def evidence_in_brief(f: Findings) -> str:
    basis = f.basis
    if f.policy is None:
        return "Only the search was run; nothing was tested."
    if f.evidence == "exploratory":
        if basis.overlap.found:
            return "The validation and test rows overlap."
        if basis.origin == "same-rows" or basis.draft:
            return "Chosen and measured on the same rows."
        return "These rows were seen before."
    brief = {
        "held-out": "Chosen on validation rows, judged on separate test rows.",
        "prespecified": "The policy was fixed before this run.",
        "certified": "Chosen on these rows, corrected for the search.",
    }[f.evidence]
    return brief + (" Rows were reused." if basis.history.reuse else "")


def in_brief(f: Findings) -> list[tuple[str, str]]:
    """Page 1 as a few labelled lines of plain text."""
    words = Words(f)
    said = headline(f, words)
    lines = [
        ("Model", f"{user(f.model.name)} {user(f.model.version)}"),
        ("Verdict", f"{said.title}. {said.lead} {said.reason}"),
        ("Evidence", f"{EVIDENCE_NAMES[f.evidence]}. {evidence_in_brief(f)}"),
    ]
    if f.policy and f.outcome:
        cost = words.per_case(f.outcome.total_cost, f.counts.rows)
        lines.append(("Policy", f"{upper_first(words.rule(f.policy))}. Costs {cost} a case."))
    for gate in (GateWords(gate, words) for gate in gravest_per_gate(f)):
        bound = {"certified": ", certified at the limit", "exploratory": ""}.get(
            f.evidence, f", bound {gate.bound}"
        )
        lines.append(
            ("Gate", f"{gate.subject} {words.limit(gate.gate.limit)}: {gate.result} ({gate.value}{bound})")
        )
    lines += [("Warning", user(warning.message)) for warning in f.warnings]
    return [(label, plain(text).replace("\u00a0", " ")) for label, text in lines]
