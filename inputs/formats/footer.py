"""Refuses a row of totals or other summaries at the foot of a table, which could pass for a case."""

import re
from collections.abc import Callable, Iterator

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.column import Origin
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


def without_footer(read: Callable[[], Iterator[Block]], origin: Origin, scores: set[int]) -> Iterator[Block]:
    """The blocks, each held back until the next has come. They must hold every column."""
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
    for place, column, word in (
        suspects[:1] if len({each[0] for each in suspects}) == _LAST_ROWS else suspects
    ):
        if not _is_a_case(read(), place, column, word, scores):
            raise DataError(
                f"{origin.name}, {origin.unit} {place}: this looks like a summary of the rows above it "
                f"({shown(word.strip())}), not a case. Remove it, and any other such row. If it is a case, "
                "move it up."
            )


def _is_a_case(blocks: Iterator[Block], place: int, column: str, word: str, scores: set[int]) -> bool:
    """Whether other rows have the word too; or it is somebody's name, beside a score that is no extreme."""
    above, own = [], None
    for frame, places in blocks:
        if frame[column].cast(pl.String).filter(places != place).eq(word).any():
            return True
        if scores and _tidy(word) in _NAMES_TOO:
            numbers = (
                frame[str(min(scores))].cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
            )
            above.append(numbers.filter(places < place))
            own = numbers.filter(places == place).first() if place in places else own
    known = pl.concat(above).drop_nulls().drop_nans().to_numpy() if above else ()
    if not isinstance(own, float) or not len(known):
        return False
    extreme = known.max() if _tidy(word) == "max" else known.min()  # type: ignore[union-attr]
    return bool(abs(own - extreme) > 0.02 * (max(known) - min(known)))
