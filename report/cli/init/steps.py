"""The steps of `signoff init`: show the columns, ask, write, and try the result on the data."""

import os
import shlex
import sys
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from signoff.errors import DataError, OutputError, SignoffError
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed, printable, shown
from signoff.inputs.preview import MAX_VALUES, ColumnPreview, Preview
from signoff.inputs.rows.load import has_test_rows, read_dataset
from signoff.inputs.rows.unused import names_an_entity
from signoff.phrases import counted
from signoff.report.cli import terminal
from signoff.report.cli.init.glance import default_name, preview_of
from signoff.report.cli.init.options import in_terms_of_options
from signoff.report.cli.init.questions import Interview
from signoff.report.cli.init.toml_text import as_config, as_toml
from signoff.report.cli.places import CONFIG
from signoff.report.intake import caps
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
    _make_folder(out)
    if found.whole and (cluster := _evident_cluster(answers, out)):
        answers["cluster"] = cluster
        console.print(Text(f"The values in {shown(cluster)} recur, so it is the cluster."), soft_wrap=True)
    config = as_config(answers)
    is_whole = not ("test" in answers or config.data.divider)
    if is_whole and not config.has_certificates and (config.data.cluster or not config.data.count):
        answers["test_share"] = Decimal("0.5")
        config = as_config(answers)
    answers = _fitting_caps(config, out) | answers
    _write(out, as_toml(answers))
    if _merge_ledgers_by_union(out.parent / ".gitattributes"):
        console.print("Added a line to .gitattributes, so that git keeps both branches' runs in the ledger.")

    argument = "" if out == CONFIG else f" {shlex.quote(str(out))}"
    following = f"signoff report{argument}"
    if "test" in answers or config.data.divider:
        following += " --draft, which only counts the test rows; then the same without --draft"
    console.print(printable(f"Wrote {out}. Next: {following}"), soft_wrap=True)
    try:
        for own in (config.by_target().values() or [config]) if found.whole else ():
            related = _related_column(own, out)
            if related and own.gates:
                raise DataError(
                    f"The values in {shown(related)} recur. In [data], name the column that ties rows "
                    "together as `cluster`; or, if each row is a separate case, set cluster = false."
                )
    except DataError as error:  # the answers are kept: the fault is in the data
        console.print(Text(f"First put this right. {error}", "yellow"), soft_wrap=True)


def _fitting_caps(config: Config, out: Path) -> dict[str, Any]:
    """Return the caps that the gates need and no option gave, with values that fit the rows."""
    keys: dict[str, Any] = {}
    with suppress(SignoffError):  # a fault in the data is named once the answers are safe
        for own in config.by_target().values() or [config]:
            if own.missing_caps:
                keys = caps.fitting(own, read_dataset(own, out.parent, draft=False)) | keys
    return keys


def _evident_cluster(answers: dict[str, Any], out: Path) -> str | None:
    """Return an unused column that names an entity that recurs, if the settings allow it as the cluster."""
    with suppress(SignoffError):  # a fault in the data is named once the answers are safe
        config = as_config(answers)
        own = next(iter(config.by_target().values()), config)
        related = _related_column(own, out)
        if related and names_an_entity(related):
            return as_config(answers | {"cluster": related}).data.cluster or None
    return None


def _related_column(config: Config, out: Path) -> str | None:
    """Check the rows, and return an unused column that shows related ones. Separate test rows stay unread."""
    draft = not config.fixes_policy or has_test_rows(config)
    return read_dataset(config, out.parent, draft=draft).doubts.related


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
    """Describe a column's values. They are sorted, so that none line up with another column's."""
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


def _make_folder(out: Path) -> None:
    """Make the configuration's folder.

    The data's paths lead through it, so it must exist before they are read.
    """
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{printable(out)}: {error.strerror}. Give --out another path.") from None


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
        with out.open("xb") as file:
            file.write(content)
    except UnicodeError:
        raise OutputError("A name or a path is not valid Unicode. Rename it.") from None
    except OSError as error:
        raise OutputError(f"{printable(out)}: {error.strerror}. Give --out another path.") from None
