"""The signatures in a report's PDFs, as they describe themselves. None is validated."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from signoff.errors import StoredError
from signoff.report.record.files import reading_pdf
from signoff.report.record.manifest import RESULT

# Whole phrases, as docs/archive.md lists them. One more word can reverse a phrase, so none is searched for.
_APPROVALS = (
    "approve",
    "approved",
    "i approve",
    "i approve this document",
    "i am approving this document",
    "approve with conditions",
    "approved with conditions",
    "accept",
    "accepted",
)
_REFUSALS = ("reject", "rejected", "i reject", "refuse", "refused", "not approved", "i do not approve")


@dataclass(frozen=True, kw_only=True)
class Signature:
    file: str
    role: str  # the name of its field
    name: str
    reason: str
    day: str | None

    @property
    def _phrase(self) -> str:
        return " ".join(self.reason.casefold().split()).rstrip(".!")

    @property
    def approves(self) -> bool:
        return self._phrase in _APPROVALS

    @property
    def sets_conditions(self) -> bool:
        return self.approves and self._phrase.endswith("with conditions")

    @property
    def refuses(self) -> bool:
        return self._phrase in _REFUSALS

    @property
    def may_object(self) -> bool:
        """Return whether it gives a reason that is no approval. Such words may be a refusal."""
        return bool(self._phrase) and not self.approves


def signatures(files: Mapping[str, bytes]) -> list[Signature]:
    """List the signatures of the PDFs that carry this very result.

    An attachment may be any signed document.
    """
    found: dict[tuple[str, str, str, str | None], Signature] = {}
    for name in (name for name in files if name.lower().endswith(".pdf")):
        with suppress(StoredError):
            for each in in_pdf(files[name], name, files[RESULT]):
                found[each.role, each.name, each.reason, each.day] = each
    return list(found.values())


def in_pdf(content: bytes, name: str, result: bytes) -> Iterator[Signature]:
    if b"/ByteRange" not in content:  # every signature has one, and it is never compressed
        return
    with reading_pdf(content, name) as reader:
        if result not in reader.attachments.get(RESULT, ()):
            return
        for role, field in (reader.get_fields() or {}).items():
            stated = field["/V"].get_object() if field.get("/FT") == "/Sig" and field.get("/V") else None
            if stated and stated.get("/Type") != "/DocTimeStamp":
                signer, reason, time = (
                    str(stated[key]) if key in stated else "" for key in ("/Name", "/Reason", "/M")
                )
                day = re.match(r"D:(\d{4})(\d\d)(\d\d)", time)
                yield Signature(
                    file=name,
                    role=role,
                    name=signer,
                    reason=reason,
                    day="-".join(day.groups()) if day else None,
                )
