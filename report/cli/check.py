"""`signoff check`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from signoff.report.cli import terminal
from signoff.report.cli.places import check_folder
from signoff.report.cli.workers import press_aside

_TONES = {"breached": "fail", "holds": "pass", "at-risk": "inconclusive"}
_GATES_LISTED = 2  # all that a terminal has room for


def check(
    data: str,
    /,
    *,
    config: Path | None = None,
    policy: Path | None = None,
    archive: Path | None = None,
    time: str | None = None,
    every: Literal["week", "month", "quarter"] | None = None,
    period: str | None = None,
    as_of: str | None = None,
    sampled: Annotated[bool | None, Parameter(negative="--no-sampled")] = None,
    out: Path | None = None,
    no_pdf: bool = False,
) -> int:
    """Judge the archived policy on rows from service, period by period.

    Exits with 1 from a breach until a period holds again.

    Parameters
    ----------
    data
        A file of scores, with labels where they are known; or a glob in quotes.
    config
        The configuration; by default signoff.toml, or the sign-off's own settings if that is not here.
    policy
        A policy.json, or its folder; by default the archived one of the configured version.
    archive
        Where to look for that, and for earlier checks; by default archive.
    time
        The column of dates, if the configuration names none or another.
    every
        The length of a period; by default a month.
    period
        Take all the rows as one batch, with this name.
    as_of
        The day of the labels, from which label_delay counts back; by default the last time in the rows.
    sampled
        The rows were sampled as the sign-off's were. --no-sampled says that they were not.
    out
        The folder to write to; by default checks/NAME/VERSION.
    no_pdf
        Write everything but the PDF.
    """
    with press_aside(with_pdf=not no_pdf) as press, terminal.progress() as progress:
        from signoff.report import api, writer
        from signoff.report.intake.service import configured_for
        from signoff.report.record.folder import EARLIER, replacing
        from signoff.report.record.manifest import HTML, PDF
        from signoff.report.render.messages import Wording

        out = out or check_folder(configured_for(config, policy, archive)[0].settings.model)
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
                sampled=sampled,
                progress=progress,
            )
            progress("Drawing and laying out")
            names = writer.write_into(staged, result.contents, with_pdf=not no_pdf, press=press)
    wording = Wording(result.contents.record)
    tone = "fail" if result.exit_status else _TONES.get(result.status)
    terminal.labelled(wording.in_brief(), {"Status": tone, "Warning": "inconclusive"})
    if not wording.record.targets:
        table, left_out = wording.parts[0].table_of_periods(_GATES_LISTED, compact=True)
        terminal.table("", table, (left_out + " " + wording.names["words"].not_listed()).strip())
    lines = [("Check", str(out / name)) for name in names if name in (PDF, HTML)]
    lines += [("Set aside", f"the earlier check, in {path}") for path in set(out.glob(f"{EARLIER}/*")) - kept]
    terminal.labelled(lines, {})
    return result.exit_status
