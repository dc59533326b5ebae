"""What the bounds assume, each marked checked, declared, not checkable or violated."""

from dataclasses import dataclass
from typing import Literal

from signoff.phrases import counted
from signoff.report.render.words import REUSE, Words
from signoff.report.study.evidence import certifies
from signoff.report.study.findings import Findings
from signoff.report.text import user


@dataclass(frozen=True)
class Assumption:
    name: str
    status: Literal["checked", "declared", "not checkable", "violated"]
    detail: str

    @property
    def style(self) -> str:
        return {"checked": "pass", "violated": "fail"}.get(self.status, "neutral")


def assumptions(f: Findings, words: Words) -> list[Assumption]:
    sampled = "The rows must be a random sample of what the model will meet, and unseen in its training."
    return [
        _separate(f, words),
        _unseen(f),
        _independent(f),
        _settings(f, words),
        _complete(f),
        Assumption("Rows like those in service", "not checkable", f"{sampled} {words.moved()}".strip()),
        Assumption("Labels are right", "not checkable", "A wrong label is counted as if it were true."),
    ]


def _separate(f: Findings, words: Words) -> Assumption:
    name, basis, data = "Separate test rows", f.basis, f.settings.data
    if basis.overlap.found:
        return Assumption(name, "violated", f"{words.overlap()}.")
    if basis.origin == "same-rows" and not basis.draft and certifies(f.settings, f.choice.selection):
        detail = "These rows also chose the policy, so each gate had to pass a stricter test."
        return Assumption("Stricter test", "checked", detail)
    if basis.origin == "same-rows" or basis.draft:
        return Assumption(name, "violated", "The same rows serve to choose the policy and to measure it.")
    if basis.history.reuse == "chose-a-policy":
        return Assumption(name, "violated", "The judged rows took part in choosing a policy.")
    if basis.origin != "validation":
        source = "an earlier report" if basis.origin == "frozen" else "the configuration"
        return Assumption(
            name, "declared", f"The policy comes from {source}; it is taken to predate these rows."
        )
    if basis.overlap.matching_scores:
        return Assumption(name, "declared", "But the splits share more scores than chance explains.")
    if keys := [key for key in ("id", "cluster") if getattr(data, key)]:
        return Assumption(
            name, "checked", f"No {' or '.join(keys)} is in both the validation and the test rows."
        )
    return Assumption(name, "declared", "The rows have no ids, so a row in both splits could go unnoticed.")


def _unseen(f: Findings) -> Assumption:
    name, history = "Rows not seen before", f.basis.history
    if history.reuse:
        return Assumption(name, "violated", f"{REUSE[history.reuse]}.")
    if history.maybe_rescored:
        return Assumption(name, "declared", "But an earlier run may have had these rows, with other scores.")
    if history.ledger == "checked" and not f.basis.draft:
        hidden = "An edited set" if f.basis.judged_rows.ids else "An edited or rescored set"
        detail = f"The ledger of runs has no conflicting use of this set. {hidden} would not show."
        return Assumption(name, "checked", detail)
    why = "This is a draft" if f.basis.draft else "No earlier run is on record"
    return Assumption(name, "declared", f"{why}, so this is taken on trust and not checked.")


def _independent(f: Findings) -> Assumption:
    data = f.settings.data
    if data.cluster:
        number = f.outcome and f.outcome.cluster_count
        clusters = f"{counted(number, 'cluster') if number else 'clusters'} by {user(data.cluster, 30)}"
        detail = f"The {clusters} are taken as unrelated, with none larger to come."
        return Assumption("Independent clusters", "declared", detail)
    cases = "Counted cases" if data.count else "Rows"
    return Assumption(
        "Independent rows", "declared", f"{cases} are taken as unrelated, not as repeats of one subject."
    )


def _settings(f: Findings, words: Words) -> Assumption:
    name, history = "Limits set in advance", f.basis.history
    if history.changed or history.reuse == "seen-under-other-gates":
        return Assumption(name, "violated", f"The {words.changed()} changed after these rows were seen.")
    if history.ledger == "checked" and not (f.basis.draft or history.reuse or history.maybe_rescored):
        return Assumption(
            name, "checked", "The ledger has no test of this set under other gates, costs or bounds."
        )
    return Assumption(
        name, "declared", "Gates, costs and the confidence level must be set before the first look."
    )


def _complete(f: Findings) -> Assumption:
    name = "No row left out"
    if f.counts.dropped:
        return Assumption(
            name, "violated", f"{counted(f.counts.dropped, 'row')} with a missing value went uncounted."
        )
    return Assumption(name, "checked", "Every row that was read for judging is counted.")
