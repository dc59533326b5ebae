"""Writes names, numbers and comparisons so that every SQL engine reads them alike."""

import math
import re
import sys
from collections.abc import Iterable

_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
# Words that an engine would take for a value, and those that SQLite or PostgreSQL reserves.
_KEYWORD = re.compile(
    "(current|utc)_(catalog|date|datetime|path|role|schema|time|timestamp|user)|localtime(stamp)?|"
    "((session|system)_)?user|true|false|null|add|all|alter|analy[sz]e|and|any|array|as|asc|a?symmetric|"
    "authorization|autoincrement|between|binary|both|case|cast|check|collate|collation|column|commit|"
    "concurrently|constraint|create|cross|default|deferrable|delete|desc|distinct|do|drop|else|end|escape|"
    "except|exists|fetch|for|foreign|freeze|from|full|grant|group|having|i?like|in|index|initially|inner|"
    "insert|intersect|into|is|isnull|join|lateral|leading|left|limit|natural|not|nothing|notnull|offset|on|"
    "only|or|order|outer|overlaps|placing|primary|raise|references|returning|right|select|set|similar|some|"
    "table|tablesample|then|to|trailing|transaction|union|unique|update|using|values|variadic|verbose|when|"
    "where|window|with",
    re.IGNORECASE,
)


def quoted(name: str, quote: str | None) -> str:
    """Leave a plain name bare, since no quotation mark suits every engine."""
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _KEYWORD.fullmatch(name)
    if is_plain and not quote:
        return name
    quote = quote or '"'
    return quote + name.replace(quote, quote * 2) + quote


def dotted(parts: Iterable[str], quote: str | None) -> str:
    """Return a column's name, after any names of its table."""
    return ".".join(quoted(part, quote) for part in parts)


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None) -> str:
    """Return a CASE expression from pairs of a test and its result."""
    words = [f"WHEN {test} THEN {result}" for test, result in branches]
    return " ".join(["CASE", *words, *([f"ELSE {otherwise}"] if otherwise else []), "END"])


def text(value: str, quote: str | None) -> str:
    """Return text as a literal. The engines that quote names with a backtick escape with a backslash."""
    escaped = re.sub(r"['\\]", r"\\\g<0>", value) if quote == "`" else value.replace("'", "''")
    return f"'{escaped}'"


def is_no_number(column: str) -> list[str]:
    """Return tests, to be tried in order, that between them catch NULL, NaN and text that is no number."""
    number, opposite = f"{column} * 1e0", f"{column} * -1e0"
    # Some engines hold NaN above every number, and others compare it with none. None orders it and -NaN.
    is_nan = f"{number} <> 0 AND NOT ({number} < {opposite} OR {number} > {opposite})"
    # SQLite reads "NA" as 0 and "7 kg" as 7, but finds neither equal to its cast. A true number is kept
    # from the cast, which would overflow or round in other engines.
    is_text = f"CASE WHEN {column} = {number} THEN 1 = 0 ELSE {column} <> CAST({column} AS DECIMAL) END"
    # MySQL finds them equal. It alone runs a comment that begins with "!", which a name must not break.
    if "/*" not in column and "*/" not in column:
        is_text += f" /*! OR {column} NOT REGEXP '{_NUMERAL}' */"
    return [f"{column} IS NULL", is_nan, is_text]


def literal(value: float) -> str:
    """Spell a number with an exponent, or an engine may take it for a decimal and round scores to match."""
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def reaches(column: str, edge: float, direction: str) -> str:
    """Return the test for a score at or beyond the edge. Multiplying makes a number of text."""
    sign = ">" if direction == "higher" else "<"
    if math.isfinite(edge):
        return f"{column} * 1e0 {sign}= {literal(edge)}"
    if (edge > 0) != (sign == ">"):
        return "1 = 1"
    return f"{column} * 1e0 {sign} {literal(math.copysign(sys.float_info.max, edge))}"
