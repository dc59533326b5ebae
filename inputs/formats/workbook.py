"""One sheet of an Excel workbook."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.formats.header import HEADER_WITHIN, Rows, find_header, named_in, pass_over_title
from signoff.inputs.formats.table import Block, Table
from signoff.inputs.messages import listed, reason, shown


class Workbook(Table):
    def __init__(self, path: Path, name: str, sheet: str | None, names: Collection[str]) -> None:
        try:
            import fastexcel
        except ImportError:
            raise DataError(f"{name}: to read a workbook, run `pip install 'signoff[xlsx]'`.") from None
        super().__init__(Origin(name), [])
        self.errors = fastexcel.FastExcelError
        try:
            self.book = fastexcel.read_excel(path.read_bytes())
        except self.errors as error:
            raise self._unreadable(error) from None
        sheets = self.book.sheet_names
        if sheet is not None and sheet not in sheets:
            raise ConfigError(f"{name}: no sheet {shown(sheet)}. Set `sheet` to one of {listed(sheets, 20)}.")
        tops = {title: self._top(title) for title in ([sheet] if sheet else sheets)}
        fits = {title: max((named_in(row, names) for row in top), default=-1) for title, top in tops.items()}
        best = [title for title in tops if tops[title] and fits[title] == max(fits.values())]
        if not best:
            raise DataError(f"{name}: the sheet is empty. It needs a header and a row for each case.")
        if len(best) > 1:
            raise ConfigError(f"{name}: the data could be on any of {listed(best, 20)}. Choose with `sheet`.")
        self.sheet, top = best[0], tops[best[0]]
        at = find_header(top, names)
        self.header, self.skip = [cell.strip() for cell in top[at]], at + 1
        pass_over_title(self, top[:at], names)
        if len(sheets) > 1:
            self.note(f"only the sheet {shown(self.sheet)} was read, of {len(sheets)}")

    def blocks(self, used: list[int], scores: set[int]) -> Iterator[Block]:
        texts = self._load(self.sheet, dtypes="string")[self.skip :]
        numbers = self._load(self.sheet, dtypes="float")[self.skip :]
        guessed = (
            self._load(self.sheet, skip_rows=self.skip, schema_sample_rows=None) if len(texts) else texts
        )
        for name in map(str, used):
            # As text, a number is rounded to nine decimals and a date is a count of days.
            rounded = (texts[name].cast(pl.Float64, strict=False) != numbers[name]).fill_null(False)
            cells = numbers[name].cast(pl.String).zip_with(rounded, texts[name])
            if guessed[name].dtype.is_temporal():
                cells = guessed[name].cast(pl.String).str.strip_suffix(" 00:00:00.000").fill_null(cells)
            texts = texts.with_columns(cells.alias(name))
        yield self.without_empty_rows(texts, np.arange(len(texts)) + self.skip + 1)

    def _top(self, sheet: str) -> Rows:
        return self._load(sheet, dtypes="string").head(HEADER_WITHIN).fill_null("").rows()

    def _load(self, sheet: str, skip_rows: int = 0, **options: Any) -> pl.DataFrame:
        try:
            loaded = self.book.load_sheet(sheet, header_row=None, skip_rows=skip_rows, **options)
            frame: pl.DataFrame = loaded.to_polars()
        except self.errors as error:
            raise self._unreadable(error) from None
        return frame.rename({name: str(position) for position, name in enumerate(frame.columns)})

    def _unreadable(self, error: Exception) -> DataError:
        return DataError(
            f"{self.origin.name}: not a readable workbook ({reason(error)}). "
            "Save it again as .xlsx with no password, or as CSV."
        )
