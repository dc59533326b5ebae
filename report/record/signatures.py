"""The signatures in a report's PDFs, as they describe themselves. None is validated."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from signoff.errors import StoredError
from signoff.report.record.manifest import RESULT
from signoff.report.record.stored import reading_pdf

_REFUSAL = re.compile(
    r"\b(reject|refus|declin|disapprov|den(y|ied)\b|withdr[ae]w|revok)|(not|never|n['’]t)\b.{0,12}approv",
    re.I,
)


@dataclass(frozen=True, kw_only=True)
class Signature:
    file: str
    role: str  # the name of its field
    name: str
    reason: str
    day: str | None

    @property
    def approves(self) -> bool:
        """In so many words. The page asks signers to give their decision as the reason."""
        return bool(re.match(r"\W*(i\s+)?(am\s+)?(approv|accept)", self.reason, re.I))

    @property
    def refuses(self) -> bool:
        return not self.approves and bool(_REFUSAL.search(self.reason))


def signatures(files: Mapping[str, bytes]) -> list[Signature]:
    """Only of PDFs that carry this very result, since an attachment may be any signed document."""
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
