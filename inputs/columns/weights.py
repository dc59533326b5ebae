"""Checks the columns of weights and amounts, and what might be a weight without saying so."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Column
from signoff.inputs.columns.roles import Needs, folded
from signoff.inputs.config.data import Data
from signoff.inputs.messages import shown
from signoff.metrics.core.cases import Floats, Mask
from signoff.metrics.core.scale import Scale

LARGEST, SMALLEST = 1e15, 1e-15
SAME_WEIGHT = 1e-6  # relative; as float32 or a spreadsheet may have rounded it
_KINDS = "sample|sampling|sampled|survey|design|case|row|instance|example|importance|inverseprob(ability)?|ip"
_WEIGHT = "(weights?|wts?|wgts?)"


def names_sampling_weight(name: str) -> bool:
    return bool(re.fullmatch(f"({_KINDS}){_WEIGHT}|ipw|pweight|samplew", _bare(name)))


def names_weight(name: str) -> bool:
    return names_sampling_weight(name) or bool(re.fullmatch(_WEIGHT, _bare(name)))


def _bare(name: str) -> str:
    return re.sub("[ _.-]", "", folded(name))


def refuse_undeclared(header: Iterable[str], needs: Needs, data: Data, source: str) -> None:
    if data.weight is not None:
        return
    if data.count and names_weight(data.count):
        raise DataError(
            f"{source}: `count` names the column {shown(data.count)}, which sounds like a sampling weight. "
            "If it is one, give it as `weight` instead. "
            "If it counts identical cases, add weight = false to [data]."
        )
    used = set(map(folded, needs.values()))
    if name := next((n for n in header if names_sampling_weight(n) and folded(n) not in used), None):
        raise DataError(
            f"{source}: column {shown(name)} sounds like a sampling weight, and is not used. If rows were "
            "drawn with unequal chances, name it as `weight` in [data]. If not, set weight = false."
        )


def _out_of_range(sizes: Floats) -> Mask:
    return np.asarray(((sizes < SMALLEST) & (sizes != 0)) | (sizes > LARGEST))


def check_weights(column: Column, weights: Floats, data: Data) -> None:
    remedy = "A weight is one over the row's chance of being drawn."
    column.refuse(np.isnan(weights), "is missing", f"{remedy} Give every row one.")
    column.refuse(_out_of_range(weights), "is not a finite number from 0", remedy)
    if data.max_weight:
        too_heavy = weights > data.max_weight * (1 + SAME_WEIGHT)
        column.refuse(
            too_heavy, f"is above max_weight, {data.max_weight:.15g}", "Correct it, or raise that cap."
        )


def check_amounts(column: Column, amounts: Floats) -> None:
    column.refuse(
        _out_of_range(amounts),
        "is not a finite amount from 0",
        "Give each case's size; for a refund, its absolute value or 0.",
    )


class Strata:
    """Holds one split's weights to `drawn_by`: each label, or each band of score, has just one."""

    def __init__(self, data: Data) -> None:
        self._data, self._weights = data, np.zeros(0)

    def check(self, column: Column, weights: Floats, scores: Floats, labels: pl.Series) -> None:
        data = self._data
        if data.drawn_by == "label":
            known, alike = labels.is_not_null().to_numpy(), "label"
            strata = labels.to_physical().fill_null(0).to_numpy()
        else:
            known, alike = ~np.isnan(scores), "band of score"
            strata = Scale(total=0, edges=data.band_edges).band(scores, data.direction)
        self._weights = np.pad(self._weights, (0, max(int(strata.max()) + 1 - len(self._weights), 0)))
        new = np.flatnonzero(known & (self._weights[strata] == 0))
        found, first = np.unique(strata[new], return_index=True)
        self._weights[found] = weights[new[first]]
        due = self._weights[strata]
        differs = known & (np.abs(weights - due) > SAME_WEIGHT * due)
        if differs.any():
            stratum = strata[differs.argmax()]
            raise column.fault(
                differs & (strata == stratum),
                f"is {self._weights[stratum]:.12g} on an earlier row with the same {alike}, but differs here",
                "Correct the weights or `drawn_by`; or remove `drawn_by`, if the weights depend on more.",
            )
