"""One sheet of an Excel workbook."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.formats import sheet_xml
from signoff.inputs.formats.footer import without_footer
from signoff.inputs.formats.header import (
    HEADER_WITHIN,
    Rows,
    filled,
    find_header,
    name_the_limit,
    named_in,
    numbered,
    pass_over_title,
    refuse_data_as_header,
)
from signoff.inputs.formats.table import Block, FileOptions, Table, Wanted
from signoff.inputs.messages import listed, reason, shown
from signoff.phrases import counted

_ANY_SHEET = 2_500_000  # cells, up to which a sheet is loaded however empty it is
_SPARSEST = 20  # past that, cells for each that has a value


class Workbook(Table):
    def __init__(self, path: Path, name: str, options: FileOptions, names: Collection[str]) -> None:
        try:
            import fastexcel
        except ImportError:
            raise DataError(f"{name}: to read a workbook, run `pip install fastexcel`.") from None
        super().__init__(Origin(name), [])
        self.errors = (fastexcel.FastExcelError, pl.exceptions.PanicException, *sheet_xml.UNREADABLE)
        self.path, sheet = path, options.sheet
        self.merges: dict[str, list[sheet_xml.Merge]] = {}  # of each sheet that can tell
        self.left = 0  # empty columns before the sheet that was loaded last
        try:
            self.parts = sheet_xml.sheet_parts(path)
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
        if options.header is False:
            at = next((index for index, row in enumerate(top) if filled(row)), 0)
            self.header, self.skip = numbered(len(top[at])), at
        else:
            at = find_header(top, names)
            self.header, self.skip = [cell.strip() for cell in top[at]], at + 1
            if options.header is None:
                refuse_data_as_header(self, at + 1, lambda: top[at + 1 :])
        name_the_limit(self, len(top), names)
        pass_over_title(self, top[:at], names)
        if len(sheets) > 1:
            self.note(f"only the sheet {shown(self.sheet)} was read, of {len(sheets)}")

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        texts = self._load(self.sheet, dtypes="string")[self.skip :]
        numbers = self._load(self.sheet, dtypes="float")[self.skip :]
        guessed = (
            self._load(self.sheet, skip_rows=self.skip, schema_sample_rows=None) if len(texts) else texts
        )
        for name in map(str, wanted.used):
            # As text, a number is rounded to nine decimals and a date is a count of days.
            rounded = (texts[name].cast(pl.Float64, strict=False) != numbers[name]).fill_null(False)
            cells = numbers[name].cast(pl.String).zip_with(rounded, texts[name])
            if guessed[name].dtype.is_temporal():
                self.timestamps.add(int(name))
                cells = guessed[name].cast(pl.String).str.strip_suffix(" 00:00:00.000").fill_null(cells)
            texts = texts.with_columns(cells.alias(name))
        block = self.without_empty_rows(texts, np.arange(len(texts)) + self.skip + 1)
        if self.sheet in self.merges:
            block = self._unmerged(block, wanted)
        else:
            self._refuse_gaps(block, wanted)
        yield from without_footer(lambda: iter([block]), self.origin, wanted.numbers)

    def _unmerged(self, block: Block, wanted: Wanted) -> Block:
        """Give a merged cell's value, which is stored once, to each of its rows."""
        (frame, places), merged = block, set()
        for at in wanted.used:
            sources, cells = np.arange(len(places)), frame[str(at)]
            for merge in self.merges[self.sheet]:
                first, last = np.searchsorted(places, [merge.rows.start + 1, merge.rows.stop + 1]).tolist()
                if at + self.left in merge.columns and first < last and places[first] == merge.rows.start + 1:
                    sources[first:last] = first
                    if self.left <= merge.columns.start < at + self.left:
                        cells = cells.clone().scatter(
                            first, block[0][str(merge.columns.start - self.left)][first]
                        )
                    merged.add(merge)
            frame = frame.with_columns(cells.gather(sources))
        if merged:
            self.note(f"{counted(len(merged), 'merged cell')} read for each row that it spans")
        return frame, places

    def _refuse_gaps(self, block: Block, wanted: Wanted) -> None:
        frame, places = block
        for at in sorted(set(wanted.used) - wanted.numbers):
            if (gaps := frame[str(at)].is_null()).any() and not gaps[0]:
                raise DataError(
                    f"{self.origin.name}, row {places[gaps.arg_max()]}: {shown(self.header[at])} is empty, "
                    "or merged with the cell above. Save the workbook as .xlsx, which tells the two apart."
                )

    def _read_outline(self, sheet: str) -> None:
        """Read a sheet's merges and extent first, as the reader aborts if it lacks memory for every cell."""
        if not self.parts or not self.parts.get(sheet):
            return
        try:
            outline = sheet_xml.outline_of(self.path, self.parts[sheet])
        except self.errors as error:
            raise self._unreadable(error) from None
        self.merges[sheet] = outline.merges
        if outline.rows * outline.columns > max(_ANY_SHEET, _SPARSEST * outline.filled):
            cells = " and ".join(dict.fromkeys((outline.lowest, outline.rightmost)))
            raise DataError(
                f"{self.origin.name}: the sheet {shown(sheet)} is nearly empty, but reaches {cells}. "
                "Delete any stray cell outside the table, or name another sheet with `sheet`."
            )

    def _top(self, sheet: str) -> Rows:
        self._read_outline(sheet)
        return self._load(sheet, dtypes="string").head(HEADER_WITHIN).fill_null("").rows()

    def _load(self, sheet: str, skip_rows: int = 0, **options: Any) -> pl.DataFrame:
        logger, quiet = logging.getLogger("fastexcel"), logging.NullHandler()  # it warns of each empty column
        logger.addHandler(quiet)
        try:
            loaded = self.book.load_sheet(sheet, header_row=None, skip_rows=skip_rows, **options)
            frame: pl.DataFrame = loaded.to_polars()
            self.left = min((column.absolute_index for column in loaded.selected_columns), default=0)
        except self.errors as error:
            raise self._unreadable(error) from None
        finally:
            logger.removeHandler(quiet)
        return frame.rename({name: str(position) for position, name in enumerate(frame.columns)})

    def _unreadable(self, error: BaseException) -> DataError:
        return DataError(
            f"{self.origin.name}: not a readable workbook ({reason(error)}). "
            "Save it again as .xlsx with no password, or as CSV."
        )
