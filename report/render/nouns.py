"""The user's own words for a row and its classes, where they can safely be set in a sentence."""

import re
from collections.abc import Mapping
from typing import Any

from signoff.report.study.judgement import Findings

_WORD = re.compile(r"[A-Za-z]{2,16}")
_UNIT = re.compile(r"(?:[Oo]ne|[Aa]n?) ((?:[\w-]+ ){0,2})([a-z]{3,16})")
_TAKES_MORE_THAN_S = re.compile(r"(s|x|z|ch|sh|[^aeiou]y|f|fe|man|um|ed)$")


def nouns_of(f: Findings, known: Mapping[str, Any]) -> dict[str, str]:
    """Return the nouns of the [noun] table in terms.toml that the result has better words for."""
    case = _of_unit(f.model.unit or "", known)
    found = {"case": case, "each": f"per {case}"} if case else {}
    if f.task != "binary":
        return found
    label, column = f.labels.positive or "", f.settings.data.label
    if label.lower() in known["yes"] and column in known["countable"]:
        label = column
    row, negatives = case or known["noun"]["case"], f.labels.negatives
    if label.lower() in known["countable"]:
        noun = label.lower()
        found |= {"positive": noun, "are_positive": f"{noun}s", "negative": f"non-{noun} {row}"}
    elif _is_telling(label, known):
        found |= {"positive": f"“{label}” {row}", "are_positive": f"“{label}”", "negative": f"other {row}"}
    else:
        return found
    if len(negatives) == 1 and _is_telling(negatives[0], known):
        return found | {"negative": f"“{negatives[0]}” {row}", "are_negative": f"“{negatives[0]}”"}
    return found | {"are_negative": f"not {found['are_positive']}"}


def _of_unit(unit: str, known: Mapping[str, Any]) -> str | None:
    """Return the last word of "one fabric panel", but not of "one image of skin"."""
    match = _UNIT.fullmatch(unit.strip())
    if not match or set(match[1].split()) & set(known["joining"]):
        return None
    return None if _TAKES_MORE_THAN_S.search(match[2]) or match[2] in known["irregular"] else match[2]


def _is_telling(label: str, known: Mapping[str, Any]) -> bool:
    return bool(_WORD.fullmatch(label)) and label.lower() not in (*known["yes"], *known["no"])
