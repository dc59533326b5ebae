"""The ledger: which rows were read, in which role and under which settings. It holds only digests."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from signoff.errors import OutputError
from signoff.inputs.config import Config
from signoff.metrics.costs import Prices
from signoff.metrics.policy import Policy
from signoff.report.canonical import digest, parse
from signoff.report.evidence import Basis, History, Reuse, RowsDigest

LEDGER_NAME = "signoff-ledger.jsonl"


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

    @classmethod
    def of(cls, config: Config, prices: Prices, policy: Policy | None, basis: Basis) -> "Entry":
        only_judged = basis.origin in ("fixed", "frozen") and not basis.test_rows and not basis.draft
        bounds = config.bounds
        return cls(
            format=1,
            model=config.model.name,
            version=config.model.version,
            chose=None if only_judged else basis.choosing_rows,
            judged=None if basis.draft else basis.judged_rows,
            overlapped=basis.overlap.found,
            policy=digest(asdict(policy) if policy else None),
            costs=digest([str(price) for price in prices.cells]),
            gates=digest(sorted([g.measure, g.side, g.value, g.by or ""] for g in config.gates)),
            bounds=digest([bounds.confidence, bounds.sides, bounds.search, bool(config.data.cluster)]),
        )


def record(path: Path, entry: Entry) -> list[Entry]:
    """Add a run unless it is there already, and return the runs that came before it."""
    import portalocker

    try:
        with path.open("a+b", buffering=0) as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            file.seek(0)
            content = file.read()
            lines = enumerate(content.splitlines(), 1)
            entries = [parse(Entry, line, f"{path}, line {number}") for number, line in lines if line.strip()]
            if entry in entries:
                return entries[: entries.index(entry)]
            line = (b"" if content[-1:] in b"\n" else b"\n") + entry.model_dump_json().encode() + b"\n"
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


def history(entry: Entry, earlier: list[Entry], both_splits: Callable[[], str]) -> History:
    """What earlier runs mean for this one. `both_splits` gives the digest of the splits together."""
    known = History("checked" if earlier else "new")
    rows = entry.judged
    if rows is None:
        return known
    tests = [old for old in earlier if rows.matches(old.judged)]
    choices = [old for old in earlier if rows.matches(old.chose)]
    if entry.chose and entry.chose != rows:
        # The same rows may have been explored as one file before they were split.
        whole = [old for old in earlier if old.chose and old.chose.rows == entry.chose.rows + rows.rows]
        choices += [old for old in whole if old.chose and old.chose.counts == both_splits()]

    reuse: Reuse | None = None
    searched = entry.chose == rows and not entry.overlapped
    if searched:
        if any((old.gates, old.bounds) != (entry.gates, entry.bounds) for old in tests + choices):
            reuse = "seen-under-other-gates"
    elif choices:
        reuse = "chose-a-policy"
    elif any(old.policy != entry.policy for old in tests):
        reuse = "judged-another-policy"
    elif any(old.overlapped for old in tests) and not entry.overlapped:
        reuse = "overlapped-before"

    settings = ("costs", "gates", "bounds")
    changed = tuple(name for name in settings if any(getattr(o, name) != getattr(entry, name) for o in tests))
    other_tests = {
        old.judged.counts
        for old in earlier
        if old.judged
        and (old.model, old.version) == (entry.model, entry.version)
        and (old.judged.counts != rows.counts or (searched and old.chose != old.judged))
    }
    return replace(known, reuse=reuse, changed=changed, earlier_tests=len(other_tests))
