"""The Jinja environment. Everything is escaped, and users' text is isolated from ours."""

import html
import re
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FunctionLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import RATES, Limit, Side
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.view import Bar, Cell, Table
from signoff.report.text import listed, shortened, visible

_FOLDER = files("signoff.templates")


def asset(name: str) -> str:
    return _FOLDER.joinpath(name).read_text("utf-8")


@cache
def terms(task: str) -> dict[str, Any]:
    common = tomllib.loads(asset("terms.toml"))
    for key, value in common.get(task, {}).items():
        common[key] = common[key] | value if isinstance(value, dict) else value
    return common


def user(text: str, longest: int | None = None) -> Markup:
    """A user's words, to be set inside one of our sentences."""
    return Markup("<bdi>{}</bdi>").format(visible(shortened(text, longest)))


def quoted(text: str, longest: int = 40) -> Markup:
    return Markup("“{}”").format(user(text, longest))


def plain(text: object) -> str:
    """What a template wrote, for JSON or the terminal."""
    return " ".join(html.unescape(re.sub("<[^>]*>", "", str(escape(text)))).split())


def _listing(
    items: Sequence[Any], most: int = 5, conjunction: str = "and", *, caller: Callable[..., str]
) -> Markup:
    """The caller words each item; a pair is given to it as two arguments."""
    worded = [caller(*item) if isinstance(item, tuple) else caller(item) for item in items[:most]]
    return Markup(
        listed([str(escape(text)) for text in worded] + [""] * len(items[most:]), most, conjunction)
    )


def _shown(estimate: Estimate) -> Callable[..., str]:
    return numbers.amount if estimate.k is None else numbers.percent


def _bound(estimate: Estimate, side: Side, limit: Limit | None = None) -> str:
    return _shown(estimate)(estimate.bound(side), "lower" if side == "min" else "upper", limit)


_FILTERS: dict[str, Callable[..., Any]] = {
    "user": user,
    "quoted": quoted,
    "plain": plain,
    "counted": counted,
    "upper_first": lambda text: text[:1].upper() + text[1:],
    "named": lambda key, names: names[key],
    "observed": lambda estimate, limit=None: _shown(estimate)(estimate.value, "nearest", limit),
    "bound": _bound,
    "limit_value": lambda limit: (numbers.exact_percent if limit.measure in RATES else numbers.exact)(
        limit.value
    ),
    **{
        name: getattr(numbers, name)
        for name in (
            "count",
            "percent",
            "amount",
            "area",
            "exact",
            "exact_percent",
            "threshold",
            "plus",
            "p_value",
            "level",
        )
    },
}


class _Templates(Environment):
    @staticmethod
    def concat(parts: Any) -> str:
        """So that a macro written over several lines can end before a full stop."""
        return "".join(parts).strip()


class _Compiled(FileSystemBytecodeCache):
    """Compiling takes longer than a small report's statistics. Like Python's own, this cache is optional."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def environment() -> Environment:
    jinja = _Templates(
        loader=FunctionLoader(asset),
        bytecode_cache=_Compiled(str(_FOLDER / "__pycache__")),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= _FILTERS
    jinja.globals |= {"listing": _listing, "Table": Table, "cell": Cell, "Bar": Bar}
    jinja.globals |= {name: _FILTERS[name] for name in ("amount", "percent", "area")}
    return jinja
