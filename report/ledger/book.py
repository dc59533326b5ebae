"""The ledger: one line for each run, added under a lock."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from signoff.errors import OutputError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.policy import Policy
from signoff.metrics.judging.gates import worst
from signoff.metrics.judging.overlap import FALSE_ALARM
from signoff.report.record.canonical import Fields, read_fields, well_formed
from signoff.report.record.ledger_entry import as_one_run, attempt_of
from signoff.report.study.assumptions import mendable_fault
from signoff.report.study.attempts import Attempt, Relation, SampleMark, SeenRows, Sketches
from signoff.report.study.evidence import History
from signoff.report.study.findings import Findings
from signoff.report.study.pipeline import findings_from
from signoff.report.study.seen import Past
from signoff.report.study.tallies import Run, Tallied

_Name = TypeVar("_Name", bound=str | None)  # of a target

LEDGER_NAME = "signoff-ledger.jsonl"
_CONFLICT_MARKS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


def judged_against(path: Path | None, run: Run, tallied: Tallied, draw: SampleMark | None = None) -> Findings:
    """The findings, given the runs in the ledger. This run is then entered, unless it is there already.

    `draw` marks a draft as the one at which a sample was drawn.
    """
    return judged_together(path, {None: (run, tallied)}, draw)[None]


def judged_together(
    path: Path | None, parts: Mapping[_Name, tuple[Run, Tallied]], draw: SampleMark | None = None
) -> dict[_Name, Findings]:
    """The same for each target of one run, which is one line."""
    if path is None:
        return {
            name: _findings(*part, History(), bool(part[0].config.data.reuse_reason))
            for name, part in parts.items()
        }
    attempts = as_one_run({name: attempt_of(*part, draw) for name, part in parts.items()})
    found, is_repeat, first = {}, True, next(iter(parts.values()))[0]
    with _opened(path) as (content, append):
        data = first.config.data
        lines = _read(content, str(path), first.dataset.files, data.probabilities or data.score)
        sketched = {
            rows.identity for line in lines for old in line for rows in (old.chose, old.judged) if rows
        }
        # A long ledger adds no false alarms.
        level = min(FALSE_ALARM, 10 * FALSE_ALARM / max(len(sketched) * len(parts), 1))
        for name, (run, tallied) in parts.items():
            past = _past(
                attempts[name],
                [old for line in lines for old in _for_target(line, name)],
                run,
                tallied,
                level,
            )
            found[name] = _findings(run, tallied, past.history(), past.has_own_reason)
            is_repeat &= past.is_repeat
        if not is_repeat:
            append(_line(attempts, found, sketched))
    return found


def _findings(run: Run, tallied: Tallied, history: History, excused: bool) -> Findings:
    tallies = tallied.tallies
    use, freeze = tallies.use, tallies.freeze
    if freeze and not use.draft and any(map(use.judged_rows.matches, freeze.chosen_on)):
        history = replace(history, reuse="chose-a-policy", excused=excused)
    if tallies.drawn:
        history = replace(history, look=tallies.drawn.look)
    return findings_from(run.config, replace(tallies, use=replace(use, history=history)))


def _for_target(line: list[Attempt], name: str | None) -> list[Attempt]:
    """With that target first, so that nothing of a run comes before its repeat."""
    own, *others = sorted(line, key=lambda each: each.target != name)
    return [own, *(replace(each, is_sibling=True) for each in others)]


def _past(now: Attempt, earlier: list[Attempt], run: Run, tallied: Tallied, level: float) -> Past:
    config = run.config

    def relate(old: SeenRows) -> Relation:
        assert now.judged
        return tallied.judged.relation(now.judged, old, level)

    def recount(old: Attempt) -> tuple[int, ...] | None:
        if not now.differs(old, "policy"):
            return now.cells
        if not (old.cuts and old.chose and now.chose and old.chose.digest == now.chose.digest):
            return None
        choosing = tallied.choosing.table
        if max(old.cuts) > len(choosing):
            return None
        policy = Policy.at(choosing, config.kind, *old.cuts)
        return (policy if config.data.resolution else in_the_gaps(policy, choosing)).counts(
            tallied.judged.table
        )

    def shares_pool(old: Attempt) -> bool:
        sketch = old.sample.pool if old.sample and old.model == now.model else None
        return bool(run.pool and sketch and sketch.compare(run.pool.probe).shows_overlap(level))

    return Past(
        now, earlier, relate=relate, recount=recount, shares_pool=shares_pool, looks=config.bounds.looks
    )


def last_look(path: Path, design: str, look: int) -> Attempt | None:
    """The latest judging of that look at a sample."""
    with _opened(path) as (content, _):
        runs = reversed(read(content, str(path)))
    return next(
        (
            run
            for run in runs
            if run.sample and (run.sample.design, len(run.sample.batches)) == (design, look)
        ),
        None,
    )


def read(content: bytes, origin: str) -> list[Attempt]:
    """One for each run. Of several targets, the first that was judged stands for all."""
    return [max(line, key=lambda each: each.judged is not None) for line in _read(content, origin)]


def _read(
    content: bytes, origin: str, files: tuple[SourceFile, ...] = (), scored: object = None
) -> list[list[Attempt]]:
    lines, sketches = [], dict[tuple[object, ...], Sketches]()
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        where = f"{origin}, line {number}"
        if line.startswith(_CONFLICT_MARKS):
            raise StoredError(
                f"{where}: a merge conflict. Keep the lines of both sides, and delete only those that begin "
                "with <<<<<<<, |||||||, ======= or >>>>>>>."
            )
        if line.strip():
            torn = f"The line was cut short or damaged. Restore it from a copy, or else delete line {number}."
            fields = read_fields(line, where, remedy=torn)
            with well_formed(where):
                if fields["format"] == 1:
                    from signoff.report.record.format1.ledger import upgraded

                    fields = upgraded(fields, files, scored)
                lines.append(
                    [_adapter().validate_python(part | fields) for part in fields.get("targets") or [{}]]
                )
                for attempt in lines[-1]:
                    if attempt.sample and attempt.sample.pool:
                        attempt.sample.pool.decoded()
                    for rows in (attempt.chose, attempt.judged):
                        if rows and rows.sketches:
                            sketches.setdefault(rows.identity, rows.sketches.checked())
    return [
        [_with_sketches(each, lambda rows: sketches.get(rows.identity)) for each in line] for line in lines
    ]


@cache
def _adapter() -> TypeAdapter[Attempt]:
    return TypeAdapter(Attempt)


def _with_sketches(attempt: Attempt, of: Callable[[SeenRows], Sketches | None]) -> Attempt:
    chose, judged = (
        replace(rows, sketches=of(rows)) if rows else None for rows in (attempt.chose, attempt.judged)
    )
    return replace(attempt, chose=chose, judged=judged)


def _line(
    attempts: Mapping[_Name, Attempt], found: Mapping[_Name, Findings], sketched: set[tuple[object, ...]]
) -> bytes:
    def once(rows: SeenRows) -> Sketches | None:
        is_new = rows.identity not in sketched
        sketched.add(rows.identity)
        return rows.sketches if is_new else None

    entries = []
    for name, attempt in attempts.items():
        own = found[name]
        outcome: Fields = {"date": f"{own.issued:%Y-%m-%d}", "verdict": own.verdict, "evidence": own.evidence}
        entry = replace(_with_sketches(attempt, once), fault=mendable_fault(own), **outcome)
        unused = {key: True for key in ("sample", "target", "is_sibling") if not getattr(entry, key)}
        entries.append(
            _adapter().dump_python(entry, mode="json", exclude={"digests": {"policy_on_scores"}, **unused})
        )
    line = entries[0]
    if None not in attempts:
        shared = {key: line[key] for key in ("format", "date", "model", "version")}
        gates = [f"{name}: {gate}" for name, attempt in attempts.items() for gate in attempt.gates or ()]
        verdict = worst(each.verdict for each in found.values() if each.verdict)
        targets = [{key: value for key, value in entry.items() if key not in shared} for entry in entries]
        line = shared | {"gates": gates, "verdict": verdict, "targets": targets}
    return to_json(line) + b"\n"


@contextmanager
def _opened(path: Path) -> Iterator[tuple[bytes, Callable[[bytes], None]]]:
    """Its content, and a function that adds a line whole or not at all."""
    import portalocker

    try:
        with path.open("a+b", buffering=0) as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            file.seek(0)
            content = file.read()

            def append(line: bytes) -> None:
                line = line if content[-1:] in (b"", b"\n") else b"\n" + line
                try:
                    while line:
                        line = line[file.write(line) :]
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(len(content))
                    raise

            yield content, append
    except (OSError, portalocker.LockException) as error:
        raise OutputError(
            f"{path}: cannot keep the ledger ({error.strerror}). Its folder must be writable."
        ) from None
