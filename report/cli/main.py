"""The `signoff` command. Each subcommand imports what it needs, so that --help is quick."""

import gc
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from cyclopts import App, CycloptsError, Parameter

import signoff
from signoff.errors import OutputError, SignoffError
from signoff.report.cli import streams, terminal
from signoff.report.cli.init.command import init
from signoff.report.text import folder_name

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Model

CONFIG = Path("signoff.toml")
BAD_INPUT, OWN_FAULT, INTERRUPTED = 2, 70, 130
_ONLY_PRINT = ("plan", "schema")  # for these, output that is lost is work that is lost

app = App(
    name="signoff",
    version=signoff.__version__,
    help="Turn a classifier's scores, labels and costs into the report on which its deployment is approved.",
    help_epilogue=(
        "Exit status: 0 pass or no gates, 1 fail or a difference, 2 bad input, 3 inconclusive, "
        "70 a fault in signoff."
    ),
    default_parameter=Parameter(negative=(), negative_iterable=()),
    result_action="return_value",
)
app.command(init, version_flags=[])  # or --version would print signoff's, and write nothing


def _default_folder(model: "Model", draft: bool = False) -> Path:
    return Path("reports", folder_name(model.name), folder_name(model.version) + ("-draft" if draft else ""))


def _folder_to_write(config: Path, out: Path | None, draft: bool) -> Path:
    from signoff.inputs.config.file import read_config

    settings = read_config(config)
    out, policy = out or _default_folder(settings.model, draft), settings.policy
    if policy and policy.frozen and (config.parent / policy.frozen).resolve().parent == out.resolve():
        raise OutputError(f"{out} holds the report that the policy comes from. Give this one its own --out.")
    return out


def _report_folder(path: Path) -> Path:
    from signoff.inputs.config.file import read_config

    return _default_folder(read_config(path).model) if path.suffix == ".toml" else path


@app.command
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

        out = _folder_to_write(config, out, draft)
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


@app.command
def plan(
    *,
    max_risk: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    errors: int | None = None,
    true_risk: float | None = None,
    true_recall: float | None = None,
    true_precision: float | None = None,
    power: float | None = None,
    confidence: float = 0.95,
    sides: int = 1,
    coverage: float | None = None,
    prevalence: float | None = None,
    one_file: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Say how many cases a bound needs.

    Parameters
    ----------
    max_risk
        The error rate to show, such as 0.02.
    min_recall
        Or the recall to show, such as 0.9.
    min_precision
        Or the precision to show.
    errors
        How many errors to allow; none by default.
    true_risk
        The error rate that you expect, in place of --errors.
    true_recall
        The recall that you expect.
    true_precision
        The precision that you expect.
    power
        The chance of passing at the true value; 0.8 by default.
    confidence
        The confidence of the bound.
    sides
        1, or 2 for a two-sided interval.
    coverage
        The share of cases that are answered or flagged, to count cases in all.
    prevalence
        The share of positives, likewise.
    one_file
        The same rows will also choose the threshold.
    as_json
        Print JSON.
    """
    found = signoff.plan(
        max_risk,
        min_recall=min_recall,
        min_precision=min_precision,
        errors=errors,
        true_risk=true_risk,
        true_recall=true_recall,
        true_precision=true_precision,
        power=power,
        confidence=confidence,
        sides=sides,
        coverage=coverage,
        prevalence=prevalence,
        one_file=one_file,
    )
    print(json.dumps(asdict(found)) if as_json else found)


@app.command
def archive(folder: Path = CONFIG, /, *, to: Path = Path("archive"), attach: tuple[Path, ...] = ()) -> None:
    """File a finished report under its model and version. Nothing is ever overwritten.

    Parameters
    ----------
    folder
        The report's folder, or the configuration of a report in its default folder.
    to
        The archive.
    attach
        Another file to keep with it, such as the scan of a signed page.
    """
    from signoff.report.record.archive import archive as file_report

    filed = file_report(_report_folder(folder), to, attach)
    lines = [("Archived" if filed.is_new else "Already in", str(filed.revision))]
    lines += [
        ("Left out", f"{name}: no part of this report. --attach files it too.") for name in filed.left_out
    ]
    terminal.labelled(lines, {"Left out": "inconclusive"})


@app.command
def verify(path: Path = CONFIG, /, *, recompute: Path | None = None) -> int:
    """Check a report's folder, an archive or a lone PDF.

    Parameters
    ----------
    path
        What to check. A configuration stands for its default folder.
    recompute
        The configuration, to start again from the original data.
    """
    from signoff.report.record.verify import verify as check_all

    gc.enable()  # each PDF that is read leaves megabytes in cycles
    lines: list[tuple[str, str]] = []
    unchecked: dict[str, None] = {}
    for check in check_all(_report_folder(path), recompute):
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


@app.command
def history(
    archive: Path = Path("archive"), /, *, index: Path | None = None, ledger: Path | None = None
) -> None:
    """List the archived versions side by side, and write a page with their trend.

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
        terminal.table(model.name, model.table, model.note, below=3)
    if attempts:
        terminal.table(attempts.title, attempts.table)
    if models:
        versions.write_index(models, attempts, index)
        terminal.labelled([("Index", str(index))], {})


@app.command
def schema(of: Literal["config", "result", "policy"], /) -> None:
    """Print the JSON Schema of the configuration, result.json or policy.json."""
    from signoff.inputs.config.schema import Config
    from signoff.report.record.policy_file import PolicyFile
    from signoff.report.study.findings import Findings

    if of == "config":
        described = Config.model_json_schema()
    else:
        described = (Findings if of == "result" else PolicyFile).model_json_schema(mode="serialization")
    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=1))


def run(arguments: list[str]) -> int:
    """The exit status of the command with these arguments."""
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        terminal.say(f"{error} See `signoff --help`.")
    except SignoffError as error:
        terminal.say(str(error))
    except MemoryError:
        terminal.say("Out of memory. Set data.resolution, so that memory follows the grid and not the rows.")
    except UnicodeEncodeError as error:
        terminal.say(f"This locale ({error.encoding}) cannot name {error.object!r:.80}. Set PYTHONUTF8=1.")
    except KeyboardInterrupt:
        return INTERRUPTED
    except SystemExit:
        raise
    except BaseException as error:  # a panic in Polars is no Exception
        _own_fault(error)
        return OWN_FAULT
    return BAD_INPUT


def _own_fault(error: BaseException) -> None:
    if os.environ.get("SIGNOFF_TRACEBACK"):
        import traceback

        traceback.print_exception(error)
    terminal.say(
        f"A fault in signoff itself, and no verdict: {error!r:.200}. "
        "Please report it; SIGNOFF_TRACEBACK=1 shows where it happened."
    )


def main() -> NoReturn:
    streams.restart_for_unicode_paths()
    # A run is short and makes little cyclic garbage, so it is not worth looking for.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    (sys.stdout, printed), (sys.stderr, _) = streams.guarded(sys.stdout, 1), streams.guarded(sys.stderr, 2)
    status = run(sys.argv[1:])
    sys.stdout.flush()
    if printed.error:
        terminal.say(f"Could not print everything to standard output ({printed.error.strerror}).")
        status = BAD_INPUT if set(sys.argv[1:2]) & set(_ONLY_PRINT) else status
    gc.freeze()
    sys.exit(status)
