"""The ledger: one line for each run, added under a lock."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from signoff.errors import OutputError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.policy import Policy
from signoff.metrics.judging.overlap import FALSE_ALARM, Sketch
from signoff.report.record.canonical import read_fields, well_formed
from signoff.report.record.ledger_entry import attempt_of
from signoff.report.study.assumptions import mendable_fault
from signoff.report.study.attempts import Attempt, Relation, SampleMark, SeenRows, Sketches
from signoff.report.study.evidence import History
from signoff.report.study.findings import Findings
from signoff.report.study.pipeline import findings_from
from signoff.report.study.seen import Past
from signoff.report.study.tallies import Run, Tallied

LEDGER_NAME = "signoff-ledger.jsonl"
_CONFLICT_MARKS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


def judged_against(path: Path | None, run: Run, tallied: Tallied, draw: SampleMark | None = None) -> Findings:
    """The findings, given the runs in the ledger. This run is then entered, unless it is there already.

    `draw` marks a draft as the one at which a sample was drawn.
    """
    config, tallies = run.config, tallied.tallies

    def findings(history: History, excused: bool) -> Findings:
        use, freeze = tallies.use, tallies.freeze
        if freeze and not use.draft and any(map(use.judged_rows.matches, freeze.chosen_on)):
            history = replace(history, reuse="chose-a-policy", excused=excused)
        if tallies.drawn:
            history = replace(history, look=tallies.drawn.look)
        return findings_from(config, replace(tallies, use=replace(use, history=history)))

    if path is None:
        return findings(History(), excused=bool(config.data.reuse_reason))
    if pool := run.pool:
        sketch = Sketch.of(pool.probe, by_chance=False)
        draw = SampleMark(design=pool.drawn.design.digest, batches=pool.drawn.batches, pool=sketch)
    now = replace(attempt_of(config, tallied), sample=draw)
    with _opened(path) as (content, append):
        earlier = read(content, str(path), run.dataset.files, config.data.probabilities or config.data.score)
        sketched = {rows.identity for old in earlier for rows in (old.chose, old.judged) if rows}
        level = min(
            FALSE_ALARM, 10 * FALSE_ALARM / max(len(sketched), 1)
        )  # a long ledger adds no false alarms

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
            return bool(pool and sketch and sketch.compare(pool.probe).shows_overlap(level))

        past = Past(
            now, earlier, relate=relate, recount=recount, shares_pool=shares_pool, looks=config.bounds.looks
        )
        found = findings(past.history(), past.has_own_reason)
        if not past.is_repeat:
            append(_line(now, found, sketched))
    return found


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


def read(
    content: bytes, origin: str, files: tuple[SourceFile, ...] = (), scored: object = None
) -> list[Attempt]:
    attempts, sketches = [], dict[tuple[object, ...], Sketches]()
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        where = f"{origin}, line {number}"
        if line.startswith(_CONFLICT_MARKS):
            raise StoredError(
                f"{where}: a merge conflict. Keep the lines of both sides, and delete only those that begin "
                "with <<<<<<<, |||||||, ======= or >>>>>>>."
            )
        if line.strip():
            fields = read_fields(line, where)
            with well_formed(where):
                if fields["format"] == 1:
                    from signoff.report.record.format1.ledger import upgraded

                    fields = upgraded(fields, files, scored)
                attempts.append(_adapter().validate_python(fields))
                if (mark := attempts[-1].sample) and mark.pool:
                    mark.pool.decoded()
                for rows in (attempts[-1].chose, attempts[-1].judged):
                    if rows and rows.sketches:
                        sketches.setdefault(rows.identity, rows.sketches.checked())
    return [_with_sketches(each, lambda rows: sketches.get(rows.identity)) for each in attempts]


@cache
def _adapter() -> TypeAdapter[Attempt]:
    return TypeAdapter(Attempt)


def _with_sketches(attempt: Attempt, of: Callable[[SeenRows], Sketches | None]) -> Attempt:
    chose, judged = (
        replace(rows, sketches=of(rows)) if rows else None for rows in (attempt.chose, attempt.judged)
    )
    return replace(attempt, chose=chose, judged=judged)


def _line(now: Attempt, found: Findings, sketched: set[tuple[object, ...]]) -> bytes:
    def once(rows: SeenRows) -> Sketches | None:
        is_new = rows.identity not in sketched
        sketched.add(rows.identity)
        return rows.sketches if is_new else None

    outcome = {"date": f"{found.issued:%Y-%m-%d}", "verdict": found.verdict, "evidence": found.evidence}
    entry = replace(_with_sketches(now, once), fault=mendable_fault(found), **outcome)  # type: ignore[arg-type]
    return (
        _adapter().dump_json(
            entry, exclude={"digests": {"policy_on_scores"}, **({} if entry.sample else {"sample": True})}
        )
        + b"\n"
    )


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
