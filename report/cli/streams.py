"""Standard streams that survive being closed, full or limited to ASCII."""

import io
import os
import sys
from typing import Any, TextIO


class Outlet(io.FileIO):
    """Keeps the first error and drops the rest of the output, so that the work and its exit status stand."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self.error else super().write(data)
        except OSError as error:
            self.error = error
            return len(data)


def guarded(stream: TextIO | None, descriptor: int) -> tuple[TextIO, Outlet]:
    closed = stream is None
    if closed:  # or the next file to be opened would take its number
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    outlet = Outlet(descriptor, "w", closefd=False)
    if stream and os.name == "nt" and stream.isatty():  # a Windows console needs Python's own writer
        return stream, outlet
    outlet.error = OSError(0, "it is closed") if closed else None
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(
        io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True
    ), outlet


def restart_for_unicode_paths() -> None:
    """Restart Python in UTF-8 mode under an ASCII locale, where it could open only ASCII paths."""
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.utf8_mode:
        os.environ.setdefault("PYTHONIOENCODING", "ascii")
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
