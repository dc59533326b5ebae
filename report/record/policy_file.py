"""policy.json: the rule to deploy, with what a later check of it needs."""

import math
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from signoff.errors import ConfigError
from signoff.inputs.config.data_rules import on_grid
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed
from signoff.metrics.core.cases import Direction
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import Kind
from signoff.metrics.core.policy import Policy, Threshold
from signoff.metrics.judging.gates import Verdict
from signoff.report.record.canonical import read_fields, well_formed
from signoff.report.record.deployed import rule_digest
from signoff.report.study.evidence import Evidence
from signoff.report.study.findings import Findings, Freeze


@dataclass(frozen=True)
class Example:
    score: Threshold
    action: str


class PolicyFile(BaseModel):
    """A signoff policy: flag (or answer) when `score operator threshold`. A null threshold never does."""

    model_config = ConfigDict(frozen=True, defer_build=True, title="signoff policy")

    format: Literal[1, 2]
    task: Literal["binary", "selective"]
    kind: Kind
    direction: Direction
    operator: Literal[">=", "<="]
    threshold: Threshold | None
    abstain_from: Threshold | None
    score_type: str
    positive: str | None
    evidence: Evidence
    verdict: Verdict | None
    draft: bool
    examples: tuple[Example, ...]
    freeze: Freeze
    rule_digest: str

    @property
    def policy(self) -> Policy:
        return Policy(self.kind, self.direction, self.threshold, self.abstain_from)


def policy_file(findings: Findings, scores: list[float]) -> PolicyFile | None:
    """With these scores as its examples. None when there is no policy, so that nothing can be deployed."""
    policy, outcome, basis = findings.policy, findings.outcome, findings.basis
    if policy is None or outcome is None:
        return None
    if findings.drift:
        freeze = findings.drift.freeze
    else:
        searched = basis.origin != "fixed" or basis.test_rows
        rows = [basis.choosing_rows] if searched else []
        rows += [basis.judged_rows] if findings.evidence == "exploratory" else []
        rows += [basis.choosing_rows + basis.test_rows] if basis.test_rows else []
        model, score = findings.model, findings.settings.data.score
        freeze = Freeze(
            model.name, model.version, score, findings.digest, tuple(dict.fromkeys(rows)), outcome
        )
    actions = [findings.traits.action_names[action] for action in policy.actions(np.array(scores))]
    return PolicyFile(
        format=findings.format,
        task=findings.task,
        kind=policy.kind,
        direction=policy.direction,
        operator=">=" if policy.direction == "higher" else "<=",
        threshold=policy.threshold,
        abstain_from=policy.abstain_from,
        score_type=findings.provenance.score_type,
        positive=findings.labels.positive,
        evidence=findings.evidence,
        verdict=findings.verdict,
        draft=basis.draft,
        examples=tuple(map(Example, scores, actions)),
        freeze=freeze,
        rule_digest=rule_digest(policy),
    )


def scores_near_edges(policy: Policy, table: CountTable, each_side: int) -> list[float]:
    near = {at for cut in policy.edge_cuts(table) for at in range(cut - each_side, cut + each_side)}
    return [float(table.scores[at]) for at in sorted(near) if 0 <= at < len(table)]


def read_policy(path: Path, config: Config, target: str | None = None) -> PolicyFile:
    """A frozen policy, once it is known to fit this configuration."""
    return _fitting(path, config, "policy", [config.kind], config.data.resolution, target)


def with_baseline_from(path: Path, config: Config, target: str | None = None) -> Config:
    """With that file's thresholds as the baseline's. A band may be compared with a single threshold."""
    baseline = config.baseline
    assert baseline
    kinds: list[Kind] = ["band", "threshold"] if config.kind == "band" else [config.kind]
    frozen = _fitting(path, config, "baseline", kinds, baseline.resolution, target)
    never = math.inf if frozen.direction == "higher" else -math.inf
    edges = {
        "threshold": never if frozen.threshold is None else frozen.threshold,
        "abstain_from": frozen.abstain_from,
    }
    if any(getattr(baseline, key) not in (None, edge) for key, edge in edges.items()):
        raise ConfigError(f"{path}: its thresholds differ from those in [baseline]. Remove those, or from.")
    name = baseline.name or f"{frozen.freeze.model} {frozen.freeze.version}"
    return config.model_copy(update={"baseline": baseline.model_copy(update=edges | {"name": name})})


def _fitting(
    path: Path, config: Config, table: str, kinds: list[Kind], resolution: Decimal | None, target: str | None
) -> PolicyFile:
    try:
        with well_formed(str(path)):
            fields = read_fields(path.read_bytes(), str(path))
            if "targets" in fields:
                if target not in fields["targets"]:
                    raise ConfigError(
                        f"{path}: holds the policies of the targets {listed(list(fields['targets']))}. "
                        "Use it with a [[target]] of one of those names."
                    )
                fields = fields["targets"][target] | {"verdict": fields["verdict"]}
            frozen = PolicyFile.model_validate(fields)
    except OSError as error:
        raise ConfigError(
            f"{path}: {error.strerror}. Point {table}.from at an earlier policy.json."
        ) from None
    if frozen.rule_digest != rule_digest(frozen.policy):
        raise ConfigError(
            f"{path}: its rule was edited after the freeze. Put a new rule in [{table}] threshold."
        )
    if frozen.kind not in kinds:
        raise ConfigError(
            f"{path}: this policy is for another task, of the kind {frozen.kind!r}, but the configuration "
            f"describes the kind {config.kind!r}. Check data.task and costs.abstain."
        )
    if frozen.direction != config.data.direction:
        raise ConfigError(f'{path}: this policy needs direction = "{frozen.direction}" in [data].')
    if not all(on_grid(score, resolution) for score in (frozen.threshold, frozen.abstain_from)):
        raise ConfigError(f"{path}: its thresholds are not multiples of the resolution. Remove resolution.")
    return frozen
