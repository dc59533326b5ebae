"""A version's archived sign-offs, and which of them stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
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
    inherited: tuple[
        Signature, ...
    ] = ()  # on earlier copies of this result, by roles that have not signed anew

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
    def all_signatures(self) -> list[Signature]:
        return [*self.inherited, *self.signatures]

    @property
    def approvals(self) -> int:
        """Return the number of roles that approve."""
        return len({each.role for each in self.all_signatures if each.approves})

    @property
    def lacks_approvals(self) -> bool:
        return self.approvals < self.signers

    @property
    def is_refused(self) -> bool:
        return any(each.refuses for each in self.all_signatures)

    @property
    def is_unclear(self) -> bool:
        """Return whether it is signed, but the reasons neither approve it nor refuse it."""
        return bool(self.all_signatures) and not (self.is_approved or self.is_refused)

    @property
    def is_approved(self) -> bool:
        """Return whether a signer approves its policy, whatever the verdict, and no other may object."""
        is_contested = any(each.may_object for each in self.all_signatures)
        return self.findings.policy is not None and self.approvals > 0 and not is_contested

    def after(self, earlier: Sequence["Revision"]) -> "Revision":
        """Return it with the signatures of earlier copies, so that a fresh copy cannot hide a refusal."""
        copies = [each for each in earlier if each.findings.digest == self.findings.digest]
        roles = {each.role for each in self.signatures}
        before = copies[-1].all_signatures if copies else []
        return replace(self, inherited=tuple(each for each in before if each.role not in roles))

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
        (checks if checks_an_earlier(each.findings, sign_offs) else sign_offs).append(each.after(sign_offs))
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
            each.is_approved and not each.lacks_approvals,
            each.findings.verdict == "pass" and not each.is_refused,
        ),
        default=None,
    )
