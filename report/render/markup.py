"""The Jinja environment. Everything is escaped, and users' text is isolated from ours."""

import html
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemBytecodeCache, FunctionLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import RATES, Limit, Side
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.numbers import Rounding
from signoff.report.render.prose import prose
from signoff.report.render.view import Bar, CellView, TableView
from signoff.report.text import listed, shortened, visible

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Config

_FOLDER = files("signoff.templates")


def asset(name: str) -> str:
    return _FOLDER.joinpath(name).read_text("utf-8")


@cache
def terms(
    task: str, limits: tuple[tuple[str, str | None], ...] = (), nouns: tuple[tuple[str, str], ...] = ()
) -> dict[str, Any]:
    """Return the terms for a task.

    `limits` gives measures with the other names that were typed for them, and `nouns` the user's own.
    """
    common = tomllib.loads(asset("terms.toml"))
    tables = {"binary": (), "selective": ("selective",), "multiclass": ("selective", "multiclass")}[task]
    for key, value in [item for table in tables for item in common[table].items()]:
        common[key] = common[key] | value if isinstance(value, dict) else value
    for measure, typed in reversed(limits):
        if name := common["typed"].get(typed):
            common["measure"][measure]["name"], common["chart"][measure] = name, name[0].upper() + name[1:]
    common["noun"] |= nouns
    for words in (*common["measure"].values(), common["claim"], common["flaw"]):
        words |= {key: text.format_map(common["noun"]) for key, text in words.items()}
    return common


def terms_of(settings: "Config", nouns: Mapping[str, str] | None = None) -> dict[str, Any]:
    limits = settings.gates + settings.constraints
    typed = tuple((limit.measure, limit.typed) for limit in limits if limit.typed)
    return terms(settings.data.task, typed, tuple((nouns or {}).items()))


def user(text: str, longest: int | None = None) -> Markup:
    """Return a user's words, to be set inside one of our sentences. A long name may break at its joints."""
    escaped = str(escape(visible(shortened(text, longest))))
    jointed = re.sub(r"\w{30,}", lambda word: word[0].replace("_", "_<wbr>"), escaped)
    return Markup(f"<bdi>{jointed}</bdi>")


def quoted(text: str, longest: int | None = 40) -> Markup:
    return Markup("“{}”").format(user(text, longest))


def plain(text: object) -> str:
    """Return what a template wrote as plain text, for JSON or the terminal."""
    return " ".join(html.unescape(re.sub("<[^>]*>", "", str(escape(text)))).split())


def without_keys(text: object) -> Markup:
    """Remove the configuration's names for things, which a signer has no use for."""
    return Markup(re.sub(r'(?s)<span class="key">.*?</span>', "", str(escape(text))))


def _listing(
    items: Sequence[Any], most: int = 5, conjunction: str = "and", *, caller: Callable[..., str]
) -> Markup:
    """Join items as a sentence would. The caller words each item; a pair is given to it as two arguments."""
    worded = [caller(*item) if isinstance(item, tuple) else caller(item) for item in items[:most]]
    return Markup(
        listed([str(escape(text)) for text in worded] + [""] * len(items[most:]), most, conjunction)
    )


def _figure(
    value: float | None,
    measure: str,
    rounding: Rounding = "nearest",
    limit: Limit | None = None,
    *,
    gap: bool = False,
) -> str:
    """Spell a value of a measure, or with `gap` a difference in it."""
    if measure in RATES:
        return (numbers.points if gap else numbers.percent)(value, rounding, limit)
    return (numbers.area if measure == "roc_auc" else numbers.amount)(value, rounding, limit)


def _beside(
    value: float | None, measure: str, limits: Sequence[Limit], rounding: Rounding = "nearest"
) -> str:
    """Spell a value with enough digits to show its side of each limit on that measure."""
    own = [limit for limit in limits if limit.measure == measure and not limit.is_difference]
    return max((_figure(value, measure, rounding, limit) for limit in (None, *own)), key=len)


def _of_estimate(value: float | None, estimate: Estimate, rounding: Rounding, limit: Limit | None) -> str:
    if limit and limit.ratio:
        return numbers.amount(value, rounding, limit)
    if limit:
        shown = _figure(value, limit.measure, rounding, limit, gap=limit.is_difference)
        return numbers.plus(shown) if limit.against else shown
    if estimate.k is not None:
        return numbers.percent(value, rounding)
    return (numbers.area if estimate.method in ("blocks", "hoeffding") else numbers.amount)(value, rounding)


def _bound(estimate: Estimate, side: Side, limit: Limit | None = None) -> str:
    return _of_estimate(estimate.bound(side), estimate, "lower" if side == "min" else "upper", limit)


def _limit_value(limit: Limit) -> str:
    if limit.ratio:
        return numbers.exact(limit.value)
    shown = (numbers.exact_percent if limit.measure in RATES else numbers.exact)(limit.value)
    shown = numbers.as_points(shown) if limit.is_difference else shown
    return numbers.plus(shown) if limit.against else shown


_FILTERS: dict[str, Callable[..., Any]] = {
    "user": user,
    "quoted": quoted,
    "plain": plain,
    "prose": prose,
    "without_keys": without_keys,
    "beside": _beside,
    "counted": counted,
    "upper_first": lambda text: text[:1].upper() + text[1:],
    "lower_first": lambda text: text if re.match(r"[A-Z][A-Z\d]", text) else text[:1].lower() + text[1:],
    "edge": lambda score: f"{score:.6g}",
    "named": lambda key, names: names[key],
    "figure": _figure,
    "observed": lambda estimate, limit=None: _of_estimate(estimate.value, estimate, "nearest", limit),
    "bound": _bound,
    "limit_value": _limit_value,
    **{
        name: getattr(numbers, name)
        for name in (
            "count",
            "percent",
            "amount",
            "area",
            "exact",
            "exact_percent",
            "confidence",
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
        """Join and strip the parts, so that a macro written over several lines can end before a full stop."""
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
    jinja.globals |= {"listing": _listing, "TableView": TableView, "cell": CellView, "Bar": Bar}
    jinja.globals |= {name: _FILTERS[name] for name in ("amount", "percent", "area")}
    return jinja


def collected_lines(render: Callable[[Callable[..., str]], object]) -> list[tuple[str, str]]:
    """Return what a template puts in its `call line(label)` blocks, as plain text."""
    lines = []

    def line(label: str, caller: Callable[[], Markup]) -> str:
        lines.append((label, plain(caller())))
        return ""

    render(line)
    return lines
