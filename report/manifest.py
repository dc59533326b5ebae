"""manifest.json: the hash of every input and output. It carries its own digest too."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict

from signoff.inputs.dataset import SourceFile
from signoff.report.canonical import digest, parse

MANIFEST = "manifest.json"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1]
    result_digest: str
    inputs: tuple[SourceFile, ...]
    outputs: tuple[SourceFile, ...]
    versions: dict[str, str]

    def to_bytes(self) -> bytes:
        return _sealed(self.model_dump(mode="json"))


def _sealed(fields: dict[str, object]) -> bytes:
    return json.dumps(fields | {"seal": digest(fields)}, indent=1).encode() + b"\n"


def read_manifest(content: bytes, origin: str) -> Manifest | None:
    """None if any byte differs from what was written."""
    try:
        fields = json.loads(content)
        fields.pop("seal")
    except (ValueError, KeyError, AttributeError, TypeError, RecursionError):
        return None
    return parse(Manifest, content, origin) if _sealed(fields) == content else None
