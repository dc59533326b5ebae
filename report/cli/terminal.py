"""What the command prints. Rich never reads users' text as markup here."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING

from signoff.report.text import beside_labels, visible

if TYPE_CHECKING:
    from rich.console import Console

    from signoff.report.render.view import TableView

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_QUIET_STEPS = 30  # a step is a phase of the work, or a few megabytes read


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    for line in message.split("\n"):
        print(f"signoff: {visible(line)}", file=sys.stderr)


def labelled(lines: Iterable[tuple[str, str]], tones: dict[str, str | None]) -> None:
    """Print lines beside their labels. `tones` colours some, by label, as a pass, a fail or inconclusive."""
    if not sys.stdout.isatty():
        print(beside_labels(lines))
        return
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in lines:
        grid.add_row(label, visible(text), style=_COLOURS.get(tones.get(label) or ""))
    console().print(grid)


def table(title: str, shown: "TableView", note: str = "") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from signoff.report.render.markup import plain

    heading = Text(visible(title), "bold") if title else None
    grid = Table(title=heading, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for head, (align, _) in zip(shown.head, shown.columns, strict=True):
        grid.add_column(plain(head), justify="right" if align == "r" else "left", overflow="fold")
    for row in shown.rows:
        texts = []
        for cell in row.cells:
            under = "".join(f"\n{part}" for part in plain(cell.note).split(", ") if part)
            texts.append(
                Text.assemble(
                    (plain(cell.text), _COLOURS.get(cell.style.rpartition(" ")[2], "")), (under, "dim")
                )
            )
        grid.add_row(*texts)
    console().print(grid)
    if note:
        print(plain(note))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows each step.

    A terminal gets a spinner. A log gets lines of text, once the data have proved large.
    """
    if sys.stderr.isatty():
        from rich.text import Text

        with console(stderr=True).status("Starting") as status:
            yield lambda step: status.update(Text(visible(step)))
        return
    steps, phase = count(1), ""

    def log(step: str) -> None:
        nonlocal phase
        number, (earlier, phase) = next(steps), (phase, step.partition(":")[0])
        if number >= _QUIET_STEPS and (phase != earlier or number % _QUIET_STEPS == 0):
            say(step)

    yield log
