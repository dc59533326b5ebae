"""JSON that is the same bytes everywhere, its digest, and the version check for reading it back."""

import hashlib
import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from signoff.errors import StoredError

FORMAT = 1
Stored = TypeVar("Stored", bound=BaseModel)


class NewerFormat(StoredError):
    """Not damage: a later release can read it."""


def digest(value: Any) -> str:
    """Stored reports and ledgers hold these digests, so the encoding must never change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def to_bytes(model: BaseModel) -> bytes:
    return model.model_dump_json(indent=1).encode() + b"\n"


def parse(model: type[Stored], content: bytes, origin: str) -> Stored:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise StoredError(f"{origin}: not valid JSON ({error}). Restore it from a copy.") from None
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise NewerFormat(
            f"{origin}: written in format {version}, and this signoff reads up to {FORMAT}. Upgrade signoff."
        )
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise StoredError(
            f"{origin}: not as signoff writes it ({place}: {first['msg']}). Check the path, "
            "or restore the file."
        ) from None
