"""The ledger: one line for each run, added under a lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from io import FileIO
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from signoff.errors import OutputError, StoredError
from signoff.inputs.config.schema import Model
from signoff.inputs.dataset import SourceFile
from signoff.metrics.core.probes import Probe
from signoff.metrics.gates.results import worst
from signoff.metrics.screens.overlap import FALSE_ALARM
from signoff.report.ledger.attempt import unmet_gates
from signoff.report.ledger.entry import Attempt, Fingerprint, SampleMark, SeenRows, Sketches
from signoff.report.ledger.recognition import sketch_of
from signoff.report.ledger.trying import tried
from signoff.report.record.canonical import read_fields, well_formed
from signoff.report.record.digests import SHORT
from signoff.report.record.upgrades.format1 import ledger_line
from signoff.report.study.joint import judged_together
from signoff.report.study.judgement import Findings, Joint
from signoff.report.study.provenance import now
from signoff.report.study.sign_off import Counted

_OF_THE_RUN = ("format", "date", "model", "version", "gates", "verdict", "unmet", "not_passed", "stricter")
_CONFLICT_MARKS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


@contextmanager
def judged_against(
    path: Path | None, parts: Sequence[Counted], draw: SampleMark | None = None
) -> Iterator[tuple[list[Findings], Joint | None]]:
    """Judge the targets, given the runs in the ledger, and enter this run unless it is there already.

    The line is taken out again if the caller's block fails. `draw` marks a draft as the one at which a
    sample was drawn.
    """
    with ExitStack() as stack:
        lines = None
        if path is not None:
            content, append = stack.enter_context(_opened(path))
            files, data = parts[0].run.dataset.files, parts[0].run.config.data
            lines = _read(content, str(path), files, data.probabilities or data.score)
        findings, attempts = tried(parts, lines, draw)
        joint = judged_together(parts[0].run.together, findings, parts)
        if attempts:
            append(_line(attempts, findings, joint, lines or []))
        del parts  # their rows may fill much of the memory
        yield findings, joint


def runs_in(path: Path) -> list[Attempt]:
    """Return each run in the ledger."""
    with _opened(path) as (content, _):
        return read(content, str(path))


def last_look(path: Path, design: str, look: int) -> list[Attempt]:
    """Return each target's part in the latest judging of that look at a sample, if there was one."""
    with _opened(path) as (content, _):
        lines = _read(content, str(path))
    marked = ((line, line[0].sample) for line in reversed(lines))
    return next(
        (line for line, mark in marked if mark and (mark.design, len(mark.batches)) == (design, look)), []
    )


def has_judged_another_draw(path: Path, model: Model, design: str, pool: Callable[[], Probe]) -> bool:
    """Say whether another design's sample was judged for this model, from the pool that is probed."""
    marks = [run.sample for run in runs_in(path) if run.sample and run.model == model.name]
    sketches = {mark.pool for mark in marks if mark.pool and mark.design != design}
    probe = pool() if sketches else None
    return any(probe and sketch_of(each).compare(probe).shows_overlap(FALSE_ALARM) for each in sketches)


def enter_draw(path: Path, model: Model, draw: SampleMark) -> None:
    """Enter a draw that no labelled row had a part in, unless it is there already."""
    no_rows = SeenRows(digest=Fingerprint(0, 0, "0" * SHORT))
    entry = Attempt(
        format=3,
        date=f"{now():%Y-%m-%d}",
        model=model.name,
        version=model.version,
        gates=(),
        sample=draw,
        digests={},
        chose=no_rows,
        judged=None,
    )
    with _opened(path) as (content, append):
        if not any(run.sample and run.sample.design == draw.design for run in read(content, str(path))):
            append(_adapter().dump_json(entry) + b"\n")


def read(content: bytes, origin: str) -> list[Attempt]:
    """Return one attempt for each run. Of several targets, the first that was judged stands for all."""
    return [max(line, key=lambda each: each.judged is not None) for line in _read(content, origin)]


def _read(
    content: bytes, origin: str, files: tuple[SourceFile, ...] = (), scored: object = None
) -> list[list[Attempt]]:
    lines = []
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
                    fields = ledger_line(fields, (file.sha256 for file in files), scored)
                lines.append(
                    [_adapter().validate_python(part | fields) for part in fields.get("targets") or [{}]]
                )
                for attempt in lines[-1]:
                    _refuse_damage(attempt)
    return lines


def _refuse_damage(attempt: Attempt) -> None:
    """Raise an error that `well_formed` reports, if a run has no rows or a sketch cannot be decoded."""
    assert attempt.rows
    stored = [attempt.sample.pool] if attempt.sample else []
    for rows in (attempt.chose, attempt.judged):
        if rows and rows.sketches:
            bytes.fromhex(rows.sketches.labels)
            stored += [rows.sketches.ids, *rows.sketches.scores.values()]
    for sketch in filter(None, stored):
        sketch_of(sketch).decoded()


@cache
def _adapter() -> TypeAdapter[Attempt]:
    return TypeAdapter(Attempt)


def _with_sketches(attempt: Attempt, of: Callable[[SeenRows], Sketches | None]) -> Attempt:
    chose, judged = (
        replace(rows, sketches=of(rows)) if rows else None for rows in (attempt.chose, attempt.judged)
    )
    return replace(attempt, chose=chose, judged=judged)


def _line(
    attempts: Sequence[Attempt],
    findings: Sequence[Findings],
    joint: Joint | None,
    earlier: list[list[Attempt]],
) -> bytes:
    sketched = {
        rows.identity
        for line in earlier
        for old in line
        for rows in (old.chose, old.judged)
        if rows and rows.sketches
    }

    def once(rows: SeenRows) -> Sketches | None:
        is_new = rows.identity not in sketched
        sketched.add(rows.identity)
        return rows.sketches if is_new else None

    date, verdict = f"{now():%Y-%m-%d}", worst(f.verdict for f in (*findings, joint) if f and f.verdict)
    unmet = unmet_gates(findings, joint)
    entries = [
        _adapter().dump_python(
            replace(
                _with_sketches(attempt, once), date=date, verdict=verdict, unmet=unmet, evidence=f.evidence
            ),
            mode="json",
            exclude={"digests": {"policy_on_scores"}},
        )
        for attempt, f in zip(attempts, findings, strict=True)
    ]
    line = entries[0]
    if attempts[0].target is not None:
        line = {key: line[key] for key in _OF_THE_RUN}
        line["targets"] = [{key: entry[key] for key in entry if key not in _OF_THE_RUN} for entry in entries]
    return to_json(line) + b"\n"


@contextmanager
def _opened(path: Path) -> Iterator[tuple[bytes, Callable[[bytes], None]]]:
    """Lock the ledger, and yield its content with a function that adds a line. A failure undoes that."""
    with ExitStack() as stack:
        with _keeping(path):
            is_new = not path.exists()
            file = stack.enter_context(_locked(path))
            file.seek(0)
            content = file.read()

        def append(line: bytes) -> None:
            line = line if content[-1:] in (b"", b"\n") else b"\n" + line
            with _keeping(path):
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())

        try:
            yield content, append
        except BaseException:
            with suppress(OSError):
                file.truncate(len(content))
                if is_new and not content:
                    path.resolve().unlink()
            raise


@contextmanager
def _locked(path: Path) -> Iterator[FileIO]:
    """Open and lock the file that is at this path, which the run that we waited for may have removed."""
    import portalocker

    while True:
        with path.open("a+b", buffering=0) as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            if os.fstat(file.fileno()).st_nlink:
                yield file
                return


@contextmanager
def _keeping(path: Path) -> Iterator[None]:
    import portalocker

    try:
        yield
    except (OSError, portalocker.LockException) as error:
        raise OutputError(
            f"{path}: cannot keep the ledger ({error.strerror}). Its folder must be writable."
        ) from None
