"""What the command prints. Rich never reads users' text as markup here."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING

from signoff.report.text import plain, visible

if TYPE_CHECKING:
    from rich.console import Console

    from signoff.report.view import Table

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_QUIET_SECONDS = 3


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def complain(message: str) -> None:
    for line in message.split("\n"):
        print(f"signoff: {visible(plain(line))}", file=sys.stderr)


def labelled(lines: Iterable[tuple[str, str]], tones: dict[str, str | None]) -> None:
    """`tones` colours the lines that have these labels as a pass, a fail or inconclusive."""
    if not sys.stdout.isatty():
        for label, text in lines:
            print(f"{label:<11} {visible(text)}")
        return
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in lines:
        grid.add_row(label, visible(text), style=_COLOURS.get(tones.get(label) or ""))
    console().print(grid)


def table(title: str, shown: "Table") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    grid = Table(title=Text(plain(title), "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for head, (align, _) in zip(shown.head, shown.columns, strict=True):
        grid.add_column(head, justify="right" if align == "r" else "left", overflow="fold")
    for row in shown.rows:
        grid.add_row(
            *(
                Text.assemble(
                    (plain(cell.text), _COLOURS.get(cell.style.rpartition(" ")[2], "")),
                    (cell.note and f"\n{cell.note}", "dim"),
                )
                for cell in row.cells
            )
        )
    console().print(grid, width=None if sys.stdout.isatty() else 140, crop=False)
    if shown.note:
        print(shown.note)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal. In a log, a line for each step once the work has proved long."""
    if sys.stderr.isatty():
        from rich.text import Text

        with console(stderr=True).status("Starting") as status:
            yield lambda step: status.update(Text(visible(step)))
        return
    due = monotonic() + _QUIET_SECONDS

    def log(step: str) -> None:
        nonlocal due
        if monotonic() > due:
            due = monotonic() + 1
            complain(step)

    yield log
