"""JSON that is the same bytes everywhere, its digest, and reading it back."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import to_json

from signoff.errors import StoredError
from signoff.metrics.core.policy import Policy

Fields: TypeAlias = dict[str, Any]  # a stored file, as JSON has it
NEWEST_FORMAT = 3


class NewerFormat(StoredError):
    """A file in a later format. It is not damaged, and a later release can read it."""


def digest(value: Any) -> str:
    """Hash a value as JSON.

    Stored reports and ledgers hold these digests, so the encoding must never change.
    """
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def rule_digest(policy: Policy, answers: Fields | None = None) -> str:
    """Return a digest of all that decides a row. A plain policy has only the first four."""
    groups = {value: policy.of(value).edges for value in policy.groups or ()}
    more: list[Any] = (
        [] if policy.is_plain else [policy.by, groups, policy.closed, policy.action, policy.spellings]
    )
    more += [answers] if answers else []
    return digest([policy.kind, policy.direction, policy.threshold, policy.abstain_from, *more])


def to_bytes(fields: Fields) -> bytes:
    return to_json(fields, indent=1) + b"\n"


def read_fields(content: bytes, origin: str, remedy: str = "Restore it from a copy.") -> Fields:
    """Parse a stored JSON object, and refuse it unless this release can read its `format`."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        # The parser's "line 1" would contradict an origin that names a line of its own.
        is_one_line = isinstance(error, json.JSONDecodeError) and b"\n" not in content
        cause = "" if is_one_line else f" ({error})"
        raise StoredError(f"{origin}: not valid JSON{cause}. {remedy}") from None
    version = fields.get("format") if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise _malformed(origin, "it states no format")
    if version > NEWEST_FORMAT:
        raise NewerFormat(
            f"{origin}: written in format {version}, and this signoff reads up to {NEWEST_FORMAT}. "
            "Upgrade signoff."
        )
    return dict(fields)


@contextmanager
def well_formed(origin: str) -> Iterator[None]:
    """Report the errors of code that takes stored fields at their word as a malformed file."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise _malformed(
            origin, f"{'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}"
        ) from None
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
        raise _malformed(origin, "its parts do not fit together") from None


def _malformed(origin: str, cause: str) -> StoredError:
    return StoredError(f"{origin}: not as signoff writes it ({cause}). Check the path, or restore the file.")
