"""`signoff report`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from signoff.errors import ConfigError
from signoff.report.cli import terminal
from signoff.report.cli.init.options import NO_OPTIONS, Options, in_terms_of_options
from signoff.report.cli.places import CONFIG, default_folder, folder_to_write
from signoff.report.render.press import press_aside
from signoff.report.text import listed

if TYPE_CHECKING:
    from signoff.report.result import Result

_Judge: TypeAlias = Callable[[Callable[[str], None]], "Result"]  # takes what shows the progress


def report(
    source: Path = CONFIG,
    /,
    *,
    out: Path | None = None,
    no_pdf: bool = False,
    draft: bool = False,
    options: Options = NO_OPTIONS,
) -> int:
    """Choose a policy, judge it, and write the report.

    Given a file of scores and labels, it needs no configuration and keeps no ledger.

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
    """
    with press_aside(with_pdf=not no_pdf) as press, terminal.progress() as progress:
        from signoff.report.cli import first_look
        from signoff.report.record.folder import EARLIER, replacing
        from signoff.report.record.manifest import HTML, PDF

        configured = first_look.is_configuration(source)
        prepare = _from_configuration if configured else _from_data
        out, judge = prepare(source, options, out, draft)
        with replacing(out) as staged:
            kept = set(out.glob(f"{EARLIER}/*"))
            result = judge(progress)
            names = result.write_into(staged, with_pdf=not no_pdf, press=press, progress=progress)
    lines = result.in_brief()
    lines += [("Report", str(out / name)) for name in names if name in (PDF, HTML)]
    lines.append(("Beside it", listed([name for name in names if name not in (PDF, HTML)], 8)))
    lines += [
        ("Set aside", f"the earlier report, in {path}") for path in set(out.glob(f"{EARLIER}/*")) - kept
    ]
    if not configured:
        lines.append(("Next", first_look.way_on(source, options.given())))
    terminal.labelled(lines, {"Verdict": result.verdict, "Warning": "inconclusive"})
    return result.exit_status


def _from_configuration(config: Path, options: Options, out: Path | None, draft: bool) -> tuple[Path, _Judge]:
    from signoff.report.api import evaluate
    from signoff.report.record.ledger import LEDGER_NAME

    if key := next(iter(options.given()), None):
        raise ConfigError(
            f"--{key.replace('_', '-')} applies only to a data file, as in `signoff report scores.csv`. "
            f"Give one, or set it in {config}."
        )
    ledger = config.parent / LEDGER_NAME
    return folder_to_write(config, out, draft), lambda progress: evaluate(
        config=config, draft=draft, ledger=ledger, progress=progress
    )


def _from_data(data: Path, options: Options, out: Path | None, draft: bool) -> tuple[Path, _Judge]:
    from signoff.report.api import evaluate
    from signoff.report.cli import first_look

    with in_terms_of_options():
        config = first_look.configured(data, options.given())

    @in_terms_of_options()
    def judge(progress: Callable[[str], None]) -> "Result":
        return evaluate(config=config, draft=draft, progress=progress)

    return out or default_folder(config.model, draft), judge
