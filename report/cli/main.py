"""The process that the `signoff` command runs in. It is the command's own, as under the API it is not."""

import gc
import logging
import os
import sys
from typing import NoReturn

from signoff.report.cli import streams

_ONLY_PRINT = ("plan", "schema")  # for these, output that is lost is work that is lost


def main() -> NoReturn:
    streams.restart_for_unicode_paths()
    _tune()
    from signoff.report.cli import commands, terminal

    (sys.stdout, printed), (sys.stderr, _) = streams.guarded(sys.stdout, 1), streams.guarded(sys.stderr, 2)
    status = commands.run(sys.argv[1:])
    sys.stdout.flush()
    if printed.error:
        terminal.say(f"Could not print everything to standard output ({printed.error.strerror}).")
        status = commands.BAD_INPUT if set(sys.argv[1:2]) & set(_ONLY_PRINT) else status
    gc.freeze()  # or Python looks through every object for garbage as it exits
    sys.exit(status)


def _tune() -> None:
    """Set what must be set before any library loads."""
    gc.disable()  # a run makes little cyclic garbage, and looking for it costs a tenth of a small one
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting its threads costs as much again
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    # Polars then gives back the memory that it has freed, for NumPy to use. Of two settings, the last counts.
    allocator = [os.environ.get("_RJEM_MALLOC_CONF"), "dirty_decay_ms:100,muzzy_decay_ms:0"]
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, allocator))
    # No chart depends on matplotlib's settings or its cache, so its remarks on them would only confuse.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
