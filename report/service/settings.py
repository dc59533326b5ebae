"""A sign-off's configuration, as it applies to rows from service."""

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config, Sensitivity
from signoff.report.study.findings import Findings

# These say where the sign-off's own rows were, and how often they were looked at.
_OF_THE_TEST = ("file", "validation", "test", "split", "test_share", "test_from", "reuse_reason")


def for_service(config: Config, sign_off: Findings | None, time: str | None) -> Config:
    """Rows from service need only the columns that the gates do. With no gates, the sign-off's apply."""
    gates, groups = config.gate, config.data.groups
    if sign_off and not gates:
        gates, groups = sign_off.settings.gate, sign_off.settings.data.groups
    gated = {gate.by for gate in gates}
    # A period may well lack a class, which must not make its labels ambiguous.
    negative = config.data.negative or (sign_off and sign_off.labels.negatives) or None
    served = with_data(
        config,
        **dict.fromkeys(_OF_THE_TEST),
        benchmark=False,
        groups=tuple(column for column in groups if column in gated),
        negative=negative,
        time=time or config.data.time,
    ).model_copy(
        update={
            "gate": gates,
            "policy": None,
            "constraint": (),
            "baseline": None,
            "sensitivity": Sensitivity(),
            "bounds": config.bounds.model_copy(update={"looks": 1}),
        }
    )
    return check_config(served.model_dump(exclude_none=True), "the sign-off's gates")


def with_data(config: Config, **keys: object) -> Config:
    return config.model_copy(update={"data": config.data.model_copy(update=keys)})


def as_counted(config: Config) -> Config:
    """For rows that each stand only for themselves."""
    return with_data(config, weight=False, max_weight=None, drawn_by=None, prevalence=None)
