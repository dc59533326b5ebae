"""policy.json: the rule to deploy, with what a later check of it needs."""

from collections.abc import Mapping, Sequence
from typing import Final, Literal

import numpy as np
from pydantic import ConfigDict, Field

from signoff.inputs.columns.labels import classes_in_order
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.confusions import answering
from signoff.metrics.core import counts
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.policy import Policy
from signoff.report.record.canonical import Fields, rule_digest
from signoff.report.record.schema.base import Score, Shape, Verdict
from signoff.report.record.schema.commentary import Freeze
from signoff.report.record.schema.evidence import Edges, RowsDigest, unless_unused
from signoff.report.record.schema.record import Findings, Record

_FORMAT: Final = 2  # a service that still runs 0.2.0 can load it
_NEWER_FORMAT: Final = 3  # of a policy that 0.2.0 would misapply, and so must refuse
_EXAMPLES_A_SIDE = 3


class Example(Shape):
    score: Score
    action: str


class Answers(Shape):
    """How a case gets its class: from the column `prediction`, or from each class's column of probabilities.

    With `costs`, by the true class and then the answer, it is the class of least expected cost. That cost is
    then the score. Of classes that tie, the answer is the first in `classes`.
    """

    abstains: bool
    prediction: str | None
    probabilities: tuple[tuple[str, str], ...]
    classes: tuple[str, ...]
    from_logs: bool
    costs: dict[str, dict[str, float]] | None
    error: float

    @classmethod
    def stated_in(cls, config: Config) -> "Answers | None":
        """Return the rule of a policy that gives a class. A plain selective one only answers or abstains."""
        if config.data.task != "multiclass" and not config.scores_by_cost:
            return None
        rule, columns = answering(config), config.data.probabilities or {}
        spelling = {stated: own for own, stated in classes_in_order(config.data).items()}
        return cls.of(
            vars(rule)
            | {
                "abstains": config.has_threshold,
                "prediction": config.data.prediction,
                "probabilities": [(spelling[name], column) for name, column in columns.items()],
                "error": rule.error if rule.costs else 1.0,
            }
        )


class PolicyFile(Shape):
    """A signoff policy: flag (or answer) when `score operator threshold`. A null threshold never does."""

    model_config = ConfigDict(title="signoff policy")

    format: Literal[1, 2, 3]
    task: str
    kind: Literal["threshold", "band", "selective"]
    direction: Literal["higher", "lower"]
    operator: Literal[">=", "<="]
    threshold: Score | None
    abstain_from: Score | None
    by: str | None = unless_unused()
    groups: dict[str, Edges] | None = unless_unused()
    closed: bool | None = unless_unused()
    action: str | None = unless_unused()
    spellings: dict[str, tuple[str, ...]] | None = unless_unused()
    rule: str | None = unless_unused()
    missing_values: tuple[str, ...] | None = unless_unused()
    is_computed: bool | None = unless_unused()
    model_sha256: str | None = unless_unused()
    score_type: str
    positive: str | None
    evidence: str
    verdict: Verdict | None
    draft: bool
    examples: tuple[Example, ...]
    freeze: Freeze
    rule_digest: str
    answers: Answers | None = Field(None, exclude_if=lambda answers: answers is None)

    @property
    def policy(self) -> Policy:
        return self.to(Policy)


def example_scores(policy: Policy | None, table: CountTable) -> list[float]:
    """Return a few of the table's scores on each side of the policy's edges."""
    cuts = policy.edge_cuts(table) if policy and policy.is_plain else []
    near = {at for cut in cuts for at in range(cut - _EXAMPLES_A_SIDE, cut + _EXAMPLES_A_SIDE)}
    return [float(table.scores[at]) for at in sorted(near) if 0 <= at < len(table)]


def policy_json(record: Record, examples: Mapping[str | None, Sequence[float]]) -> Fields | None:
    """Return a sign-off's policy.json, with these example scores for each target.

    A lone target with no policy gives None, so that nothing can be deployed.
    """
    policies = {
        f.target: _policy_file(record, f, examples.get(f.target, ())).as_json()
        for f in record.findings
        if f.policy
    }
    if record.together is None:
        return next(iter(policies.values()), None)
    computed = [f.target for f in record.findings if _has_computed_score(f)]
    return {
        "format": max([_FORMAT, *(own["format"] for own in policies.values())]),
        "model": record.model["name"],
        "version": record.model["version"],
        "verdict": record.together.verdict,
        "draft": record.together.draft,
        "names": [f.target for f in record.findings],
        "targets": policies,
    } | ({"computed": computed} if computed else {})


def _has_computed_score(f: Findings) -> bool:
    """Say whether the policy is on a score that no column holds, as it was worked out from others."""
    data = f.settings["data"]
    return bool(data.get("probabilities") or (f.task == "binary" and data.get("prediction")))


def policies_in(fields: Fields) -> dict[str | None, Fields]:
    """Return each target's policy from a policy.json. A lone one has no name."""
    return dict(fields["targets"]) if "targets" in fields else {None: fields}


def _policy_file(record: Record, f: Findings, scores: Sequence[float]) -> PolicyFile:
    assert f.policy
    policy = f.policy.to(Policy)
    actions = [KINDS[policy.kind].action_names[action] for action in policy.by_score(np.array(scores))]
    answers = Answers.stated_in(Config.model_validate(f.settings))
    return PolicyFile(
        format=_NEWER_FORMAT if answers or not policy.is_plain else _FORMAT,
        **f.policy.model_dump(exclude={"kind", "direction", "threshold", "abstain_from"}),
        missing_values=None if policy.is_plain else f.settings["data"].get("missing_values"),
        is_computed=(record.together is None and not answers and _has_computed_score(f)) or None,
        model_sha256=record.model.get("sha256"),
        task=f.task,
        kind=policy.kind,
        direction=policy.direction,
        operator=">=" if policy.direction == "higher" else "<=",
        threshold=policy.threshold,
        abstain_from=policy.abstain_from,
        score_type=f.provenance.score_type,
        positive=f.labels.positive,
        evidence=f.evidence,
        # One target's rule may be deployed only if the model as a whole passed.
        verdict=record.part_of.verdict if record.part_of else f.verdict,
        draft=f.basis.draft,
        examples=tuple(
            Example(score=score, action=action) for score, action in zip(scores, actions, strict=True)
        ),
        freeze=f.drift.freeze if f.drift else _freeze(record, f),
        rule_digest=rule_digest(policy, answers.as_json() if answers else None),
        answers=answers,
    )


def _freeze(record: Record, f: Findings) -> Freeze:
    """Return where the policy came from, with every set of rows that must not judge it later."""
    first, test = f.basis.choosing_rows, f.basis.test_rows
    rows = [first] if f.basis.origin != "fixed" or test else []
    if f.evidence == "exploratory" and (test or first) not in rows:
        rows.append(test or first)
    if test:
        rows.append(RowsDigest.of(first.to(counts.RowsDigest) + test.to(counts.RowsDigest)))
    assert f.outcome
    return Freeze(
        model=record.model["name"],
        version=record.model["version"],
        score=f.settings["data"]["score"] or "",
        result_digest=record.digest,
        chosen_on=tuple(rows),
        outcome=f.outcome,
    )
