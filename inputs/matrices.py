"""Scores and labels in two dimensions, with a column for each target."""

from typing import Any

import numpy as np

from signoff.errors import DataError
from signoff.inputs.config.schema import Config


def target_names(scores: Any, labels: Any) -> list[str]:
    """Return the labels' own names or else their places, if both matrices have several columns."""
    if min(_width(scores), _width(labels)) < 2:
        return []
    return list(map(str, getattr(labels, "columns", range(_width(labels)))))


def _width(values: Any) -> int:
    if isinstance(values, list | tuple):
        return len(values[0]) if values and isinstance(values[0], list | tuple | np.ndarray) else 0
    shape: Any = getattr(values, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 0


def target_columns(config: Config, scores: Any, labels: Any) -> dict[str, Any]:
    """Name each target's columns. A frame's go by name if it has the targets', and others by place."""
    found, targets = dict[str, Any](), {name: own.data for name, own in config.by_target().items()}
    scored = [data.score for data in targets.values()]
    labelled = [data.correct or data.label for data in targets.values()]
    if any(data.prediction or data.probabilities for data in targets.values()):
        raise DataError("scores= and labels= hold no predictions. Give every column in a frame, as data=.")
    if len({*scored, *labelled}) < 2 * len(targets):
        raise DataError("scores= and labels= have a column for each target. Give each its own column names.")
    for role, values, wanted in (("score", scores, scored), ("label", labels, labelled)):
        if _width(values) != len(targets):
            raise DataError(
                f"{role}s= has {_width(values) or 1} columns, and there are {len(targets)} targets. "
                "Give a row for each case and a column for each target."
            )
        own = {str(name): name for name in getattr(values, "columns", ())}
        order = next((names for names in (wanted, list(targets)) if set(names) == set(own)), list(own))
        columns = [values[own[name]] for name in order] if own else list(_as_array(values, role).T)
        found |= dict(zip(wanted, columns, strict=True))
    return found


def _as_array(values: Any, role: str) -> Any:
    try:
        return np.asanyarray(values.toarray() if hasattr(values, "toarray") else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"{role}s= is no array ({error!s:.120}). Give a NumPy array or a frame.") from None
