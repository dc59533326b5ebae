"""A version's archived sign-offs, and which of them stands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signoff.errors import StoredError
from signoff.metrics.gates.results import Verdict
from signoff.report.archive import folders
from signoff.report.archive.signatures import Signature, signatures
from signoff.report.record.canonical import well_formed
from signoff.report.record.files import FolderFiles, intact_record
from signoff.report.record.manifest import RESULT
from signoff.report.record.schema import record as schema
from signoff.report.study.conclusions import conclude
from signoff.report.study.judgement import Approval, Findings
from signoff.report.study.record import Record

_USUAL_SIGNERS = 3  # as templates/terms.toml lists them


def read_record(folder: Path) -> tuple[Record, schema.Record, FolderFiles]:
    """Return the record in a folder, with its stored form and its files."""
    files = FolderFiles(folder)
    if RESULT not in files:
        raise StoredError(f"{folder / RESULT}: is missing. `signoff verify` names what is damaged.")
    stored = intact_record(files, str(folder / RESULT))
    with well_formed(str(folder / RESULT)):
        return stored.to(Record), stored, files


@dataclass(frozen=True, eq=False)
class Revision:
    """An archived sign-off. Of several targets, `findings` are those of one."""

    folder: Path
    record: Record
    findings: Findings
    stored: schema.Findings
    signatures: list[Signature]
    inherited: tuple[Signature, ...] = ()  # from earlier copies of it, by roles that have not signed anew

    @classmethod
    def read(cls, folder: Path, target: str | None = None) -> "Revision":
        """Read a sign-off, for that target if it has it and otherwise for its worst."""
        record, stored, files = read_record(folder)
        if record.watches:
            raise StoredError(
                f"{folder / RESULT}: is a check in service, not a sign-off. Give the sign-off's folder."
            )
        names = [f.target for f in record.findings]
        at = names.index(target if target in names else record.ranked[0].target)
        return cls(folder, record, record.findings[at], stored.findings[at], signatures(files))

    @property
    def verdict(self) -> Verdict | None:
        """Return that of the model as a whole."""
        return (self.record.part_of or self.record).verdict

    @property
    def signers(self) -> int:
        """Count the boxes for signatures on its page."""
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

    @property
    def has_conditions(self) -> bool:
        return self.is_approved and any(each.sets_conditions for each in self.all_signatures)

    def is_further_validation(self, among: Sequence["Revision"]) -> bool:
        """Say whether it judges, by `[policy] from`, a policy that one of these revisions set."""
        set_there = (each.findings.policy for each in among if each.findings.basis.origin != "frozen")
        return self.findings.basis.origin == "frozen" and self.findings.policy in set_there

    def after(self, earlier: Sequence["Revision"]) -> "Revision":
        """Return it with the signatures of earlier copies, so that a fresh copy cannot hide a refusal."""
        copies = [each for each in earlier if each.record.digest == self.record.digest]
        roles = {each.role for each in self.signatures}
        before = copies[-1].all_signatures if copies else []
        return replace(self, inherited=tuple(each for each in before if each.role not in roles))

    @property
    def summary(self) -> Approval:
        f = self.findings
        return Approval(
            model=f.model.name,
            version=f.model.version,
            result_digest=self.record.digest,
            verdict=self.verdict,
            draft=f.basis.draft,
            score=f.settings.data.score or "",
            issued=self.record.issued,
            signed=bool(self.signatures),
            refused=self.is_refused,
            gates=tuple(f.gates[gate.results[0]] for gate in conclude(f).gates),
        )


def sign_offs_in(home: Path, target: str | None = None) -> list[Revision]:
    """Return a version's revisions, from the first."""
    found: list[Revision] = []
    for folder in folders.numbered(home):
        found.append(Revision.read(folder, target).after(found))
    return found


def standing(sign_offs: Sequence[Revision]) -> Revision | None:
    """Return the latest sign-off that is approved, or else that passed, or else that has a policy.

    A further validation of a policy does not displace the sign-off that the policy comes from.
    """
    # A signed copy is a later revision of the same result, and speaks for the unsigned one.
    latest = {each.record.digest: each for each in sign_offs}
    latest |= {each.record.digest: each for each in sign_offs if each.signatures}
    return max(
        (each for each in reversed(sign_offs) if each in latest.values() and each.findings.policy),
        key=lambda each: (
            each.is_approved,
            each.is_approved and not each.lacks_approvals,
            each.verdict == "pass" and not each.is_refused,
            not each.is_further_validation(sign_offs),
        ),
        default=None,
    )
