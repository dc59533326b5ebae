"""What each column of a file holds, seen apart from the others."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import is_plain
from signoff.inputs.columns.nested import names_within
from signoff.inputs.columns.roles import folded, present
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_numbers, as_text, without
from signoff.inputs.config.data import Data
from signoff.inputs.formats.opening import open_file
from signoff.inputs.formats.paths import file_errors, find_files
from signoff.inputs.formats.table import FileOptions, Table, Wanted

MAX_VALUES = 50
MAX_CELLS = 20_000_000
_MOST_PARTS = 60  # of nested columns
_ROLE = "shown:"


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
            numbers = as_numbers(texts).to_numpy()
            self.numeric = bool((numbers == numbers).all())
            self.low, self.high = min(self.low, numbers.min()), max(self.high, numbers.max())


@dataclass(frozen=True)
class Preview:
    columns: list[ColumnPreview]
    rows: int
    whole: bool  # false if only the first rows were read


def preview(written: str, data: Data, names: list[str]) -> Preview:
    """Describe each column of a file. `names` are those known so far, which help to find the header."""
    previews: dict[str, ColumnPreview] = {}
    rows = 0
    for path, name in find_files(written, Path()):
        table = open_file(path, name, FileOptions.of(data), names)
        with file_errors(name):
            titles = _readable(table, names)
            for batch in table.batches({_ROLE + title: title for title in titles}) if titles else ():
                if rows * len(titles) > MAX_CELLS:
                    return Preview(list(previews.values()), rows, whole=False)
                rows += len(batch[_ROLE + titles[0]].places)
                for title, column in zip(titles, batch.values(), strict=True):
                    previews.setdefault(title, ColumnPreview(title)).add(column.values)
    if not rows or not previews:
        raise DataError(f"{name}: there are no rows under a header. It needs one for each case.")
    return Preview(list(previews.values()), rows, whole=True)


def _readable(table: Table, known: list[str]) -> list[str]:
    """List the columns, and the parts of nested ones, that each hold one value a row."""
    used = [at for at, title in enumerate(table.header) if title]
    nested = {at for at in used if table.header[at] in table.nested}
    blocks = table.blocks(Wanted(used, nested=nested)) if used else iter(())
    top = next((frame for frame, places in blocks if len(places)), None)
    plain: list[str] = []
    in_doubt = list(present(dict(zip(known, known, strict=True)), table.names))
    for at in used if top is not None else ():
        title, cells = table.header[at], top[str(at)]  # type: ignore[index]
        example = next((value for value in cells.head(100).to_list() if value is not None), None)
        in_doubt += [name for name in names_within(title, example) if name != title]
        if is_plain(cells):
            (plain if table.header.count(title) == 1 else in_doubt).append(title)
    plain += table.names[len(table.header) :]
    exact = {folded(title) for title in plain}
    in_doubt = [name for name in dict.fromkeys(in_doubt) if folded(name) not in exact][:_MOST_PARTS]
    return plain + (
        in_doubt if _can_read(table, in_doubt) else [name for name in in_doubt if _can_read(table, [name])]
    )


def _can_read(table: Table, names: list[str]) -> bool:
    with suppress(DataError):
        for _ in table.batches({_ROLE + name: name for name in names}) if names else ():
            pass
        return True
    return False
