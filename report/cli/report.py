"""`signoff report`."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.errors import ConfigError
from signoff.report.cli import terminal
from signoff.report.cli.init.options import NO_OPTIONS, Options, in_terms_of_options
from signoff.report.cli.places import CONFIG, default_folder, folder_to_write
from signoff.report.cli.workers import press_aside
from signoff.report.text import listed

if TYPE_CHECKING:
    from signoff.report.intake.run import Configured


def report(
    source: Path = CONFIG,
    /,
    *,
    out: Path | None = None,
    no_pdf: bool = False,
    draft: bool = False,
    candidate: list[str] | None = None,
    options: Options = NO_OPTIONS,
) -> int:
    """Choose a policy, judge it, and write the report.

    Given a file of scores and labels, it needs no configuration. With gates, it keeps a ledger in the
    working folder.

    Parameters
    ----------
    source
        The configuration, or the data.
    out
        The folder to write to; by default reports/NAME/VERSION.
    no_pdf
        Write everything but the PDF.
    draft
        Explore, only counting the test rows. Gives no verdict.
    candidate
        With --draft, a column of scores to compare on the validation rows; once for each.
        It prints one table, and writes no report.
    """
    if candidate:
        return _compare(source, options, candidate, draft=draft, out=out)
    with press_aside(with_pdf=not no_pdf) as press, terminal.progress() as progress:
        from signoff.report.cli import first_look
        from signoff.report.intake.labels import open_row_lines
        from signoff.report.record.folder import EARLIER, replacing
        from signoff.report.record.manifest import HTML, PDF
        from signoff.report.result import Result
        from signoff.report.running import signing_off
        from signoff.report.writer import write_into

        has_configuration = first_look.is_configuration(source)
        prepare = _from_configuration if has_configuration else _from_data
        configured, out, ledger = prepare(source, options, out, draft)
        # The ledger stays open until the report is in place, so that a run with no report spends no rows.
        with ExitStack() as ledger_open, replacing(out) as staged:
            kept = set(out.glob(f"{EARLIER}/*"))
            with nullcontext() if has_configuration else in_terms_of_options():
                judging = signing_off(configured, None, draft=draft, ledger=ledger, progress=progress)
                contents = ledger_open.enter_context(judging)
            names = write_into(staged, contents, with_pdf=not no_pdf, press=press, progress=progress)
    result = Result.of(contents)
    lines = result.in_brief() + open_row_lines(result.open_rows)
    lines += [("Report", str(out / name)) for name in names if name in (PDF, HTML)]
    lines.append(("Beside it", listed([name for name in names if name not in (PDF, HTML)], 8)))
    lines += [
        ("Set aside", f"the earlier report, in {path}") for path in set(out.glob(f"{EARLIER}/*")) - kept
    ]
    if not has_configuration:
        lines.append(("Next", first_look.way_on(source, options.given(), ledger, draft=draft)))
    terminal.labelled(lines, {"Verdict": result.verdict, "Warning": "inconclusive"})
    return result.exit_status


def _compare(source: Path, options: Options, columns: list[str], *, draft: bool, out: Path | None) -> int:
    from signoff.report import candidates
    from signoff.report.cli import first_look

    if not draft:
        raise ConfigError("--candidate needs --draft, since the test rows must not choose the model.")
    if out:
        raise ConfigError("--candidate prints one table and writes no report. Leave out --out.")
    has_configuration = first_look.is_configuration(source)
    prepare = _from_configuration if has_configuration else _from_data
    configured, _, ledger = prepare(source, options, None, draft)
    with terminal.progress() as progress, nullcontext() if has_configuration else in_terms_of_options():
        drafts = candidates.drafts(columns, configured, None, ledger, progress)
    terminal.table("", *candidates.in_brief(drafts))
    return 0


def _from_configuration(
    config: Path, options: Options, out: Path | None, draft: bool
) -> tuple["Configured", Path, Path | None]:
    """Return the configuration, the folder to write to, and the ledger."""
    from signoff.report.intake.run import Configured
    from signoff.report.ledger import LEDGER_NAME

    if key := next(iter(options.given()), None):
        raise ConfigError(
            f"--{key.replace('_', '-')} applies only to a data file, as in `signoff report scores.csv`. "
            f"Give one, or set it in {config}."
        )
    configured = Configured.of(config)
    return configured, folder_to_write(config, configured.settings, out, draft), config.parent / LEDGER_NAME


def _from_data(
    data: Path, options: Options, out: Path | None, draft: bool
) -> tuple["Configured", Path, Path | None]:
    from signoff.report.cli import first_look
    from signoff.report.intake.run import Configured
    from signoff.report.ledger import LEDGER_NAME

    with in_terms_of_options():
        config = first_look.configured(data, options.given())
    ledger = Path(LEDGER_NAME) if config.gates else None
    return Configured.of(config), out or default_folder(config.model, draft), ledger
