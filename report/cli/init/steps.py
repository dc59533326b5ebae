"""The steps of `signoff init`: show the columns, ask, write, and try the result on the data."""

import os
import shlex
import sys
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from signoff.errors import DataError, OutputError
from signoff.inputs.config.file import check_config
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed, printable
from signoff.inputs.preview import MAX_VALUES, ColumnPreview, Preview
from signoff.inputs.rows.load import read_dataset
from signoff.phrases import counted
from signoff.report.cli import terminal
from signoff.report.cli.init.glance import default_name, preview_of
from signoff.report.cli.init.options import in_terms_of_options
from signoff.report.cli.init.questions import Interview
from signoff.report.cli.init.toml_text import as_toml
from signoff.report.ledger import LEDGER_NAME

_SHOWN_COLUMNS = 60


def run(data: Path, out: Path, options: dict[str, Any]) -> None:
    if os.path.lexists(out):
        raise OutputError(f"{printable(out)} exists already. Edit it, or give --out another name.")
    console = terminal.console(stderr=True)
    with in_terms_of_options():
        found = preview_of(data, options)
    _show(console, data, found)

    interview = Interview(options, found, console if sys.stdin and sys.stdin.isatty() else None)
    answers = interview.conduct(default_name(data))
    answers["validation" if "test" in answers else "file"] = _relative(data, out)
    if "test" in answers:
        answers["test"] = _relative(Path(answers["test"]), out)
    text = as_toml(answers)
    config = check_config(tomllib.loads(text, parse_float=Decimal), "options")
    _write(out, text)
    if _merge_ledgers_by_union(out.parent / ".gitattributes"):
        console.print("Added a line to .gitattributes, so that git keeps both branches' runs in the ledger.")

    argument = "" if out == Path("signoff.toml") else f" {shlex.quote(str(out))}"
    following = f"signoff report{argument}"
    if "test" in answers or config.data.divider:
        following += " --draft, which only counts the test rows; then the same without --draft"
    elif _needs_test_rows(config):
        following = (
            "in [data], set `test_share = 0.5`, or give `validation` and `test` in place of `file`. "
            "Without separate test rows these gates cannot pass, and a report would spend the rows. "
            f"Then: {following} --draft"
        )
    console.print(printable(f"Wrote {out}. Next: {following}"), soft_wrap=True)
    try:
        for own in (config.by_target().values() or [config]) if found.whole else ():
            read_dataset(own, out.parent, draft=True)
    except DataError as error:  # the answers are kept: the fault is in the data
        console.print(Text(f"First put this right. {error}", "yellow"), soft_wrap=True)


def _needs_test_rows(config: Config) -> bool:
    """Some gates, and all on weighted or clustered rows, cannot be shown on rows that choose the policy."""
    return any(
        not (gate.is_free_of_policy or (own.design.plain_rows and gate.certifiable(own.prices)))
        for own in config.by_target().values() or [config]
        for gate in own.gates
    )


def _show(console: Console, data: Path, found: Preview) -> None:
    rows = ("" if found.whole else "the first ") + counted(found.rows, "row")
    table = Table("Column", "Values", "Empty", box=None, header_style="bold")
    for column in table.columns:
        column.overflow = "fold"
    for seen in found.columns[:_SHOWN_COLUMNS]:
        table.add_row(Text(printable(seen.name)), Text(_values(seen)), f"{seen.empty or ''}")
    console.print(f"{printable(data)}: {rows}\n", table, sep="")
    if hidden := found.columns[_SHOWN_COLUMNS:]:
        console.print(f" and {counted(len(hidden), 'more column')}")
    console.print()


def _values(column: ColumnPreview) -> str:
    """Sorted, so that no column's values line up with another's."""
    if column.numeric and len(column.values) > 10 and column.low <= column.high:
        return f"numbers from {column.low:.6g} to {column.high:.6g}"
    values = sorted(column.values)
    return listed(values, 10) if column.complete else f"over {MAX_VALUES} texts, such as {listed(values[:2])}"


def _relative(path: Path, out: Path) -> str:
    absolute = path.expanduser().parent.resolve() / path.name
    try:
        return Path(os.path.relpath(absolute, out.parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return absolute.as_posix()


def _merge_ledgers_by_union(path: Path) -> bool:
    """Add git's rule for the ledger, and say whether it was missing."""
    line = f"{LEDGER_NAME} merge=union".encode()
    try:
        with path.open("a+b") as file:
            file.seek(0)
            content = file.read()
            if line.split() in map(bytes.split, content.splitlines()):
                return False
            file.write((b"" if content[-1:] in (b"", b"\n") else b"\n") + line + b"\n")
    except OSError as error:
        raise OutputError(
            f"{printable(path)}: {error.strerror}. The configuration is written; add `{line.decode()}` there."
        ) from None
    return True


def _write(out: Path, text: str) -> None:
    try:
        content = text.encode()
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as file:
            file.write(content)
    except UnicodeError:
        raise OutputError("A name or a path is not valid Unicode. Rename it.") from None
    except OSError as error:
        raise OutputError(f"{printable(out)}: {error.strerror}. Give --out another path.") from None
