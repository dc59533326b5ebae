"""Reads what the check of the joint gates is given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from signoff.errors import ConfigError
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.load import is_spark_frame
from signoff.inputs.rows.periods import divided
from signoff.metrics.bounds.sample import NOTHING
from signoff.report.archive.versions import Rule, periods_checked
from signoff.report.intake.joint import NOT_IN_SPARK
from signoff.report.intake.service import Given
from signoff.report.intake.service_settings import for_service
from signoff.report.study.choose import stated_policy
from signoff.report.study.judgement import Request


def in_service(settings: Config, targets: Sequence[Given], data: Any, request: Request) -> Given | None:
    """Return what the check of the joint gates is given, if there are any."""
    first, config = targets[0], _gated(settings, targets[0])
    if config is None:
        return None
    if is_spark_frame(data):
        raise ConfigError(NOT_IN_SPARK)
    policy, then = stated_policy(config, config.policy), first.reference.joint
    assert policy
    served = first.config.data  # the rows were sampled alike for every target
    config = config.with_data(weight=served.weight, max_weight=served.max_weight)
    config = for_service(
        config, replace(first.reference, findings=None), served.time, True, lambda column: False
    )
    rows = divided(
        data,
        config,
        every=request.every or "month",
        batch=request.batch,
        as_of=request.as_of,
        progress=lambda step: None,
        together=AnyTarget(config, [(each.config, each.reference.policy) for each in targets]),
    )
    weakest = {
        gate.limit: gate for gate in sorted(then.gates if then else (), key=lambda g: g.strength)[::-1]
    }
    policies = (each.reference.policy for each in targets)
    rules: Rule = dict(zip(settings.by_target(), policies, strict=True))
    reference = replace(
        first.reference,
        policy=policy,
        freeze=replace(first.reference.freeze, chosen_on=()),
        positive="1",
        sign_off=replace(
            first.reference.sign_off,
            score=config.data.score or "",
            gates=tuple(weakest.values()) if then else None,
        ),
        sample=then.samples.whole if then else NOTHING,
        findings=None,
        profile=None,
        marks={},
        archived=periods_checked(first.home, ANY_TARGET, rules),
    )
    return Given(config, reference, rows, first.provenance)


def _gated(settings: Config, first: Given) -> Config | None:
    """Return the joint settings if they have gates. As for a target, with none the sign-off's apply."""
    config, then = settings.together(), first.reference.joint
    if config and then and not config.gate:
        config = config.with_data(
            groups=then.settings.data.groups, bands=then.settings.data.bands
        ).model_copy(update={"gate": then.settings.gate})
    return config if config and config.gate else None
