"""What the bounds assume, each marked checked, declared, not checkable or violated."""

from dataclasses import dataclass
from typing import Literal

from signoff.report import numbers
from signoff.report.cautions import REUSE, overlap_found
from signoff.report.evidence import certifies
from signoff.report.findings import Findings
from signoff.report.text import listed, user


@dataclass(frozen=True)
class Assumption:
    name: str
    status: Literal["checked", "declared", "not checkable", "violated"]
    detail: str

    @property
    def style(self) -> str:
        return {"checked": "pass", "violated": "fail"}.get(self.status, "neutral")


def assumptions(f: Findings) -> list[Assumption]:
    """The first three go on page 1."""
    moved = f.drift and any(shift.moved for shift in f.drift.shifts)
    return [
        _separate(f),
        _unseen(f),
        _independent(f),
        _settings(f),
        _complete(f),
        Assumption(
            "Rows like those in service",
            "not checkable",
            "The rows must be a random sample of what the model will meet, and unseen in its training."
            + (" They differ from the rows at the freeze." if moved else ""),
        ),
        Assumption("Labels are right", "not checkable", "A wrong label is counted as if it were true."),
    ]


def _separate(f: Findings) -> Assumption:
    name, basis, data = "Choice apart from test", f.basis, f.settings.data
    if basis.overlap.found:
        return Assumption(name, "violated", f"{overlap_found(f)}.")
    if basis.origin == "same-rows" and certifies(f.settings, f.choice.selection):
        return Assumption(
            "Search allowed for", "checked", "One set of rows; each gate is corrected for the search."
        )
    if basis.origin == "same-rows" or basis.draft:
        return Assumption(name, "violated", "The same rows serve to choose and to measure.")
    if basis.history.reuse == "chose-a-policy":
        return Assumption(name, "violated", "The judged rows took part in choosing a policy.")
    if basis.origin == "validation":
        if basis.overlap.matching_scores:
            return Assumption(name, "declared", "But the splits share more scores than chance explains.")
        if keys := [key for key in ("id", "cluster") if getattr(data, key)]:
            return Assumption(
                name, "checked", f"No {' or '.join(keys)} is in both the validation and the test rows."
            )
        return Assumption(name, "declared", "The splits differ, but with no ids a partial overlap can hide.")
    source = "an earlier policy.json" if basis.origin == "frozen" else "the configuration"
    return Assumption(name, "declared", f"The policy was taken from {source}, not searched for.")


def _unseen(f: Findings) -> Assumption:
    name, history = "Rows not seen before", f.basis.history
    if history.reuse:
        return Assumption(name, "violated", f"{REUSE[history.reuse]}.")
    if history.ledger == "checked" and not f.basis.draft:
        return Assumption(
            name, "checked", "The ledger has no earlier use of them that could bias this result."
        )
    why = {"new": "The ledger was new", "none": "No ledger was kept", "checked": "This is a draft"}[
        history.ledger
    ]
    return Assumption(name, "declared", f"{why}, so this is declared and not checked.")


def _independent(f: Findings) -> Assumption:
    data = f.settings.data
    if data.cluster:
        number = f.outcome and f.outcome.cluster_count
        clusters = numbers.counted(number, "cluster") if number else "clusters"
        detail = (
            f"Bounds treat the {clusters} by {user(data.cluster, 30)} as independent, "
            "and none larger to come."
        )
        return Assumption("Independent clusters", "declared", detail)
    counted = "Each counted case" if data.count else "Each row"
    return Assumption(
        "Independent rows", "declared", f"{counted} is taken as a separate draw; no cluster is named."
    )


def _settings(f: Findings) -> Assumption:
    name, history = "Limits set in advance", f.basis.history
    if history.changed or history.reuse == "seen-under-other-gates":
        changed = listed(list(history.changed or ["gates or bounds"]))
        return Assumption(name, "violated", f"The {changed} changed after these rows were seen.")
    if history.ledger == "checked" and not f.basis.draft:
        return Assumption(
            name, "checked", "The ledger has no test of these rows under other gates, costs or bounds."
        )
    return Assumption(
        name, "declared", "Gates, costs and the confidence level must be set before the first look."
    )


def _complete(f: Findings) -> Assumption:
    if f.counts.dropped:
        return Assumption(
            "No row left out",
            "violated",
            f"{numbers.counted(f.counts.dropped, 'row')} with a missing value went uncounted.",
        )
    return Assumption("No row left out", "checked", "Every row that was read for judging is counted.")
