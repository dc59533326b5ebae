"""The ledger: which rows were read, in which role and under which settings. It holds only digests."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from signoff.errors import OutputError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import SourceFile
from signoff.metrics.core.policy import Policy
from signoff.report.record.canonical import digest, read_fields, well_formed
from signoff.report.study.evidence import History, Reuse, RowsDigest, RowUse
from signoff.report.study.tallies import Run, Tallies

LEDGER_NAME = "signoff-ledger.jsonl"
_SETTINGS = ("costs", "gates", "bounds", "cluster")


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1]
    model: str
    version: str
    chose: RowsDigest | None  # the rows that a policy was, or could have been, picked from
    judged: RowsDigest | None
    overlapped: bool
    policy: str
    costs: str
    gates: str
    bounds: str
    cluster: str
    files: tuple[str, ...]  # each data file's bytes, with the column that was scored

    @classmethod
    def of(
        cls, config: Config, policy: Policy | None, basis: RowUse, files: tuple[SourceFile, ...]
    ) -> "Entry":
        only_judged = basis.origin in ("fixed", "frozen") and not basis.test_rows and not basis.draft
        bounds, data = config.bounds, config.data
        return cls(
            format=1,
            model=config.model.name,
            version=config.model.version,
            chose=None if only_judged else basis.choosing_rows,
            judged=None if basis.draft or policy is None else basis.judged_rows,
            overlapped=basis.overlap.found,
            policy=digest(asdict(policy) if policy else None),
            costs=digest([str(price) for price in config.prices.cells]),
            gates=digest(sorted([g.measure, g.side, g.value, g.by or ""] for g in config.gates)),
            bounds=digest([bounds.confidence, bounds.sides, bounds.search]),
            cluster=digest(data.cluster),
            files=tuple(digest([file.sha256, data.probabilities or data.score])[:16] for file in files),
        )

    def repeats(self, old: "Entry") -> bool:
        """Saving the same rows another way makes no new run."""
        return self.model_copy(update={"files": old.files}) == old

    @property
    def pool(self) -> RowsDigest | None:
        """Both splits together, if there are two."""
        return self.chose + self.judged if self.chose and self.judged and self.chose != self.judged else None


def consult(path: Path | None, run: Run, tallies: Tallies) -> Tallies:
    """Look for earlier sight of the rows, and enter this run in the ledger."""
    use, known = tallies.use, History()
    if path:
        entry = Entry.of(run.config, tallies.search.policy, use, run.dataset.files)
        known = history(entry, record(path, entry), run.config.data.split is None)
    if tallies.freeze and not run.draft and any(map(use.judged_rows.matches, tallies.freeze.chosen_on)):
        known = replace(known, reuse="chose-a-policy")
    return replace(tallies, use=replace(use, history=known))


def record(path: Path, entry: Entry) -> list[Entry]:
    """Add a run unless it is there already, and return the runs that came before it."""
    import portalocker

    try:
        with path.open("a+b", buffering=0) as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            file.seek(0)
            content = file.read()
            lines = enumerate(content.splitlines(), 1)
            entries = [_read(line, f"{path}, line {number}") for number, line in lines if line.strip()]
            if repeated := [at for at, old in enumerate(entries) if entry.repeats(old)]:
                return entries[: repeated[0]]
            line = b"\n" * (content[-1:] not in (b"", b"\n")) + entry.model_dump_json().encode() + b"\n"
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(len(content))
                raise
            return entries
    except (OSError, portalocker.LockException) as error:
        raise OutputError(
            f"{path}: cannot keep the ledger ({error.strerror}). Its folder must be writable."
        ) from None


def _read(line: bytes, origin: str) -> Entry:
    with well_formed(origin):
        return Entry.model_validate(read_fields(line, origin))


def history(entry: Entry, earlier: list[Entry], undivided: bool) -> History:
    """What earlier runs mean for this one. `undivided` says that no split column set any rows aside."""
    state: Literal["checked", "new"] = "checked" if earlier else "new"
    rows = entry.judged
    if rows is None:
        return History(state)
    tests = [old for old in earlier if rows.matches(old.judged)]
    choices = [
        old
        for old in earlier
        if rows.matches(old.chose) or (old not in tests and _holds_rows_of(entry, old, undivided))
    ]
    seen = tests + choices
    rescored = any(old.judged and old.judged.counts != rows.counts for old in tests)
    searched = entry.chose == rows and not entry.overlapped

    reuse: Reuse | None = None
    if searched:
        if any((o.gates, o.bounds, o.cluster) != (entry.gates, entry.bounds, entry.cluster) for o in seen):
            reuse = "seen-under-other-gates"
    elif choices:
        reuse = "chose-a-policy"
    elif rescored or any(old.policy != entry.policy for old in tests):
        reuse = "judged-another-policy"
    elif any(old.overlapped for old in tests) and not entry.overlapped:
        reuse = "overlapped-before"

    other_tests = {
        old.judged.counts
        for old in earlier
        if old.judged
        and (old.model, old.version) == (entry.model, entry.version)
        and (old.judged.counts != rows.counts or (searched and old.chose != old.judged))
    }
    alike = [
        other
        for old in earlier
        if old.model == entry.model
        for other in (old.chose, old.judged)
        if other and not other.matches(entry.chose)
    ]
    return History(
        state,
        reuse,
        changed=tuple(
            name for name in _SETTINGS if any(getattr(o, name) != getattr(entry, name) for o in tests)
        ),
        earlier_tests=len(other_tests),
        maybe_rescored=not reuse and (rescored or any(map(rows.resembles, alike))),
    )


def _holds_rows_of(entry: Entry, old: Entry, undivided: bool) -> bool:
    """Whether this run's rows are those of an earlier one, divided another way or not at all."""
    everything = entry.pool or entry.judged
    if everything and (everything.matches(old.pool) or everything.matches(old.chose)):
        return True
    files, old_files = set(entry.files), set(old.files)
    shares_files = bool(files and old_files) and (files <= old_files or old_files <= files)
    return undivided and entry.pool is None and shares_files
