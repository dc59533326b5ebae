"""Group columns that are made from others: the bands of a number, and combinations of columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.texts import as_group
from signoff.inputs.columns.vocabulary import new_dictionary
from signoff.inputs.config.limits import CROSSED
from signoff.inputs.dataset import MISSING_GROUP
from signoff.inputs.messages import shown
from signoff.metrics.core.bands import band_names
from signoff.metrics.core.cases import Floats

MAX_GROUPS = 1_000


class Bands:
    """Puts each number into its band. A number on an edge belongs to the band above it."""

    def __init__(self, edges: Sequence[float]) -> None:
        self.edges = np.array(edges)
        self.names = pl.Series([*band_names(edges), MISSING_GROUP]).cast(new_dictionary())

    def code(self, numbers: Floats) -> pl.Series:
        places = np.searchsorted(self.edges, numbers, "right")
        places[np.isnan(numbers)] = len(self.names) - 1
        return self.names.gather(places)


class Combinations:
    """Gives each row the combination of its values in several group columns."""

    def __init__(self, name: str) -> None:
        self.name, self.dtype = name, new_dictionary()
        self.seen: set[str] = set()

    def code(self, columns: Sequence[pl.Series], source: str) -> pl.Series:
        keys = pl.zeros(len(columns[0]), pl.Int64, eager=True)
        for coded in columns:
            keys = keys * (MAX_GROUPS + 1) + coded.to_physical().cast(pl.Int64)
        first = keys.arg_unique().head(MAX_GROUPS + 1)
        values = zip(*(as_group(coded.gather(first)) for coded in columns), strict=True)
        names = [CROSSED.join(map(_unambiguous, each)) for each in values]
        self.seen.update(names)
        if len(first) > MAX_GROUPS or len(self.seen) > MAX_GROUPS:
            raise DataError(
                f"{source}: {shown(self.name)} has more than {MAX_GROUPS:,} combinations. "
                "Combine fewer columns, or put a number into `bands`."
            )
        codes = pl.Series(names).cast(self.dtype)
        return keys.replace_strict(keys.gather(first), codes, return_dtype=self.dtype)


def _unambiguous(value: str) -> str:
    """Quote a value that holds the sign between values, so that no two combinations share a name."""
    return repr(value) if CROSSED.strip() in value else value
