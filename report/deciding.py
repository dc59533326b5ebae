"""Applies a policy that reads more than the score, to columns in hand or as SQL."""

import re
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.actions import as_actions, codes_of
from signoff.inputs.columns.missing import is_listed
from signoff.inputs.columns.roles import folded
from signoff.inputs.columns.texts import as_group
from signoff.inputs.dataset import MISSING_GROUP
from signoff.inputs.messages import listed, shown
from signoff.metrics.core.cases import BY_SCORE, Cases, Categories, Floats
from signoff.metrics.core.policy import Policy
from signoff.report import sql_text
from signoff.report.frames import column_names, refuse_missing_scores


def column_of(rows: Any, name: str) -> Any:
    """Return a column of a frame or a mapping, by its very name or else in another letter case."""
    names = column_names(rows)
    found = [each for each in names if each == name] or [
        each for each in names if folded(str(each)) == folded(name)
    ]
    if len(found) != 1:
        raise DataError(f"There is no single column {shown(name)}, which this policy reads. Add it.")
    return rows[found[0]]


def cases_of(rows: Any, policy: Policy, scores: Floats | None, missing: tuple[str, ...] = ()) -> Cases:
    """Return rows as the report read them, with no labels. Refuse any for which the policy has no action."""
    by, action = (
        _without(_series(column_of(rows, name)), missing) if name else None
        for name in (policy.by, policy.action)
    )
    sizes = {len(column) for column in (scores, by, action) if column is not None}
    if len(sizes) > 1:
        raise DataError("The columns differ in length. Give one value in each for every case.")
    size, actions, segments = sizes.pop(), None, None
    scores, by_score = np.full(size, np.nan) if scores is None else scores, np.ones(size, bool)
    if action is not None:
        coded = as_actions(action, codes_of(policy.kind, policy.spellings))
        _refuse(coded.is_null().to_numpy(), action, "is an action that the policy does not know")
        actions = coded.to_numpy()
        by_score = actions == BY_SCORE
        _refuse(by_score & (not policy.uses_scores), action, "is no action, and the policy has no threshold")
    refuse_missing_scores(by_score & np.isnan(scores))
    if by is not None:
        names = as_group(by).fill_null(MISSING_GROUP)
        values = tuple(names.unique().sort())
        segments = Categories(names.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int32), values)
        is_covered = np.array([policy.covers(value) for value in values], bool)[segments.codes]
        _refuse(by_score & ~is_covered, by, f"has no threshold, as only {listed(policy.groups or ())} have")
    return Cases(scores, np.zeros(size, bool), actions=actions, segments=segments)


def _series(values: Any) -> pl.Series:
    """Return one value or several as text, with null for whatever a library calls missing."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna"):
        values = values.astype(object).where(~values.isna(), None)
    each = np.atleast_1d(np.asarray(values, object)).tolist()
    return pl.Series(
        [None if value is None or value != value else _text(value) for value in each], dtype=pl.String
    )


def _without(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    return values.clear(len(values)).zip_with(is_listed(values, missing), values) if missing else values


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def _refuse(bad: Any, values: pl.Series, cause: str) -> None:
    if len(at := np.flatnonzero(bad)):
        value = values[int(at[0])]
        raise DataError(f"The value at position {at[0]}, {shown('' if value is None else value)}, {cause}.")


def is_among(column: str, values: list[str], quote: str | None, *, any_case: bool = False) -> str:
    """Return the SQL test for a column having one of these values, whatever its type or its padding."""
    spelt = ["" if value == MISSING_GROUP else value for value in values]
    spelt += [f"{value}.0" for value in values if re.fullmatch("-?[0-9]+", value)]
    spelt += [str(int(value == "true")) for value in values if value in ("true", "false")]
    if not quote and (odd := [value for value in values if "\\" in value]):
        raise DataError(f"Engines differ over the backslash in {shown(odd[0])}. Give your engine's `quote`.")
    text = f"COALESCE(TRIM(CAST({column} AS CHAR(255))), '')"
    if any_case:  # SQLite lowers only ASCII letters
        text = f"LOWER({text})"
        spelt += [
            _lower_ascii(each)
            for word in spelt
            if not word.isascii()
            for each in (word.upper(), word.capitalize())
        ]
    return f"{text} IN ({', '.join(sql_text.text(value, quote) for value in dict.fromkeys(spelt))})"


def _lower_ascii(word: str) -> str:
    return word.encode().lower().decode()
