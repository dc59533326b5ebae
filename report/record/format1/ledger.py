"""A ledger's line as format 1 wrote it: digests only, so it recognises whole sets of rows and files."""

from collections.abc import Iterable

from signoff.inputs.dataset import SourceFile
from signoff.report.record.canonical import Fields, digest
from signoff.report.study.attempts import DIGEST_LENGTH


def upgraded(line: Fields, files: Iterable[SourceFile], scored: object) -> Fields:
    """It knew a file by its bytes and the scored column together, so only those of this run can be told."""
    known = [
        file.sha256[:DIGEST_LENGTH] for file in files if digest([file.sha256, scored])[:16] in line["files"]
    ]
    roles = {role: line[role] and {"digest": line[role]} for role in ("chose", "judged")}
    last = roles["judged"] or roles["chose"]
    last |= {"files": known, "part": ("", "")}  # whether a column divided them is not known
    digests = {name: line[name][:DIGEST_LENGTH] for name in ("policy", "costs", "gates", "bounds", "cluster")}
    return (
        {name: line[name] for name in ("format", "model", "version", "overlapped")}
        | roles
        | {"digests": digests}
    )
