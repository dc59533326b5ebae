"""What each column of a file holds, seen apart from the others."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import is_plain
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_text, without
from signoff.inputs.config.data import Data
from signoff.inputs.formats.files import file_errors, find_files, open_file

MAX_VALUES = 50
MAX_CELLS = 20_000_000


@dataclass
class ColumnPreview:
    name: str
    values: set[str] = field(default_factory=set)  # all of them, unless there are more than MAX_VALUES
    numeric: bool = True
    low: float = float("inf")
    high: float = float("-inf")
    empty: int = 0

    @property
    def complete(self) -> bool:
        return len(self.values) <= MAX_VALUES

    def add(self, cells: pl.Series) -> None:
        texts = as_text(cells)
        self.empty += texts.null_count()
        if self.complete:
            first = texts.drop_nulls().unique(maintain_order=True).head(MAX_VALUES * 10)
            self.values.update(as_class(first))
        if self.numeric and len(texts := without(texts, NO_VALUE).drop_nulls()):
            numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
            self.numeric = bool((numbers == numbers).all())
            self.low, self.high = min(self.low, numbers.min()), max(self.high, numbers.max())


@dataclass(frozen=True)
class Preview:
    columns: list[ColumnPreview]
    rows: int
    whole: bool  # false if only the first rows were read


def preview(written: str, data: Data, names: list[str]) -> Preview:
    """`names` are the columns known so far, which help to find the header."""
    previews: dict[str, ColumnPreview] = {}
    rows = 0
    for path, name in find_files(written, Path()):
        table = open_file(path, name, data, names)
        used = [at for at, title in enumerate(table.header) if title and title not in table.nested]
        with file_errors(name):
            for frame, _ in table.blocks(used, set()) if used else ():
                if rows * len(used) > MAX_CELLS:
                    return Preview(list(previews.values()), rows, whole=False)
                rows += len(frame)
                for at in used:
                    if is_plain(cells := frame[str(at)]):
                        previews.setdefault(table.header[at], ColumnPreview(table.header[at])).add(cells)
    if not rows or not previews:
        raise DataError(f"{name}: there are no rows under a header. It needs one for each case.")
    return Preview(list(previews.values()), rows, whole=True)
