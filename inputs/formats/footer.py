"""Refuses a row of totals or other summaries at the foot of a table, which could pass for a case."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
from signoff.inputs.columns.texts import as_numbers
from signoff.inputs.formats.table import Block
from signoff.inputs.messages import shown

_SUMMARY = re.compile(
    r"((grand|sub|overall|column)[ -]?)?(totals?|sum|max(imum)?|min(imum)?|mean|average|avg|median|count)"
    r"( (of|score|rows|cases|all)\b.{0,20})?|overall|all|summary|std|stdev|std dev"
    r"|summe|gesamt(summe|ergebnis)?|ergebnis|mittelwert|durchschnitt|moyenne|somme|total général"
    r"|total general|promedio|suma|totale|totaal|итого|всего|合计|总计|合計|総計|平均值?|합계"
)
_NAMES_TOO = ("max", "min")
_LAST_ROWS = 10
_ROUNDING = 0.02  # of the scores' range: how far a footer's maximum may be from theirs


def without_footer(read: Callable[[], Iterator[Block]], origin: Origin, scores: set[int]) -> Iterator[Block]:
    """Yield the blocks, each held back until the next has come. They must hold every column."""
    held = None
    for block in read():
        if len(block[1]):
            if held:
                yield held
            held = block
    if held:
        _refuse_summary(held, read, origin, scores)
        yield held


def _tidy(cell: str) -> str:
    return cell.strip(" \t:=*()[]-_").lower()


def _refuse_summary(
    last: Block, read: Callable[[], Iterator[Block]], origin: Origin, scores: set[int]
) -> None:
    frame, places = last
    suspects: list[tuple[int, str, str]] = []  # the place, the column and its word
    for row, place in zip(frame.tail(_LAST_ROWS).reverse().iter_rows(named=True), places[::-1], strict=False):
        words = {name: cell for name, cell in row.items() if isinstance(cell, str) and len(cell) < 50}
        found = [(int(place), name, cell) for name, cell in words.items() if _SUMMARY.fullmatch(_tidy(cell))]
        if not found:
            break
        suspects += found
    for place, column, word in {each[1:]: each for each in reversed(suspects)}.values():
        if not _is_a_case(read(), place, column, word, scores):
            raise DataError(
                f"{origin.name}, {origin.unit} {place}: this looks like a summary of the rows above it "
                f"({shown(word.strip())}), not a case. Remove it, and any other such row. If it is a case, "
                "move it up."
            )


def _is_a_case(blocks: Iterator[Block], place: int, column: str, word: str, scores: set[int]) -> bool:
    """Say whether the word is one of its column's categories, or somebody's name."""
    score = pl.col(str(min(scores))).cast(pl.String) if scores else pl.lit(None, pl.String)
    rows = pl.concat(
        frame.select(word=pl.col(column).cast(pl.String), score=score, place=places)
        for frame, places in blocks
    )
    words = rows["word"].replace("", None).drop_nulls()
    recurs = (words == word).sum() > 1
    if _tidy(word) not in _NAMES_TOO:  # among ids, a word that recurs marks subtotals
        return recurs and words.filter(words != word).is_duplicated().any()
    if recurs or not scores:
        return True
    numbers, is_above = as_numbers(rows["score"]).to_numpy(), rows["place"].to_numpy() < place
    above, own = numbers[is_above & np.isfinite(numbers)], numbers[~is_above][0]
    if not len(above):
        return False
    extreme = above.max() if _tidy(word) == "max" else above.min()
    return bool(abs(own - extreme) > _ROUNDING * np.ptp(above))
