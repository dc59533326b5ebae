"""Reads the policy.json that `from` names, and checks that it fits the configuration."""

import math
from decimal import Decimal
from pathlib import Path

from signoff.errors import ConfigError
from signoff.inputs.config.file import check_config
from signoff.inputs.config.rules import on_grid
from signoff.inputs.config.schema import Config, FixedPolicy
from signoff.inputs.messages import listed
from signoff.metrics.core.kinds import Kind
from signoff.metrics.core.policy import Policy
from signoff.report.record.canonical import read_fields, rule_digest, well_formed
from signoff.report.record.policy_file import Answers, PolicyFile


def read_policy(path: Path, config: Config, target: str | None) -> PolicyFile:
    """Return a frozen policy, once it is known to fit this configuration."""
    frozen = _fitting(path, config, "policy", [config.kind], config.data.resolution, target)
    if _picks_by(frozen.answers) != _picks_by(Answers.stated_in(config)):
        raise ConfigError(
            f"{path}: this policy picks its class in another way than the configuration describes. Use the "
            "task, the classes and the costs that it was judged with, or sign the new policy off."
        )
    return frozen


def _picks_by(answers: Answers | None) -> object:
    """Return all that decides a case's class. A column may have another name by now."""
    return answers and (answers.abstains, answers.classes, answers.costs, answers.error)


def reading_for(policy: Policy, config: Config, path: Path) -> Config:
    """Return the configuration with the columns that a frozen policy reads. Refuse one that names others."""
    data, stated = config.data, config.policy or FixedPolicy()
    own = (
        {value: edges.threshold for value, edges in (policy.groups or {}).items()} if policy.closed else None
    )
    keys = {
        "action": (data.action, policy.action),
        "actions": (data.actions, policy.spellings),
        "by": (stated.by, policy.by),
        "threshold": (stated.threshold if stated.frozen else None, own),
    }
    for key, (given, frozen) in keys.items():
        if given is not None and given != frozen:
            raise ConfigError(
                f"{path}: this policy was signed off with another `{key}`, or none. Remove that key."
            )
    if policy.is_plain:
        return config
    table = FixedPolicy.model_validate(
        {"from": stated.frozen, "by": policy.by, "threshold": own or None, "rule": policy.rule}
    )
    score = policy.uses_scores and data.score
    return check_config(
        config.with_data(action=policy.action, actions=policy.spellings, score=score).model_copy(
            update={"policy": table if stated.frozen or policy.by or policy.rule else None}
        ),
        str(path),
    )


def with_baseline_from(path: Path, config: Config, target: str | None) -> Config:
    """Return the configuration with that file's thresholds as the baseline's."""
    baseline = config.baseline
    assert baseline
    kinds: list[Kind] = ["band", "threshold"] if config.kind == "band" else [config.kind]
    frozen = _fitting(path, config, "baseline", kinds, baseline.resolution, target)
    if not frozen.policy.is_plain:
        raise ConfigError(
            f"{path}: a baseline has one threshold, and this policy has rules or one for each group. "
            "Write what it did as a column of 1 and 0, and make that the baseline's score, at threshold = 1."
        )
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
    if frozen.rule_digest != rule_digest(frozen.policy, frozen.answers.as_json() if frozen.answers else None):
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
    if not all(
        on_grid(score, resolution)
        for value in (None, *(frozen.groups or ()))
        for score in frozen.policy.of(value).edges
    ):
        raise ConfigError(f"{path}: its thresholds are not multiples of the resolution. Remove resolution.")
    return frozen
