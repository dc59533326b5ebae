"""The commands and their exit statuses. Each imports what it needs, so that --help is quick."""

import json
import os
from typing import Literal

from cyclopts import App, CycloptsError, Parameter

import signoff
from signoff.errors import SignoffError
from signoff.report.cli import terminal
from signoff.report.cli.check import check
from signoff.report.cli.init.command import init
from signoff.report.cli.plan import plan
from signoff.report.cli.report import report
from signoff.report.cli.sample import sample
from signoff.report.cli.stored import archive, history, verify

BAD_INPUT, OWN_FAULT, INTERRUPTED = 2, 70, 130

EXAMPLES = {
    "init": ['init validation.csv --test test.csv --false-negative 5 --gate "recall>=0.8"'],
    "report": [
        "report scores.csv",
        'report scores.csv --threshold 0.4 --gate "recall>=0.8"',
        "report signoff.toml --draft --candidate forest --candidate boosted",
    ],
    "sample": ["sample signoff.toml"],
    "check": ["check service.csv --time day --every month"],
    "plan": ["plan --min-recall 0.9 --true-recall 0.95 --prevalence 0.01"],
    "archive": ["archive reports/churn/1 --attach signed.pdf"],
    "verify": ["verify reports/churn/1 --recompute signoff.toml"],
    "history": ["history archive"],
    "schema": ["schema config"],
}
EXIT_STATUS = (
    "Exit status: 0 pass or no gates, 1 fail, a breach or a difference, 2 bad input or a test that "
    "cannot pass, 3 inconclusive, 70 a fault in signoff."
)


def _epilogue(examples: list[str]) -> str:
    lines = "".join(f"signoff {example}\n" for example in examples)
    return f"For example:\n\n```\n{lines}```\n\n{EXIT_STATUS}"


def schema(of: Literal["config", "result", "policy"], /) -> None:
    """Print the JSON Schema of the configuration, result.json or policy.json.

    Parameters
    ----------
    of
        Which schema to print.
    """
    from signoff.inputs.config.schema import Config
    from signoff.report.record.policy_file import PolicyFile
    from signoff.report.record.schema.record import json_schema

    if of == "policy":
        described = PolicyFile.model_json_schema(mode="serialization")
    else:
        described = Config.model_json_schema() if of == "config" else json_schema()
    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=1))


app = App(
    name="signoff",
    version=signoff.__version__,
    help="Turn a classifier's scores, labels and costs into the report on which its deployment is approved.",
    help_epilogue=_epilogue(["report scores.csv", "report --help"]),
    default_parameter=Parameter(negative=(), negative_iterable=()),
    result_action="return_value",
)
for command in (init, report, sample, check, plan, archive, verify, history, schema):
    # In `init` and `report`, --version is the model's.
    flags: list[str] | None = [] if command in (init, report) else None
    app.command(command, help_epilogue=_epilogue(EXAMPLES[command.__name__]), version_flags=flags)


def run(arguments: list[str]) -> int:
    """Run the command with these arguments, and return its exit status."""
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
