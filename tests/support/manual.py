"""Runs a page of the manual as a reader would. CONTRIBUTING.md says how to write one.

As a script, it puts today's output into the pages: python tests/support/manual.py [PAGE ...]
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import TextWrapper
from unittest.mock import patch

from signoff.report.cli import commands

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
WIDTH, INDENT = 110, " " * 4
SETTINGS = {"COLUMNS": str(WIDTH), "SOURCE_DATE_EPOCH": "1811851200"}  # 1 June 2027
BLOCK = re.compile(
    r"(?P<skipped><!-- not run -->\n+)?^```(?P<language>\w+)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.M | re.S,
)
STEP = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.M)
FILE = re.compile(r"# (?P<added>Add to )?(?P<name>[\w-]+\.toml)\n")


def shows_output(page):
    blocks = BLOCK.finditer(page.read_text("utf-8"))
    return any(block["language"] == "console" or block["shown"] is not None for block in blocks)


def refreshed(text):
    """Run a page's blocks in order, in a new folder, and return the page with what they printed."""
    names = {}
    with TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, SETTINGS):
        leftovers = shutil.ignore_patterns("signoff-*", "to-label-*", "reports")
        shutil.copytree(ROOT / "inputs" / "examples", "inputs/examples", ignore=leftovers)
        return BLOCK.sub(lambda block: _run_block(block, names), text)


def _run_block(block, names):
    language, code = block["language"], block["code"]
    if block["skipped"]:
        return block[0]
    if language == "console":
        return _with(block, "code", STEP.sub(_run_step, code))
    if language == "python":
        _, printed = _captured(exec, code, names)
        if block["shown"] is not None:
            return _with(block, "shown", _excerpt(printed, block["shown"]))
    elif language == "toml" and (file := FILE.match(code)):
        with Path(file["name"]).open("a" if file["added"] else "w", encoding="utf-8") as saved:
            saved.write(code)
    return block[0]


def _run_step(step):
    command, shown = step["command"].replace("\\\n", ""), step["shown"]
    program, *arguments = shlex.split(command, comments=True)
    if program == "signoff":
        needs_no_pdf = arguments[0] in ("report", "check") and ".pdf" not in shown
        quicker = ["--no-pdf"] if needs_no_pdf and "--no-pdf" not in arguments else []
        status, printed = _captured(commands.run, arguments + quicker)
    else:
        status, printed = _shell(command)
    stated = re.search(r"# exits with (\d+)", command)
    if status != int(stated[1] if stated else 0):
        raise AssertionError(f"This exited with {status}: {command}\n{printed}")
    return _with(step, "shown", _excerpt(printed, shown))


def _captured(function, *arguments):
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        return function(*arguments), printed.getvalue()


def _shell(command):
    """Run a command, and follow it into any other folder."""
    ran = subprocess.run(["bash", "-c", f"trap pwd EXIT; {command}"], capture_output=True, text=True)
    *lines, folder = ran.stdout.splitlines(keepends=True)
    os.chdir(folder.rstrip("\n"))
    return ran.returncode, "".join(lines) + ran.stderr


def _excerpt(printed, shown):
    """Wrap the output. If the page has `...`, keep only the lines whose first word it shows already."""
    lines = printed.strip("\n").splitlines()
    old = [line for line in shown.splitlines() if not line.startswith(INDENT)]
    if "..." in old:
        wanted = [line.split()[:1] for line in old]
        lines = [*(line for line in lines if line.split()[:1] in wanted), "..."]
    label = re.search(r"^[A-Z]\w+ {2,}", printed, re.M)
    indent = " " * len(label[0]) if label else INDENT
    wrapper = TextWrapper(WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "".join(wrapper.fill(line.rstrip()) + "\n" for line in lines)


def _with(match, group, text):
    """Return what was matched, with other text in the place of one group."""
    return (
        match.string[match.start() : match.start(group)] + text + match.string[match.end(group) : match.end()]
    )


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or filter(shows_output, PAGES):
        before = page.read_text("utf-8")
        if (after := refreshed(before)) != before:
            page.write_text(after, "utf-8")
            print(f"Refreshed {page.name}")
