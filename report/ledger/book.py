"""The ledger: one line for each run, added under a lock."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from signoff.errors import OutputError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.policy import Policy
from signoff.metrics.gates.results import worst
from signoff.metrics.screens.overlap import FALSE_ALARM
from signoff.report.ledger.attempt import as_one_run, attempt_of
from signoff.report.ledger.entry import Attempt, SampleMark, SeenRows, Sketches
from signoff.report.ledger.mending import mendable_fault
from signoff.report.ledger.recognition import Recogniser, Relation
from signoff.report.ledger.rules import Past
from signoff.report.record.canonical import Fields, read_fields, well_formed
from signoff.report.record.upgrades.format1 import ledger_line
from signoff.report.study import sign_off
from signoff.report.study.basis import History
from signoff.report.study.judgement import Findings
from signoff.report.study.provenance import now
from signoff.report.study.sign_off import Counted

LEDGER_NAME = "signoff-ledger.jsonl"
_CONFLICT_MARKS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


@contextmanager
def judged_against(
    path: Path | None, parts: Sequence[Counted], draw: SampleMark | None = None
) -> Iterator[list[Findings]]:
    """Judge each target, given the runs in the ledger, and enter this run unless it is there already.

    The line is taken out again if the caller's block fails. `draw` marks a draft as the one at which a
    sample was drawn.
    """
    with ExitStack() as stack:
        if path is None:
            findings = [_judged(each, History(), bool(each.run.config.data.reuse_reason)) for each in parts]
        else:
            findings = _entered(path, parts, draw, *stack.enter_context(_opened(path)))
        del parts  # their rows may fill much of the memory
        yield findings


def _entered(
    path: Path,
    parts: Sequence[Counted],
    draw: SampleMark | None,
    content: bytes,
    append: Callable[[bytes], None],
) -> list[Findings]:
    attempts = as_one_run({each.run.target: attempt_of(each, draw) for each in parts})
    first = parts[0].run
    data = first.config.data
    lines = _read(content, str(path), first.dataset.files, data.probabilities or data.score)
    sketched = {rows.identity for line in lines for old in line for rows in (old.chose, old.judged) if rows}
    # A long ledger adds no false alarms.
    level = min(FALSE_ALARM, 10 * FALSE_ALARM / max(len(sketched) * len(parts), 1))
    findings, is_repeat = [], True
    for each in parts:
        earlier = [old for line in lines for old in _for_target(line, each.run.target)]
        past = _past(attempts[each.run.target], earlier, each, level)
        findings.append(_judged(each, past.history(), past.has_own_reason))
        is_repeat &= past.is_repeat
    if not is_repeat:
        append(_line(attempts, {f.target: f for f in findings}, sketched))
    return findings


def _judged(counted: Counted, history: History, excused: bool) -> Findings:
    use, frozen, drawn = counted.use, counted.run.frozen, counted.evidence.drawn
    if frozen and not use.draft and any(map(use.judged_rows.matches, frozen[1].chosen_on)):
        history = replace(history, reuse="chose-a-policy", excused=excused)
    return sign_off.judge(counted, replace(history, look=drawn.look) if drawn else history)


def _for_target(line: list[Attempt], name: str | None) -> list[Attempt]:
    """With that target first, so that nothing of a run comes before its repeat."""
    own, *others = sorted(line, key=lambda each: each.target != name)
    return [own, *(replace(each, is_sibling=True) for each in others)]


def _past(now: Attempt, earlier: list[Attempt], counted: Counted, level: float) -> Past:
    run, config, recogniser = counted.run, counted.run.config, Recogniser(counted.judged)

    def relate(old: SeenRows) -> Relation:
        assert now.judged
        return recogniser.relation(now.judged, old, level)

    def recount(old: Attempt) -> tuple[int, ...] | None:
        if not now.differs(old, "policy"):
            return now.cells
        if not (old.cuts and old.chose and now.chose and old.chose.digest == now.chose.digest):
            return None
        choosing = counted.choosing.table
        if max(old.cuts) > len(choosing):
            return None
        policy = Policy.at(choosing, config.kind, *old.cuts)
        return (policy if config.data.resolution else in_the_gaps(policy, choosing)).counts(
            counted.judged.table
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
                    fields = ledger_line(fields, (file.sha256 for file in files), scored)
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
    attempts: Mapping[str | None, Attempt],
    found: Mapping[str | None, Findings],
    sketched: set[tuple[object, ...]],
) -> bytes:
    def once(rows: SeenRows) -> Sketches | None:
        is_new = rows.identity not in sketched
        sketched.add(rows.identity)
        return rows.sketches if is_new else None

    entries = []
    for name, attempt in attempts.items():
        own = found[name]
        outcome: Fields = {"date": f"{now():%Y-%m-%d}", "verdict": own.verdict, "evidence": own.evidence}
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
    """Lock the ledger, and yield its content with a function that adds a line. A failure undoes that."""
    import portalocker

    with ExitStack() as stack:
        with _keeping(path):
            file = stack.enter_context(path.open("a+b", buffering=0))
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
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
            raise


@contextmanager
def _keeping(path: Path) -> Iterator[None]:
    import portalocker

    try:
        yield
    except (OSError, portalocker.LockException) as error:
        raise OutputError(
            f"{path}: cannot keep the ledger ({error.strerror}). Its folder must be writable."
        ) from None
