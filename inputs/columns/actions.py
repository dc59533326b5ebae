"""The column that gives rows their action whatever their score."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from signoff.inputs.columns.texts import NO_VALUE, as_class, numbers_or_text
from signoff.metrics.core.cases import BY_SCORE
from signoff.metrics.core.kinds import KINDS, Kind

Spellings = Mapping[Any, Sequence[str]]  # an action's name, and the words that a column has for it


def as_word(values: pl.Series) -> pl.Series:
    """Spell a value without its padding or its letter case, and a whole number without a point."""
    return as_class(values).str.to_lowercase()


def codes_of(kind: Kind, spellings: Spellings | None) -> dict[str, int]:
    """Return the action of each word. An action whose spelling is not stated goes by its name."""
    names = {name: int(action) for action, name in KINDS[kind].action_names.items()}
    codes = dict.fromkeys(map(str.lower, NO_VALUE), BY_SCORE)
    codes |= {name: code for name, code in names.items() if name not in (spellings or {})}
    for name, words in (spellings or {}).items():
        codes |= dict.fromkeys(as_word(pl.Series(words)), names[name])
    return codes


def as_actions(values: pl.Series, codes: Mapping[str, int]) -> pl.Series:
    """Return each row's action, `BY_SCORE` where it has none, and null where its word is unknown."""
    values = numbers_or_text(values)
    distinct = values.unique()
    found = pl.Series([codes.get(word or "") for word in as_word(distinct)], dtype=pl.Int8)
    return values.replace_strict(distinct, found, return_dtype=pl.Int8)
