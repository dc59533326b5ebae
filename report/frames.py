"""The rows that a deployed policy is given, from any library. It imports none of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from signoff.errors import DataError
from signoff.metrics.core.cases import Mask


def has_columns(rows: Any) -> bool:
    """Say whether the rows are a frame or a mapping, and so have columns with names."""
    return isinstance(rows, Mapping) or hasattr(rows, "columns")


def column_names(rows: Any) -> list[Any]:
    """Return the names of a frame's or a mapping's columns. In Arrow, `columns` holds their values."""
    return list(rows if isinstance(rows, Mapping) else getattr(rows, "column_names", None) or rows.columns)


def refuse_missing_scores(is_missing: Mask) -> None:
    if len(missing := np.flatnonzero(is_missing)):
        raise DataError(f"The score at position {missing[0]} is missing. The policy has no action for that.")
