"""The caps that gates on amounts and on weighted rows need, with values that fit the rows."""

from typing import Any

import numpy as np

from signoff.errors import ConfigError
from signoff.inputs.columns.weights import SAME_WEIGHT
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset
from signoff.inputs.messages import shown
from signoff.metrics.core.cases import Cases
from signoff.metrics.describe.money import SENSIBLE_SHARE, Money, round_up
from signoff.report.study.capping import money_at_stake
from signoff.report.study.sign_off import SignOffRun


def fitting(config: Config, dataset: Dataset) -> dict[str, Any]:
    """Return keys of [data] that supply each cap that is missing."""
    keys: dict[str, Any] = {}
    if "max_amount" in config.missing_caps:
        keys["max_amount"] = _plain(_money(config, dataset).cap_for(SENSIBLE_SHARE))
    if "max_weight" in config.missing_caps and not dataset.equal_weights:
        has_two_classes = not (config.data.prediction or config.data.probabilities)
        if has_two_classes and all(map(_follows_label, _splits(dataset))):
            keys["drawn_by"] = "label"
        else:
            keys["max_weight"] = _heaviest(dataset)
    return keys


def with_caps(run: SignOffRun) -> SignOffRun:
    """Return a run that may be judged, or stop one whose gates lack a cap. A draft may go on."""
    _refuse_without_caps(run.config, run)
    if run.together:
        _refuse_without_caps(run.together.config, run)
    return run


def _refuse_without_caps(config: Config, run: SignOffRun) -> None:
    dataset = run.dataset
    keys, faults = {} if run.draft else fitting(config, dataset), []
    if cap := keys.get("max_amount"):
        unit = f"one cluster by {shown(config.data.cluster)}" if config.data.cluster else "one case"
        share = int(100 * _money(config, dataset).share_under(cap) + 1e-6)
        faults.append(
            f"A gate on amounts needs a cap: the most that {unit} counts for. Add max_amount = {cap} to "
            f"[data], which counts {share}% of the money here. A larger amount is no error, and a draft "
            "compares a few caps."
        )
    if keys.keys() & {"drawn_by", "max_weight"}:
        heaviest = _heaviest(dataset)
        way = (
            "Each label has one weight here: if the rows were drawn by their label, "
            'add drawn_by = "label" to [data].'
            if "drawn_by" in keys
            else "If a weight follows from the band of score, list the bands' edges as drawn_by in [data]."
        )
        faults.append(
            f"A gate on weighted rows needs to know how heavy a row could be. {way} Otherwise add "
            f"max_weight = {heaviest}, or more if any case's chance was below 1 in {heaviest}."
        )
    if faults:
        raise ConfigError("\n".join([*faults, "Nothing was judged or recorded."]))


def _money(config: Config, dataset: Dataset) -> Money:
    """Return the money at stake in the first split, so that test rows have no part in choosing the cap."""
    return money_at_stake(config, dataset.first.cases)


def _splits(dataset: Dataset) -> list[Cases]:
    return [split.cases for split in dataset.splits]


def _follows_label(cases: Cases) -> bool:
    assert cases.weights is not None
    classes = (cases.weights[among] for among in (cases.positive, ~cases.positive))
    return all(len(each) and np.ptp(each) <= SAME_WEIGHT * each.min() for each in classes)


def _heaviest(dataset: Dataset) -> float:
    scales = [cases.scale for cases in _splits(dataset) if cases.scale]
    return _plain(round_up(max(max(map(max, each.heaviest)) * (each.weight_unit or 1) for each in scales)))


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
