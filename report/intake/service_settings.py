"""A sign-off's configuration, as it applies to rows from service."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Baseline, Config, Sensitivity
from signoff.metrics.bounds.design import design_of
from signoff.report.study.judgement import Caution, Findings
from signoff.report.study.reference import Reference

# These say where the sign-off's own rows were, and how often they were looked at.
_OF_THE_TEST = ("file", "validation", "test", "split", "test_share", "test_from", "reuse_reason")
# These change what a check counts or claims. Other keys of [data] only say how a file is written.
_COMPARED = (
    *("label", "correct", "prediction", "positive", "ignore", "missing", "label_delay", "resolution"),
    *("cluster", "max_cluster", "weight", "max_weight", "prevalence", "amount", "max_amount", "groups"),
    *("bands", "missing_values"),
)


def for_service(
    config: Config,
    reference: Reference,
    time: str | None,
    sampled: bool | None,
    has_column: Callable[[str], bool],
) -> Config:
    """Return the settings for rows that need only the gates' columns. With no gates, the sign-off's apply."""
    sign_off = reference.findings
    if not sampled:
        config = _without_sampling(config, reference, has_column, is_plain=sampled is False)
    gates, data = config.gate, config.data
    if sign_off and not gates:
        gates, data = sign_off.settings.gate, sign_off.settings.data
    baseline = _frozen_baseline(config, sign_off) if any(gate.against for gate in gates) else None
    if baseline is None or not has_column(baseline.column):  # the old model is seldom still run
        baseline, gates = None, tuple(gate for gate in gates if not gate.against)
    then = sign_off.settings.data if sign_off else data
    groups, bands = dict.fromkeys([*data.groups, *then.groups]), (then.bands or {}) | (data.bands or {})
    grouped = data.model_copy(update={"groups": tuple(groups), "bands": bands})
    gated = {column for gate in gates for column in gate.columns}
    shown = {column for column in (*groups, *bands) if column in gated or has_column(column)}
    # A period may well lack a class, which must not make its labels ambiguous.
    negative = config.data.negative or (sign_off and sign_off.labels.negatives) or None
    served = config.with_data(
        **dict.fromkeys(_OF_THE_TEST),
        benchmark=False,
        drawn_by=config.data.drawn_by if config.data.weight else None,
        **grouped.grouping(shown),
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


def _without_sampling(
    config: Config, reference: Reference, has_column: Callable[[str], bool], *, is_plain: bool
) -> Config:
    """Leave out how the sign-off's rows were sampled. What is stated otherwise is about these rows."""
    data = config.data
    then = reference.findings.settings.data if reference.findings else None
    if then is None and design_of(reference.sample).name in ("weighted", "by-class"):
        then = data  # a lone policy.json keeps no settings
    if data.service_prevalence and (is_plain or (then and data.prevalence == then.prevalence)):
        return config.with_data(prevalence=None)
    is_as_then = then is not None and data.weight == then.weight
    if data.weight and (is_plain or (is_as_then and not has_column(data.weight))):
        return config.with_data(weight=None, max_weight=None)
    return config


def changed_settings(config: Config, sign_off: Findings | None) -> list[Caution]:
    """Return a warning that lists each setting that differs from the sign-off's, with both values."""
    if sign_off is None:
        return []
    then, now = dict(_compared(sign_off.settings)), dict(_compared(config))
    changes = [[key, then.get(key), now.get(key)] for key in then | now if then.get(key) != now.get(key)]
    return [Caution("settings-changed", {"changes": changes})] if changes else []


def _compared(config: Config) -> Iterator[tuple[str, str]]:
    """Yield each stated setting that bears on a check, by its key, as it would be written."""
    wanted: dict[str, Any] = {"data": set(_COMPARED), "bounds": {"confidence", "sides"}}
    tables = config.model_dump(include=wanted | {"costs": True, "review": True}, exclude_none=True)
    for table, keys in tables.items():
        for key, value in keys.items():
            if value not in (False, (), "sample") or table == "costs":
                written = json.dumps(value, default=float, ensure_ascii=False)
                yield f"{table}.{key}", written.removesuffix(".0")


def _frozen_baseline(config: Config, sign_off: Findings | None) -> Baseline | None:
    """Return the baseline with its stated policy, or else that of the sign-off. With neither, return None."""
    baseline = config.baseline or (sign_off.settings.baseline if sign_off else None)
    then = sign_off.comparison.policy if sign_off and sign_off.comparison else None
    if baseline and baseline.threshold is None and then:
        baseline = baseline.model_copy(
            update={"threshold": then.threshold, "abstain_from": then.abstain_from}
        )
    return baseline if baseline and baseline.threshold is not None else None
