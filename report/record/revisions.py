"""A version's archived sign-offs, and which of them stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from signoff.errors import StoredError
from signoff.report.record import stored
from signoff.report.record.manifest import RESULT
from signoff.report.record.signatures import Signature, signatures
from signoff.report.service.findings import SignOff
from signoff.report.study.findings import Findings

_USUAL_SIGNERS = 3  # as templates/terms.toml lists them


@dataclass(frozen=True, eq=False)
class Revision:
    folder: Path
    findings: Findings
    signatures: list[Signature]
    target: str | None = None  # of several; its findings then have the verdict and the digest of them all

    @classmethod
    def read(cls, folder: Path, target: str | None = None) -> "Revision":
        """Of several targets that one, or else the worst."""
        files = stored.FolderFiles(folder)
        if RESULT not in files:
            raise StoredError(f"{folder / RESULT}: is missing. `signoff verify` names what is damaged.")
        found = stored.intact_findings(files[RESULT], str(folder / RESULT))
        if isinstance(found, Findings):
            return cls(folder, found, signatures(files))
        target = target if target in found.targets else found.worst_first[0]
        assert target
        own = found.targets[target].with_fields(verdict=found.verdict, digest=found.digest)
        return cls(folder, own, signatures(files), target)

    @property
    def signers(self) -> int:
        """How many boxes its page has."""
        return len(self.findings.model.signers or ()) or _USUAL_SIGNERS

    @property
    def lacks_signatures(self) -> bool:
        return len(self.signatures) < self.signers

    @property
    def is_refused(self) -> bool:
        return any(each.refuses for each in self.signatures)

    @property
    def is_approved(self) -> bool:
        """The decision is the signers', but a report that did not pass needs them to say so."""
        if self.is_refused or self.findings.policy is None:
            return False
        return any(each.approves or self.findings.verdict in ("pass", None) for each in self.signatures)

    @property
    def summary(self) -> SignOff:
        f = self.findings
        return SignOff(
            model=f.model.name,
            version=f.model.version,
            result_digest=f.digest,
            verdict=f.verdict,
            draft=f.basis.draft,
            score=f.settings.data.score,
            issued=f.issued,
            signed=bool(self.signatures),
            refused=self.is_refused,
            gates=tuple(f.gates[gate.results[0]] for gate in f.conclusions.gates),
        )


def checks_an_earlier(findings: Findings, earlier: Iterable[Revision]) -> bool:
    """Whether `[policy] from` judged a rule again that this version had already been granted."""
    return findings.basis.origin == "frozen" and any(
        each.findings.policy == findings.policy
        and each.findings.digest != findings.digest
        and (each.findings.verdict in ("pass", None) or each.is_approved)
        for each in earlier
    )


def told_apart(revisions: Iterable[Revision]) -> tuple[list[Revision], list[Revision]]:
    """The sign-offs, and the checks that 0.1.0 filed among them."""
    sign_offs: list[Revision] = []
    checks: list[Revision] = []
    for each in revisions:
        (checks if checks_an_earlier(each.findings, sign_offs) else sign_offs).append(each)
    return sign_offs, checks


def sign_offs_in(home: Path, target: str | None = None) -> list[Revision]:
    return told_apart(Revision.read(folder, target) for folder in stored.numbered(home))[0]


def standing(sign_offs: Sequence[Revision]) -> Revision | None:
    """The latest that is approved; failing that the latest that passed; failing that any with a policy."""
    # A signed copy is a later revision of the same result, and speaks for the unsigned one.
    latest = {each.findings.digest: each for each in sign_offs}
    latest |= {each.findings.digest: each for each in sign_offs if each.signatures}
    return max(
        (each for each in reversed(sign_offs) if each in latest.values() and each.findings.policy),
        key=lambda each: (
            each.is_approved,
            each.is_approved and not each.lacks_signatures,
            each.findings.verdict == "pass" and not each.is_refused,
        ),
        default=None,
    )
