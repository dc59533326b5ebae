"""`signoff report`."""

from pathlib import Path

from signoff.report.cli import terminal
from signoff.report.cli.places import CONFIG, folder_to_write


def report(
    config: Path = CONFIG,
    /,
    *,
    out: Path | None = None,
    no_pdf: bool = False,
    draft: bool = False,
) -> int:
    """Choose a policy, judge it, and write the report.

    Parameters
    ----------
    config
        The configuration.
    out
        The folder to write to; by default reports/NAME/VERSION.
    no_pdf
        Write everything but the PDF.
    draft
        Explore, only counting the test rows. Gives no verdict.
    """
    from signoff.report.render.painter import painting_aside

    with painting_aside() as painter, terminal.progress() as progress:
        from signoff.report.api import evaluate
        from signoff.report.record.folder import EARLIER, replacing
        from signoff.report.record.ledger import LEDGER_NAME
        from signoff.report.record.manifest import HTML, PDF
        from signoff.report.render.messages import in_brief

        out = folder_to_write(config, out, draft)
        with replacing(out) as staged:
            kept = set(out.glob(f"{EARLIER}/*"))
            result = evaluate(
                config=config, draft=draft, ledger=config.parent / LEDGER_NAME, progress=progress
            )
            names = result.write_into(staged, with_pdf=not no_pdf, painter=painter, progress=progress)
    lines = in_brief(result) + [("Report", str(out / name)) for name in names if name in (PDF, HTML)]
    lines.append(("Beside it", ", ".join(name for name in names if name not in (PDF, HTML))))
    lines += [
        ("Set aside", f"the earlier report, in {path}") for path in set(out.glob(f"{EARLIER}/*")) - kept
    ]
    terminal.labelled(lines, {"Verdict": result.verdict, "Warning": "inconclusive"})
    return result.exit_status
