"""What the bounds assume, and what is known of each assumption. templates/messages has the words."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from signoff.inputs.config.schema import Config
from signoff.metrics.choice.selection import Selection
from signoff.metrics.describe.assessment import Assessment
from signoff.report.study.evidence import RowUse, certifies


class Status(StrEnum):
    CHECKED = "checked"
    ASSUMED = "assumed"
    VIOLATED = "violated"


@dataclass(frozen=True)
class Assumption:
    code: str
    status: Status
    reason: str  # the code of the sentence that explains the status
    values: dict[str, Any] = field(default_factory=dict)


def assumptions(
    config: Config, use: RowUse, selection: Selection | None, whole: Assessment
) -> tuple[Assumption, ...]:
    dropped = whole.counts.dropped
    return (
        Assumption("separate", *_separate(config, use, selection)),
        Assumption("unseen", *_unseen(use)),
        Assumption("independent", Status.ASSUMED, config.design.name),
        Assumption("settings", *_settings(use)),
        Assumption(
            "complete", *((Status.VIOLATED, "dropped") if dropped else (Status.CHECKED, "all-counted"))
        ),
        Assumption("representative", Status.ASSUMED, "sampling"),
        Assumption("labels", Status.ASSUMED, "labelling"),
    )


def _separate(config: Config, use: RowUse, selection: Selection | None) -> tuple[Status, str]:
    if use.overlap.found:
        return Status.VIOLATED, "overlap"
    if use.searched and not use.draft and certifies(config, selection):
        return Status.CHECKED, "certified"
    if use.searched or use.draft:
        return Status.VIOLATED, "same-rows"
    if use.history.reuse == "chose-a-policy":
        return Status.VIOLATED, "chose-a-policy"
    if use.origin != "validation":
        return Status.ASSUMED, use.origin
    if use.overlap.matching_scores:
        return Status.ASSUMED, "shared-scores"
    return (
        (Status.CHECKED, "keys-apart")
        if config.data.id or config.data.cluster
        else (Status.ASSUMED, "no-ids")
    )


def _unseen(use: RowUse) -> tuple[Status, str]:
    if use.history.reuse:
        return Status.VIOLATED, use.history.reuse
    if use.history.maybe_rescored:
        return Status.ASSUMED, "familiar"
    if use.draft:
        return Status.ASSUMED, "draft"
    return (
        (Status.CHECKED, "no-equal-set") if use.history.ledger == "checked" else (Status.ASSUMED, "no-record")
    )


def _settings(use: RowUse) -> tuple[Status, str]:
    history = use.history
    if history.changed or history.reuse == "seen-under-other-gates":
        return Status.VIOLATED, "changed"
    if history.ledger == "checked" and not (use.draft or history.reuse or history.maybe_rescored):
        return Status.CHECKED, "unchanged"
    return Status.ASSUMED, "set-in-advance"
