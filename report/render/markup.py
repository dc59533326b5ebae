"""The Jinja environment: everything is escaped, and users' text is isolated from ours."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup, escape

from signoff.report.text import CLOSE, OPEN, plain


def asset(name: str) -> str:
    return files("signoff.templates").joinpath(name).read_text("utf-8")


def _isolated(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup) and OPEN in value:
        return Markup(str(escape(value)).replace(OPEN, "<bdi>").replace(CLOSE, "</bdi>"))
    return value


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_isolated,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters["plain"] = plain
    return jinja


def compile_templates() -> None:
    """Takes about as long as drawing the charts, so it is worth doing meanwhile."""
    for file in files("signoff.templates").iterdir():
        if file.name.endswith(".j2"):
            environment().get_template(file.name)
