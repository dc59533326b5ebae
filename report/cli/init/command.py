"""The `signoff init` command. Only its signature is here, so that `--help` stays quick."""

from pathlib import Path

from signoff.report.cli.init.options import NO_OPTIONS, Options
from signoff.report.cli.places import CONFIG


def init(data: Path, *, options: Options = NO_OPTIONS, out: Path = CONFIG) -> None:
    """Show a file's columns, and write a configuration for it.

    On a terminal it asks for whatever the file and the options leave open. It never overwrites, and it
    does not show how well the model does: set the gates before the first look.

    Parameters
    ----------
    data
        The file, the folder of parts or a quoted glob, with the scores and the true labels.
    out
        Where to write the configuration.
    """
    from signoff.report.cli.init.steps import run

    run(data, out, options.given())
