"""Keeps users' text as text, on a page, in a terminal and in a path."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def visible(text: str) -> str:
    """Spell out whatever would move the cursor, reorder its neighbours or break a file."""
    if text.isprintable():
        return text
    return "".join(
        code_point(c) if c in _REORDERING or unicodedata.category(c) in ("Cc", "Cs", "Cn") else c
        for c in re.sub(r"[\t\n\r]+", " ", text)
    )


def beside_labels(lines: Iterable[tuple[str, str]]) -> str:
    """Return each line after its label, with the texts in one column."""
    return "\n".join(f"{label:<11} {visible(text)}" for label, text in lines)


def shortened(text: str, longest: int | None) -> str:
    """Shorten a text in the middle, since long names tend to differ at their ends."""
    if longest and len(text) > longest:
        return f"{text[: longest * 2 // 3]}…{text[-(longest // 3 - 1) :]}"
    return text


def listed(items: list[str], most: int = 5, conjunction: str = "and") -> str:
    """Join items as a sentence would, and count those beyond the `most` that are shown.

    >>> listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a, b and c', 'a, b and 2 more')
    """
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def folder_name(name: str) -> str:
    """Return a name as one path component, which differs for different names.

    >>> folder_name("../a/b"), folder_name("fabric 1.4")
    ('%2E.%2Fa%2Fb', 'fabric 1.4')
    """
    unsafe = rf'^[. -]|[. ]$|[\x00-\x1f\x7f-\x9f%/\\:*?"<>|{_REORDERING}]'
    safe = re.sub(unsafe, lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)
    if len(safe.encode()) <= 200:
        return safe
    return f"{safe[:45]}%{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def version_folder(name: str, version: str) -> Path:
    """Return where a model's version lies within the reports, the checks or an archive."""
    return Path(folder_name(name), folder_name(version))
