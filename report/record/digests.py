"""The digests by which a record shows that it is whole. Stored records hold them, so none may change."""

import hashlib
import json
import math
from typing import Any

from signoff.report.record.canonical import Fields, digest
from signoff.report.record.schema.evidence import SampleDesign

SHORT = 16  # characters of a digest that a page or a ledger shows
EXACT_KEYS = ("threshold", "abstain_from", "best_threshold", "score")
UNDIGESTED = ("digest", "issued", "provenance")  # these follow the clock, the row order and the machine
_BITS = 20
_NOISE = 1e-13


def of_result(fields: Fields) -> str:
    """Return the digest of a result's findings. It leaves out the sentences, the look and the clock."""
    return of_findings(findings_only(fields))


def findings_only(fields: Fields) -> Fields:
    """Return a result.json, or one of its targets, without all that the digest leaves out."""
    sections = fields["settings"]["report"].get("section")  # the rest of that table is only the look
    kept = {name: value for name, value in fields.items() if name not in UNDIGESTED}
    kept["settings"] = fields["settings"] | {"report": {"section": sections} if sections else None}
    for name in kept.keys() & {"warnings", "assumptions"}:
        kept[name] = [{key: each[key] for key in each if key != "message"} for each in kept[name]]
    if "targets" in kept:
        kept["targets"] = [findings_only(part) for part in kept["targets"].values()]
    return kept


def of_findings(findings: Fields) -> str:
    """Return a digest that ignores the last digits of each figure, in which processors differ."""
    return digest({name: _rounded(part, exact=name == "settings") for name, part in findings.items() if part})


def _rounded(value: Any, *, exact: bool) -> Any:
    """Round each figure. Leave out dates, and empty keys so that a new optional one changes no digest."""
    if isinstance(value, dict):
        return {
            key: _rounded(inner, exact=exact or (key in EXACT_KEYS and isinstance(inner, float)))
            for key, inner in value.items()
            if inner not in (None, [], {}) and not (key == "date" and isinstance(inner, str))
        }
    if isinstance(value, list):
        return [inner if type(inner) is int else _rounded(inner, exact=exact) for inner in value]
    if isinstance(value, float) and not exact and math.isfinite(value):
        # Rounded in binary, since decimal figures often lie exactly halfway in decimal.
        fraction, power = math.frexp(value if abs(value) > _NOISE else 0.0)
        return math.ldexp(round(fraction * 2**_BITS), power - _BITS)
    return value


def of_design(design: object) -> str:
    """Return the digest of a sample's design, which may be the engine's or a stored one."""
    own = SampleDesign.of(design).model_dump(exclude_defaults=True)
    parts = [each | {"digest": ""} for each in (*own.pop("others", ()), own)]
    return of_draw_setting(sorted(parts, key=lambda each: each["target"]) if parts[1:] else parts[0])


def of_draw_setting(value: object) -> str:
    """Return the short digest that a sample's design keeps of something that must not change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:SHORT]
