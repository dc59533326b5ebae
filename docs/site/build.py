"""Builds the site in build/site, from the manual and from the code. Any warning fails the build."""

import inspect
import re
import shutil
import sys
from pathlib import Path

from cyclopts import Argument

import signoff
from signoff.report.cli import commands

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SOURCES = ("*.md", "docs/*.*", "docs/gallery/*", "docs/schemas/*", "inputs/examples/*/*.toml")
COMMANDS, PYTHON = "docs/command-reference.md", "docs/python-reference.md"


def stage(folder: Path) -> None:
    """Copy the pages to the paths that they have here, so that their links work in both places."""
    for source in (path for pattern in SOURCES for path in ROOT.glob(pattern)):
        copy = folder / source.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
        if copy.suffix == ".md":
            copy.write_text(re.sub(r"(\]\([./]*)README\.md", r"\1index.md", copy.read_text("utf-8")), "utf-8")
    readme = (folder / "README.md").rename(folder / "index.md").read_text("utf-8")
    made = {
        "index.md": readme + navigation(readme),
        COMMANDS: command_reference(),
        PYTHON: python_reference(),
    }
    for name, text in made.items():
        (folder / name).write_text(text, "utf-8")


def navigation(readme: str) -> str:
    """Return the README's list of pages as tables of contents. A page that it lacks fails the build."""
    sections = {}
    for section in readme.partition("\n## Manual\n")[2].split("\n### ")[1:]:
        title, _, bullets = section.partition("\n")
        sections[title] = re.findall(r"(?m)^- .*?\]\(([^)#]+\.md)\)", bullets)
    sections["Reference"] += [COMMANDS, PYTHON]
    return "".join(
        "\n".join(["", "```{toctree}", ":hidden:", f":caption: {title}", "", *pages, "```", ""])
        for title, pages in sections.items()
    )


def python_reference() -> str:
    parts = ["# Python reference", "[Python](python.md) has whole examples."]
    for name in sorted(signoff.__all__, key=lambda name: (name != "evaluate", name[0].isupper())):
        kind = "function" if name.islower() else "class"
        # The keys of a configuration have a page of their own.
        members = "   :members:\n" if kind == "class" and name != "Config" else ""
        signature = "()" if name == "Config" else ""
        parts += [
            f"## {name}",
            f"```{{eval-rst}}\n.. auto{kind}:: signoff.{name}{signature}\n{members}```",
        ]
    return "\n\n".join(parts)


def command_reference() -> str:
    parts = ["# Command reference", commands.EXIT_STATUS]
    for name, examples in commands.EXAMPLES.items():
        command = commands.app[name]
        shown = "".join(f"signoff {example}\n" for example in examples)
        arguments = command.assemble_argument_collection(
            default_parameter=commands.app.default_parameter, parse_docstring=True
        )
        rows = [_row(each) for each in arguments if each.show and not each.children]
        parts += [
            f"## signoff {name}",
            _as_markdown(inspect.cleandoc(command.help).partition("Parameters\n---")[0]),
            f"```sh\n{shown}```",
            "\n".join(["| Argument | Meaning |", "|---|---|", *rows]),
        ]
    return "\n\n".join(parts)


def _as_markdown(text: str) -> str:
    """Return help on one line, with options and quoted examples as code."""
    return re.sub(r'--[a-z-]+|"[^"]+"', r"`\g<0>`", " ".join(text.split()))


def _row(argument: Argument) -> str:
    meaning, default = _as_markdown(argument.parameter.help or ""), argument.field_info.default
    if choices := argument.get_choices():
        meaning += f" It is one of {', '.join(f'`{choice}`' for choice in choices)}."
    if default and not argument.required:
        meaning += f" The default is `{default}`."
    return f"| {'<br>'.join(f'`{name}`' for name in argument.names)} | {meaning} |"


def main() -> int:
    from sphinx.cmd.build import build_main

    source, site = ROOT / "build" / "site-source", ROOT / "build" / "site"
    for folder in (source, site):
        shutil.rmtree(folder, ignore_errors=True)
    stage(source)
    options = ["--quiet", "--fail-on-warning", "--conf-dir", HERE, "--doctree-dir", source / ".doctrees"]
    status = build_main([*map(str, options), str(source), str(site)])
    if not status:
        print(f"Open {site / 'index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
