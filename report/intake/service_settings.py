"""A sign-off's configuration, as it applies to rows from service."""

from collections.abc import Callable

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Baseline, Config, Sensitivity
from signoff.report.study.judgement import Findings

# These say where the sign-off's own rows were, and how often they were looked at.
_OF_THE_TEST = ("file", "validation", "test", "split", "test_share", "test_from", "reuse_reason")


def for_service(
    config: Config, sign_off: Findings | None, time: str | None, has_column: Callable[[str], bool]
) -> Config:
    """Rows from service need only the columns that the gates do. With no gates, the sign-off's apply."""
    gates, data = config.gate, config.data
    if sign_off and not gates:
        gates, data = sign_off.settings.gate, sign_off.settings.data
    baseline = _frozen_baseline(config, sign_off) if any(gate.against for gate in gates) else None
    if baseline is None or not has_column(baseline.column):  # the old model is seldom still run
        baseline, gates = None, tuple(gate for gate in gates if not gate.against)
    gated = {column for gate in gates for column in gate.columns}
    # A period may well lack a class, which must not make its labels ambiguous.
    negative = config.data.negative or (sign_off and sign_off.labels.negatives) or None
    served = config.with_data(
        **dict.fromkeys(_OF_THE_TEST),
        benchmark=False,
        drawn_by=config.data.drawn_by if config.data.weight else None,
        **data.grouping(gated),
        negative=negative,
        time=time or config.data.time,
    ).model_copy(
        update={
            "gate": gates,
            "policy": config.policy if config.by else None,
            "constraint": (),
            "baseline": baseline,
            "sample": None,
            "sensitivity": Sensitivity(),
            "bounds": config.bounds.model_copy(update={"looks": 1}),
        }
    )
    return check_config(served.model_dump(exclude_none=True), "the sign-off's gates")


def _frozen_baseline(config: Config, sign_off: Findings | None) -> Baseline | None:
    """With the policy that it had at the sign-off, unless one is stated. None if it has neither."""
    baseline = config.baseline or (sign_off.settings.baseline if sign_off else None)
    then = sign_off.comparison.policy if sign_off and sign_off.comparison else None
    if baseline and baseline.threshold is None and then:
        baseline = baseline.model_copy(
            update={"threshold": then.threshold, "abstain_from": then.abstain_from}
        )
    return baseline if baseline and baseline.threshold is not None else None
