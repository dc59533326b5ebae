"""Names the columns of the matrix that `predict_proba` gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.texts import as_class
from signoff.inputs.messages import listed
from signoff.inputs.rows.targets import named_columns, width


def class_columns(data: Mapping[str, Any], scores: Any, labels: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keys of [data] that describe `scores`, and its columns by name.

    A matrix holds probabilities, and a single column holds the predicted classes.
    """
    if width(scores) < 2:
        name = data.get("prediction") or "prediction"
        return {"prediction": name}, {name: scores}
    own = list(map(str, getattr(scores, "columns", ())))
    named = data.get("probabilities")
    if not named:
        is_numbered = own == [str(at) for at in range(len(own))]  # as a frame is by default
        classes = _classes(labels, width(scores)) if is_numbered else own
        named = {name: f"probability of {name}" for name in classes}
    if len(named) != width(scores):
        raise DataError(f"scores= has {width(scores)} columns, and `probabilities` has {len(named)} classes.")
    return {"probabilities": named}, named_columns(
        scores, "score", list(named.values()), list(map(str, named))
    )


def _classes(labels: Any, columns: int) -> list[str]:
    """Return the classes in scikit-learn's order, which is that of the sorted labels."""
    values = pl.Series(np.asarray(labels).ravel().tolist(), strict=False, nan_to_null=True)
    seen: list[str] = as_class(values.drop_nulls().unique().sort()).drop_nulls().to_list()
    numbered = [str(at) for at in range(columns)]
    # Without a 0, the classes may as well be numbered from 1.
    is_from_zero = "0" in seen and set(seen) <= set(numbered)
    sorts_as_numbers = values.dtype != pl.String or columns <= 10  # as text, "10" comes before "2"
    if is_from_zero and sorts_as_numbers:
        return numbered
    if len(seen) != columns:
        raise DataError(
            f"scores= has {columns} columns, but the labels are {listed(seen)}, so it is unclear which "
            "column is which class. Give a frame whose columns are named by class, such as "
            "pd.DataFrame(scores, columns=model.classes_)."
        )
    return seen
