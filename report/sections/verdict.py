"""The verdict in words: what happened, why, and what to do next. Page 1 and the terminal share it."""

from dataclasses import dataclass

from signoff.metrics.gates import GateResult
from signoff.metrics.measures import MeasureName
from signoff.metrics.selection import Conflict
from signoff.report import numbers
from signoff.report.cautions import REUSE, overlap_found
from signoff.report.findings import Findings
from signoff.report.text import listed, plain, quoted, upper_first, user
from signoff.report.words import EVIDENCE_NAMES, KEY_MEASURES, Words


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
        title = "Draft: no policy" if f.basis.draft else "Failed: no policy"
        reason = f"{conflict(selection.conflicts, words)} Relax a constraint, or improve the model."
        return Headline(
            "neutral" if f.basis.draft else "fail", title, "No policy meets the constraints.", reason
        )
    if f.basis.draft:
        reason = (
            "No test rows were opened. Settle the costs and gates, then run without --draft for a verdict."
        )
        return Headline("neutral", "Draft", "This is an exploration, and has no verdict.", reason)
    if f.verdict is None:
        title = "Recommended policy" if selection else "Policy measured"
        return Headline("neutral", title, "No gates were set, so there is no verdict.", _supported(f, words))
    if f.verdict == "pass":
        lead = {1: "The gate is met.", 2: "Both gates are met."}.get(
            len(gates), f"All {len(gates)} gates are met."
        )
        return Headline("pass", "Passed", lead, _why_passed(f, words, gates))
    culprit = next(gate for gate in gates if gate.result == f.verdict)
    number = sum(gate.result == f.verdict for gate in gates)
    if f.verdict == "fail":
        lead = (
            "The gate has failed."
            if len(gates) == 1
            else f"{number} of {len(gates)} gates {'has' if number == 1 else 'have'} failed."
        )
        advice = "Do not approve on this evidence; a changed model or policy needs fresh test rows."
        return Headline("fail", "Failed", lead, f"{_observed(culprit, words)}. {advice}")
    if f.evidence == "exploratory":
        lead = "Inconclusive: these rows cannot confirm a gate."
        return Headline("inconclusive", "Not yet demonstrated", lead, _why_exploratory(f, words, gates))
    met = "Inconclusive: no gate has failed, but none is shown to hold."
    if number < len(gates):
        met = (
            f"{len(gates) - number} of {len(gates)} gates {'is' if len(gates) - number == 1 else 'are'} "
            "met; none has failed."
        )
    return Headline(
        "inconclusive",
        "Not yet demonstrated",
        met,
        f"{why_open(culprit, words)} {what_settles(culprit, words)}",
    )


def gravest_per_gate(f: Findings) -> list[GateResult]:
    """One result for each gate: for a gate on groups, that of the group that does worst."""
    order = ["fail", "inconclusive", "pass"]
    gravest: dict[object, GateResult] = {}
    for gate in sorted(f.gates, key=lambda gate: (order.index(gate.result), gate.margin)):
        gravest.setdefault(gate.limit, gate)
    return [gravest[limit] for limit in dict.fromkeys(gate.limit for gate in f.gates)]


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
        options = f" Keeping the rest, the nearest is {', or '.join(nearest)}." if nearest else ""
        return f"{upper_first(listed(needs, 20))} cannot hold together on {words.choosing_rows}.{options}"
    measure = conflicts[0].limit.measure
    best = f"the nearest is {nearest[0]}" if nearest else f"there are no {words.denominator(measure)}s"
    return f"{upper_first(needs[0])} cannot hold on {words.choosing_rows}: {best}."


def _subject(gate: GateResult, words: Words) -> str:
    where = f" where {user(gate.limit.by, 30)} is {quoted(gate.group or '', 30)}" if gate.limit.by else ""
    return words.title(gate.measure) + where


def _observed(gate: GateResult, words: Words) -> str:
    limit, value = gate.limit, gate.estimate.value
    side = "at" if value == limit.value else "above" if (value or 0) > limit.value else "below"
    return (
        f"{_subject(gate, words)} is {words.value(gate.measure, value, limit=limit)}, "
        f"{side} the {words.limit_value(limit)} {limit.side}imum"
    )


def printed_bound(gate: GateResult, words: Words) -> str:
    return words.value(gate.measure, gate.bound, "lower" if gate.limit.side == "min" else "upper", gate.limit)


def why_open(gate: GateResult, words: Words) -> str:
    estimate, limit = gate.estimate, gate.limit
    if estimate.value is None:
        return f"{_subject(gate, words)} is undefined: {words.tally(gate.measure, estimate)}."
    sample = numbers.counted(estimate.n, words.denominator(gate.measure))
    sample += " in clusters" if estimate.method == "gaffke" else ""
    if not limit.met_by(estimate.value):
        return f"{_observed(gate, words)}, but with {sample} that could be chance."
    extreme = "low" if limit.side == "min" else "high"
    return (
        f"{_observed(gate, words)}, but with {sample} it could be as {extreme} as "
        f"{printed_bound(gate, words)}."
    )


def what_settles(gate: GateResult, words: Words) -> str:
    fresh, limit = gate.fresh_sample, gate.limit
    noun = words.denominator(gate.measure)
    if fresh:
        whole = f" ({fresh.rows:,} rows)" if fresh.rows > fresh.cases + 1 else ""
        whole += f" from {fresh.clusters:,} clusters" if fresh.clusters else ""
        return f"A fresh sample of about {numbers.counted(fresh.cases, noun)}{whole} would likely settle it."
    if gate.estimate.value is None:
        return f"It needs a sample with {noun}s in it."
    if gate.measure != "cost" and limit.value == (limit.side == "min"):
        return f"No sample can show {words.limit_value(limit)}; set a limit that can be tested."
    if not limit.met_by(gate.estimate.value):
        return "A larger fresh sample of that group would tell."
    return "It is so near the limit that no practical sample would settle it."


def _why_passed(f: Findings, words: Words, gates: list[GateResult]) -> str:
    if f.evidence == "certified":
        limits = listed([words.requirement(gate.limit) for gate in gates], 3)
        return (
            f"{upper_first(limits)}: certified at the limit {words.surely}, "
            "allowing for the search over thresholds."
        )

    def room(gate: GateResult) -> float:
        return gate.margin / (abs((gate.bound or 0) - (gate.estimate.value or 0)) or 1e-300)

    tightest = min(gates, key=room)
    least = "least" if tightest.limit.side == "min" else "most"
    observed = words.value(tightest.measure, tightest.estimate.value, limit=tightest.limit)
    opening = _subject(tightest, words) + (", the closest," if len(gates) > 1 else "")
    return (
        f"{opening} is {observed} and, {words.surely}, at {least} "
        f"{printed_bound(tightest, words)}; the {tightest.limit.side}imum is "
        f"{words.limit_value(tightest.limit)}."
    )


def _why_exploratory(f: Findings, words: Words, gates: list[GateResult]) -> str:
    basis = f.basis
    if basis.overlap.found:
        return (
            f"{overlap_found(f)}, so the test is not independent. "
            "Test on rows that had no part in the choice."
        )
    if basis.history.reuse and not f.settings.data.reuse_reason:
        return (
            f"{REUSE[basis.history.reuse]}, so the result may flatter. "
            "Keep this policy and judge it on fresh rows."
        )
    hardest = max(gates, key=lambda gate: gate.fresh_sample.rows if gate.fresh_sample else float("inf"))
    cause = "Nothing can be certified from so few rows that also chose the policy."
    if f.settings.data.cluster:
        cause = "They also chose the policy, and a search over clustered rows cannot be certified."
    elif unfit := [gate for gate in gates if not gate.limit.certifiable(f.kind)]:
        which = "for each group" if unfit[0].limit.by else f"on {words.name(unfit[0].measure)}"
        cause = f"They also chose the policy, and a gate {which} needs separate test rows."
    elif hardest.fresh_sample is None:
        cause = "They also chose the policy, and nothing can be certified on them."
    return f"{cause} Judge this policy on fresh rows. {what_settles(hardest, words)}"


def _supported(f: Findings, words: Words) -> str:
    """With no gates: what the data can and cannot support."""
    assert f.policy
    if not f.bounds_hold:
        if f.basis.origin == "same-rows":
            return (
                "The policy was chosen on the rows that it is measured on, "
                "so its figures are likely to flatter it. "
                "For a result that can be signed, set gates and add separate test rows."
            )
        cause = (
            overlap_found(f) if f.basis.overlap.found else REUSE[f.basis.history.reuse or "chose-a-policy"]
        )
        return (
            f"{cause}, so the figures may flatter the policy. For a result that can be signed, "
            "set gates and use fresh rows."
        )
    name: MeasureName = next((key for key in KEY_MEASURES[f.kind] if f.measures[key].n), "cost")
    estimate, good = f.measures[name], name in ("recall", "precision", "coverage")
    bound = words.value(name, estimate.lower, "lower") if good else words.value(name, estimate.upper, "upper")
    return (
        f"{words.title(name)} is {words.value(name, estimate.value)} and, "
        f"{words.surely}, at "
        f"{'least' if good else 'most'} {bound}. The data do not say whether that is good enough."
    )


def evidence_in_brief(f: Findings) -> str:
    basis = f.basis
    if f.evidence == "exploratory":
        if basis.overlap.found:
            return "The validation and test rows overlap."
        if basis.origin == "same-rows" or basis.draft:
            return "Chosen and measured on the same rows." if f.policy else "Only one set of rows was read."
        return "These rows were seen before."
    brief = {
        "held-out": "Chosen on validation rows, judged on separate test rows.",
        "prespecified": "The policy was fixed before this run.",
        "certified": "Chosen on these rows, corrected for the search.",
    }[f.evidence]
    if f.policy is None:
        return "Searched on validation rows."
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
    for gate in gravest_per_gate(f):
        observed = words.value(gate.measure, gate.estimate.value, limit=gate.limit)
        bound = (
            "certified at the limit" if f.evidence == "certified" else f"bound {printed_bound(gate, words)}"
        )
        judged = "" if f.basis.draft else f": {gate.result}"
        shown = observed if f.evidence == "exploratory" else f"{observed}, {bound}"
        lines.append(("Gate", f"{_subject(gate, words)} {words.limit(gate.limit)}{judged} ({shown})"))
    lines += [("Warning", user(warning.message)) for warning in f.warnings]
    return [(label, plain(text).replace("\u00a0", " ")) for label, text in lines]
