"""`signoff check`."""

from pathlib import Path
from typing import Literal

from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG, check_folder
from signoff.report.cli.workers import press_aside

_TONES = {"breached": "fail", "holds": "pass", "open": "inconclusive"}
_GATES_LISTED = 2  # all that a terminal has room for


def check(
    data: str,
    /,
    *,
    config: Path = CONFIG,
    policy: Path | None = None,
    archive: Path | None = None,
    time: str | None = None,
    every: Literal["month", "week"] | None = None,
    period: str | None = None,
    as_of: str | None = None,
    out: Path | None = None,
    no_pdf: bool = False,
) -> int:
    """Judge the archived policy on rows from service, period by period.

    Exits with 1 if the last period that can be judged is breached.

    Parameters
    ----------
    data
        A file of scores, with labels where they are known; or a glob in quotes.
    config
        The configuration of the sign-off.
    policy
        A policy.json, or its folder; by default the archived one of the configured version.
    archive
        Where to look for that; by default archive.
    time
        The column of dates, if the configuration names none or another.
    every
        The length of a period; by default a month.
    period
        Take all the rows as one batch, with this name.
    as_of
        The day of the labels, from which label_delay counts back; by default the last time in the rows.
    out
        The folder to write to; by default checks/NAME/VERSION.
    no_pdf
        Write everything but the PDF.
    """
    with press_aside(with_pdf=not no_pdf) as press, terminal.progress() as progress:
        from signoff.report import api, writer
        from signoff.report.record.folder import EARLIER, replacing
        from signoff.report.record.manifest import HTML, PDF
        from signoff.report.render.messages import Wording

        out = out or check_folder(config)
        with replacing(out) as staged:
            writer.refuse_sign_off(out)
            kept = set(out.glob(f"{EARLIER}/*"))
            result = api.check(
                data,
                config,
                policy=policy,
                archive=archive,
                time=time,
                every=every,
                period=period,
                as_of=as_of,
                progress=progress,
            )
            progress("Drawing and laying out")
            names = writer.write_into(staged, result.contents, with_pdf=not no_pdf, press=press)
    wording = Wording(result.contents.record)
    terminal.labelled(wording.in_brief(), {"Status": _TONES.get(result.status), "Warning": "inconclusive"})
    if not wording.record.targets:
        table, left_out = wording.parts[0].table_of_periods(_GATES_LISTED, compact=True)
        terminal.table("", table, (left_out + " " + wording.names["words"].not_listed()).strip())
    lines = [("Check", str(out / name)) for name in names if name in (PDF, HTML)]
    lines += [("Set aside", f"the earlier check, in {path}") for path in set(out.glob(f"{EARLIER}/*")) - kept]
    terminal.labelled(lines, {})
    return result.exit_status
