"""A gate's result in words, and the table of gates."""

from dataclasses import replace

from signoff.metrics.judging.gates import GateResult
from signoff.phrases import counted
from signoff.report.render.view import Bar, Cell, Row, Subject, Table
from signoff.report.render.words import Words
from signoff.report.study.findings import Findings
from signoff.report.text import quoted, upper_first, user

_MARKED = {"pass": "✓ Met", "fail": "✕ Failed"}


def gravest_per_gate(f: Findings) -> list[GateResult]:
    """One result for each gate: for a gate on groups, that of the group that does worst."""
    limits = dict.fromkeys(gate.limit for gate in f.gates)
    return [min((g for g in f.gates if g.limit == limit), key=lambda gate: gate.gravity) for limit in limits]


class GateWords:
    def __init__(self, gate: GateResult, words: Words) -> None:
        self.gate, self._words, limit = gate, words, gate.limit
        where = f" where {user(limit.by, 30)} is {quoted(gate.group or '', 30)}" if limit.by else ""
        self.subject = words.title(gate.measure) + where
        self.value = words.value(gate.measure, gate.estimate.value, limit=limit)
        self.bound = words.value(gate.measure, gate.bound, "lower" if limit.side == "min" else "upper", limit)
        self.limit = f"{limit.side}imum is {words.limit_value(limit)}"

    @property
    def result(self) -> str:
        """A draft has no results, but can say how a test is likely to go."""
        gate = self.gate
        if not self._words.findings.basis.draft:
            return gate.result
        return "would fail" if gate.result == "fail" else "may pass" if gate.margin >= 0 else "too close"

    @property
    def peers(self) -> list[GateResult]:
        """The same gate in each group."""
        return [other for other in self._words.findings.gates if other.limit == self.gate.limit]

    @property
    def observed(self) -> str:
        limit, value = self.gate.limit, self.gate.estimate.value
        side = "at" if value == limit.value else "above" if (value or 0) > limit.value else "below"
        return f"{self.subject} is {self.value}, {side} the {self._words.limit_value(limit)} {limit.side}imum"

    def why_open(self) -> str:
        gate, words = self.gate, self._words
        estimate, unsettled = gate.estimate, sum(peer.result == "inconclusive" for peer in self.peers)
        opening = (
            f"{unsettled:,} of {len(self.peers):,} groups are unsettled. "
            if gate.limit.by and unsettled > 1
            else ""
        )
        if estimate.value is None:
            return f"{opening}{self.subject} is undefined: {words.tally(gate.measure, estimate)}."
        sample = counted(estimate.n, words.denominator(gate.measure))
        sample += " in clusters" if estimate.method == "gaffke" else ""
        doubt = "that could be chance"
        if gate.limit.met_by(estimate.value):
            doubt = f"it could be as {'low' if gate.limit.side == 'min' else 'high'} as {self.bound}"
        return f"{opening}{self.observed}, but with {sample} {doubt}."

    def what_settles(self) -> str:
        gate, limit, noun = self.gate, self.gate.limit, self._words.denominator(self.gate.measure)
        if fresh := gate.fresh_sample:
            whole = f" ({fresh.rows:,} cases in all)" if fresh.rows > fresh.cases else ""
            whole += f" from {fresh.clusters:,} clusters" if fresh.clusters else ""
            settled = "that group" if limit.by else "it"
            return (
                f"A fresh sample of about {counted(fresh.cases, noun)}{whole} would likely settle {settled}."
            )
        if gate.estimate.value is None:
            return f"It needs a sample with {noun}s in it."
        if gate.measure != "cost" and (limit.side, limit.value) in (("min", 1), ("max", 0)):
            return f"No sample can show {self._words.limit_value(limit)}; set a limit that can be tested."
        if not limit.met_by(gate.estimate.value):
            return "A fresh sample with more cases in each such group would tell."
        return "It is so near the limit that no practical sample would settle it."


def gate_table(subject: Subject, gates: list[GateResult]) -> Table:
    f = subject.findings
    star = "*" if f.evidence == "exploratory" else ""
    last = "Outlook" if f.basis.draft else "Result"
    head = ["Measure", "Limit", "Observed", "Bound" + star, "worse ← limit → better", last]
    rows = [_row(subject, GateWords(gate, subject.words)) for gate in gates]
    return Table("l33 r10 r10 r11 c23 r13", head, rows, subject.star_note if star else "")


def _row(subject: Subject, said: GateWords) -> Row:
    f, words, gate = subject.findings, subject.words, said.gate
    limit, estimate, certified = gate.limit, gate.estimate, f.evidence == "certified"
    name, note = words.title(gate.measure), words.tally(gate.measure, estimate)
    if f.kind == "band" and estimate.n:
        note += {"recall": " outright, not counting reviews", "miss_rate": " without review"}.get(
            gate.measure, ""
        )
    if limit.by:
        name += f", each {user(limit.by, 20)}"
        met = f"{sum(peer.result == 'pass' for peer in said.peers):,} of {len(said.peers):,} met"
        note = f"{met}; weakest is {quoted(gate.group or '', 24)}: {note}"
    bar = None
    if estimate.value is not None and gate.bound is not None:
        reach = 1.15 * max(abs(estimate.value - limit.value), abs(gate.bound - limit.value))
        reach *= 1 if limit.side == "min" else -1
        scale = limit.value - reach, limit.value + reach
        bar = Bar.on(scale, estimate.value, limit.value if certified else gate.bound, mark=limit.value)
    bound = ("certified", "at the limit") if certified else (said.bound if estimate.n else "–", "")
    tone = "neutral" if f.basis.draft and gate.result != "fail" else gate.result
    return Row.of(
        Cell(name, note, "strong"),
        words.limit(limit),
        said.value,
        Cell(*bound, style="strong"),
        Cell(style=tone, bar=bar and replace(bar, good_side=True)),
        Cell(_MARKED.get(said.result, upper_first(said.result)), style=f"strong {tone}"),
    )
