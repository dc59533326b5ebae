"""The commands on stored reports: `archive`, `verify` and `history`."""

import gc
from pathlib import Path

from signoff.errors import SignoffError
from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG, report_folder


def archive(folder: Path = CONFIG, /, *, to: Path = Path("archive"), attach: tuple[Path, ...] = ()) -> None:
    """File a report under its model and version, or a check beside it. Nothing is ever overwritten.

    Parameters
    ----------
    folder
        The report's or the check's folder, or the configuration of a report in its default folder.
    to
        The archive.
    attach
        Another file to keep with it, such as the scan of a signed page.
    """
    from signoff.report.archive.filing import archive as file_report
    from signoff.report.ledger import LEDGER_NAME
    from signoff.report.render import history as versions

    filed = file_report(report_folder(folder), to, attach)
    lines = [("Archived" if filed.is_new else "Already in", str(filed.revision))]
    lines += [
        ("Left out", f"{name}: no part of this report. --attach files it too.") for name in filed.left_out
    ]
    try:
        if filed.is_new or not (to / versions.INDEX).exists():
            ledger = folder.with_name(LEDGER_NAME) if folder.suffix == ".toml" else Path(LEDGER_NAME)
            versions.refresh(to, versions.attempts(ledger if ledger.is_file() else None))
    except SignoffError as error:  # the report is filed all the same
        terminal.say(f"The archive's page was not refreshed. {error}")
    terminal.labelled(lines, {"Left out": "inconclusive"})


def verify(path: Path = CONFIG, /, *, recompute: Path | None = None) -> int:
    """Verify the folder of a report or a check, an archive or a lone PDF.

    Parameters
    ----------
    path
        What to check. A configuration stands for its default folder.
    recompute
        The configuration, to start again from the original data.
    """
    from signoff.report.auditing import verify as check_all

    gc.enable()  # each PDF that is read leaves megabytes in cycles
    lines: list[tuple[str, str]] = []
    unchecked: dict[str, None] = {}
    for check in check_all(report_folder(path), recompute):
        lines.append(("Differs" if check.differences else "Verified", str(check.path)))
        unchecked |= dict.fromkeys(check.unchecked)
        for difference in check.differences:
            terminal.say(f"{check.path}: {difference}")
    differs = any(label == "Differs" for label, _ in lines)
    lines += [("Checked", "; ".join(check.checked))] if len(lines) == 1 and check.checked else []
    terminal.labelled(
        lines + [("Not checked", text) for text in unchecked], {"Verified": "pass", "Differs": "fail"}
    )
    return int(differs)


def history(
    archive: Path = Path("archive"), /, *, index: Path | None = None, ledger: Path | None = None
) -> None:
    """Say which version is approved and how it fares in service, and write that as a page.

    Parameters
    ----------
    archive
        The archive.
    index
        The page to write; by default index.html in the archive.
    ledger
        The ledger whose attempts to list; by default signoff-ledger.jsonl, if it is here.
    """
    from signoff.report.render import history as versions

    index = index or archive / versions.INDEX
    attempts = versions.attempts(ledger)
    models = versions.history(archive, index, may_be_empty=attempts is not None)
    for model in models:
        lines, table, note = model.in_brief()
        terminal.labelled(lines, {"Status": model.tone})
        terminal.table("", table, note)
        if comparison := model.comparison:
            terminal.table("Side by side", comparison)
    if attempts:
        terminal.table(attempts.title, attempts.table)
    if models:
        versions.write_index(models, attempts, index)
        terminal.labelled([("Index", str(index))], {})
